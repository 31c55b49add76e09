"""A video's frames a second on two CPUs, beside Ultralytics' `predict` on the same ONNX file.

./run bench video [FRAMES [RUNS]]
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import boresight
from benchmarks import harness, yolox_as_ultralytics
from benchmarks.bench_heads import MIN_SCORE, clocked_predict

FOOTAGE = harness.SHARED / "data/videos/nasa_13013.mp4"
CPUS = 2
JOBS = {"results": False, "results and an annotated video": True}


def write_video(path: Path, frames: int) -> None:
    """Real footage, enlarged to 720p, as H.264."""
    import av

    with av.open(FOOTAGE) as source, av.open(path, "w") as file:
        stream: Any = file.add_stream("libx264", 30, {"preset": "veryfast", "crf": "18"})
        stream.width, stream.height = 1280, 720
        footage: Any = source.decode(source.streams.best("video"))
        for frame in itertools.islice(footage, frames):
            pixels = frame.to_ndarray(width=1280, height=720, format="yuv420p")
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv420p")))
        file.mux(stream.encode())


def theirs(folder: Path, draw: bool) -> list[float]:
    """The seconds in all, those in the network, the frames, and the objects found."""
    frame = np.zeros((720, 1280, 3), np.uint8)
    predict, clock = clocked_predict(folder / "model.onnx", "detect", frame, CPUS)
    start = time.perf_counter()
    results = predict(folder / "clip.mp4", save=draw, project=folder / "theirs")
    counts = [len(result) for result in results]
    return [time.perf_counter() - start, clock.seconds, len(counts), sum(counts)]


def ours(folder: Path, draw: bool) -> list[float]:
    detector = boresight.Detector(folder / "model.onnx", min_score=MIN_SCORE, threads=CPUS)
    detector(np.zeros((720, 1280, 3), np.uint8))
    boresight.Video(FOOTAGE)  # Loads FFmpeg, as importing OpenCV has done for Ultralytics.
    counts: list[int] = []
    start = time.perf_counter()
    result = detector.predict(
        folder / "clip.mp4",
        draw=folder / "ours" if draw else None,
        draw_min_score=MIN_SCORE,
        on_image=lambda found: counts.append(len(found)),
    )
    return [time.perf_counter() - start, result.network_seconds, len(counts), sum(counts)]


def contender(who: str, folder: Path) -> Callable[[], Any]:
    run = theirs if who == "ultralytics" else ours
    return lambda: [run(folder, draw) for draw in JOBS.values()]


def main(arguments: list[str]) -> None:
    for path in (yolox_as_ultralytics.MODEL, FOOTAGE):
        if not path.exists():
            print(f"Skipped: there is no {path}")
            return
    count, runs = [*map(int, arguments), *(150, 3)[len(arguments) :]]
    with tempfile.TemporaryDirectory() as name:
        write_video(Path(name) / "clip.mp4", count)
        names = [f"class {i}" for i in range(80)]
        yolox_as_ultralytics.write(Path(name) / "model.onnx", names, masks=False)
        rounds = [
            [
                harness.measure("benchmarks.bench_video", [who, name], CPUS).value
                for who in ("boresight", "ultralytics")
            ]
            for _ in range(runs)
        ]
    columns = "frames a second", "ours / theirs", "network busy", "objects a frame"
    harness.print_row("output", *columns, header=True)
    for job, taken in zip(JOBS, np.transpose(rounds, (2, 3, 0, 1)), strict=True):
        seconds, network, frames, objects = taken  # Each is [runs, contenders].
        rate, busy, found = np.median([frames / seconds, network / seconds, objects / frames], 1)
        if np.ptp(frames) > 0 or abs(found[0] - found[1]) > 0.05 * found[1]:
            raise SystemExit(f"they disagree: {frames[0]} frames, with {found} objects in each")
        harness.print_row(
            job,
            "{:.1f} against {:.1f}".format(*rate),
            f"{rate[0] / rate[1]:.2f}",
            "{:.1%} against {:.1%}".format(*busy),
            "{:.1f} against {:.1f}".format(*found),
        )


if __name__ == "__main__":
    harness.report(contender(sys.argv[1], Path(sys.argv[2])))
