"""Ultralytics' mAP from arrays, image by image, beside Ultralytics' own matching and metrics."""

import argparse
import importlib
import json
import sys
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

import boresight
from benchmarks.harness import ROOT, SHARED, WORKLOADS, measure, print_row, race, report

IMAGES = 5000
Shapes = dict[str, Any]


def make_images(kind: str) -> list[tuple[Shapes, Shapes]]:
    """Real objects and YOLOX-nano's detections, repeated with jitter. No two scores are equal."""
    folder = SHARED / "data/val2017-images"
    truth = json.loads((folder / "gt.json").read_text())
    scenes: dict[int, tuple[list[Any], list[Any]]] = {i["id"]: ([], []) for i in truth["images"]}
    for side, records in enumerate(
        [truth["annotations"], json.loads((folder / "dt.json").read_text())]
    ):
        for record in records:
            if not record.get("iscrowd"):
                row = [*record["bbox"], record["category_id"], record.get("score", 1)]
                scenes[record["image_id"]][side].append(row)
    random = np.random.default_rng(0)
    pairs = [[np.reshape(rows, (-1, 6)) for rows in scene] for scene in scenes.values()]
    images = []
    for index in range(IMAGES):
        angle = random.uniform(-1, 1)
        sides = []
        for rows in pairs[index % len(pairs)]:
            centres = rows[:, :2] + rows[:, 2:4] / 2 + random.normal(0, 0.3, (len(rows), 2))
            sizes = np.maximum(rows[:, 2:4], 1)
            columns = {"boxes_xyxy": [centres - sizes / 2, centres + sizes / 2]}
            if kind == "obb":
                columns = {"rotated_boxes": [centres, sizes, np.full((len(rows), 1), angle)]}
            shapes = {name: np.hstack(parts).astype(np.float32) for name, parts in columns.items()}
            scores = rows[:, 5] * random.uniform(0.9, 1, len(rows))
            sides.append(shapes | {"category_ids": rows[:, 4].astype(int), "scores": scores})
        order = np.argsort(-sides[1]["scores"])
        del sides[0]["scores"]
        images.append((sides[0], {name: values[order] for name, values in sides[1].items()}))
    scores = np.concatenate([found["scores"] for _, found in images])
    ranks = (np.argsort(np.argsort(scores)) + 1) / (len(scores) + 1)
    ends = np.cumsum([len(found["scores"]) for _, found in images])
    for (_, found), own in zip(images, np.split(ranks.astype(np.float32), ends[:-1]), strict=True):
        found["scores"] = own
    return images


def ours(images: list[tuple[Shapes, Shapes]], kind: str, threads: int) -> list[float | None]:
    truth = boresight.GroundTruth(range(91))
    for index, (objects, _) in enumerate(images):
        truth.add(index, **objects)
    evaluator = boresight.Evaluator(truth, protocol="ultralytics", iou_type=kind, threads=threads)
    for index, (_, found) in enumerate(images):
        evaluator.add(index, **found)
    return list(evaluator.compute().metrics.values())


def contend(engine: str, kind: str, threads: int) -> None:
    images = make_images(kind)
    if engine == "boresight":
        return report(partial(ours, images, kind, threads))
    sys.path.insert(0, str(ROOT / "tests"))
    reference = importlib.import_module("protocols.ultralytics_reference")
    (WORKLOADS / "ultralytics").mkdir(parents=True, exist_ok=True)
    reference.import_offline(WORKLOADS / "ultralytics")
    return report(reference.scorer(images, kind))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench ultralytics", description=__doc__)
    parser.add_argument("--only", nargs="+", default=["bbox", "obb"], choices=["bbox", "obb"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args(arguments)
    peer = f"Ultralytics {version('ultralytics')}"
    print_row(
        "Shapes", "Threads", "Boresight", peer, "Speed-up", "Target", "Differs by", header=True
    )
    for kind in options.only:
        for threads in options.threads:
            contenders = {
                engine: partial(measure, __name__, [engine, kind, threads], threads)
                for engine in ("boresight", "ultralytics")
            }
            mine, theirs = race(contenders, options.runs).values()
            difference = np.abs(np.subtract(mine.value, theirs.value)).max()
            # ProbIoU is in single precision there, so a pair at a threshold may fall either way.
            if difference > (1e-5 if kind == "obb" else 1e-12):
                raise SystemExit(f"{kind}: we give {mine.value}, but Ultralytics {theirs.value}")
            times = (f"{1000 * result.seconds:.0f} ms" for result in (mine, theirs))
            ratio = f"{theirs.seconds / mine.seconds:.1f}x"
            print_row(kind, threads, *times, ratio, "10x", f"{difference:.0e}")


if __name__ == "__main__":
    contend(sys.argv[1], sys.argv[2], int(sys.argv[3]))
