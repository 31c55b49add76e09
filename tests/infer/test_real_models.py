import json

import numpy as np
import pytest
from support import cli_json, shared

from boresight import Detector, _mnn


def score(model, preset):
    data = shared("data/val2017-images")
    options = ["--preset", preset, "--gt", data / "gt.json", "--threads", 1]
    return cli_json("predict", model, data / "images", *options)["metrics"]["AP"]


@pytest.mark.heavy
def test_yolox_scores_as_its_reference_and_its_mnn_twin_likewise(tmp_path):
    model = shared("data/models/yolox_nano.onnx")
    onnx = score(model, "yolox")
    assert onnx == pytest.approx(0.2846, abs=0.003)
    _mnn.convert(model, tmp_path / "yolox.mnn")
    assert score(tmp_path / "yolox.mnn", "yolox") == pytest.approx(onnx, abs=0.003)


@pytest.mark.heavy
def test_nanodet_scores_as_its_authors_pipeline():
    model = shared("data/models/nanodet_m_320.onnx")
    assert score(model, "nanodet") == pytest.approx(0.2418, abs=0.003)


@pytest.mark.heavy
def test_ultraface_finds_the_same_faces_in_onnx_and_mnn_and_int8_runs():
    data = shared("data/val2017-images")
    truth = json.loads((data / "gt.json").read_text())
    people = {image["id"]: [] for image in truth["images"]}
    for one in truth["annotations"]:
        if one["category_id"] == 1:
            people[one["image_id"]].append(one["bbox"])
    ids = [number for number in people if people[number]]
    files = [data / "images" / f"{number:012}.jpg" for number in ids]
    onnx, mnn, int8 = (
        Detector(shared(f"data/models/ultraface-slim-320{end}"), "ultraface", threads=1).detect(
            files
        )
        for end in (".onnx", ".mnn", "-int8.mnn")
    )
    for a, b in zip(onnx, mnn, strict=True):
        np.testing.assert_allclose(a.boxes_xyxy, b.boxes_xyxy, atol=1, rtol=0)
    for found in (onnx, int8):
        on_a_person = [
            any(x <= cx <= x + w and y <= cy <= y + h for x, y, w, h in people[number])
            for number, faces in zip(ids, found, strict=True)
            for cx, cy in faces.boxes_xyxy.reshape(-1, 2, 2).mean(1)
        ]
        assert len(on_a_person) > 30 and np.mean(on_a_person) > 0.8
