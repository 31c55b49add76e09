"""The general path: pycocotools' steps on Python's records, whatever they hold."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight.compat import mask
from boresight.compat._warnings import warn

Record = dict[str, Any]


def mark_ignored(objects: list[Record], coco: Any, keypoints: bool) -> None:
    """Sets `ignore`, and what pycocotools fails without."""
    for annotation in objects:
        annotation["ignore"] = annotation.get("iscrowd", False)
        if keypoints:
            labelled = annotation.get("num_keypoints")
            if labelled is None:
                labelled = sum(v > 0 for v in annotation["keypoints"][2::3])
            annotation["ignore"] = labelled == 0 or annotation["ignore"]
    if fill_areas(objects, coco):
        warn("Some annotations have no area. It is taken from the mask, or else from the box.")


def fill_areas(objects: Iterable[Record], coco: Any) -> bool:
    """Returns whether any lacked one."""
    unsized = [annotation for annotation in objects if "area" not in annotation]
    for one in unsized:
        drawn = one.get("segmentation") and "height" in coco.imgs.get(one["image_id"], ())
        one["area"] = int(mask.area(coco.annToRLE(one))) if drawn else math.prod(one["bbox"][2:4])
    return bool(unsized)


def hazards(objects: list[Record], found: list[Record], iou_type: str) -> Iterator[str]:
    """The defects that pycocotools scores in silence. No counts: each batch must say the same."""
    if any(one["id"] in (0, "0") for one in objects):
        yield (
            "An annotation has the id 0, and as in pycocotools a match to it never counts, which "
            "lowers the score. Number annotations from 1."
        )
    if any(not isinstance(one["id"], str) and one["id"] <= 0 for one in found):
        yield (
            "A detection has the id 0 or a negative one, and as in pycocotools its object can be "
            "matched again, which raises the score. Number detections from 1."
        )
    if any(len({one["id"] for one in side}) < len(side) for side in (objects, found)):
        yield (
            "Annotations have a duplicate id, and as in pycocotools the last with each id is "
            "scored in place of the others. Give each its own."
        )
    if any(isinstance(one.get("iscrowd"), str) for one in objects):
        yield 'An annotation\'s iscrowd is a string, and to pycocotools even "0" is true. Write 0.'
    shape = "keypoints" if iou_type == "keypoints" else "bbox"
    for one in (*objects, *found):
        numbers = (one.get("score", 0), one.get("area", 0), *one.get(shape, ()))
        if not all(math.isfinite(number) for number in numbers):
            yield (
                f"The score, area or {shape} of annotation {one['id']} (image_id "
                f"{one['image_id']}) is NaN or infinite. As in pycocotools a NaN score ranks last, "
                "and a NaN overlap is a match. Has the model diverged?"
            )
            break
    if iou_type == "segm":
        sizes = {one["image_id"]: list(one["segmentation"]["size"]) for one in objects}
        for one in (*objects, *found):
            size = list(one["segmentation"]["size"])
            if size != sizes.get(one["image_id"], size):
                yield (
                    f"Image {one['image_id']} has masks of the sizes {sizes[one['image_id']]} and "
                    f"{size}, and as in pycocotools they never match. Resize masks to the original "
                    "image."
                )
                break


def best_first(found: list[Record], cap: int) -> list[Record]:
    return [found[i] for i in _core.order_by_score([float(one["score"]) for one in found])[:cap]]


def keypoint_similarity(found: list[Record], objects: list[Record], sigmas: Any) -> NDArray[Any]:
    """D x G. In NumPy, so that number types and `exp` round as they do in the reference."""
    poses = np.array([one["keypoints"] for one in found])
    variances = (np.asarray(sigmas) * 2) ** 2
    columns = []
    for one in objects:
        target = np.array(one["keypoints"])
        visible = target[2::3] > 0
        squares = []
        for axis in (0, 1):
            values = poses[:, axis::3]
            if visible.any():
                squares.append((values - target[axis::3]) ** 2)
                continue
            start, size = one["bbox"][axis], one["bbox"][axis + 2]
            before, after = (start - size) - values, values - (start + size * 2)
            squares.append((np.maximum(before, np.zeros(1)) + np.maximum(after, np.zeros(1))) ** 2)
        error = (squares[0] + squares[1]) / variances / (one["area"] + np.spacing(1)) / 2
        error = np.ascontiguousarray(error[:, visible] if visible.any() else error)
        columns.append(np.exp(-error).sum(axis=1) / error.shape[1])
    return np.stack(columns, axis=1)


def _curves_by_cap(records: list[Record], caps: list[int], recall_thresholds: Any) -> Iterator[Any]:
    counted = np.count_nonzero(np.concatenate([one["gtIgnore"] for one in records]) == 0)
    if counted == 0:
        return
    lengths = np.array([len(one["dtScores"]) for one in records])
    scores = np.concatenate([one["dtScores"] for one in records]).astype(np.float64)
    ranks = np.arange(len(scores)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    matched, ignored = (
        (np.concatenate([one[key] for one in records], axis=1) != 0).view(np.uint8)
        for key in ("dtMatches", "dtIgnore")
    )
    order = np.argsort(-scores, kind="stable")
    for cap in caps:
        kept = order[ranks[order] < cap]
        outcomes = matched.take(kept, axis=1), ignored.take(kept, axis=1)
        yield _core.sample_curves(scores[kept], *outcomes, int(counted), recall_thresholds)


def accumulate(records: Any, p: Any, evaluated: Any) -> tuple[NDArray[Any], ...]:
    """Precision, recall and scores from `evalImgs`."""

    # As in the reference, these are places in `p`, though the records lie in `evaluated`'s order.
    def places(wanted: Any, present: Any, name: str) -> list[int]:
        wanted, present = list(wanted), list(present)
        members = set(present)
        found = [place for place, value in enumerate(wanted) if value in members]
        if any(place >= len(present) or wanted[place] != present[place] for place in found):
            warn(
                f"params.{name} changed after evaluate(), and as in pycocotools accumulate() then "
                "reads the matches of others. Set it before evaluate()."
            )
        return found

    categories = places(p.catIds, evaluated.catIds if evaluated.useCats else [-1], "catIds")
    ranges = places(map(tuple, p.areaRng), map(tuple, evaluated.areaRng), "areaRng")
    images = places(p.imgIds, evaluated.imgIds, "imgIds")
    caps = [cap for cap in p.maxDets if cap in evaluated.maxDets]
    recall_thresholds = [float(threshold) for threshold in p.recThrs]

    cells = (len(p.catIds), len(p.areaRng), len(p.maxDets))
    precision = np.full((len(p.iouThrs), len(p.recThrs), *cells), -1.0)
    recall, scores = precision[:, 0].copy(), precision.copy()
    for k, category in enumerate(categories):
        for a, size in enumerate(ranges):
            start = (category * len(evaluated.areaRng) + size) * len(evaluated.imgIds)
            present = [one for image in images if (one := records[start + image]) is not None]
            curves = _curves_by_cap(present, caps, recall_thresholds) if present else ()
            for m, values in enumerate(curves):
                for array, value in zip((precision, recall, scores), values, strict=True):
                    array[: len(value), ..., k, a, m] = value
    return precision, recall, scores
