"""A convolution or a linear layer on oneDNN's int8 kernels, which torchao's x86 flow also ends in.

They take plain integer tensors, so nothing here needs the quantized tensors that PyTorch is ending.
"""

from typing import Any, NamedTuple

import torch
from torch import nn

# What the kernels can apply to their output, with its arguments.
CONV_ACTIVATIONS: dict[type, tuple[str, list[float]]] = {
    nn.ReLU: ("relu", []),
    nn.ReLU6: ("hardtanh", [0.0, 6.0]),
    nn.Hardswish: ("hardswish", []),
    nn.SiLU: ("swish", []),
}
LINEAR_ACTIVATIONS = (nn.ReLU,)


class Scale(NamedTuple):
    """A uint8 value q stands for (q - zero) * step."""

    step: float
    zero: int


class Int8Layer(nn.Module):
    """Takes floats, or uint8 on the scale `takes`. Gives floats, or uint8 on the scale `gives`."""

    def __init__(
        self, layer: Any, activation: type | None, takes: Scale, gives: Scale | None, planar: bool
    ) -> None:
        super().__init__()
        for name in layer.__constants__:  # Its parent may ask for `stride` and the like.
            setattr(self, name, getattr(layer, name))
        self.is_linear = isinstance(layer, nn.Linear)
        self.activation = ("none", []) if activation is None else CONV_ACTIVATIONS[activation]
        self.takes, self.gives, self.planar = takes, gives, planar
        self.register_buffer("weight", torch.zeros_like(layer.weight, dtype=torch.int8))
        self.register_buffer("weight_scales", torch.ones(len(layer.weight)))
        self.register_buffer("bias", torch.zeros(len(layer.weight)))
        self._packed: tuple[Any, ...] = ()

    def extra_repr(self) -> str:
        return f"{list(self.weight.shape)}, activation={self.activation[0]}"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_packed": ()}  # oneDNN's own layout cannot be copied.

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._packed = ()
        super()._load_from_state_dict(*arguments)

    def _geometry(self) -> tuple[Any, ...]:
        return () if self.is_linear else (self.stride, self.padding, self.dilation, self.groups)

    def _weights_for(self, shape: torch.Size) -> tuple[Any, ...]:
        """The weights in the layout that suits this input, their scales and their zero points."""
        packed = self._packed
        if not packed or packed[0] != shape:
            if self.is_linear:
                weight = torch.ops.onednn.qlinear_prepack(self.weight, shape)
            else:
                weight = torch.ops.onednn.qconv_prepack(
                    self.weight, self.weight_scales, *self.takes, *self._geometry(), shape
                )
            zeros = torch.zeros(len(self.weight), dtype=torch.int64)
            packed = self._packed = shape, weight, self.weight_scales, zeros
        return packed[1:]

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if values.dtype != torch.uint8:
            # The half makes the conversion, which cuts fractions off, round.
            shift = torch.tensor(self.takes.zero + 0.5)
            values = torch.add(shift, values.detach(), alpha=1 / self.takes.step)
            values = values.clamp_(0, 255).to(torch.uint8)
        ops = torch.ops.onednn
        result = (ops.qlinear_pointwise if self.is_linear else ops.qconv_pointwise).default(
            values,
            *self.takes,
            *self._weights_for(values.shape),
            self.bias,
            *self._geometry(),
            *(self.gives or (1.0, 0)),
            None if self.gives else torch.float32,
            *self.activation,
            "",
        )
        return result.contiguous() if self.planar else result
