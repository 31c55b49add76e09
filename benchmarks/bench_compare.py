"""`compare` with 1,000 resamples, and `report`, beside one run of pycocotools."""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import boresight
from benchmarks.harness import measure, print_row, race, report
from benchmarks.workloads import five_calls, workload

TASKS = {
    "pycocotools": "pycocotools, one model, once",
    "compare": "`compare`, two models, 1,000 resamples",
    "intervals": "`eval --interval`, 1,000 resamples",
    "report": "`report`",
}


def second_model(results: Path) -> Path:
    """The same detections, with every box and score disturbed."""
    path = results.with_name("dt-disturbed.json")
    if not path.exists():
        random = np.random.default_rng(0)
        records = json.loads(results.read_bytes())
        for record, noise in zip(records, random.normal(size=(len(records), 3)), strict=True):
            x, y, w, h = record["bbox"]
            record["bbox"] = [x + 0.01 * w * noise[0], y + 0.01 * h * noise[1], w, h]
            record["score"] = min(record["score"] * 1.05 ** noise[2], 1)
        path.with_suffix(".draft").write_text(json.dumps(records))
        path.with_suffix(".draft").rename(path)
    return path


def contend(task: str, truth: Path, a: Path, b: Path) -> None:
    """Each task starts from the files, and gives the first model's AP."""
    if task == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

        report(lambda: five_calls(COCO, COCOeval, truth, a, "bbox").stats[0])
    elif task == "compare":
        report(lambda: boresight.compare(truth, a, b, resamples=1000).a["AP"])
    elif task == "intervals":
        report(lambda: boresight.intervals(truth, a, resamples=1000).scores["AP"])
    else:
        report(lambda: boresight.report(truth, a).scores["AP"])


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench compare", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args(arguments).runs
    truth, results = workload("bbox")
    files = [truth, results, second_model(results)]
    contenders = {
        f"{title} | {threads}": partial(measure, __name__, [task, *files], threads)
        for task, title in TASKS.items()
        for threads in ([1] if task == "pycocotools" else [1, 2])
    }
    medians = race(contenders, runs)
    peer = next(iter(medians.values()))
    print_row("Task", "Threads", "Seconds", "Share of pycocotools' time", "Peak MiB", header=True)
    for name, taken in medians.items():
        if taken.value != peer.value:
            raise SystemExit(f"{name}: AP is {taken.value}, but pycocotools gives {peer.value}")
        share = taken.seconds / peer.seconds
        print_row(name, f"{taken.seconds:.2f}", f"{share:.3f}", f"{taken.peak_mib:.0f}")


if __name__ == "__main__":
    contend(sys.argv[1], *map(Path, sys.argv[2:]))
