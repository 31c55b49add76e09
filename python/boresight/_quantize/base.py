"""What the adapters over the runtimes' quantizers share. quantize/quantizer.h has the contract."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boresight._backends import Backend, open_backend
from boresight._core import Precision
from boresight._errors import Error

Floats = NDArray[np.float32]
Inputs = Sequence[NDArray[Any]]  # What a network is given in one call.


class Layer(NamedTuple):
    name: str
    weights: int
    positions: int = 0


class Quantizer(ABC):
    backend: str
    methods: Sequence[str] = ()
    original: Backend
    original_bytes: int
    always_float: Sequence[str] = ()

    def __init__(self, name: object, threads: int) -> None:
        self._name = name
        self._folder = TemporaryDirectory(prefix="boresight-")
        self._layers: list[Layer] = []
        self.scratch = Path(self._folder.name)
        self.threads = threads

    @abstractmethod
    def _calibrate(self, batches: Sequence[Inputs]) -> list[Layer]: ...

    @abstractmethod
    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes: ...

    def calibrate(self, batches: Sequence[Inputs]) -> list[Layer]:
        with self._explained():
            self._layers = self._calibrate(batches)
        return self._layers

    def build(self, method: int, precisions: Sequence[Precision]) -> bytes:
        names = (layer.name for layer in self._layers)
        with self._explained():
            return self._build(self.methods[method], dict(zip(names, precisions, strict=True)))

    def open(self, file: bytes) -> Backend:
        path = self.scratch / "candidate"
        path.unlink(missing_ok=True)  # The last one may still be mapped.
        path.write_bytes(file)
        return open_backend(path, backend=self.backend, threads=self.threads)

    def close(self) -> None:
        self._folder.cleanup()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise Error(f"{self._name}: {self.backend} cannot quantize this: {reason}") from error
