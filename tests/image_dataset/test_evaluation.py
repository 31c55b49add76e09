"""Evaluation sees what `predict` sees, and detections find their way back."""

import numpy as np
import pytest
from image_dataset import painted
from PIL import Image
from support import shared

import boresight


@pytest.mark.parametrize("fit", ["centered", "letterbox", "stretch"])
def test_the_input_and_the_way_back_are_a_detectors(tmp_path, fit):
    path, inputs = painted.write(tmp_path), []
    for file in tmp_path.glob("*.png"):
        noise = np.random.default_rng(0).integers(0, 256, (*Image.open(file).size[::-1], 3))
        Image.fromarray(noise.astype(np.uint8)).save(file)

    class Model:
        input_shape = (1, 3, 128, 128)

        def run(self, batch):
            inputs.append(np.array(batch))
            return [np.zeros((1, 1), np.float32)]

    box = np.float32([[50, 52, 60, 63]]) if fit == "centered" else np.float32([[3, 5, 20, 30]])
    settings = {"fit": fit, "pad": 114, "size": 128, "mean": 0, "std": 1, "channels": "rgb"}
    detector = boresight.Detector(Model(), decoder=lambda *_: (box, [0.9], [0]), **settings)
    images = boresight.ImageDataset(path, size=128, fit=fit)
    for number in range(len(images)):
        image_id, image, target = images[number]
        found = detector(tmp_path / f"{number}.png")
        assert (inputs[-1][0] == image).all()
        back = images.prediction(image_id, target, box / 128, [0.9], [0])
        assert back["boxes_xyxy"] == pytest.approx(found.boxes_xyxy, abs=1e-4)


def score_of_own_targets(images):
    evaluator = images.evaluator()
    for ids, _, targets in boresight.Loader(images, 5):
        for image_id, target in zip(ids, targets, strict=True):
            shapes = {k: target[k] for k in ("masks", "keypoints", "rotated_boxes") if k in target}
            found = target["boxes"], np.ones(len(target["labels"])), target["labels"]
            evaluator.add(**images.prediction(image_id, target, *found, **shapes))
    return evaluator.compute(missing="error")


@pytest.mark.parametrize("fit", ["centered", "stretch"])
@pytest.mark.parametrize(
    ("kind", "shapes"),
    [("bbox", "bbox"), ("rle", "segm"), ("polygon", "segm"), ("polygon", "obb")],
)
def test_the_targets_themselves_score_1(tmp_path, kind, shapes, fit):
    path = painted.write(tmp_path, kind)
    images = boresight.ImageDataset(path, shapes=shapes, size=(500, 620), fit=fit, dtype="uint8")
    assert score_of_own_targets(images)["AP"] == pytest.approx(1)


def test_keypoints_and_coarse_masks_come_back(tmp_path):
    images = boresight.ImageDataset(
        painted.write(tmp_path, "keypoints"), shapes="keypoints", size=64
    )
    image_id, _, target = images[3]
    back = images.prediction(image_id, target, None, [1], [3], keypoints=target["keypoints"])
    assert back["keypoints"] == pytest.approx(images.ground_truth[image_id].keypoints, abs=1e-4)
    assert back["category_ids"].tolist() == [19]

    left_half = np.array([[[[1, 0], [1, 0]]]], bool)
    found = boresight.Detections()
    found.add(**images.prediction(image_id, target, None, [1], [3], masks=left_half))
    (mask,) = found[image_id].mask_pixels()
    assert mask.shape == (target["height"], target["width"]) and mask[:, 0].all()
    assert mask.mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("shapes", ["bbox", "segm", "keypoints", "obb"])
def test_an_image_may_have_no_detections(tmp_path, shapes):
    path = painted.write(tmp_path, "keypoints" if shapes == "keypoints" else "polygon")
    images = boresight.ImageDataset(path, shapes=shapes, size=32)
    evaluator = images.evaluator(
        **({"keypoint_sigmas": [0.1] * 3} if shapes == "keypoints" else {})
    )
    image_id, _, target = images[0]
    none = {name: one[:0] for name, one in target.items() if hasattr(one, "shape")}
    evaluator.add(**images.prediction(image_id, target, scores=[], **none))
    assert evaluator.compute(missing="skip")["AP"] == 0


def test_coco_photographs_score_1_and_crowds_are_no_targets():
    images = boresight.ImageDataset(shared("data/val2017-images/gt.json"), size=64, dtype="uint8")
    assert (images.category_ids[79], images.class_names[79]) == (90, "toothbrush")
    assert score_of_own_targets(images)["AP"] == pytest.approx(1)
    crowded = next(
        i for i, one in enumerate(images.image_ids) if images.ground_truth[one].crowd.any()
    )
    image_id, _, target = images[crowded]
    assert len(target["labels"]) == (~images.ground_truth[image_id].crowd).sum()


def test_mistakes_on_the_way_back_are_named(tmp_path):
    images = boresight.ImageDataset(path := painted.write(tmp_path), size=64)
    image_id, _, target = images[0]
    box = target["boxes"]
    with pytest.raises(boresight.InvalidInput, match=r"label is 12.*background"):
        images.prediction(image_id, target, box, [1], [12])
    with pytest.raises(boresight.InvalidInput, match="four corners"):
        images.prediction(image_id, target, None, [1], [0], rotated_boxes=[[0.5, 0.5, 0.1, 0.1, 0]])
    with pytest.raises(boresight.InvalidInput, match="scores"):
        images.prediction(image_id, target, box, [1, 1], [0])
    with pytest.warns(UserWarning, match="not as pixels"):
        images.prediction(image_id, target, box * 64, [1], [0])
    with pytest.raises(boresight.InvalidInput, match="augment=False"):
        boresight.ImageDataset(path, augment=True).prediction(image_id, target, box, [1], [0])
