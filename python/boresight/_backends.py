"""Opening a model in the runtime that it is for."""

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._errors import Error, InvalidInput

StrPath: TypeAlias = str | os.PathLike[str]
DeclaredInput: TypeAlias = tuple[str, str, list[int | None]]  # The name, the type and the shape.


class Backend(Protocol):
    """What runs a network. It may also have `input_shape`, such as (None, 3, 416, 416); or
    `declared_inputs`, if it takes several or another type; and `metadata`, as an ONNX file has.
    """

    def run(self, batch: NDArray[np.float32]) -> Any:
        """From [batch, 3, height, width] to an array, a list of them, or a dict of them by name."""


def require(package: str, purpose: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise Error(f"{purpose} need {package} ({error}): `pip install {package}`") from error


def _onnxruntime_library() -> StrPath:
    """The wheel's library, found without importing the wheel. Empty if there is none."""
    spec = importlib.util.find_spec("onnxruntime")
    for folder in (spec and spec.submodule_search_locations) or ():
        for pattern in ("capi/libonnxruntime.so*", "capi/libonnxruntime.*dylib"):
            for library in Path(folder).glob(pattern):
                return library
    return ""


def _preload_cuda() -> None:
    """CUDA and cuDNN from pip are in folders that the system's loader does not search."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with contextlib.suppress(ImportError), contextlib.redirect_stdout(sys.stderr):
        onnxruntime = importlib.import_module("onnxruntime")
        if hasattr(onnxruntime, "preload_dlls"):  # From 1.21 on.
            onnxruntime.preload_dlls()


def open_backend(
    model: Any, *, backend: str | None = None, provider: str | None = None, threads: int = 0
) -> Backend:
    """From a file, a PyTorch module, or an object that is a Backend already."""
    is_file = isinstance(model, str | os.PathLike)
    if is_file:
        backend = _core.backend_name(model, backend or "")
    elif "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        if backend not in (None, "torch"):
            raise InvalidInput(f"a PyTorch module cannot run on {backend!r}; export it to a file")
        backend = "torch"
    elif not callable(getattr(model, "run", None)):
        raise TypeError(
            "model must be a path, a torch.nn.Module or an object with run(batch), "
            f"not {type(model).__name__}"
        )
    elif backend or provider:
        raise InvalidInput("backend and provider are for files and modules; leave them out")
    else:
        ready: Backend = model
        return ready

    if backend == "onnxruntime":
        if (provider or "").lower().startswith(("cuda", "tensorrt")):
            _preload_cuda()
        return _core.OnnxBackend(model, provider or "cpu", threads, _onnxruntime_library())
    if backend == "mnn":
        from boresight._mnn import MnnBackend

        return MnnBackend(model, provider or "cpu", threads)
    require("torch", "PyTorch models")
    from boresight._torch_backend import TorchBackend

    if is_file:
        return TorchBackend.from_file(model, provider or "cpu", threads)
    return TorchBackend(model, provider)
