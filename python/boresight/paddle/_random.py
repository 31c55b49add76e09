"""The global random generators of Python, NumPy and Paddle."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import paddle
from paddle.base.core import GeneratorState, default_cpu_generator

from boresight import _random


def seed_host(seed: int) -> None:
    """Seed the three generators on the CPU. `paddle.seed` would seed each GPU's too."""
    _random.seed(seed)
    default_cpu_generator().manual_seed(seed >> 1)  # It has to fit 63 bits.


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    """Whatever is drawn on the CPU in this scope leaves no trace."""
    host = paddle.get_rng_state("cpu")
    try:
        with _random.kept():
            yield
    finally:
        paddle.set_rng_state(host, "cpu")


def _devices() -> dict[str, str]:
    """The CPU and the current device, by their types."""
    return {device.partition(":")[0]: device for device in ("cpu", paddle.get_device())}


def random_state() -> dict[str, Any]:
    """As JSON can hold it."""
    generators = {
        kind: [one.__getstate__() for one in paddle.get_rng_state(device)]
        for kind, device in _devices().items()
    }
    return {**_random.state(), "paddle": generators}


def set_random_state(state: Mapping[str, Any]) -> None:
    _random.set_state(state)
    for kind, device in _devices().items():
        states = paddle.get_rng_state(
            device
        )  # One for each device, of which there may be more now.
        for place, fields in enumerate(state["paddle"].get(kind, [])[: len(states)]):
            states[place] = GeneratorState.__new__(GeneratorState)
            states[place].__setstate__(tuple(fields))
        paddle.set_rng_state(states, device)
