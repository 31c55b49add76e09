"""What the benchmarks share: fresh processes, interleaved runs, medians and tables."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
WORKLOADS = Path(os.environ.get("BORESIGHT_WORKLOADS", ROOT / "build" / "workloads"))


@dataclass
class Measurement:
    seconds: float
    peak_mib: float
    value: Any


def report(work: Callable[[], Any]) -> None:
    """In a contender's process: time `work`, and hand its JSON-ready result to `measure`."""
    start = time.perf_counter()
    value = work()
    seconds = time.perf_counter() - start
    # Unlike getrusage, this leaves out the memory of the process that started us.
    peak_kib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print("\n" + json.dumps({"seconds": seconds, "peak_mib": peak_kib / 1024, "value": value}))


def measure(
    module: str, arguments: Sequence[object], threads: int, package: Path | None = None
) -> Measurement:
    """Run `python -m module arguments`, which ends by calling `report`, on `threads` CPUs.

    `package` is a folder to import boresight from, in place of this checkout's.
    """
    cpus = sorted(os.sched_getaffinity(0))[:threads]
    if len(cpus) < threads:
        raise SystemExit(f"{threads} threads need as many CPUs, and there are {len(cpus)}")
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("RAYON", "OMP")}
    if package:
        limits["PYTHONPATH"] = str(package)
    result = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | limits | {"OPENBLAS_NUM_THREADS": "1"},  # Its idle threads spin.
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        stdout=subprocess.PIPE,
        check=True,
    )
    return Measurement(**json.loads(result.stdout.splitlines()[-1]))


def race(
    contenders: Mapping[str, Callable[[], Measurement]], runs: int = 5
) -> dict[str, Measurement]:
    """Each contender's medians over `runs` interleaved runs, which must all give one value."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    medians = {}
    for name in contenders:
        taken = [results[name] for results in rounds]
        if any(one.value != taken[0].value for one in taken):
            raise SystemExit(f"{name} gave different results from run to run")
        medians[name] = Measurement(
            statistics.median(one.seconds for one in taken),
            statistics.median(one.peak_mib for one in taken),
            taken[0].value,
        )
    return medians


def cell(result: Measurement) -> str:
    return f"{1000 * result.seconds:.0f} ms, {result.peak_mib:.0f} MiB"


def print_row(*cells: object, header: bool = False) -> None:
    """A row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))
