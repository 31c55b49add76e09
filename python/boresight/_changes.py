"""Changes to a dataset's options, which reach the worker processes that already hold a copy."""

import ctypes
import os
from collections.abc import Sequence
from multiprocessing import context, sharedctypes
from typing import Any

from boresight._errors import InvalidInput

Change = tuple[int, int, float]  # The first epoch, the option's number and its value.
_MOST = 2**14


class ChangeLog:
    """A list in shared memory, and the epoch that `set_epoch` gave. It only grows, and its length
    is written last, so a reader needs no lock."""

    def __init__(self) -> None:
        self._numbers: Any = sharedctypes.RawArray(ctypes.c_double, 2 + 3 * _MOST)
        self._owner = os.getpid()
        self.epoch = None

    @property
    def epoch(self) -> int | None:
        return None if self._numbers[1] < 0 else int(self._numbers[1])

    @epoch.setter
    def epoch(self, epoch: int | None) -> None:
        self._own()[1] = -1 if epoch is None else epoch

    def __len__(self) -> int:
        return int(self._numbers[0])

    def since(self, first: int) -> list[Change]:
        flat = self._numbers[2 + 3 * first : 2 + 3 * len(self)]
        return [(int(flat[i]), int(flat[i + 1]), flat[i + 2]) for i in range(0, len(flat), 3)]

    def extend(self, changes: Sequence[Change]) -> None:
        first, end = len(self), len(self) + len(changes)
        if end > _MOST:
            raise InvalidInput(f"a dataset takes {_MOST} changes at most; make a new one")
        self._own()[2 + 3 * first : 2 + 3 * end] = [part for change in changes for part in change]
        self._numbers[0] = end

    def _own(self) -> Any:
        """A child process that writes gets a list of its own, and no longer follows its parent."""
        if self._owner != os.getpid():
            self.__setstate__({"copy": (self.epoch, self.since(0))})
        return self._numbers

    def __getstate__(self) -> dict[str, Any]:
        is_for_child = context.get_spawning_popen() is not None
        return vars(self) if is_for_child else {"copy": (self.epoch, self.since(0))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "copy" in state:
            ChangeLog.__init__(self)
            self.epoch, changes = state["copy"]
            self.extend(changes)
        else:
            vars(self).update(state)
