"""Rounding a layer's weights to 8 bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boresight._quantize.base import Floats
from boresight._quantize.onnx_graph import Graph, Node, groups, output_axis

# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits: 2 x 255 x 64 just fits.
# Depthwise convolutions use other instructions, and can have the whole range.
SAFE_LEVELS = 64
ALL_LEVELS = 127


class Rounded(NamedTuple):
    whole: NDArray[np.int8]
    scales: Floats  # For each output channel,
    axis: int  # which is this one of `whole`.
    errors: Floats  # [output channel, input channel of its group]

    def spread(self, per_channel: Floats) -> Floats:
        """Shaped to multiply the weights."""
        return per_channel.reshape(-1, *[1] * (self.whole.ndim - self.axis - 1))

    def shift(self, node: Node, input_means: Floats) -> Floats:
        """What the rounding adds to the mean of each output channel."""
        count = groups(node)
        means = np.broadcast_to(input_means, count * self.errors.shape[1]).reshape(count, 1, -1)
        return np.asarray((self.errors.reshape(count, -1, means.shape[2]) * means).sum(2).ravel())


def rounded(graph: Graph, node: Node, levels: int, least_scales: Floats | float) -> Rounded:
    axis = output_axis(node)
    weights = np.moveaxis(graph.read(node.input[1]), axis, 0)
    rows = weights.reshape(len(weights), -1)
    scales = np.maximum(np.abs(rows).max(1) / levels, least_scales).clip(min=1e-12)
    scales = scales.astype(np.float32)
    exact = rows / scales[:, None]
    whole = np.round(exact)
    errors = np.einsum("oik->oi", (whole - exact).reshape(*weights.shape[:2], -1)) * scales[:, None]
    return Rounded(
        np.moveaxis(whole.astype(np.int8).reshape(weights.shape), 0, axis), scales, axis, errors
    )
