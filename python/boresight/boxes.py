"""Thinning out and joining boxes, for models that you run yourself."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boresight import _core

__all__ = ["Boxes", "Sniper", "merge_tiles", "nms", "vote"]


class Boxes(NamedTuple):
    """One image's detections. Functions take any such triple of arrays, tensors or lists."""

    boxes_xyxy: NDArray[np.float32]  # [N, 4], in pixels
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]  # Indices of the model's classes, from 0.


def nms(
    boxes: Sequence[Any], *, iou: float = 0.5, per_class: bool = True, max_detections: int = 0
) -> Boxes:
    """Drop each box that overlaps a better one that stays by more than `iou`."""
    return Boxes(*_core.nms(boxes, iou, per_class, max_detections))


def merge_tiles(
    tiles_xyxy: Iterable[Sequence[int]],
    found: Iterable[Sequence[Any]],
    *,
    iou: float = 0.5,
    per_class: bool = True,
) -> Boxes:
    """One box for each object. `found` has each tile's boxes, in the whole image's pixels."""
    return Boxes(*_core.merge_tiles([list(t) for t in tiles_xyxy], list(found), iou, per_class))


def vote(
    boxes: Sequence[Any], *, iou: float = 0.3, per_class: bool = True, wider_face: bool = False
) -> Boxes:
    """Replace the best box and those that overlap it by their mean, weighted by score; and so on.

    `wider_face` applies the rules of that benchmark's usual multi-scale test.
    """
    return Boxes(*_core.vote_boxes(boxes, iou, per_class, wider_face))


class Sniper:
    """SNIPER's chips for inference. The defaults are PaddleDetection's for COCO."""

    def __init__(
        self,
        target_sizes: Sequence[int] | None = None,
        valid_ranges: Sequence[Sequence[float]] | None = None,
        *,
        chip_size: int | None = None,
        chip_stride: int | None = None,
        nms_iou: float | None = None,
        max_per_image: int = 0,
        reference_clipping: bool = False,
    ) -> None:
        given = {
            "target_sizes": target_sizes,
            "valid_ranges": valid_ranges,
            "chip_size": chip_size,
            "chip_stride": chip_stride,
            "nms_iou": nms_iou,
            "max_per_image": max(0, max_per_image),
            "reference_clipping": reference_clipping,
        }
        self._options = _core.Sniper()
        for name, value in given.items():
            if value is not None:
                setattr(self._options, name, value)
        self._options.check()

    def chips(self, width: int, height: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Each chip's corners in the image's pixels, and the index of its target size."""
        corners, _, scale_indices = self._options.chips(width, height)
        return corners, scale_indices

    def merge(self, width: int, height: int, found: Iterable[Sequence[Any]]) -> Boxes:
        """`found` has each chip's boxes, in the image's pixels but from the chip's corner."""
        return Boxes(*self._options.merge(width, height, list(found)))
