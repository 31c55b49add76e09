"""Moving a batch of any structure to a device."""

import contextlib
import copy
from collections.abc import Mapping, MutableMapping
from typing import Any

import torch

from boresight._batch_contents import fields_of


def to_device(batch: Any, device: Any) -> Any:
    """A copy of `batch`, of the same types, with its tensors moved."""
    if device.type == "cpu":
        return batch
    if torch.is_tensor(batch):
        return batch.to(device, non_blocking=True)
    # Asked of the class, since a dict with attributes may claim to have any.
    if callable(getattr(type(batch), "to", None)):
        return batch.to(device)
    if isinstance(batch, list | tuple):
        items = [to_device(item, device) for item in batch]
        return getattr(type(batch), "_make", type(batch))(items)
    fields = fields_of(batch)
    if fields is None:
        return batch
    moved = {key: to_device(item, device) for key, item in fields.items()}
    if isinstance(batch, Mapping) and not isinstance(batch, MutableMapping):
        with contextlib.suppress(TypeError):
            return type(batch)(moved)  # type: ignore[call-arg]
        return moved
    clone = _shallow_copy(batch)
    for key, item in moved.items():
        if not isinstance(clone, MutableMapping):
            object.__setattr__(clone, key, item)  # The dataclass may be frozen.
            continue
        clone[key] = item
        if key in getattr(clone, "__dict__", ()):
            vars(clone)[key] = item
    return clone


def _shallow_copy(batch: Any) -> Any:
    clone = copy.copy(batch)
    if isinstance(batch, Mapping) and not isinstance(batch, dict):
        # Such a mapping keeps its items in a dict, which the copy must not share.
        attributes = getattr(clone, "__dict__", {})
        attributes.update({k: dict(one) for k, one in attributes.items() if type(one) is dict})
    return clone
