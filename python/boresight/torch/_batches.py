"""A user's DataLoader, made to start anywhere in any epoch and give the same batches."""

import inspect
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset, Subset

from boresight._loader import Loader
from boresight.torch._batch_contents import count_samples
from boresight.torch._distributed import is_distributed
from boresight.torch._random import derive_seed, random_state_kept, seed_host
from boresight.torch._workers import iterate


def _reads_whole_batches(dataset: Any) -> bool:
    while getattr(type(dataset), "__getitems__", None) is Subset.__getitems__:
        dataset = dataset.dataset  # Subset's only passes the call on.
    return bool(getattr(dataset, "__getitems__", None))


class _SeededDataset:
    """Indexed by a whole batch's indices, and the keys that its samples' seeds come from."""

    def __init__(self, loader: Any) -> None:
        batched = loader.batch_sampler is not None
        vars(self).update(_source=loader.dataset, _collate=loader.collate_fn, _batched=batched)

    def __getitem__(self, order: tuple[list[Any], tuple[int, ...]]) -> Any:
        indices, keys = order

        def seed_for(place: int) -> None:
            own = getattr(indices[place], "seed", None) if isinstance(indices[place], int) else None
            seed_host(derive_seed(*keys, place) if own is None else own)

        # Without workers this is the trainer's process, whose own stream must not notice.
        with random_state_kept():
            if self._batched and indices and _reads_whole_batches(self._source):
                seed_for(0)
                return self._collate(self._source.__getitems__(indices))
            samples = []
            for place, index in enumerate(indices):
                seed_for(place)
                samples.append(self._source[index])
            return self._collate(samples if self._batched else samples[0])

    # A worker_init_fn finds this object where it expects its own dataset.
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_source" not in vars(self):
            raise AttributeError(name)
        return getattr(self._source, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._source, name, value)


def _unchanged(batch: Any) -> Any:
    return batch


class Batches:
    """Gives the batches of `loader` from any position, without reading those before it.

    For a DataLoader over a map-style dataset, the global generators of Python, NumPy and PyTorch
    are seeded for the sampler in each epoch, and for each sample. So batches do not depend on the
    number of workers, and drawing them leaves the trainer's own random state alone. `seed` is by
    default the one given to `torch.manual_seed`; Boresight's samplers bring their own.
    """

    def __init__(self, loader: Iterable[Any], seed: int | None = None) -> None:
        self._loader: Any = loader
        self._seed = int(torch.initial_seed() if seed is None else seed)
        self._rank = dist.get_rank() if is_distributed() else 0
        self._planned: tuple[int, list[list[Any]]] = -1, []
        self._orders: list[Any] = []
        self._seeded: Any = None
        self._saved: dict[str, Any] = {}
        is_plain = isinstance(loader, DataLoader) and type(loader).__iter__ is DataLoader.__iter__
        if is_plain and not isinstance(getattr(loader, "dataset", None), IterableDataset):
            shared = (
                *("num_workers", "pin_memory", "timeout", "worker_init_fn"),
                *("multiprocessing_context", "prefetch_factor", "persistent_workers"),
            )
            self._seeded = DataLoader(
                _SeededDataset(loader),
                batch_size=None,
                sampler=self._orders,
                collate_fn=_unchanged,
                generator=torch.Generator(),  # Otherwise each pass draws from the global one.
                **{name: getattr(loader, name) for name in shared},
            )

    def __len__(self) -> int:
        """The batches in a whole epoch, or 0 if the loader does not know."""
        try:
            return len(self._loader)
        except TypeError:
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

    def _plan(self, epoch: int) -> list[list[Any]]:
        """The indices of each of the epoch's batches."""
        if self._planned[0] != epoch:
            loader = self._loader
            with random_state_kept():
                seed_host(derive_seed(self._seed, epoch))
                self._set_epoch(epoch)
                sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
                generator = getattr(sampler, "generator", None)
                if isinstance(generator, torch.Generator):
                    sampler.generator = torch.Generator(generator.device)
                    sampler.generator.manual_seed(derive_seed(generator.initial_seed(), epoch))
                try:
                    batches = loader.batch_sampler
                    batches = ([index] for index in loader.sampler) if batches is None else batches
                    plan = [list(one) for one in itertools.islice(batches, len(self) or None)]
                finally:
                    if isinstance(generator, torch.Generator):
                        sampler.generator = generator
            self._planned = epoch, plan
        return self._planned[1]

    def _fingerprint(self, epoch: int) -> int | None:
        if isinstance(self._loader, Loader) and epoch >= 0:
            return self._loader._fingerprint(epoch)
        if self._seeded is None or epoch < 0:
            return None
        checksum = 0
        for indices in self._plan(epoch):
            checksum = zlib.crc32(repr(indices).encode(), checksum)
        return checksum

    def epoch(self, epoch: int, start: int = 0) -> Iterator[tuple[Any, int]]:
        """Each batch of `epoch` after the first `start`, with its number of samples."""
        return self._select(epoch, slice(start, None))

    def _select(self, epoch: int, chosen: slice) -> Iterator[tuple[Any, int]]:
        if self._seeded is not None:
            numbered = list(enumerate(self._plan(epoch)))[chosen]
            self._orders[:] = [(one, (self._seed, epoch, self._rank, n)) for n, one in numbered]
            # Each worker's get_worker_info().seed comes from this.
            own = self._loader.generator
            keys = self._seed, epoch, self._rank, own and own.initial_seed()
            self._seeded.generator.manual_seed(derive_seed("workers", *keys))
            batched = self._loader.batch_sampler is not None
            for batch, (_, indices) in zip(iterate(self._seeded), numbered, strict=True):
                yield batch, len(indices) if batched else count_samples(batch) or 1
            return
        if self._can_seek():
            self._planned = epoch, []
            self._loader.set_epoch(epoch, start=chosen.start)
            batches = iter(self._loader)
        else:
            self._set_epoch(epoch)
            batches = itertools.islice(iterate(self._loader), chosen.start, None)
        for batch in batches:
            yield batch, count_samples(batch) or 1

    def state_dict(self) -> dict[str, Any]:
        """This rank's seed, and a checksum of its order. The position is the Run's to keep."""
        epoch = self._planned[0]
        if self._saved.get("epoch") != epoch:
            self._saved = {"seed": self._seed, "epoch": epoch, "order": self._fingerprint(epoch)}
        return self._saved

    def _restore(self, state: Mapping[str, Any]) -> str | None:
        """Returns why the batches will differ from an undisturbed run's, if they will."""
        self._seed, self._planned, self._saved = state["seed"], (-1, []), {}
        if self._seeded is None and not self._can_seek() and not isinstance(self._loader, Sequence):
            return (
                "the loader cannot seek, so finished batches are read again and dropped, and its "
                "randomness is not restored; use a plain DataLoader over a map-style dataset"
            )
        if self._fingerprint(state["epoch"]) != state["order"]:
            return "the order of the samples changed, with the data, the batch size or the sampler"
        return None
