"""What the benchmarks that time Ultralytics have in common."""

import os


def peer_environment(settings_folder):
    """Without ROS or this package's libraries, and without installing or reporting anything."""
    own = ("PYTHONPATH", "LD_LIBRARY_PATH")
    return {key: value for key, value in os.environ.items() if key not in own} | {
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "0",
        "YOLO_CONFIG_DIR": str(settings_folder),
        "OPENVINO_TELEMETRY_OPTOUT": "1",
    }
