"""Clips a second, beside Pillow and torchvision in a PyTorch DataLoader, on equal cores."""

import argparse
import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness

VIDEOS, FRAMES, BATCH = 24, 100, 8
WARM_UP = 4  # Untimed batches, in which processes start and memory is first touched.
# For each split: the number of timed batches, and the peers.
CASES = {
    "train": (16, ["pillow", "torchvision", "torchvision-no-hue"]),
    "test": (64, ["pillow"]),
}


def pans() -> Iterator[list[Any]]:
    """Each video's frames, of UCF101-24's size, from a camera that pans over a photograph."""
    from PIL import Image

    photographs = sorted((harness.SHARED / "data" / "val2017-images").rglob("*.jpg"))[:VIDEOS]
    if not photographs:
        raise SystemExit(
            f"This benchmark needs photographs in {harness.SHARED}/data/val2017-images"
        )
    for path in photographs:
        photograph = Image.open(path).convert("RGB")
        spare = photograph.width / 4, photograph.height / 4
        corners = [[side * frame / FRAMES for side in spare] for frame in range(1, FRAMES + 1)]
        yield [
            photograph.resize((320, 240), box=(x, y, x + 3 * spare[0], y + 3 * spare[1]))
            for x, y in corners
        ]


def make_videos(root: Path) -> None:
    keys = []
    for number, images in enumerate(pans()):
        for folder in ("rgb-images", "labels"):
            (root / folder / "Pan" / str(number)).mkdir(parents=True, exist_ok=True)
        for frame, image in enumerate(images, 1):
            image.save(root / f"rgb-images/Pan/{number}/{frame:05}.jpg", quality=90)
            keys.append(f"labels/Pan/{number}/{frame:05}.txt")
            (root / keys[-1]).write_text("1 80 40 220 200\n")
    for name in ("trainlist.txt", "testlist.txt"):
        (root / name).write_text("\n".join(keys))


def videos() -> Path:
    root = harness.WORKLOADS / "clips"
    if not (root / "testlist.txt").exists():
        make_videos(root)
    return root


def batches_of(name: str, root: Path, split: str, threads: int) -> Any:
    if name == "boresight":
        import boresight

        clips = boresight.ClipDataset.ucf24(root, split, clip_length=16, size=224)
        return iter(boresight.Loader(clips, BATCH, threads=threads, tensors=True))
    from benchmarks.clip_peers import data_loader

    return iter(data_loader(name, root, split, BATCH, threads))


def contend(name: str, root: Path, split: str, threads: int, count: int) -> None:
    batches = batches_of(name, root, split, threads)
    for _ in range(WARM_UP):
        next(batches)

    def work() -> int:
        clips = 0
        for _, batch, _ in itertools.islice(batches, count):
            assert batch.shape == (BATCH, 3, 16, 224, 224) and batch.is_floating_point()
            clips += len(batch)
        return clips

    harness.report(work)


def check_pixels(root: Path) -> None:
    """Augmentation is random, but without it every tool must make nearly the same clip."""
    import boresight
    from benchmarks.clip_peers import PIPELINES, Clips

    ours = boresight.ClipDataset.ucf24(root, "test", clip_length=16, size=224)[20][1]
    for name in PIPELINES:
        error = abs(Clips(name, root, "test")[20][1].numpy() - ours).mean()
        if not error < 0.5:
            raise SystemExit(f"{name}: its pixels are {error:.2f} levels from ours on average")


def compare(root: Path, cases: dict[str, tuple[int, list[str]]], threads: int, runs: int) -> None:
    harness.print_row("Split", "Tool", "Clips a second", "Boresight is faster by", header=True)
    for split, (count, peers) in cases.items():
        results = harness.race(
            {
                name: partial(
                    harness.measure, __name__, [name, root, split, threads, count], threads
                )
                for name in ["boresight", *peers]
            },
            runs,
        )
        ours = results["boresight"]
        for name, result in results.items():
            ratio = "" if result is ours else f"{result.seconds / ours.seconds:.1f}x"
            harness.print_row(split, name, f"{result.value / result.seconds:.1f}", ratio)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench clips")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args(arguments)
    check_pixels(videos())
    compare(videos(), CASES, options.threads, options.runs)


if __name__ == "__main__":
    contend(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
