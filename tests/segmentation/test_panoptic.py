import json

import numpy as np
import pytest
from segmentation.maps import SAMPLES, expected, read_panoptic, save_panoptic
from support import cli_json, shared

import boresight

CATEGORIES = [{"id": 1, "name": "cat", "isthing": 1}, {"id": 2, "name": "sky", "isthing": 0}]


@pytest.mark.parametrize(("key", "iou_type"), [("pq", "segm"), ("boundary_pq", "boundary")])
@pytest.mark.parametrize("name", ["deeplab", "coco", None])
def test_files_and_arrays_give_the_references_numbers(name, key, iou_type):
    folder = shared(f"data/panoptic/{name}") if name else SAMPLES / "panoptic"
    wanted = expected(folder)[key]
    found = cli_json("eval", folder / "gt.json", folder / "pred.json", "--iou-type", iou_type)
    for group, suffix in ("All", ""), ("Things", "_things"), ("Stuff", "_stuff"):
        for quality in "pq", "sq", "rq":
            ours = found["metrics"][quality.upper() + suffix]
            assert ours == pytest.approx(wanted[group][quality], abs=1e-12)

    truth, categories = read_panoptic(folder / "gt.json")
    names = {str(category["id"]): category["name"] for category in categories}
    for category, row in wanted.get("per_class", {}).items():
        assert (found["per_class"][names[category]]["PQ"] or 0) == pytest.approx(row["pq"], 1e-12)
    with_files = boresight.Evaluator(folder / "gt.json", iou_type=iou_type)
    without = boresight.Evaluator(
        protocol="panoptic",
        iou_type=iou_type,
        things=[category["id"] for category in categories if category["isthing"]],
        stuff=[category["id"] for category in categories if not category["isthing"]],
    )
    for image, (ids, segments) in read_panoptic(folder / "pred.json")[0].items():
        with_files.add(image, prediction=ids, segments=segments)
        own = {"truth": truth[image][0], "truth_segments": truth[image][1]}
        without.add(image, prediction=ids, segments=segments, **own)
    assert with_files.compute().metrics == without.compute().metrics == found["metrics"]


def segment(number, category=1, **more):
    return {"id": number, "category_id": category, **more}


def test_only_the_last_crowd_excuses_and_a_group_without_categories_is_undefined():
    evaluator = boresight.Evaluator(protocol="panoptic", things=[1])
    evaluator.add(
        1,
        truth=[[1, 2, 3]],
        truth_segments=[segment(1, iscrowd=1), segment(2, iscrowd=1), segment(3)],
        prediction=[[4, 5, 6]],
        segments=[segment(4), segment(5), segment(6)],
    )
    scores = evaluator.compute()
    assert (scores["PQ"], scores["SQ"], scores["PQ_stuff"]) == (1 / 1.5, 1, None)
    assert "1 false positive lies mostly on crowds" in scores.warnings[0]


@pytest.mark.parametrize(
    ("side", "segments", "words"),
    [
        ("pred", [segment(1)], r"pred/7.png: it has pixels of segment 2, which .*pred.json"),
        ("gt", [segment(1)], r"gt/7.png: it has pixels of segment 2, which .*gt.json"),
        ("pred", [*map(segment, (1, 2, 3))], "pred/7.png: it has no pixel of segment 3"),
        ("gt", [segment(1, area=8), segment(2)], "gt/7.png: segment 1 has 2 pixels, but .* is 8"),
        ("pred", [segment(1), segment(2, 9)], r"pred.json \(image_id 7\): .* category_id 9"),
        ("pred", [{"id": 1}], r'pred.json: .*annotation 1.*no "category_id"'),
    ],
)
def test_a_png_that_contradicts_its_json_is_an_error(tmp_path, side, segments, words):
    for name in "gt", "pred":
        listed = segments if name == side else [segment(1), segment(2)]
        save_panoptic(tmp_path / f"{name}.json", {7: (np.array([[1, 1, 2]]), listed)}, CATEGORIES)
    with pytest.raises(boresight.InvalidInput, match=words):
        boresight.evaluate(tmp_path / "gt.json", tmp_path / "pred.json")


def test_other_folders_repeated_records_and_missing_images(tmp_path):
    image = np.array([[1, 1, 70000]]), [segment(1), segment(70000, 2)]
    truth = save_panoptic(tmp_path / "gt.json", {7: image, 8: image}, CATEGORIES)
    found = save_panoptic(tmp_path / "pred.json", {7: image})
    with pytest.raises(boresight.InvalidInput, match="no prediction for 1 image, such as 8"):
        boresight.evaluate(truth, found)
    (record,) = json.loads(found.read_text())["annotations"]
    other = tmp_path / "other.json"
    other.write_text(json.dumps({"annotations": [record | {"segments_info": []}, record]}))
    with pytest.raises(boresight.InvalidInput, match="result_dir"):
        boresight.evaluate(truth, other)
    scores = boresight.evaluate(truth, other, result_dir=tmp_path / "pred", image_ids=[7])
    assert scores["PQ"] == 1
    assert "1 record was passed over" in scores.warnings[0]


def test_the_protocol_is_recognised_between_long_lists(tmp_path):
    path = save_panoptic(tmp_path / "gt.json", {7: (np.array([[1]]), [segment(1)])})
    images = [{"id": number} for number in range(20000)]
    categories = [{"id": number, "isthing": 1} for number in range(1, 9000)]
    document = {"images": images} | json.loads(path.read_text()) | {"categories": categories}
    path.write_text(json.dumps(document))
    assert boresight.evaluate(path, path)["PQ"] == 1
