"""Merging the tiles of one dense image, beside SAHI."""

import json
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from boresight.boxes import merge_tiles

import boresight
from benchmarks import harness
from benchmarks.bench_predict import DATA, MODEL

TILE, STEP, CLASSES = 640, 512, 3


def dense_image(count: int) -> tuple[list[Any], list[Any], int]:
    """Tiles, about `count` boxes in them, and the number of objects that those show.

    An object of 12 to 36 pixels lies in each square of 40. A tile finds its part of one, a little
    off, if that part is 4 pixels or more each way.
    """
    random = np.random.default_rng(0)
    across = round(math.sqrt(count / 1.62))
    sizes = random.uniform(12, 36, (across**2, 2))
    low = 40 * np.indices((across, across)).reshape(2, -1).T + random.uniform(0, 40 - sizes)
    objects, labels = np.hstack([low, low + sizes]), random.integers(0, CLASSES, len(low))
    starts = [*range(0, 40 * across - TILE, STEP), 40 * across - TILE]
    tiles, found = [(x, y, x + TILE, y + TILE) for y in starts for x in starts], []
    for x1, y1, x2, y2 in tiles:
        (near,) = np.nonzero((objects[:, 2] > x1) & (objects[:, 0] < x2))
        parts = objects[near].clip([x1, y1] * 2, [x2, y2] * 2)
        seen = (parts[:, 2:] - parts[:, :2]).min(1) >= 4
        boxes = (parts[seen] + random.uniform(-0.5, 0.5, (seen.sum(), 4))).clip(0)
        scores = random.uniform(0.4, 1, len(boxes))
        found.append((boxes.astype(np.float32), scores.astype(np.float32), labels[near][seen]))
    return tiles, found, len(objects)


def timed(work: Callable[[], Any]) -> tuple[float, int]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, len(result)


def for_sahi(found: list[Any]) -> tuple[Any, list[Any]]:
    """The boxes as its arrays, and as its objects."""
    from sahi.prediction import ObjectPrediction

    rows = np.vstack([np.column_stack(arrays) for arrays in found]).astype(np.float32).clip(0)
    return rows, [
        ObjectPrediction(bbox=row[:4], score=row[4], category_id=int(row[5]), category_name="")
        for row in rows.tolist()
    ]


def race_sahi(count: int) -> None:
    from sahi.postprocess import combine

    tiles, found, objects = dense_image(count)
    rows, predictions = for_sahi(found)
    default = combine.GreedyNMMPostprocess(0.5, "IOS", class_agnostic=False)
    contenders: dict[str, Callable[[], Any]] = {
        "Boresight": lambda: merge_tiles(tiles, found).scores,
        "SAHI's default merge": lambda: default(predictions),
        "its grouping alone, on arrays": lambda: combine.batched_greedy_nmm(rows, "IOS", 0.5),
        "its NMS alone, on arrays": lambda: combine.batched_nms(rows, "IOS", 0.5),
    }
    rounds = [{name: timed(work) for name, work in contenders.items()} for _ in range(3)]
    seconds = {name: statistics.median(one[name][0] for one in rounds) for name in contenders}
    print(f"{len(rows)} boxes of {objects} objects in {len(tiles)} tiles\n")
    harness.print_row("", "seconds", "times ours", "boxes left", header=True)
    for name, taken in seconds.items():
        ratio = taken / seconds["Boresight"]
        harness.print_row(name, f"{taken:.3f}", f"{ratio:.1f}", rounds[0][name][1])


def growth(count: int) -> None:
    tiles, found, _ = dense_image(count)
    boxes = sum(len(arrays[1]) for arrays in found)
    seconds = statistics.median(timed(lambda: merge_tiles(tiles, found))[0] for _ in range(5))
    harness.print_row(boxes, f"{seconds:.3f}", f"{1e9 * seconds / boxes:.0f}")


def mosaics() -> tuple[boresight.GroundTruth, list[Any], Any]:
    """Photographs nine to a picture, at their own size; and the category of each class."""
    coco = json.loads((DATA / "gt.json").read_text())
    category_ids = np.sort([category["id"] for category in coco["categories"]])
    truth = boresight.GroundTruth(category_ids)
    pictures: list[Any] = []
    for start in range(0, len(coco["images"]), 9):
        picture, rows = np.full((3 * TILE, 3 * TILE, 3), 114, np.uint8), []
        for place, image in enumerate(coco["images"][start : start + 9]):
            left, top = place % 3 * TILE, place // 3 * TILE
            pixels = boresight.read_image(DATA / "images" / image["file_name"])
            picture[top : top + image["height"], left : left + image["width"]] = pixels
            for one in coco["annotations"]:
                if one["image_id"] == image["id"]:
                    x, y, w, h = one["bbox"]
                    rows.append([x + left, y + top, w, h, one["category_id"], one["iscrowd"]])
        table = np.array(rows)
        truth.add(
            len(pictures), boxes_xywh=table[:, :4], category_ids=table[:, 4], crowd=table[:, 5]
        )
        pictures.append(picture)
    return truth, pictures, category_ids


def accuracy() -> None:
    from sahi.postprocess import combine

    truth, pictures, category_ids = mosaics()
    starts, side = (0, STEP, 2 * STEP, 2 * TILE), 3 * TILE
    tiles = [(x, y, x + TILE, y + TILE) for y in starts for x in starts] + [(0, 0, side, side)]
    detector = boresight.Detector(MODEL, "yolox", threads=1)
    default = combine.GreedyNMMPostprocess(0.5, "IOS", class_agnostic=False)
    evaluators: dict[str, boresight.Evaluator] = {}
    for number, picture in enumerate(pictures):
        crops = detector.detect(picture[y1:y2, x1:x2] for x1, y1, x2, y2 in tiles)
        found = [
            (boxes + np.tile(tile[:2], 2), scores, labels)
            for tile, (boxes, scores, labels) in zip(tiles, crops, strict=True)
        ]
        rows, predictions = for_sahi(found)
        merged = [[*p.bbox.to_xyxy(), p.score.value, p.category.id] for p in default(predictions)]
        results = {
            "no tiles": np.column_stack(crops[-1]),
            "Boresight": np.column_stack(merge_tiles(tiles, found)),
            "SAHI's default merge": np.array(merged),
            "SAHI's NMS by IoU": rows[combine.batched_nms(rows, "IOU", 0.5)],
        }
        for name, kept in results.items():
            if name not in evaluators:
                evaluators[name] = boresight.Evaluator(truth)
            ids = category_ids[kept[:, 5].astype(int)]
            evaluators[name].add(
                number, boxes_xyxy=kept[:, :4], scores=kept[:, 4], category_ids=ids
            )
    harness.print_row("YOLOX-nano on mosaics", "AP", "AP50", "APs", "APl", header=True)
    for name, evaluator in evaluators.items():
        scores = evaluator.compute()
        harness.print_row(name, *(f"{scores[m]:.3f}" for m in ("AP", "AP50", "APs", "APl")))


def main(arguments: list[str]) -> None:
    race_sahi(int(arguments[0]) if arguments else 100_000)
    print()
    harness.print_row("boxes", "seconds", "ns a box", header=True)
    for count in (10_000, 100_000, 1_000_000):
        growth(count)
    if MODEL.exists():
        print()
        accuracy()
