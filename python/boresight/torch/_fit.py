"""A training loop over Run."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from boresight._core import Event
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight._saved.checkpoint import StrPath
from boresight._saved.tree import describe_part
from boresight.torch._batches import Batches
from boresight.torch._carry_on import start_run_from
from boresight.torch._distributed import is_distributed
from boresight.torch._ema import Ema
from boresight.torch._evaluation import Evaluation
from boresight.torch._modules import copy_from_first_rank, data_parallel, device_of, evaluating
from boresight.torch._parts import (
    IdleParts,
    ema_sources,
    named_parts,
    numbered,
    pair_schedulers,
    trained_networks,
    warn_of_unsaved,
)
from boresight.torch._random import random_state_kept
from boresight.torch._scheduler import follows_score
from boresight.torch._sharded import is_spread, parameters_of
from boresight.torch._state import module_of, require_savable, restore_state, save_state
from boresight.torch._update import LateValues, Update, learning_rates

_PATIENCE_WITH_IDLE_PARTS = 20  # Steps. A GAN may step one optimizer only now and then.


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
    sum. `optimizer` may be a list, and then so may `scheduler`. `evaluate` is an Evaluation, or a
    function from a model to what `Run.report` takes. It gets the part named `scored`: by default
    "ema" if there is one, else "model". `parts` are further objects to save and restore, such as a
    second network or a teacher. docs/training.md describes the rest.
    """
    if accumulate < 1 or schedule_by not in ("step", "epoch"):
        raise InvalidInput('accumulate counts from 1, and schedule_by is "step" or "epoch"')
    if is_distributed() and run.communicator.size == 1:
        raise InvalidInput("there are several ranks; give the Run communicator=init_distributed()")
    optimizers, schedulers = pair_schedulers(optimizer, scheduler)
    by_score = [one for one in schedulers if follows_score(one)]
    by_count = [one for one in schedulers if one is not None and not follows_score(one)]
    if by_score and evaluate is None:
        raise InvalidInput("ReduceLROnPlateau follows the score; give fit something to `evaluate`")
    parts, scored = parts or {}, scored or ("model" if ema is None else "ema")
    batches, late = Batches(loader), LateValues(run)
    steps = -(-len(batches) // accumulate)

    with run, contextlib.ExitStack() as scope:
        model, networks = data_parallel(model), trained_networks(parts, optimizers)
        update = Update(model, networks, optimizers, step, precision, clip_norm)
        named_optimizers = numbered("optimizer", optimizers)
        own = {"model": model, **named_optimizers, **numbered("scheduler", schedulers)}
        own |= {"scaler": update.scaler if update.scaler.is_enabled() else None, "ema": ema}
        state = named_parts(own, parts, scored)
        state["values"] = {**(values or {}), "scored": scored}
        require_savable(state, run.communicator.rank)
        warn_of_unsaved(run, state, named_optimizers)
        averages = ema_sources(run, state)
        modules = [one for one in map(module_of, state.values()) if one is not None]
        if not restore_state(run, state, batches):
            if start_from is not None:
                start_run_from(start_from, run, state, averages, steps, schedule_by)
            for module in modules:
                copy_from_first_rank(module, parameters=True)
        _check_shards(run, batches)
        for network in (model, *networks):
            if not network.training:
                network.train()
        for one in optimizers:
            one.zero_grad()
            one._opt_called = (
                True  # Or after a resume, an epoch's scheduler warns that it is first.
            )
        idle = scope.enter_context(contextlib.closing(IdleParts(run, parts, state)))
        began = run.progress

        def stops() -> bool:
            """Do all that is due. Saving comes first, so that a failed evaluation loses nothing."""
            while (due := run.due).evaluate or due.save:
                if due.evaluate and evaluate is None:
                    run.report(None)
                elif due.save:
                    save_state(run, state, batches, check_finite=check_finite)
                elif _evaluate(evaluate, state[scored], [model, *networks], run):
                    for one in by_score if run.score is not None else ():
                        one.step(run.score)
            return due.stop

        def train_epoch() -> None:
            run.begin_epoch(steps)
            source = batches.epoch(run.progress.epoch, run.progress.step_in_epoch * accumulate)
            while group := list(itertools.islice(source, accumulate)):
                run.begin_step()
                rates, samples = learning_rates(optimizers), sum(count for _, count in group)
                losses = update(group)
                for average, followed in averages:
                    average.update(followed)
                for one in by_count if schedule_by == "step" else ():
                    one.step()
                taken = run.progress.step - began.step + 1
                if taken == 1:
                    _require_savable_moments(named_optimizers)
                elif taken == _PATIENCE_WITH_IDLE_PARTS:
                    idle.check_optimizers()
                if run.step(late.hold(losses, samples) | rates, samples) and stops():
                    return
            if run.progress.step_in_epoch == 0:
                raise InvalidInput(f"the loader gave no batch in epoch {run.progress.epoch}")
            for one in by_count if schedule_by == "epoch" else ():
                one.step()
            run.end_epoch()
            if run.progress.epoch == began.epoch + 2:
                idle.check_schedulers()

        while not stops():
            train_epoch()
        if run.progress.step > began.step and not run.interrupted:
            idle.check_optimizers()
        for module in modules:
            copy_from_first_rank(module)  # All ranks end with the model that was saved.


def _require_savable_moments(optimizers: Mapping[str, Any]) -> None:
    """An optimizer has no state to check before its first step."""
    for name, optimizer in optimizers.items():
        inner = getattr(optimizer, "optim", optimizer)  # ZeRO's own share.
        if not any(map(is_spread, parameters_of(inner))):
            describe_part(name, inner)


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


def _evaluate(evaluate: Any, part: Any, trained: list[Any], run: Run) -> bool:
    """False if the run was interrupted first."""
    model = module_of(part)
    with contextlib.ExitStack() as scope:
        # An ensemble's score involves the other networks too.
        for network in trained if len(trained) > 1 else ():
            scope.enter_context(evaluating(network))
        for network in trained[1:]:
            copy_from_first_rank(network)
        if isinstance(evaluate, Evaluation):
            return evaluate(model, run) is not None
        copy_from_first_rank(model)
        run.begin_evaluation()
        with evaluating(model), random_state_kept(device_of(model)):
            scores = evaluate(model)
    if complete := run.end_evaluation():
        run.report(scores)
    return complete
