"""MeanAveragePrecision's updates and compute, beside torchmetrics' own with each backend.

The input is the first images of the COCO-sized workloads that have objects, as a model gives them:
float32 corners or dense boolean masks, and int64 labels, in tensors on the CPU.
"""

import argparse
import importlib
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import boresight
from benchmarks.harness import measure, print_row, race, report
from benchmarks.workloads import workload

ENGINES = {
    "Boresight": ("boresight.torchmetrics", "pycocotools"),
    "faster-coco-eval": ("torchmetrics.detection", "faster_coco_eval"),
    "pycocotools": ("torchmetrics.detection", "pycocotools"),
}
TARGETS = {"bbox": "30x", "segm": "10x"}


def write_first_images(kind: str, count: int, folder: Path) -> None:
    truth_file, found_file = workload(kind)
    truth = boresight.GroundTruth.read(truth_file)
    chosen = sorted(set(truth.columns()["image_id"].tolist()))[:count]
    truth.select(image_ids=chosen).save(folder / "gt.json")
    boresight.Detections.read(found_file).select(image_ids=chosen).save(folder / "dt.json")


def contend(engine: str, kind: str, folder: str, batch: str) -> None:
    from boresight.torchmetrics import MeanAveragePrecision

    preds, target = MeanAveragePrecision.coco_to_tm(f"{folder}/dt.json", f"{folder}/gt.json", kind)
    for image in preds + target:
        image["labels"] = image["labels"].long()
        if kind == "segm":
            image["masks"] = image["masks"].bool().contiguous()
        elif len(image["boxes"]):
            image["boxes"][:, 2:] += image["boxes"][:, :2]
    module, backend = ENGINES[engine]
    make = partial(importlib.import_module(module).MeanAveragePrecision, iou_type=kind)
    make(backend=backend)(preds[:1], target[:1])  # torchmetrics imports its backend on first use.
    metric, size = make(backend=backend), int(batch)

    def work() -> dict[str, object]:
        for first in range(0, len(preds), size):
            metric.update(preds[first : first + size], target[first : first + size])
        return {name: value.tolist() for name, value in metric.compute().items()}

    report(work)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench torchmetrics", description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--box-images", type=int, default=1000, help="at most 5000")
    parser.add_argument("--mask-images", type=int, default=32, help="each takes about 30 MB")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--threads", nargs="+", type=int, default=[1])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args(arguments)
    peers = ["torchmetrics", *list(ENGINES)[1:]]
    print(", ".join(f"{name} {version(name)}" for name in peers), end="\n\n")
    print_row("Workload", "Images", "Threads", *ENGINES, "Ratio", "Target", header=True)
    for kind in options.only:
        images = options.box_images if kind == "bbox" else options.mask_images
        with tempfile.TemporaryDirectory() as folder:
            write_first_images(kind, images, Path(folder))
            for threads in options.threads:
                contenders = {
                    name: partial(measure, __name__, [name, kind, folder, options.batch], threads)
                    for name in ENGINES
                }
                ours, *theirs = race(contenders, options.runs).values()
                if any(one.value != ours.value for one in theirs):
                    raise SystemExit(f"{kind}: our results are not torchmetrics'")
                cells = [
                    f"{1e3 * one.seconds:.0f} ms, {one.peak_mib:.0f} MiB" for one in (ours, *theirs)
                ]
                ratio = min(one.seconds for one in theirs) / ours.seconds
                print_row(kind, images, threads, *cells, f"{ratio:.1f}x", TARGETS[kind])


if __name__ == "__main__":
    contend(*sys.argv[1:])
