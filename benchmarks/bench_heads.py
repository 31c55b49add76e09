"""The time outside the network on one CPU, beside Ultralytics' `predict` on the same ONNX file.

./run bench heads [IMAGES [RUNS]]
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import boresight
from benchmarks import harness, yolox_as_ultralytics

DATA = harness.SHARED / "data/val2017-images"
MIN_SCORE = 0.05  # It leaves about 20 objects in an image.
TASKS = {"boxes": "detect", "masks": "segment"}


class Clock:
    """Stands in for a runtime's `run`, and adds up the time inside it."""

    def __init__(self, run: Callable[..., Any]) -> None:
        self.inner, self.seconds = run, 0.0

    def __call__(self, *arguments: Any) -> Any:
        self.seconds -= time.perf_counter()
        outputs = self.inner(*arguments)
        self.seconds += time.perf_counter()
        return outputs


def reading_seconds(read: Callable[[str], Any], files: list[Path]) -> float:
    start = time.perf_counter()
    for file in files:
        read(str(file))
    return time.perf_counter() - start


def clocked_predict(model: Path, task: str, image: Any, cpus: int) -> tuple[Any, Clock]:
    """Ultralytics' `predict`, offline and warmed up on `image`, and the clock of its network."""
    sys.path.insert(0, str(harness.ROOT / "tests"))
    import onnxruntime
    from protocols.ultralytics_reference import import_offline

    import_offline(model.parent)
    from ultralytics import YOLO

    yolo = YOLO(model, task=task)
    predict = partial(yolo.predict, conf=MIN_SCORE, verbose=False, stream=True)
    list(predict(image))
    backend = yolo.predictor.model.backend
    # Its own session has a thread for each of the machine's cores, which would crowd ours.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cpus
    backend.session = onnxruntime.InferenceSession(model, options)
    backend.session.run(None, {"images": np.zeros((1, 3, 640, 640), np.float32)})
    backend.session.run = clock = Clock(backend.session.run)
    return predict, clock


def theirs(model: Path, files: list[Path]) -> list[float]:
    """The seconds outside the network, those of reading the files alone, and the objects found."""
    predict, clock = clocked_predict(model, model.stem, files[0], 1)
    from ultralytics.utils.patches import imread

    start = time.perf_counter()
    objects = sum(len(result) for result in predict(files[0].parent))
    return [time.perf_counter() - start - clock.seconds, reading_seconds(imread, files), objects]


def ours(model: Path, files: list[Path]) -> list[float]:
    detector = boresight.Detector(model, min_score=MIN_SCORE, threads=1)
    detector(files[0])
    start = time.perf_counter()
    result = detector.predict(files[0].parent)
    seconds = time.perf_counter() - start - result.network_seconds
    return [seconds, reading_seconds(boresight.read_image, files), len(result.detections)]


def contender(who: str, folder: Path) -> Callable[[], Any]:
    files = sorted((folder / "images").iterdir())
    run = theirs if who == "ultralytics" else ours
    return lambda: {name: run(folder / f"{task}.onnx", files) for name, task in TASKS.items()}


def main(arguments: list[str]) -> None:
    if not yolox_as_ultralytics.MODEL.exists():
        print(f"Skipped: there is no {yolox_as_ultralytics.MODEL}")
        return
    count, runs = [*map(int, arguments), *(50, 3)[len(arguments) :]]
    categories = json.loads((DATA / "gt.json").read_text())["categories"]
    names = [category["name"] for category in sorted(categories, key=lambda c: c["id"])]
    files = sorted((DATA / "images").iterdir())[:count]
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "images").mkdir()
        for file in files:
            (Path(name) / "images" / file.name).write_bytes(file.read_bytes())
        for task in TASKS.values():
            yolox_as_ultralytics.write(Path(name) / f"{task}.onnx", names, task == "segment")
        rounds = [
            [
                harness.measure("benchmarks.bench_heads", [who, name], 1).value
                for who in ("boresight", "ultralytics")
            ]
            for _ in range(runs)
        ]
    columns = "Boresight, ms", "Ultralytics, ms", "times less", "objects an image: ours, theirs"
    harness.print_row("model", "outside the network", *columns, header=True)
    for task in TASKS:
        taken = [[side[task] for side in sides] for sides in rounds]
        outside, reading, objects = np.median(taken, axis=0).T / len(files)
        if abs(objects[0] - objects[1]) > 0.03 * objects[1]:
            raise SystemExit(f"{task}: {objects[0]} objects an image, against {objects[1]}")
        counts = ", ".join(f"{value:.1f}" for value in objects)
        for part, seconds in {"all": outside, "less reading the JPEG": outside - reading}.items():
            cells = *(1000 * seconds), seconds[1] / seconds[0]
            harness.print_row(task, part, *(f"{cell:.2f}" for cell in cells), counts)


if __name__ == "__main__":
    harness.report(contender(sys.argv[1], Path(sys.argv[2])))
