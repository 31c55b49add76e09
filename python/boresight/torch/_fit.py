"""A training loop over Run."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from boresight._core import Event, Schedule
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight._saved.checkpoint import StrPath
from boresight.torch._batches import Batches
from boresight.torch._distributed import is_distributed
from boresight.torch._ema import Ema
from boresight.torch._evaluation import Evaluation
from boresight.torch._modules import (
    copy_from_first_rank,
    data_parallel,
    device_of,
    evaluating,
    unwrap,
)
from boresight.torch._random import random_state_kept
from boresight.torch._scheduler import Scheduler
from boresight.torch._state import restore_state, save_state
from boresight.torch._update import LateValues, Update, learning_rates
from boresight.torch._weights import carry_on


def empty_cuda_cache(event: Event) -> None:
    """A hook that frees PyTorch's cached GPU memory before and after each epoch, in any mode."""
    if event.kind in ("epoch_begin", "epoch_end"):
        torch.cuda.empty_cache()


def fit(
    run: Run,
    model: Any,
    optimizer: Any,
    loader: Iterable[Any],
    step: Callable[[Any, Any], Any],
    *,
    evaluate: Evaluation | Callable[[Any], Any] | None = None,
    scheduler: Any = None,
    schedule_by: str = "step",
    ema: Ema | None = None,
    parts: Mapping[str, Any] | None = None,
    scored: str | None = None,
    values: Mapping[str, Any] | None = None,
    accumulate: int = 1,
    precision: Any = None,
    clip_norm: float | None = None,
    start_from: StrPath | None = None,
    check_finite: bool = True,
) -> None:
    """Train until `run` says stop, resuming if its folder has a checkpoint.

    `step(model, batch)` returns the loss, or a dict of values in which "loss" is by default their
    sum. `evaluate` is an Evaluation, or a function from a model to what `Run.report` takes. It gets
    the part named `scored`: by default "ema" if there is one, else "model". `parts` are further
    objects to save and restore, such as a teacher; each Ema among them follows the model.
    docs/training.md describes the rest.
    """
    if accumulate < 1 or schedule_by not in ("step", "epoch"):
        raise InvalidInput('accumulate counts from 1, and schedule_by is "step" or "epoch"')
    if is_distributed() and run.communicator.size == 1:
        raise InvalidInput("there are several ranks; give the Run communicator=init_distributed()")
    if isinstance(scheduler, Schedule | Sequence):
        scheduler = Scheduler(optimizer, scheduler)
    follows_score = type(scheduler).__name__ == "ReduceLROnPlateau"
    schedule_by = "score" if follows_score else schedule_by if scheduler is not None else "never"
    scored = scored or ("model" if ema is None else "ema")
    batches, late = Batches(loader), LateValues(run)
    steps = -(-len(batches) // accumulate)

    with run:
        model = data_parallel(model)
        update = Update(model, optimizer, step, precision, clip_norm)
        scaler = update.scaler if update.scaler.is_enabled() else None
        state = {"model": model, "optimizer": optimizer, "scheduler": scheduler, "scaler": scaler}
        state = _named_parts(state | {"ema": ema}, parts or {}, scored)
        state["values"] = {**(values or {}), "scored": scored}
        modules = [one for one in map(_module_of, state.values()) if one is not None]
        if restore_state(run, state, batches):
            optimizer._opt_called = True  # Or an epoch's scheduler would warn that it came first.
        else:
            if start_from is not None:
                _start_from(start_from, run, state, steps, schedule_by)
            for module in modules:
                copy_from_first_rank(module, parameters=True)
        _check_shards(run, batches)
        if not model.training:
            model.train()
        optimizer.zero_grad()

        def stops() -> bool:
            """Do all that is due. Saving comes first, so that a failed evaluation loses nothing."""
            while (due := run.due).evaluate or due.save:
                if due.evaluate and evaluate is None:
                    run.report(None)
                elif due.save:
                    save_state(run, state, batches, check_finite=check_finite)
                elif (
                    _evaluate(evaluate, state[scored], run)
                    and follows_score
                    and run.score is not None
                ):
                    scheduler.step(run.score)
            return due.stop

        def train_epoch() -> None:
            run.begin_epoch(steps)
            source = batches.epoch(run.progress.epoch, run.progress.step_in_epoch * accumulate)
            while group := list(itertools.islice(source, accumulate)):
                run.begin_step()
                rates, samples = learning_rates(optimizer), sum(count for _, count in group)
                losses = update(group)
                for part in state.values():
                    if isinstance(part, Ema):
                        part.update(model)
                if schedule_by == "step":
                    scheduler.step()
                if run.step(late.hold(losses, samples) | rates, samples) and stops():
                    return
            if run.progress.step_in_epoch == 0:
                raise InvalidInput(f"the loader gave no batch in epoch {run.progress.epoch}")
            if schedule_by == "epoch":
                scheduler.step()
            run.end_epoch()

        while not stops():
            train_epoch()
        for module in modules:
            copy_from_first_rank(module)  # All ranks end with the model that was saved.


def _module_of(part: Any) -> Any:
    module = part.module if isinstance(part, Ema) else part
    return unwrap(module) if isinstance(module, torch.nn.Module) else None


def _named_parts(own: dict[str, Any], more: Mapping[str, Any], scored: str) -> dict[str, Any]:
    state = {name: part for name, part in own.items() if part is not None}
    for name, part in more.items():
        if name in (*state, "values", "run", "ranks"):
            raise InvalidInput(f"the part name {name!r} is taken; choose another")
        if not hasattr(part, "load_state_dict"):
            raise InvalidInput(
                f"the part {name!r} has no load_state_dict; put plain data in values"
            )
        state[name] = part
    if _module_of(state.get(scored)) is None:
        models = [name for name, part in state.items() if _module_of(part) is not None]
        raise InvalidInput(f"scored is {scored!r}; choose from {', '.join(models)}")
    return state


def _start_from(path: StrPath, run: Run, state: dict[str, Any], steps: int, by: str) -> None:
    scheduler = state.get("scheduler")
    is_ours = isinstance(scheduler, Scheduler)  # It needs only the count.
    found = carry_on(
        path,
        state["model"],
        state["optimizer"],
        None if is_ours else scheduler,
        state.get("scaler"),
    )
    epoch = found.epoch or 0
    run.skip_to(epoch, epoch * steps if found.step is None else found.step)
    if isinstance(scheduler, Scheduler):
        scheduler.load_state_dict({"last_epoch": epoch if by == "epoch" else run.progress.step})
    for part in state.values():
        if isinstance(part, Ema):
            part.module.load_state_dict(unwrap(state["model"]).state_dict())
    loss = "" if found.loss is None else f" with loss {found.loss:.4g}"
    run.note_inexact(f"{path}, from epoch {epoch}{loss}, has no random state or data position")


def _check_shards(run: Run, batches: Batches) -> None:
    if run.communicator.size == 1:
        return
    mine = json.dumps([len(batches), batches._fingerprint(run.progress.epoch)]).encode()
    lengths, orders = zip(*map(json.loads, run.communicator.all_gather(mine)), strict=True)
    if len(set(lengths)) > 1:
        raise InvalidInput(
            f"the ranks have {list(lengths)} batches, so some would wait for ever; "
            "use boresight.DistributedSampler"
        )
    if len(set(orders)) == 1 and orders[0] is not None:
        run.warn("all ranks train on the same samples; use boresight.DistributedSampler")


def _evaluate(evaluate: Any, part: Any, run: Run) -> bool:
    """False if the run was interrupted first."""
    model = _module_of(part)
    if isinstance(evaluate, Evaluation):
        return evaluate(model, run) is not None
    copy_from_first_rank(model)
    run.begin_evaluation()
    with evaluating(model), random_state_kept(device_of(model)):
        scores = evaluate(model)
    if complete := run.end_evaluation():
        run.report(scores)
    return complete
