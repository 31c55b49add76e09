"""The networks, optimizers and schedulers that `fit` was given, by the names they are saved as."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from boresight._core import Schedule
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight.torch._ema import Ema
from boresight.torch._scheduler import Scheduler
from boresight.torch._settings import steps_taken
from boresight.torch._sharded import parameters_of
from boresight.torch._state import is_optimizer, module_of, schedulers_of


def numbered(kind: str, items: Sequence[Any]) -> dict[str, Any]:
    """As "optimizer", "optimizer_2" and so on."""
    names = [kind, *(f"{kind}_{number + 1}" for number in range(1, len(items)))]
    return {name: item for name, item in zip(names, items, strict=False) if item is not None}


def pair_schedulers(optimizer: Any, scheduler: Any) -> tuple[list[Any], list[Any]]:
    """From `fit`'s arguments: the optimizers, and each one's scheduler or None."""
    is_list = isinstance(optimizer, list | tuple)
    optimizers = list(optimizer) if is_list else [optimizer]
    if not optimizers or not all(hasattr(one, "param_groups") for one in optimizers):
        raise InvalidInput(f"optimizer is {optimizer!r:.80}; give an optimizer, or a list of them")
    owned = [{id(parameter) for parameter in parameters_of(one)} for one in optimizers]
    if sum(map(len, owned)) > len(set().union(*owned)):
        raise InvalidInput("two optimizers share a parameter, which would be stepped twice")
    if is_list and isinstance(scheduler, Sequence):
        given = list(scheduler)
    elif not is_list or scheduler is None or isinstance(scheduler, Schedule):
        given = [scheduler] * len(optimizers)
    else:
        given = [scheduler]
    if len(given) != len(optimizers):
        raise InvalidInput(
            f"give a scheduler, or None, for each of the {len(optimizers)} optimizers"
        )
    schedulers = []
    for own, one in zip(optimizers, given, strict=True):
        if isinstance(one, Sequence) and not all(isinstance(each, Schedule) for each in one):
            raise InvalidInput("give one scheduler to an optimizer; ChainedScheduler joins several")
        target = getattr(one, "optimizer", own)
        if is_optimizer(own) and target is not own and target is not getattr(own, "optimizer", own):
            raise InvalidInput("a scheduler was made for another optimizer than it is paired with")
        schedulers.append(Scheduler(own, one) if isinstance(one, Schedule | Sequence) else one)
    return optimizers, schedulers


def named_parts(own: dict[str, Any], more: Mapping[str, Any], scored: str) -> dict[str, Any]:
    state = {name: part for name, part in own.items() if part is not None}
    for name, part in more.items():
        if name in (*state, "values", "run", "ranks"):
            raise InvalidInput(f"the part name {name!r} is taken; choose another")
        if not hasattr(part, "load_state_dict"):
            raise InvalidInput(
                f"the part {name!r} has no load_state_dict; put plain data in values"
            )
        state[name] = part
    if module_of(state.get(scored)) is None:
        models = [name for name, part in state.items() if module_of(part) is not None]
        raise InvalidInput(f"scored is {scored!r}; choose from {', '.join(models)}")
    return state


def _parameter_ids(module: Any) -> set[int]:
    return {id(parameter) for parameter in module.parameters()}


def trained_networks(parts: Mapping[str, Any], optimizers: Sequence[Any]) -> list[Any]:
    """Those among `parts` that have a parameter in one of the optimizers."""
    trained = {id(one) for optimizer in optimizers for one in parameters_of(optimizer)}
    networks = [part for part in parts.values() if isinstance(part, torch.nn.Module)]
    return [network for network in networks if trained & _parameter_ids(network)]


def warn_of_unsaved(run: Run, state: Mapping[str, Any], optimizers: Mapping[str, Any]) -> None:
    modules = [module for module in map(module_of, state.values()) if module is not None]
    saved = set().union(*map(_parameter_ids, modules))
    for name, optimizer in optimizers.items():
        if loose := [one for one in parameters_of(optimizer) if id(one) not in saved]:
            run.warn(
                f"{name!r} has {len(loose)} parameters that are in no saved network, so a resume "
                "would lose them; pass their module in `parts`"
            )
    for name in run.resumed.parts if run.resumed else ():
        if name not in (*state, "run", "ranks"):
            run.note_inexact(f"the checkpoint's part {name!r} is no longer used, or saved")


def ema_sources(run: Run, state: Mapping[str, Any]) -> list[tuple[Ema, Any]]:
    """Each Ema, with the network that it follows."""
    known = {
        id(one) for part in filter(is_optimizer, state.values()) for one in parameters_of(part)
    }
    for module in map(module_of, state.values()):
        known |= set() if module is None else _parameter_ids(module)
    model, pairs = module_of(state["model"]), []
    for name, ema in state.items():
        if not isinstance(ema, Ema):
            continue
        shapes = [[one.shape for one in each.parameters()] for each in (ema.module, model)]
        is_idle_twin = not known & _parameter_ids(ema._source) and shapes[0] == shapes[1]
        if is_idle_twin:
            run.warn(
                f"the Ema {name!r} was made from a network that this run neither trains nor saves, "
                "so it follows the model. To follow that network, pass it in `parts`"
            )
        pairs.append((ema, model if is_idle_twin else ema._source))
    return pairs


class IdleParts:
    """An optimizer or a scheduler in `parts` is the user's to step. This notices if it never is."""

    def __init__(self, run: Run, parts: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        self._run = run
        self._optimizers = {name: part for name, part in parts.items() if is_optimizer(part)}
        self._hooks = [
            part.register_step_post_hook(lambda *_, name=name: self._optimizers.pop(name, None))
            for name, part in self._optimizers.items()
        ]
        self._schedulers = {
            name: (scheduler, steps_taken(scheduler.state_dict()))
            for optimizer in filter(is_optimizer, state.values())
            for name, scheduler in schedulers_of(optimizer, parts).items()
        }

    def check_optimizers(self) -> None:
        self._warn(list(self._optimizers), "the list of optimizers")
        self._optimizers.clear()
        self.close()

    def check_schedulers(self) -> None:
        watched, self._schedulers = self._schedulers.items(), {}
        idle = [
            k for k, (one, n) in watched if n is not None and n == steps_taken(one.state_dict())
        ]
        self._warn(idle, "`scheduler`")

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _warn(self, names: list[str], place: str) -> None:
        for name in names:
            self._run.warn(
                f"the part {name!r} has not been stepped: fit only saves and restores `parts`. "
                f"To have it stepped, pass it in {place}"
            )
