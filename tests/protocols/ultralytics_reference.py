"""Runs Ultralytics, offline, in a process of its own: it changes settings of the whole process.

python -m protocols.ultralytics_reference FOLDER score      FOLDER/scenes.json to scores.json
python -m protocols.ultralytics_reference FOLDER val        train and `val` a model of each task
"""

import json
import os
import pickle
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
from protocols.ultralytics_scenes import KINDS, SIDE, images_of

# The validator's task, its key for the true positives, and its metrics' attribute.
TASKS = {
    "bbox": ("detect", "tp", "box"),
    "segm": ("segment", "tp_m", "seg"),
    "keypoints": ("pose", "tp_p", "pose"),
    "obb": ("obb", "tp", "box"),
}


def import_offline(folder):
    import matplotlib

    def refuse(*_arguments, **_keywords):
        raise OSError("this test is offline")

    socket.socket.connect = socket.getaddrinfo = socket.gethostbyname = refuse
    (folder / "config").mkdir(exist_ok=True)
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder / "config")
    )
    import ultralytics
    from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

    SETTINGS.update({name: False for name, value in SETTINGS.items() if value is True})
    # Or it would try to download one.
    font = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
    shutil.copy(font, USER_CONFIG_DIR / "Arial.ttf")
    return ultralytics


def bare_validator(kind, points=17):
    import torch
    from ultralytics.models import yolo
    from ultralytics.utils.metrics import OKS_SIGMA

    names = {"bbox": "Detection", "segm": "Segmentation", "keypoints": "Pose", "obb": "OBB"}
    validator = getattr(getattr(yolo, TASKS[kind][0]), names[kind] + "Validator")
    validator = validator.__new__(validator)
    validator.iouv, validator.niou = torch.linspace(0.5, 0.95, 10), 10
    validator.sigma = OKS_SIGMA if points == 17 else np.ones(points) / points
    return validator


def five_metrics(result):
    return [float(x) for x in (result.map, result.map50, result.map75, result.mp, result.mr)]


def scorer(images, kind):
    """A function that scores the images by the validator's own matching, and its own metrics."""
    import torch
    from ultralytics.utils.metrics import Metric, ap_per_class

    def tensors(shapes):
        columns = {"bboxes": "rotated_boxes" if kind == "obb" else "boxes_xyxy"}
        columns |= {"cls": "category_ids", "masks": "masks", "keypoints": "keypoints"}
        return {k: torch.from_numpy(shapes[v]).float() for k, v in columns.items() if v in shapes}

    points = max(truth["keypoints"].shape[1] for truth, _ in images) if kind == "keypoints" else 0
    validator = bare_validator(kind, points or 17)
    batches = [(tensors(found), tensors(truth)) for truth, found in images]

    def score():
        hits = [validator._process_batch(*batch)[TASKS[kind][1]] for batch in batches]
        columns = [(1, "scores"), (1, "category_ids"), (0, "category_ids")]
        joined = [np.concatenate([image[side][name] for image in images]) for side, name in columns]
        result = Metric()
        result.update(ap_per_class(np.concatenate(hits), *joined)[2:])
        return five_metrics(result)

    return score


def write_dataset(folder, kind):
    """Red and green rectangles, whose corners are their keypoints."""
    from PIL import Image, ImageDraw

    random = np.random.default_rng(0)
    for name in ("images", "labels"):
        (folder / name / "val").mkdir(parents=True)
    for image in range(32):
        picture = Image.new("RGB", (SIDE, SIDE))
        rows = []
        for centre in random.permutation([(17, 17), (47, 17), (17, 47), (47, 47)])[:3]:
            label, size = random.integers(2), random.uniform([16, 10], [24, 16])
            angle = random.uniform(0, 1.5) if kind == "obb" else 0
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            centre = centre + random.uniform(-2, 2, 2)
            corners = centre + (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2) @ turn
            ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), ["red", "lime"][label])
            numbers = [*centre / SIDE, *size / SIDE]
            if kind == "keypoints":
                numbers += [value for corner in corners / SIDE for value in (*corner, 2)]
            elif kind != "bbox":
                numbers = corners.ravel() / SIDE
            rows.append(" ".join([str(label), *(f"{value:.6f}" for value in numbers)]))
        if image == 0:
            rows.append(rows[0])  # `val` drops the repeat,
        if image == 1 and kind == "bbox":
            rows.append("0 1.2 0.5 0.1 0.1")  # and this whole image.
        picture.save(folder / f"images/val/scene{image:02}.png")
        (folder / f"labels/val/scene{image:02}.txt").write_text("\n".join(rows))
    data = {"path": str(folder), "train": "images/val", "val": "images/val"}
    data |= {"names": ["red", "green"]} | ({"kpt_shape": [4, 3]} if kind == "keypoints" else {})
    (folder / "data.yaml").write_text(json.dumps(data))


def tiny_job(ultralytics, folder, kind):
    """A model, the arguments for both `train` and `val`, and those for `train` alone."""
    write_dataset(folder, kind)
    head = {
        "bbox": ["Detect", ["nc"]],
        "segm": ["Segment", ["nc", 8, 16]],
        "keypoints": ["Pose", ["nc", "kpt_shape"]],
        "obb": ["OBB", ["nc", 1]],
    }[kind]
    backbone = [[-1, 1, "Conv", [16, 3, stride]] for stride in (2, 2, 2, 1)]
    layers = {"nc": 2, "kpt_shape": [4, 3], "backbone": backbone, "head": [[[3], 1, *head]]}
    (folder / "tiny.yaml").write_text(json.dumps(layers))
    task = TASKS[kind][0]
    model = ultralytics.YOLO(folder / "tiny.yaml", task=task)
    common = {"data": str(folder / "data.yaml"), "imgsz": SIDE, "project": str(folder)}
    common |= {"device": "cpu", "workers": 0, "plots": False, "verbose": False, "batch": 8}
    plain = dict.fromkeys(["mosaic", "hsv_h", "hsv_s", "hsv_v", "scale", "fliplr"], 0.0)
    steps = {
        "epochs": 13 if kind == "segm" else 6,
        "nbs": 8,
        "optimizer": "Adam",
        "lr0": 0.01,
        "warmup_epochs": 0,
    }
    return model, common, plain | steps | {"amp": False, "pretrained": False, "name": "train"}


def train_and_validate(ultralytics, folder, kind):
    model, common, training = tiny_job(ultralytics, folder, kind)
    model.train(**common, **training, val=False)

    seen = []

    class Listener(model.task_map[model.task]["validator"]):
        def _process_batch(self, preds, batch):
            columns = {"cls": "category_ids", "conf": "scores", "keypoints": "keypoints"}
            columns |= {"bboxes": "rotated_boxes" if kind == "obb" else "boxes_xyxy"}
            columns |= {"masks": "masks"}
            seen.append(
                [
                    {columns[k]: v.numpy().copy() for k, v in side.items() if k in columns}
                    for side in (batch, preds)
                ]
            )
            return super()._process_batch(preds, batch)

    saving = {"save_txt": True, "save_conf": True, "save_json": True}
    results = model.val(validator=Listener, **common, **saving, rect=False, name="val")
    printed = five_metrics(getattr(results, TASKS[kind][2]))
    (folder / "val.pickle").write_bytes(pickle.dumps((printed, seen)))


def main(folder, job):
    ultralytics = import_offline(folder)
    if job != "score":
        for kind in KINDS:
            train_and_validate(ultralytics, folder / kind, kind)
        return
    scenes = [images_of(scene) for scene in json.loads((folder / "scenes.json").read_text())]
    scores = [{kind: scorer(images, kind)() for kind in KINDS} for images in scenes]
    (folder / "scores.json").write_text(json.dumps({ultralytics.__version__: scores}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
