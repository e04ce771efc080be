"""An environment with ROS 2, the project's libraries, and the package built by colcon."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from launcher import bundled_ros

CHECKOUT = Path(__file__).resolve().parents[1]
HOME = Path(os.environ.get("PATROL_HOME") or CHECKOUT / ".patrol").absolute()
# Newer setuptools makes colcon's --symlink-install copy without saying so.
BUILD_TOOLS = ["colcon-ros", "setuptools>=77.0.3,<80"]


def prepare(with_torch: bool) -> dict[str, str]:
    """The variables to run with. Each step is done once, and again when its inputs change."""
    is_sourced = "AMENT_PREFIX_PATH" in os.environ and not bundled_ros.is_active()
    kind = f"ros-{os.environ.get('ROS_DISTRO')}" if is_sourced else "bundled"
    # The large environment serves everything, once somebody has needed it.
    with_torch = with_torch or (HOME / f"{kind}-torch" / "libraries.done").exists()
    home = HOME / (f"{kind}-torch" if with_torch else kind)
    prefix = home / "python"
    home.mkdir(parents=True, exist_ok=True)
    (HOME / "COLCON_IGNORE").touch()

    environment = {**os.environ, "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Installed scripts hold absolute paths, so a checkout that has moved starts afresh.
        inputs = f"{CHECKOUT}{bundled_ros.WHEEL}"
        if is_sourced:
            _once(home / "python.done", inputs, lambda: _make_venv(prefix))
        else:
            _once(
                home / "python.done", inputs, lambda: bundled_ros.install(prefix, with_torch, _run)
            )
            environment |= bundled_ros.variables(prefix)
        inputs += f"{BUILD_TOOLS}{(CHECKOUT / 'setup.py').read_text()}"
        _once(home / "libraries.done", inputs, lambda: _install_libraries(prefix, with_torch))
        inputs += str(sorted([*CHECKOUT.glob("config/*"), *CHECKOUT.glob("launch/*.py")]))
        _once(home / "build.done", inputs, lambda: _build(home, environment))
    return _source(home / "install" / "local_setup.sh", environment)


def _once(marker: Path, inputs: str, step: Callable[[], None]) -> None:
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    if not marker.exists() or marker.read_text() != digest:
        step()
        marker.write_text(digest)


def _make_venv(prefix: Path) -> None:
    _say(f"using the sourced ROS 2, with a venv in {prefix}")
    ros2 = shutil.which("ros2")
    if ros2 is None:
        sys.exit(
            "error: AMENT_PREFIX_PATH is set, but there is no ros2 command; source ROS 2 fully"
        )
    # rclpy is compiled for the Python that runs ros2, which need not be the one running this.
    python = Path(ros2).read_text().splitlines()[0].removeprefix("#!").split()
    _run([*python, "-m", "venv", "--clear", "--system-site-packages", prefix])


def _install_libraries(prefix: Path, with_torch: bool) -> None:
    _say("installing the Python libraries")
    pip = [prefix / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    project = f"{CHECKOUT}[train,test]" if with_torch else CHECKOUT
    _run([*pip, "install", "--root-user-action=ignore", *BUILD_TOOLS, "--editable", project])
    # colcon's build of the package is the one to run.
    _run([*pip, "uninstall", "--root-user-action=ignore", "--yes", "tomato_patrol"])


def _build(home: Path, environment: dict[str, str]) -> None:
    _say("building with colcon")
    for folder in ("build", "install"):
        shutil.rmtree(home / folder, ignore_errors=True)
    colcon = [f"{home}/python/bin/python", "-m", "colcon", "build", "--symlink-install"]
    build = subprocess.run(
        [*colcon, "--paths", CHECKOUT], cwd=home, env=environment, capture_output=True, text=True
    )
    if build.returncode:
        sys.exit(f"{build.stdout}{build.stderr}error: colcon could not build the package")


def _source(script: Path, environment: dict[str, str]) -> dict[str, str]:
    dump = '. "$0" && exec env -0'
    variables = subprocess.check_output(["sh", "-c", dump, script], env=environment, text=True)
    return dict(entry.split("=", 1) for entry in variables.split("\0") if entry)


def _run(command: list[object]) -> None:
    subprocess.run(list(map(str, command)), stdout=sys.stderr, check=True)


def _say(message: str) -> None:
    print(f"patrol: {message}", file=sys.stderr)
