"""Saving and restoring all that an exact resume needs."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import paddle
from paddle.optimizer import Optimizer

from boresight._core import Due
from boresight._errors import InvalidInput
from boresight._resume import first_rank_state, fitting, note_on_all_ranks, restore_rank
from boresight._run import Run
from boresight._saved.checkpoint import Checkpoint
from boresight.paddle._batches import Batches
from boresight.paddle._optimizers import describe, note_settings, restore_optimizer
from boresight.paddle._random import random_state, set_random_state
from boresight.paddle._statistics import own_statistics, set_own_statistics
from boresight.paddle._weights import load_into, unwrap


def _arithmetic() -> dict[str, Any]:
    """What changes how sums are rounded."""
    return {
        "Paddle's version": paddle.__version__,
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS"),
    }


def _optimizers(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if isinstance(part, Optimizer)}


def save_state(
    run: Run, parts: Mapping[str, Any], batches: Batches | None = None, *, check_finite: bool = True
) -> Due:
    """`run.save`, with each rank's random state, data order and BatchNorm statistics."""
    own = {
        "version": 1,
        "random": random_state(),
        "data": None if batches is None else batches.state_dict(),
        "arithmetic": _arithmetic(),
        "statistics": own_statistics(parts, run.communicator),
        "optimizers": {name: describe(one) for name, one in _optimizers(parts).items()},
    }
    states = {name: unwrap(part) for name, part in parts.items()}
    return run.save(states, json.dumps(own).encode(), check_finite=check_finite)


def restore_state(run: Run, parts: Mapping[str, Any], batches: Batches | None = None) -> bool:
    """Undo `save_state`, if the run was resumed. Plain data among `parts` is left alone.

    Call it last before the loop, for it sets the random state. A learning rate or another setting
    of an optimizer or its scheduler that you have changed since the checkpoint keeps its new value.
    """
    for optimizer in _optimizers(parts).values():
        note_settings(optimizer)
    if run.resumed is None:
        return False
    own = json.loads(run.rank_state or "{}")
    if own and "paddle" not in own.get("random", ()):
        raise InvalidInput(f"{run.resumed.path} was not saved by boresight.paddle.save_state")
    reasons = list(_load_parts(run.resumed, parts))
    if own:
        reasons += restore_rank(own, batches, _arithmetic())
        set_own_statistics(parts, own["statistics"])
        set_random_state(own["random"])
    if paddle.get_device() != "cpu":
        reasons.append("on an accelerator, kernels and reductions may round differently")
    note_on_all_ranks(run, reasons)
    return True


def _load_parts(checkpoint: Checkpoint, parts: Mapping[str, Any]) -> Iterator[str]:
    """Yields each reason why the resume is not exact."""
    described = first_rank_state(checkpoint).get("optimizers", {})
    schedulers = [one._learning_rate for one in _optimizers(parts).values()]
    for name, part in parts.items():
        setter = getattr(part, "set_state_dict", None) or getattr(part, "load_state_dict", None)
        if setter is None or any(part is one for one in schedulers):
            continue  # An optimizer's state includes its scheduler's.
        if isinstance(part, paddle.nn.Layer):
            if (weights := checkpoint._stored(name)) or part.state_dict():
                load_into(part, weights, f"{checkpoint.path}: the part {name!r}", strict=True)
        elif isinstance(part, Optimizer):
            state = checkpoint.load(name)
            with fitting(checkpoint, name):
                news = restore_optimizer(part, state, described.get(name))
            if news:
                yield f"in {name!r}, {news}"
        else:
            state = checkpoint.load(name)
            with fitting(checkpoint, name):
                setter(state)
    for name in checkpoint.parts:
        if name not in (*parts, "run", "ranks"):
            yield f"the checkpoint's part {name!r} is no longer used"
