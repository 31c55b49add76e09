"""The engine's samplers, in the form that PyTorch's DataLoader takes."""

import itertools
import operator
import os
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from boresight import _core
from boresight._errors import InvalidInput


class SampleIndex(int):
    """An index that also carries `seed`, 64 bits for this visit's augmentation."""

    seed: int
    _epoch: int
    _companions: list[int]  # The samples that a mosaic may add to this one.


def natural(value: Any, name: str, least: int = 0, most: int = 2**64 - 1) -> int:
    """`value` as an int, or an error that names the argument."""
    if hasattr(value, "__index__") and least <= operator.index(value) <= most:
        return operator.index(value)
    limit = f" to {most}" if hasattr(value, "__index__") and value > most else " up"
    raise InvalidInput(f"{name} is {value!r}; give a whole number from {least}{limit}")


def _shard(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size is None:
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        # As torchrun and paddle.distributed.launch set them.
        for own, count in [("RANK", "WORLD_SIZE"), ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM")]:
            if own in os.environ and count in os.environ:
                return int(os.environ[own]), int(os.environ[count])
        return 0, 1
    if rank is None or world_size is None:
        raise InvalidInput("give both rank and world_size, or neither to use the launcher's")
    return natural(rank, "rank", 0, 2**31 - 1), natural(world_size, "world_size", 1, 2**31 - 1)


def _count(data: Sized | int) -> int:
    return len(data) if isinstance(data, Sized) else natural(data, "the number of samples")


class Sampler:
    """The base of the samplers: an order that depends only on the seed and the epoch.

    A pass moves the sampler on to the next epoch, unless `set_epoch` says otherwise.
    `len` is this rank's number of samples in a whole epoch.
    """

    def __init__(self, kind: str, *arguments: Any) -> None:
        self._epoch = self._start = 0
        self._define(kind, *arguments)

    def _define(self, *recipe: Any) -> None:
        self._size = len(getattr(_core.Sampler, recipe[0])(*recipe[1:]))
        self._recipe = recipe  # Unlike the engine's object, this can be pickled.

    def _native(self) -> _core.Sampler:
        native: _core.Sampler = getattr(_core.Sampler, self._recipe[0])(*self._recipe[1:])
        return native

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Make the next pass give `epoch`, less this rank's first `start` samples."""
        self._epoch, self._start = natural(epoch, "epoch"), natural(start, "start")

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[SampleIndex]:
        # A generator, so the iterators that DataLoader makes and never uses move nothing on.
        visits = self._native().visits(self._epoch, self._start)
        self.set_epoch(self._epoch + 1)
        for position in range(len(visits)):
            number, seed, epoch, companions = visits[position]
            index = SampleIndex(number)
            index.seed, index._epoch, index._companions = seed, epoch, companions
            yield index


class RandomSampler(Sampler):
    """Every sample of `data` (a dataset or its length) once an epoch, shuffled."""

    def __init__(self, data: Sized | int, *, seed: int = 0) -> None:
        super().__init__("training", _count(data), natural(seed, "seed"), True, 0, 1, False)


class DistributedSampler(Sampler):
    """RandomSampler's order, dealt to the ranks in turn, for training.

    All ranks get equally many samples: the epoch's first few repeat, or with `drop_last` its last
    few are left out. The rank is torch.distributed's or torchrun's unless given.
    """

    def __init__(
        self,
        data: Sized | int,
        *,
        seed: int = 0,
        shuffle: bool = True,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        options = natural(seed, "seed"), bool(shuffle), *_shard(rank, world_size), bool(drop_last)
        super().__init__("training", _count(data), *options)


class EvaluationSampler(Sampler):
    """Every sample exactly once over all ranks, in order. A rank's share may be empty."""

    def __init__(
        self,
        data: Sized | int,
        *,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        super().__init__("evaluation", _count(data), *_shard(rank, world_size))


class UniformSampler(Sampler):
    """`draws` samples an epoch over all ranks (by default, one per label given), from each class
    equally often. A sample repeats only once all of its class have been drawn.

    `labels` has one hashable value per sample, or is a dict of each class's indices. Sharding is
    as in DistributedSampler.
    """

    def __init__(
        self,
        labels: Iterable[Hashable] | Mapping[Any, Iterable[int]],
        draws: int | None = None,
        *,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        kind, classes, count = _classes(labels)
        draws = count if draws is None else natural(draws, "draws")
        options = natural(seed, "seed"), *_shard(rank, world_size), bool(drop_last)
        super().__init__(kind, classes, draws, *options)

    def set_labels(self, labels: Iterable[Hashable] | Mapping[Any, Iterable[int]]) -> None:
        """Use new labels, such as this epoch's pseudo-labels, from the next pass on."""
        self._define(*_classes(labels)[:2], *self._recipe[2:])


class TwoStreamBatchSampler:
    """For a DataLoader's `batch_sampler`. Each batch on each rank has `labelled_per_batch` of the
    indices in `labelled`, and then `unlabelled_per_batch` of those in `unlabelled`.

    Each stream is shuffled anew whenever it runs out. An epoch has `batches` on each rank: by
    default, the fewest that visit every sample. Sharding is as in DistributedSampler. `sampler`
    gives the same indices one by one, for a loader whose batches are of `batch_size`.
    """

    def __init__(
        self,
        labelled: Iterable[int],
        unlabelled: Iterable[int],
        labelled_per_batch: int,
        unlabelled_per_batch: int,
        *,
        batches: int | None = None,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        first = natural(labelled_per_batch, "labelled_per_batch", 0, 2**31)
        second = natural(unlabelled_per_batch, "unlabelled_per_batch", 0, 2**31)
        streams = _indices(labelled, "labelled"), first, _indices(unlabelled, "unlabelled"), second
        length = 0 if batches is None else natural(batches, "batches", 1)
        options = natural(seed, "seed"), *_shard(rank, world_size)
        self.batch_size = first + second
        self.sampler = Sampler("two_stream", *streams, length, *options)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Make the next pass give `epoch`, less this rank's first `start` batches."""
        self.sampler.set_epoch(epoch, natural(start, "start") * self.batch_size)

    def __len__(self) -> int:
        return len(self.sampler) // self.batch_size

    def __iter__(self) -> Iterator[list[SampleIndex]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            yield batch


def _indices(given: Any, name: str) -> list[int]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(values, Iterable):
        raise InvalidInput(f"{name} is {given!r}; give the indices of its samples in the dataset")
    indices = list(values)
    if any(isinstance(index, bool) for index in indices):
        raise InvalidInput(f"{name} is a mask; give indices, as numpy.flatnonzero makes them")
    return [natural(index, f"an index in {name}", 0, 2**63) for index in indices]


def _classes(labels: Any) -> tuple[str, Any, int]:
    """The engine's factory for these labels, its argument, and how many labels there are."""
    if isinstance(labels, Mapping):
        classes = [_indices(members, f"the class {name!r}") for name, members in labels.items()]
        return "uniform_over", classes, sum(map(len, classes))
    numbers = _class_numbers(labels)
    return "uniform", numbers, len(numbers)


def _class_numbers(labels: Any) -> Any:
    def key(label: Any) -> Hashable:
        # Tensors hash by identity, and NaN differs from itself: each would be its own class.
        label = label.tolist() if hasattr(label, "tolist") else label
        if isinstance(label, list | tuple):
            return tuple(map(key, label))
        return label if label == label else np.nan

    numbers: dict[Hashable, int] = {}
    values = labels.tolist() if hasattr(labels, "tolist") else labels
    try:
        return np.array([numbers.setdefault(key(v), len(numbers)) for v in values], np.int64)
    except TypeError as error:
        raise InvalidInput(f"labels must hold one hashable value per sample: {error}") from error
