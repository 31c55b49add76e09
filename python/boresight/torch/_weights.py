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
    if strict and (missing or unexpected):
        raise InvalidInput(f"{source} does not fit the model:{skipped}")
    # All are read, and so checked, before the model changes.
    state.update({name: _tensor(weights[key]) for key, name in pairs})
    model.load_state_dict(state)
    if skipped:
        warnings.warn(f"{source}: these were not loaded:{skipped}", stacklevel=3)
    return LoadReport([name for _, name in pairs], missing, unexpected, mismatched)


def load_whole(model: Any, weights: Mapping[str, Any], source: str) -> None:
    if weights or model.state_dict():
        _load(model, weights, source, strict=True, skip_mismatched=None)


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
    file itself. Wrappers' prefixes do not matter. Keys that only one side has are listed in a
    warning, or with `strict` in an error; shapes that differ are an error unless `skip_mismatched`.
    """
    content, name = read_saved(source, which)
    return _load(model, find_weights(content, name, part), name, strict, skip_mismatched)


@dataclass(frozen=True)
class CarriedOn:
    """`epoch` counts finished epochs. Whatever the file lacks is None."""

    epoch: int | None
    step: int | None
    loss: float | None
    restored: list[str]


def _first(content: Any, *keys: str) -> Any:
    """The first of `keys` that is there, also under MMEngine's "meta"."""
    for place in (content, content.get("meta")):
        for key in keys:
            if isinstance(place, Mapping) and (value := place.get(key)) is not None:
                return value[0] if isinstance(value, list) and len(value) == 1 else value
    return None


def _number(value: Any) -> Any:
    if isinstance(value, StoredTensor) and value.shape in ((), (1,)):
        return value.numpy().item()
    return value if isinstance(value, int | float) else None


def carry_on(
    source: StrPath | Checkpoint,
    model: Any,
    optimizer: Any = None,
    scheduler: Any = None,
    scaler: Any = None,
    *,
    part: str | None = None,
) -> CarriedOn:
    """Restore a model and, where the file has them, the others, from another tool's checkpoint."""
    content, name = read_saved(source)
    if part is None and isinstance(content, Mapping) and "scored" in content:
        part = "model"  # The optimizer's state belongs to the raw weights.
    _load(model, find_weights(content, name, part), name, strict=True, skip_mismatched=False)
    done = ["model"]
    for label, target, keys in [
        ("optimizer", optimizer, ("optimizer", "optim", "opt", "optimizer_states")),
        ("scheduler", scheduler, ("scheduler", "lr_scheduler", "lr_schedulers")),
        ("scaler", scaler, ("scaler", "amp_scaler", "grad_scaler")),
    ]:
        if target is None:
            continue
        state = _first(
            content, *(key + end for key in keys for end in ("", "_state_dict", "_state"))
        )
        if not isinstance(state, Mapping) or not state:
            warnings.warn(f"{name} has no {label} state, so the {label} starts anew", stacklevel=2)
            continue
        try:
            target.load_state_dict(restored(state))
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidInput(f"{name}: its {label} state does not fit yours: {error}") from error
        done.append(label)

    epoch = _number(_first(content, "epoch", "start_epoch"))
    # Lightning and Ultralytics store the last epoch's index, where most tools store a count.
    if epoch is not None and ("pytorch-lightning_version" in content or "train_args" in content):
        epoch += 1
    step = _number(_first(content, "global_step", "step", "iteration", "iter"))
    counts = [int(n) if n is not None and 0 <= n < 2**62 else None for n in (epoch, step)]
    return CarriedOn(counts[0], counts[1], _number(_first(content, "loss", "train_loss")), done)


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
