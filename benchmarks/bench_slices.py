"""Twenty slices of 5,000 images and 500,000 detections, beside one score, from the files."""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import boresight
from benchmarks.harness import measure, print_row, race, report
from benchmarks.workloads import workload

SLICES = 20
TASKS = {
    "score": "one score",
    "field": "the score and 20 slices, by a field of the images",
    "attributes": "the score and 20 slices, by an attributes file",
    "alone": "20 scores, each with `image_ids`",
}


def with_cameras(truth: Path) -> tuple[Path, Path]:
    """The ground truth with a camera for each image, and the same as an attributes file."""
    sliced, attributes = truth.with_name("gt-cameras.json"), truth.with_name("cameras.csv")
    if not attributes.exists():
        contents = json.loads(truth.read_bytes())
        cameras = np.random.default_rng(0).integers(SLICES, size=len(contents["images"]))
        rows = ["image_id,camera"]
        for image, camera in zip(contents["images"], cameras.tolist(), strict=True):
            image["camera"] = camera
            rows.append(f"{image['id']},{camera}")
        sliced.write_text(json.dumps(contents))
        attributes.write_text("\n".join(rows))
    return sliced, attributes


def contend(task: str, truth: Path, results: Path, attributes: Path) -> None:
    """Each task but the first gives every slice's metrics."""

    def sliced(file: Path | None) -> list[object]:
        found = boresight.slices(truth, results, by="camera", attributes=file).slices
        return [one["metrics"] for one in found.values()]

    if task == "score":
        report(lambda: boresight.evaluate(truth, results)["AP"])
    elif task == "alone":
        ids, cameras = np.loadtxt(attributes, int, delimiter=",", skiprows=1).T
        groups = [ids[cameras == camera].tolist() for camera in range(SLICES)]
        report(
            lambda: [
                dict(boresight.evaluate(truth, results, image_ids=own).metrics) for own in groups
            ]
        )
    else:
        report(partial(sliced, attributes if task == "attributes" else None))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench slices", description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args(arguments).runs
    original, results = workload("bbox")
    truth, attributes = with_cameras(original)
    print_row("Task", "Threads", "Seconds", "Ratio to one score", header=True)
    for threads in (1, 2):
        run = {
            task: partial(measure, __name__, [task, truth, results, attributes], threads)
            for task in TASKS
        }
        alone = run.pop("alone")()
        medians = race(run, runs) | {"alone": alone}
        if not medians["field"].value == medians["attributes"].value == alone.value:
            raise SystemExit("a slice differs from its images scored alone")
        for task, taken in medians.items():
            ratio = taken.seconds / medians["score"].seconds
            print_row(TASKS[task], threads, f"{taken.seconds:.3f}", f"{ratio:.2f}")


if __name__ == "__main__":
    contend(sys.argv[1], *map(Path, sys.argv[2:]))
