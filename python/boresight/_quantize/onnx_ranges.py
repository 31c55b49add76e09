"""What the calibration images do to each tensor, and the rewrites that make it fit 8 bits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from boresight._quantize.base import Floats, Inputs
from boresight._quantize.onnx_graph import Graph, Node, is_matrix, open_session, per_weight

# Scaling a channel before one of these is the same as scaling it afterwards.
SCALE_FREE = ("Relu", "LeakyRelu", "MaxPool")
# Beyond this, a sigmoid is within 0.0004 of 0 or 1.
SIGMOID_REACH = 8.0
# Evening out a SiLU costs an operator, so it must cut the rounding error by this factor.
SILU_MIN_GAIN = 2.0
MAX_STRETCH = 256


@dataclass(frozen=True)
class Extent:
    """`low` and `high` are [image, channel]. A tensor without channels has one."""

    low: Floats
    high: Floats
    mean: Floats
    positions: int

    def scaled(self, factors: Floats) -> "Extent":
        return Extent(self.low * factors, self.high * factors, self.mean * factors, self.positions)

    def clipped(self, low: float, high: float) -> "Extent":
        return replace(self, low=self.low.clip(low, high), high=self.high.clip(low, high))

    def limits(self, share: float) -> tuple[float, float]:
        """The range that holds all the values of this share of the images."""
        low, high = np.quantile(self.low.min(1), 1 - share), np.quantile(self.high.max(1), share)
        return float(low), float(high)

    def spans(self) -> Floats:
        """Each channel's range, zero included."""
        return np.asarray(self.high.max(0).clip(min=0) - self.low.min(0).clip(max=0))


def _wanted(graph: Graph) -> list[str]:
    """The computed tensors that may be given a range."""
    values = (*graph.model.graph.value_info, *graph.model.graph.output)
    floats = {v.name for v in values if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    int8 = graph.int8_nodes((), floats)
    wanted: set[str] = set()
    for node in graph.nodes:
        if node.name in graph.layer_names:
            floats.update((node.input[0], *node.output))  # Even if shape inference lost track.
        if node.name in int8:
            wanted.update(node.input[:1] if is_matrix(node) else (*node.input, *node.output))
            if relu := graph.relu_of(node.output[0]):
                wanted.update(relu.output)
    wanted &= floats
    return [name for node in graph.nodes for name in node.output if name in wanted]


def _extremes(values: Floats, channels_last: bool) -> tuple[tuple[Floats, ...], int]:
    """Each channel's lowest, highest and mean value, and how many values an image has in one."""
    if channels_last:
        flat = values.reshape(-1, values.shape[-1]).T[None]
    else:
        flat = values.reshape(*(values.shape[:2] if values.ndim == 4 else (1, 1)), -1)
    return (flat.min((0, 2)), flat.max((0, 2)), flat.mean((0, 2))), flat.shape[2]


def measure(graph: Graph, batches: Sequence[Inputs], threads: int) -> dict[str, Extent]:
    probe = onnx.ModelProto()
    probe.CopyFrom(graph.model)
    names = _wanted(graph)
    del probe.graph.output[:]
    probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    session = open_session(probe.SerializeToString(), threads)
    sources = [value.name for value in probe.graph.input]
    convolved = {
        n for node in graph.layers if not is_matrix(node) for n in (node.input[0], *node.output)
    }
    multiplied = {node.input[0] for node in graph.layers if is_matrix(node)} - convolved
    rows: dict[str, list[tuple[Floats, ...]]] = {}
    positions = {}
    for batch in batches:
        computed = session.run(names, dict(zip(sources, batch, strict=True)))
        for name, values in zip(sources + names, [*batch, *computed], strict=True):
            if values.dtype == np.float32 and values.size > 0:
                row, positions[name] = _extremes(values, name in multiplied)
                rows.setdefault(name, []).append(row)
    extents = {}
    for name, seen in rows.items():
        if len({len(row[0]) for row in seen}) > 1:  # That axis was no channel.
            seen = [(a.min()[None], b.max()[None], c.mean()[None]) for a, b, c in seen]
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


def _insert_after(graph: Graph, node: Node, new: Node) -> None:
    nodes = graph.model.graph.node
    nodes.insert(next(i for i, other in enumerate(nodes) if other.name == node.name) + 1, new)


def equalize(graph: Graph, extents: dict[str, Extent], float_layers: Collection[str]) -> None:
    """Stretch narrow channels, which share a scale with wide ones, and undo it in the next layer.

    The float model computes what it did before. A SiLU's sigmoid must see the unstretched values,
    so it gets a 1x1 depthwise convolution that restores them; after a float layer, it is the SiLU's
    output that is stretched. `graph` is out of date afterwards.
    """
    for node in filter(graph.is_editable_conv, graph.layers):
        raw = node.output[0]
        silu = graph.silu_of(raw)
        tensors, readers = _path_to_convs(graph, silu[1].output[0] if silu else raw)
        if not readers or all(layer.name in float_layers for layer in (node, *readers)):
            continue
        if not extents.keys() >= {raw, *tensors}:
            continue
        in_float = node.name in float_layers
        spans = extents[tensors[-1]].spans()
        widths = extents[raw].spans() if silu and not in_float else spans
        if not widths.max() > 0:
            continue
        stretch = widths.max() / widths.clip(min=widths.max() / MAX_STRETCH)
        if not all(map(graph.is_depthwise, readers)):
            # Here channels share the scale of the next weights too, so the two meet halfway.
            stretch = np.sqrt(stretch)
        if silu:
            importance = _importance(graph, readers, spans)
            if importance.sum() <= SILU_MIN_GAIN**2 * (importance / stretch**2).sum():
                continue
        for reader in readers:
            weights = graph.read(reader.input[1])
            graph.write(reader.input[1], weights / per_weight(reader, weights, stretch))
        added = f"{node.name}/even"
        if silu and in_float:
            graph.write(f"{added}/weights", stretch.reshape(-1, 1, 1))
            step = onnx.helper.make_node("Mul", [added, f"{added}/weights"], [tensors[0]], added)
            silu[1].output[0] = added
            _insert_after(graph, silu[1], step)
        else:
            if silu:
                graph.write(f"{added}/weights", (1 / stretch).reshape(-1, 1, 1, 1))
                inputs = [raw, f"{added}/weights"]
                step = onnx.helper.make_node("Conv", inputs, [added], added, group=len(stretch))
                silu[0].input[0] = added
                extents[added] = extents[raw].clipped(-SIGMOID_REACH, SIGMOID_REACH)
                _insert_after(graph, node, step)
            for name in node.input[1:]:
                graph.write(name, (graph.read(name).T * stretch).T)
            tensors.append(raw)
        for name in set(tensors):
            extents[name] = extents[name].scaled(stretch)
