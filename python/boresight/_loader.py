"""Batches of samples, decoded ahead on native threads."""

import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boresight import _core
from boresight._dataset import Batch, Dataset, as_tensors
from boresight._errors import InvalidInput
from boresight._samplers import DistributedSampler, EvaluationSampler, Sampler, natural

Allocate = Callable[[tuple[int, ...], Any], Any]


def _pinned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    import torch

    # PyTorch reuses pinned memory, and only once the copies that read it have finished.
    return torch.empty(shape, dtype=getattr(torch, dtype.name), pin_memory=True)


def _can_pin() -> bool:
    import torch

    if not torch.cuda.is_available():
        warnings.warn("pin_memory has no effect, as PyTorch finds no GPU", stacklevel=3)
    return bool(torch.cuda.is_available())


class Loader:
    """Yields (ids, a batch of images or clips, targets), in an order and with augmentations that
    depend only on the seed and the epoch. A pass moves on to the next epoch.

    The training split is shuffled and dealt evenly to the ranks. The test split comes in order,
    each sample exactly once over all ranks. The rank is torch.distributed's or torchrun's unless
    given. One of our samplers may replace all that.

    `tensors` gives torch tensors in place of NumPy arrays, and `pin_memory` gives pinned ones.
    `allocate(shape, dtype)` may supply each batch's array. None of these costs a copy.

    With `skip_damaged`, a sample with a missing or damaged file is replaced in training and left
    out in evaluation, with a warning. `skipped` has each (id, reason) of the latest pass.
    """

    def __init__(
        self,
        clips: Dataset,
        batch_size: int = 1,
        *,
        threads: int = 0,
        seed: int = 0,
        shuffle: bool | None = None,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        sampler: Sampler | None = None,
        prefetch: int = 0,
        skip_damaged: bool = False,
        tensors: bool = False,
        pin_memory: bool = False,
        allocate: Allocate | None = None,
    ) -> None:
        if not isinstance(clips, Dataset):
            raise InvalidInput(
                f"Loader takes an ImageDataset or a ClipDataset, not {type(clips).__name__}"
            )
        native = clips._samples
        shard: dict[str, Any] = {"rank": rank, "world_size": world_size}
        if sampler is not None:
            if not isinstance(sampler, Sampler):
                raise InvalidInput("sampler must be one of Boresight's, such as UniformSampler")
            if (seed, shuffle, rank, world_size) != (0, None, None, None):
                raise InvalidInput("the sampler decides the seed, shuffle, rank and world_size")
        elif native.training or shuffle:
            sampler = DistributedSampler(
                clips, seed=seed, shuffle=shuffle is not False, drop_last=drop_last, **shard
            )
        else:
            sampler = EvaluationSampler(clips, **shard)

        if pin_memory and allocate:
            raise InvalidInput("give pin_memory or allocate, not both")
        source = _pinned if pin_memory and _can_pin() else allocate
        shape = tuple(native.shape)
        dtype = np.dtype(np.uint8 if native.uint8 else np.float32)
        self._options = (
            natural(batch_size, "batch_size", 1, 2**31),
            bool(drop_last),
            natural(threads, "threads", 0, 2**31 - 1),
            natural(prefetch, "prefetch"),
            bool(skip_damaged),
            (lambda count: source((count, *shape), dtype)) if source else None,
        )
        self.dataset = clips
        self.skipped: list[tuple[str, str]] = []
        self.sampler = sampler
        self._tensors = tensors or pin_memory
        self._build()

    def _build(self) -> None:
        self._built_for = self.sampler._recipe, self.dataset._samples
        self._native = _core.Loader(self.dataset._samples, self.sampler._native(), *self._options)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Make the next pass give `epoch`, without decoding its first `start` batches."""
        self.sampler.set_epoch(epoch, natural(start, "start") * self._options[0])

    def _fingerprint(self, epoch: int) -> int:
        """A checksum of the epoch's batches, by which a resumed run notices that they changed."""
        draws = np.asarray(self.sampler._native().draws(epoch, 0))
        return zlib.crc32(draws.tobytes(), self._options[0])

    def __len__(self) -> int:
        """This rank's batches in a whole epoch."""
        return len(self._native)

    def __iter__(self) -> Iterator[Batch]:
        recipe, samples = self._built_for  # New labels or options replace these.
        if recipe is not self.sampler._recipe or samples is not self.dataset._samples:
            self._build()
        # The sampler holds the position, for PyTorch's users and Lightning call its set_epoch.
        epoch, (start, within) = self.sampler._epoch, divmod(self.sampler._start, self._options[0])
        if within:
            raise InvalidInput("the sampler's start is inside a batch; use the loader's set_epoch")
        self.dataset._epoch = epoch
        batches: Any = self._native.epoch(epoch, start)
        try:
            self.set_epoch(epoch + 1)
            self.skipped = []
            for (ids, pixels, targets), skipped in iter(batches.next, None):
                self.skipped += skipped
                for name, reason in skipped:
                    noun = self.dataset._samples.noun
                    warnings.warn(f"Skipped the {noun} {name!r}. {reason}", stacklevel=2)
                if ids:
                    yield self._batch(ids, pixels, targets)
        finally:
            batches.close()

    def _batch(self, ids: list[str], pixels: Any, targets: list[Any]) -> Batch:
        if len(pixels) > len(ids):
            pixels = pixels[: len(ids)]
        if not self._tensors:
            return ids, pixels, targets
        import torch

        return ids, torch.as_tensor(pixels), [as_tensors(target) for target in targets]
