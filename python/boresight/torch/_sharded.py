"""State that is spread over the ranks, by FSDP2 or by ZeRO.

It is saved whole, in the layout that it would have without sharding. So it has the same checksums
and atomic commit as any other state, and loads on any number of ranks.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import torch

from boresight._errors import InvalidInput


def is_spread(tensor: Any) -> bool:
    """Whether it is a DTensor."""
    return hasattr(tensor, "device_mesh")


def fsdp_modules(model: Any) -> list[Any]:
    return [module for module in model.modules() if hasattr(type(module), "_get_fsdp_state")]


def reshard(model: Any) -> None:
    """A forward pass with no backward pass leaves the root's parameters gathered."""
    for module in fsdp_modules(model):
        module.reshard()


def is_sharded(model: Any) -> bool:
    return bool(fsdp_modules(model)) or any(map(is_spread, model.parameters()))


def refuse_old_fsdp(model: Any) -> None:
    if any(type(module).__name__ == "FullyShardedDataParallel" for module in model.modules()):
        raise InvalidInput(
            "FullyShardedDataParallel's state cannot be saved; use FSDP2's fully_shard"
        )


def parameters_of(optimizer: Any) -> list[Any]:
    return list(itertools.chain.from_iterable(one["params"] for one in optimizer.param_groups))


def whole(tensor: Any) -> Any:
    """All ranks must call it."""
    return tensor.full_tensor() if is_spread(tensor) else tensor


def placed_like(tensor: Any, reference: Any) -> Any:
    """This rank's piece of a whole `tensor`, if `reference` is spread. All ranks must call it."""
    tensor = tensor.to(reference.device)
    if not is_spread(reference) or is_spread(tensor):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, reference.device_mesh, reference.placements)


def _state_dicts() -> Any:
    from torch.distributed.checkpoint import state_dict  # This takes a second.

    return state_dict


def _on_first_rank() -> Any:
    return _state_dicts().StateDictOptions(full_state_dict=True, cpu_offload=True)


def gather_model(model: Any) -> dict[str, Any]:
    """The whole state on rank 0. All ranks must call it."""
    return dict(_state_dicts().get_model_state_dict(model, options=_on_first_rank()))


def scatter_model(model: Any, weights: Mapping[str, Any]) -> None:
    """Load whole tensors, which every rank has."""
    reshard(model)
    options = _state_dicts().StateDictOptions(full_state_dict=True, strict=False)
    _state_dicts().set_model_state_dict(model, dict(weights), options=options)


def gather_optimizer(optimizer: Any, rank: int) -> Any:
    """Something that gives the whole state on rank 0. All ranks must call it."""
    if hasattr(optimizer, "consolidate_state_dict"):  # ZeRO
        optimizer.consolidate_state_dict(to=0)
        return optimizer
    parameters = parameters_of(optimizer)
    # Given an optimizer with no state, PyTorch would take a step to make some.
    if not any(map(is_spread, parameters)) or not optimizer.state:
        return optimizer
    # In this model each parameter's name is its number in the optimizer.
    numbered = torch.nn.ParameterList(parameters)
    state = _state_dicts().get_optimizer_state_dict(numbered, optimizer, options=_on_first_rank())
    if rank != 0:
        return {}
    return {
        "state": {int(name): one for name, one in state["state"].items()},
        "param_groups": [
            group | {"params": list(map(int, group["params"]))} for group in state["param_groups"]
        ],
    }


def load_optimizer(optimizer: Any, state: Mapping[str, Any]) -> None:
    """From the whole state, which every rank has.

    PyTorch's set_optimizer_state_dict would first take a step, which leaves a count of 1 on each
    parameter that has had no gradient yet.
    """
    state = {**state, "state": {key: dict(one or {}) for key, one in state["state"].items()}}
    numbers = (number for group in state["param_groups"] for number in group["params"])
    for number, parameter in zip(numbers, parameters_of(optimizer), strict=False):
        moments = state["state"].get(number, {}) if is_spread(parameter) else {}
        for name, value in moments.items():
            if torch.is_tensor(value) and value.shape == parameter.shape:
                moments[name] = placed_like(value, parameter)
    optimizer.load_state_dict(state)
