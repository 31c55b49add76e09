"""Preprocessing against PyTorch's resizing, and each decoder against its formula in NumPy."""

import numpy as np
import pytest

from boresight import Detector, InvalidInput


class Unused:
    def run(self, batch):
        raise AssertionError


def detector(preset, **settings):
    return Detector(Unused(), preset, **{"size": (96, 64)} | settings)


@pytest.mark.parametrize(
    ("preset", "settings", "placed", "order", "pad", "mean", "std"),
    [
        ("yolox", {}, (0, 0, 96, 46), -1, 114, 0, 1),
        ("nanodet", {}, (0, 8, 96, 47), -1, 0, (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)),
        ("ultraface", {}, (0, 0, 96, 64), 1, 0, 127, 128),
        ("yolov8", {}, (0, 8, 96, 47), 1, 114, 0, 255),
        (
            "yolox",
            {"fit": "centered", "channels": "rgb", "pad": 7, "mean": (1, 2, 3), "std": 2},
            *((0, 8, 96, 47), 1, 7, (1, 2, 3), 2),
        ),
    ],
)
def test_preprocessing(preset, settings, placed, order, pad, mean, std):
    import torch

    image = np.random.default_rng(0).integers(0, 256, (73, 150, 3), np.uint8)
    left, top, width, height = placed
    source = torch.from_numpy(image).permute(2, 0, 1)[None].float()
    resized = torch.nn.functional.interpolate(source, (height, width), mode="bilinear")[0]
    expected = np.full((64, 96, 3), pad, np.float64)
    expected[top : top + height, left : left + width] = resized.permute(1, 2, 0).numpy()
    (found,) = detector(preset, **settings).preprocess(image)
    assert np.abs(found.transpose(1, 2, 0) * std + mean - expected[..., ::order]).max() < 0.55


def grid(strides=(8, 16, 32), offset=0.0):
    rows = [
        (x + offset, y + offset, s)
        for s in strides
        for y in range(-(-64 // s))
        for x in range(-(-96 // s))
    ]
    return np.float32(rows)[:, :2], np.float32(rows)[:, 2:]


def corners(centres, sizes):
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def yolox(random, decoded=False, logits=False):
    cells, strides = grid()
    raw = random.normal(size=(len(cells), 4))
    given = random.normal(0, 2, (len(cells), 21))
    scores = 1 / (1 + np.exp(-given))
    centres, sizes = (raw[:, :2] + cells) * strides, np.exp(raw[:, 2:]) * strides
    boxes = np.hstack([centres, sizes]) if decoded else raw
    output = np.hstack([boxes, given if logits else scores])[None]
    return output, corners(centres, sizes), scores[:, :1] * scores[:, 1:]


def yolov8(random):
    output, boxes, scores = yolox(random, decoded=True)
    return np.hstack([output[0, :, :4], scores]).T[None], boxes.clip(0, [96, 64] * 2), scores


def nanodet(random, plus=False, named=False):
    cells, strides = grid(offset=0 if plus else 0.5)
    scores, bins = random.random((len(cells), 12)), random.normal(size=(len(cells), 4, 8))
    sides = np.exp(bins) @ np.arange(8) / np.exp(bins).sum(2)
    boxes = np.hstack([cells - sides[:, :2], cells + sides[:, 2:]]) * strides
    bins = bins.reshape(-1, 32)
    if plus:
        return np.hstack([scores, bins])[None], boxes, scores
    parts = [("dis", bins), ("cls", scores)] if named else [("cls", scores), ("dis", bins)]
    outputs = {f"{n}{s}": v[None, strides[:, 0] == s] for n, v in parts for s in (8, 16, 32)}
    return outputs if named else list(outputs.values()), boxes, scores


def ultraface(random, decoded=False):
    sides = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
    cells, strides = grid(sides, 0.5)
    places = zip(cells * strides, strides[:, 0], strict=True)
    priors = [(*centre, side, side) for centre, s in places for side in sides[s]]
    priors = (np.array(priors) / [96, 64, 96, 64]).clip(0, 1)
    raw, face = random.normal(size=priors.shape), random.random((len(priors), 1))
    centres = priors[:, :2] + 0.1 * raw[:, :2] * priors[:, 2:]
    boxes = corners(centres, np.exp(0.2 * raw[:, 2:]) * priors[:, 2:])
    outputs = [(boxes if decoded else raw)[None], np.hstack([1 - face, face])[None]]
    return outputs, boxes * [96, 64, 96, 64], face


@pytest.mark.parametrize("labels", ["best", "all"])
@pytest.mark.parametrize(
    ("make", "form", "settings"),
    [
        (yolox, {}, {}),
        (yolox, {"decoded": True}, {}),
        (yolox, {"logits": True}, {"logits": True}),
        (yolov8, {}, {"max_detections": 0}),
        (nanodet, {}, {"max_detections": 0}),
        (nanodet, {"named": True}, {"max_detections": 0}),
        (nanodet, {"plus": True}, {"max_detections": 0, "cell_offset": 0, "bins": 8}),
        (ultraface, {}, {}),
        (ultraface, {"decoded": True}, {}),
    ],
)
def test_decoding(make, form, settings, labels):
    outputs, boxes, scores = make(np.random.default_rng(1), **form)
    if labels == "best":
        scores = np.where(scores == scores.max(1, keepdims=True), scores, 0)
    anchors, classes = np.nonzero(scores >= 0.4)
    order = np.argsort(-scores[anchors, classes])
    made = detector(make.__name__, nms="none", min_score=0.4, labels=labels, **settings)
    found = made.postprocess(outputs, 192, 128)
    assert len(order) > 30
    assert found.labels.tolist() == classes[order].tolist()
    np.testing.assert_allclose(found.scores, scores[anchors, classes][order], atol=1e-6)
    np.testing.assert_allclose(found.boxes_xyxy, 2 * boxes[anchors[order]], atol=1e-3)


def test_nms_is_per_class_or_not_and_capped():
    output = np.zeros((1, 4 + 2, 126), np.float32)
    output[0, :, :3] = np.transpose([[40, 40, 20, 20, *s] for s in ([0.9, 0], [0.8, 0], [0, 0.7])])

    def labels(**settings):
        return detector("yolov8", **settings).postprocess(output, 96, 64).labels.tolist()

    assert labels() == [0, 1]
    assert labels(nms="any-class") == labels(max_detections=1) == [0]
    assert labels(nms="none") == labels(nms_iou=1) == [0, 0, 1]


def test_padding_is_taken_off_and_clipping_can_be_turned_off():
    output = np.zeros((1, 5, 126), np.float32)
    output[0, :, 0] = 20, 32, 16, 20, 0.9  # The image starts at x = 16.
    assert detector("yolov8").postprocess(output, 32, 32).boxes_xyxy.tolist() == [[0, 11, 6, 21]]
    assert detector("yolov8", clip=False).postprocess(output, 32, 32).boxes_xyxy[0, 0] == -2


@pytest.mark.parametrize(
    ("preset", "shape", "expected"),
    [
        ("yolox", (1, 84, 126), "[1, 126, 5 + classes]"),
        ("yolox", (2, 126, 85), "[1, 126, 5 + classes]"),
        ("yolov8", (1, 126, 85), "[1, 4 + classes, 126]"),
        ("nanodet", (1, 126, 85), "[1, A, 4 x bins] for each A of 96, 24, 6"),
        ("ultraface", (1, 126, 85), "boxes [1, 354, 4]"),
    ],
)
def test_a_misfit_shows_both_shapes(preset, shape, expected):
    with pytest.raises(InvalidInput) as error:
        detector(preset).postprocess({"out": np.zeros(shape)}, 96, 64)
    assert f"out {list(shape)}" in str(error.value) and expected in str(error.value)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [(4, np.nan, "NaN"), (7, np.nan, "NaN"), (0, np.inf, "not finite"), (4, 6, "logits=True")],
)
def test_outputs_that_are_no_scores_or_boxes_are_refused(column, value, message):
    output = np.full((1, 126, 8), 0.5)
    output[0, 50, column] = value
    with pytest.raises(InvalidInput, match=message):
        detector("yolox").postprocess(output, 96, 64)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "yolo"}, "one of detr, .*, yolox"),
        ({"threshold": 0.3}, 'no setting "threshold"; it takes .*min_score'),
        ({"min_score": 30}, "min_score.* from 0 to 1"),
        ({"std": 0}, "std"),
        ({"mean": (1, 2)}, "1 or 3 numbers"),
        ({"strides": (8, 0)}, "strides"),
        ({"size": 64.5}, "whole"),
        ({"tile_overlap": 0.3}, "no effect without .tile"),
        ({"tile": 64, "scales": 2}, "cannot be combined"),
        ({"sniper": 500}, "a range for each size"),
        ({"preset": "ultraface", "strides": 8}, "prior_sizes"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(InvalidInput, match=message):
        detector(**{"preset": "yolox"} | settings)


@pytest.mark.parametrize(
    "image", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8)]
)
def test_arrays_that_are_no_images_are_refused(image):
    with pytest.raises(InvalidInput, match="image"):
        detector("yolox")(image)
