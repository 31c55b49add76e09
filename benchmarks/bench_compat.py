"""The usual five calls of pycocotools, from files, beside the peers' drop-ins."""

import argparse
import importlib
import sys
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np

from benchmarks.harness import measure, print_row, race, report
from benchmarks.workloads import five_calls, iou_type, reference, workload

ENGINES = ["boresight.compat", "ultrafast_pycocotools", "hotcoco"]
NAMES = ["bbox", "rounded", "segm", "keypoints"]


def contend(engine: str, name: str) -> None:
    module, files = importlib.import_module(engine), workload(name)
    warnings.simplefilter("ignore")

    def work() -> list[float]:
        done = five_calls(module.COCO, module.COCOeval, *files, iou_type(name))
        return [float(value) for value in done.stats]

    report(work)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench compat", description=__doc__)
    parser.add_argument("--only", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    print(", ".join(f"{name} {version(name)}" for name in ENGINES[1:]), end="\n\n")
    print_row("Workload", "Threads", *ENGINES, "Ratio", "Target", header=True)
    for name in options.only:
        expected = reference(name)["stats"]
        for threads in options.threads:
            contenders = {
                engine: partial(measure, __name__, [engine, name], threads) for engine in ENGINES
            }
            ours, *peers = race(contenders, options.runs).values()
            if ours.value != expected.tolist():
                raise SystemExit(f"{name}: our numbers are not pycocotools'")
            if not all(np.allclose(peer.value, expected, rtol=0, atol=1e-9) for peer in peers):
                raise SystemExit(f"{name}: a peer's numbers are not pycocotools'")
            cells = [
                f"{1e3 * one.seconds:.0f} ms, {one.peak_mib:.0f} MiB" for one in (ours, *peers)
            ]
            ratio = min(peer.seconds for peer in peers) / ours.seconds
            print_row(name, threads, *cells, f"{ratio:.1f}x", "2x")


if __name__ == "__main__":
    contend(*sys.argv[1:])
