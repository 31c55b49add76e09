"""What PyTorch's and Paddle's Batches share: starting anywhere, and noticing a changed order."""

import abc
import inspect
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from boresight._batch_contents import count_samples
from boresight._images import assignments_of, restore_assignments
from boresight._loader import Loader
from boresight._random import derive_seed
from boresight._workers import iterate


def seed_of_sample(index: Any, *keys: int) -> int:
    """An index from one of our samplers brings its own."""
    own: int | None = getattr(index, "seed", None) if isinstance(index, int) else None
    return derive_seed(*keys) if own is None else own


class BaseBatches(abc.ABC):
    def __init__(self, loader: Iterable[Any], seed: int, rank: int) -> None:
        self._loader: Any = loader
        self._seed, self._rank = int(seed), rank
        self._is_planned = False  # Whether we draw the indices and seed each sample.
        self._planned: tuple[int, list[list[Any]]] = -1, []
        self._saved: dict[str, Any] = {}

    @abc.abstractmethod
    def _plan(self, epoch: int) -> list[list[Any]]:
        """The indices of each of the epoch's batches."""

    @abc.abstractmethod
    def _select(self, epoch: int, chosen: slice) -> Iterator[tuple[Any, int]]:
        """Those of the epoch's batches, each with its number of samples."""

    def __len__(self) -> int:
        """The batches in a whole epoch, or 0 if the loader does not know."""
        try:
            return len(self._loader)
        except (TypeError, ValueError):  # PyTorch's, and Paddle's.
            return 0

    def _can_seek(self) -> bool:
        set_epoch = getattr(self._loader, "set_epoch", None)
        return set_epoch is not None and "start" in inspect.signature(set_epoch).parameters

    def _set_epoch(self, epoch: int) -> None:
        loader = self._loader
        owners: list[Any] = [
            getattr(loader, name, None) for name in ("dataset", "batch_sampler", "sampler")
        ]
        owners += [getattr(owners[1], "sampler", None), loader]
        for owner in {id(owner): owner for owner in owners}.values():
            if hasattr(owner, "set_epoch"):
                owner.set_epoch(epoch)

    def _fingerprint(self, epoch: int) -> int | None:
        if isinstance(self._loader, Loader) and epoch >= 0:
            return self._loader._fingerprint(epoch)
        if not self._is_planned or epoch < 0:
            return None
        checksum = 0
        for indices in self._plan(epoch):
            checksum = zlib.crc32(repr(indices).encode(), checksum)
        return checksum

    def epoch(self, epoch: int, start: int = 0) -> Iterator[tuple[Any, int]]:
        """Each batch of `epoch` after the first `start`, with its number of samples."""
        return self._select(epoch, slice(start, None))

    def _unplanned(self, epoch: int, start: int) -> Iterator[tuple[Any, int]]:
        if self._can_seek():
            self._planned = epoch, []
            self._loader.set_epoch(epoch, start=start)
            batches = iter(self._loader)
        else:
            self._set_epoch(epoch)
            batches = itertools.islice(iterate(self._loader), start, None)
        for batch in batches:
            yield batch, count_samples(batch) or 1

    def state_dict(self) -> dict[str, Any]:
        """This rank's seed, and a checksum of its order. The position is the Run's to keep."""
        epoch = self._planned[0]
        if self._saved.get("epoch") != epoch:
            self._saved = {"seed": self._seed, "epoch": epoch, "order": self._fingerprint(epoch)}
        return self._saved | assignments_of(self._loader)

    def _restore(self, state: Mapping[str, Any]) -> str | None:
        """Returns why the batches will differ from an undisturbed run's, if they will."""
        self._seed, self._planned, self._saved = state["seed"], (-1, []), {}
        restore_assignments(self._loader, state)
        if not self._is_planned and not self._can_seek() and not isinstance(self._loader, Sequence):
            return (
                "the loader cannot seek, so finished batches are read again and dropped, and its "
                "randomness is not restored; use a plain DataLoader over a map-style dataset"
            )
        if self._fingerprint(state["epoch"]) != state["order"]:
            return "the order of the samples changed, with the data, the batch size or the sampler"
        return None
