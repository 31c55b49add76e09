"""What the calibration images do to each tensor, and the rewrites that make it fit 8 bits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from boresight._quantize.base import Floats
from boresight._quantize.onnx_graph import Graph, Node, open_session, per_weight

# Scaling a channel before one of these is the same as scaling it afterwards.
SCALE_FREE = ("Relu", "LeakyRelu", "MaxPool")
# Beyond this, a sigmoid is within 0.0004 of 0 or 1.
SIGMOID_REACH = 8.0
# Evening out a SiLU costs an operator, so it must cut the rounding error by this factor.
SILU_MIN_GAIN = 2.0
MAX_STRETCH = 256


@dataclass(frozen=True)
class Extent:
    """`low` and `high` are [image, channel]. A tensor that is no feature map has one channel."""

    low: Floats
    high: Floats
    mean: Floats
    positions: int

    def scaled(self, factors: Floats) -> "Extent":
        return Extent(self.low * factors, self.high * factors, self.mean * factors, self.positions)

    def clipped(self, low: float, high: float) -> "Extent":
        return replace(self, low=self.low.clip(low, high), high=self.high.clip(low, high))

    def limits(self, share: float) -> tuple[Floats, Floats]:
        """The range that holds all the values of this share of the images."""
        low, high = np.quantile(self.low.min(1), 1 - share), np.quantile(self.high.max(1), share)
        return np.array(low, np.float32), np.array(high, np.float32)

    def spans(self) -> Floats:
        """Each channel's range, zero included."""
        return np.asarray(self.high.max(0).clip(min=0) - self.low.min(0).clip(max=0))


def measure(graph: Graph, batches: Sequence[Floats], threads: int) -> dict[str, Extent]:
    probe = onnx.ModelProto()
    probe.CopyFrom(graph.model)
    computed = {name for node in graph.nodes for name in node.output} - graph.outputs
    probe.graph.output.extend(
        value
        for value in graph.model.graph.value_info
        if value.name in computed and value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    )
    session = open_session(probe.SerializeToString(), threads)
    source = probe.graph.input[0].name
    names = [source, *(value.name for value in probe.graph.output)]
    rows: dict[str, list[tuple[Floats, ...]]] = {}
    positions = {}
    for batch in batches:
        for name, values in zip(names, [batch, *session.run(None, {source: batch})], strict=True):
            if values.dtype == np.float32 and values.size > 0:
                flat = values.reshape(*(values.shape[:2] if values.ndim == 4 else (1, 1)), -1)
                row = flat.min((0, 2)), flat.max((0, 2)), flat.mean((0, 2))
                rows.setdefault(name, []).append(row)
                positions[name] = flat.shape[2] if values.ndim == 4 else 0
    extents = {}
    for name, seen in rows.items():
        low, high, mean = (np.nan_to_num(np.stack(column)) for column in zip(*seen, strict=True))
        extents[name] = Extent(low, high, mean.mean(0), positions[name])
    return extents


def trim_to_activations(graph: Graph, extents: dict[str, Extent]) -> None:
    """Spend no levels on values that the activation after them cannot tell apart."""
    for name in extents.keys() - graph.outputs:
        if graph.silu_of(name):
            extents[name] = extents[name].clipped(-SIGMOID_REACH, np.inf)
        elif {node.op_type for node in graph.readers[name]} == {"Sigmoid"}:
            extents[name] = extents[name].clipped(-SIGMOID_REACH, SIGMOID_REACH)


def _path_to_convs(graph: Graph, tensor: str) -> tuple[list[str], list[Node]]:
    """The tensors from here to the next convolutions, if a scale can pass through them all."""
    tensors = [tensor]
    while tensors[-1] not in graph.outputs and (readers := graph.readers[tensors[-1]]):
        if all(map(graph.is_editable_conv, readers)):
            return tensors, readers
        if len(readers) > 1 or readers[0].op_type not in SCALE_FREE:
            break
        tensors.append(readers[0].output[0])
    return [], []


def _importance(graph: Graph, readers: list[Node], spans: Floats) -> Floats:
    """How strongly each channel's rounding error shows in the layers that read it."""
    total = np.zeros_like(spans)
    for node in readers:
        weights = graph.read(node.input[1])
        channel = per_weight(node, weights, np.arange(len(spans), dtype=np.float32))
        signal = np.square(weights * per_weight(node, weights, spans)).sum((1, 2, 3), keepdims=True)
        share = (np.square(weights) / (signal + 1e-20)).sum((2, 3))
        np.add.at(total, channel.ravel().astype(int), share.ravel())
    return total


def equalize(
    graph: Graph, extents: dict[str, Extent], float_layers: Collection[str]
) -> dict[str, str]:
    """Stretch narrow channels, which share a scale with wide ones, and undo it in the next layer.

    The float model computes what it did before. A SiLU's sigmoid must see the unstretched values,
    so it gets a 1x1 depthwise convolution that restores them. Returns the layer that each of
    those belongs to. `graph` is out of date afterwards.
    """
    gates = {}
    for node in filter(graph.is_editable_conv, graph.layers):
        raw = node.output[0]
        silu = graph.silu_of(raw)
        tensors, readers = _path_to_convs(graph, silu[1].output[0] if silu else raw)
        if not readers or all(layer.name in float_layers for layer in (node, *readers)):
            continue
        spans = extents[tensors[-1]].spans()
        widths = extents[raw].spans() if silu else spans
        if not widths.max() > 0:
            continue
        stretch = widths.max() / widths.clip(min=widths.max() / MAX_STRETCH)
        if not all(map(graph.is_depthwise, readers)):
            # Here channels share the scale of the next weights too, so the two meet halfway.
            stretch = np.sqrt(stretch)
        importance = _importance(graph, readers, spans)
        if silu and importance.sum() <= SILU_MIN_GAIN**2 * (importance / stretch**2).sum():
            continue

        if silu:
            gate = f"{node.name}/gate"
            graph.write(f"{gate}/weights", (1 / stretch).reshape(-1, 1, 1, 1))
            inputs = [raw, f"{gate}/weights"]
            restore = onnx.helper.make_node("Conv", inputs, [gate], gate, group=len(stretch))
            silu[0].input[0] = gate
            extents[gate] = extents[raw].clipped(-SIGMOID_REACH, SIGMOID_REACH)
            position = next(i for i, n in enumerate(graph.model.graph.node) if n.name == node.name)
            graph.model.graph.node.insert(position + 1, restore)
            gates[gate] = node.name
        for name in node.input[1:]:
            graph.write(name, (graph.read(name).T * stretch).T)
        for reader in readers:
            weights = graph.read(reader.input[1])
            graph.write(reader.input[1], weights / per_weight(reader, weights, stretch))
        for name in {raw, *tensors}:
            extents[name] = extents[name].scaled(stretch)
    return gates
