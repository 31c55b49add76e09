"""COCO-sized benchmark input, made once and kept under build/workloads.

A workload's name is its folder there. A bare one, such as `bbox`, is resampled from real data in
../shared. `generated_source` and `own_source` give the prefixes of the others.
"""

import contextlib
import io
import json
import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, WORKLOADS

IMAGES = 5000
RESAMPLER = SHARED / "bench" / "make_workload.py"
# Arguments to that script, which resamples real annotations and real models' detections.
RESAMPLED = {
    "bbox": ["bbox"],
    "rounded": ["bbox", "--rounded"],
    "segm": ["segm"],
    "keypoints": ["keypoints"],
    "bbox-x10": ["bbox", "--images", "50000"],
    "segm-x10": ["segm", "--images", "50000"],
    "keypoints-x10": ["keypoints", "--images", "50000"],
}


def generated_source(images: int) -> str:
    return f"generated-{images}/"


def own_source(truth: Path, results: Path, kind: str) -> str:
    """Links a user's files in as the workload `kind`. Files that have changed get a new prefix."""
    paths = {"gt.json": truth.resolve(), "dt.json": results.resolve()}
    stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths.values()]
    source = f"own-{zlib.crc32(repr(stamps).encode()):08x}/"
    (folder := WORKLOADS / source / kind).mkdir(parents=True, exist_ok=True)
    for name, path in paths.items():
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(path)
    return source


def is_own(name: str) -> bool:
    return name.startswith("own-")


def split(name: str) -> tuple[str, str]:
    """The source's prefix, and the rest."""
    source, slash, rest = name.rpartition("/")
    return source + slash, rest


def iou_type(name: str) -> str:
    return next((kind for kind in ("segm", "keypoints") if split(name)[1].startswith(kind)), "bbox")


def _indented(truth: Any, results: Any) -> tuple[str, str]:
    return json.dumps(truth, indent=2), json.dumps(results, indent=2)


def _reordered(truth: Any, results: Any) -> tuple[str, str]:
    """Every record has a key order of its own, which defeats predicting it."""
    random = np.random.default_rng(0)

    def shuffled(record: dict[str, Any]) -> dict[str, Any]:
        keys = list(record)
        return {keys[i]: record[keys[i]] for i in random.permutation(len(keys))}

    truth["annotations"] = [shuffled(record) for record in truth["annotations"]]
    return json.dumps(dict(sorted(truth.items()))), json.dumps([shuffled(r) for r in results])


def _extra_keys(truth: Any, results: Any) -> tuple[str, str]:
    for record in results:
        record["file_name"] = f"{record['image_id']:012}.jpg"
        record["meta"] = {"model": "nano", "flipped": False, "scale": [1.0, 0.5]}
    return json.dumps(truth), json.dumps(results)


def _sparse(truth: Any, results: Any) -> tuple[str, str]:
    """Ten times the images and ten times the categories, all of the new ones empty."""
    for name in ("images", "categories"):
        extra = range(10**7, 10**7 + 9 * len(truth[name]))
        truth[name] += [{"id": number, "name": str(number)} for number in extra]
    return json.dumps(truth), json.dumps(results)


def _boxed_poses(truth: Any, results: Any) -> tuple[str, str]:
    for record in results:
        x, y = record["keypoints"][0::3], record["keypoints"][1::3]
        record.setdefault("bbox", [min(x), min(y), max(x) - min(x), max(y) - min(y)])
    return json.dumps(truth, separators=(",", ":")), json.dumps(results)


REWRITTEN: dict[str, tuple[str, Callable[[Any, Any], tuple[str, str]]]] = {
    "indented": ("bbox", _indented),
    "reordered": ("bbox", _reordered),
    "extra-keys": ("bbox", _extra_keys),
    "sparse": ("bbox", _sparse),
    "keypoints-boxed": ("keypoints", _boxed_poses),
}


def workload(name: str) -> tuple[Path, Path]:
    """The ground truth and the results."""
    folder = WORKLOADS / name
    source, rest = split(name)
    if not folder.exists():
        print(f"Making the {name} workload", file=sys.stderr)
        draft = folder.with_name(rest + ".draft")
        draft.mkdir(parents=True, exist_ok=True)
        if rest in REWRITTEN:
            base, rewrite = REWRITTEN[rest]
            texts = rewrite(*(json.loads(path.read_bytes()) for path in workload(source + base)))
            for file, text in zip(("gt.json", "dt.json"), texts, strict=True):
                (draft / file).write_text(text)
        elif source:
            # Imported here, so that numpy.random does not count in a contender's memory.
            from benchmarks.generated import generate

            images = int(source.removeprefix("generated-").rstrip("/"))
            base = rest.removesuffix("-x10")
            generate(base, images if base == rest else 10 * images, draft)
        elif RESAMPLER.exists():
            kind, *options = RESAMPLED[name]
            command = [sys.executable, str(RESAMPLER), kind, str(draft), *options]
            subprocess.run(command, check=True, stdout=sys.stderr)
        else:
            raise SystemExit(f"This workload is made from real data, by {RESAMPLER}.")
        draft.rename(folder)
    return folder / "gt.json", folder / "dt.json"


def arrays_of(name: str) -> Path:
    """The results as rows of image_id, x, y, w, h, score and category_id, in a .npy file."""
    results = workload(name)[1]
    if not results.with_suffix(".npy").exists():
        records = json.loads(results.read_bytes())
        rows = [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in records]
        np.save(results.with_suffix(".npy"), rows)
    return results.with_suffix(".npy")


def five_calls(coco: Any, cocoeval: Any, truth: Any, results: Any, kind: str) -> Any:
    """The usual use of pycocotools, or of a module like it. `truth` is a path or a COCO."""
    with contextlib.redirect_stdout(io.StringIO()):
        loaded = truth if isinstance(truth, coco) else coco(str(truth))
        found = loaded.loadRes(str(results) if isinstance(results, Path) else results)
        evaluation = cocoeval(loaded, found, kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def reference(name: str) -> dict[str, Any]:
    """pycocotools' `stats`, `precision`, `recall` and `scores`. A new layout changes none."""
    source, rest = split(name)
    if rest in ("indented", "reordered", "extra-keys"):
        name = source + "bbox"
    truth, results = workload(name)
    kept = truth.with_name("pycocotools.npz")
    if not kept.exists():
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

        print(f"Scoring the {name} workload with pycocotools", file=sys.stderr)
        done = five_calls(COCO, COCOeval, truth, results, iou_type(name))
        arrays = {key: done.eval[key] for key in ("precision", "recall", "scores")}
        np.savez(draft := kept.with_name("draft.npz"), stats=done.stats, **arrays)
        draft.rename(kept)
    return dict(np.load(kept))
