"""HOTA, CLEAR and IDF1 on MOT17 beside TrackEval, from two folders to the numbers."""

import argparse
import contextlib
import io
import shutil
import sys
import tarfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED, WORKLOADS, measure, print_row, race, report

COMPARED = {"HOTA": "HOTA", "MOTA": "CLEAR", "IDSW": "CLEAR", "IDF1": "Identity"}


def sequences(copies: int) -> Path:
    """Four real sequences with a real tracker's output, each under `copies` names."""
    folder = WORKLOADS / f"mot17-x{copies}"
    if not folder.exists():
        draft = folder.with_name(folder.name + ".draft")
        shutil.rmtree(draft, ignore_errors=True)
        with tarfile.open(SHARED / "data" / "mot17" / "sequences.tar.xz") as archive:
            archive.extractall(draft, filter="data")
        for name in [path.name for path in (draft / "gt").iterdir()]:
            for copy in (f"{name}-{number}" for number in range(1, copies)):
                shutil.copytree(draft / "gt" / name, draft / "gt" / copy)
                shutil.copy(draft / "tracks" / f"{name}.txt", draft / "tracks" / f"{copy}.txt")
        draft.rename(folder)
    return folder


def ours(folder: Path, threads: int) -> Callable[[], list[float | None]]:
    import boresight

    def work() -> list[float | None]:
        scores = boresight.evaluate(folder / "gt", folder / "tracks", threads=threads)
        return [scores[name] for name in COMPARED]

    return work


def reference(folder: Path, threads: int) -> Callable[[], list[float]]:
    import trackeval

    def work() -> list[float]:
        silent = ("PRINT_RESULTS", "TIME_PROGRESS", "OUTPUT_SUMMARY", "OUTPUT_DETAILED")
        options = dict.fromkeys([*silent, "PLOT_CURVES"], False) | {"LOG_ON_ERROR": None}
        parallel = {"USE_PARALLEL": threads > 1, "NUM_PARALLEL_CORES": threads}
        layout = {
            "GT_FOLDER": str(folder / "gt"),
            "TRACKERS_FOLDER": str(folder),
            "TRACKERS_TO_EVAL": ["tracks"],
            "TRACKER_SUB_FOLDER": "",
            "SKIP_SPLIT_FOL": True,
            "SEQ_INFO": dict.fromkeys(path.name for path in (folder / "gt").iterdir()),
        }
        with contextlib.redirect_stdout(io.StringIO()):
            families = [getattr(trackeval.metrics, name)() for name in set(COMPARED.values())]
            dataset = trackeval.datasets.MotChallenge2DBox(layout)
            results, _ = trackeval.Evaluator(options | parallel).evaluate([dataset], families)
        combined = results["MotChallenge2DBox"]["tracks"]["COMBINED_SEQ"]["pedestrian"]
        return [float(np.mean(combined[family][name])) for name, family in COMPARED.items()]

    return work


ENGINES = {"boresight": ours, "trackeval": reference}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench tracking", description=__doc__)
    # Six copies have about as many frames and boxes as MOT17's 21 training sequences.
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 6])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    peer = f"TrackEval {version('trackeval')}"
    print_row("Sequences", "Threads", "Boresight", peer, "Ratio", "Target", header=True)
    for copies in options.copies:
        folder = sequences(copies)
        for threads in options.threads:
            contenders = {
                engine: partial(measure, __name__, [engine, folder, threads], threads)
                for engine in ENGINES
            }
            first, second = results = race(contenders, options.runs).values()
            if not np.allclose(first.value, second.value, rtol=0, atol=1e-12):
                raise SystemExit(f"we give {first.value}, but TrackEval gives {second.value}")
            cells = (f"{1000 * one.seconds:.0f} ms, {one.peak_mib:.0f} MiB" for one in results)
            print_row(4 * copies, threads, *cells, f"{second.seconds / first.seconds:.0f}x", "30x")


if __name__ == "__main__":
    report(ENGINES[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3])))
