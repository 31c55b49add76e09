"""Weights from any checkpoint into a model, and out to a plain .pth."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch

from boresight._files import replacing
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.contents import find_weights, read_saved
from boresight._saved.tensors import StoredTensor
from boresight._saved.tree import restored
from boresight._saved.weights import LoadReport, pair_weights, weights_to_export
from boresight.torch._modules import unwrap
from boresight.torch._sharded import is_sharded, scatter_model


def _tensor(value: Any) -> Any:
    return value.torch() if isinstance(value, StoredTensor) else restored(value)


def _load(
    model: Any, weights: Mapping[str, Any], source: str, strict: bool, skip_mismatched: bool | None
) -> LoadReport:
    """With `skip_mismatched` None, shapes are left to the model, which may resize its tensors."""
    model = unwrap(model)
    state = model.state_dict()
    paired, report, doubts = pair_weights(weights, state, source, strict, skip_mismatched, "torch")
    # All are read, and so checked, before the model changes.
    loaded = {name: _tensor(value) for name, value in paired.items()}
    if is_sharded(model):
        scatter_model(model, loaded)
    else:
        state.update(loaded)
        model.load_state_dict(state)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    return report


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
    weights = weights_to_export(source, which, part, "torch")
    state = {key: _tensor(value) for key, value in weights.items()}
    with replacing(out) as file:
        torch.save(state, file)
