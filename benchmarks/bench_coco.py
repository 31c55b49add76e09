"""COCO scoring beside vernier, ultrafast-pycocotools and hotcoco."""

import argparse
import subprocess
from functools import partial
from importlib.metadata import version

import numpy as np

import boresight
from benchmarks.harness import ROOT, Measurement, measure, print_row, race
from benchmarks.workloads import arrays_of, iou_type, reference, workload

PEERS = ["vernier", "ultrafast_pycocotools", "hotcoco"]
TARGETS = {
    "bbox": 3,
    "rounded": 3,
    "indented": 2,
    "reordered": 2,
    "extra-keys": 2,
    "segm": 3,
    "keypoints": 2,
}


def run(entries: list[tuple[str, str, str]], threads: int, runs: int) -> list[Measurement]:
    """Race (engine, route, workload) entries."""
    contenders = {
        " ".join(entry): partial(measure, "benchmarks.contenders", [*entry, threads], threads)
        for entry in entries
    }
    return list(race(contenders, runs).values())


def cell(result: Measurement) -> str:
    return f"{1000 * result.seconds:.0f} ms, {result.peak_mib:.0f} MiB"


def check(name: str, ours: list[Measurement], peers: list[Measurement]) -> None:
    expected = reference(name)
    scores = boresight.evaluate(*workload(name), iou_type=iou_type(name))
    same_arrays = all(getattr(scores, k).tobytes() == v.tobytes() for k, v in expected.items())
    if not same_arrays or any(result.value != expected["stats"].tolist() for result in ours):
        raise SystemExit(f"{name}: our numbers are not pycocotools'")
    if not all(np.allclose(result.value, expected["stats"], rtol=0, atol=1e-9) for result in peers):
        raise SystemExit(f"{name}: a peer's numbers are not pycocotools'")


def files(names: list[str], thread_counts: list[int], runs: int) -> None:
    print_row("Workload", "Threads", "Boresight", *PEERS, "Ratio", "Target", "Reading", header=True)
    for name in names:
        reference(name)
        if name == "keypoints":
            workload("keypoints-boxed")
        workload(name)
        for threads in thread_counts:
            entries = [(engine, "files", name) for engine in ["read", "boresight", *PEERS]]
            reading, ours, *peers = run(entries, threads, runs)
            check(name, [ours], peers)
            ratio = min(peer.seconds for peer in peers) / ours.seconds
            tail = f"{ratio:.1f}x", f"{TARGETS[name]}x", f"{1000 * reading.seconds:.0f} ms"
            print_row(name, threads, cell(ours), *map(cell, peers), *tail)


def arrays(thread_counts: list[int], runs: int) -> None:
    arrays_of("bbox")
    routes = [("boresight", "images"), ("boresight", "matrix"), ("vernier", "images")]
    routes += [(peer, "matrix") for peer in PEERS]
    print_row("Threads", *(", ".join(route) for route in routes), "Ratios", "Target", header=True)
    for threads in thread_counts:
        times = run([(*route, "bbox") for route in routes], threads, runs)
        check("bbox", times[:2], times[2:])
        best = min(peer.seconds for peer in times[2:])
        ratios = ", ".join(f"{best / ours.seconds:.1f}x" for ours in times[:2])
        print_row(threads, *map(cell, times), ratios, "2x")


def growth(names: list[str], runs: int) -> None:
    print_row("Workload", "Boresight, 1 thread", "At the usual size", "Time", "Memory", header=True)
    for name in names:
        workload(name)
        entries = [("boresight", "files", size) for size in (name, iou_type(name))]
        large, usual = run(entries, 1, runs)
        ratios = large.seconds / usual.seconds, large.peak_mib / usual.peak_mib
        print_row(name, cell(large), cell(usual), *(f"{ratio:.1f}x" for ratio in ratios))


def reader() -> None:
    build = ROOT / "build" / "release"
    command = ["cmake", "--build", str(build), "--target", "json_reader"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    paths = [workload(name)[1] for name in ("bbox", "rounded")]
    subprocess.run([build / "bin" / "json_reader", *paths], check=True)


def main(arguments: list[str]) -> None:
    usual = [*TARGETS, "arrays", "bbox-x10", "sparse", "reader"]
    parser = argparse.ArgumentParser(prog="./run bench coco", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=usual, choices=[*usual, "segm-x10", "keypoints-x10"]
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    print(", ".join(f"{name} {version(name)}" for name in [*PEERS, "pycocotools"]), end="\n\n")
    if names := [name for name in options.only if name in TARGETS]:
        files(names, options.threads, options.runs)
        print()
    if "arrays" in options.only:
        arrays(options.threads, options.runs)
        print()
    if names := [name for name in options.only if name.endswith("-x10") or name == "sparse"]:
        growth(names, options.runs)
        print()
    if "reader" in options.only:
        reader()
