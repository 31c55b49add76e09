"""That cost follows the records: many categories, and crowded images."""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from boresight.__main__ import main as command

import boresight
from benchmarks.harness import cell, measure, print_row, race, report

CATEGORIES = 20_000
CROWDS = {"bbox": 3000, "segm": 1000, "keypoints": 1000, "obb": 3000}


def write(
    folder: Path, images: list[Any], categories: int, objects: list[Any], *results: Any
) -> None:
    listed = [{"id": i, "name": f"class {i}"} for i in range(categories)]
    numbered = [one | {"id": i + 1} for i, one in enumerate(objects)]
    truth = {"images": images, "categories": listed, "annotations": numbered}
    folder.mkdir()
    for name, content in zip(("gt", "dt", "dt2"), (truth, *results), strict=False):
        (folder / f"{name}.json").write_text(json.dumps(content))


def write_categories(folder: Path, used: int) -> None:
    """5,000 images with 12 objects each, and two models' 24 detections for each."""
    random = np.random.default_rng(0)
    boxes = np.c_[random.uniform(0, 400, (60_000, 2)), random.uniform(10, 200, (60_000, 2))]
    places = [{"image_id": i // 12, "category_id": i * 7 % used} for i in range(len(boxes))]
    objects = [
        at | {"bbox": b, "area": b[2] * b[3]} for at, b in zip(places, boxes.tolist(), strict=True)
    ]

    def model() -> list[Any]:
        guesses = np.repeat(boxes, 2, 0) * random.normal(1, 0.04, (2 * len(boxes), 4))
        return [
            places[i // 2] | {"bbox": box, "score": random.random()}
            for i, box in enumerate(guesses.tolist())
        ]

    images = [{"id": i, "width": 640, "height": 640} for i in range(5000)]
    write(folder, images, CATEGORIES, objects, model(), model())


def write_crowd(folder: Path, kind: str, count: int) -> None:
    """One image, whose area grows with its objects, and a detection near each."""
    random = np.random.default_rng(0)
    side = int(60 * count**0.5)
    boxes = np.c_[random.uniform(0, side - 50, (count, 2)), random.uniform(15, 45, (count, 2))]
    joints = random.random((count, 17, 2))

    def rows(boxes: Any) -> list[Any]:
        made = []
        for (x, y, w, h), own in zip(boxes.tolist(), joints, strict=True):
            ring = [x + w / 5, y, x + w, y + h / 5, x + w * 0.8, y + h, x, y + h * 0.8]
            pose = np.c_[own * [w, h] + [x, y], np.full(17, 2)].ravel().tolist()
            shape = {"bbox": {}, "keypoints": {"keypoints": pose}}.get(
                kind, {"segmentation": [ring]}
            )
            made.append({"image_id": 1, "category_id": 0, "bbox": [x, y, w, h], **shape})
        return made

    objects = [row | {"area": row["bbox"][2] * row["bbox"][3]} for row in rows(boxes)]
    found = [
        row | {"score": random.random()} for row in rows(boxes + random.normal(0, 1, boxes.shape))
    ]
    write(folder, [{"id": 1, "width": side, "height": side}], 1, objects, found)


def contend(job: str, folder: str, *more: str) -> None:
    truth, first, second = (f"{folder}/{name}.json" for name in ("gt", "dt", "dt2"))
    if job in CROWDS:
        report(
            lambda: boresight.evaluate(truth, first, iou_type=job, max_dets=[int(more[0])])["AP"]
        )
        return
    extra = {"eval": [], "report": ["--out", f"{folder}/report.html"], "compare": [second]}[job]

    def work() -> int:
        sys.argv = ["boresight", job, truth, first, *extra]
        with contextlib.redirect_stdout(io.StringIO()):
            return command()

    report(work)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench cost", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each crowd")
    options = parser.parse_args(arguments)
    commands = ["eval", "report", "compare"]
    with tempfile.TemporaryDirectory() as scratch:
        print_row(f"Of {CATEGORIES} categories, used", *commands, "Target", header=True)
        for used in (80, CATEGORIES):
            folder = Path(scratch, str(used))
            write_categories(folder, used)
            taken = [measure(__name__, [job, folder], 2) for job in commands]
            if any(one.value != 0 for one in taken):
                raise SystemExit("a command failed")
            print_row(used, *map(cell, taken), "500 MB")
        print()
        print_row("Shape", "Objects", "Those", "Ten times as many", "Ratio", "Target", header=True)
        for kind, count in CROWDS.items():
            timed = {}
            for size in (count, 10 * count):
                folder = Path(scratch, f"{kind}-{size}")
                write_crowd(folder, kind, size)
                timed[str(size)] = partial(measure, __name__, [kind, folder, size], 1)
            few, many = race(timed, options.runs).values()
            if not abs(few.value - many.value) < 0.05 < few.value:
                raise SystemExit(f"{kind}: the APs are {few.value} and {many.value}")
            print_row(
                kind, count, cell(few), cell(many), f"{many.seconds / few.seconds:.1f}x", "15x"
            )


if __name__ == "__main__":
    contend(*sys.argv[1:])
