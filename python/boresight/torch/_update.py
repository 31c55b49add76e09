"""One update of the weights, from one or more batches."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from boresight._errors import InvalidInput
from boresight._run import Run
from boresight.torch._distributed import is_distributed
from boresight.torch._modules import data_parallel, device_of, find_ddp
from boresight.torch._sharded import is_sharded, is_spread, parameters_of, whole
from boresight.torch._to_device import to_device


class _Companions(torch.nn.Module):
    """The trained tensors outside the model, as a module whose forward pass is the whole step.

    The user's `step` calls its other networks directly, and so would bypass a DDP wrapper around
    each. Under this one it may call them in any way, any number of times, or not at all.
    """

    def __init__(self, parameters: Sequence[Any], buffers: Sequence[Any]) -> None:
        super().__init__()
        self.trained = torch.nn.ParameterList(parameters)
        # DDP never ends a step in which none is used, and warns of one in which all are.
        self.always_used = torch.nn.Parameter(parameters[0].new_zeros(()))
        self.never_used = torch.nn.Parameter(parameters[0].new_zeros(()))
        for number, buffer in enumerate(buffers):
            self.register_buffer(f"buffer_{number}", buffer)

    def forward(self, step: Callable[[], Any]) -> Any:
        loss = step()
        return loss + self.always_used.to(loss) * 0


def _wrap_companions(networks: Sequence[Any], optimizers: Sequence[Any]) -> Any:
    """A DDP wrapper for whatever is trained but has none and is not sharded, or None."""
    served = [one for one in networks if find_ddp(one) is not None or is_sharded(one)]
    taken = {id(tensor) for one in served for tensor in (*one.parameters(), *one.buffers())}

    def rest(tensors: Any) -> list[Any]:
        unique = {id(one): one for one in tensors if id(one) not in taken and not is_spread(one)}
        return list(unique.values())

    parameters = rest(one for optimizer in optimizers for one in parameters_of(optimizer))
    parameters = [one for one in parameters if isinstance(one, torch.nn.Parameter)]
    if not is_distributed() or not any(one.requires_grad for one in parameters):
        return None
    buffers = rest(one for network in networks for one in network.buffers())
    return data_parallel(_Companions(parameters, buffers), find_unused_parameters=True)


class Update:
    """`networks` are the trained ones beside `model`."""

    def __init__(
        self,
        model: Any,
        networks: Sequence[Any],
        optimizers: Sequence[Any],
        step: Callable[[Any, Any], Any],
        precision: Any,
        clip_norm: float | None,
    ) -> None:
        if precision not in (None, torch.float32, torch.float16, torch.bfloat16):
            raise InvalidInput(f"precision is {precision!r}; give torch.float16 or torch.bfloat16")
        self._model, self._optimizers, self._step = model, optimizers, step
        self._precision = None if precision is torch.float32 else precision
        self._clip_norm = clip_norm
        self._device = device_of(model)
        self.scaler = torch.amp.GradScaler(self._device.type, enabled=precision is torch.float16)
        wrapped = [data_parallel(one) for one in networks if find_ddp(one) is not None]
        self._companions = _wrap_companions([model, *networks], optimizers)
        wrappers = map(find_ddp, [model, *wrapped, self._companions])
        self._wrappers = [wrapper for wrapper in wrappers if wrapper is not None]

    def __call__(self, batches: Sequence[tuple[Any, int]]) -> dict[str, Any]:
        """Returns the losses' means over the batches' samples, still on the model's device."""
        total = sum(samples for _, samples in batches)
        means: dict[str, Any] = {}
        for number, (batch, samples) in enumerate(batches, 1):
            share = samples / total if total else 1 / len(batches)
            with contextlib.ExitStack() as scope:
                for wrapper in self._wrappers if number < len(batches) else ():
                    scope.enter_context(wrapper.no_sync())
                losses: dict[str, Any] = {}
                forward = functools.partial(self._forward, batch, losses)
                loss = forward() if self._companions is None else self._companions(forward)
                self.scaler.scale(loss * share).backward()
            for name, value in losses.items():
                value = whole(value.detach()).float() if torch.is_tensor(value) else value
                means[name] = means.get(name, 0) + value * share
        for optimizer in self._optimizers:
            self._apply(optimizer)
        self.scaler.update()
        return means

    def _forward(self, batch: Any, losses: dict[str, Any]) -> Any:
        with torch.autocast(self._device.type, self._precision, self._precision is not None):
            losses.update(_named(self._step(self._model, to_device(batch, self._device))))
        return losses["loss"]

    def _apply(self, optimizer: Any) -> None:
        scaled = self.scaler.is_enabled()
        if scaled and all(one.grad is None for one in parameters_of(optimizer)):
            return  # Its network took no part in this step, which the scaler would refuse.
        if self._clip_norm is not None:
            self.scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(parameters_of(optimizer), self._clip_norm)
        self.scaler.step(optimizer)
        optimizer.zero_grad()


def _named(result: Any) -> dict[str, Any]:
    if torch.is_tensor(result):
        return {"loss": result}
    if not isinstance(result, Mapping) or not result:
        raise InvalidInput(f"step returned {result!r:.80}; return the loss, or a dict of losses")
    return {"loss": result["loss"] if "loss" in result else sum(result.values()), **result}


def learning_rates(optimizers: Sequence[Any]) -> dict[str, Any]:
    """Each optimizer's first rate, as "lr", "lr/optimizer_2" and so on. The groups that differ from
    it follow, by name or by number."""
    named: dict[str, float] = {}
    for place, optimizer in enumerate(optimizers):
        stem = f"lr/optimizer_{place + 1}" if place else "lr"
        own: dict[str, float] = {}
        for number, group in enumerate(optimizer.param_groups):
            if (rate := float(group["lr"])) not in own.values():
                own[f"{stem}/{group.get('name', number)}" if own else stem] = rate
        named |= own
    return named


class LateValues:
    """Leaves losses on an accelerator until the run reads its means: each copy makes it wait."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: list[tuple[dict[str, Any], int]] = []

    def hold(self, values: Mapping[str, Any], samples: int) -> dict[str, Any]:
        """Returns those of `values` that can be read at no cost."""
        late = {name: one for name, one in values.items() if self._is_remote(one)}
        if late:
            if not self._held:
                self._run.defer(self._collect)
            self._held.append(({name: one.detach() for name, one in late.items()}, samples))
        return {name: one for name, one in values.items() if name not in late}

    @staticmethod
    def _is_remote(value: Any) -> bool:
        return bool(torch.is_tensor(value) and value.device.type != "cpu")

    def _collect(self) -> None:
        held, self._held = self._held, []
        tensors = [one.float().reshape(-1) for values, _ in held for one in values.values()]
        joined = torch.cat([one.to(tensors[0].device) for one in tensors]).cpu()
        pieces = iter(joined.split([len(one) for one in tensors]))
        for values, samples in held:
            self._run.observe({name: next(pieces) for name in values}, samples)
