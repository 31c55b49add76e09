"""The drop-in gives pycocotools' arrays, on regular input and on every kind of defect."""

import json
import math
import warnings

import numpy as np
import pytest
from compat import scenes
from compat.scenes import (
    LIBRARIES,
    REFERENCE,
    assert_same_intermediates,
    assert_same_numbers,
    finish,
    scene,
    score_both,
)
from support import FIXTURES

from boresight import compat
from boresight.compat import MisleadingResultWarning

TYPES = ["bbox", "segm", "keypoints"]
PARAMS = [
    {},
    {"useCats": 0},
    {"useCats": 0, "catIds": [5, 7, 5]},
    {"useCats": 0, "catIds": [7, 2], "maxDets": [100, 2, 1]},
    {"imgIds": [np.int64(10), 4, 4, 999], "catIds": [7, 2, 999]},
    {"maxDets": [1, 2, 3, 20]},
    {"iouThrs": np.array([0.0, 0.75, 0.5, 1.0]), "recThrs": np.array([0.5, 1.0, 0.0, 0.2])},
    {"iouThrs": np.linspace(0.05, 0.95, 19, dtype=np.float32).astype(float)},
    {"areaRng": [[0, 1e10], [1024, 1024], [5, 1]], "areaRngLbl": ["all", "small", "medium"]},
    {"imgIds": []},
    {"catIds": []},
]


@pytest.fixture(params=["files", "memory"])
def folder(request, tmp_path):
    return tmp_path if request.param == "files" else None


@pytest.mark.parametrize("iou_type", TYPES)
def test_every_array_is_the_references_on_both_paths(iou_type, folder):
    for seed, params in enumerate(PARAMS + [{}] * 4):
        expected, actual = score_both(*scene(seed, iou_type), iou_type, folder, **params)
        assert_same_numbers(expected, actual)
        assert_same_intermediates(expected, actual)
        actual.accumulate()  # Now from the evalImgs that were read.
        assert_same_numbers(expected, actual)


@pytest.mark.parametrize("iou_type", TYPES)
def test_the_five_calls_never_parse_in_python(iou_type, tmp_path, monkeypatch):
    paths = scenes.save(tmp_path, *scene(0, iou_type))
    parsed = []
    loads = json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(text) or loads(text))
    truth = compat.COCO(paths[0])
    evaluator = finish(compat.COCOeval(truth, truth.loadRes(paths[1]), iou_type))
    assert evaluator.stats[0] > 0
    assert not any(b"image_id" in text for text in parsed)


@pytest.mark.parametrize(
    ("given", "scored"), [("bbox", "segm"), ("segm", "bbox"), ("keypoints", "bbox")]
)
def test_a_missing_shape_is_derived_as_in_the_reference(given, scored, folder):
    assert_same_numbers(*score_both(*scene(1, given), scored, folder))


def test_other_sigmas_and_a_rerun_for_each_class(folder):
    sigmas = np.linspace(0.02, 0.2, 17)
    for dtype in (np.float64, np.float32):
        both = score_both(
            *scene(2, "keypoints"), "keypoints", folder, kpt_oks_sigmas=sigmas.astype(dtype)
        )
        assert_same_numbers(*both)
    for category in scenes.CATEGORIES:
        assert_same_numbers(*(finish(one, catIds=[category]) for one in both))


def number_from_zero(truth, results):
    for annotation in truth["annotations"]:
        annotation["id"] -= 1


def repeat_ids(truth, results):
    for annotation in truth["annotations"]:
        annotation["id"] = annotation["id"] % 5 + 1


DEFECTS = {
    "id 0": number_from_zero,
    "duplicate id": repeat_ids,
    "NaN score": lambda truth, results: [one.update(score=math.nan) for one in results[::4]],
    "NaN overlap": lambda truth, results: [one.update(bbox=[math.nan] * 4) for one in results[::4]],
    "infinite": lambda truth, results: results[0].update(score=math.inf),
    "string": lambda truth, results: truth["annotations"][1].update(iscrowd="0"),
    "no effect": lambda truth, results: [one.update(ignore=1) for one in truth["annotations"]],
    "not scored": lambda truth, results: results[0].update(category_id=0),
    "negative": lambda truth, results: results[0].update(bbox=[9, 9, -5, 5]),
}


@pytest.mark.parametrize("words", DEFECTS)
def test_a_defect_gives_the_references_number_and_a_warning(words, folder):
    truth, results = scene(3)
    DEFECTS[words](truth, results)
    with pytest.warns(MisleadingResultWarning) as caught:
        expected, actual = score_both(truth, results, "bbox", folder)
    assert any(words in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {scenes.__file__}
    assert_same_numbers(expected, actual)
    assert_same_intermediates(expected, actual)


def test_masks_of_the_wrong_size_never_match(folder):
    truth, results = scene(4, "segm")
    for result in results[::2]:
        result["segmentation"] = scenes.rle([0, 0, 96, 96], height=140)
    with pytest.warns(MisleadingResultWarning, match="sizes"):
        expected, actual = score_both(truth, results, "segm", folder)
    assert_same_numbers(expected, actual)
    assert_same_intermediates(expected, actual)


def test_detections_numbered_from_below_one_leave_their_objects_free():
    truth, results = scene(5)
    for number, result in enumerate(results):
        result.update(id=-number, area=result["bbox"][2] * result["bbox"][3])
    with pytest.warns(MisleadingResultWarning, match="matched again"):
        both = [
            finish(
                library.COCOeval(
                    scenes.in_memory(library, truth),
                    scenes.in_memory(library, truth | {"annotations": results}),
                    "bbox",
                )
            )
            for library in LIBRARIES
        ]
    assert_same_numbers(*both)


def test_narrowing_after_evaluate_reads_what_the_reference_reads(folder):
    both = score_both(*scene(6), "bbox", folder)
    for evaluator in both:
        vars(evaluator.params).update(catIds=[5], imgIds=[7, 10, 13], maxDets=[1, 10, 50])
    both[0].accumulate()
    with pytest.warns(MisleadingResultWarning, match="changed after evaluate"):
        both[1].accumulate()
    assert_same_numbers(*both)


def test_a_second_run_without_categories_is_undefined_as_in_the_reference(folder):
    both = score_both(*scene(7), "bbox", folder, useCats=0)
    with pytest.warns(MisleadingResultWarning, match="catIds"):
        assert_same_numbers(*map(finish, both))
    assert both[1].stats[0] == -1


def test_what_fails_in_the_reference_for_no_reason_works(folder):
    truth, results = scene(8)
    expected = score_both(truth, results)[0]
    for annotation in truth["annotations"]:
        del annotation["id"], annotation["area"]
        annotation.pop("segmentation")
    for result in results:
        result["bbox"] = tuple(result["bbox"])
    evaluator = compat.COCOeval(*scenes.load(compat, truth, results, folder), "bbox")
    finish(evaluator, iouThrs=evaluator.params.iouThrs.tolist(), maxDets=[100])
    assert evaluator.stats[:6].tolist() == expected.stats[:6].tolist()


def test_polygon_results_are_scored_as_their_masks(folder):
    truth, boxes = scene(9)
    shapes = [(one.pop("bbox"), one) for one in boxes]
    masks = [one | {"segmentation": scenes.rle(box)} for box, one in shapes]
    polygons = [one | {"segmentation": scenes.outline(box)} for box, one in shapes]
    actual = finish(compat.COCOeval(*scenes.load(compat, truth, polygons, folder), "segm"))
    assert_same_numbers(score_both(truth, masks, "segm")[0], actual)


def run_case(library, case, settings):
    truth = library.COCO(str(case / "gt.json"))
    evaluator = library.COCOeval(truth, truth.loadRes(str(case / "dt.json")), settings["iou_type"])
    return finish(evaluator, maxDets=settings.get("max_dets", [1, 10, 100]))


def test_each_reported_case_has_the_references_number_or_else_the_right_one():
    warned = {"annotation_id_zero", "max_dets_300", "nan_score"}
    for case in sorted((FIXTURES / "cases").iterdir()):
        settings = json.loads((case / "expected.json").read_text())
        if case.name == "image_id_type_mismatch":
            with pytest.raises(AssertionError, match=r"string.*number|number.*string"):
                run_case(compat, case, settings)
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            actual = run_case(compat, case, settings)
        if case.name.startswith("baseline"):
            assert not caught
        assert caught or not (settings.get("warning_mentions") or case.name in warned), case
        if case.name in ("empty_results", "missing_area", "two_point_polygon", "sparse_grid"):
            assert actual.stats.tolist() == pytest.approx(settings["stats"], abs=1e-12), case
        else:
            assert_same_numbers(run_case(REFERENCE, case, settings), actual)
