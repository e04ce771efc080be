"""OpenVINO on the CPU, in FP32."""

import sys

import numpy as np

from tomato_patrol.errors import blame
from tomato_patrol.inference.backends import Candidates, select
from tomato_patrol.inference.model_file import ModelFile

# Importing OpenVINO reports to Intel over the network, unless this module cannot be found.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# A network compiled for one shape is a quarter faster, but takes 0.3 s and its own memory.
# Cameras get such networks; a folder of photos in every shape shares one that takes any.
MAX_FIXED_SHAPES = 3


class CpuBackend:
    name = "cpu"

    def __init__(self, model: ModelFile, threads: int = 0) -> None:
        self._path = model.path
        self._core = openvino.Core()
        self._settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,  # the cores are shared with the rest of the robot
        }
        with blame(model.path, RuntimeError):
            self._graph = self._core.read_model(model.content)
        self._requests: dict[tuple[int, ...] | None, openvino.InferRequest] = {}

    def __call__(self, pictures: np.ndarray, min_score: float) -> list[Candidates]:
        outputs = self._request(pictures.shape).infer(pictures, True, share_outputs=True)
        return select(outputs["boxes"], outputs["scores"], min_score)

    def _request(self, shape: tuple[int, ...]) -> openvino.InferRequest:
        is_fixed = shape in self._requests or len(self._requests) < MAX_FIXED_SHAPES
        key = shape if is_fixed else None
        if key not in self._requests:
            graph = self._graph.clone()
            with blame(self._path, RuntimeError):
                if is_fixed:
                    graph.reshape(list(shape))
                compiled = self._core.compile_model(graph, "CPU", self._settings)
            self._requests[key] = compiled.create_infer_request()
        return self._requests[key]


start = CpuBackend
