"""Input that is not what its author meant: read it, refuse it, or score it and say so."""

import json

import numpy as np
import pytest
from coco_reference import assert_same_bits, reference, write_pair
from support import FIXTURES, cli

import boresight

CASES = FIXTURES / "cases"


def load(case="baseline_bbox"):
    return [json.loads((CASES / case / name).read_text()) for name in ("gt.json", "dt.json")]


def clean(iou_type="bbox"):
    case = CASES / f"baseline_{iou_type}"
    return boresight.evaluate(case / "gt.json", case / "dt.json", iou_type=iou_type)


@pytest.fixture
def score(tmp_path):
    return lambda truth, results, **settings: boresight.evaluate(
        *write_pair(tmp_path, truth, results), **settings
    )


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_reported_cases(case):
    expected = json.loads((CASES / case / "expected.json").read_text())
    command = [
        "eval",
        CASES / case / "gt.json",
        CASES / case / "dt.json",
        "--json",
        "--iou-type",
        expected["iou_type"],
    ]
    if "max_dets" in expected:
        command += ["--max-dets", ",".join(map(str, expected["max_dets"]))]
    result = cli(*command, status=2 if "error_mentions" in expected else 0)
    message = result.stderr.replace(str(CASES / case), "").lower()
    for word in expected.get("error_mentions", []) + expected.get("warning_mentions", []):
        assert word in message
    if "stats" in expected:
        printed = json.loads(result.stdout)
        assert printed["stats"] == expected["stats"]
        assert result.stderr == "".join(f"warning: {text}\n" for text in printed["warnings"])
        assert bool(printed["warnings"]) == (
            "warning_mentions" in expected or case == "empty_results"
        )


@pytest.mark.parametrize(
    "spell",
    [
        float,
        lambda i: i - 1,
        lambda i: i - 9,
        lambda i: i + 0.5,
        lambda i: 2**64 + i,
        lambda i: f'图\\"{i}',
        lambda i: f"00{i}",
    ],
)
def test_ids_in_any_shared_spelling(score, spell):
    truth, results = load()
    for record in truth["images"] + truth["categories"]:
        record["id"] = spell(record["id"])
    for record in truth["annotations"] + results:
        record.update(image_id=spell(record["image_id"]), category_id=spell(record["category_id"]))
    scores = score(truth, results)
    assert_same_bits(scores, clean())
    assert not scores.warnings


@pytest.mark.parametrize("absent", [True, False])
@pytest.mark.parametrize(
    ("section", "key", "warning"),
    [
        (None, "categories", "lists no categories"),
        (None, "images", "lists no images"),
        ("images", "width", None),
        ("categories", "name", None),
        ("annotations", "iscrowd", None),
        ("annotations", "id", "7 of 7 annotations have a missing id"),
        ("annotations", "area", "7 of 7 annotations have no area"),
    ],
)
def test_optional_fields_absent_or_null(score, section, key, warning, absent):
    truth, results = load()
    for record in truth[section] if section else [truth]:
        record[key] = None
        if absent:
            del record[key]
    scores = score(truth, results)
    assert_same_bits(scores, clean())
    assert [warning in text for text in scores.warnings] == ([True] if warning else [])


def test_missing_area_and_box_come_from_the_mask(score):
    truth, results = load("baseline_segm")
    boxes = score(truth, results)
    for record in truth["annotations"]:
        del record["area"], record["bbox"]
    assert_same_bits(score(truth, results, iou_type="segm"), clean("segm"))
    assert score(truth, results)["AP50"] == boxes["AP50"]


def test_duplicate_annotation_ids_keep_every_record(score):
    truth, results = load()
    for record in truth["annotations"]:
        record["id"] = "same"
    scores = score(truth, results)
    assert_same_bits(scores, clean())
    assert "6 of 7 annotations have a duplicate id" in scores.warnings[0]


def to_corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def to_yolo(box):
    return np.divide([box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]], [320, 240] * 2).tolist()


@pytest.mark.parametrize(
    ("key", "spoil", "advice", "fix"),
    [
        ("category_id", lambda i: i - 1, '`result_classes="index"`.', {"result_classes": "index"}),
        ("bbox", to_corners, '`result_boxes="xyxy"`', {"result_boxes": "xyxy"}),
        ("bbox", to_yolo, "`normalised=True`", {"normalised": True, "result_boxes": "cxcywh"}),
    ],
)
def test_misfits_are_scored_as_given_and_the_advice_works(tmp_path, key, spoil, advice, fix):
    truth, results = load()
    paths = write_pair(tmp_path, truth, [record | {key: spoil(record[key])} for record in results])
    scores = boresight.evaluate(*paths)
    assert_same_bits(scores, reference(*paths))
    assert advice in scores.warnings[0]
    fixed = boresight.evaluate(*paths, **fix)
    assert fixed.metrics == pytest.approx(clean().metrics)
    assert not fixed.warnings


def test_classes_counted_from_one_or_named(score):
    truth, results = load()
    names = [
        record | {"category_id": ["bolt", "nut"][record["category_id"] - 1]} for record in results
    ]
    assert_same_bits(score(truth, names, result_classes="name"), clean())
    for record in truth["categories"]:
        record["id"] -= 1
    for record in truth["annotations"]:
        record["category_id"] -= 1
    assert '`result_classes="index1"`.' in score(truth, results).warnings[0]
    assert_same_bits(score(truth, results, result_classes="index1"), clean())


def test_the_options_that_depart_from_pycocotools(score):
    assert_same_bits(
        score(*load("segm_results_with_bbox"), iou_type="segm", mask_area=True), clean("segm")
    )
    truth, results = load("ignore_flag")
    honoured = score(truth, results, honour_ignore=True)
    assert not honoured.warnings
    for record in truth["annotations"]:
        if record.pop("ignore", 0):
            record["area"] = 1e11  # Out of every range, which also ignores it.
    assert_same_bits(honoured, score(truth, results))
    assert honoured["AP"] != clean()["AP"]


def test_zero_and_undefined_come_with_a_cause(score):
    truth, results = load()
    assert "no detections" in score(truth, []).warnings[0]
    shifted = [record | {"bbox": [300, 1, 5, 5]} for record in results]
    assert "`result_boxes`" in score(truth, shifted).warnings[0]
    undefined = score(truth | {"annotations": []}, results)
    assert undefined["AP"] is None
    assert "AP is undefined" in undefined.warnings[0]


def test_many_faults_make_few_warnings(score):
    truth, results = load()
    strays = [results[0] | {"category_id": 100 + i} for i in range(500)]
    warnings = score(truth, results * 50 + strays).warnings
    assert len(warnings) == 2
    assert "500 detections" in warnings[0]
    assert "392 of 900" in warnings[1]


RLE = {"size": [240, 320]}


@pytest.mark.parametrize(
    ("side", "change", "words"),
    [
        ("dt", {"score": float("inf")}, "score holds inf"),
        ("dt", {"score": None}, "a number in score"),
        ("dt", {"bbox": [1, float("nan"), 3, 4]}, "bbox holds nan"),
        ("dt", {"bbox": [1, 2, 3]}, "bbox has 3 numbers"),
        ("dt", {"image_id": 99}, "image_id 99 is not in"),
        ("dt", {"image_id": "2"}, 'image_id "2" is a string'),
        ("dt", {"category_id": "nut"}, 'result_classes="name"'),
        ("dt", {"segmentation": {"size": [320, 240], "counts": [76800]}}, "swapped"),
        ("dt", {"segmentation": {"size": [10, 10], "counts": [100]}}, "size is [10, 10]"),
        ("dt", {"segmentation": RLE | {"counts": "123"}}, "add up to 6 pixels"),
        ("dt", {"segmentation": RLE | {"counts": "b'PP[2'"}}, "counts.decode()"),
        ("dt", {"segmentation": RLE | {"counts": [-1, 76801]}}, "run length -1"),
        ("dt", {"segmentation": RLE | {"counts": [2**40]}}, "limit"),
        ("dt", {"segmentation": {"size": [10**6, 10**6], "counts": "0"}}, "limit"),
        ("gt", {"area": float("nan")}, "area is nan"),
        ("gt", {"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, "coordinate 1000000000"),
        ("gt", {"segmentation": [[0, 0, float("nan"), 0, 5, 5]]}, "coordinate nan"),
        ("gt", {"segmentation": {"size": [10, 10], "counts": [100]}}, "size is [10, 10]"),
    ],
)
def test_refusals_name_the_file_and_the_record(score, side, change, words):
    truth, results = load("baseline_segm")
    (results if side == "dt" else truth["annotations"])[3].update(change)
    with pytest.raises(boresight.InvalidInput) as raised:
        score(truth, results, iou_type="segm")
    assert {"dt": "dt.json: record 4", "gt": "gt.json: annotation 4"}[side] in str(raised.value)
    assert words in str(raised.value)


def test_an_image_past_the_area_limit_is_refused(score):
    truth, results = load("baseline_segm")
    truth["images"][0].update(width=10**6, height=10**6)
    with pytest.raises(boresight.InvalidInput, match="limit"):
        score(
            truth,
            [record for record in results if record["image_id"] != 1] + load()[1],
            iou_type="segm",
        )


def test_blank_optional_fields(score):
    truth, results = load()
    truth["images"][0].update(width="", height=float("nan"))
    truth["annotations"][0].update(ignore=[], iscrowd="")
    assert_same_bits(score(truth, results), clean())


def test_a_polygon_as_a_list_of_points(score):
    truth, results = load("baseline_segm")
    for record in truth["annotations"]:
        record["segmentation"] = np.reshape(record["segmentation"], (-1, 2)).tolist()
    assert_same_bits(score(truth, results, iou_type="segm"), clean("segm"))


def test_thresholds_that_narrowly_miss_the_usual_ones(score):
    scores = score(*load(), iou_thresholds=np.arange(0.5, 1, 0.05))
    assert scores["AP75"] is None
    assert ["AP75 is undefined" in warning for warning in scores.warnings] == [True]


def test_results_for_a_small_part_of_the_images(score):
    truth, results = load()
    for i in range(100, 120):
        truth["images"].append({"id": i})
        truth["annotations"].append(truth["annotations"][0] | {"id": i, "image_id": i})
    (warning,) = score(truth, results).warnings
    assert "20 of the 23 images with objects have no detection" in warning
