"""Our own checkpoints: reading one, and a store that writes them."""

import atexit
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from boresight import _core
from boresight._errors import Error, InvalidInput
from boresight._saved.tree import pack_parts, restored, unpack_part

StrPath = str | os.PathLike[str]

# What to call at exit for each store or run that was left open, by its id.
left_open: dict[int, Callable[[], object]] = {}
os.register_at_fork(after_in_child=left_open.clear)


@atexit.register
def _close_what_is_left() -> None:
    failed = False
    for close in list(left_open.values()):
        try:
            close()
        except Error as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
            failed = True
    if failed:  # Nothing else changes the exit status from here.
        sys.stdout.flush()
        os._exit(1)


class Checkpoint:
    """A checkpoint's folder, or the `which` of a run or a store: "latest", "best", "final", or
    a further best, such as "lowest-HD95".

    A damaged checkpoint is passed over with a warning. If none is sound, that is an error.
    """

    def __init__(self, path: StrPath, which: str = "latest") -> None:
        folder = Path(path)
        found: _core.Checkpoint | None
        if (folder / "manifest.json").exists():
            found = _core.Checkpoint(folder.resolve())  # The links move on.
        else:
            if _core.is_label(folder.name) and _is_broken_link(folder):
                folder, which = folder.parent, folder.name
            found = _warned(*_core.find_checkpoint(folder, which))
        if found is None:
            raise InvalidInput(f"{folder} has no {which} checkpoint")
        self._open(found)

    def _open(self, native: _core.Checkpoint) -> Self:
        self._native = native
        self.path: Path = native.path
        self.parts: list[str] = native.parts
        self.step: int = native.info.step
        self.epoch: int = native.info.epoch
        return self

    @classmethod
    def _wrap(cls, native: _core.Checkpoint | None) -> Self | None:
        return None if native is None else cls.__new__(cls)._open(native)

    def _stored(self, part: str) -> Any:
        return unpack_part(*self._native.read(part))

    def load(self, part: str) -> Any:
        """A part as it was saved, with its tensors on the CPU. Its files are checked first."""
        return restored(self._stored(part))

    def verify(self) -> None:
        """Raise InvalidInput, naming the file, unless every byte is as it was saved."""
        self._native.verify()

    def __repr__(self) -> str:
        return f"Checkpoint({str(self.path)!r})"


def _is_broken_link(path: Path) -> bool:
    """Zipping a run leaves an empty folder, a small file or nothing in a link's place."""
    is_store = (path.parent / ".lock").exists() or path.parent.name == "checkpoints"
    return is_store and not (path.is_dir() and any(path.iterdir()))


def _warned(found: _core.Checkpoint | None, problems: list[str]) -> _core.Checkpoint | None:
    for problem in problems:
        warnings.warn(problem, stacklevel=3)
    return found


class CheckpointStore:
    """A folder of checkpoints, for use without a Run. It keeps those of the last `keep` steps
    (0 for all), the best and the final one."""

    def __init__(self, folder: StrPath, keep: int = 3) -> None:
        self._native: _core.CheckpointStore | None = _core.CheckpointStore(Path(folder), keep)
        _warned(None, self._native.warnings)

    @property
    def _store(self) -> _core.CheckpointStore:
        if self._native is None:
            raise InvalidInput("the store has been closed")
        return self._native

    def resume(self) -> Checkpoint | None:
        """The newest sound checkpoint, or None if none was ever saved."""
        return Checkpoint._wrap(_warned(*self._store.resume()))

    def save(
        self,
        parts: Mapping[str, Any],
        step: int,
        *,
        epoch: int = 0,
        best: bool = False,
        final: bool = False,
        check_finite: bool = True,
    ) -> None:
        """Copy `parts`, as for `Run.save`, and write them in the background.

        A failure is raised by the next `save`, `wait` or `close`, or else fails the process's exit.
        """
        left_open[id(self)] = self.close
        self._store.save(pack_parts(parts, check_finite), step, epoch, best, final)

    def wait(self) -> Path | None:
        """Wait for the write that is under way, if any, and return its checkpoint's folder."""
        left_open.pop(id(self), None)
        return self._store.wait()

    def close(self) -> None:
        """Wait, and let another store write to the folder."""
        try:
            if self._native is not None:
                self.wait()
        finally:
            self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
