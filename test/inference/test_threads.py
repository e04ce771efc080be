import subprocess
import sys

FIRST_FRAMES_AT_ONCE = """
import threading
import numpy as np
from tomato_patrol.inference.backends.cpu import CpuBackend
from tomato_patrol.inference.model_file import ModelFile

pictures, start = np.zeros((1, 64, 64, 3), np.uint8), threading.Barrier(3)

def see(backend):
    backend._request(pictures.shape)
    start.wait()
    print(len(backend(pictures, 0)), end="")

for backend in [CpuBackend(ModelFile.load(), 1) for _ in range(start.parties)]:
    threading.Thread(target=see, args=[backend]).start()
"""


def test_the_first_frames_of_a_process_can_come_at_once():
    command = [sys.executable, "-c", FIRST_FRAMES_AT_ONCE]
    assert subprocess.check_output(command, text=True, timeout=60) == "111"
