"""Masks, keypoints and rotated boxes go through everything that boxes do."""

import json

import numpy as np
import pytest
from infer import bars
from infer.test_ranks import on_ranks
from PIL import Image
from support import cli

import boresight
from boresight import Detector, InvalidInput

TILES = {"tile": 96, "size": 96, "tile_overlap": 0.4, "tiles_only": True}
each_task = pytest.mark.parametrize("task", list(bars.IOU_TYPES))


def tuned(task, settings):
    """Poses merge by their upright boxes, and a slanted bar's tip fills little of its box."""
    return settings | ({"merge_iou": 0.05} if task == "pose" and "tile" in settings else {})


def detector(task, **settings):
    return Detector(bars.Bars(task), **{"threads": 1} | tuned(task, settings))


def scoring(task):
    return {"keypoint_sigmas": [0.05] * 3} if task == "pose" else {}


def assert_finds(rows, truth, task, tolerance=1e-3):
    assert len(rows.scores) == len(truth)
    for one in truth:
        i = np.abs(rows.boxes_xyxy - one["box"]).sum(1).argmin()
        assert rows.category_ids[i] == one["label"] and rows.scores[i] > 0.6
        if task == "segment":
            assert np.array_equal(rows.mask_pixels()[i], one["mask"])
        elif task == "pose":
            np.testing.assert_allclose(rows.keypoints[i], one["pose"], atol=tolerance)
        else:
            gaps = rows.rotated_boxes[i][:, None] - bars.turned(*one["rotated"])
            assert np.abs(gaps).max(2).min(0).max() < tolerance


@each_task
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_size": 2, "threads": 3},
        TILES,
        TILES | {"batch_size": 4, "threads": 3},
        {"mirror": True, "flip_keypoints": (1, 0, 2)},
    ],
    ids=["whole", "batches", "tiles", "batches of tiles", "mirror"],
)
def test_each_object_is_found_once_with_its_own_shape(task, settings):
    pictures = [bars.picture(1), bars.picture_of([]), bars.picture(2)]
    found = detector(task, **settings).detections(pictures)
    assert found.categories == bars.NAMES
    for i, pixels in enumerate(pictures):
        assert_finds(found[i], bars.truth_of(pixels), task)
    assert len(detector(task, nms="none").detections(pictures)) == 24


@each_task
def test_a_mirror_image_alone_gives_the_shapes_the_right_way_round(task):
    class Mirrored(bars.Bars):
        calls = 0

        def run(self, batch):
            self.calls += 1
            return super().run(batch * (self.calls == 2))

    made = Detector(Mirrored(task), mirror=True, flip_keypoints=(1, 0, 2))
    assert_finds(made.detections([bars.picture(3)])[0], bars.truth_of(bars.picture(3)), task)


def test_keypoints_that_are_not_cocos_need_their_partners_for_a_mirror():
    with pytest.raises(InvalidInput, match=r"3 keypoints.*flip_keypoints"):
        detector("pose", mirror=True)(bars.picture(1))


@each_task
def test_float16_goes_in_and_comes_out(task):
    found = Detector(bars.Bars(task, "float16")).detections([bars.picture(1)])
    assert_finds(found[0], bars.truth_of(bars.picture(1)), task, tolerance=0.1)


def test_an_object_that_no_tile_holds_whole_is_put_together():
    pixels = bars.picture_of([(96, 64, 176, 12, 0.3, 1)])
    (truth,) = bars.truth_of(pixels)
    assert_finds(detector("segment", **TILES).detections([pixels])[0], [truth], "segment")
    (corners,) = detector("obb", **TILES).detections([pixels])[0].rotated_boxes
    assert np.abs(corners[:, None] - bars.turned(*truth["rotated"])).max(2).min(0).max() < 5


@pytest.mark.parametrize("settings", [{}, TILES])
def test_slanted_neighbours_both_stay_though_their_upright_boxes_overlap(settings):
    pixels = bars.picture_of([(x, 50, 36, 3, 0.785, 0) for x in (72, 80)])
    settings = settings | {"nms_iou": 0.4}
    assert len(detector("detect", **settings)(pixels).scores) == 1
    assert_finds(detector("obb", **settings).detections([pixels])[0], bars.truth_of(pixels), "obb")


def test_masks_on_a_huge_image_cost_only_their_runs():
    """As full images these would take 15 GB."""

    class Dots:
        def __init__(self):
            self.metadata = {"task": "segment", "names": ["dot"], "imgsz": 640, "end2end": True}

        def run(self, batch):
            rows = [[2 * i, 2 * i, 2 * i + 2, 2 * i + 2, 0.9, 0, 1] for i in range(300)]
            return np.float32([rows]), np.ones((1, 1, 160, 160), np.float32)

    found = Detector(Dots()).detections([np.zeros((7040, 7040, 3), np.uint8)])[0]
    from pycocotools import mask as rle

    assert [rle.area(mask) for mask in found.masks] == [22 * 22] * 300


@each_task
def test_the_models_own_shapes_are_scored_and_its_results_file_scores_the_same(task, tmp_path):
    images, gt = bars.write_dataset(tmp_path, task)
    result = detector(task).predict(images, gt=gt, **scoring(task))
    assert result.scores["AP"] == pytest.approx(1)
    assert any('iou_type="bbox"' in note for note in result.scores.notes)
    result.detections.save(tmp_path / "dt.json")
    records = json.loads((tmp_path / "dt.json").read_text())
    key = {"segment": "segmentation", "pose": "keypoints", "obb": "poly"}[task]
    assert len(records) == 18 and all(key in record and "bbox" in record for record in records)
    settings = scoring(task) | {"iou_type": bars.IOU_TYPES[task]}
    assert boresight.evaluate(gt, tmp_path / "dt.json", **settings).metrics == result.scores.metrics

    # With the shapes of other objects, only the upright boxes are right.
    truth = json.loads(gt.read_text())
    shapes = [one[key] for one in truth["annotations"]]
    for one, shape in zip(truth["annotations"], shapes[1:] + shapes[:1], strict=True):
        one[key] = shape
    gt.write_text(json.dumps(truth))
    assert detector(task).predict(images, gt=gt, **scoring(task)).scores["AP"] < 0.7
    assert detector(task).predict(images, gt=gt, iou_type="bbox").scores["AP50"] == pytest.approx(1)


@each_task
def test_ground_truth_of_boxes_alone_scores_the_boxes_and_says_so(task, tmp_path):
    images, gt = bars.write_dataset(tmp_path, "detect")
    scores = detector(task).predict(images, gt=gt).scores
    assert scores["AP50"] == pytest.approx(1)
    assert any("scores of the model's upright boxes" in note for note in scores.notes)


@each_task
def test_a_model_that_finds_nothing_scores_zero(task, tmp_path):
    images, gt = bars.write_dataset(tmp_path, task)
    assert detector(task, min_score=1).predict(images, gt=gt, **scoring(task)).scores["AP"] == 0


@each_task
def test_results_become_yolo_files_that_score_the_same_on_a_yolo_dataset(task, tmp_path):
    images, gt = bars.write_dataset(tmp_path, task)
    detector(task).predict(images, gt=gt, **scoring(task)).detections.save(tmp_path / "dt.json")
    cli("convert", tmp_path / "dt.json", tmp_path / "found", "--to", "yolo", "--gt", gt)
    cli("convert", gt, tmp_path / "yolo/data.yaml", "--image-dir", images, "--split", "val")
    data, settings = tmp_path / "yolo/data.yaml", scoring(task)
    assert detector(task).predict(gt=data, **settings).scores["AP"] == pytest.approx(1)
    settings["iou_type"] = bars.IOU_TYPES[task]
    assert boresight.evaluate(data, tmp_path / "found/labels", **settings)["AP"] == pytest.approx(1)


@each_task
def test_ranks_pass_on_every_shape(task, tmp_path):
    images, gt = bars.write_dataset(tmp_path, task)

    def work(rank):
        result = detector(task).predict(images, gt=gt, communicator=rank, **scoring(task))
        result.detections.save(path := tmp_path / f"dt{rank and rank.rank}.json")
        return result.scores.to_json(), path.read_text()

    assert on_ranks(4, work) == [work(None)] * 4  # The second rank finds nothing.


@each_task
def test_shapes_are_drawn_where_they_are(task, tmp_path):
    pixels = bars.picture_of([(96, 74, 90, 30, 0.6, 1)])
    (truth,) = bars.truth_of(pixels)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    changed = {}
    for name in (task, "detect"):
        detector(name).predict(tmp_path / "a.png", draw=tmp_path / name)
        changed[name] = (np.array(Image.open(tmp_path / name / "a.png")) != pixels).any(2)
    corners = bars.turned(*truth["rotated"])
    on, off = {
        "segment": ([(86, 70), (106, 78)], [(125, 55), (66, 95)]),
        "pose": ([truth["pose"][2, :2]], [(86, 70)]),
        "obb": ([(corners[1] + corners[2]) / 2, (corners[2] + corners[3]) / 2], [(96, 74)]),
    }[task]
    assert all(changed[task][int(y), int(x)] > changed["detect"][int(y), int(x)] for x, y in on)
    assert not any(changed[task][y, x] for x, y in off)


@pytest.mark.parametrize(
    ("task", "what"), [("segment", "a mask"), ("pose", "a keypoint"), ("obb", "an angle")]
)
def test_shapes_that_are_not_finite_are_refused(task, what):
    class Broken(bars.Bars):
        def run(self, batch):
            outputs = super().run(batch)
            (outputs[0] if task == "segment" else outputs)[0, 7] = np.nan
            return outputs

    with pytest.raises(InvalidInput, match=f"image 1: the model gives {what} that is not finite"):
        Detector(Broken(task))(bars.picture(1))
