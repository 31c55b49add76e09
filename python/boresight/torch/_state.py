"""Saving and restoring all that an exact resume needs."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from boresight._core import Due
from boresight._resume import first_rank_state, fitting, note_on_all_ranks, restore_rank
from boresight._run import Run
from boresight._saved.checkpoint import Checkpoint
from boresight._saved.tree import describe_part
from boresight.torch._batches import Batches
from boresight.torch._ema import Ema
from boresight.torch._modules import (
    comm_hooks,
    device_of,
    find_ddp,
    mean_in_rank_order,
    plain_state,
    unwrap,
)
from boresight.torch._random import random_state, set_random_state
from boresight.torch._settings import constructed, restore_optimizer, settings_of
from boresight.torch._sharded import (
    gather_model,
    gather_optimizer,
    is_sharded,
    is_spread,
    refuse_old_fsdp,
)
from boresight.torch._weights import load_whole


def module_of(part: Any) -> Any:
    """The bare network of a part, or None."""
    module = part.module if isinstance(part, Ema) else part
    return unwrap(module) if isinstance(module, torch.nn.Module) else None


def is_optimizer(part: Any) -> bool:
    return isinstance(part, torch.optim.Optimizer)


def schedulers_of(optimizer: Any, parts: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: part
        for name, part in parts.items()
        if getattr(part, "optimizer", None) is optimizer
        and hasattr(part, "step")
        and not hasattr(part, "zero_grad")  # That would be a wrapper of the optimizer.
    }


def _devices(parts: Mapping[str, Any]) -> list[Any]:
    modules = [module for module in map(module_of, parts.values()) if module is not None]
    return list(dict.fromkeys(map(device_of, modules)))


def _arithmetic() -> dict[str, Any]:
    """What changes how sums are rounded."""
    return {
        "PyTorch's version": str(torch.__version__),
        "the number of threads": torch.get_num_threads(),
        "the CPU's instruction set": torch.backends.cpu.get_cpu_capability(),
    }


def _gathered(part: Any, rank: int) -> Any:
    """What rank 0 saves for a part. All ranks must call it."""
    if is_optimizer(part):
        return gather_optimizer(part, rank)
    if (module := module_of(part)) is None:
        return part
    refuse_old_fsdp(module)
    if not isinstance(part, Ema):
        return gather_model(module) if is_sharded(module) else plain_state(module)
    if not is_sharded(module):
        return part
    state = part.state_dict().items()
    return {key: one.full_tensor().cpu() if is_spread(one) else one for key, one in state}


def require_savable(parts: Mapping[str, Any], rank: int) -> None:
    """Raise now what `save_state` would raise later. All ranks must call it."""
    for name, part in parts.items():
        state = _gathered(part, rank)
        if rank == 0:
            describe_part(name, state)


def save_state(
    run: Run, parts: Mapping[str, Any], batches: Batches | None = None, *, check_finite: bool = True
) -> Due:
    """`run.save`, with models unwrapped, with sharded models and optimizers gathered, and with each
    rank's random state and data order."""
    optimizers = {name: part for name, part in parts.items() if is_optimizer(part)}
    own = {
        "version": 1,
        "random": random_state(_devices(parts)),
        "data": None if batches is None else batches.state_dict(),
        "arithmetic": _arithmetic(),
        "settings": {name: constructed.get(part) for name, part in optimizers.items()},
    }
    states = {name: _gathered(part, run.communicator.rank) for name, part in parts.items()}
    return run.save(states, json.dumps(own).encode(), check_finite=check_finite)


def restore_state(run: Run, parts: Mapping[str, Any], batches: Batches | None = None) -> bool:
    """Undo `save_state`, if the run was resumed. Parts without `load_state_dict` are left alone.

    Call it last before the loop, for it sets the random state. A learning rate or another setting
    of an optimizer or a scheduler that you have changed since the checkpoint keeps its new value.
    """
    checkpoint = run.resumed
    if checkpoint is None:
        for optimizer in filter(is_optimizer, parts.values()):
            constructed[optimizer] = settings_of(optimizer, schedulers_of(optimizer, parts))
        return False
    reasons = list(_load_parts(checkpoint, parts))
    if run.rank_state:
        own = json.loads(run.rank_state)
        reasons += restore_rank(own, batches, _arithmetic())
        set_random_state(own["random"], _devices(parts))
    elif not run.inexact:  # Otherwise it is a new rank, which has been reported.
        reasons.append("the checkpoint has no random state")
    note_on_all_ranks(run, reasons)
    return True


def _load_parts(checkpoint: Checkpoint, parts: Mapping[str, Any]) -> Iterator[str]:
    """Yields each reason why the resume is not exact."""
    settings = first_rank_state(checkpoint).get("settings", {})
    attached = {name: schedulers_of(one, parts) for name, one in parts.items() if is_optimizer(one)}
    for name, part in parts.items():
        if isinstance(part, torch.nn.Module):
            load_whole(part, checkpoint._stored(name), f"{checkpoint.path}: the part {name!r}")
            yield from _doubts_about(part)
        elif name in attached:
            state, saved = checkpoint.load(name), {k: checkpoint.load(k) for k in attached[name]}
            with fitting(checkpoint, name):
                news = restore_optimizer(part, attached[name], state, saved, settings.get(name))
            if news:
                yield f"in {name!r}, {news}"
        elif hasattr(part, "load_state_dict") and not any(name in one for one in attached.values()):
            state = checkpoint.load(name)
            with fitting(checkpoint, name):
                part.load_state_dict(state)


def _doubts_about(model: Any) -> Iterator[str]:
    on_cpu, wrapper = device_of(model).type == "cpu", find_ddp(model)
    if not on_cpu:
        yield "on an accelerator, kernels and reductions may round differently"
    if wrapper is None:
        return
    if on_cpu and wrapper.process_group.size() > 2 and comm_hooks(wrapper) != [mean_in_rank_order]:
        yield "DDP's order of summing changes; wrap with boresight.torch.data_parallel alone"
    if list(model.buffers()) and not wrapper.will_sync_module_buffers():
        yield "DDP does not broadcast buffers, and only rank 0's were saved"
