import os
import subprocess
import sys

from tomato_patrol.inference.backends.cpu import MAX_FIXED_SHAPES, CpuBackend

WATCHED_START = """
import sys
def forbid(event, _):
    assert not event.startswith(("socket.connect", "socket.getaddr", "urllib", "os.fork")), event
sys.addaudithook(forbid)
import tomato_patrol.inference.backends.cpu
assert not any(name.startswith("openvino_telemetry.") for name in sys.modules)
"""


def test_every_shape_gives_onnx_runtimes_boxes(model, leaves, assert_same_boxes):
    backend = CpuBackend(model, threads=1)
    for narrower in (*range(MAX_FIXED_SHAPES + 2), 0):
        assert_same_boxes(backend, leaves[:1, :, 32 * narrower :].copy())


def test_openvino_keeps_no_record_and_calls_nobody(tmp_path):
    environment = {**os.environ, "HOME": str(tmp_path), "CI": "", "OPENVINO_TELEMETRY_OPTOUT": ""}
    subprocess.run([sys.executable, "-c", WATCHED_START], env=environment, check=True)
    assert not list(tmp_path.iterdir())
