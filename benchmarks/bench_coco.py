"""COCO scoring beside vernier, ultrafast-pycocotools and hotcoco.

It races on your own files if you give them. Otherwise it takes real data from ../shared if that is
there, and generates its input if not.
"""

import argparse
import json
import statistics
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.coco_race import Job, Race, parse
from benchmarks.harness import ROOT, cell, measure, print_row, race
from benchmarks.workloads import arrays_of, iou_type, workload

PEERS = ["vernier", "ultrafast_pycocotools", "hotcoco"]
TARGETS = {
    "bbox": 5.5,
    "rounded": 5.5,
    "indented": 4.5,
    "reordered": 4.5,
    "extra-keys": 4.5,
    "segm": 5.5,
    "keypoints": 4,
}
ARRAYS_TARGET = 4


def job(engine: str, route: str, name: str, threads: int) -> Job:
    return "benchmarks.contenders", [engine, route, name, threads]


def files(names: list[str], options: argparse.Namespace) -> None:
    titles = "Workload", "Threads", "Boresight", *options.peers, "Ratio", "Target", "Reading"
    print_row(*titles, header=True)
    for name in names:
        contest = Race(options.source + name)
        contest.check_arrays()
        if name == "keypoints" and not options.files:  # For a user's, vernier's trial run makes it.
            workload(f"{contest.name}-boxed")
        for threads in options.threads:
            ours, peers, read = (
                {engine: job(engine, "files", contest.name, threads) for engine in engines}
                for engines in (["boresight"], options.peers, ["read"])
            )
            cells, taken = contest.run(ours, peers, threads, options.runs, unchecked=read)
            reading = f"{1000 * taken['read'].seconds:.0f} ms"
            print_row(name, threads, *cells, f"{TARGETS[name]}x", reading)
        contest.print_notes()


def arrays(options: argparse.Namespace) -> None:
    contest = Race(options.source + "bbox")
    contest.check_arrays()
    arrays_of(contest.name)
    our_routes = [("boresight", "images"), ("boresight", "matrix")]
    peer_routes = [("vernier", "images")] if "vernier" in options.peers else []
    peer_routes += [(peer, "matrix") for peer in options.peers]
    print_row("Threads", *map(", ".join, our_routes + peer_routes), "Ratios", "Target", header=True)
    for threads in options.threads:
        ours, peers = (
            {", ".join(route): job(*route, contest.name, threads) for route in routes}
            for routes in (our_routes, peer_routes)
        )
        cells, _ = contest.run(ours, peers, threads, options.runs)
        print_row(threads, *cells, f"{ARRAYS_TARGET}x")


def growth(names: list[str], options: argparse.Namespace) -> None:
    print_row("Workload", "Boresight, 1 thread", "At the usual size", "Time", "Memory", header=True)
    for name in names:
        sizes = [options.source + size for size in (name, iou_type(name))]
        for size in sizes:
            workload(size)
        timed = {size: partial(measure, *job("boresight", "files", size, 1), 1) for size in sizes}
        large, usual = race(timed, options.runs).values()
        if name == "sparse" and large.value != usual.value:
            raise SystemExit("sparse: empty images and categories changed the numbers")
        ratios = large.seconds / usual.seconds, large.peak_mib / usual.peak_mib
        print_row(name, cell(large), cell(usual), *(f"{ratio:.1f}x" for ratio in ratios))


def built(program: str) -> Path:
    build = ROOT / "build" / "release"
    command = ["cmake", "--build", str(build), "--target", program]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return build / "bin" / program


def reader(source: str) -> None:
    paths = [workload(source + name)[1] for name in ("bbox", "rounded")]
    subprocess.run([built("json_reader"), *paths], check=True)


def serial_share(options: argparse.Namespace) -> None:
    program = built("serial_share")
    titles = "Workload", "Outside loops", "In the file's order", "Serial share", "Target"
    print_row(*titles, "Longest tasks", header=True)
    for name in ("bbox", "segm", "keypoints"):
        command = [program, *workload(options.source + name), name]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(options.runs)]
        shares = [
            f"{statistics.median(sum(run[k] for k in keys) / run['seconds'] for run in runs):.1%}"
            for keys in (["outside"], ["in_order"], ["outside", "in_order"], ["longest"])
        ]
        print_row(name, *shares[:3], "8%", shares[3])


def main(arguments: list[str]) -> None:
    usual = [*TARGETS, "arrays", "bbox-x10", "sparse", "serial", "reader"]
    parser = argparse.ArgumentParser(prog="./run bench coco", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*usual, "segm-x10", "keypoints-x10"])
    options = parse(parser, arguments, usual, PEERS)
    if names := [name for name in options.only if name in TARGETS]:
        files(names, options)
        print()
    if "arrays" in options.only:
        arrays(options)
        print()
    if names := [name for name in options.only if name.endswith("-x10") or name == "sparse"]:
        growth(names, options)
        print()
    if "serial" in options.only:
        serial_share(options)
        print()
    if "reader" in options.only:
        reader(options.source)
