"""MMDetection-style output becomes the results that MMDetection itself would write."""

import json

import numpy as np
import pytest
from compat import scenes
from pycocotools import mask

import boresight

IDS = [11, 13]
BOXES = [np.float32([[1, 2, 4, 6, 0.5], [0, 0, 2, 2, 0.25]]), np.zeros((0, 5), np.float32)]
EARLY = [np.zeros((0, 5)), np.array([[5, 5, 6, 6, 0.75]])]
PIXELS = np.arange(2 * 6 * 8).reshape(2, 6, 8) % 7 < 3
RLES = [mask.encode(np.asfortranarray(one)) for one in PIXELS]
WRITTEN = [
    {"image_id": 9, "category_id": 11, "bbox": [1, 2, 3, 4], "score": 0.5},
    {"image_id": 9, "category_id": 11, "bbox": [0, 0, 2, 2], "score": 0.25},
]
MASKED = [
    one | {"segmentation": {"size": [6, 8], "counts": rle["counts"].decode()}}
    for one, rle in zip(WRITTEN, RLES, strict=True)
]


@pytest.fixture
def written(tmp_path):
    def convert(result, category_ids=IDS, **options):
        boresight.from_mmdet([result], [9], category_ids, **options).save(tmp_path / "dt.json")
        return json.loads((tmp_path / "dt.json").read_text())

    return convert


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (BOXES, WRITTEN),
        (tuple(BOXES), WRITTEN),
        ([one.tolist() for one in BOXES], WRITTEN),
        ((BOXES, [RLES, []]), MASKED),
        ([BOXES, [RLES, []]], MASKED),
        ((BOXES, [list(PIXELS), []]), MASKED),
        ((BOXES, (PIXELS, PIXELS[:0])), MASKED),
        ((BOXES, ([RLES, []], [[0.1, 0.2], []])), MASKED),
        ([EARLY, BOXES], WRITTEN),
        ((EARLY, BOXES), WRITTEN),
        ([EARLY, EARLY, (BOXES, [RLES, []])], MASKED),
        ({"stage0": EARLY, "ensemble": BOXES}, WRITTEN),
        (([BOXES[1]] * 2, [[], []]), []),
        ([[], []], []),
        ([], []),
    ],
)
def test_each_layout(written, result, expected):
    assert written(result) == expected


def test_options(written):
    early = [{"image_id": 9, "category_id": 13, "bbox": [5, 5, 1, 1], "score": 0.75}]
    assert written([EARLY, BOXES], stage=0) == written([EARLY, BOXES], stage=-2) == early
    assert written({"first": EARLY, "last": BOXES}, stage="first") == early
    assert written(BOXES, plus_one=True)[0]["bbox"] == [1, 2, 4, 5]
    rescored = written((BOXES, ([RLES, []], [np.array([0.1, 0.2]), []])), mask_scores=True)
    assert [one["score"] for one in rescored] == [0.1, 0.2]


def test_proposals_have_no_class_unless_given_one(written):
    assert written(BOXES[0], None, proposal_category_id=11) == WRITTEN
    assert written(BOXES[0].tolist()) == [
        {key: value for key, value in one.items() if key != "category_id"} for one in WRITTEN
    ]


@pytest.mark.parametrize(
    ("result", "options", "words"),
    [
        (BOXES, {"category_ids": None}, "2 classes but 0 category ids"),
        ([np.ones((5, 4))] * 2, {}, r"shape \[5, 4\]"),
        ((BOXES, [RLES[:1], []]), {}, "class 0 has 2 boxes and 1 mask"),
        ((BOXES, [[], []]), {}, "class 0 has 2 boxes and 0 masks"),
        ((BOXES, [RLES]), {}, "2 classes, and masks 1"),
        ([EARLY, BOXES], {"stage": 2}, "no stage 2"),
        (BOXES, {"mask_scores": True}, "mask_scores needs"),
        ([BOXES[0] * np.nan, BOXES[1]], {}, "finite"),
        (None, {}, "not a layout"),
    ],
)
def test_a_wrong_result_is_refused_with_its_image(written, result, options, words):
    with pytest.raises(boresight.InvalidInput, match=f"image(_id)? 9.*{words}"):
        written(result, **options)


def test_converted_tensors_score_as_in_pycocotools(tmp_path):
    import torch

    truth, results = scenes.scene(0)
    image_ids = [image["id"] for image in truth["images"]]

    def rows(image_id, category_id):
        chosen = [
            r for r in results if (r["image_id"], r["category_id"]) == (image_id, category_id)
        ]
        values = torch.tensor([[*one["bbox"], one["score"]] for one in chosen]).reshape(-1, 5)
        values[:, 2:4] += values[:, :2]
        return values

    output = [[rows(image, category) for category in scenes.CATEGORIES] for image in image_ids]
    found = boresight.from_mmdet(output, np.array(image_ids), scenes.CATEGORIES)
    scores = boresight.evaluate(scenes.save(tmp_path, truth, [])[0], found)
    assert scores.stats.tolist() == scenes.score_both(truth, results)[0].stats.tolist()
