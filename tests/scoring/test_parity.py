"""The arrays equal pycocotools', byte for byte."""

import numpy as np
import pytest
from coco_reference import assert_same_bits, random_scene, reference, write_pair
from pycocotools import mask as coco_mask
from support import shared

import boresight

IOU_TYPES = ["bbox", "segm", "keypoints"]


@pytest.mark.parametrize(
    ("folder", "results", "iou_type"),
    [
        ("val2014-100", "dt-bbox.json", "bbox"),
        ("val2014-100", "dt-bbox.json", "segm"),
        ("val2014-100", "dt-segm.json", "segm"),
        ("val2014-100", "dt-segm.json", "bbox"),
        ("val2017-images", "dt.json", "bbox"),
        ("val2017-images", "dt-nanodet.json", "bbox"),
        ("val2017-yolact", "dt-bbox.json", "bbox"),
        ("val2017-yolact", "dt-segm.json", "segm"),
        ("keypoints-val2017", "dt.json", "keypoints"),
        ("keypoints-val2017", "dt.json", "bbox"),
        ("keypoints-val2017-4", "dt.json", "keypoints"),
    ],
)
def test_real_sets(folder, results, iou_type):
    paths = shared(f"data/{folder}/gt.json"), shared(f"data/{folder}/{results}")
    expected = reference(*paths, iou_type)
    for threads in (1, 3):
        scores = boresight.evaluate(*paths, iou_type=iou_type, threads=threads)
        assert_same_bits(scores, expected)
        assert str(scores) == expected["table"]


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("seed", range(20))
def test_random_scenes(tmp_path, iou_type, seed):
    truth, results = random_scene(seed)
    # The first record's fields decide the area rule, so vary them.
    dropped = [[], ["bbox"], ["bbox", "segmentation"] if iou_type != "segm" else ["segmentation"]]
    for record in results[: 1 if seed % 6 == 1 else None]:
        for key in dropped[seed % 3]:
            del record[key]
    paths = write_pair(tmp_path, truth, results)
    scores = boresight.evaluate(*paths, iou_type=iou_type, threads=1 + seed % 4)
    assert_same_bits(scores, reference(*paths, iou_type))


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("seed", range(100, 120))
def test_random_settings(tmp_path, iou_type, seed):
    rng = np.random.default_rng(seed)
    sigmas = rng.uniform(0.02, 0.2, rng.choice([1, 5, 133]))
    truth, results = random_scene(seed, len(sigmas))
    paths = write_pair(tmp_path, truth, results)
    thresholds = rng.permutation([0, 0.5, 0.75, 1, *rng.random(26)])[: rng.choice([1, 4, 30])]
    recalls = np.sort([0, 1, *rng.random(7)]) if seed % 3 else rng.random(9)
    ranges = {"all": (0, 1e10), "tiny": (0, 256), "medium": (256, 4096), "large": (1024, 1e10)}
    caps = rng.permutation([2, 20, 100, *([3] if seed % 2 else [])]).tolist()
    images = [image["id"] for image in truth["images"][:6]]
    categories = rng.permutation([2, 5, 9, 40])[:3].tolist()
    agnostic = iou_type != "keypoints" and seed % 4 < 2
    scores = boresight.evaluate(
        *paths,
        iou_type=iou_type,
        iou_thresholds=thresholds,
        recall_thresholds=recalls,
        area_ranges=ranges,
        max_dets=caps,
        image_ids=images,
        category_ids=categories,
        keypoint_sigmas=sigmas,
        class_agnostic=agnostic,
    )
    expected = reference(
        *paths,
        iou_type,
        iouThrs=thresholds,
        recThrs=recalls,
        areaRng=list(ranges.values()),
        areaRngLbl=list(ranges),
        maxDets=caps,
        imgIds=images,
        catIds=categories,
        kpt_oks_sigmas=sigmas,
        useCats=int(not agnostic),
    )
    assert_same_bits(scores, expected)


def test_polygons_give_the_same_pixels():
    """At an IoU threshold of 1, a single wrong pixel loses the match."""
    rng = np.random.default_rng(0)
    truth, found = boresight.GroundTruth(), boresight.Detections()
    for image in range(4000):
        height, width = rng.integers(8, 70, 2).tolist()
        rings = [
            rng.uniform(-20, 80, 2 * rng.integers(3, 9)).round(rng.integers(3)).tolist()
            for _ in range(rng.integers(1, 4))
        ]
        rings[0] += rings[0][-2:] * rng.integers(2)  # A repeated vertex.
        expected = coco_mask.merge(coco_mask.frPyObjects(rings, height, width))
        if coco_mask.area(expected):
            truth.add(image, masks=[rings], category_ids=[1], width=width, height=height)
            found.add(image, masks=[expected], category_ids=[1], scores=[1.0])
    assert len(truth) > 3000
    assert boresight.evaluate(truth, found, iou_type="segm", iou_thresholds=[1])["AR100"] == 1


def test_class_agnostic_keypoints_equal_one_category(tmp_path):
    """pycocotools scores 0 here, for it looks the poses up under a category that has none."""
    truth, results = random_scene(1)
    for record, score in zip(results, np.linspace(1, 0, len(results)), strict=True):
        record["score"] = score
    truth["annotations"].sort(key=lambda record: record["category_id"])
    paths = write_pair(tmp_path, truth, results)
    scores = boresight.evaluate(*paths, iou_type="keypoints", class_agnostic=True)
    for record in truth["annotations"] + results:
        record["category_id"] = 2
    assert_same_bits(
        scores, reference(*write_pair(tmp_path, truth, results), "keypoints", catIds=[2])
    )


def test_per_class_scores_are_those_of_each_class_alone(tmp_path):
    paths = write_pair(tmp_path, *random_scene(3))
    per_class = boresight.evaluate(*paths).per_class
    for category in (2, 5, 9):
        stats = reference(*paths, catIds=[category])["stats"]
        assert list(per_class[f"class {category}"].values()) == [*stats[:3], stats[8]]
    assert per_class["class 40"]["AP"] is None


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("twist", ["none", "no boxes", "late image", "late boxless", "late fault"])
def test_a_long_file_read_in_pieces_equals_it_read_whole(tmp_path, iou_type, twist):
    """Results that come image by image are matched as they are read. Wrapped ones never are."""
    truth, results = random_scene(5)
    results.sort(key=lambda record: record["image_id"])
    for index, record in enumerate(results):
        record["padding"] = " " * (5_000_000 if index == 40 else 50_000)
        if twist == "no boxes" or (twist == "late boxless" and index > 90):
            del record["bbox"]
    if twist == "late image":
        results.append(results.pop(0))
    if twist == "late fault":
        results[-1]["image_id"] = 999
        with pytest.raises(boresight.InvalidInput, match=f"record {len(results)} "):
            boresight.evaluate(*write_pair(tmp_path, truth, results), iou_type=iou_type, threads=1)
        return
    whole = boresight.Evaluator(
        write_pair(tmp_path, truth, {"annotations": results})[0], iou_type=iou_type
    )
    whole.add_file(tmp_path / "dt.json")
    write_pair(tmp_path, truth, results)
    for threads in (1, 2):
        pieces = boresight.Evaluator(tmp_path / "gt.json", iou_type=iou_type, threads=threads)
        pieces.add_file(tmp_path / "dt.json")
        assert pieces.to_bytes() == whole.to_bytes()
