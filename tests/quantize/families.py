"""Small models of the real libraries, with random weights, each exported and quantized alive.

python -m quantize.families FOLDER    writes pictures/, NAME/model.onnx and live.json

It runs in a process of its own, for Ultralytics changes settings of the whole process.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from boresight._quantize.torch_int8 import Int8Layer
from infer import detr, ultralytics_models
from PIL import Image
from protocols.ultralytics_reference import import_offline

import boresight

SIDE = ultralytics_models.SIDE
YOLOS = ("detect-e2e", "segment", "pose", "obb")
NAMES = (*YOLOS, "detr", "mask-rcnn")
# With no time to search, every layer is in int8.
AT_ONCE = {"time_limit": 1e-9, "threads": 1}


def small_detr():
    import transformers

    stages = {"hidden_sizes": [16] * 4, "depths": [1] * 4, "layer_type": "basic"}
    backbone = transformers.ResNetConfig(embedding_size=16, out_features=["stage4"], **stages)
    sizes = {"d_model": 32, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "num_queries": 10}
    sizes |= {"encoder_layers": 1, "decoder_layers": 1, "init_std": 0.15}
    config = transformers.DetrConfig(
        backbone_config=backbone, id2label={0: "cat", 1: "dog"}, **sizes
    )
    # Not the preset's own, so a result that has lost its configs would find other boxes.
    processor = transformers.DetrImageProcessor(image_mean=[0.9, 0.5, 0.1])
    return transformers.DetrForObjectDetection(config).eval(), processor


def small_mask_rcnn():
    from torchvision import ops
    from torchvision.models import detection

    norm = ops.FrozenBatchNorm2d(8)
    norm.running_var.uniform_(0.5, 2)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 16, 16), norm, torch.nn.ReLU())
    backbone.out_channels = 8
    parts = {
        "rpn_anchor_generator": detection.rpn.AnchorGenerator(((48,),), ((1.0,),)),
        "box_roi_pool": ops.MultiScaleRoIAlign(["0"], 2, 2),
        "box_head": detection.faster_rcnn.TwoMLPHead(32, 32),
        "box_predictor": detection.faster_rcnn.FastRCNNPredictor(32, 3),
        "mask_roi_pool": ops.MultiScaleRoIAlign(["0"], 14, 2),
        "mask_head": detection.mask_rcnn.MaskRCNNHeads(8, [8], 1),
        "mask_predictor": detection.mask_rcnn.MaskRCNNPredictor(8, 8, 3),
    }
    parts["mask_predictor"].mask_fcn_logits.bias.data[:] = 1
    return detection.MaskRCNN(backbone, min_size=SIDE, max_size=SIDE, **parts).eval()


def quantized_alive(model, folder, **settings):
    out, pictures = folder / "int8.pt", folder.parent / "pictures"
    report = boresight.quantize(model, out, calibrate=pictures, **AT_ONCE, **settings)
    int8 = boresight.load_int8(model, out)
    before, after = (boresight.Detector(network, **settings) for network in (model, int8))
    return report | {
        "descriptions": [before.description, after.description],
        "found": len(after.predict(pictures).detections),
        "activations": [m.activation[0] for m in int8.modules() if isinstance(m, Int8Layer)],
    }


def main(folder):
    ultralytics = import_offline(folder)
    for name in ("pictures", *NAMES):
        (folder / name).mkdir()
    pictures = ultralytics_models.write_pictures(folder / "pictures")
    for picture in pictures:
        Image.open(picture).resize((SIDE, SIDE)).save(picture)
    live = {}
    for name in YOLOS:
        model = ultralytics_models.build(ultralytics, folder / name, name, pictures)
        options = ultralytics_models.MODELS[name][2]
        file = Path(model.export(format="onnx", imgsz=SIDE, simplify=False, **options))
        file.resolve().rename(folder / name / "model.onnx")
        live[name] = quantized_alive(model, folder / name, size=SIDE, min_score=0.1)

    torch.manual_seed(0)
    model, processor = small_detr()
    detr.export(model, processor, folder / "detr", SIDE)
    live["detr"] = quantized_alive(model, folder / "detr", size=SIDE)

    model = small_mask_rcnn()
    example = torch.from_numpy(np.array(Image.open(pictures[0]))).permute(2, 0, 1)[None] / 255
    names = ["boxes", "labels", "scores", "masks"]
    file = folder / "mask-rcnn/model.onnx"
    torch.onnx.export(model, (example,), file, output_names=names, dynamo=False)
    live["mask-rcnn"] = quantized_alive(model.eval(), folder / "mask-rcnn")
    (folder / "live.json").write_text(json.dumps(live))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
