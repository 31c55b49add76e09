"""Quantizes a PyTorch module in eager mode: torchao measures the ranges, and layers are swapped."""

import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn
from torchao.quantization import pt2e, quantize_affine

from boresight._backends import Backend, open_backend
from boresight._core import Precision, thread_count
from boresight._quantize import replace_modules
from boresight._quantize.base import Inputs, Layer, Quantizer
from boresight._quantize.torch_blocks import LAYER_TYPES, find_blocks, named_in
from boresight._quantize.torch_file import float_copy, rebuild, saved, to_file, with_int8_layers
from boresight._quantize.torch_int8 import Scale
from boresight._torch_families import family_of

OBSERVERS = {"min-max": pt2e.MinMaxObserver, "histogram": pt2e.HistogramObserver}
# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, which 7-bit weights just fit.
WEIGHT_RANGE = (-127, 127) if platform.machine() == "aarch64" else (-64, 63)


def _int8_state(layer: Any, norm: Any) -> dict[str, torch.Tensor]:
    """For an Int8Layer, with the batch norm folded in."""
    weight = layer.weight
    bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias
    if norm is not None:
        eps = getattr(norm, "eps", 1e-5)  # The frozen norms of transformers have it in their code.
        statistics = norm.running_mean, norm.running_var, eps, norm.weight, norm.bias
        weight, bias = nn.utils.fuse_conv_bn_weights(weight, bias, *statistics)
    low, high = WEIGHT_RANGE
    observer = pt2e.PerChannelMinMaxObserver(
        dtype=torch.int8, qscheme=torch.per_channel_symmetric, quant_min=low, quant_max=high
    )
    observer(weight)
    scales, zeros = observer.calculate_qparams()
    whole = quantize_affine(weight, (1, *weight.shape[1:]), scales, zeros, torch.int8, low, high)
    return {"weight": whole, "weight_scales": scales, "bias": bias}


def _scale_of(observer: Any) -> Scale:
    step, zero = observer.calculate_qparams()
    return Scale(float(step), int(zero))


class TorchQuantizer(Quantizer):
    backend = "torch"
    methods = tuple(OBSERVERS)

    def __init__(
        self,
        model: Any,
        threads: int,
        replace: Mapping[type, Callable[..., Any]] | None = None,
        keep_float: Iterable[Any] = (),
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(
                f"model must be a path or a torch.nn.Module, not {type(model).__name__}"
            )
        model = family_of(model).network
        self._keep_float = named_in(model, keep_float)
        original = float_copy(model)
        self._model = float_copy(replace_modules(float_copy(model), replace or {}))
        super().__init__(type(model).__name__, threads)
        self.original = open_backend(original)
        self.original_bytes = len(saved(original.state_dict()))
        self._callers_threads = torch.get_num_threads()
        torch.set_num_threads(thread_count(threads))

    def close(self) -> None:
        torch.set_num_threads(self._callers_threads)
        super().close()

    def _calibrate(self, batches: Sequence[Inputs]) -> list[Layer]:
        model = float_copy(self._model).requires_grad_(False)
        network, part = open_backend(model), model.get_submodule

        def run(batch: Inputs) -> Any:
            return network.run(*(values.copy() for values in batch))  # It may write to them.

        self._blocks = find_blocks(model, [partial(run, b) for b in batches], self._keep_float)
        observers = {
            part(name): [make(dtype=torch.uint8) for make in OBSERVERS.values()]
            for name in self._blocks
        }

        def observe(layer: nn.Module, arguments: tuple[torch.Tensor]) -> None:
            for observer in observers[layer]:
                observer(arguments[0])

        for layer in observers:
            layer.register_forward_pre_hook(observe)
        for batch in batches:
            run(batch)
        self._scales = {
            name: dict(zip(OBSERVERS, map(_scale_of, observers[part(name)]), strict=True))
            for name in self._blocks
        }
        self._states = {
            name: _int8_state(part(name), part(block.norm) if block.norm else None)
            for name, block in self._blocks.items()
        }
        self.always_float = [
            name
            for name, module in model.named_modules()
            if isinstance(module, LAYER_TYPES) and name not in self._blocks
        ]
        return [Layer(name, part(name).weight.numel()) for name in self._blocks]

    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes:
        recipe = {
            name: (block, self._scales[name][method])
            for name, block in self._blocks.items()
            if precisions[name] == Precision.INT8
        }
        int8 = with_int8_layers(self._model, recipe)
        for name in recipe:
            int8.get_submodule(name).load_state_dict(self._states[name])
        return to_file(self._model, recipe, int8)

    def open(self, file: bytes) -> Backend:
        return open_backend(rebuild(self._model, file, "the candidate"))
