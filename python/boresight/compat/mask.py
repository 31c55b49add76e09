"""`pycocotools.mask`. An RLE is a dict: "size" is [height, width], and "counts" is bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._errors import InvalidInput
from boresight.compat._warnings import warn

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "toBbox"]


def _for_each(function: Any, rles: Any) -> Any:
    return function(list(rles)) if isinstance(rles, list | tuple) else function([rles])[0]


def encode(bimask: Any) -> Any:
    """An RLE for an H x W mask of uint8 or bool, or a list of them for H x W x N."""
    pixels = np.asarray(bimask)
    if pixels.dtype not in (np.uint8, np.bool_) or pixels.ndim not in (2, 3):
        raise InvalidInput(
            f"a mask must be H x W or H x W x N, of uint8 or bool; this is {pixels.shape}, "
            f"of {pixels.dtype}"
        )
    columns = np.ascontiguousarray(pixels.T).view(np.uint8)
    rles, mixed = _core.rle_encode(columns if pixels.ndim == 3 else columns[None])
    if mixed:
        warn(
            "A mask has several values besides 0, and as in pycocotools every change of value "
            "swaps foreground and background. Encode mask > 0."
        )
    return rles if pixels.ndim == 3 else rles[0]


def decode(rleObjs: Any) -> NDArray[np.uint8]:
    """An H x W mask for an RLE, or H x W x N for a list, in Fortran order."""
    pixels: NDArray[np.uint8] = _for_each(_core.rle_decode, rleObjs).T
    return pixels


def area(rleObjs: Any) -> Any:
    """The count of foreground pixels as a uint32, or an array of them for a list."""
    return _for_each(_core.rle_areas, rleObjs)


def toBbox(rleObjs: Any) -> Any:
    """The tight box as x, y, width, height, or N x 4 for a list."""
    return _for_each(_core.rle_boxes, rleObjs)


def merge(rleObjs: Any, intersect: Any = 0) -> Any:
    """The union of a list of RLEs, or their intersection."""
    return _core.rle_merge(list(rleObjs), bool(intersect))


def _boxes(values: Any) -> NDArray[np.float64]:
    try:
        boxes = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"give N x 4 boxes on both sides, or RLEs on both: {error}") from error
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InvalidInput(f"boxes must be N x 4: x, y, width, height; these are {boxes.shape}")
    return boxes


def iou(dt: Any, gt: Any, pyiscrowd: Any) -> Any:
    """D x G overlaps of boxes or of RLEs, or [] if either side is empty.

    Against a crowd it is the share of the detection that lies inside.
    """
    crowd = np.asarray(pyiscrowd, dtype=np.uint8).tolist()
    if len(crowd) != len(gt):
        raise AssertionError("iou(iscrowd=) must have the same length as gt")
    if len(dt) == 0 or len(gt) == 0:
        return []
    if isinstance(dt[0], dict) and isinstance(gt[0], dict):
        return _core.rle_iou(list(dt), list(gt), crowd).T
    return _core.xywh_iou(_boxes(dt), _boxes(gt), crowd).T


def _from_counts(rle: dict[str, Any]) -> Any:
    if isinstance(rle["counts"], str | bytes):
        return merge([rle])
    counts = np.asarray(rle["counts"], dtype=np.uint32).tolist()
    return _core.rle_from_counts(counts, float(rle["size"][0]), float(rle["size"][1]))


def _from_ring(ring: Any, h: Any, w: Any) -> Any:
    numbers = np.asarray(ring, dtype=np.float64).ravel().tolist()
    return _core.rle_from_polygon(numbers, float(h), float(w))


def _from_box(box: Any, h: Any, w: Any) -> Any:
    left, top, width, height = map(float, box)
    right, bottom = left + width, top + height
    return _from_ring([left, top, left, bottom, right, bottom, right, top], h, w)


def frPyObjects(pyobj: Any, h: Any, w: Any) -> Any:
    """RLEs for a list of polygons or of uncompressed RLEs, or for an N x 4 array of boxes.

    One polygon or one uncompressed RLE gives one RLE. In a list, 4 numbers are two points.
    """
    if isinstance(pyobj, dict):
        return _from_counts(pyobj)
    if isinstance(pyobj, np.ndarray):
        return [_from_box(box, h, w) for box in _boxes(pyobj)]
    if not isinstance(pyobj, list | tuple):
        raise TypeError(f"give polygons, boxes or uncompressed RLE, not {type(pyobj).__name__}")
    if pyobj and not hasattr(pyobj[0], "__len__"):
        return (_from_box if len(pyobj) == 4 else _from_ring)(pyobj, h, w)
    if pyobj and not isinstance(pyobj[0], dict) and len(pyobj[0]) < 5:
        warn(
            "A polygon has fewer than three points, and counts as empty. If it is a box, give "
            "boxes as an N x 4 array."
        )
    return [_from_counts(one) if isinstance(one, dict) else _from_ring(one, h, w) for one in pyobj]
