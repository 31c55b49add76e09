"""The adapters' base, in a trainer of its own; and the Ultralytics adapter."""

import subprocess
import sys

import pytest
from manual import blocks
from support import run_apart

import boresight

CHECK = """
import json, sys
rows = [json.loads(line) for line in open("runs/own/history.jsonl")]
assert [row["step"] for row in rows if row["kind"] == "train"] == [2, 4, 6], rows
assert [round(row["eval/AP50"], 9) for row in rows if row["kind"] == "eval"] == [1, 1, 1], rows
assert not {"torch", "paddle"} & set(sys.modules)
"""
TRAINER = """
from types import SimpleNamespace
truth = boresight.GroundTruth()
truth.add(7, boxes_xyxy=[[0, 0, 9, 9]], category_ids=[1])
found = [{"image_id": 7, "boxes_xyxy": [[0, 0, 9, 9]], "scores": [1], "category_ids": [1]}]
trainer = SimpleNamespace(folder="runs/own", epochs=3, checkpoint={}, stop=False, loader=[1, 2])
trainer.validate = lambda: [found]

def fit(start, crash_in=None):
    callback = MyCallback(truth)
    callback.on_start(trainer)
    for epoch in range(start, 3):
        for batch in trainer.loader:
            callback.on_batch(trainer, 0.5, [batch])
        if epoch == crash_in:
            return
        callback.on_epoch_end(trainer)
    callback.on_end(trainer)

fit(0, crash_in=1)
fit(1)
"""


def test_the_manuals_adapter_resumes_and_imports_no_framework(tmp_path):
    (code,) = [one for one in blocks("trainers.md", "python") if "boresight.Adapter" in one]
    code = f"import boresight\n{code}\n{TRAINER}\n{CHECK}"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_checkpoint_without_a_state_counts_on_from_the_trainers_steps(tmp_path):
    adapter = boresight.Adapter()
    assert not adapter.step({"loss": 1.0}) and adapter.state() == ""
    run = adapter.begin(tmp_path, done=(2, 10), steps=12)
    assert [adapter.step({"loss": 1.0, "text": "no number"}) for _ in range(2)] == [False, True]
    assert (run.progress.epoch, run.progress.step) == (2, 12)
    adapter.end()


@pytest.mark.heavy
def test_ultralytics_trains_validates_and_resumes(tmp_path):
    run_apart("train/ultralytics_cases.py", tmp_path)
