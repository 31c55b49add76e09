"""A user's own decoder, for a model that no preset reads."""

import numpy as np
import pytest
from infer import bars
from infer.test_shapes import TILES, assert_finds, tuned

from boresight import Detector, InvalidInput

SIZE = {"size": (bars.WIDTH, bars.HEIGHT)}


class Threshold:
    def run(self, batch):
        return {"foreground": batch > 0.5}


def decoder_of(task):
    def decode(outputs, width, height):
        (planes,) = outputs
        assert planes.shape == (1, 3, height, width)
        objects = 2 * list(bars.objects_in(planes[0] > 0))
        found = {"scores": [0.9] * len(objects), "labels": [one["label"] for one in objects]}
        keys = {"segment": {"masks": "mask"}, "pose": {"keypoints": "pose"}, "detect": {}}
        keys = {"boxes_xyxy": "box"} | keys[task] if task in keys else {"rotated_boxes": "rotated"}
        return found | {key: [one[own] for one in objects] for key, own in keys.items()}

    return decode


@pytest.mark.parametrize("task", list(bars.IOU_TYPES))
@pytest.mark.parametrize("settings", [SIZE, TILES | {"batch_size": 3, "threads": 2}])
def test_its_shapes_go_through_nms_and_tiles(task, settings):
    detector = Detector(Threshold(), decoder=decoder_of(task), **tuned(task, settings))
    assert detector.description.startswith("your decoder")
    pictures = [bars.picture(4), bars.picture_of([])]
    found = detector.detections(pictures)
    for i, pixels in enumerate(pictures):
        assert_finds(found[i], bars.truth_of(pixels), task)


def test_its_masks_are_scored_when_asked_for(tmp_path):
    images, gt = bars.write_dataset(tmp_path, "segment")
    detector = Detector(Threshold(), decoder=decoder_of("segment"), **SIZE)
    scores = detector.predict(images, gt=gt, names="red,green,blue", iou_type="segm").scores
    assert scores["AP"] == pytest.approx(1)


def test_a_triple_is_filtered_and_mapped_back_to_the_image():
    def decode(outputs, width, height):
        return [[0, 16, 32, 48], [40, 16, 50, 20]], [0.8, 0.2], [7, 7]

    found = Detector(Threshold(), decoder=decode, size=64, min_score=0.5)(
        np.zeros((64, 128, 3), np.uint8)
    )
    assert found.boxes_xyxy.tolist() == [[0, 0, 64, 64]] and found.labels.tolist() == [7]


ONE = {"boxes_xyxy": [[0, 0, 4, 4]], "scores": [0.9], "labels": [0]}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "must return .* not NoneType"),
        (ONE | {"mask": 1}, "must return .*'mask'"),
        (ONE | {"scores": [0.9, 0.8]}, "2 scores"),
        (ONE | {"scores": [np.nan]}, "NaN"),
        (ONE | {"labels": [-1]}, "index"),
        (ONE | {"masks": np.ones((2, 4, 4))}, r"masks as \[2, 4, 4\], where \[1, \?, \?\]"),
        (ONE | {"keypoints": np.ones((1, 4, 2))}, r"keypoints as \[1, 4, 2\]"),
    ],
)
def test_what_is_no_detection_is_refused(given, message):
    with pytest.raises(InvalidInput, match=message):
        Detector(Threshold(), decoder=lambda *_: given, size=64)(bars.picture(1))


def test_its_own_exception_comes_through_from_any_thread():
    detector = Detector(Threshold(), decoder=lambda *_: 1 / 0, size=64, threads=3)
    with pytest.raises(ZeroDivisionError):
        detector.detect([bars.picture(1)] * 8)
