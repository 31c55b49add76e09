"""Run under faults.c: saves once with a fault at each call in turn, and prints what is left."""

import ctypes
import json
import os
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np

import boresight


def parts(step):
    return {"model": {"w": np.full(5000, step, np.float32)}, "optimizer": {"step": step}}


def save_with_fault(folder, call, kill):
    """In a child. Returns its exit status."""
    if (child := os.fork()) != 0:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    faults = ctypes.CDLL(None)
    store = boresight.CheckpointStore(folder, keep=1)
    faults.arm(call, kill)
    try:
        store.save(parts(2), 2, best=True)
        store.wait()
    except boresight.FileError as error:
        os._exit(error.errno if "No space left" in str(error) else 1)
    faults.arm(-1, 0)
    (folder.parent / "calls").write_bytes(ctypes.string_at(faults.calls))
    os._exit(0)


def main(root, kill):
    warnings.simplefilter("error")  # Falling back from a damaged checkpoint would be a failure.
    with boresight.CheckpointStore(root / "start") as store:
        store.save(parts(1), 1, best=True)
    assert save_with_fault(shutil.copytree(root / "start", root / "sound", True), 999, kill) == 0
    calls, outcomes = (root / "calls").read_text(), []
    for call in range(len(calls)):
        folder = shutil.copytree(root / "start", root / str(call), symlinks=True)
        status = save_with_fault(folder, call, kill)
        with boresight.CheckpointStore(folder, keep=1) as store:
            found = store.resume()
            assert (found.load("model")["w"] == found.step).all()
            assert found.load("optimizer") == {"step": found.step}
            assert boresight.Checkpoint(folder / "best").step == found.step
            store.save(parts(3), 3, best=True)
        left = {path.name.split("-", 1)[-1] for path in folder.iterdir()} - {".link"}
        assert left == {".lock", "best", "latest", "step-3"}, left
        outcomes.append([status, found.step])
    print(json.dumps({"calls": calls, "outcomes": outcomes}))


main(Path(sys.argv[1]), sys.argv[2] == "kill")
