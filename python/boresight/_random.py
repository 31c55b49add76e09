"""The global random generators of Python and NumPy. Each framework's module adds its own."""

import contextlib
import hashlib
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def derive_seed(*keys: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(keys).encode(), digest_size=8).digest(), "little")


def seed(value: int) -> None:
    random.seed(value)
    np.random.seed(value >> 32)


@contextlib.contextmanager
def kept() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state(False)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def state() -> dict[str, Any]:
    """As JSON can hold it."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return value.tolist() if isinstance(value, np.ndarray) else value

    return {"python": random.getstate(), "numpy": plain(np.random.get_state(legacy=False))}


def set_state(saved: Mapping[str, Any]) -> None:
    version, words, gaussian = saved["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(saved["numpy"])
