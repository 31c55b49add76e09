"""Errors planted in 5% of val2017-images' objects: `check --results` against cleanlab."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import boresight
from benchmarks.harness import SHARED, print_row
from benchmarks.planted_labels import (
    KINDS,
    Json,
    highest_by_image,
    image_ap,
    object_ap,
    plant,
    points_at,
)
from boresight import _core

DATA = SHARED / "data" / "val2017-images"
MODELS = {"YOLOX-nano": DATA / "dt.json", "NanoDet-m": DATA / "dt-nanodet.json"}
# The weights are fitted to other seeds than those that are reported, and to one model only.
FITTED_SEEDS = range(1000, 1040)
# cleanlab's default is 0.95, which these models' scores seldom reach.
CLEANLAB_THRESHOLDS = (0.95, 0.8, 0.7, 0.6, 0.5, 0.4)


def corners(box: list[float]) -> list[float]:
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def cleanlab_inputs(truth: Json, results: list[Json]) -> tuple[list[Json], list[Any]]:
    """Crowds are given as labels, or every detection in one would look like a missing label."""
    classes = {category["id"]: i for i, category in enumerate(truth["categories"])}
    objects: dict[int, list[Json]] = {image["id"]: [] for image in truth["images"]}
    found: dict[int, list[list[Any]]] = {i: [[] for _ in classes] for i in objects}
    for one in truth["annotations"]:
        objects[one["image_id"]].append(one)
    for one in results:
        found[one["image_id"]][classes[one["category_id"]]].append(
            [*corners(one["bbox"]), one["score"]]
        )
    labels = [
        {
            "bboxes": np.array([corners(one["bbox"]) for one in own]).reshape(-1, 4),
            "labels": np.array([classes[one["category_id"]] for one in own], int),
        }
        for own in objects.values()
    ]
    return labels, [[np.array(rows).reshape(-1, 5) for rows in own] for own in found.values()]


def cleanlab_rankings(
    truth: Json, results: list[Json]
) -> list[tuple[list[Json], dict[int, float]]]:
    """For each threshold: its three scores of boxes as one list, and its score of each image."""
    from cleanlab.internal import constants
    from cleanlab.object_detection import rank

    ids = [image["id"] for image in truth["images"]]
    # What get_label_quality_scores does, but with the overlaps computed once for all thresholds.
    inputs = rank._get_valid_inputs_for_compute_scores(
        constants.ALPHA, *cleanlab_inputs(truth, results)
    )
    rankings = []
    for threshold in CLEANLAB_THRESHOLDS:
        shared = {"auxiliary_inputs": inputs}
        confident = shared | {"high_probability_threshold": threshold}
        kinds = [
            ("pred_bboxes", rank.compute_overlooked_box_scores(**confident)),
            (
                "lab_bboxes",
                rank.compute_swap_box_scores(**confident, overlapping_label_check=False),
            ),
            ("lab_bboxes", rank.compute_badloc_box_scores(**shared)),
        ]
        suspects = [
            {"image_id": i, "bbox": [x, y, x2 - x, y2 - y], "score": 1 - quality}
            for boxes, qualities in kinds
            for i, image, own in zip(ids, inputs, qualities, strict=True)
            for (x, y, x2, y2), quality in zip(image[boxes], own, strict=True)
            if quality < 1
        ]
        pooled = [rank.pool_box_scores_per_image(qualities) for _, qualities in kinds]
        images = -np.log(constants.TINY_VALUE + np.array(pooled)).mean(axis=0)
        rankings.append((suspects, dict(zip(ids, images, strict=True))))
    return rankings


def measure(truth: Json, results: Path, seed: int, folder: Path) -> list[tuple[float, float]]:
    """The average precision by object and by image: ours, then cleanlab's at each threshold."""
    noisy, planted = plant(truth, seed)
    (folder / "gt.json").write_text(json.dumps(noisy))
    suspects = boresight.check(folder / "gt.json", results=results).suspects
    rankings = [(suspects, highest_by_image(noisy, suspects))]
    rankings += cleanlab_rankings(noisy, json.loads(results.read_text()))
    return [(object_ap(boxes, planted), image_ap(images, planted)) for boxes, images in rankings]


def logistic_weights(values: Any, wrong: Any) -> Any:
    """Newton's method, with a light penalty on the weights."""
    weights, penalty = np.zeros(values.shape[1]), np.eye(values.shape[1])
    penalty[0, 0] = 0
    for _ in range(30):
        chances = 1 / (1 + np.exp(-values @ weights))
        curvature = values.T * (chances * (1 - chances)) @ values + penalty
        weights += np.linalg.solve(curvature, values.T @ (wrong - chances) - penalty @ weights)
    return weights


def fit(truth: Json, folder: Path) -> None:
    """Prints the table of weights in src/boresight/check/suspects.cpp."""
    found = boresight.Detections.read(MODELS["YOLOX-nano"])
    rows: dict[str, list[list[float]]] = {kind: [] for kind in KINDS}
    for seed in FITTED_SEEDS:
        noisy, planted = plant(truth, seed)
        (folder / "gt.json").write_text(json.dumps(noisy))
        errors: dict[tuple[int, str], list[Any]] = {}
        for error in planted:
            errors.setdefault((error.image_id, error.kind), []).append(error)
        evidence: Any = _core.label_evidence(boresight.GroundTruth.read(folder / "gt.json"), found)
        for suspect, values in evidence:
            # Detections come by falling score, and only the first on a missing object is right.
            own = errors.get((suspect["image_id"], suspect["kind"]), [])
            if suspect["kind"] == "missing":
                found_here = [error for error in own if points_at(suspect, error)][:1]
            else:
                found_here = [error for error in own if suspect["bbox"] == error.box]
            for error in found_here:
                own.remove(error)
            rows[suspect["kind"]].append([bool(found_here), *values])
    for kind in KINDS:
        table = np.array(rows[kind])
        weights = logistic_weights(table[:, 1:], table[:, 0])
        print("    {" + ", ".join(f"{weight:.2f}" for weight in weights) + "},")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench labels", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fit", action="store_true", help="fit the ranking's weights instead")
    options = parser.parse_args(arguments)
    truth = json.loads((DATA / "gt.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        if options.fit:
            return fit(truth, Path(folder))
        taken = {
            model: np.array(
                [measure(truth, path, seed, Path(folder)) for seed in range(options.seeds)]
            )
            for model, path in MODELS.items()
        }
    titles = ("Boresight", "cleanlab", "cleanlab, best threshold", "Ratio to that", "Seeds won")
    print_row("Detections", "Ranking of", *titles, header=True)
    for model, (level, unit) in itertools.product(MODELS, enumerate(("objects", "images"))):
        ours, *theirs = taken[model][:, :, level].T
        best = max(range(len(theirs)), key=lambda i: theirs[i].mean())
        cells = [f"{ap.mean():.3f} ± {ap.std():.3f}" for ap in (ours, theirs[0], theirs[best])]
        cells[2] += f" ({CLEANLAB_THRESHOLDS[best]})"
        won = f"{np.sum(ours > np.max(theirs, axis=0))} of {options.seeds}"
        print_row(model, unit, *cells, f"{ours.mean() / theirs[best].mean():.2f}x", won)
