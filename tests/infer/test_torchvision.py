"""Against torchvision's own outputs, from small models with random weights."""

import numpy as np
import pytest
from infer.agreement import assert_same, found_by
from PIL import Image

from boresight import Detector

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]


def build(kind):
    import torch
    from torchvision.models import detection
    from torchvision.models.detection import faster_rcnn, keypoint_rcnn, mask_rcnn
    from torchvision.ops import MultiScaleRoIAlign

    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 8, 8), torch.nn.Tanh())
    backbone.out_channels = 32
    anchors = detection.anchor_utils.AnchorGenerator(((16, 40),), ((1.0,),))
    common = {"min_size": 64, "max_size": 128}
    if kind == "retinanet":  # Its scores come before its labels.
        options = {"anchor_generator": anchors, "detections_per_img": 12, "score_thresh": 0}
        return detection.RetinaNet(backbone, 4, **options, **common).eval()
    common |= {
        "rpn_anchor_generator": anchors,
        "rpn_post_nms_top_n_test": 20,
        "box_roi_pool": MultiScaleRoIAlign(["0"], 3, 2),
        "box_head": faster_rcnn.TwoMLPHead(32 * 9, 16),
        "box_predictor": faster_rcnn.FastRCNNPredictor(16, 4),
        "box_detections_per_img": 12,
    }
    pool, head = MultiScaleRoIAlign(["0"], 14, 2), torch.nn.Identity()
    if kind == "masks":
        predictor = mask_rcnn.MaskRCNNPredictor(32, 8, 4)
        parts = {"mask_roi_pool": pool, "mask_head": head, "mask_predictor": predictor}
        return detection.MaskRCNN(backbone, **parts, **common).eval()
    predictor = keypoint_rcnn.KeypointRCNNPredictor(32, 4)
    parts = {"keypoint_roi_pool": pool, "keypoint_head": head, "keypoint_predictor": predictor}
    return detection.KeypointRCNN(backbone, **parts, **common).eval()


def picture(seed, width, height):
    coarse = np.random.default_rng(seed).integers(0, 256, (7, 7, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def tensor_of(pixels):
    import torch

    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous() * (1 / 255)


def own_outputs(model, pictures):
    import torch

    with torch.no_grad():
        return [arrays_in(found) for found in model([tensor_of(pixels) for pixels in pictures])]


def arrays_in(found):
    names = {"boxes": "boxes_xyxy", "labels": "category_ids", "keypoints_scores": None}
    arrays = {names.get(name, name): value.numpy() for name, value in found.items()}
    if "masks" in arrays:
        arrays["masks"] = arrays["masks"][:, 0] > 0.5
    return {name: value for name, value in arrays.items() if name}


@pytest.mark.parametrize("kind", ["masks", "keypoints", "retinanet"])
def test_live_modules(kind):
    model, pictures = build(kind), [picture(0, 101, 75), picture(1, 101, 75), picture(2, 60, 90)]
    ours = found_by(Detector(model, min_score=0, batch_size=2), pictures)
    theirs = own_outputs(model, pictures[:2]) + own_outputs(model, pictures[2:])  # Our batches.
    assert_same(ours, theirs)


def test_mask_rcnns_export_needs_no_preset(tmp_path):
    import torch

    model, pictures = build("masks"), [picture(0, 101, 75), picture(2, 60, 90)]
    names = ["boxes", "labels", "scores", "masks"]
    free = {"image": [1, 2], "masks": [0, 2, 3]} | {name: [0] for name in names[:3]}
    options = {"input_names": ["image"], "output_names": names, "dynamic_axes": free}
    file = tmp_path / "model.onnx"
    torch.onnx.export(model, ([tensor_of(pictures[0])],), file, dynamo=False, **options)
    detector = Detector(file, threads=1)
    assert detector.description.startswith("torchvision, from its outputs")
    theirs = [own_outputs(model.eval(), [pixels])[0] for pixels in pictures]
    assert_same(found_by(detector, pictures), theirs)
