"""A user's DataLoader, made to start anywhere in any epoch and give the same batches."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import paddle
from paddle.io import DataLoader, Dataset, IterableDataset
from paddle.io.dataloader.collate import default_collate_fn, default_convert_fn

from boresight._batch_contents import count_samples
from boresight._batches import BaseBatches, seed_of_sample
from boresight._random import derive_seed
from boresight._workers import iterate
from boresight.paddle._random import random_state_kept, seed_host


class _SeededBatches(Dataset):
    """Indexed by a batch's number in the epoch."""

    def __init__(self, loader: Any, plan: list[list[Any]], keys: tuple[int, ...]) -> None:
        batched = loader.batch_sampler is not None
        collate = loader.collate_fn or (default_collate_fn if batched else default_convert_fn)
        self.__dict__.update(
            _source=loader.dataset, _collate=collate, _batched=batched, _plan=plan, _keys=keys
        )

    def __len__(self) -> int:
        return len(self._plan)

    def __getitem__(self, number: int) -> Any:
        with random_state_kept():
            samples = []
            for place, index in enumerate(self._plan[number]):
                seed_host(seed_of_sample(index, *self._keys, number, place))
                samples.append(self._source[index])
            return self._collate(samples if self._batched else samples[0])

    # A worker_init_fn finds this object where it expects its own dataset.
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_source" not in vars(self):
            raise AttributeError(name)
        return getattr(self._source, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._source, name, value)


def _as_tensors(batch: Any) -> Any:
    """In the structure that a DataLoader gives."""
    if isinstance(batch, np.ndarray):
        return paddle.to_tensor(batch)
    if isinstance(batch, Mapping):
        return {key: _as_tensors(item) for key, item in batch.items()}
    return list(map(_as_tensors, batch)) if isinstance(batch, list | tuple) else batch


class Batches(BaseBatches):
    """Gives the batches of `loader` from any position, without reading those before it.

    For a DataLoader over a map-style dataset, the global generators of Python, NumPy and Paddle
    are seeded for the sampler in each epoch, and for each sample. So batches do not depend on the
    number of workers, and drawing them leaves the trainer's own random state alone. `seed` is by
    default the one given to `paddle.seed`; Boresight's samplers bring their own.
    """

    def __init__(self, loader: Iterable[Any], seed: int | None = None) -> None:
        given = paddle.get_rng_state("cpu")[0].current_seed() if seed is None else seed
        super().__init__(loader, given, paddle.distributed.get_rank())
        is_plain = isinstance(loader, DataLoader) and type(loader).__iter__ is DataLoader.__iter__
        self._is_planned = is_plain and not isinstance(self._loader.dataset, IterableDataset)

    def _plan(self, epoch: int) -> list[list[Any]]:
        if self._planned[0] != epoch:
            with random_state_kept():
                seed_host(derive_seed(self._seed, epoch))
                self._set_epoch(epoch)
                batches = self._loader.batch_sampler
                batches = ([index] for index in range(len(self))) if batches is None else batches
                plan = [list(one) for one in itertools.islice(batches, len(self) or None)]
            self._planned = epoch, plan
        return self._planned[1]

    def _select(self, epoch: int, chosen: slice) -> Iterator[tuple[Any, int]]:
        if not self._is_planned:
            yield from self._unplanned(epoch, chosen.start)
            return
        plan = self._plan(epoch)
        numbers = range(len(plan))[chosen]
        seeded = _SeededBatches(self._loader, plan, (self._seed, epoch, self._rank))
        if self._loader.num_workers and numbers:
            batches = self._from_workers(seeded, numbers, epoch)
        else:  # Paddle would read on a thread, which races the trainer for the global generators.
            batches = (_as_tensors(seeded[number]) for number in numbers)
        for batch, number in zip(batches, numbers, strict=True):
            yield batch, len(plan[number]) if seeded._batched else count_samples(batch) or 1

    def _from_workers(self, seeded: _SeededBatches, numbers: range, epoch: int) -> Iterator[Any]:
        shared = (
            *("places", "num_workers", "use_buffer_reader", "prefetch_factor"),
            *("use_shared_memory", "timeout", "worker_init_fn"),
        )
        loader = DataLoader(
            seeded,
            batch_sampler=[[number] for number in numbers],
            collate_fn=operator.itemgetter(0),
            **{name: getattr(self._loader, name) for name in shared},
        )
        with random_state_kept():  # The workers' own seeds are drawn from NumPy's generator.
            seed_host(derive_seed("workers", self._seed, epoch, self._rank))
            return iterate(loader)
