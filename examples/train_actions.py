"""Train a tiny action detector on generated videos in UCF101-24's layout, and score it.

    python examples/train_actions.py --out runs/actions

Every actor looks alike, so only its motion tells its class. Kill the run at any moment and start it
again: it carries on from the middle of its epoch, and ends with the same weights.
"""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import boresight.torch
import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn import functional

import boresight

CLASSES = {"Climb": (0, -2), "Fall": (0, 2), "Walk": (2, 0)}  # Pixels a frame.
WIDTH, HEIGHT, FRAMES = 80, 60, 14
CLIP: Any = {"clip_length": 3, "size": 48}
CELLS = 6  # Along each side of the detector's grid.


def write_video(root: Path, label: int, name: str, number: int) -> list[str]:
    """A bright ball that crosses a dim scene. Returns the paths of its label files."""
    random = np.random.default_rng([label, number])
    scene = Image.fromarray(random.integers(0, 110, (6, 8, 3), np.uint8)).resize((WIDTH, HEIGHT))
    size, color = random.integers(18, 28, 2), tuple(random.integers(170, 256, 3).tolist())
    travel = np.array(CLASSES[name]) * (FRAMES - 1) * [random.choice([-1, 1]), 1]
    start = random.integers(np.maximum(-travel, 0), [WIDTH, HEIGHT] - size - np.maximum(travel, 0))
    video, keys = f"{name}/v_{name}_{number:02}", []
    for folder in ("rgb-images", "labels"):
        (root / folder / video).mkdir(parents=True, exist_ok=True)
    for frame in range(FRAMES):
        corner = start + travel * frame // (FRAMES - 1)
        box = [*corner.tolist(), *(corner + size).tolist()]
        image = scene.copy()
        ImageDraw.Draw(image).ellipse(box, fill=color)
        image.save(root / f"rgb-images/{video}/{frame + 1:05}.jpg", quality=90)
        keys.append(f"labels/{video}/{frame + 1:05}.txt")
        (root / keys[-1]).write_text(" ".join(map(str, [label, *box])) + "\n")
    return keys


def write_dataset(root: Path, videos: int) -> None:
    for split, numbers in {"train": range(4, 4 + videos), "test": range(4)}.items():
        keys = [
            key
            for label, name in enumerate(CLASSES, start=1)
            for number in numbers
            for key in write_video(root, label, name, number)
        ]
        (root / f"{split}list.txt").write_text("\n".join(keys) + "\n")
    (root / "complete").touch()


class Detector(nn.Module):
    """Each cell of a grid gives a score for each class, and a box."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        width = 3 * CLIP["clip_length"]
        for wider, stride in [(16, 2), (24, 2), (32, 2), (32, 1)]:
            layers += [nn.Conv2d(width, wider, 3, stride, 1), nn.BatchNorm2d(wider), nn.ReLU()]
            width = wider
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, classes + 4, 1))
        steps = (torch.arange(CELLS) + 0.5) / CELLS
        self.register_buffer("centres", torch.cartesian_prod(steps, steps).flip(1))

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        key = clips[:, :, -1:]
        planes = torch.cat([key, clips[:, :, :-1] - key], 2).flatten(1, 2) / 64
        cells = self.layers(planes).flatten(2).transpose(1, 2)
        reach = 0.17 + 0.1 * cells[..., :4]
        boxes = torch.cat([self.centres - reach[..., :2], self.centres + reach[..., 2:]], -1)
        return cells[..., 4:] - 3, boxes


def losses(model: Any, batch: Any) -> dict[str, Tensor]:
    _, clips, targets = batch
    logits, boxes = model(clips)
    wanted_scores, wanted_boxes = torch.zeros_like(logits), torch.zeros_like(boxes)
    centres = boresight.torch.unwrap(model).centres
    for clip, target in enumerate(targets):
        for box, label in zip(target["boxes"], target["labels"], strict=True):
            near = (centres - (box[:2] + box[2:]) / 2).abs().amax(1) < 0.8 / CELLS
            wanted_scores[clip, near, label], wanted_boxes[clip, near] = 1, box
    positive = wanted_scores.any(-1)
    return {
        "class": 20 * functional.binary_cross_entropy_with_logits(logits, wanted_scores),
        "box": 5 * (boxes - wanted_boxes)[positive].abs().sum() / positive.sum().clamp(min=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a tiny action detector.")
    parser.add_argument("--out", type=Path, required=True, help="for the videos and the run")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--videos", type=int, default=16, help="of each class, for training")
    arguments = parser.parse_args()

    root = arguments.out / f"videos-{arguments.videos}"
    if not (root / "complete").exists():
        write_dataset(root, arguments.videos)
    training = boresight.ClipDataset.ucf24(root, "train", **CLIP)
    testing, frames = boresight.open_clips("ucf24", root, "test", all_frames=True, **CLIP)
    evaluators = {"frame": frames, "video": testing.evaluator("tubes")}

    def predict(model: Any, batch: Any) -> list[dict[str, Any]]:
        """Each class's best cell."""
        ids, clips, targets = batch
        logits, boxes = model(clips)
        scores, cells = logits.sigmoid().max(1)
        labels = torch.arange(testing.num_classes)
        return [
            testing.prediction(ids[n], targets[n], boxes[n, cells[n]], scores[n], labels)
            for n in range(len(ids))
        ]

    torch.manual_seed(0)
    model = Detector(training.num_classes)
    loader = boresight.Loader(training, batch_size=16, seed=0, drop_last=True, tensors=True)
    evaluation = boresight.torch.Evaluation(
        boresight.Loader(testing, batch_size=32, tensors=True), predict, evaluators
    )
    run = boresight.Run(
        arguments.out / "run",
        config={"epochs": arguments.epochs, "videos": arguments.videos},
        epochs=arguments.epochs,
        log_every=20,
        save=boresight.Every(epochs=1, seconds=3),
    )
    boresight.torch.fit(
        run,
        model,
        torch.optim.AdamW(model.parameters(), lr=1e-2),
        loader,
        losses,
        evaluate=evaluation,
        scheduler=boresight.Schedule.cosine(arguments.epochs * len(loader), 0.02).with_warmup(10),
    )

    scores = evaluation(model)
    print(f"frame-mAP {scores['frame']['mAP']:.3f}")
    print(f"video-mAP {scores['video']['mAP@0.5']:.3f}")
    weights = b"".join(tensor.numpy().tobytes() for tensor in model.state_dict().values())
    print("sha256", hashlib.sha256(weights).hexdigest())


if __name__ == "__main__":
    main()
