"""The other protocols from their own files: beside reading those files, and LVIS beside peers."""

import argparse
from functools import partial
from importlib.metadata import version

import numpy as np

from benchmarks.harness import Measurement, cell, measure, print_row, race
from benchmarks.protocol_runs import CASES, files_of

LVIS_PEERS = ["vernier", "ultrafast_pycocotools", "hotcoco"]


def run(engines: list[str], name: str, threads: int, runs: int) -> list[Measurement]:
    files_of(name)
    contenders = {
        engine: partial(measure, "benchmarks.protocol_runs", [engine, name, threads], threads)
        for engine in engines
    }
    return list(race(contenders, runs).values())


def beside_reading(names: list[str], thread_counts: list[int], runs: int) -> None:
    print_row("Protocol", "Threads", "Boresight", "Reading", "Ratio", "Target", header=True)
    for name in names:
        for threads in thread_counts:
            ours, reading = run(["boresight", "read"], name, threads, runs)
            if abs(ours.value[0] - CASES[name].headline()) > CASES[name].tolerance:
                raise SystemExit(f"{name}: our number is not the reference's")
            times = f"{1000 * reading.seconds:.1f} ms", f"{ours.seconds / reading.seconds:.1f}x"
            print_row(name, threads, cell(ours), *times, CASES[name].target)


def lvis(thread_counts: list[int], runs: int) -> None:
    print(", ".join(f"{name} {version(name)}" for name in LVIS_PEERS), end="\n\n")
    print_row("Protocol", "Threads", "Boresight", *LVIS_PEERS, "Speed-up", "Target", header=True)
    for threads in thread_counts:
        ours, *peers = run(["boresight", *LVIS_PEERS], "lvis", threads, runs)
        for name, peer in zip(LVIS_PEERS, peers, strict=True):
            if not np.allclose(ours.value, peer.value, rtol=0, atol=1e-9):
                raise SystemExit(f"lvis: we give {ours.value}, but {name} gives {peer.value}")
        ratio = min(peer.seconds for peer in peers) / ours.seconds
        print_row("lvis", threads, cell(ours), *map(cell, peers), f"{ratio:.1f}x", "2x")


def main(arguments: list[str]) -> None:
    every = [*CASES, "lvis"]
    parser = argparse.ArgumentParser(prog="./run bench protocols", description=__doc__)
    parser.add_argument("--only", nargs="+", default=every, choices=every)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    if names := [name for name in options.only if name in CASES]:
        beside_reading(names, options.threads, options.runs)
        print()
    if "lvis" in options.only:
        lvis(options.threads, options.runs)
