"""Resuming an optimizer and its schedulers without undoing what the user has changed since.

Their state dicts mix settings, such as the initial rate, with progress, such as the current one.
So each checkpoint records them as they were constructed, which tells the two apart.
"""

import warnings
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from boresight._errors import InvalidInput
from boresight._run import as_plain
from boresight.torch._scheduler import Scheduler, follows_score, set_rate
from boresight.torch._sharded import load_optimizer

# For checkpoints without that record: the keys that training never changes.
_GROUP_SETTINGS = ("initial_lr", "weight_decay", "eps")
SCHEDULER_SETTINGS = (
    *("T_max", "total_iters", "total_steps", "milestones", "step_size"),
    *("gamma", "power", "eta_min", "factor", "patience"),
)
_FAMILIES = {
    **{"betas": "an optimizer of Adam's family", "nesterov": "SGD", "centered": "RMSprop"},
    **{"rho": "Adadelta", "lr_decay": "Adagrad", "etas": "Rprop", "lambd": "ASGD"},
}

# Each optimizer that a run in this process has begun with, as it was then.
constructed: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()


def _kind(optimizer: Any) -> str:
    is_zero = hasattr(optimizer, "consolidate_state_dict")
    return type(getattr(optimizer, "optim", optimizer) if is_zero else optimizer).__name__


def _options(group: Mapping[str, Any]) -> dict[str, Any]:
    return {key: one for key, one in group.items() if key not in ("params", "param_names")}


def settings_of(optimizer: Any, schedulers: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON can hold them."""
    states = {k: one.state_dict() | {"class": type(one).__name__} for k, one in schedulers.items()}
    groups = list(map(_options, optimizer.param_groups))
    return dict(as_plain({"class": _kind(optimizer), "groups": groups, "schedulers": states}))


def require_same_kind(optimizer: Any, state: Mapping[str, Any], kind: str | None = None) -> None:
    """`kind` is the class that saved `state`. If unknown, the names of its options must tell."""

    def family(groups: Any) -> str | None:
        return next((name for key, name in _FAMILIES.items() if groups and key in groups[0]), None)

    theirs, ours = family(state["param_groups"]), family(optimizer.param_groups)
    if kind != _kind(optimizer) if kind else theirs and ours and theirs != ours:
        raise InvalidInput(
            f"it was saved by {kind or theirs}, and yours is {_kind(optimizer)}. To change the "
            "optimizer, start a run in a new folder, with load_weights from this checkpoint"
        )


def base_rates(groups: Any) -> list[float]:
    return [float(group.get("initial_lr", group.get("lr", 0))) for group in groups]


def _inferred(now: dict[str, Any], state: Any, saved: Mapping[str, Any]) -> dict[str, Any]:
    """`now`, with those settings that the saved state shows to have been different."""

    def overlaid(mine: Any, theirs: Any, keys: tuple[str, ...]) -> Any:
        return mine | {key: as_plain(theirs[key]) for key in keys if key in theirs}

    groups = zip(now["groups"], state["param_groups"], strict=True)
    return now | {
        "groups": [overlaid(mine, theirs, _GROUP_SETTINGS) for mine, theirs in groups],
        "schedulers": {
            name: overlaid(mine, saved[name], SCHEDULER_SETTINGS)
            for name, mine in now["schedulers"].items()
        },
    }


def _changed(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key in now if key in before and before[key] != now[key]]


def _changes(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    for old, new in zip(before["groups"], now["groups"], strict=True):
        if base_rates([old]) != base_rates([new]):
            yield f"the learning rate from {base_rates([old])[0]} to {base_rates([new])[0]}"
        for key in _changed(old, new):
            if key not in ("lr", "initial_lr"):
                yield f"{key} from {old[key]} to {new[key]}"
    for name, old in before["schedulers"].items():
        new = now["schedulers"].get(name, {"class": None})
        keys = [key for key in _changed(old, new) if key not in ("base_lrs", "_last_lr")]
        for key in ["class"] if "class" in keys else keys:
            yield f"the {name}'s {key} from {old[key]!s:.60} to {new[key]!s:.60}"


def steps_taken(state: Mapping[str, Any]) -> int | None:
    """By a scheduler of PyTorch's or MMEngine's."""
    if "last_epoch" not in state and state.get("_schedulers"):  # ChainedScheduler
        return steps_taken(state["_schedulers"][0])
    count = state.get("last_epoch", state.get("_global_step"))
    return count if isinstance(count, int) else None


def fast_forward(scheduler: Any, steps: int) -> None:
    """Bring a scheduler that has not been used, and its optimizer's rates, to where `steps` leave
    them. Many of PyTorch's work from the previous rate, so there is no shortcut."""
    if isinstance(scheduler, Scheduler):
        scheduler.load_state_dict({"last_epoch": steps})
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That the optimizer has not been stepped.
        for _ in range(steps - (steps_taken(scheduler.state_dict()) or 0)):
            scheduler.step()


def _apply(
    optimizer: Any, schedulers: Mapping[str, Any], state: Any, saved: Any, before: Any, now: Any
) -> None:
    """Load the progress, and keep the new settings."""
    fresh = [as_plain(_options(group)) for group in optimizer.param_groups]
    replayed = not before["schedulers"].keys() <= schedulers.keys()  # Else nothing sets the rate.
    for name, scheduler in schedulers.items():
        changed = _changed(before["schedulers"].get(name, {}), now["schedulers"][name])
        steps = steps_taken(saved[name])
        if steps is not None and not follows_score(scheduler):
            fast_forward(scheduler, steps)
        elif "class" not in changed:
            own = scheduler.state_dict()
            scheduler.load_state_dict(saved[name] | {key: own[key] for key in changed})
            continue
        replayed = True
    wanted = list(map(_options, optimizer.param_groups))
    load_optimizer(optimizer, state)
    for group, old, new, target in zip(
        optimizer.param_groups, before["groups"], fresh, wanted, strict=True
    ):
        rate = float(group["lr"])
        for key in {*_changed(old, new), *_changed(new, as_plain(target))}:
            group[key] = target[key]
        group.pop("initial_lr", None)
        group.update({key: target[key] for key in target if key == "initial_lr" or key not in old})
        # With no schedule to replay, a plateau or a hook may have lowered the rate. That stays so.
        scaled = not replayed and old["lr"]
        set_rate(group, new["lr"] * (rate / old["lr"]) if scaled else float(target["lr"]))


def restore_optimizer(
    optimizer: Any,
    schedulers: Mapping[str, Any],
    state: Any,
    saved: Mapping[str, Any],
    before: dict[str, Any] | None,
) -> str | None:
    """`state` is the optimizer's and `saved` the schedulers'. `before` is the checkpoint's record
    of the settings, if it has one. Returns what the user must be told, if anything."""
    require_same_kind(optimizer, state, before["class"] if before else None)
    if len(state["param_groups"]) != len(optimizer.param_groups):
        raise InvalidInput(f"it has {len(state['param_groups'])} parameter groups")
    now, is_used = settings_of(optimizer, schedulers), optimizer in constructed
    is_known = before is not None and not is_used
    compared = before if before and is_known else _inferred(now, state, saved)
    changes = ", ".join(list(dict.fromkeys(_changes(compared, now)))[:4])
    constructed[optimizer] = before if before and is_used else now
    if changes and not is_used:
        _apply(optimizer, schedulers, state, saved, compared, now)
        return f"you have changed {changes}. The new settings apply from here on"

    given = base_rates(optimizer.param_groups)
    load_optimizer(optimizer, state)
    for name, scheduler in schedulers.items():
        scheduler.load_state_dict(saved[name])
    if changes:
        return (
            f"the checkpoint has undone your change of {changes}; to apply it, make a new optimizer"
        )
    if not is_known and given != (rates := base_rates(optimizer.param_groups)):
        return (
            f"the checkpoint's learning rate {rates} has replaced your {given}. To use yours, set "
            "it in the optimizer's param_groups from a hook on epoch_begin"
        )
    return None
