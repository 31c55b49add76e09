"""Semantic, panoptic and surface scores beside their peers, which must give the same numbers."""

import argparse
from functools import partial
from importlib.metadata import version

import numpy as np

from benchmarks import map_runs
from benchmarks.harness import cell, measure, print_row, race

SEMANTIC_PEERS = ["vernier", "hotcoco", "torchmetrics"]
# Each race's workload, our engine, the peers and the target.
RACES = {
    "semantic-files": ("semantic-files", "boresight", SEMANTIC_PEERS, "2x"),
    "semantic-arrays": ("semantic-arrays", "boresight", SEMANTIC_PEERS, "3x"),
    "panoptic": ("panoptic", "boresight", ["vernier", "hotcoco"], "2x"),
    "boundary-pq": ("boundary-pq", "boresight", ["vernier"], "2x"),
    "ct-medpy": ("ct", "boresight-medpy", ["medpy"], "100x"),
    "ct-deepmind": ("ct", "boresight-deepmind", ["surface-distance"], "10x"),
    "ct-512-medpy": ("ct-512", "boresight-medpy", [], "-"),  # MedPy would take hours.
    "ct-512-deepmind": ("ct-512", "boresight-deepmind", ["surface-distance"], "-"),
}


def run_race(name: str, threads: int, runs: int, without: list[str]) -> None:
    workload, engine, peers, target = RACES[name]
    peers = [peer for peer in peers if peer not in without]
    contenders = {
        one: partial(measure, "benchmarks.map_runs", [workload, one, threads], threads)
        for one in [engine, *peers]
    }
    results = race(contenders, runs)
    ours = results.pop(engine)
    for peer, result in results.items():
        if not np.allclose(ours.value, result.value, rtol=0, atol=1e-9):
            raise SystemExit(f"{name}: we give {ours.value}, but {peer} gives {result.value}")
    others = "; ".join(f"{peer} {version(peer)}: {cell(one)}" for peer, one in results.items())
    fastest = min((result.seconds for result in results.values()), default=None)
    ratio = f"{fastest / ours.seconds:.1f}x" if fastest else "-"
    print_row(name, threads, cell(ours), others or "-", ratio, target)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench segmentation", description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(RACES), choices=list(RACES))
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    map_runs.semantic_folders()
    map_runs.panoptic_files()
    map_runs.volume_files(large=any("512" in name for name in options.only))
    print_row("Workload", "Threads", "Boresight", "Peers", "Ratio", "Target", header=True)
    for name in options.only:
        for threads in options.threads:
            run_race(name, threads, options.runs, options.without)
