"""Restoring what an optimizer's own state leaves out, or ties to the process that saved it."""

import warnings
import weakref
from collections.abc import Mapping
from typing import Any

from paddle.optimizer.lr import LRScheduler, ReduceOnPlateau
from paddle.regularizer import WeightDecayRegularizer

# Each optimizer's settings as the user made it, before any step or restore changed them.
_as_made: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def _settings(owner: Any, prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {f"{prefix}class": type(owner).__name__}
    for key, value in vars(owner).items():
        name = prefix + key.lstrip("_")
        if isinstance(value, LRScheduler | WeightDecayRegularizer) or key == "_grad_clip":
            found |= _settings(value, f"{name}.") if value else {}
        elif isinstance(value, int | float):
            found[name] = repr(value)
        elif isinstance(value, list | tuple) and all(isinstance(n, int | float) for n in value):
            found[name] = repr(list(value))
    return found


def note_settings(optimizer: Any) -> None:
    _as_made.setdefault(optimizer, _settings(optimizer))


def _parameter_names(optimizer: Any) -> list[str]:
    groups = [
        one["params"] if isinstance(one, dict) else [one] for one in optimizer._parameter_list
    ]
    return [parameter.name for group in groups for parameter in group]


def describe(optimizer: Any) -> dict[str, Any]:
    """What `restore_optimizer` needs beside the state, as JSON can hold it."""
    return {
        "class": type(optimizer).__name__,
        "parameters": _parameter_names(optimizer),
        "rate": float(optimizer.get_lr()),
        "settings": _as_made.get(optimizer),
    }


def _renamed(state: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A moment is called PARAMETER_moment1_0, and Paddle names parameters by counting the layers
    that the process has made. So the names differ once another layer has been made first."""

    def rename(key: str) -> str:
        stem = key
        while stem and stem not in names:
            stem = stem.rpartition("_")[0]
        return names[stem] + key[len(stem) :] if stem else key

    renamed = {rename(key): value for key, value in state.items()}
    if masters := renamed.get("master_weights"):
        renamed["master_weights"] = {rename(key): one for key, one in masters.items()}
        for key, one in renamed["master_weights"].items():
            one.name = f"{key}_fp32_master_0"  # Its moments are found by this name.
    return renamed


def restore_optimizer(
    optimizer: Any, state: Mapping[str, Any], saved: Mapping[str, Any] | None
) -> str | None:
    """Returns which settings the user has changed, if any. Those keep their new values."""
    rate, now = optimizer._learning_rate, describe(optimizer)
    saved = saved or now | {"settings": None}
    if saved["class"] != now["class"]:
        raise ValueError(f"it was saved by {saved['class']}, and this is {now['class']}")
    if len(saved["parameters"]) != len(now["parameters"]):
        raise ValueError(
            f"it has {len(saved['parameters'])} parameters, and this optimizer has "
            f"{len(now['parameters'])}"
        )
    state = _renamed(state, dict(zip(saved["parameters"], now["parameters"], strict=True)))
    before = saved["settings"] or now["settings"]
    changed = sorted(
        key for key in before | now["settings"] if before.get(key) != now["settings"].get(key)
    )
    is_new_rate = any(key.startswith("learning_rate") for key in changed)
    steps = state.get("LR_Scheduler", {}).get("last_epoch", 0)
    if isinstance(rate, LRScheduler) and is_new_rate:
        state["LR_Scheduler"] = rate.state_dict()
    with warnings.catch_warnings():  # LinearWarmup says this of its own state.
        warnings.filterwarnings("ignore", "There are some unused values in state_dict")
        optimizer.set_state_dict(state)
    if not isinstance(rate, LRScheduler):
        if not is_new_rate:
            optimizer.set_lr(saved["rate"])  # What set_lr has done is not in the state.
    elif is_new_rate and not isinstance(rate, ReduceOnPlateau):
        for _ in range(steps - rate.last_epoch):
            rate.step()
    news = (
        f"{key} changed from {before.get(key)} to {now['settings'].get(key)}"
        for key in changed
        if not key.endswith("last_lr")
    )
    return ", ".join(news) or None
