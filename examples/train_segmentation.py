"""Train a small mean teacher to segment generated volumes, of which few are labelled.

    python examples/train_segmentation.py --out runs/organs
    torchrun --standalone --nproc-per-node 2 examples/train_segmentation.py --out runs/organs

The student learns labels and signed distances from the labelled volumes, and learns to agree with
its teacher on all of them. The best teacher is chosen by HD95. Kill the run at any moment and start
it again: it carries on from the middle of its epoch, and ends with the same weights.
"""

import argparse
import hashlib
from pathlib import Path
from typing import Any

import boresight.torch
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

import boresight

SHAPE, SPACING = (12, 24, 24), (2.0, 1.0, 1.0)  # Millimetres along z, y and x.
LABELLED, UNLABELLED = 8, 88
HALF_BATCH = 4  # Of each stream, over all ranks.


class Volumes(Dataset):
    """Noisy scans with one bright, tilted ellipsoid each. Only the first `labelled` have a mask."""

    def __init__(self, count: int, labelled: int, seed: int) -> None:
        self.count, self.labelled, self.seed = count, labelled, seed
        self.places = np.moveaxis(np.indices(SHAPE), 0, -1) * SPACING

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        random = np.random.default_rng([self.seed, index])
        axes = np.linalg.qr(random.normal(size=(3, 3)))[0] / random.uniform(4, 8, 3)
        mask = np.linalg.norm((self.places - random.uniform(8, 16, 3)) @ axes, axis=-1) < 1
        scan = random.uniform(0.8, 1.6) * mask + random.normal(0, 0.8, SHAPE)
        known = mask & (index < self.labelled)
        return torch.tensor(scan[None], dtype=torch.float32), torch.tensor(known), int(index)


class Segmenter(nn.Module):
    """A two-level U-Net. It gives each voxel a logit, and a signed distance from -1 to 1."""

    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            convolution = nn.Conv3d(inputs, outputs, 3, stride, 1)
            return nn.Sequential(convolution, nn.GroupNorm(2, outputs), nn.ReLU())

        self.fine = block(1, 8)
        self.coarse = nn.Sequential(block(8, 16, 2), block(16, 8))
        self.head = nn.Conv3d(16, 2, 1)

    def forward(self, scans: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(scans)
        coarse = functional.interpolate(self.coarse(fine), scale_factor=2, mode="trilinear")
        logits, distances = self.head(torch.cat([fine, coarse], 1)).unbind(1)
        return logits - 2, distances.tanh()


def predict(model: nn.Module, batch: Any) -> list[dict[str, Any]]:
    scans, masks, ids = batch
    return [
        {"image_id": case, "prediction": logits > 0, "truth": mask, "spacing": SPACING}
        for case, logits, mask in zip(ids, model(scans)[0], masks, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a mean teacher on generated volumes.")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--steps", type=int, default=22, help="in an epoch")
    arguments = parser.parse_args()
    steps = arguments.epochs * arguments.steps

    world = boresight.torch.init_distributed()
    torch.manual_seed(0)
    student = Segmenter().to(world.device)
    teacher = boresight.torch.Ema.mean_teacher(student, decay=0.9)

    half = max(1, HALF_BATCH // world.size)
    training, validation = Volumes(LABELLED + UNLABELLED, LABELLED, seed=1), Volumes(15, 15, seed=2)
    sampler = boresight.TwoStreamBatchSampler(
        range(LABELLED), range(LABELLED, len(training)), half, half, batches=arguments.steps
    )
    run = boresight.Run(
        arguments.out,
        communicator=world,
        config={"epochs": arguments.epochs, "steps": arguments.steps},
        epochs=arguments.epochs,
        log_every=10,
        save=boresight.Every(epochs=1, seconds=3),
        best="HD95",
    )

    def losses(model: nn.Module, batch: Any) -> dict[str, Tensor]:
        scans, masks = batch[0], batch[1][:half].float()  # The labelled volumes come first.
        logits, distances = model(scans + 0.2 * torch.randn_like(scans))
        with torch.no_grad():
            taught = teacher.module(scans)[0].sigmoid()
        shares = logits[:half].sigmoid()
        wanted = boresight.signed_distance(masks, spacing=SPACING, threads=1)
        ramp = boresight.sigmoid_ramp(run.progress.step, steps // 2)
        return {
            "entropy": functional.binary_cross_entropy_with_logits(logits[:half], masks),
            "dice": 1 - 2 * (shares * masks).sum() / (shares + masks).sum(),
            "distance": functional.mse_loss(distances[:half], wanted),
            "consistency": ramp * functional.mse_loss(logits.sigmoid(), taught),
        }

    evaluator = boresight.Evaluator(protocol="surface", classes=2, threads=1)
    boresight.torch.fit(
        run,
        student,
        torch.optim.AdamW(student.parameters(), lr=2e-2),
        DataLoader(training, batch_sampler=sampler),
        losses,
        evaluate=boresight.torch.Evaluation(DataLoader(validation, 4), predict, evaluator),
        scheduler=boresight.Schedule.polynomial(steps),
        ema=teacher,
    )

    if world.rank == 0:
        boresight.torch.export(arguments.out, arguments.out / "weights.pth", which="best")
        if best := run.progress.best:
            print(f"best {best.name} {best.value:.3f} mm, after epoch {best.epoch}")
        weights = b"".join(
            tensor.cpu().numpy().tobytes() for tensor in student.state_dict().values()
        )
        print("sha256", hashlib.sha256(weights).hexdigest())


if __name__ == "__main__":
    main()
