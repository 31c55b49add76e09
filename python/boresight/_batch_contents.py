"""Looking inside a batch of any structure, from any framework: its fields and its samples."""

import dataclasses
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from boresight._saved.tensors import is_tensor


def fields_of(batch: Any) -> dict[Any, Any] | None:
    """The items of a dict, or the attributes of a dataclass or a namespace."""
    if isinstance(batch, Mapping):
        return dict(batch.items())
    if dataclasses.is_dataclass(batch) and not isinstance(batch, type):
        names = [field.name for field in dataclasses.fields(batch)]
        return {name: getattr(batch, name) for name in names if hasattr(batch, name)}
    return dict(vars(batch)) if isinstance(batch, SimpleNamespace) else None


def _is_array(value: Any) -> bool:
    return is_tensor(value) and not isinstance(value, np.generic)


def _items_of(batch: Any) -> list[Any]:
    return list(batch if isinstance(batch, list | tuple) else (fields_of(batch) or {}).values())


def _first_of_stacked(batch: Any) -> Any:
    """If `batch` is an array, or fields that are arrays of one length, the first array."""
    arrays = [batch] if _is_array(batch) else list(filter(_is_array, _items_of(batch)))
    lengths = {tuple(array.shape[:1]) for array in arrays}
    return arrays[0] if len(lengths) == 1 and arrays[0].ndim else None


def _count_streams(items: list[Any]) -> int:
    """The samples in several batches side by side, such as ((x, y), (u,)). Else 0."""
    if len(items) < 2 or _is_array(items[0]):
        return 0  # An array is the input, and what follows it are its targets.
    inputs = list(map(_first_of_stacked, items))
    if any(one is None for one in inputs) or len({(one.ndim, one.dtype) for one in inputs}) > 1:
        return 0
    # Lists with an entry for each sample look alike: ([image, image], [masks, masks]).
    lengths = {len(item) if isinstance(item, list | tuple) else -1 for item in items}
    ranks = {getattr(one, "ndim", 0) for item in items for one in _items_of(item)}
    if len(lengths) == 1 and -1 not in lengths and ranks == {3}:
        return 0
    return sum(map(len, inputs))


def count_samples(batch: Any) -> int:
    """The length of a batch's first array, or of its list of them. 0 if it has none."""
    if _is_array(batch):
        return len(batch) if batch.ndim else 0
    items = _items_of(batch)
    if count := _count_streams(items):
        return count
    for item in items:
        if count := len(item) if isinstance(item, list | tuple) else count_samples(item):
            return count
    return 0
