"""What all datasets share: indexing, for PyTorch's DataLoader, and the engine's side for Loader."""

import operator
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from boresight import _core
from boresight._errors import InvalidInput

Target = dict[str, Any]
Sample = tuple[Any, Any, Target]
Batch = tuple[list[Any], Any, list[Target]]


def as_tensors(target: Target) -> Target:
    import torch

    arrays = {name: one for name, one in target.items() if isinstance(one, np.ndarray)}
    return target | {name: torch.from_numpy(one) for name, one in arrays.items()}


def set_option(native: Any, name: str, value: Any, example: object = None) -> None:
    """Set a field of the engine's options, or raise an error that shows a value of its type."""
    try:
        if name == "dtype":
            text = str(value)
            dtype = np.dtype(text.removeprefix("torch.") if "torch." in text else value)
            native.uint8 = {"float32": False, "uint8": True}[dtype.name]
        elif name == "size":
            native.size = (value, value) if hasattr(value, "__index__") else tuple(value)
        else:
            setattr(native, name, value)
    except (TypeError, KeyError):
        like = "float32 or uint8" if name == "dtype" else example or getattr(native, name)
        raise InvalidInput(f"{name} cannot be {value!r}; give a value such as {like}") from None


class Dataset:
    """A size and an indexed read. A sample is (id, pixels, target)."""

    _samples: _core.Dataset
    _epoch = 0  # For an index that does not bring its own.

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Sample:
        """An index from one of our samplers decides the augmentation. For a plain one it is drawn
        from the `random` module, which PyTorch seeds afresh in each worker and epoch."""
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        """What PyTorch's DataLoader calls, so that a batch's samples can share decoded frames."""
        visits = [
            (
                self._position(index),
                self._seed(index),
                getattr(index, "_epoch", self._epoch),
                getattr(index, "_companions", []),
            )
            for index in indices
        ]
        return list(zip(*self._samples.read(visits), strict=True))

    def _position(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            noun = self._samples.noun
            raise IndexError(f"there is no {noun} {index} in a dataset of {len(self)}")
        return operator.index(index) % len(self)

    def _seed(self, index: int) -> int:
        if hasattr(index, "seed"):
            return int(index.seed)
        return random.getrandbits(64) if self._samples.augmented else 0

    @staticmethod
    def collate(samples: Sequence[Sample]) -> Batch:
        """The `collate_fn` for PyTorch's DataLoader. It gives what Loader(tensors=True) gives."""
        from torch.utils.data import default_collate

        ids, pixels, targets = zip(*samples, strict=True)
        return list(ids), default_collate(pixels), [as_tensors(target) for target in targets]
