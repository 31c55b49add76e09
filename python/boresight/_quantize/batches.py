"""Finds the images in whatever a DataLoader, or any other iterable, yields."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight._arrays import to_host
from boresight._errors import InvalidInput

# Those of transformers, Ultralytics, MMDetection and the rest.
IMAGE_KEYS = ("pixel_values", "img", "inputs", "image", "images")


def _arrays_in(batch: Any) -> list[Any]:
    """The first array of images, or list of them, among ids and targets."""
    if isinstance(batch, Mapping):
        return next((_arrays_in(batch[key]) for key in IMAGE_KEYS if key in batch), [])
    if isinstance(batch, list | tuple):
        found = [_arrays_in(part) for part in batch]
        if all(getattr(part, "ndim", 0) == 3 for part in batch) and all(found):
            return list(batch)
        if all(isinstance(part, Mapping | list | tuple) for part in batch) and all(found):
            return [image for sample in found for image in sample]  # Samples, not collated.
        return next(filter(None, found), [])
    if hasattr(batch, "convert") and hasattr(batch, "mode"):  # Pillow's.
        return [np.asarray(batch.convert("RGB"))]
    shape = tuple(getattr(batch, "shape", ()))
    if len(shape) not in (3, 4) or 3 not in (shape[-3], shape[-1]):
        return []
    return list(batch) if len(shape) == 4 else [batch]


def _described(batch: Any) -> str:
    if isinstance(batch, Mapping):
        return f"a dict of {', '.join(map(str, batch))}"
    if isinstance(batch, list | tuple):
        return f"({', '.join(map(_described, batch[:4]))})"
    return f"{type(batch).__name__} {list(getattr(batch, 'shape', ())) or ''}".strip()


def images_in(batches: Iterable[Any]) -> Iterator[NDArray[Any]]:
    """Each as uint8 [height, width, 3] or float32 [3, height, width]."""
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        raise InvalidInput(f"calibrate must be a path or an iterable, not {_described(batches)}")
    for number, batch in enumerate(batches, 1):
        arrays = _arrays_in(batch)
        if not arrays:
            raise InvalidInput(
                f"calibrate: batch {number} is {_described(batch)}, with no image in it. Give "
                "[batch, 3, height, width] or [batch, height, width, 3], or single images: alone, "
                f"in a tuple, or in a dict under one of {', '.join(IMAGE_KEYS)}"
            )
        for array in arrays:
            image = to_host(array, f"calibrate: batch {number}")
            if image.dtype == np.uint8:
                yield np.ascontiguousarray(
                    image if image.shape[2] == 3 else np.moveaxis(image, 0, 2)
                )
            elif image.dtype.kind == "f":
                planes = image if image.shape[0] == 3 else np.moveaxis(image, 2, 0)
                yield np.ascontiguousarray(planes, np.float32)
            else:
                raise InvalidInput(
                    f"calibrate: batch {number} is {image.dtype}; give uint8 or floats"
                )
