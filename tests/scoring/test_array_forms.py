"""The many ways in which a training loop holds the same detections."""

import numpy as np
import pytest
import torch

import boresight

BOXES = [[0, 0, 4, 4], [4, 4, 8, 8], [0, 0, 4, 4]]
SCORES = [0.75, 0.5, 0.25]


def evaluator(**settings):
    truth = boresight.GroundTruth([1])
    truth.add(1, boxes_xyxy=BOXES[:2], category_ids=[1, 1], width=8.0, height=np.int64(8))
    truth.add(2, boxes_xyxy=BOXES[2:], category_ids=[1], width=8, height=8)
    truth.add(3)
    return boresight.Evaluator(truth, **settings)


@pytest.mark.parametrize(
    ("ids", "boxes", "scores", "classes"),
    [
        ([1, 1, 2], BOXES, np.c_[SCORES], np.ones((3, 1))),
        ([1, 1, 2], np.array(BOXES, object), np.array(SCORES, object), np.array([1] * 3, object)),
        ([1, 1, 2], BOXES, list(torch.tensor(SCORES, requires_grad=True).bfloat16()), [1] * 3),
        ([3, 1, 2], [None, BOXES[:2], BOXES[2:]], [None, SCORES[:2], [0.25]], [None, [1, 1], [1]]),
        ({2: 0, 1: 0}.keys(), [BOXES[2], BOXES[:2]], [np.array(0.25), SCORES[:2]], [1, [1, 1]]),
    ],
    ids=["columns", "objects", "tensors in a list", "None for an image", "a squeezed entry"],
)
def test_batches(ids, boxes, scores, classes):
    scoring = evaluator()
    scoring.add(ids, boxes_xyxy=boxes, scores=scores, category_ids=classes)
    scored = scoring.compute(missing="empty")
    assert (scored["AR100"], scored.warnings) == (1, [])


def test_a_batch_with_one_detection_each_counts_a_repeated_image_once():
    scoring = evaluator()
    boxes = np.reshape([BOXES[2]] * 2, (2, 1, 4))
    scoring.add([2, 2], boxes_xyxy=boxes, scores=np.ones((2, 1)), category_ids=np.ones((2, 1)))
    assert scoring.compute(missing="skip").warnings == []


def test_an_id_whose_item_is_itself_is_refused():
    with pytest.raises(boresight.InvalidInput, match="where a number or a string belongs"):
        evaluator().add(1, boxes_xyxy=BOXES[:1], scores=[1], category_ids=[np.longdouble(1)])


def test_missing_scores_are_named():
    with pytest.raises(boresight.InvalidInput, match="boxes_xyxy but no scores"):
        evaluator().add(1, boxes_xyxy=BOXES, category_ids=[1] * 3)


@pytest.mark.parametrize(
    "mask",
    [
        [0, 0, 4, 0, 4, 4, 0, 4],
        [[0, 0], [4, 0], [4, 4], [0, 4]],
        np.pad(np.ones((4, 4), int), (0, 4)).tolist(),
    ],
    ids=["numbers", "points", "pixels"],
)
def test_masks_as_lists(mask):
    truth = boresight.GroundTruth([1])
    truth.add(1, masks=np.pad(np.ones((4, 4), bool), (0, 4)), category_ids=[1], width=8, height=8)
    scoring = boresight.Evaluator(truth, iou_type="segm")
    scoring.add(1, masks=[mask], scores=[1], category_ids=[1])
    assert scoring.compute()["AR100"] == 1


def test_unlabelled_points_do_not_stretch_a_derived_area():
    pose = np.array([[[500, 500, 2], [540, 540, 2], [0, 0, 0]]])
    truth = boresight.GroundTruth([1])
    truth.add(1, keypoints=pose, category_ids=[1])
    scoring = boresight.Evaluator(truth, iou_type="keypoints", keypoint_sigmas=[0.1] * 3)
    scoring.add(1, keypoints=pose, scores=[1], category_ids=[1])
    assert (scoring.compute()["ARm"], scoring.compute()["ARl"]) == (1, None)
