"""A Schedule, applied to an optimizer."""

from collections.abc import Mapping, Sequence
from typing import Any

from boresight._core import Schedule
from boresight._errors import InvalidInput


def follows_score(scheduler: Any) -> bool:
    return any(kind.__name__ == "ReduceLROnPlateau" for kind in type(scheduler).__mro__)


def set_rate(group: dict[str, Any], rate: float) -> None:
    if hasattr(group["lr"], "fill_"):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate


class Scheduler:
    """Sets each parameter group's rate from its own initial rate and weight decay.

    Give one Schedule for all groups, or one for each. Call `step()` after each update.
    """

    def __init__(self, optimizer: Any, schedule: Schedule | Sequence[Schedule]) -> None:
        self.optimizer = optimizer
        self._schedule = schedule
        self.load_state_dict({"last_epoch": 0})

    def step(self) -> None:
        self.load_state_dict({"last_epoch": self._steps + 1})

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self._steps}  # PyTorch's name for the count.

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        groups, given = self.optimizer.param_groups, self._schedule
        schedules = [given] * len(groups) if isinstance(given, Schedule) else given
        if len(schedules) != len(groups):
            raise InvalidInput(f"{len(schedules)} schedules do not fit {len(groups)} groups")
        self._steps: int = state["last_epoch"]
        for group, schedule in zip(groups, schedules, strict=True):
            initial = group.setdefault("initial_lr", float(group["lr"]))
            set_rate(group, schedule.rate(self._steps, initial, group.get("weight_decay", 0.0)))
