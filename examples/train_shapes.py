"""Train a small detector on generated scenes, in about a minute on two cores.

    python examples/train_shapes.py --out runs/shapes
    torchrun --standalone --nproc-per-node 2 examples/train_shapes.py --out runs/shapes

Kill it at any moment and run it again: the last line, a digest of the weights, comes out the same.
"""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import boresight.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

import boresight
from boresight.scenes import CATEGORIES, Scene, scene

SIZE = 96
STRIDES = (8, 16, 32)
MAX_OBJECTS = 4
BATCH = 32  # Over all ranks.


class Shapes(Dataset):
    """Pixels from 0 to 255, and rows of x1, y1, x2, y2, category. Category 0 pads the rows."""

    def __init__(self, count: int, seed: int, augment: bool = False) -> None:
        self.count, self.seed, self.augment = count, seed, augment

    def __len__(self) -> int:
        return self.count

    def scene(self, index: int) -> Scene:
        options = {"max_objects": MAX_OBJECTS, "width": SIZE, "height": SIZE}
        return scene(index, seed=self.seed, sizes=(0.16, 0.6), **options)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        pixels, boxes, categories = map(torch.from_numpy, self.scene(index))
        image = pixels.permute(2, 0, 1).float()
        if self.augment:  # Any global generator will do: `fit` seeds them for each sample.
            image = image[torch.randperm(3)]
            if torch.rand(()) < 0.5:
                image = image.flip(2)
                boxes[:, [0, 2]] = SIZE - boxes[:, [2, 0]]
        objects = torch.zeros(MAX_OBJECTS, 5)
        objects[: len(boxes)] = torch.cat([boxes, categories[:, None]], 1)
        return image, objects, int(index)

    def ground_truth(self) -> boresight.GroundTruth:
        truth = boresight.GroundTruth(CATEGORIES)
        for index in range(self.count):
            _, boxes, categories = self.scene(index)
            truth.add(index, boxes_xyxy=boxes, category_ids=categories)
        return truth


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


def cells(height: int, width: int, device: Any = None) -> Tensor:
    """The column, the row and the stride of each of the detector's outputs."""
    rows = [
        (x, y, stride)
        for stride in STRIDES
        for y in range(height // stride)
        for x in range(width // stride)
    ]
    return torch.tensor(rows, dtype=torch.float32, device=device)


class Detector(nn.Module):
    """Laid out as YOLOX is. Images are [B, 3, H, W] from 0 to 255, with sides divisible by 32.

    In eval mode each cell gives cx, cy, w, h, objectness and class scores. Boxes are in pixels, or
    without `decode`, as in YOLOX's ONNX files: offsets and log sizes in strides.
    """

    def __init__(self, classes: int = len(CATEGORIES), decode: bool = True) -> None:
        super().__init__()
        self.decode = decode
        stem = block(3, 16, stride=2), block(16, 32, stride=2)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(*stem, block(32, 48, stride=2), block(48, 48)),
                nn.Sequential(block(48, 64, stride=2), block(64, 64)),
                block(64, 96, stride=2),
            ]
        )
        self.laterals = nn.ModuleList(block(width, 48, 1) for width in (48, 64, 96))
        self.heads = nn.ModuleList(
            nn.Sequential(block(48, 48), nn.Conv2d(48, 5 + classes, 1)) for _ in STRIDES
        )
        for head in self.heads:  # Boxes start at 2.7 strides, and objects as rare.
            head[-1].bias.data[:5] = torch.tensor([0.5, 0.5, 1, 1, -3.5])

    def forward(self, images: Tensor) -> Tensor:
        levels, features = [], images
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            features = stage(features)
            levels.append(lateral(features))
        for i in (1, 0):
            levels[i] = levels[i] + functional.interpolate(levels[i + 1], scale_factor=2.0)
        outputs = [head(level).flatten(2) for head, level in zip(self.heads, levels, strict=True)]
        rows = torch.cat(outputs, 2).transpose(1, 2)
        boxes, scores = rows[..., :4], rows[..., 4:]
        if self.decode:
            grid = cells(images.shape[2], images.shape[3], images.device)
            boxes = torch.cat([boxes[..., :2] + grid[:, :2], boxes[..., 2:].exp()], 2) * grid[:, 2:]
        return torch.cat([boxes, scores if self.training else scores.sigmoid()], 2)


def corners(boxes: Tensor) -> Tensor:
    centres, sizes = boxes[..., :2], boxes[..., 2:4]
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    common = sides.clamp(min=0).prod(-1)
    areas = [(box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b)]
    return common / (areas[0] + areas[1] - common + 1e-6)


def losses(model: nn.Module, batch: Any) -> dict[str, Tensor]:
    images, objects, _ = batch
    rows = model(images.contiguous(memory_format=torch.channels_last))

    # A cell learns the nearest object that is within a stride of it, and of a size that suits it.
    grid = cells(SIZE, SIZE, images.device)[None, :, None]
    low, high, stride = objects[:, None, :, :2], objects[:, None, :, 2:4], grid[..., 2:]
    distance = ((low + high) / 2 / stride - grid[..., :2] - 0.5).abs().amax(3)
    size = ((high - low) / stride).amax(3)
    distance, nearest = distance.where((size > 1.4) & (size < 5), 9).min(2)
    positive = distance < 1
    targets = objects[positive.nonzero()[:, 0], nearest[positive]]

    found, count = rows[positive], max(1, len(targets))
    overlap = iou(corners(found), targets[:, :4])
    objectness = functional.binary_cross_entropy_with_logits(
        rows[..., 4], positive.float(), reduction="sum"
    )
    one_hot = functional.one_hot(targets[:, 4].long() - 1, len(CATEGORIES)).float()
    classes = functional.binary_cross_entropy_with_logits(found[:, 5:], one_hot, reduction="sum")
    return {
        "box": 3 * (1 - overlap).sum() / count,
        "objectness": objectness / count,
        "class": classes / count,
    }


def predict(model: nn.Module, batch: Any) -> list[dict[str, Any]]:
    images, _, ids = batch
    predictions = []
    for image_id, rows in zip(ids, model(images), strict=True):
        scores, classes = (rows[:, 4:5] * rows[:, 5:]).max(1)
        scores, order = scores.topk(40)
        boxes, classes = corners(rows[order]), classes[order]
        rivals = (iou(boxes[:, None], boxes) > 0.5) & (classes[:, None] == classes)
        kept = ~rivals.triu(1).any(0) & (scores > 0.01)
        predictions.append(
            {
                "image_id": image_id,
                "boxes_xyxy": boxes[kept],
                "scores": scores[kept],
                "category_ids": classes[kept] + 1,
            }
        )
    return predictions


def show(run: boresight.Run, model: nn.Module, data: Shapes) -> None:
    """Log a picture with what `model` finds in it."""
    image = data[0][0]
    with torch.no_grad():
        (found,) = predict(model, (image[None].to(next(model.parameters()).device), None, [0]))
    sure = found["scores"] > 0.3
    names = [CATEGORIES[number] for number in found["category_ids"][sure].tolist()]
    run.log_image("scene", image, found["boxes_xyxy"][sure], names, found["scores"][sure])


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small detector on generated scenes.")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--images", type=int, default=2560, help="in an epoch")
    arguments = parser.parse_args()

    world = boresight.torch.init_distributed()
    torch.manual_seed(0)
    model = Detector().to(world.device)
    ema = boresight.torch.Ema(model, decay=0.98, warmup=100)
    optimizer = torch.optim.AdamW(model.parameters(), lr=6e-3, weight_decay=0.02)

    training, validation = Shapes(arguments.images, seed=1, augment=True), Shapes(192, seed=2)
    sampler = boresight.DistributedSampler(training, seed=0)
    loader = DataLoader(training, max(1, BATCH // world.size), sampler=sampler)
    evaluator = boresight.Evaluator(validation.ground_truth())

    run = boresight.Run(
        arguments.out,
        communicator=world,
        config={"epochs": arguments.epochs, "images": arguments.images, "batch": BATCH},
        epochs=arguments.epochs,
        log_every=20,
        save=boresight.Every(epochs=1, seconds=3),
        best="AP50",
    )
    run.add_hook(lambda event: show(run, ema.module, validation), on="scores")
    boresight.torch.fit(
        run,
        model,
        optimizer,
        loader,
        losses,
        evaluate=boresight.torch.Evaluation(DataLoader(validation, BATCH), predict, evaluator),
        scheduler=boresight.Schedule.cosine(arguments.epochs * len(loader), 0.02).with_warmup(20),
        ema=ema,
        values={"arch": "shapes"},
    )

    if world.rank == 0:
        boresight.torch.export(arguments.out, arguments.out / "weights.pth", which="final")
        digest = hashlib.sha256()
        for tensor in torch.load(arguments.out / "weights.pth").values():
            digest.update(tensor.numpy().tobytes())
        if best := run.progress.best:
            print(f"best {best.name} {best.value:.3f}, after epoch {best.epoch}")
        print("sha256", digest.hexdigest())


if __name__ == "__main__":
    main()
