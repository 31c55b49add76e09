"""The global random generators of Python, NumPy and PyTorch."""

import base64
import contextlib
import hashlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


def derive_seed(*keys: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(keys).encode(), digest_size=8).digest(), "little")


def seed_host(seed: int) -> None:
    """Seed the three generators on the CPU, each to a stream of its own."""
    random.seed(seed)
    np.random.seed(seed >> 32)
    torch.default_generator.manual_seed(seed)


@contextlib.contextmanager
def random_state_kept(device: Any = None) -> Iterator[None]:
    """Whatever is drawn in this scope, on the CPU or on a CUDA `device`, leaves no trace."""
    python, numpy, host = random.getstate(), np.random.get_state(False), torch.get_rng_state()
    cuda = torch.cuda.get_rng_state(device) if device and device.type == "cuda" else None
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(host)
        if cuda is not None:
            torch.cuda.set_rng_state(cuda, device)


def random_state() -> dict[str, Any]:
    """As JSON can hold it."""

    def text(state: Any) -> str:
        return base64.b64encode(state.numpy().tobytes()).decode()

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return value.tolist() if isinstance(value, np.ndarray) else value

    return {
        "python": random.getstate(),
        "numpy": plain(np.random.get_state(legacy=False)),
        "torch": text(torch.get_rng_state()),
        "cuda": text(torch.cuda.get_rng_state()) if torch.cuda.is_initialized() else None,
    }


def set_random_state(state: dict[str, Any]) -> None:
    def tensor(text: str) -> Any:
        return torch.frombuffer(bytearray(base64.b64decode(text)), dtype=torch.uint8)

    version, words, gaussian = state["python"]
    random.setstate((version, tuple(words), gaussian))
    np.random.set_state(state["numpy"])
    torch.set_rng_state(tensor(state["torch"]))
    if state["cuda"] and torch.cuda.is_available():
        torch.cuda.set_rng_state(tensor(state["cuda"]))
