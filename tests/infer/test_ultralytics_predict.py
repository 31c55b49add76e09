"""Against Ultralytics' own `predict` on the same files."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from infer import ultralytics_models as models
from infer.agreement import assert_same
from support import ROOT, cli

from boresight import _mnn

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ultralytics")
    command = [sys.executable, "-m", "infer.ultralytics_models", folder]
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": paths}, "text": True}
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    found = pickle.loads((folder / "found.pickle").read_bytes())
    return folder, sorted(folder.glob("?.png")), found


def test_every_task_agrees_as_onnx_live_and_in_mnn(made, subtests):
    """One test, so that parallel workers do not each export the models."""
    folder, pictures, found = made
    for name in models.MODELS:
        with subtests.test(name):
            assert_same(models.ours(folder / f"{name}.onnx", pictures), found[name])
        if (name, "live") in found:
            with subtests.test(f"{name}, live"):
                assert_same(*found[name, "live"])
    for task, settings in {
        "segment": {},
        "pose": {"preset": "yolov8-pose", "keypoints": 5},
        "obb": {"preset": "yolov8-obb"},
    }.items():
        with subtests.test(f"{task}, MNN"):
            _mnn.convert(folder / f"{task}.onnx", file := folder / f"{task}.mnn")
            assert_same(models.ours(file, pictures, threads=1, **settings), found[task])

    with subtests.test("the command"):
        options = ["--min-score", models.MIN_SCORE, "--nms-iou", models.NMS_IOU]
        done = cli("predict", folder / "obb.onnx", pictures[0], *options)
        assert "model: yolov8-obb, from its metadata; 3 classes; 128 x 128" in done.stderr
        polygons = [record["poly"] for record in json.loads(done.stdout)]
        expected = found["obb"][0]["rotated_boxes"]
        np.testing.assert_allclose(
            np.reshape(polygons, (-1, 4, 2)).mean(1), expected.mean(1), atol=0.01
        )
        refused = cli("predict", folder / "obb.onnx", pictures[0], "--preset", "yolov8", status=2)
        assert "the model is yolov8-obb; leave --preset out" in refused.stderr
        names = models.boresight.Detector(folder / "obb.onnx").detections([]).categories
        assert names == models.NAMES
