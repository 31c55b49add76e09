"""What the races of COCO scoring share: the choice of input, refusals, and the checks."""

import argparse
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

import boresight
from benchmarks import workloads
from benchmarks.harness import ROOT, Measurement, cell, measure, race

Job = tuple[str, Sequence[object]]  # A contender's module and its arguments.


def parse(
    parser: argparse.ArgumentParser, arguments: list[str], usual: list[str], peers: list[str]
) -> argparse.Namespace:
    """Adds the shared options to a parser that has `--only`, and prints what will be raced.

    The result's `source` goes before each name of `only` to make the name of a workload.
    """
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="GT DT", help="your own two files of COCO JSON")
    add("--iou-type", choices=["bbox", "segm", "keypoints"], help="for your files; bbox by default")
    add(
        "--generated",
        nargs="?",
        type=int,
        const=workloads.IMAGES,
        metavar="IMAGES",
        help=f"race on generated input, of {workloads.IMAGES} images by default",
    )
    add("--peers", nargs="+", default=peers, help="modules that have COCO and COCOeval")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    if (
        min(options.runs, *options.threads, 1 if options.generated is None else options.generated)
        < 1
    ):
        parser.error("--runs, --threads and --generated must be at least 1")
    if options.files:
        if len(options.files) != 2 or options.only or options.generated:
            parser.error("give the ground truth and the results, without --only or --generated")
        (truth, results), kind = options.files, options.iou_type or "bbox"
        options.only = [kind]
        try:
            boresight.evaluate(truth, results, iou_type=kind)
        except (ValueError, OSError) as error:
            parser.error(f"Boresight refuses these files: {error}")
        options.source = workloads.own_source(truth, results, kind)
        described = f"{truth} and {results}"
    elif options.iou_type:
        parser.error("--iou-type is for your own files; choose among the workloads with --only")
    elif options.generated or not workloads.RESAMPLER.exists():
        images = options.generated or workloads.IMAGES
        options.source = workloads.generated_source(images)
        described = f"{images:,} generated images"
    else:
        options.source = ""
        described = f"{workloads.IMAGES:,} images resampled from real data in ../shared"
    options.only = options.only or usual
    print(f"Input: {described}")
    print(", ".join(map(_with_version, [*options.peers, "pycocotools"])), end="\n\n", flush=True)
    return options


def _with_version(module: str) -> str:
    try:
        return f"{module} {version(module)}"
    except PackageNotFoundError:
        return module


def _refusal(job: Job) -> str | None:
    """Runs the job once. If it fails, the last line of its error."""
    command = [sys.executable, "-m", job[0], *map(str, job[1])]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return None
    return (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1][:300]


class Race:
    """One workload's race, with every contender's numbers checked against pycocotools'.

    On the project's workloads any failure or difference ends the program. On a user's files, a
    peer that refuses them or gives other numbers is named in `notes` and left out of the ratio.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self._own = workloads.is_own(name)
        self._refusals: dict[str, str | None] = {}
        self._reference = "pycocotools'"
        try:
            self.expected = workloads.reference(name)
        except Exception as error:
            if not self._own:
                raise
            self.notes.append(
                f"pycocotools refuses these files ({error!r:.300}), so our numbers are not checked."
            )
            self._reference = "ours"
            self.expected = self._our_arrays()

    def _our_arrays(self) -> dict[str, Any]:
        scores = self._our_scores()
        return {key: getattr(scores, key) for key in ("stats", "precision", "recall", "scores")}

    def _our_scores(self) -> boresight.Scores:
        files = workloads.workload(self.name)
        return boresight.evaluate(*files, iou_type=workloads.iou_type(self.name))

    def _we_differ(self) -> SystemExit:
        lines = [f"{self.name}: our numbers are not pycocotools'"]
        if self._own:
            lines += ["docs/scoring.md lists the defects in input on which we differ on purpose."]
            lines += self._our_scores().warnings
        return SystemExit("\n".join(lines))

    def check_arrays(self) -> None:
        """`boresight.evaluate` must give pycocotools' arrays, byte for byte."""
        ours = self._our_arrays()
        if any(ours[key].tobytes() != value.tobytes() for key, value in self.expected.items()):
            raise self._we_differ()

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _accepts(self, peer: str, job: Job) -> bool:
        if self._own and peer not in self._refusals:
            self._refusals[peer] = _refusal(job)
        if reason := self._refusals.get(peer):
            self._note(f"{peer} refuses these files: {reason}")
        return not reason

    def run(
        self,
        ours: Mapping[str, Job],
        peers: Mapping[str, Job],
        threads: int,
        runs: int,
        unchecked: Mapping[str, Job] | None = None,
    ) -> tuple[list[str], dict[str, Measurement]]:
        """A table's cells for `ours`, `peers` and the ratios; and the measurements by name."""
        accepted = {peer: job for peer, job in peers.items() if self._accepts(peer, job)}
        jobs = {**(unchecked or {}), **ours, **accepted}
        taken = race({key: partial(measure, *job, threads) for key, job in jobs.items()}, runs)
        stats = self.expected["stats"]
        if any(taken[key].value != stats.tolist() for key in ours):
            raise self._we_differ()
        cells = {key: cell(taken[key]) if key in taken else "refused" for key in [*ours, *peers]}
        times = []
        for peer in accepted:
            value = taken[peer].value
            if len(value) == len(stats) and np.allclose(value, stats, rtol=0, atol=1e-9):
                times.append(taken[peer].seconds)
            elif self._own:
                cells[peer] += ", other numbers"
                self._note(f"{peer}'s numbers are not {self._reference}: {value}")
            else:
                raise SystemExit(f"{self.name}: {peer}'s numbers are not pycocotools'")
        ratios = [f"{min(times) / taken[key].seconds:.1f}x" if times else "none" for key in ours]
        return [*cells.values(), ", ".join(ratios)], taken

    def print_notes(self) -> None:
        for note in self.notes:
            print(f"\n{note}")
