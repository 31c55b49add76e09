"""This checkout beside another, such as a release's, on the COCO and clip benchmarks' work."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks import bench_clips, harness
from benchmarks.workloads import arrays_of, workload

FILES = ["bbox", "rounded", "indented", "reordered", "extra-keys", "segm", "keypoints"]


def job(name: str, threads: int) -> tuple[str, list[object]]:
    """The module that times this work, and its arguments. Makes its input."""
    if name in FILES:
        workload(name)
        return "benchmarks.contenders", ["boresight", "files", name, threads]
    if name in ("images", "matrix"):
        arrays_of("bbox")
        return "benchmarks.contenders", ["boresight", name, "bbox", threads]
    split = name.removeprefix("clips-")
    count = bench_clips.CASES[split][0]
    return bench_clips.__name__, ["boresight", bench_clips.videos(), split, threads, count]


def main(arguments: list[str]) -> None:
    names = [*FILES, "images", "matrix", "clips-train", "clips-test"]
    parser = argparse.ArgumentParser(prog="./run bench release", description=__doc__)
    parser.add_argument("other", type=Path, nargs="?", help="a checkout in which ./run has built")
    parser.add_argument("--only", nargs="+", default=names, choices=names)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args(arguments)
    if options.other is None:
        print("Give another checkout to measure beside: ./run bench release FOLDER")
        return
    if not list(options.other.glob("python/boresight/_core.*.so")):
        raise SystemExit(f"{options.other} is not built; call ./run --version there first")
    packages = {"this": harness.ROOT / "python", "other": options.other.resolve() / "python"}
    harness.print_row("Work", "Threads", "This", "The other", "This / the other", header=True)
    for name in options.only:
        for threads in options.threads:
            timed = partial(harness.measure, *job(name, threads), threads)
            contenders = {side: partial(timed, packages[side]) for side in packages}
            this, other = harness.race(contenders, options.runs).values()
            if this.value != other.value:
                raise SystemExit(f"{name}: the two give different results")
            cells = (f"{1000 * m.seconds:.0f} ms, {m.peak_mib:.0f} MiB" for m in (this, other))
            harness.print_row(name, threads, *cells, f"{this.seconds / other.seconds:.2f}")
