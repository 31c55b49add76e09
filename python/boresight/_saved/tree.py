"""Nested state as a checkpoint part: the tensors by name, and JSON for all the rest.

What JSON lacks is an object with one key that starts with "$", such as {"$tuple": [1, 2]}.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

from boresight import _core
from boresight._errors import InvalidInput
from boresight._saved.tensors import Outgoing, Packed, StoredTensor, is_tensor, kind_of, pack

# Name, tensors, JSON, and whether the tensors must be finite.
PackedPart = tuple[str, list[Outgoing], str, bool]

_VERSION_KEY = "python_state_version"
_SEQUENCES: dict[str, Any] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_TEXTS: dict[str, Callable[[str], Any]] = {"$float": float, "$bytes": bytes.fromhex, "$path": Path}


def pack_parts(parts: Mapping[str, Any], check_finite: bool) -> list[PackedPart]:
    """Each part is plain data, or has a `state_dict()` that gives some."""
    packed = []
    for name, part in parts.items():
        state, text, tensors = describe_part(name, part)
        # Weights are a flat mapping. An optimizer's moments may overflow and do no harm.
        is_weights = isinstance(state, Mapping) and any(map(is_tensor, state.values()))
        outgoing = [pack(key, tensor) for key, tensor in tensors.items()]
        packed.append((name, outgoing, text, check_finite and is_weights))
    return packed


def describe_part(name: str, part: Any) -> tuple[Any, str, dict[str, Any]]:
    """Its state, its JSON and its tensors. Copies nothing, and refuses what cannot be saved."""
    _core.require_part_name(str(name))
    state = part.state_dict() if hasattr(part, "state_dict") else part
    tensors: dict[str, Any] = {}
    return state, json.dumps({_VERSION_KEY: 1, "state": _encode(state, name, "", tensors)}), tensors


def _encode(value: Any, part: str, path: str, tensors: dict[str, Any]) -> Any:
    def inner(key: Any, item: Any) -> Any:
        return _encode(item, part, f"{path}.{key}" if path else str(key), tensors)

    if is_tensor(value):
        name = (path or "value").encode(errors="backslashreplace").decode()
        while name in tensors or name == "__metadata__":
            name += "'"
        kind, tensors[name] = kind_of(value, f"{part}/{path}"), value
        return {f"${kind}": name}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        if isinstance(value, Counter) or not all(_is_plain_key(key) for key in value):
            pairs = [[inner("key", key), inner(key, item)] for key, item in value.items()]
            return {"$counter" if isinstance(value, Counter) else "$dict": pairs}
        return {key: inner(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [inner(index, item) for index, item in enumerate(value)]
    for tag, sequence in _SEQUENCES.items():
        if isinstance(value, sequence):
            return {tag: inner("", list(value))}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    raise InvalidInput(
        f"{part}/{path} is a {type(value).__name__}, which only a pickle could hold; "
        "save tensors, arrays, numbers, text, and lists and dicts of them"
    )


def _is_plain_key(key: Any) -> bool:
    return isinstance(key, str) and not key.startswith("$")


def unpack_part(tensors: list[Packed], text: str) -> Any:
    """The state, with a StoredTensor for each tensor."""
    by_name = {tensor[0]: tensor for tensor in tensors}
    document = json.loads(text) if text else None
    if isinstance(document, dict) and document.get(_VERSION_KEY) == 1:
        return _decode(document["state"], by_name)
    # The part was saved from C++.
    state = {name: StoredTensor._unpack(tensor, "array") for name, tensor in by_name.items()}
    if not state or document is None:
        return state or document
    return {"tensors": state, "json": document}


def _decode(value: Any, tensors: dict[str, Packed]) -> Any:
    if isinstance(value, list):
        return [_decode(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if all(map(_is_plain_key, value)):
        return {key: _decode(item, tensors) for key, item in value.items()}
    ((tag, content),) = value.items()
    if tag in _TEXTS:
        return _TEXTS[tag](content)
    if tag in _SEQUENCES:
        return _SEQUENCES[tag](_decode(content, tensors))
    if tag in ("$dict", "$counter"):
        pairs = {restored(key): item for key, item in _decode(content, tensors)}
        return Counter(pairs) if tag == "$counter" else pairs
    return StoredTensor._unpack(tensors[content], tag[1:])


def restored(state: Any) -> Any:
    """`state` with each StoredTensor read, as the tensor or the array that it was."""
    if isinstance(state, StoredTensor):
        return state._restored()
    if isinstance(state, dict):
        items = {key: restored(item) for key, item in state.items()}
        return Counter(items) if isinstance(state, Counter) else items
    if isinstance(state, list | tuple):
        return type(state)(map(restored, state))
    return state
