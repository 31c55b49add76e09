"""Telling MMDetection's result layouts apart. The conversion itself is the engine's."""

from collections.abc import Mapping, Sequence
from typing import Any

from boresight import _core
from boresight._arrays import to_host
from boresight._errors import InvalidInput


def _is_boxes(value: Any) -> bool:
    """An array, or rows of numbers as lists."""
    if not isinstance(value, list | tuple):
        return not isinstance(value, Mapping | str) and getattr(value, "ndim", 2) <= 2
    row = value[0] if value else [0]
    return isinstance(row, list | tuple) and bool(row) and isinstance(row[0], int | float)


def _is_per_class(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_boxes, value))


def _is_pair(value: Any) -> bool:
    """(boxes, masks), as against two stages or two classes."""
    if not isinstance(value, list | tuple) or len(value) != 2 or _is_per_class(value):
        return False
    boxes, masks = value
    if not _is_per_class(boxes) or not isinstance(masks, list | tuple):
        return False
    has_arrays = any(getattr(one, "ndim", 0) == 2 for one in masks)
    return not _is_per_class(masks) or (isinstance(value, tuple) and not has_arrays)


def _choose_stage(result: Any, stage: int | str, where: str) -> Any:
    if isinstance(result, Mapping):
        stages = dict(result) if isinstance(stage, str) else dict(enumerate(result.values()))
    elif not isinstance(result, list | tuple):
        raise InvalidInput(f"{where}: a {type(result).__name__} is not a layout of MMDetection's")
    elif _is_per_class(result) or _is_pair(result):
        stages = {0: result}
    else:
        stages = dict(enumerate(result))
    key = stage + len(stages) if isinstance(stage, int) and stage < 0 else stage
    if key not in stages:
        raise InvalidInput(f"{where}: there is no stage {stage!r}; the stages are {list(stages)}")
    return stages[key]


def _with_scores(boxes: Any, scores: Any, where: str) -> Any:
    rows, values = to_host(boxes, "results").astype(float), to_host(scores, "mask scores")
    if values.shape != rows.shape[:1]:
        raise InvalidInput(f"{where}: a class has {len(rows)} boxes and {values.size} mask scores")
    rows[..., -1:] = values[:, None] if rows.size else 0
    return rows


def from_mmdet(
    results: Sequence[Any],
    image_ids: Sequence[int | str],
    category_ids: Sequence[int | str] | None = None,
    *,
    stage: int | str = -1,
    plus_one: bool = False,
    mask_scores: bool = False,
    proposal_category_id: int | str | None = None,
) -> _core.Detections:
    """Detections from MMDetection-style output, which has one result for each of `image_ids`.

    A result is a list with an [N, 5] array (x1, y1, x2, y2, score) for each class; or a pair of
    that and each class's masks; or a list or dict of those, one for each `stage` of a cascade; or
    a single array of proposals. `category_ids` has the dataset's id for each class index.
    `plus_one` makes a box's width x2 - x1 + 1. Where masks come as (masks, scores),
    `mask_scores` takes those scores in place of the boxes'.
    """
    if len(results) != len(image_ids):
        raise InvalidInput(
            f"there are {len(results)} results for {len(image_ids)} image ids; give one for each"
        )
    ids = [] if category_ids is None else list(category_ids)
    found = _core.Detections()
    for image_id, result in zip(image_ids, results, strict=True):
        where = f"results of image {image_id!r}"
        if hasattr(result, "__dlpack__") or (isinstance(result, list) and _is_boxes(result)):
            _core.add_mmdet_proposals(found, image_id, result, proposal_category_id, plus_one)
            continue
        chosen = _choose_stage(result, stage, where)
        if not _is_pair(chosen) and not _is_per_class(chosen):
            raise InvalidInput(f"{where}: give an [N, 5] array for each class, or (boxes, masks)")
        boxes, masks = chosen if _is_pair(chosen) else (chosen, None)
        scores = None
        if isinstance(masks, tuple) and len(masks) == 2 and _holds_scores(masks[1], boxes):
            masks, scores = masks
        if masks is not None and len(masks) != len(boxes):
            raise InvalidInput(f"{where}: boxes has {len(boxes)} classes, and masks {len(masks)}")
        for index, own in enumerate(masks or ()):
            if len(own) == 0 and len(boxes[index]) > 0:
                raise InvalidInput(
                    f"{where}: class {index} has {len(boxes[index])} boxes and 0 masks"
                )
        if mask_scores:
            if scores is None:
                raise InvalidInput(f"{where}: mask_scores needs (boxes, (masks, scores))")
            boxes = [_with_scores(*pair, where) for pair in zip(boxes, scores, strict=True)]
        _core.add_mmdet_classes(found, image_id, list(boxes), list(masks or ()), ids, plus_one)
    return found


def _holds_scores(value: Any, boxes: Any) -> bool:
    """A flat list of numbers for each class."""
    return len(value) == len(boxes) and all(
        getattr(one, "ndim", 0) == 1
        or (isinstance(one, list) and not any(hasattr(x, "__len__") for x in one))
        for one in value
    )
