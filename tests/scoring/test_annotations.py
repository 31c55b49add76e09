"""GroundTruth and Detections can be read: by image, as columns and in selections."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pycocotools import mask as coco_mask
from support import FIXTURES
from three_formats import NAMES, Dataset

import boresight
from boresight import Detections, GroundTruth

PROTOCOLS = FIXTURES / "protocols"


@pytest.fixture
def data(tmp_path):
    return Dataset(tmp_path)


def same_columns(a, b):
    pd.testing.assert_frame_equal(pd.DataFrame(a.columns()), pd.DataFrame(b.columns()))


def everything():
    found, rng = Detections(), np.random.default_rng(11)
    masks = rng.random((3, 6, 5)) > 0.5
    found.add(
        "a",
        boxes_xywh=rng.integers(0, 5, (3, 4)),
        scores=[0.9, 0.5, 0.1],
        category_ids=[1, 2, 1],
        masks=masks,
        keypoints=rng.random((3, 2, 3)),
        track_ids=[7, -1, 0],
    )
    found.add("empty")
    found.add("b", boxes_xywh=[[1, 2, 3, 4]], scores=[0.7], category_ids=[2])
    return found, masks


def test_the_files_own_values_come_back(data):
    found, truth = Detections.read(data.dt), GroundTruth.read(data.gt)
    records = pd.DataFrame(data.results)
    frame = pd.DataFrame(found.columns())
    assert list(frame) == ["image_id", "category_id", "score", "x", "y", "w", "h"]
    pd.testing.assert_frame_equal(frame.iloc[:, :3], records[list(frame)[:3]])
    assert frame[list("xywh")].values.tolist() == list(records["bbox"])
    assert (truth.categories, truth.image_ids, list(truth)) == (NAMES, [1, 2, 3, 4], [1, 2, 3, 4])
    assert truth.images == data.truth["images"]
    own = [a for a in data.truth["annotations"] if a["image_id"] == 2]
    assert truth[2].masks == [a["segmentation"] for a in own]
    assert truth[2].areas.tolist() == [a["area"] for a in own]
    assert truth[2].category_names == [NAMES[a["category_id"]] for a in own]
    assert truth[2].boxes_xyxy[0, 2] == own[0]["bbox"][0] + own[0]["bbox"][2]
    assert (truth[2].scores, found[2].masks, found[2].keypoints, found[2].track_ids) == (None,) * 4
    assert (len(truth[4]), truth[4].boxes_xyxy.shape) == (0, (0, 4))
    with pytest.raises(KeyError, match='no image "2"; its ids are numbers'):
        found["2"]


def test_every_shape_of_one_image():
    found, masks = everything()
    one = found["a"]
    assert np.array_equal(one.mask_pixels(), masks)
    assert np.array_equal([coco_mask.decode(rle) for rle in one.masks], masks)
    assert (one.track_ids.tolist(), one.keypoints.shape) == ([7, -1, 0], (3, 2, 3))
    assert (found["b"].masks, found["b"].keypoints.tolist()) == ([None], [[[0] * 3] * 2])
    assert found["empty"].scores.shape == (0,)
    assert ("empty" in found, "never" in found) == (True, False)

    boxless = Detections()
    boxless.add(1, masks=masks, scores=[1, 1, 1])
    assert np.array_equal(boxless[1].boxes_xywh, coco_mask.toBbox(one.masks))
    assert boxless[1].category_ids.tolist() == [None] * 3


def test_arrays_are_read_only_views_that_outlive_changes():
    found, _ = everything()
    scores, boxes = found.rows.scores, found["a"].boxes_xywh
    assert np.shares_memory(scores, found["b"].scores)
    assert np.shares_memory(boxes, found.columns()["x"])
    assert not scores.flags.writeable
    before = boxes.copy()
    found.add("a", boxes_xywh=np.ones((1000, 4)), scores=np.ones(1000))
    assert len(found["a"]) == 1003
    del found
    assert np.array_equal(boxes, before)
    assert scores.tolist() == [0.9, 0.5, 0.1, 0.7]


def test_saving_loses_no_column(tmp_path):
    found, _ = everything()
    found.save(tmp_path / "dt.json")
    same_columns(Detections.read(tmp_path / "dt.json"), found)
    truth = GroundTruth({1: "a", 2: "b"})
    truth.add(
        5,
        boxes_xywh=[[1, 1, 2, 2]] * 2,
        category_ids=[1, 2],
        masks=[[[0, 0, 4, 0, 4, 4]], np.ones((6, 5))],
        keypoints=[[[1, 1, 2]], [[0, 0, 0]]],
        crowd=[0, 1],
        ignore=[1, 0],
        track_ids=[3, 0],
        difficulty=[2, 0],
        width=5,
        height=6,
    )
    truth.save(tmp_path / "gt.json")
    again = GroundTruth.read(tmp_path / "gt.json")
    same_columns(again, truth)
    assert (again.images, again.categories) == (truth.images, truth.categories)


@pytest.mark.parametrize("seed", range(5))
def test_a_selection_is_what_pandas_selects_and_scores_as_the_settings_do(data, seed):
    rng = np.random.default_rng(seed)
    images, classes = rng.choice([1, 2, 3, 4], 3, replace=False), [int(rng.choice(list(NAMES)))]
    found, truth = Detections.read(data.dt), GroundTruth.read(data.gt)
    bar = rng.choice(found.rows.scores)
    frame = pd.DataFrame(found.columns())
    kept = frame.image_id.isin(images) & frame.category_id.isin(classes) & (frame.score >= bar)
    chosen = found.select(image_ids=images, category_ids=set(classes), min_score=bar)
    pd.testing.assert_frame_equal(
        pd.DataFrame(chosen.columns()), frame[kept].reset_index(drop=True)
    )
    subset = {"image_ids": images.tolist(), "category_ids": classes}
    assert np.array_equal(
        boresight.evaluate(truth.select(**subset), found.select(**subset)).stats,
        boresight.evaluate(data.gt, data.dt, **subset).stats,
    )


def test_selections_that_cannot_be_meant(data):
    found, truth = Detections.read(data.dt), GroundTruth.read(data.gt)
    assert len(found.select(image_ids=[99])) == len(found.select(image_ids=[])) == 0
    for action, words in [
        (lambda: truth.select(image_ids=[99]), "no image 99"),
        (lambda: truth.select(min_score=0.5), "no scores"),
        (lambda: found.select(category_ids=["écrou"]), "its ids are numbers"),
        (lambda: Detections.read(data.dt, result_boxes="xyxy"), "beside their ground truth"),
        (lambda: GroundTruth.read(data.gt, image_ids=[1]), "call select"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=words):
            action()


@pytest.mark.parametrize("results", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("truth", ["coco", "yolo", "voc"])
def test_what_is_read_scores_as_its_files_do(data, truth, results):
    gt = {"coco": lambda: data.gt, "yolo": data.yolo_truth}.get(
        truth, lambda: data.voc("v", data.truth["annotations"])
    )()
    names = {"names": list(NAMES.values())}
    dt = data.dt if results == "coco" else getattr(data, results)("found", data.results)
    if results == "coco" and truth != "coco":
        named = {"image_id": data.stems, "category_id": NAMES}
        records = [r | {key: named[key][r[key]] for key in named} for r in data.results]
        dt.write_text(json.dumps(records))
    objects = GroundTruth.read(gt, **names)
    assert not data.check(objects, Detections.read(dt, **names)).warnings
    paired = Detections.read(dt, gt, **names)
    assert not data.check(objects, paired).warnings
    assert (set(paired), paired.categories) == (set(objects), objects.categories)
    assert sorted(paired.rows.boxes_xywh.tolist()) == sorted(r["bbox"] for r in data.results)


def test_fractions_are_told_and_never_saved_as_pixels(data):
    found = Detections.read(data.yolo("p", data.results))
    assert "still fractions" in found.warnings[0]
    with pytest.raises(boresight.InvalidInput, match="fractions"):
        found.save(data.root / "out.json")
    with pytest.raises(boresight.InvalidInput, match="fractions"):
        found.add("c", boxes_xywh=[[1, 2, 30, 40]], scores=[1], category_ids=[0])


@pytest.mark.parametrize(
    ("protocol", "gt", "dt"),
    [
        ("ava", "ava/gt.csv", "ava/dt.csv"),
        ("ava-slowfast", "ava/gt.csv", "ava/dt.csv"),
        ("frames", "frames/gt", "frames/dt"),
        ("lvis", "lvis/gt.json", "lvis/dt.json"),
        ("pose3d", "pose3d/gt.npy", "pose3d/dt.npy"),
        ("recall", "recall/gt.json", "recall/dt.json"),
        ("tubes", "tubes/finalAnnots.mat", "tubes/dt"),
        ("voc", "voc/gt", "voc/dt"),
        ("widerface", "widerface/gt", "widerface/dt"),
    ],
)
def test_every_protocols_files(protocol, gt, dt):
    expected = boresight.evaluate(PROTOCOLS / gt, PROTOCOLS / dt, protocol=protocol).metrics
    truth = GroundTruth.read(PROTOCOLS / gt, protocol=protocol)
    for beside in (None, truth):
        found = Detections.read(PROTOCOLS / dt, beside, protocol=protocol)
        assert len(pd.DataFrame(found.columns())) == len(found) > 0
        assert boresight.evaluate(truth, found, protocol=protocol).metrics == expected
    assert len(pd.DataFrame(truth.columns())) == len(truth) > 0


def test_frames_keep_their_video_through_saving(tmp_path):
    found = Detections.read(PROTOCOLS / "ava/dt.csv", protocol="ava")
    video, second = (PROTOCOLS / "ava/dt.csv").read_text().split(",")[:2]
    assert (found.images[0]["video"], found.images[0]["frame"]) == (video, float(second))
    found.save(tmp_path / "dt.json")
    same_columns(Detections.read(tmp_path / "dt.json"), found)


def test_copies_grow_apart_on_their_own_threads():
    original, masks = everything()

    def grow(seed):
        own = copy.copy(original)
        for image in range(50):
            own.add(str(image), masks=masks ^ bool(seed % 2), scores=[1] * 3, category_ids=[1] * 3)
        return own

    with ThreadPoolExecutor(4) as pool:
        for seed, own in enumerate(pool.map(grow, range(4))):
            assert np.array_equal(own["49"].mask_pixels(), masks ^ bool(seed % 2))
            assert np.array_equal(own["a"].mask_pixels(), masks)
    assert len(original) == 4
