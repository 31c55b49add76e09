"""The time outside the network, beside pipelines in NumPy and OpenCV around the same model."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import boresight
from benchmarks import harness

MODEL = harness.SHARED / "data/models/yolox_nano.onnx"
DATA = harness.SHARED / "data/val2017-images"
SIDE, MIN_SCORE, NMS_IOU = 416, 0.01, 0.65
AP_TOLERANCE = 0.003  # OpenCV's resizing rounds differently.
ANCHORS = np.array(
    [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)], np.float32
)


def corners(rows: Any, anchors: Any) -> Any:
    centres = (rows[:, :2] + anchors[:, :2]) * anchors[:, 2:]
    halves = np.exp(rows[:, 2:4]) * anchors[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def usual(rows: Any) -> tuple[Any, Any, Any]:
    """As models' own demos go about it: decode everything, then NMS in NumPy, class by class."""
    boxes, products = corners(rows, ANCHORS), rows[:, 4:5] * rows[:, 5:]
    labels = products.argmax(1)
    scores = products[np.arange(len(rows)), labels]
    good = scores >= MIN_SCORE
    boxes, scores, labels = boxes[good], scores[good], labels[good]
    areas, kept = (boxes[:, 2:] - boxes[:, :2]).prod(1), []
    for label in np.unique(labels):
        (rest,) = np.nonzero(labels == label)
        rest = rest[np.argsort(-scores[rest])]
        while len(rest):
            best, rest = rest[0], rest[1:]
            kept.append(best)
            low = np.maximum(boxes[best, :2], boxes[rest, :2])
            shared = np.maximum(np.minimum(boxes[best, 2:], boxes[rest, 2:]) - low, 0).prod(1)
            rest = rest[shared / (areas[best] + areas[rest] - shared) <= NMS_IOU]
    return boxes[kept], scores[kept], labels[kept]


def tuned(rows: Any) -> tuple[Any, Any, Any]:
    """The quickest that we could write: filter first, and leave NMS to OpenCV."""
    import cv2

    likely = rows[:, 4] >= MIN_SCORE
    rows = rows[likely]
    labels = rows[:, 5:].argmax(1)
    scores = rows[:, 4] * rows[np.arange(len(rows)), 5 + labels]
    boxes = corners(rows, ANCHORS[likely])
    xywh: Any = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = list(cv2.dnn.NMSBoxesBatched(xywh, scores, labels, MIN_SCORE, NMS_IOU))
    return boxes[kept], scores[kept], labels[kept]


def figures(images: int, total: float, network: float, jpeg: float, scores: Any) -> dict[str, Any]:
    seconds = {"outside": total - network, "jpeg": jpeg, "total": total}
    return {name: 1000 * value / images for name, value in seconds.items()} | {"AP": scores["AP"]}


def run_peer(decode: Callable[[Any], tuple[Any, Any, Any]], threads: int) -> Callable[[], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import cv2
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(MODEL, options)
    session.run(None, {"images": np.zeros((1, 3, SIDE, SIDE), np.float32)})
    truth = json.loads((DATA / "gt.json").read_text())
    category_ids = np.sort([category["id"] for category in truth["categories"]])

    def work() -> dict[str, Any]:
        found, network, jpeg, start = {}, 0.0, 0.0, time.perf_counter()
        for image in truth["images"]:
            jpeg -= time.perf_counter()
            pixels: Any = cv2.imread(str(DATA / "images" / image["file_name"]))
            jpeg += time.perf_counter()
            scale = SIDE / max(pixels.shape[:2])
            height, width = (int(side * scale) for side in pixels.shape[:2])
            canvas = np.full((SIDE, SIDE, 3), 114, np.uint8)
            canvas[:height, :width] = cv2.resize(pixels, (width, height))
            batch = np.ascontiguousarray(canvas.transpose(2, 0, 1)[None], np.float32)
            network -= time.perf_counter()
            (output,) = session.run(None, {"images": batch})
            network += time.perf_counter()
            boxes, scores, labels = decode(output[0])
            found[image["id"]] = boxes / scale, scores, category_ids[labels]
        seconds = time.perf_counter() - start
        evaluator = boresight.Evaluator(DATA / "gt.json")
        for number, (boxes, scores, ids) in found.items():
            evaluator.add(number, boxes_xyxy=boxes, scores=scores, category_ids=ids)
        return figures(len(found), seconds, network, jpeg, evaluator.compute())

    return work


def run_ours(threads: int) -> Callable[[], Any]:
    detector = boresight.Detector(MODEL, "yolox", threads=threads)
    detector(np.zeros((SIDE, SIDE, 3), np.uint8))

    def work() -> dict[str, Any]:
        result = detector.predict(DATA / "images", gt=DATA / "gt.json")
        assert result.scores
        start = time.perf_counter()
        for file in (DATA / "images").iterdir():
            boresight.read_image(file)
        jpeg = time.perf_counter() - start
        return figures(result.images, result.seconds, result.network_seconds, jpeg, result.scores)

    return work


def main(arguments: list[str]) -> None:
    if not MODEL.exists():
        print(f"Skipped: there is no {MODEL}")
        return
    names = ("boresight", "usual", "tuned")
    columns = "outside the network, ms", "ours / theirs", "decoding a JPEG, ms", "in all, ms", "AP"
    harness.print_row("CPUs", "pipeline", *columns, header=True)
    for threads in map(int, arguments or (1, 2)):
        rounds = [
            {n: harness.measure("benchmarks.bench_predict", [n, threads], threads) for n in names}
            for _ in range(3)
        ]
        medians = {
            name: {key: statistics.median(r[name].value[key] for r in rounds) for key in run.value}
            for name, run in rounds[0].items()
        }
        for name, m in medians.items():
            if not abs(m["AP"] - medians["boresight"]["AP"]) <= AP_TOLERANCE:
                raise SystemExit(f"{name}: its AP of {m['AP']:.4f} is not ours")
            cells = (
                m["outside"],
                medians["boresight"]["outside"] / m["outside"],
                m["jpeg"],
                m["total"],
            )
            harness.print_row(threads, name, *(f"{cell:.2f}" for cell in cells), f"{m['AP']:.4f}")


if __name__ == "__main__":
    who, cpus = sys.argv[1], int(sys.argv[2])
    peers = {"usual": usual, "tuned": tuned}
    harness.report(run_peer(peers[who], cpus) if who in peers else run_ours(cpus))
