"""What people type must survive the way through the launch file and ROS's own parser."""

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters
from ros_bench import LATCHED

LAYOUT = (
    "rows:\n- {name: 010, start: [0, 0], end: [4, 0]}\n- {name: Süd, start: [0, 2], end: [4, 2]}\n"
)
PARAMETERS = "mapper:\n  ros__parameters:\n    idle_hours: 4\n    min_views: 4.0\n"


def test_files_saved_on_windows_reach_the_mapper(ros):
    folder = ros.folder / "Gewächshaus 2"
    folder.mkdir()
    for name, text in {"Rows.YAML": LAYOUT, "my robot.YML": PARAMETERS}.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    rows = ros.listen(DiagnosticArray, "rows", LATCHED)
    ros.launch(
        layout=folder / "Rows.YAML",
        params_file=folder / "my robot.YML",
        db=folder / "our patrols.DB",
        path="010, Süd",
    )
    ros.until(lambda: rows)
    assert {status.name.split()[0] for status in rows[-1].status} == {"010", "Süd"}
    names = ["path", "idle_hours", "min_views"]
    path, hours, views = ros.call(GetParameters, "mapper/get_parameters", names=names).values
    assert list(path.string_array_value) == ["010", "Süd"]
    assert (hours.double_value, views.integer_value) == (4.0, 4)
    assert (folder / "our patrols.DB").exists()
