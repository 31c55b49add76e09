"""From lists of dicts of tensors to the engine's columns, each copied from the device once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics.detection import helpers

from boresight._arrays import to_binary
from boresight._errors import InvalidInput
from boresight._torchmetrics.errors import refuse


@dataclass(slots=True)
class Columns:
    """`preds` or `target`, as Rows in compat/torchmetrics/batch.h. The numbers are flat."""

    counts: list[int]
    labels: NDArray[Any] | None
    boxes: NDArray[Any] | None = None
    scores: NDArray[Any] | None = None
    crowds: NDArray[Any] | None = None
    areas: NDArray[Any] | None = None
    box_digits: Sequence[int] = ()
    masks: Iterable[NDArray[Any]] = ()  # Each image's leave the device only when they are read.


def columns_of(preds: Any, target: Any, iou_type: Sequence[str]) -> tuple[Columns, Columns]:
    try:
        for name, images in (("preds", preds), ("target", target)):
            if not isinstance(images, Sequence):
                kind = type(images).__name__
                raise InvalidInput(f"{name} is a {kind}; give a list with a dict for each image")
        if len(preds) != len(target):
            raise InvalidInput(
                f"preds has {len(preds)} images, and target {len(target)}; give each a dict for "
                "every image, with empty tensors where there is nothing"
            )
        return _columns("preds", preds, iou_type), _columns("target", target, iou_type)
    except InvalidInput as error:
        refuse(str(error), lambda: helpers._input_validator(preds, target, iou_type=iou_type))


def _columns(name: str, images: Sequence[Any], iou_type: Sequence[str]) -> Columns:
    labels = _tensors(name, images, "labels")
    counts = [part.numel() for part in labels]

    def joined(key: str, parts: list[Tensor], *row: int) -> NDArray[Any] | None:
        for image, (part, count) in enumerate(zip(parts, counts, strict=True)):
            if part.shape != (count, *row) and (count or part.numel()):
                raise _wrong_shape(name, image, key, part, count, *row)
        return _joined([part for part, count in zip(parts, counts, strict=True) if count])

    def optional(key: str) -> NDArray[Any] | None:
        if not any(key in image for image in images):
            return None
        filled = [
            image if key in image else {key: torch.zeros_like(part)}
            for image, part in zip(images, labels, strict=True)
        ]
        return joined(key, _tensors(name, filled, key))

    columns = Columns(counts, joined("labels", labels))
    if name == "preds":
        columns.scores = joined("scores", _tensors(name, images, "scores"))
    else:
        columns.crowds, columns.areas = optional("iscrowd"), optional("area")
    if "bbox" in iou_type:
        boxes = _tensors(name, images, "boxes")
        columns.boxes = joined("boxes", boxes, 4)
        columns.box_digits = [_digits(part.dtype) for part in boxes]
    if "segm" in iou_type:
        masks = _tensors(name, images, "masks")
        for image, (part, count) in enumerate(zip(masks, counts, strict=True)):
            if (part.ndim != 3 or part.shape[0] != count) and (count or part.numel()):
                raise _wrong_shape(name, image, "masks", part, count, "H", "W")
        columns.masks = _host_masks(name, masks, counts)
    return columns


def _tensors(name: str, images: Sequence[Any], key: str) -> list[Tensor]:
    parts: list[Tensor] = []
    for image in images:
        try:
            part = image[key]
        except (LookupError, TypeError):
            problem = f'{name}[{len(parts)}] has no "{key}"; give a dict with that key'
            raise InvalidInput(problem) from None
        if not isinstance(part, Tensor):
            kind = type(part).__name__
            raise InvalidInput(f'{name}[{len(parts)}]["{key}"] is a {kind}; give a tensor')
        parts.append(part)
    return parts


def _wrong_shape(name: str, image: int, key: str, part: Tensor, *shape: int | str) -> InvalidInput:
    return InvalidInput(
        f'{name}[{image}]["{key}"] has the shape {list(part.shape)}; give '
        f"[{', '.join(map(str, shape))}], with one entry for each label"
    )


def _joined(parts: list[Tensor]) -> NDArray[Any] | None:
    if not parts:
        return None
    dtype, device = parts[0].dtype, parts[0].device
    if any(part.dtype is not dtype or part.device != device for part in parts):
        parts = [part.cpu().double() for part in parts]  # Joining them could round, or fail.
    whole = parts[0] if len(parts) == 1 else torch.cat(parts)
    if _digits(dtype) < 24 and whole.dtype is dtype:
        whole = whole.float()
    flat: NDArray[Any] = whole.numpy(force=True).ravel()
    return flat


@cache
def _digits(dtype: torch.dtype) -> int:
    """The bits in the type's significand. Integers are taken as doubles."""
    return 1 - round(math.log2(torch.finfo(dtype).eps)) if dtype.is_floating_point else 53


def _host_masks(name: str, masks: list[Tensor], counts: list[int]) -> Iterator[NDArray[Any]]:
    for image, (part, count) in enumerate(zip(masks, counts, strict=True)):
        if not count:
            continue
        is_bytes = part.element_size() == 1 and not part.is_floating_point()
        try:
            pixels = part.numpy(force=True) if is_bytes else to_binary(part)
        except InvalidInput as error:
            raise InvalidInput(f"{name}[{image}]: {error}") from None
        yield pixels
