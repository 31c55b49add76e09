"""A program keeps its own exit status though a daemon thread is still inside Boresight."""

import subprocess
import sys

import pytest
from clip_folders import write_ucf

PROGRAM = """
import os, sys, threading, time
import numpy as np
import boresight

inside = threading.Event()

def dwell(*_, **__):
    inside.set()
    while True:
        time.sleep(0.001)

def work():
{work}

class SlowToFinalize:
    def __del__(self, sleep=time.sleep, write=os.write):
        sleep(0.3)  # The other thread now wants the GIL from a Python that is shutting down.
        write(1, b"finalized")

sys.modules["last"] = SlowToFinalize()
threading.Thread(target=work, daemon=True).start()
assert inside.wait(60)
sys.exit(7)
"""

WORK = {
    "computing": """
    masks = np.eye(500, dtype=bool)[None]
    while True:
        boresight.signed_distance(masks)
        inside.set()
    """,
    "looking for Ctrl-C": """
    masks = np.tile(np.eye(500, dtype=bool), (200, 1, 1))
    threading.Timer(0.02, inside.set).start()
    while True:
        boresight.signed_distance(masks, threads=1)
    """,
    "in a hook": """
    boresight.Run("run", hooks=[dwell], console=False).__enter__()
    """,
    "in a model": """
    model = type("Model", (), {"run": dwell})()
    boresight.Detector(model, "yolox", size=64)(np.zeros((64, 64, 3), np.uint8))
    """,
    "in an allocator": """
    clips = boresight.ClipDataset.ucf24(".", clip_length=3, size=16)
    list(boresight.Loader(clips, allocate=dwell))
    """,
    "converting an id": """
    image = type("Image", (), {"item": dwell})()
    boresight.GroundTruth().add(image)
    """,
    "converting an array": """
    boxes = type("Boxes", (), {"__array__": dwell})()
    boresight.Detections().add(1, boxes_xywh=boxes, scores=[1], category_ids=[1])
    """,
}


@pytest.mark.parametrize("work", WORK)
def test_exit_while_a_daemon_thread_is(work, tmp_path):
    write_ucf(tmp_path, {"A/v": 3})
    command = [sys.executable, "-c", PROGRAM.format(work=WORK[work])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (7, "finalized", "")
