"""One timed scoring run, in a process of its own: `contenders.py ENGINE ROUTE WORKLOAD THREADS`."""

import contextlib
import importlib
import io
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import report
from benchmarks.workloads import arrays_of, five_calls, iou_type, workload

Work = Callable[[], Any]


def vernier_evaluator(kind: str) -> Any:
    from vernier import instance

    iou = {"bbox": instance.Bbox, "segm": instance.Segm, "keypoints": instance.Keypoints}[kind]
    return instance.Evaluator(iou=iou(), parity_mode="strict")


def from_files(engine: str, name: str, threads: int) -> Work:
    kind = iou_type(name)
    if engine == "vernier":
        # It refuses poses without boxes, so it gets a copy with their extents added.
        truth, results = workload(f"{name}-boxed" if kind == "keypoints" else name)
        evaluator = vernier_evaluator(kind)
        return lambda: (
            evaluator.evaluate(truth.read_bytes(), results.read_bytes(), num_threads=threads).stats
        )
    truth, results = workload(name)
    if engine == "read":
        return lambda: [read_through(path) for path in (truth, results)]
    module = importlib.import_module(engine)
    if engine == "boresight":
        return lambda: module.evaluate(truth, results, iou_type=kind, threads=threads).stats
    return lambda: five_calls(module.COCO, module.COCOeval, truth, results, kind).stats


def read_through(path: Any) -> int:
    buffer = bytearray(1 << 18)
    with open(path, "rb", buffering=0) as file:
        return sum(iter(lambda: file.readinto(buffer), 0))


def from_arrays(engine: str, route: str, name: str, threads: int) -> Work:
    """An epoch's evaluation: the ground truth is loaded, and the detections are in the form that
    the route takes, before the clock starts."""
    truth, _ = workload(name)
    matrix = np.load(arrays_of(name))
    images = [
        (int(rows[0, 0]), rows[:, 1:5].copy(), rows[:, 5].copy(), rows[:, 6].astype(np.int64))
        for rows in np.split(matrix, np.flatnonzero(np.diff(matrix[:, 0])) + 1)
    ]
    module = importlib.import_module(engine)
    if engine == "boresight":
        ours = module.Evaluator(truth, threads=threads)

        def work() -> Any:
            if route == "matrix":
                ids, labels = matrix[:, 0], matrix[:, 6]
                ours.add(ids, boxes_xywh=matrix[:, 1:5], scores=matrix[:, 5], category_ids=labels)
            else:
                for image_id, boxes, scores, labels in images:
                    ours.add(image_id, boxes_xywh=boxes, scores=scores, category_ids=labels)
            return ours.compute().stats

        return work
    if engine == "vernier":
        dataset = module.instance.CocoDataset.from_json(truth.read_bytes())
        keys = ("image_id", "boxes", "scores", "labels")
        found = matrix if route == "matrix" else [dict(zip(keys, i, strict=True)) for i in images]
        evaluator = vernier_evaluator("bbox")
        return lambda: evaluator.evaluate(dataset, found, num_threads=threads).stats
    with contextlib.redirect_stdout(io.StringIO()):
        loaded = module.COCO(str(truth))
    return lambda: five_calls(module.COCO, module.COCOeval, loaded, matrix, "bbox").stats


if __name__ == "__main__":
    engine, route, name = sys.argv[1:4]
    threads = int(sys.argv[4])
    if route == "files":
        timed = from_files(engine, name, threads)
    else:
        timed = from_arrays(engine, route, name, threads)
    report(lambda: [float(value) for value in timed()])
