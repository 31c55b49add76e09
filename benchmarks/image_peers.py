"""Other loaders of a YOLO dataset's augmented images. Each moves boxes, and yields uint8."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

SIZE = 640


def ultralytics_batches(root: Path, batch_size: int, workers: int) -> Any:
    """Its training loader with its default augmentation."""
    (config := root / "config").mkdir(exist_ok=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(config))
    os.environ["YOLO_VERBOSE"] = "false"
    # Where it is installed, it would add blurs.
    sys.modules["albumentations"] = None  # type: ignore[assignment]
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_dataloader, build_yolo_dataset
    from ultralytics.utils import SETTINGS, YAML

    SETTINGS.update(sync=False)
    data = YAML.load(root / "data.yaml") | {"channels": 3}
    config = get_cfg(overrides={"imgsz": SIZE})
    images = build_yolo_dataset(config, str(root / "images" / "train"), batch_size, data)
    loader = build_dataloader(images, batch_size, workers, pin_memory=False, device="cpu")
    assert loader.num_workers == workers
    return (batch["img"] for batch in loader)


def by_albumentations() -> Any:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations
    import cv2

    cv2.setNumThreads(0)
    # Colour comes first, where the image is smallest. Resize and crop are faster than Affine.
    steps = [
        albumentations.HueSaturationValue(3, 60, 60, p=1),
        albumentations.LongestMaxSize(SIZE),
        albumentations.RandomScale(0.5, p=1),
        albumentations.RandomCrop(SIZE, SIZE, pad_if_needed=True, fill=114),
        albumentations.HorizontalFlip(),
    ]
    boxes = albumentations.BboxParams("yolo", ["labels"], min_visibility=0.1, clip=True)
    transform = albumentations.Compose(steps, boxes)

    def load(path: Path, rows: Any) -> tuple[Any, Any]:
        image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        out = transform(image=image, bboxes=rows[:, 1:], labels=rows[:, 0])
        return torch.from_numpy(out["image"]), out["bboxes"]

    return load


def by_torchvision(hue: float) -> Any:
    from torchvision import io, tv_tensors
    from torchvision.transforms import v2

    transform = v2.Compose(
        [
            v2.ColorJitter(brightness=0.5, saturation=0.5, hue=hue),
            v2.ScaleJitter((SIZE, SIZE), (0.5, 1.5), antialias=False),
            v2.RandomCrop(SIZE, pad_if_needed=True, fill=114),
            v2.RandomHorizontalFlip(),
        ]
    )

    def load(path: Path, rows: Any) -> tuple[Any, Any]:
        image = io.decode_jpeg(io.read_file(str(path)), io.ImageReadMode.RGB)
        height, width = image.shape[1:]
        pixels = rows[:, 1:] * ([width, height] * 2)
        boxes = tv_tensors.BoundingBoxes(pixels, format="CXCYWH", canvas_size=(height, width))
        image, boxes = transform(image, boxes)
        return image, boxes.numpy()

    return load


class Photographs:
    def __init__(self, name: str, root: Path) -> None:
        self.paths = sorted((root / "images" / "train").iterdir())
        texts = [
            (root / "labels" / "train" / f"{path.stem}.txt").read_text() for path in self.paths
        ]
        self.rows = [np.array(text.split(), np.float32).reshape(-1, 5) for text in texts]
        hue = 0 if name.endswith("no-hue") else 0.015  # Hue is most of torchvision's time.
        self.load = by_albumentations() if name == "albumentations" else by_torchvision(hue)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        return self.load(self.paths[index], self.rows[index])


def collate(samples: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Channels that come last stay last in memory, which spares the peer a transposing copy."""
    images, boxes = zip(*samples, strict=True)
    batch = torch.utils.data.default_collate(images)
    return batch.permute(0, 3, 1, 2) if batch.shape[-1] == 3 else batch, boxes


def peer_batches(name: str, root: Path, batch_size: int, workers: int) -> Any:
    if name == "ultralytics":
        return ultralytics_batches(root, batch_size, workers)
    options = {"shuffle": True, "num_workers": workers, "collate_fn": collate}
    loader = torch.utils.data.DataLoader(Photographs(name, root), batch_size, **options)
    return (images for images, _ in loader)
