"""The routes that only large input takes: crowded images, long arrays and deferred curves."""

import json
import os
import warnings

import numpy as np
import pytest
from coco_reference import assert_same_bits, random_scene, reference, write_pair

import boresight


def crowd(count, seed=0):
    """One image with `count` objects of one category, each with a box, a mask and a pose."""
    rng = np.random.default_rng(seed)

    def shapes(box, pose):
        x, y, w, h = box
        ring = [x, y, x + w, y + h / 4, x + w, y + h, x, y + h]
        return {
            "image_id": 1,
            "category_id": 1,
            "bbox": box.tolist(),
            "segmentation": [ring],
            "keypoints": pose.ravel().tolist(),
        }

    objects, results = [], []
    for number in range(1, count + 1):
        size = rng.uniform(8, 200 if number % 50 == 0 else 45, 2)
        box = np.r_[rng.uniform(0, 500, 2), size].round()
        seen = rng.integers(0, 3, 17) * (number % 20 != 0)
        pose = np.c_[rng.random((17, 2)) * box[2:] + box[:2], seen]
        extra = {"id": number, "area": box[2] * box[3], "iscrowd": int(number % 100 == 0)}
        objects.append(shapes(box, pose) | extra | {"num_keypoints": int((seen > 0).sum())})
        guess = (pose + rng.normal(0, 1.5, (17, 3))) * (rng.random((17, 1)) > 0.1)
        results.append(shapes(box + rng.normal(0, 2, 4), guess) | {"score": round(rng.random(), 2)})
    image = {"id": 1, "width": 600, "height": 600}
    return {"images": [image], "annotations": objects, "categories": [{"id": 1}]}, results


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_an_image_crowded_enough_for_an_index_scores_as_in_pycocotools(tmp_path, iou_type):
    paths = write_pair(tmp_path, *crowd(420))
    caps = [20, 500] if iou_type == "keypoints" else [1, 100, 500]
    expected = reference(*paths, iou_type, maxDets=caps, iouThrs=np.array([0.1, 0.5, 0.75]))
    scores = boresight.evaluate(
        *paths, iou_type=iou_type, max_dets=caps, iou_thresholds=[0.1, 0.5, 0.75]
    )
    assert 0.1 < scores["AP"] < 0.99
    assert_same_bits(scores, expected)


def test_boxes_that_all_overlap_are_refused_at_the_limit(tmp_path):
    row = {"image_id": 4, "category_id": 1, "bbox": [0, 0, 50, 50]}
    objects = [row | {"id": i + 1, "area": 2500} for i in range(3000)]
    truth = {"images": [{"id": 4}], "annotations": objects, "categories": [{"id": 1}]}
    paths = write_pair(tmp_path, truth, [row | {"score": 0.5}] * 3000)
    with pytest.raises(
        boresight.InvalidInput, match=r"dt.json: image 4 has more than 8388608 pairs"
    ):
        boresight.evaluate(*paths, max_dets=[3000])
    with pytest.raises(boresight.InvalidInput, match="at a threshold of 0 every pair"):
        boresight.evaluate(*paths, max_dets=[3000], iou_thresholds=[0, 0.5])
    assert boresight.evaluate(*paths)["AR100"] == pytest.approx(100 / 3000)


def test_curves_read_after_the_evaluator_has_moved_on_are_those_of_their_time(tmp_path):
    paths = write_pair(tmp_path, *random_scene(3))
    evaluator = boresight.Evaluator(paths[0])
    evaluator.add_file(paths[1])
    scores = evaluator.compute()
    evaluator.reset()
    for image in json.loads(paths[0].read_text())["images"]:
        evaluator.add(
            image["id"], boxes_xywh=[[0, 0, 9, 9]] * 30, scores=[1] * 30, category_ids=[2] * 30
        )
    assert evaluator.compute()["AP"] != scores["AP"]
    del evaluator
    assert_same_bits(scores, reference(*paths))
    assert np.shares_memory(scores.precision, scores.precision)


def test_means_over_many_categories_are_numpys(tmp_path):
    rng = np.random.default_rng(1)
    rows = [
        {"image_id": 1, "category_id": int(rng.integers(300)), "bbox": [10.0 * i, 0, side, side]}
        for i, side in enumerate(rng.uniform(10, 150, 900))
    ]
    objects = [row | {"id": i + 1, "area": row["bbox"][2] ** 2} for i, row in enumerate(rows)]
    found = [
        row | {"bbox": (row["bbox"] + rng.normal(0, 3, 4)).tolist(), "score": rng.random()}
        for row in rows * 2
    ]
    categories = [{"id": i} for i in range(320)]
    truth = {"images": [{"id": 1}], "annotations": objects, "categories": categories}
    scores = boresight.evaluate(*write_pair(tmp_path, truth, found))
    for place, name in enumerate(["AP", "APs", "APm", "APl"]):
        cells = scores.precision[..., place, -1]
        assert scores[name] == cells[cells > -1].mean()


@pytest.fixture(scope="module")
def epoch(tmp_path_factory):
    """Ground truth; detections as rows of id, box, score and category; and their scores."""
    rng = np.random.default_rng(2)
    ids = np.repeat(rng.permutation(400) + 1, np.r_[5000, rng.integers(1, 120, 399)])
    boxes = np.c_[rng.integers(0, 6, (len(ids), 2)), rng.integers(1, 8, (len(ids), 2))] * 16
    rows = np.c_[ids, boxes, rng.integers(0, 50, len(ids)) / 50, rng.integers(1, 4, len(ids))]
    records = [
        {"image_id": int(r[0]), "category_id": int(r[6]), "bbox": r[1:5], "score": r[5]}
        for r in rows.tolist()
    ]
    objects = [
        r | {"id": i + 1, "area": r["bbox"][2] * r["bbox"][3]} for i, r in enumerate(records[::20])
    ]
    listed = {
        "images": [{"id": i + 1} for i in range(400)],
        "categories": [{"id": i} for i in (1, 2, 3)],
    }
    paths = write_pair(tmp_path_factory.mktemp("epoch"), listed | {"annotations": objects}, records)
    return paths[0], rows, boresight.evaluate(*paths)


def add_rows(evaluator, rows, image_id=None):
    ids = rows[:, 0] if image_id is None else image_id
    evaluator.add(ids, boxes_xywh=rows[:, 1:5], scores=rows[:, 5], category_ids=rows[:, 6])


def by_image(rows):
    return np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("order", ["by image", "by score", "one row apart"])
def test_an_epoch_in_one_call_scores_as_its_file(epoch, order, threads):
    truth, rows, expected = epoch
    if order == "by score":
        rows = rows[np.argsort(-rows[:, 5], kind="stable")]
    elif order == "one row apart":
        rows = np.r_[rows[:4999], rows[5000:], rows[4999:5000]]
    evaluator = boresight.Evaluator(truth, threads=threads)
    add_rows(evaluator, rows)
    scores = evaluator.compute()
    assert_same_bits(scores, expected)
    assert scores.warnings == expected.warnings


@pytest.mark.parametrize(("column", "value"), [(0, 999), (2, np.nan)])
def test_a_bad_row_late_in_an_epoch_is_named_and_nothing_is_added(epoch, column, value):
    truth, rows, _ = epoch
    rows = rows.copy()
    rows[20000, column] = value
    evaluator = boresight.Evaluator(truth, threads=2)
    empty = evaluator.to_bytes()
    with pytest.raises(boresight.InvalidInput, match="row 20001 "):
        add_rows(evaluator, rows)
    assert evaluator.to_bytes() == empty


@pytest.mark.parametrize("threads", [1, 3])
def test_images_added_one_by_one_score_as_their_file_whatever_comes_between(epoch, threads):
    truth, rows, expected = epoch
    evaluator = boresight.Evaluator(truth, threads=threads)
    for own in by_image(rows):
        add_rows(evaluator, own[::2], int(own[0, 0]))
    evaluator.reset()
    for number, own in enumerate(by_image(rows)):
        image = int(own[0, 0])
        if number % 150 == 7:
            corners = np.c_[own[:, 1:3], own[:, 1:3] + own[:, 3:5]]
            evaluator.add(image, boxes_xyxy=corners, scores=own[:, 5], category_ids=own[:, 6])
            with pytest.raises(boresight.InvalidInput, match="image_id 999 is not in"):
                add_rows(evaluator, own, 999)
        else:
            add_rows(evaluator, own, image)
        if number == 290:
            add_rows(evaluator, own, image)  # A repeat counts once.
    scores = boresight.Evaluator.from_bytes(evaluator.to_bytes()).compute(missing="error")
    assert_same_bits(scores, expected)
    assert evaluator.compute().warnings == expected.warnings


def test_a_child_forked_while_images_are_being_matched_has_them_all(epoch):
    truth, rows, expected = epoch
    evaluator = boresight.Evaluator(truth, threads=2)
    images = by_image(rows)
    for own in [*images, images[-1]]:  # The repeat sets the queue going.
        add_rows(evaluator, own, int(own[0, 0]))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        os._exit(int(evaluator.compute()["AP"] != expected["AP"]))
    assert os.waitpid(child, 0)[1] == 0
    assert evaluator.compute()["AP"] == expected["AP"]


def test_masked_values_are_refused_and_long_doubles_are_numbers(epoch):
    evaluator = boresight.Evaluator(epoch[0], iou_thresholds=np.longdouble(0.5))
    given = {"boxes_xywh": [[0, 0, 9, 9]] * 2, "category_ids": [1, 1]}
    with pytest.raises(boresight.InvalidInput, match="scores has masked values"):
        evaluator.add(1, scores=np.ma.array([0.5, 0.4], mask=[0, 1]), **given)
    evaluator.add(np.longdouble(1), scores=np.ma.array([0.5, 0.4]), **given)
    assert evaluator.compute(missing="skip").recall.shape == (1, 3, 4, 3)
