"""The cpu back end beside Ultralytics' `predict`: a frame in memory to boxes, on equal threads.

    python3 -m venv PEER && PEER/bin/pip install ultralytics onnx onnxslim onnxruntime openvino
    ./patrol exec python benchmarks/cpu.py --peer-python PEER/bin/python

All run in FP32 on the same input size. The peers are untrained, so they find nothing and skip
most of their post-processing. Run it while nothing else uses the machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--peer-python", required=True, help="a Python that has ultralytics")
parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
parser.add_argument("--repeats", type=int, default=60)
parser.add_argument("--as-peer", type=int, help=argparse.SUPPRESS)
options = parser.parse_args()


def median_ms(detect, frame):
    seconds = []
    for _ in range(5 + options.repeats):
        start = time.perf_counter()
        detect(frame)
        seconds.append(time.perf_counter() - start)
    return 1000 * np.median(seconds[5:])


def time_peers(threads):
    """Runs in the peer's Python, in the scratch folder."""
    import onnxruntime
    import openvino
    import torch
    from ultralytics import YOLO

    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = threads
    session, compile_model = onnxruntime.InferenceSession, openvino.Core.compile_model
    limits = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    # Ultralytics has no setting for these.
    onnxruntime.InferenceSession = lambda path, *_, **__: session(path, session_options)
    openvino.Core.compile_model = lambda core, model, *_, **__: compile_model(
        core, model, "CPU", limits
    )

    case, timings = np.load("case.npz"), {}
    frame, size = case["frame"], case["input_hw"].tolist()
    for name in ("yolo11n", "yolo26n"):
        models = {"PyTorch": YOLO(f"{name}.yaml")}
        for runtime, kind, file in (
            ("ONNX Runtime", "onnx", ".onnx"),
            ("OpenVINO", "openvino", "_openvino_model"),
        ):
            if not Path(name + file).exists():
                YOLO(f"{name}.yaml").export(format=kind, imgsz=size)
            models[runtime] = YOLO(name + file, task="detect")
        for runtime, model in models.items():
            detect = partial(model.predict, imgsz=size, device="cpu", verbose=False)
            detect(frame)
            torch.set_num_threads(threads)
            timings[f"{name}, {runtime}"] = median_ms(detect, frame)
    Path("timings.json").write_text(json.dumps(timings))


def compare():
    from tomato_patrol.inference.fitting import network_input
    from tomato_patrol.inference.loading import load_detector, load_model
    from tomato_patrol.inference.options import DetectorOptions
    from tomato_patrol.simulation.greenhouse import Greenhouse
    from tomato_patrol.simulation.rendering import Renderer, simulated_lens
    from tomato_patrol.simulation.robot import BASE_FROM_OPTICAL
    from tomato_patrol.simulation.scenario import Scenario

    pose = BASE_FROM_OPTICAL["left"].copy()
    pose[:2, 3] = 3, 0.8
    greenhouse = Greenhouse(Scenario(affected_share=1, leaves_per_bay=10))
    frame = Renderer(greenhouse, simulated_lens(1280, 720)).render(pose)[0]
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }
    with tempfile.TemporaryDirectory() as folder:
        environment |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": folder}
        environment["OPENVINO_TELEMETRY_OPTOUT"] = "1"
        for threads in options.threads:
            cv2.setNumThreads(threads)
            chosen = DetectorOptions(backend="cpu", threads=threads)
            detector = load_detector(load_model(chosen), chosen)
            np.savez(
                f"{folder}/case.npz",
                frame=frame,
                input_hw=network_input(detector.prepare(frame).fitted).shape[:2],
            )
            peer = [
                options.peer_python,
                Path(__file__).absolute(),
                *sys.argv[1:],
                "--as-peer",
                str(threads),
            ]
            subprocess.run(peer, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
            timings = json.loads(Path(folder, "timings.json").read_text())
            ours = median_ms(detector, frame)
            lead = min(timings.values()) / ours
            print(f"{threads} threads, 1280x720: ours {ours:.1f} ms, {lead:.2f}x the fastest")
            for name, milliseconds in timings.items():
                print(f"  {name}: {milliseconds:.1f} ms")
            for size in ((640, 480), (1920, 1080), (3840, 2160)):
                milliseconds = median_ms(detector, cv2.resize(frame, size))
                print(f"  ours at {size[0]}x{size[1]}: {milliseconds:.1f} ms")


if options.as_peer:
    cv2.setNumThreads(options.as_peer)
    time_peers(options.as_peer)
else:
    compare()
