import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from quantize import traps
from support import ROOT

import boresight

NAMES = ("detect-e2e", "segment", "pose", "obb", "detr", "mask-rcnn")


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    command = [sys.executable, "-m", "quantize.families", folder]
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)
    return folder


def check_module(report, name):
    assert report["descriptions"] == [report["model"]] * 2
    assert 0 < report["disagreement"] < 0.3
    assert report["found"] > 0
    assert len(report["activations"]) == report["layers"]
    assert ("relu" if name in ("detr", "mask-rcnn") else "swish") in report["activations"]


def check_export(model, pictures, out, **options):
    """The result is in another folder, and must say for itself what it is."""
    options |= {"calibrate": pictures, "min_score": 0.1, "threads": 1}
    report = boresight.quantize(model, out, max_drop=0.02, allow_slower=True, **options)
    assert 0 < report["disagreement"] <= (0.5 if "time_limit" in options else 0.08)
    assert len(report["float_layers"]) + len(report["weight_only_layers"]) < report["layers"]
    before, after = (boresight.Detector(file, min_score=0.1) for file in (model, out))
    assert after.description == before.description == report["model"]
    picture = pictures / "0.png"
    np.testing.assert_array_equal(after.preprocess(picture), before.preprocess(picture))


@pytest.mark.heavy
def test_every_family_is_quantized_as_a_module_and_as_an_export(families, tmp_path, capfd):
    live = json.loads((families / "live.json").read_text())
    pictures = families / "pictures"
    capfd.readouterr()
    for name in NAMES:
        check_module(live[name], name)
        check_export(families / name / "model.onnx", pictures, tmp_path / "a.onnx")
    check_export(families / "pose/model.onnx", pictures, tmp_path / "a.mnn", time_limit=1e-9)
    assert capfd.readouterr().err == ""  # The runtime has much to say of DETR's graph.

    # The model's own masks are the truth, on pictures that differ from the others by a pixel.
    model, images, gt = families / "segment/model.onnx", tmp_path / "val", tmp_path / "gt.json"
    images.mkdir()
    for file in pictures.iterdir():
        picture = Image.open(file)
        picture.putpixel((0, 0), (1, 2, 3))
        picture.save(images / file.name)
    found = boresight.Detector(model, min_score=0.3).predict(images).detections
    found.save(gt)
    objects = [
        row | {"id": number, "iscrowd": 0, "area": row["bbox"][2] * row["bbox"][3]}
        for number, row in enumerate(json.loads(gt.read_text()), 1)
    ]
    categories = [{"id": key, "name": name} for key, name in found.categories.items()]
    truth = {"images": found.images, "categories": categories, "annotations": objects}
    gt.write_text(json.dumps(truth))
    options = {"calibrate": pictures, "images": images, "gt": gt, "max_drop": 1}
    scores = []
    for iou_type in (None, "bbox"):
        out = tmp_path / "segment.onnx"
        report = boresight.quantize(model, out, iou_type=iou_type, time_limit=1e-9, **options)
        scored = boresight.Detector(out).predict(images, gt=gt, iou_type=iou_type or "segm")
        assert report["int8"]["metrics"] == scored.scores.metrics
        assert any("model's masks" in note for note in report["notes"]) == (iou_type is None)
        scores.append(scored.scores["AP"])
    assert scores[0] != scores[1]


def test_a_decoder_of_the_users_own_is_quantized_with(model, data, tmp_path):
    def decoder(outputs, width, height):
        rows = outputs[0].reshape(-1, 8)
        corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
        return corners, rows[:, 5:].max(1), 2 - rows[:, 5:].argmax(1)

    # Only this decoder has the classes in reverse.
    ids = sorted(category["id"] for category in json.loads(data["gt"].read_text())["categories"])
    options = data | traps.SETTINGS | {"decoder": decoder, "categories": ids[::-1], "threads": 1}
    report = boresight.quantize(model, tmp_path / "a.onnx", allow_slower=True, **options)
    assert report["int8"]["metrics"]["AP"] == pytest.approx(1)
    assert report["float_layers"] == ["mix"]
    assert report["model"].startswith("your decoder")
