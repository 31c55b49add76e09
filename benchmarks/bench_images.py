"""Augmented 640-pixel images a second, beside Ultralytics, Albumentations and torchvision."""

import argparse
import itertools
import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness

COPIES = 8  # Of each photograph, under other names, so that no loader's cache holds the dataset.
BATCH = 16
WARM_UP = 10  # Untimed batches, in which processes start and the caches for mosaics fill.
CASES = {
    "mosaic": ["ultralytics"],
    "plain": ["albumentations", "torchvision", "torchvision-no-hue"],
}


def photographs() -> Path:
    """COCO's photographs and boxes as a YOLO dataset."""
    root, source = harness.WORKLOADS / "images", harness.SHARED / "data" / "val2017-images"
    if (root / "data.yaml").exists():
        return root
    if not source.exists():
        raise SystemExit(f"This benchmark needs the photographs in {source}")
    import boresight

    shutil.rmtree(root, ignore_errors=True)
    for folder in ("images", "labels"):
        (root / folder / "train").mkdir(parents=True)
    truth = boresight.GroundTruth.read(source / "gt.json")
    coco = json.loads((source / "gt.json").read_text())
    classes = sorted(category["id"] for category in coco["categories"])
    for image in coco["images"]:
        objects, sides = truth[image["id"]], [image["width"], image["height"]] * 2
        lines = [
            f"{classes.index(category)} {x + w / 2} {y + h / 2} {w} {h}\n"
            for category, (x, y, w, h) in zip(
                objects.category_ids, objects.boxes_xywh / sides, strict=True
            )
        ]
        first = root / f"images/train/{image['id']}-0.jpg"
        shutil.copyfile(source / "images" / image["file_name"], first)
        for copy in range(COPIES):
            (root / f"labels/train/{image['id']}-{copy}.txt").write_text("".join(lines))
            if copy:
                os.link(first, root / f"images/train/{image['id']}-{copy}.jpg")
    names = "".join(f"  {label}: c{category}\n" for label, category in enumerate(classes))
    (root / "data.yaml").write_text(f"train: images/train\nnames:\n{names}")
    return root


def batches_of(name: str, root: Path, case: str, threads: int) -> Any:
    if name == "boresight":
        import boresight

        mosaic = float(case == "mosaic")
        images = boresight.ImageDataset(root, "train", size=640, mosaic=mosaic, dtype="uint8")
        loader = boresight.Loader(images, BATCH, threads=threads, tensors=True)
        return (batch for _, batch, _ in loader)
    from benchmarks.image_peers import peer_batches

    return peer_batches(name, root, BATCH, threads)


def contend(name: str, root: Path, case: str, threads: int, count: int) -> None:
    batches = batches_of(name, root, case, threads)
    for _ in range(WARM_UP):
        next(batches)

    def work() -> int:
        images = 0
        for batch in itertools.islice(batches, count):
            assert batch.shape == (BATCH, 3, 640, 640) and batch.element_size() == 1
            images += len(batch)
        return images

    harness.report(work)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench images")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--batches", type=int, default=40, help="timed; at most 90")
    parser.add_argument("--only", nargs="+", help="these peers")
    options = parser.parse_args(arguments)
    root = photographs()
    harness.print_row("Batches", "Tool", "Images a second", "Boresight is faster by", header=True)
    for case, peers in CASES.items():
        if not (chosen := [name for name in peers if name in (options.only or peers)]):
            continue
        rest = [root, case, options.threads, options.batches]
        results = harness.race(
            {
                name: partial(harness.measure, __name__, [name, *rest], options.threads)
                for name in ["boresight", *chosen]
            },
            options.runs,
        )
        ours = results["boresight"]
        for name, result in results.items():
            ratio = "" if result is ours else f"{result.seconds / ours.seconds:.1f}x"
            harness.print_row(case, name, f"{result.value / result.seconds:.0f}", ratio)


if __name__ == "__main__":
    contend(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
