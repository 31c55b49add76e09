"""Saving and restoring all that an exact resume needs."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from boresight._core import Due
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight.torch._batches import Batches
from boresight.torch._modules import (
    comm_hooks,
    device_of,
    find_ddp,
    mean_in_rank_order,
    plain_state,
)
from boresight.torch._random import random_state, set_random_state
from boresight.torch._weights import load_whole


def _arithmetic() -> dict[str, Any]:
    """What changes how sums are rounded."""
    return {
        "PyTorch's version": str(torch.__version__),
        "the number of threads": torch.get_num_threads(),
        "the CPU's instruction set": torch.backends.cpu.get_cpu_capability(),
    }


def save_state(
    run: Run, parts: Mapping[str, Any], batches: Batches | None = None, *, check_finite: bool = True
) -> Due:
    """`run.save`, with models unwrapped and with each rank's random state and data order."""
    own = {
        "version": 1,
        "random": random_state(),
        "data": None if batches is None else batches.state_dict(),
        "arithmetic": _arithmetic(),
    }
    states = {
        name: plain_state(part) if isinstance(part, torch.nn.Module) else part
        for name, part in parts.items()
    }
    return run.save(states, json.dumps(own).encode(), check_finite=check_finite)


def restore_state(run: Run, parts: Mapping[str, Any], batches: Batches | None = None) -> bool:
    """Undo `save_state`, if the run was resumed. Parts without `load_state_dict` are left alone.

    Call it last before the loop, for it sets the random state.
    """
    checkpoint = run.resumed
    if checkpoint is None:
        return False
    reasons: list[str] = []
    for name, part in parts.items():
        if isinstance(part, torch.nn.Module):
            load_whole(part, checkpoint._stored(name), f"{checkpoint.path}: the part {name!r}")
            reasons += _doubts_about(part)
        elif hasattr(part, "load_state_dict"):
            state = checkpoint.load(name)
            try:
                part.load_state_dict(state)
            except (ValueError, KeyError) as error:
                message = f"{checkpoint.path}: the part {name!r} does not fit: {error}"
                raise InvalidInput(message) from error
    if run.rank_state:
        own = json.loads(run.rank_state)
        if batches is not None and own["data"] and (reason := batches._restore(own["data"])):
            reasons.append(reason)
        for name, now in _arithmetic().items():
            if (before := own["arithmetic"][name]) != now:
                reasons.append(f"{name} changed from {before} to {now}")
        set_random_state(own["random"])
    elif not run.inexact:  # Otherwise it is a new rank, which has been reported.
        reasons.append("the checkpoint has no random state")
    for gathered in run.communicator.all_gather(json.dumps(reasons).encode()):
        for reason in json.loads(gathered):
            run.note_inexact(reason)
    return True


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
