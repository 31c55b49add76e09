"""Export the best model of a train_shapes.py run to ONNX, with pictures to try it on.

python examples/export_shapes.py runs/shapes --out shapes
"""

import argparse
import json
from pathlib import Path
from typing import Any

import boresight.torch
import torch
from PIL import Image
from train_shapes import SIZE, Detector, Shapes

from boresight.scenes import CATEGORIES

SETTINGS: dict[str, Any] = {"preset": "yolox", "channels": "rgb", "size": SIZE}  # For `Detector`.


def load(source: Path, decode: bool = False, **options: Any) -> Any:
    """The detector with the weights of a run or a file."""
    model = Detector(decode=decode)
    boresight.torch.load_weights(model, source, **options)
    return model.eval()


def export(model: Any, path: Path) -> Path:
    example = (torch.zeros(1, 3, SIZE, SIZE),)
    torch.onnx.export(model, example, path, external_data=False, verbose=False)
    return path


def write_scenes(folder: Path, count: int, seed: int) -> tuple[Path, Path]:
    """A folder of pictures, and beside it their ground truth."""
    folder.mkdir(parents=True, exist_ok=True)
    scenes = Shapes(count, seed)
    images: list[Any] = []
    objects: list[Any] = []
    for index in range(count):
        pixels, boxes, categories = scenes.scene(index)
        Image.fromarray(pixels).save(folder / f"{index}.png")
        images.append({"id": index, "file_name": f"{index}.png", "width": SIZE, "height": SIZE})
        for (x1, y1, x2, y2), category in zip(boxes.tolist(), categories.tolist(), strict=True):
            ids = {"id": len(objects) + 1, "image_id": index, "category_id": category}
            objects.append(
                ids | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            )
    names = [{"id": number, "name": name} for number, name in CATEGORIES.items()]
    truth = folder.with_suffix(".json")
    truth.write_text(json.dumps({"images": images, "annotations": objects, "categories": names}))
    return folder, truth


def main() -> None:
    parser = argparse.ArgumentParser(description="Export a train_shapes.py run's best model.")
    parser.add_argument("run", type=Path, help="the run's folder")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the files")
    arguments = parser.parse_args()
    model = load(arguments.run, which="best")
    write_scenes(arguments.out / "calibrate", 50, seed=1)
    write_scenes(arguments.out / "val", 200, seed=3)
    print("Wrote", export(model, arguments.out / "float.onnx"))


if __name__ == "__main__":
    main()
