"""Running a PyTorch module."""

import contextlib
import inspect
import itertools
import os
from typing import Any

import torch
from numpy.typing import NDArray

from boresight import _core
from boresight._backends import DeclaredInput, StrPath
from boresight._errors import Error, InvalidInput
from boresight._files import require_readable
from boresight._torch_families import family_of


class TorchBackend:
    """Runs in eval mode without gradients, and leaves each submodule in the mode that it had."""

    def __init__(self, module: Any, device: str | None = None) -> None:
        # Its forward pass waits for all ranks, whose shares of the images differ.
        if isinstance(module, torch.nn.parallel.DistributedDataParallel):
            module = module.module
        module, self.metadata, image_name, self._outputs = family_of(module)
        self.declared_inputs = _module_inputs(module, image_name)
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
            f"{os.fspath(path)}: this is no .pt2 file of torch.export.save whose inputs are "
            "tensors. For weights or TorchScript, build the module in Python and pass it to "
            "boresight.Detector."
        )
        if not os.fspath(path).endswith(".pt2"):
            raise InvalidInput(advice)
        try:
            program = torch.export.load(path)
            inputs = _program_inputs(program)
        except Exception as error:
            raise InvalidInput(f"{advice} ({error})") from error
        try:
            # Moving the module is not enough: the graph names the devices that it was traced on.
            program = move_to_device_pass(program, torch.device(device))
        except (RuntimeError, AssertionError) as error:
            raise InvalidInput(f"PyTorch cannot run on {device!r}: {error}") from error
        backend = _FileBackend(program, device)
        backend.declared_inputs = inputs
        backend.metadata = _core.configs_beside(path)
        return backend

    def _placement(self) -> dict[str, Any]:
        for tensor in itertools.chain(self._module.parameters(), self._module.buffers()):
            if tensor.is_floating_point():
                return {"device": tensor.device, "dtype": tensor.dtype}
        return {"device": self._device or "cpu"}

    def _forward(self, inputs: list[Any]) -> Any:
        return self._outputs(self._module(*inputs))

    def run(self, batch: NDArray[Any], *others: NDArray[Any]) -> Any:
        placement = self._placement()
        inputs = [
            tensor.to(**placement) if tensor.is_floating_point() else tensor.to(placement["device"])
            for tensor in map(torch.from_numpy, (batch, *others))
        ]
        training = [part for part in self._module.modules() if getattr(part, "training", False)]
        try:
            for part in training:
                part.training = False
            with torch.no_grad():
                return self._forward(inputs)
        finally:
            for part in training:
                part.training = True


class _FileBackend(TorchBackend):
    """A file's code is not the caller's, so its failure is bad input."""

    def __init__(self, program: Any, device: str) -> None:
        super().__init__(program.module(), device)
        self._arrange = program.call_spec.in_spec.unflatten

    def _forward(self, inputs: list[Any]) -> Any:
        arguments, keywords = self._arrange(inputs)
        try:
            return self._module(*arguments, **keywords)
        except (RuntimeError, AssertionError) as error:
            raise Error(
                f"the model fails on an input of {list(inputs[0].shape)}; check `size`. ({error})"
            ) from error


def _program_inputs(program: Any) -> list[DeclaredInput]:
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes}
    inputs: list[DeclaredInput] = []
    for name in program.graph_signature.user_inputs:
        example = examples[name]
        dtype = "float32" if example.is_floating_point() else str(example.dtype).split(".")[1]
        sizes = [size if isinstance(size, int) else None for size in example.shape]
        inputs.append((name, dtype, sizes))
    return inputs


def _module_inputs(module: Any, image_name: str) -> list[DeclaredInput]:
    """The image, and after it those of the DETR family that `forward` cannot do without."""
    usual: dict[str, list[int | None]] = {"pixel_mask": [None] * 3, "orig_target_sizes": [None, 2]}
    inputs: list[DeclaredInput] = [(image_name, "float32", [None, 3, None, None])]
    with contextlib.suppress(ValueError):  # A traced module has no signature.
        for name, parameter in list(inspect.signature(module.forward).parameters.items())[1:]:
            if name in usual and parameter.default is parameter.empty:
                inputs.append((name, "int64", usual[name]))
    return inputs
