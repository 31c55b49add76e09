"""Errors planted in a COCO file's labels, and how well a ranking finds them."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

Json = dict[str, Any]
KINDS = ("missing", "class", "location")


@dataclass(frozen=True)
class Planted:
    image_id: int
    kind: str
    true_box: list[float]
    box: list[float]  # As it is now labelled, or as it was if it is missing.


def iou(a: list[float], b: list[float]) -> float:
    w = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    h = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return w * h / (a[2] * a[3] + b[2] * b[3] - w * h) if min(w, h) > 0 else 0.0


def misplaced(box: list[float], image: Json, random: np.random.Generator) -> list[float]:
    """Moved and resized at random within the image, to an IoU from 0.1 to 0.5."""
    while True:
        size = np.array(box[2:]) * np.exp(random.normal(0, 0.25, 2))
        centre = np.array(box[:2]) + np.array(box[2:]) * (0.5 + random.normal(0, 0.3, 2))
        low = np.maximum(centre - size / 2, 0)
        high = np.minimum(centre + size / 2, [image["width"], image["height"]])
        moved = [float(x) for x in (*low, *(high - low))]
        if 0.1 <= iou(box, moved) <= 0.5:
            return moved


def other_class(truth: Json, own: int, random: np.random.Generator) -> int:
    """Half the time any other class, and half the time a like one: of the same supercategory."""
    groups = {c["id"]: c.get("supercategory") for c in truth["categories"]}
    others = [i for i in groups if i != own]
    alike = [i for i in others if groups[i] == groups[own]]
    return int(random.choice(alike if alike and random.random() < 0.5 else others))


def plant(truth: Json, seed: int, share: float = 0.05) -> tuple[Json, list[Planted]]:
    """A copy with boxes only, in which `share` of the objects are dropped, reclassed or moved."""
    random = np.random.default_rng(seed)
    images = {image["id"]: image for image in truth["images"]}
    objects = [
        {k: copy.copy(v) for k, v in a.items() if k != "segmentation"} for a in truth["annotations"]
    ]
    plain = [i for i, a in enumerate(objects) if not a.get("iscrowd")]
    planted, dropped = [], set()
    for turn, i in enumerate(random.choice(plain, round(share * len(plain)), replace=False)):
        one, kind = objects[i], KINDS[turn % 3]
        true_box = one["bbox"]
        if kind == "missing":
            dropped.add(i)
        elif kind == "class":
            one["category_id"] = other_class(truth, one["category_id"], random)
        else:
            one["bbox"] = misplaced(true_box, images[one["image_id"]], random)
        planted.append(Planted(one["image_id"], kind, true_box, one["bbox"]))
    kept = [one for i, one in enumerate(objects) if i not in dropped]
    return truth | {"annotations": kept}, planted


def points_at(suspect: Json, error: Planted) -> bool:
    """Whatever kind it names: its box is the wrong label's, or the object's, at IoU 0.5."""
    return suspect["image_id"] == error.image_id and (
        max(iou(suspect["bbox"], box) for box in (error.box, error.true_box)) >= 0.5
    )


def average_precision(ranked: Iterable[tuple[float, bool]], positives: int) -> float:
    """Of (score, is right) pairs, as scikit-learn defines it: equal scores share a threshold."""
    scores, right = np.array(sorted(ranked, reverse=True), float).reshape(-1, 2).T
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    hits = np.cumsum(right)[ends]
    return float(np.sum(np.diff(hits, prepend=0) * hits / (ends + 1)) / positives)


def object_ap(suspects: list[Json], planted: list[Planted]) -> float:
    """An error counts once: a further suspect on it is passed over. One never found counts 0."""
    by_image: dict[int, list[int]] = {}
    for i, error in enumerate(planted):
        by_image.setdefault(error.image_id, []).append(i)
    found: set[int] = set()
    ranked = []
    for suspect in sorted(suspects, key=lambda s: -s["score"]):
        on = [i for i in by_image.get(suspect["image_id"], []) if points_at(suspect, planted[i])]
        new = [i for i in on if i not in found]
        if new or not on:
            ranked.append((suspect["score"], bool(new)))
            found.update(new[:1])
    return average_precision(ranked, len(planted))


def image_ap(scores: dict[int, float], planted: list[Planted]) -> float:
    """`scores` has every image's suspicion."""
    wrong = {error.image_id for error in planted}
    return average_precision(((score, i in wrong) for i, score in scores.items()), len(wrong))


def highest_by_image(truth: Json, suspects: list[Json]) -> dict[int, float]:
    scores = {image["id"]: 0.0 for image in truth["images"]}
    for suspect in suspects:
        scores[suspect["image_id"]] = max(scores[suspect["image_id"]], suspect["score"])
    return scores
