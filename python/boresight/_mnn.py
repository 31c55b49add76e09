"""MNN, through its makers' wheel.

Never import `MNN.tools`: it installs a logging package and uploads a machine id. The converter and
the quantizer are in the wheel's `_tools` extension, which does neither.
"""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._backends import DeclaredInput, StrPath, require
from boresight._errors import Error, InvalidInput
from boresight._files import require_readable

_PROVIDERS = {"cpu": 0, "metal": 1, "cuda": 2, "opencl": 3, "vulkan": 7}
_stdout_lock = threading.RLock()


@contextlib.contextmanager
def _captured() -> Iterator[list[str]]:
    """MNN prints to standard output, which is for results. The list gets its lines at the end."""
    lines: list[str] = []
    flush = ctypes.CDLL(None).fflush
    with _stdout_lock, tempfile.TemporaryFile() as log:
        sys.stdout.flush()
        flush(None)
        saved = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            yield lines
        finally:
            flush(None)
            os.dup2(saved, 1)
            os.close(saved)
            log.seek(0)
            lines += log.read().decode(errors="replace").splitlines()


class MnnBackend:
    def __init__(self, path: StrPath, provider: str = "cpu", threads: int = 0) -> None:
        self._name = os.fspath(path)
        if provider not in _PROVIDERS:
            raise InvalidInput(f"MNN has no provider {provider!r}; it has {', '.join(_PROVIDERS)}")
        require_readable(path)
        # "high" keeps float32 on CPUs that would use float16.
        config = {"backend": _PROVIDERS[provider], "precision": "high"}
        if provider == "cpu":  # The others read this as flags for tuning and memory.
            config["numThread"] = _core.thread_count(threads)
        with _captured() as printed:
            self._mnn = mnn = require("MNN", "MNN models")
            self._runtime = mnn.nn.create_runtime_manager((config,))
            try:
                self._net = mnn.nn.load_module_from_file(
                    self._name, [], [], runtime_manager=self._runtime
                )
                info = self._net.get_info()
            except (RuntimeError, TypeError, SystemError):
                info = None
        if any(line.startswith("Can't Find type=") for line in printed):  # It would use the CPU.
            raise InvalidInput(f"this build of MNN has no provider {provider!r}; choose cpu")
        if not info:
            raise InvalidInput(f"{self._name}: MNN cannot load this as a model. {_last(printed)}")
        self._outputs: list[str] = info["outputNames"]
        self._formats = [given.data_format for given in info["inputs"]]
        self.declared_inputs: list[DeclaredInput] = []
        for name, given in zip(info["inputNames"], info["inputs"], strict=True):
            shape = list(given.shape)
            if given.data_format == mnn.expr.NHWC and len(shape) == 4:
                shape = [shape[axis] for axis in (0, 3, 1, 2)]
            dtype = {mnn.expr.int: "int32", mnn.expr.uint8: "uint8"}.get(given.dtype, "float32")
            self.declared_inputs.append((name, dtype, shape))
        shapes = [shape for _, _, shape in self.declared_inputs]
        self.input_shape = next((shape for shape in shapes if len(shape) == 4), shapes[0])
        self.metadata = _metadata_in(info.get("bizCode", "")) or _core.configs_beside(path)
        self.description = f"MNN {mnn.version()} ({provider})"
        self._tried: set[tuple[int, ...]] = set()

    def run(self, batch: NDArray[Any], *others: NDArray[Any]) -> dict[str, NDArray[Any]]:
        # It plans, and complains, when it meets a new shape.
        new = batch.shape not in self._tried
        with _captured() if new else contextlib.nullcontext(list[str]()) as printed:
            outputs = self._forward([batch, *others])
        if len(outputs) != len(self._outputs):
            raise Error(
                f"{self._name}: MNN fails on an input of {list(batch.shape)}. {_last(printed)}"
            )
        self._tried.add(batch.shape)
        return dict(zip(self._outputs, outputs, strict=True))

    def _forward(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        expr = self._mnn.expr
        types = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}
        arrays, given = [], []  # MNN may read the arrays in place.
        for array, (_, dtype, _), form in zip(
            inputs, self.declared_inputs, self._formats, strict=True
        ):
            arrays.append(np.ascontiguousarray(array, dtype))
            value = expr.const(arrays[-1], list(array.shape), expr.NCHW, types[dtype])
            given.append(expr.convert(value, form) if array.ndim == 4 else value)
        outputs = []
        for output in self._net.onForward(given):
            packed = output.data_format == expr.NC4HW4
            plain = expr.convert(output, expr.NCHW) if packed else output
            outputs.append(np.array(plain.read()))  # It reuses the memory.
        return outputs


def _metadata_in(code: str) -> dict[str, str]:
    """Ultralytics keeps its metadata as JSON in the file's "business code"."""
    try:
        return {key: str(value) for key, value in json.loads(code).items()}
    except (ValueError, AttributeError):
        return {}


def _last(lines: Sequence[str]) -> str:
    routine = "The device supports", "MNN use high precision"
    return " ".join(line for line in lines[-3:] if not line.startswith(routine))


def run_tool(name: str, arguments: Sequence[StrPath], output: StrPath) -> str:
    """Run "mnnconvert" or "mnnquant", which must create `output`. Returns what it printed.

    It gets a process and a folder of its own, for it may crash, and leaves files about. Paths must
    be absolute.
    """
    with _captured():
        require("MNN", "MNN models")
    code = "import sys, _tools; getattr(_tools, sys.argv[1])(sys.argv[1:])"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", code, name, *arguments]
        result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    printed = (result.stdout + result.stderr).decode(errors="replace")
    # It reports success for arguments that it refuses.
    if result.returncode != 0 or not os.path.exists(output) or os.path.getsize(output) == 0:
        raise Error(f"MNN's {name} failed. {_last(printed.splitlines())}")
    return printed


def convert(source: StrPath, target: StrPath, metadata: Mapping[str, str] | None = None) -> None:
    """From ONNX to MNN, which keeps `metadata`. `target` is replaced whole or not at all."""
    require_readable(source)
    target = Path(target).absolute()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        fresh = Path(folder, "model.mnn")
        files: list[StrPath] = ["--modelFile", Path(source).absolute(), "--MNNModel", fresh]
        code = json.dumps(dict(metadata)) if metadata else "boresight"
        run_tool("mnnconvert", ["-f", "ONNX", *files, "--bizCode", code], fresh)
        fresh.replace(target)
