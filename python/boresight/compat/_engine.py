"""The fast path: the engine's columns and matcher, wherever they give pycocotools' result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boresight import _core
from boresight.compat import coco as coco_module
from boresight.compat._files import PendingTruth
from boresight.compat._lazy import untouched
from boresight.compat._params import shape_of
from boresight.compat.coco import COCO

# Whatever makes the engine or a conversion refuse. The general path then decides what is an error.
REFUSALS = (ValueError, TypeError, LookupError, AttributeError, RuntimeError, OverflowError)


@dataclass
class Outcome:
    comparison: _core.CocoComparison
    exact: bool  # If not, it serves only to explain.
    all_categories: bool


def _rows(coco: COCO, truth: bool, p: Any, categories: set[Any] | None) -> _core.CocoRows:
    unseen, shape = coco._unseen(), shape_of(p.iouType)
    if unseen and isinstance(unseen, PendingTruth) == truth:
        return unseen.rows(shape)
    coco._load()
    return _core.CocoRows(coco, truth, shape, np.asarray(p.imgIds).tolist(), categories)


def compare(
    truth: Any,
    found: Any,
    p: Any,
    lvis_style: bool,
    dilation_ratio: float | None,
    scale_from_box: bool,
) -> Outcome | None:
    """None if the engine cannot take this input."""
    shape = shape_of(p.iouType)
    readers = ("getAnnIds", "loadAnns", "annToRLE")
    if not all(untouched(side, coco_module._METHODS, readers) for side in (truth, found)):
        return None
    if p.useCats not in (0, 1):
        return None
    try:
        category_ids = np.asarray(p.catIds).tolist()
        if category_ids != list(p.catIds):
            return None
        chosen = set(category_ids)
        everything = chosen.issuperset(truth.getCatIds())
        objects = _rows(truth, True, p, chosen)
        detections = _rows(found, False, p, None if everything else chosen)
        comparison = _core.CocoComparison(
            objects,
            detections,
            iou_type=shape,
            image_ids=np.asarray(p.imgIds),
            category_ids=category_ids,
            all_categories=everything,
            thresholds=[float(threshold) for threshold in p.iouThrs],
            ranges=[[float(ends[0]), float(ends[1])] for ends in p.areaRng],
            caps=[min(cap, 2**32 - 1) for cap in np.asarray(p.maxDets).tolist()],
            class_agnostic=not p.useCats,
            sigmas=[float(s) for s in p.kpt_oks_sigmas] if shape == "keypoints" else [],
            lvis_style=lvis_style,
            dilation_ratio=dilation_ratio,
            scale_from_box=scale_from_box,
        )
    except REFUSALS:
        return None
    rounds_early = shape == "keypoints" and np.asarray(p.kpt_oks_sigmas).dtype != np.float64
    return Outcome(comparison, objects.exact and detections.exact and not rounds_early, everything)
