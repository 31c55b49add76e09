"""Models inside DataParallel, DDP and torch.compile, and models on several ranks."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DataParallel, DistributedDataParallel

from boresight.torch._distributed import backends, is_distributed, kept
from boresight.torch._sharded import is_sharded, is_spread, refuse_old_fsdp, reshard


def _wrapped_as(module: Any) -> str | None:
    if isinstance(module, DataParallel | DistributedDataParallel):
        return "module"
    return "_orig_mod" if "_orig_mod" in getattr(module, "_modules", ()) else None


def layers_of(model: Any) -> Iterator[Any]:
    """The model, then each one inside its wrappers."""
    yield model
    if name := _wrapped_as(model):
        yield from layers_of(getattr(model, name))


def unwrap(model: Any) -> Any:
    """The model inside any nesting of DataParallel, DistributedDataParallel and torch.compile."""
    return list(layers_of(model))[-1]


def plain_state(model: Any, keep_vars: bool = False) -> dict[str, Any]:
    """The state dict as it would be if neither the model nor any part of it were wrapped."""
    model = unwrap(model)
    state = dict(model.state_dict(keep_vars=True) if keep_vars else model.state_dict())
    for path, module in reversed(list(model.named_modules(remove_duplicate=False))):
        if name := _wrapped_as(module):
            old, new = f"{path}.{name}.", f"{path}."
            state = {new + k[len(old) :] if k.startswith(old) else k: v for k, v in state.items()}
    return state


def device_of(model: Any) -> Any:
    first = next(itertools.chain(model.parameters(), model.buffers()), None)
    return torch.device("cpu") if first is None else first.device


@contextlib.contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """No gradients, and eval mode. Each layer gets its own mode back: some may be frozen."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(modes[0][1])  # Some layers, such as LoRA's, do more than set the flag.
        for module, training in modes:
            module.training = training
        reshard(model)


def copy_from_first_rank(model: Any, parameters: bool = False) -> None:
    """Give every rank rank 0's buffers, such as BatchNorm's statistics."""
    if not is_distributed():
        return
    carried = backends()  # NCCL alone carries no tensor of the CPU's.
    for tensor in itertools.chain(model.buffers(), model.parameters() if parameters else ()):
        if is_spread(tensor):
            continue
        moved = tensor.detach()
        if moved.device.type not in carried:
            moved = moved.to(next(iter(carried)))
        dense = moved.contiguous()
        kept(dist.broadcast(dense, 0, async_op=True)).wait()
        if dense.data_ptr() != tensor.data_ptr():
            tensor.detach().copy_(dense)


def mean_in_rank_order(group: Any, bucket: Any) -> Any:
    """Gloo sums each element in an order that depends on its place in the bucket, and DDP lays its
    buckets out anew after a process's first step. So a resumed run would round differently."""
    flat, size = bucket.buffer(), dist.get_world_size(group)
    padded = torch.nn.functional.pad(flat / size, (0, -len(flat) % size))
    shares = torch.empty_like(padded)
    kept(dist.all_to_all_single(shares, padded, group=group, async_op=True)).wait()
    total, *others = shares.view(size, -1)
    for share in others:
        total += share
    kept(dist.all_gather(list(padded.view(size, -1)), total, group=group, async_op=True)).wait()
    done = torch.futures.Future()
    done.set_result(flat.copy_(padded[: len(flat)]))
    return done


# DDP refuses a hook that is annotated with other types than its own.
mean_in_rank_order.__annotations__ = {}


def data_parallel(model: Any, **options: Any) -> Any:
    """`model` under DistributedDataParallel with `options`, set up so that a resume is exact on
    the CPU. A model that is wrapped already is only set up, and nothing changes with one rank,
    or for a model that is sharded."""
    refuse_old_fsdp(model)
    if not is_distributed() or is_sharded(model):
        return model
    wrapper = find_ddp(model)
    device = device_of(model)
    if wrapper is None:
        devices = None if device.type == "cpu" else [device]
        model = wrapper = DistributedDataParallel(model, **{"device_ids": devices} | options)
    if device.type == "cpu" and dist.get_world_size() > 2 and not comm_hooks(wrapper):
        wrapper.register_comm_hook(wrapper.process_group, mean_in_rank_order)
    return model


def find_ddp(model: Any) -> Any:
    return next((one for one in layers_of(model) if isinstance(one, DistributedDataParallel)), None)


def comm_hooks(wrapper: Any) -> list[Any]:
    return [hook for hook, _ in wrapper._comm_hooks]
