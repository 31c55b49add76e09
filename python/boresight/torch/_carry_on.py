"""Carrying training on from another tool's checkpoint."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from boresight._errors import InvalidInput
from boresight._run import Run
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.contents import find_weights, read_saved
from boresight._saved.tensors import StoredTensor
from boresight._saved.tree import restored
from boresight.torch._ema import Ema
from boresight.torch._modules import plain_state
from boresight.torch._scheduler import Scheduler, follows_score
from boresight.torch._settings import SCHEDULER_SETTINGS, base_rates, require_same_kind, steps_taken
from boresight.torch._sharded import load_optimizer, whole
from boresight.torch._weights import load_strictly

_STATE_KEYS = {
    "optimizer": ("optimizer", "optim", "opt", "optimizers", "optimizer_states"),
    "scheduler": ("scheduler", "lr_scheduler", "lr_schedulers", "param_schedulers", "LRScheduler"),
    "scaler": ("scaler", "amp_scaler", "grad_scaler", "loss_scaler", "MixedPrecision"),
}
# Where else state is kept: by MMEngine, and by Detectron2.
_PLACES = ("", "meta", "optimizer", "trainer", "trainer/_trainer", "trainer/hooks")


@dataclass(frozen=True)
class CarriedOn:
    """`epoch` and `step` count what is finished. Whatever the file lacks is None."""

    epoch: int | None
    step: int | None
    loss: float | None
    restored: list[str]


def _at(content: Any, path: str) -> Any:
    for key in filter(None, path.split("/")):
        content = content.get(key) if isinstance(content, Mapping) else None
    return content


def _number(content: Any, *paths: str) -> Any:
    for value in (_at(content, place + path) for place in ("", "meta/") for path in paths):
        if isinstance(value, StoredTensor) and value.shape in ((), (1,)):
            return value.numpy().item()
        if isinstance(value, int | float):
            return value
    return None


def _states(content: Any, label: str) -> list[Any]:
    """Those of the file's optimizers, schedulers or scalers."""
    needed = {"optimizer": "param_groups", "scaler": "scale"}.get(label)
    keys = [key + end for key in _STATE_KEYS[label] for end in ("", "_state_dict", "_state")]
    for place in (_at(content, path) for path in _PLACES):
        for value in (place.get(key) for key in keys if isinstance(place, Mapping)):
            states = list(value) if isinstance(value, list | tuple) else [value]
            # YOLOv5's "opt" is its command line.
            if states and all(
                isinstance(one, Mapping) and one and (not needed or needed in one) for one in states
            ):
                if "scored" in content:  # One of our own, where further ones are numbered.
                    states += [content[k] for k in sorted(content) if k.startswith(f"{label}_")]
                return states
    return []


def _finished_epochs(content: Any, name: str, is_index: bool | None) -> int | None:
    """Tools disagree on whether "epoch" counts the finished ones or is the last one's index."""
    epoch = _number(content, "epoch", "start_epoch")
    if epoch is None or not 0 <= epoch < 2**62:  # YOLO sets it to -1 when training is over.
        return None
    if is_index is not None:
        return int(epoch) + is_index
    loop = _at(content, "loops/fit_loop")  # Lightning's "epoch" is either, by when it was saved.
    if isinstance(loop, Mapping) and (counts := _at(loop, "epoch_progress/current")):
        is_over = _at(loop.get("epoch_loop.batch_progress"), "is_last_batch")
        return int(counts["ready"] if is_over else counts["processed"])
    if "scored" in content or "meta" in content or "start_epoch" in content:
        return int(epoch)  # Ours, OpenMMLab's and YOLOX's.
    # Ultralytics', YOLOv5's, Lightning's bare weights, and torchvision's, DETR's and timm's.
    marks = ("train_args", "best_fitness", "pytorch-lightning_version")
    if any(key in content for key in marks) or (
        "args" in content and ("lr_scheduler" in content or _number(content, "version") == 2)
    ):
        return int(epoch) + 1
    steps = [steps_taken(state) for state in _states(content, "scheduler")]
    if steps and steps[0] in (epoch, epoch + 1):
        return steps[0]
    warnings.warn(
        f"{name}: its epoch {epoch} is taken for the number of finished epochs. If it is the last "
        "one's index, that epoch is repeated; pass `epoch_is_index` to carry_on to settle it",
        stacklevel=4,
    )
    return int(epoch)


def _finished_steps(content: Any) -> int | None:
    step = _number(content, "global_step", "step", "iteration", "iter")
    if step is None or not 0 <= step < 2**62:
        return None
    # Detectron2's "iteration" is an index.
    steps = [steps_taken(state) for state in _states(content, "scheduler")]
    is_index = "iteration" in content and ("trainer" in content or steps[:1] == [step + 1])
    return int(step) + is_index


def _load_optimizer(optimizer: Any, state: Any, name: str) -> None:
    if not isinstance(optimizer, torch.optim.Optimizer):  # A wrapper, such as MMEngine's.
        optimizer.load_state_dict(state)
        return
    require_same_kind(optimizer, state)
    given = base_rates(optimizer.param_groups)
    load_optimizer(optimizer, state)
    if given != (rates := base_rates(optimizer.param_groups)):
        warnings.warn(
            f"{name}: its learning rate {rates} has replaced your {given}. To use yours, set it in "
            "the optimizer's param_groups afterwards, or load only the weights, with load_weights",
            stacklevel=5,
        )


def _load_scheduler(scheduler: Any, states: list[Any], name: str) -> bool:
    """`states` has several if the file chains them, as MMEngine does."""
    own = scheduler.state_dict()
    mine, theirs = ({k for k in one if k[0] != "_" and k != "verbose"} for one in (own, states[0]))
    if len(states) == 1 and mine == theirs:
        scheduler.load_state_dict(states[0])
        if keys := [k for k in SCHEDULER_SETTINGS if k in own and own[k] != states[0][k]]:
            warnings.warn(f"{name}: its scheduler's {keys} have replaced yours", stacklevel=5)
        return True
    # The file's scheduler is of another class, so only its count means anything to this one.
    counts = set(map(steps_taken, states))
    if len(counts) > 1 or None in counts or "last_epoch" not in own or follows_score(scheduler):
        warnings.warn(
            f"{name}: its scheduler is of another kind, so yours starts anew", stacklevel=5
        )
        return False
    scheduler.load_state_dict(own | {"last_epoch": counts.pop()})
    if not isinstance(scheduler, Scheduler):
        warnings.warn(
            f"{name}: its scheduler is of another kind, so yours takes only its count of steps",
            stacklevel=5,
        )
    return True


def _restore(label: str, target: Any, states: list[Any], name: str) -> bool:
    targets = list(target) if isinstance(target, list | tuple) else [target]
    if not states:
        warnings.warn(
            f"{name}: no {label} state was found, so the {label} starts anew", stacklevel=4
        )
        return False
    is_chain = label == "scheduler" and len(targets) == 1 and "last_step" in states[0]
    if len(states) != len(targets) and not is_chain:
        warnings.warn(
            f"{name} has {len(states)} {label}s for your {len(targets)}, so yours start anew; "
            "pass a list with one for each",
            stacklevel=4,
        )
        return False
    done = True
    try:
        for one, state in zip(targets, map(restored, states), strict=False):
            if label == "scheduler":
                done &= _load_scheduler(one, restored(states) if is_chain else [state], name)
            elif label == "optimizer":
                _load_optimizer(one, state, name)
            else:
                one.load_state_dict(state)
    except (ValueError, KeyError, TypeError) as error:
        raise InvalidInput(f"{name}: its {label} state does not fit yours: {error}") from error
    return done


def _carry_on(
    content: Any,
    name: str,
    model: Any,
    targets: dict[str, Any],
    part: str | None,
    index: bool | None,
) -> CarriedOn:
    if part is None and isinstance(content, Mapping) and "scored" in content:
        part = "model"  # The optimizer's state belongs to the raw weights.
    load_strictly(model, find_weights(content, name, part), name)
    done = ["model"]
    for label, target in targets.items():
        if target is not None and _restore(label, target, _states(content, label), name):
            done.append(label)
    counts = _finished_epochs(content, name, index), _finished_steps(content)
    return CarriedOn(*counts, _number(content, "loss", "train_loss"), done)


def carry_on(
    source: StrPath | Checkpoint,
    model: Any,
    optimizer: Any = None,
    scheduler: Any = None,
    scaler: Any = None,
    *,
    part: str | None = None,
    epoch_is_index: bool | None = None,
) -> CarriedOn:
    """Restore a model and, where the file has them, the others, from another tool's checkpoint, or
    from the newest in a folder of them. `optimizer` and `scheduler` may be lists.

    `epoch_is_index` says whether the file's "epoch" is the last one's index or a count. By default
    the tool that wrote the file, or its scheduler, decides; a guess comes with a warning.
    """
    targets = {"optimizer": optimizer, "scheduler": scheduler, "scaler": scaler}
    return _carry_on(*read_saved(source), model, targets, part, epoch_is_index)


def start_run_from(
    path: StrPath,
    run: Run,
    state: Mapping[str, Any],
    averages: Sequence[tuple[Ema, Any]],
    steps: int,
    schedule_by: str,
) -> None:
    """`fit`'s start_from. `averages` has each Ema with the network that it follows."""

    def own(kind: str) -> dict[str, Any]:
        return {k: one for k, one in state.items() if k.rstrip("0123456789") in (kind, f"{kind}_")}

    content, name = read_saved(path)
    schedulers = list(own("scheduler").values())
    ours = [one for one in schedulers if isinstance(one, Scheduler)]  # They need only the count.
    targets = {
        "optimizer": list(own("optimizer").values()),
        "scheduler": None if len(ours) == len(schedulers) else schedulers,
        "scaler": state.get("scaler"),
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        found = _carry_on(content, name, state["model"], targets, None, None)
    for warning in caught:
        run.warn(str(warning.message))
    epoch = found.epoch if found.epoch is not None else (found.step or 0) // steps if steps else 0
    run.skip_to(epoch, epoch * steps if found.step is None else found.step)
    for scheduler in ours:
        count = epoch if schedule_by == "epoch" else run.progress.step
        scheduler.load_state_dict({"last_epoch": count})

    handled = {"model", "scaler", "values", *own("optimizer"), *own("scheduler")}
    for key, part in state.items():
        if key in handled or isinstance(part, Ema):
            continue
        if not isinstance(content.get(key), Mapping):
            run.warn(f"{name} has no {key!r}, so that part starts anew")
        elif isinstance(part, torch.nn.Module):
            load_strictly(part, find_weights(content, name, key), name)
        else:
            part.load_state_dict(restored(content[key]))
    for ema, followed in averages:
        key = next(key for key, part in state.items() if part is ema)
        _start_average(ema, followed, content, key, name, run)
    loss = "" if found.loss is None else f" with loss {found.loss:.4g}"
    run.note_inexact(f"{name}, from epoch {epoch}{loss}, has no random state or data position")


def _start_average(ema: Ema, followed: Any, content: Any, key: str, name: str, run: Run) -> None:
    keys = (key, f"model_{key}", f"{key}_state_dict", f"state_dict_{key}")
    if found := next((one for one in keys if isinstance(content.get(one), Mapping)), None):
        weights = find_weights(content, name, found)
        weights.pop("n_averaged", None)  # PyTorch's AveragedModel keeps its count there.
        try:
            load_strictly(ema.module, weights, f"{name}: its {found!r}")
        except InvalidInput as error:
            run.warn(f"{key!r} starts as a copy of its network, for {error}")
        else:
            ema.updates = int(_number(content, f"{found}/_updates", "updates") or run.progress.step)
            return
    copied = {key: whole(one) for key, one in plain_state(followed).items()}
    load_strictly(ema.module, copied, "the network that the Ema follows")
