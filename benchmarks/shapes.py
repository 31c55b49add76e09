"""The detector of examples/train_shapes.py and scenes for it, as files."""

import json
import runpy
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from benchmarks.harness import ROOT
from boresight.scenes import CATEGORIES

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "train_shapes.py"))
SIZE = EXAMPLE["SIZE"]
SETTINGS = {"preset": "yolox", "channels": "rgb", "size": SIZE}


def detector(weights: Path, decode: bool = False) -> Any:
    model = EXAMPLE["Detector"](decode=decode)
    model.load_state_dict(torch.load(weights))
    return model.eval()


def export(model: Any, path: Path) -> Path:
    torch.onnx.export(model, (torch.zeros(1, 3, SIZE, SIZE),), path, external_data=False)
    return path


def write_scenes(folder: Path, count: int, seed: int) -> tuple[Path, Path]:
    """A folder of images, and their ground truth."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    scenes = EXAMPLE["Shapes"](count, seed)
    images: list[Any] = []
    objects: list[Any] = []
    for index in range(count):
        pixels, boxes, categories = scenes.scene(index)
        Image.fromarray(pixels).save(folder / "images" / f"{index}.png")
        images.append({"id": index, "file_name": f"{index}.png", "width": SIZE, "height": SIZE})
        for (x1, y1, x2, y2), category in zip(boxes.tolist(), categories.tolist(), strict=True):
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
            ids = {"id": len(objects) + 1, "image_id": index, "category_id": category}
            objects.append(ids | box)
    names = [{"id": number, "name": name} for number, name in CATEGORIES.items()]
    truth = {"images": images, "annotations": objects, "categories": names}
    (folder / "gt.json").write_text(json.dumps(truth))
    return folder / "images", folder / "gt.json"
