"""Small Ultralytics models of each task, their exports, and what its own `predict` finds.

python -m infer.ultralytics_models FOLDER    writes NAME.onnx, the pictures and found.pickle

It runs in a process of its own, for Ultralytics changes settings of the whole process.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from infer.agreement import found_by
from PIL import Image
from protocols.ultralytics_reference import import_offline

import boresight

SIDE, MIN_SCORE, NMS_IOU = 128, 0.3, 0.4
NAMES = {0: "cat", 1: 'it\'s a "dog"', 2: "grüner bär"}
TASKS = ("detect", "segment", "pose", "obb")
# Each model's task, whether it is end to end, and the options of its export.
MODELS = {task: (task, False, {}) for task in TASKS}
MODELS |= {f"{task}-e2e": (task, True, {"nms": False}) for task in TASKS}
BUILT_IN_NMS = {"nms": True, "conf": MIN_SCORE, "iou": NMS_IOU}
MODELS |= {f"{task}-nms": (task, False, BUILT_IN_NMS) for task in TASKS}
MODELS["segment-free"] = ("segment", False, {"dynamic": True})


def write_pictures(folder):
    """Each is a whole multiple of its size in the input, so that all resizers agree on it."""
    random = np.random.default_rng(0)
    files = []
    for width, height, factor in [(SIDE, 80, 1), (72, SIDE, 3)]:
        coarse = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8))
        pixels = np.array(coarse.resize((width, height), Image.Resampling.BICUBIC))
        files.append(folder / f"{len(files)}.png")
        Image.fromarray(pixels.repeat(factor, 0).repeat(factor, 1)).save(files[-1])
    return files


def build(ultralytics, folder, name, pictures):
    """Random weights, scaled so that scores and shapes vary over the pictures."""
    import torch

    task, end_to_end, _ = MODELS[name]
    kind, *arguments = {
        "detect": ["Detect"],
        "segment": ["Segment", 8, 16],
        "pose": ["Pose", "kpt_shape"],
        "obb": ["OBB", 1],
    }[task]
    kind += "26" if end_to_end and task != "detect" else ""
    layers = {"nc": len(NAMES), "kpt_shape": [5, 3], "end2end": end_to_end}
    layers["backbone"] = [[-1, 1, "Conv", [16, 3, 2]]] * 5
    layers["head"] = [[[2, 3, 4], 1, kind, ["nc", *arguments]]]
    (folder / f"{name}.yaml").write_text(json.dumps(layers | {"reg_max": 4}))
    torch.manual_seed(0)
    model = ultralytics.YOLO(folder / f"{name}.yaml", task=task)
    network = model.model
    network.names = NAMES
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    head = network.model[-1]
    for branches, bias in [("cv2", 0), ("cv3", -3), ("cv4", 0)]:
        for branch in [*getattr(head, branches, ()), *getattr(head, f"one2one_{branches}", ())]:
            if isinstance(branch[-1], torch.nn.Conv2d):
                branch[-1].weight.data *= 4
                branch[-1].bias.data[:] = bias
    batch = np.stack([Image.open(file).resize((SIDE, SIDE)) for file in pictures])
    with torch.no_grad():
        network.train()(torch.from_numpy(batch).permute(0, 3, 1, 2) / 255)
    network.eval()
    return model


def theirs(result):
    shapes = result.boxes if result.obb is None else result.obb
    found = {"boxes_xyxy": shapes.xyxy, "scores": shapes.conf, "category_ids": shapes.cls}
    if result.obb is not None:
        found["rotated_boxes"] = result.obb.xyxyxyxy
    if result.masks is not None:
        found["masks"] = result.masks.data.bool()
    if result.keypoints is not None:
        found["keypoints"] = result.keypoints.data
    return {name: value.numpy() for name, value in found.items()}


def ours(model, pictures, **settings):
    """What Boresight finds, in the same form."""
    detector = boresight.Detector(model, min_score=MIN_SCORE, nms_iou=NMS_IOU, **settings)
    return found_by(detector, pictures)


def main(folder):
    ultralytics = import_offline(folder)
    pictures = write_pictures(folder)
    options = {"conf": MIN_SCORE, "iou": NMS_IOU, "retina_masks": True, "verbose": False}
    found = {}
    for name, (task, end_to_end, export) in MODELS.items():
        model = build(ultralytics, folder, name, pictures)
        file = Path(model.export(format="onnx", imgsz=SIDE, simplify=False, **export))
        file = file.resolve().rename(folder / f"{name}.onnx")
        exported = ultralytics.YOLO(file, task=task)
        found[name] = [theirs(exported.predict(p, imgsz=SIDE, **options)[0]) for p in pictures]
        if name.removesuffix("-e2e") in TASKS:
            model.model.end2end = end_to_end
            live = ours(model, pictures, size=SIDE)
            options_live = options | {"imgsz": SIDE, "nms": export.get("nms")}
            own = [theirs(model.predict(p, **options_live)[0]) for p in pictures]
            found[name, "live"] = live, own
    (folder / "found.pickle").write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
