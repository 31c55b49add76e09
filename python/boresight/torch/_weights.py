"""Weights from any checkpoint into a model, and out to a plain .pth."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from boresight import _core
from boresight._errors import InvalidInput
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.contents import find_weights, read_saved
from boresight._saved.tensors import StoredTensor
from boresight._saved.tree import restored
from boresight.torch._modules import unwrap
from boresight.torch._sharded import is_sharded, scatter_model


@dataclass(frozen=True)
class LoadReport:
    """Keys as the unwrapped model has them, but `unexpected` as the file has them."""

    loaded: list[str]
    missing: list[str]
    unexpected: list[str]
    mismatched: list[str]


def _tensor(value: Any) -> Any:
    return value.torch() if isinstance(value, StoredTensor) else restored(value)


def _load(
    model: Any, weights: Mapping[str, Any], source: str, strict: bool, skip_mismatched: bool | None
) -> LoadReport:
    """With `skip_mismatched` None, shapes are left to the model, which may resize its tensors."""
    model = unwrap(model)
    state = model.state_dict()

    def shapes(named: Mapping[str, Any]) -> list[tuple[str, list[int]]]:
        compared = skip_mismatched is not None
        return [(k, list(getattr(v, "shape", ())) if compared else []) for k, v in named.items()]

    pairs, missing, unexpected, mismatched, skipped = _core.match_keys(
        shapes(weights), shapes(state), bool(skip_mismatched), source
    )
    # A network that was taken from within a larger one leaves the rest of that over.
    is_child = strict and not missing and all(key.endswith(f".{name}") for key, name in pairs)
    start = pairs[0][0].removesuffix(pairs[0][1]) if is_child and skip_mismatched is False else ""
    if strict and (missing or any(key.startswith(start) for key in unexpected)):
        raise InvalidInput(f"{source} does not fit the model:{skipped}")
    # All are read, and so checked, before the model changes.
    loaded = {name: _tensor(weights[key]) for key, name in pairs}
    if is_sharded(model):
        scatter_model(model, loaded)
    else:
        state.update(loaded)
        model.load_state_dict(state)
    if skipped:
        warnings.warn(f"{source}: these were not loaded:{skipped}", stacklevel=3)
    return LoadReport([name for _, name in pairs], missing, unexpected, mismatched)


def load_whole(model: Any, weights: Mapping[str, Any], source: str) -> None:
    if weights or model.state_dict():
        _load(model, weights, source, strict=True, skip_mismatched=None)


def load_strictly(model: Any, weights: Mapping[str, Any], source: str) -> None:
    _load(model, weights, source, strict=True, skip_mismatched=False)


def load_weights(
    model: Any,
    source: StrPath | Checkpoint,
    *,
    which: str = "latest",
    part: str | None = None,
    skip_mismatched: bool = False,
    strict: bool = False,
) -> LoadReport:
    """Load weights from a run, a checkpoint, a safetensors or a .pth file. No code in it runs.

    `part` is by default the one that a run scored, or a file's "model" or "state_dict", or the
    file itself. Wrappers' prefixes do not matter, nor does Lightning's "model.".
    Keys that only one side has are listed in a
    warning, or with `strict` in an error; shapes that differ are an error unless `skip_mismatched`.
    """
    content, name = read_saved(source, which)
    return _load(model, find_weights(content, name, part), name, strict, skip_mismatched)


def export(
    source: StrPath | Checkpoint, out: StrPath, *, which: str = "latest", part: str | None = None
) -> None:
    """Write the weights that `load_weights` would choose as a bare state dict, for `torch.load`."""
    content, name = read_saved(source, which)
    weights = find_weights(content, name, part)
    keys = _core.unwrap_keys(list(weights))
    if len(set(keys)) < len(keys):
        raise InvalidInput(f"{name}: some keys collide once their wrappers' prefixes are gone")
    state = dict(zip(keys, map(_tensor, weights.values()), strict=True))
    path = Path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
