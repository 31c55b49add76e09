"""Running a PyTorch module."""

import itertools
import os
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from boresight import _core
from boresight._backends import StrPath
from boresight._errors import Error, InvalidInput
from boresight._files import require_readable


class TorchBackend:
    """Runs in eval mode without gradients, and leaves each submodule in the mode that it had."""

    input_shape: tuple[int | None, ...] | None = None

    def __init__(self, module: Any, device: str | None = None) -> None:
        # Its forward pass waits for all ranks, whose shares of the images differ.
        if isinstance(module, torch.nn.parallel.DistributedDataParallel):
            module = module.module
        try:
            self._module = module if device is None else module.to(torch.device(device))
        except (RuntimeError, AssertionError) as error:
            raise InvalidInput(f"PyTorch cannot run on {device!r}: {error}") from error
        self._device = device
        self.description = f"PyTorch {torch.__version__} ({self._placement()['device']})"

    @classmethod
    def from_file(cls, path: StrPath, device: str, threads: int) -> "TorchBackend":
        """A file of torch.export.save."""
        from torch.export.passes import move_to_device_pass

        require_readable(path)
        if threads > 0:
            torch.set_num_threads(_core.thread_count(threads))
        advice = (
            f"{os.fspath(path)}: this is no .pt2 file of torch.export.save with one input. For "
            "weights or TorchScript, build the module in Python and pass it to boresight.Detector."
        )
        if not os.fspath(path).endswith(".pt2"):
            raise InvalidInput(advice)
        try:
            program = torch.export.load(path)
            shape = _input_shape(program)
        except Exception as error:
            raise InvalidInput(f"{advice} ({error})") from error
        try:
            # Moving the module is not enough: the graph names the devices that it was traced on.
            program = move_to_device_pass(program, torch.device(device))
        except (RuntimeError, AssertionError) as error:
            raise InvalidInput(f"PyTorch cannot run on {device!r}: {error}") from error
        backend = _FileBackend(program.module(), device)
        backend.input_shape = shape
        return backend

    def _placement(self) -> dict[str, Any]:
        for tensor in itertools.chain(self._module.parameters(), self._module.buffers()):
            if tensor.is_floating_point():
                return {"device": tensor.device, "dtype": tensor.dtype}
        return {"device": self._device or "cpu"}

    def run(self, batch: NDArray[np.float32]) -> Any:
        training = [part for part in self._module.modules() if getattr(part, "training", False)]
        try:
            for part in training:
                part.training = False
            with torch.no_grad():
                return self._module(torch.from_numpy(batch).to(**self._placement()))
        finally:
            for part in training:
                part.training = True


class _FileBackend(TorchBackend):
    """A file's code is not the caller's, so its failure is bad input."""

    def run(self, batch: NDArray[np.float32]) -> Any:
        try:
            return super().run(batch)
        except (RuntimeError, AssertionError) as error:
            raise Error(
                f"the model fails on an input of {list(batch.shape)}; check `size`. ({error})"
            ) from error


def _input_shape(program: Any) -> tuple[int | None, ...]:
    (name,) = program.graph_signature.user_inputs
    (node,) = (node for node in program.graph.nodes if node.name == name)
    return tuple(size if isinstance(size, int) else None for size in node.meta["val"].shape)
