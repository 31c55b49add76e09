"""One update of the weights, from one or more batches."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from boresight._errors import InvalidInput
from boresight._run import Run
from boresight.torch._modules import device_of, find_ddp, to_device


class Update:
    def __init__(
        self,
        model: Any,
        optimizer: Any,
        step: Callable[[Any, Any], Any],
        precision: Any,
        clip_norm: float | None,
    ) -> None:
        if precision not in (None, torch.float32, torch.float16, torch.bfloat16):
            raise InvalidInput(f"precision is {precision!r}; give torch.float16 or torch.bfloat16")
        self._model, self._optimizer, self._step = model, optimizer, step
        self._precision = None if precision is torch.float32 else precision
        self._clip_norm = clip_norm
        self._device = device_of(model)
        self.scaler = torch.amp.GradScaler(self._device.type, enabled=precision is torch.float16)

    def __call__(self, batches: Sequence[tuple[Any, int]]) -> dict[str, Any]:
        """Returns the losses' means over the batches' samples, still on the model's device."""
        wrapper, total = find_ddp(self._model), sum(samples for _, samples in batches)
        means: dict[str, Any] = {}
        for number, (batch, samples) in enumerate(batches, 1):
            share = samples / total if total else 1 / len(batches)
            with (
                wrapper.no_sync() if wrapper and number < len(batches) else contextlib.nullcontext()
            ):
                with torch.autocast(
                    self._device.type, self._precision, self._precision is not None
                ):
                    losses = _named(self._step(self._model, to_device(batch, self._device)))
                self.scaler.scale(losses["loss"] * share).backward()
            for name, value in losses.items():
                value = value.detach().float() if torch.is_tensor(value) else value
                means[name] = means.get(name, 0) + value * share
        if self._clip_norm is not None:
            self.scaler.unscale_(self._optimizer)
            trained = [one for group in self._optimizer.param_groups for one in group["params"]]
            torch.nn.utils.clip_grad_norm_(trained, self._clip_norm)
        self.scaler.step(self._optimizer)
        self.scaler.update()
        self._optimizer.zero_grad()
        return means


def _named(result: Any) -> dict[str, Any]:
    if torch.is_tensor(result):
        return {"loss": result}
    if not isinstance(result, Mapping) or not result:
        raise InvalidInput(f"step returned {result!r:.80}; return the loss, or a dict of losses")
    return {"loss": result["loss"] if "loss" in result else sum(result.values()), **result}


def learning_rates(optimizer: Any) -> dict[str, Any]:
    """ "lr" is the first group's. Those that differ from it follow, by name or by number."""
    rates = [float(group["lr"]) for group in optimizer.param_groups]
    named = {"lr": rates[0]}
    for number, group in enumerate(optimizer.param_groups):
        if rates[number] not in named.values():
            named[f"lr/{group.get('name', number)}"] = rates[number]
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
        tensors = [one.float().reshape(()) for values, _ in held for one in values.values()]
        numbers = iter(torch.stack(tensors).tolist())
        for values, samples in held:
            self._run.observe({name: next(numbers) for name in values}, samples)
