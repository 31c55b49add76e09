"""Two variants of COCO's scoring, Boundary AP and CrowdPose, beside the peers that have them."""

import argparse
import contextlib
import importlib
import io
import json
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import WORKLOADS, measure, print_row, race, report
from benchmarks.workloads import five_calls, workload

PEERS = {
    # ultrafast-pycocotools 0.1.14 has Boundary AP too, but not the reference's numbers.
    "boundary": ["vernier", "faster_coco_eval"],
    "crowdpose": ["ultrafast_pycocotools", "faster_coco_eval"],
}
SIGMAS = np.repeat([0.79, 0.72, 0.62, 1.07, 0.87, 0.89, 0.79], 2) / 10


def crowdpose_files() -> tuple[Path, Path]:
    """The keypoints workload with 14 of its points, and a random crowdIndex for each image."""
    folder = WORKLOADS / "crowdpose"
    if not (folder / "dt.json").exists():
        truth, results = (json.loads(path.read_bytes()) for path in workload("keypoints"))
        random = np.random.default_rng(0)
        for image in truth["images"]:
            image["crowdIndex"] = round(random.random(), 2)
        for record in (*truth["annotations"], *results):
            record["keypoints"] = record["keypoints"][15:] + record["keypoints"][:6]
        for record in truth["annotations"]:
            record["num_keypoints"] = sum(v > 0 for v in record["keypoints"][2::3])
            del record["segmentation"]
        folder.mkdir(exist_ok=True)
        (folder / "gt.json").write_text(json.dumps(truth))
        (folder / "dt.draft").write_text(json.dumps(results))
        (folder / "dt.draft").rename(folder / "dt.json")
    return folder / "gt.json", folder / "dt.json"


def files_of(name: str) -> tuple[Path, Path]:
    return workload("segm") if name == "boundary" else crowdpose_files()


def crowdpose_by_bands(module: Any, truth: Path, results: Path) -> list[float]:
    """For a peer that has CrowdPose's similarity but not its bands. It reads the files once."""
    coco = module.COCO(str(truth))
    found = coco.loadRes(str(results))
    indices = {key: image["crowdIndex"] for key, image in coco.imgs.items()}
    stats: list[float] = []
    for low, high in [(0, 9), (0, 0.2), (0.2, 0.8), (0.8, 9)]:
        run = module.COCOeval(coco, found, "keypoints", kpt_oks_sigmas=SIGMAS, use_area=False)
        run.params.imgIds = [key for key, index in indices.items() if low <= index < high]
        run.params.areaRng, run.params.areaRngLbl = run.params.areaRng[:1], ["all"]
        run.evaluate()
        run.accumulate()
        run.summarize()
        stats += [round(run.stats[0], 4)] if stats else [run.stats[i] for i in (0, 1, 2, 5, 6, 7)]
    return stats


def contender(engine: str, name: str, threads: int) -> Callable[[], Any]:
    truth, results = files_of(name)
    module = importlib.import_module(engine)
    if engine == "boresight":
        settings = {"iou_type": name} if name == "boundary" else {"protocol": name}
        return lambda: module.evaluate(truth, results, threads=threads, **settings).metrics.values()
    if engine == "vernier":
        instance = importlib.import_module("vernier.instance")
        evaluator = instance.Evaluator(iou=instance.Boundary(), parity_mode="strict")
        return lambda: (
            evaluator.evaluate(truth.read_bytes(), results.read_bytes(), num_threads=threads).stats
        )
    if engine == "faster_coco_eval":
        poses = {"kpt_oks_sigmas": SIGMAS, "use_area": False} if name == "crowdpose" else {}
        make = partial(module.COCOeval_faster, boundary_cpu_count=threads, **poses)
        kind = "keypoints_crowd" if poses else name
        return lambda: five_calls(module.COCO, make, truth, results, kind).stats
    return partial(crowdpose_by_bands, module, truth, results)


def main(arguments: list[str]) -> None:
    every = sorted({peer for peers in PEERS.values() for peer in peers})
    parser = argparse.ArgumentParser(prog="./run bench variants", description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--peers", nargs="+", default=every, choices=every)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args(arguments)
    for name in options.only:
        files_of(name)
        peers = [peer for peer in PEERS[name] if peer in options.peers]
        titles = (f"{peer} {version(peer)}" for peer in peers)
        print_row("Protocol", "Threads", "Boresight", *titles, "Ratio", "Target", header=True)
        for threads in options.threads:
            contenders = {
                engine: partial(measure, __name__, [engine, name, threads], threads)
                for engine in ["boresight", *peers]
            }
            ours, *others = results = race(contenders, options.runs).values()
            for peer, other in zip(peers, others, strict=True):
                if not np.allclose(ours.value, other.value, rtol=0, atol=1e-9):
                    raise SystemExit(f"{name}: we give {ours.value}, but {peer} {other.value}")
            cells = (f"{1000 * one.seconds:.0f} ms, {one.peak_mib:.0f} MiB" for one in results)
            ratio = min(other.seconds for other in others) / ours.seconds
            print_row(name, threads, *cells, f"{ratio:.1f}x", "3x")
        print()


if __name__ == "__main__":
    timed = contender(sys.argv[1], sys.argv[2], int(sys.argv[3]))

    def quietly() -> list[float]:
        with contextlib.redirect_stdout(io.StringIO()):
            return [float(value) for value in timed()]

    report(quietly)
