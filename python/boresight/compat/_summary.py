"""The summary's numbers and lines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from boresight.compat._warnings import warn


class Statistic(NamedTuple):
    array: str  # "precision" or "recall"
    cap: int
    size: str = "all"
    threshold: float | None = None
    categories: Sequence[int] | None = None  # Places on the category axis.

    def value(self, arrays: dict[str, Any], p: Any) -> float:
        """The mean of the cells that are defined, or -1."""
        cells = arrays[self.array]
        if self.threshold is not None:
            cells = cells[np.flatnonzero(np.asarray(p.iouThrs) == self.threshold)]
        sizes = [place for place, label in enumerate(p.areaRngLbl) if label == self.size]
        caps = [place for place, cap in enumerate(p.maxDets) if cap == self.cap]
        cells = cells[..., sizes, caps] if sizes and caps else np.empty(0)
        if self.categories is not None and cells.size > 0:
            cells = cells[..., list(self.categories), :]
        defined = cells[cells > -1]
        return float(defined.mean()) if defined.size > 0 else -1.0

    def line(self, value: float, p: Any, extra: str = "", band: str = "") -> str:
        title = "Precision  (AP)" if self.array == "precision" else "Recall     (AR)"
        ends = (p.iouThrs[0], p.iouThrs[-1]) if self.threshold is None else (self.threshold,)
        overlap = ":".join(f"{end:0.2f}" for end in ends)
        subset = f"type={band:>6}" if band else f"area={self.size:>6}"
        where = f"IoU={overlap:<9} | {subset} | maxDets={self.cap:>3} {extra}"
        return f" Average {title} @[ {where}] = {value:0.3f}"


def at_one_cap(array: str, cap: int, sizes: Sequence[str]) -> list[Statistic]:
    """Over all thresholds, at 0.5, at 0.75, and then by size."""
    overall = [Statistic(array, cap, threshold=threshold) for threshold in (None, 0.5, 0.75)]
    return overall + [Statistic(array, cap, size) for size in sizes]


def reference_statistics(p: Any) -> list[Statistic]:
    """pycocotools' `stats`. With fewer than three caps, where it fails, the last is repeated."""
    headline = 20 if p.iouType == "keypoints" else 100
    if headline not in list(p.maxDets):
        warn(
            f"stats[0] is -1: pycocotools looks for {headline} in params.maxDets, which is "
            f"{list(p.maxDets)}. Include {headline}, or use boresight.evaluate(max_dets=...)."
        )
    if p.iouType == "keypoints":
        sizes = ["medium", "large"]
        return at_one_cap("precision", 20, sizes) + at_one_cap("recall", 20, sizes)
    caps = [p.maxDets[min(place, len(p.maxDets) - 1)] for place in range(3)]
    if headline in list(p.maxDets) and caps[2] != headline:
        warn(f"As in pycocotools, stats[0] is at maxDets=100, and the other APs at {caps[2]}.")
    sizes = ["small", "medium", "large"]
    return [
        Statistic("precision", headline),
        *at_one_cap("precision", caps[2], sizes)[1:],
        *(Statistic("recall", cap) for cap in caps),
        *(Statistic("recall", caps[2], size) for size in sizes),
    ]
