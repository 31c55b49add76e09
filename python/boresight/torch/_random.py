"""The global random generators of Python, NumPy and PyTorch."""

import base64
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from boresight import _random


def seed_host(seed: int) -> None:
    """Seed the three generators on the CPU, each to a stream of its own."""
    _random.seed(seed)
    torch.default_generator.manual_seed(seed)


def _generator_module(device: Any) -> Any:
    """torch.cuda or its like, if `device` has a generator of its own."""
    module = None if device is None or device.type == "cpu" else getattr(torch, device.type, None)
    return module if hasattr(module, "get_rng_state") else None


@contextlib.contextmanager
def random_state_kept(device: Any = None) -> Iterator[None]:
    """Whatever is drawn in this scope, on the CPU or on `device`, leaves no trace."""
    host = torch.get_rng_state()
    module = _generator_module(device)
    accelerator = module.get_rng_state(device) if module else None
    try:
        with _random.kept():
            yield
    finally:
        torch.set_rng_state(host)
        if module:
            module.set_rng_state(accelerator, device)


def _with_generators(devices: Sequence[Any]) -> list[tuple[Any, Any]]:
    return [(module, device) for device in devices if (module := _generator_module(device))]


def random_state(devices: Sequence[Any] = ()) -> dict[str, Any]:
    """As JSON can hold it. `devices` are the models', which need not be the current one."""

    def text(state: Any) -> str:
        return base64.b64encode(state.numpy().tobytes()).decode()

    return {
        **_random.state(),
        "torch": text(torch.get_rng_state()),
        "cuda": text(torch.cuda.get_rng_state()) if torch.cuda.is_initialized() else None,
        "devices": [
            [device.type, text(module.get_rng_state(device))]
            for module, device in _with_generators(devices)
        ],
    }


def set_random_state(state: dict[str, Any], devices: Sequence[Any] = ()) -> None:
    def tensor(text: str) -> Any:
        return torch.frombuffer(bytearray(base64.b64decode(text)), dtype=torch.uint8)

    _random.set_state(state)
    torch.set_rng_state(tensor(state["torch"]))
    if state["cuda"] and torch.cuda.is_available():
        torch.cuda.set_rng_state(tensor(state["cuda"]))
    # By their order, since the models may be on other devices now.
    saved = state.get("devices", ())
    for (kind, own), (module, device) in zip(saved, _with_generators(devices), strict=False):
        if kind == device.type:
            module.set_rng_state(tensor(own), device)
