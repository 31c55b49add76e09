"""A user's DataLoader, made to start anywhere in any epoch and give the same batches."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset, Subset

from boresight._batch_contents import count_samples
from boresight._batches import BaseBatches, seed_of_sample
from boresight._random import derive_seed
from boresight._workers import iterate
from boresight.torch._distributed import is_distributed
from boresight.torch._random import random_state_kept, seed_host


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

        # Without workers this is the trainer's process, whose own stream must not notice.
        with random_state_kept():
            if self._batched and indices and _reads_whole_batches(self._source):
                seed_host(seed_of_sample(indices[0], *keys, 0))
                return self._collate(self._source.__getitems__(indices))
            samples = []
            for place, index in enumerate(indices):
                seed_host(seed_of_sample(index, *keys, place))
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


class Batches(BaseBatches):
    """Gives the batches of `loader` from any position, without reading those before it.

    For a DataLoader over a map-style dataset, the global generators of Python, NumPy and PyTorch
    are seeded for the sampler in each epoch, and for each sample. So batches do not depend on the
    number of workers, and drawing them leaves the trainer's own random state alone. `seed` is by
    default the one given to `torch.manual_seed`; Boresight's samplers bring their own.
    """

    def __init__(self, loader: Iterable[Any], seed: int | None = None) -> None:
        rank = dist.get_rank() if is_distributed() else 0
        super().__init__(loader, torch.initial_seed() if seed is None else seed, rank)
        self._orders: list[Any] = []
        self._seeded: Any = None
        is_plain = isinstance(loader, DataLoader) and type(loader).__iter__ is DataLoader.__iter__
        if is_plain and not isinstance(getattr(loader, "dataset", None), IterableDataset):
            self._is_planned = True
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

    def _plan(self, epoch: int) -> list[list[Any]]:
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
        else:
            yield from self._unplanned(epoch, chosen.start)
