"""Rewrites a graph in QDQ form, which ONNX Runtime fuses into int8 kernels as it loads.

Its own quantizer rounds a channel at a time and searches the graph for each tensor, which for a
large model takes longer than the trial that follows.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from boresight._quantize.base import Floats
from boresight._quantize.onnx_graph import MOVERS, Graph, Node, is_matrix, output_axis
from boresight._quantize.onnx_ranges import Extent
from boresight._quantize.onnx_weights import ALL_LEVELS, SAFE_LEVELS, Rounded, rounded


class Scale(NamedTuple):
    """A uint8 value q stands for (q - zero) * step."""

    step: float
    zero: int

    @classmethod
    def holding(cls, low: float, high: float) -> "Scale":
        low, high = min(low, 0), max(high, 0)
        step = (high - low) / 255 if high - low > 1e-20 else 1.0
        return cls(float(np.float32(step)), round(-low / step))


class _Writer:
    def __init__(
        self, graph: Graph, extents: Mapping[str, Extent], share: float, int8: Collection[str]
    ) -> None:
        self.graph, self.extents, self.share, self.int8 = graph, extents, share, int8
        self.nodes: list[Node] = []
        self.tensors: dict[str, Any] = {}
        self.scales: dict[str, Scale] = {}
        self.expanded: dict[Any, str] = {}  # The name of each tensor after its Q and DQ.
        self.weights: dict[tuple[str, int], Rounded] = {}

    def constant(self, values: NDArray[Any]) -> str:
        """Names are short, for a small model's would take as much room as its weights."""
        name = self.new_name()
        self.tensors[name] = onnx.numpy_helper.from_array(values, name)
        return name

    def new_name(self) -> str:
        return f"q:{len(self.nodes) + len(self.tensors)}"

    def add(self, kind: str, *inputs: str, output: str | None = None, **settings: Any) -> str:
        output = output or self.new_name()
        self.nodes.append(onnx.helper.make_node(kind, inputs, [output], **settings))
        return output

    def scale_of(self, tensor: str) -> Scale:
        """What is only joined to others takes their scale, and so is rounded once."""
        if tensor not in self.scales:
            reader = self.graph.only_reader(tensor)
            if reader is not None and reader.op_type == "Concat" and reader.name in self.int8:
                self.scales[tensor] = self.scale_of(reader.output[0])
            else:
                self.scales[tensor] = Scale.holding(*self.extents[tensor].limits(self.share))
        return self.scales[tensor]

    def round_trip(self, source: str, scale: Scale, output: str | None = None) -> str:
        step = self.constant(np.array(scale.step, np.float32))
        zero = self.constant(np.array(scale.zero, np.uint8))
        whole = self.add("QuantizeLinear", source, step, zero)
        return self.add("DequantizeLinear", whole, step, zero, output=output)

    def once(self, key: Any, write: Callable[[], str]) -> str:
        if key not in self.expanded:
            self.expanded[key] = write()
        return self.expanded[key]

    def input_of(self, tensor: str) -> str:
        return self.once(tensor, lambda: self.round_trip(tensor, self.scale_of(tensor)))

    def rounded_layer(self, node: Node, levels: int, step: float) -> tuple[Rounded, Floats | None]:
        """Its weights, and a bias that takes back the shift that they give each output's mean."""
        bias = self.graph.bias_of(node)
        key = node.input[1], levels
        if key not in self.weights:
            # The bias has 32 bits, on the product of the weights' scale and the input's.
            least: Any = 0 if bias is None else np.abs(bias) / step / 2**29
            self.weights[key] = rounded(self.graph, node, levels, least)
        weights = self.weights[key]
        if bias is not None and node.input[0] in self.extents:
            bias = bias - weights.shift(node, self.extents[node.input[0]].mean)
        return weights, bias

    def int8_layer(self, node: Node) -> None:
        step = self.scale_of(node.input[0]).step
        levels = ALL_LEVELS if self.graph.is_depthwise(node) else SAFE_LEVELS
        weights, bias = self.rounded_layer(node, levels, step)

        def expand() -> str:
            zeros = np.zeros(len(weights.scales), np.int8)
            parts: list[Any] = [weights.whole, weights.scales, zeros]
            return self.add("DequantizeLinear", *map(self.constant, parts), axis=output_axis(node))

        node.input[0] = self.input_of(node.input[0])
        node.input[1] = self.once((node.input[1], "int8"), expand)
        if bias is not None:
            scales = weights.scales * np.float32(step)
            whole = np.round(bias / scales).clip(-(2**30), 2**30).astype(np.int32)
            node.input[2] = self.add(
                "DequantizeLinear", *map(self.constant, (whole, scales)), axis=0
            )

    def stored_layer(self, node: Node) -> None:
        """The runtime folds a Cast and a Mul as it loads, but would keep a DequantizeLinear."""
        weights, bias = self.rounded_layer(node, ALL_LEVELS, np.inf)

        def expand() -> str:
            whole = self.add("Cast", self.constant(weights.whole), to=onnx.TensorProto.FLOAT)
            return self.add("Mul", whole, self.constant(weights.spread(weights.scales)))

        node.input[1] = self.once((node.input[1], "stored"), expand)
        if bias is not None:
            node.input[2] = self.constant(bias)

    def int8_node(self, node: Node) -> Node | None:
        """Returns the ReLU after it, if the range of its output has taken that over."""
        source = node.input[0]
        if node.name in self.graph.layer_names:
            self.int8_layer(node)
        else:
            count = 1 if node.op_type in MOVERS else len(node.input)
            node.input[:count] = map(self.input_of, node.input[:count])
        self.nodes.append(node)
        if is_matrix(node):  # Its output stays in float, for what follows it does.
            return None
        relu = None if node.op_type in MOVERS else self.graph.relu_of(node.output[0])
        for index, tensor in enumerate((relu or node).output):
            if node.op_type in MOVERS:
                self.scales[tensor] = self.scale_of(source)
            node.output[index] = f"{self.new_name()}f"
            self.expanded[tensor] = self.round_trip(
                node.output[index], self.scale_of(tensor), tensor
            )
        return relu


def write_qdq(
    graph: Graph,
    extents: Mapping[str, Extent],
    share: float,
    int8: Collection[str],
    stored: Collection[str],
) -> None:
    """`int8` names the nodes to compute in int8, and `stored` the layers to store so.

    A range holds all the values of this `share` of the images. `graph` is out of date afterwards.
    """
    writer, absorbed = _Writer(graph, extents, share, set(int8)), set()
    for original in graph.nodes:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.name in absorbed:
            continue
        if node.name not in writer.int8:
            if node.name in stored:
                writer.stored_layer(node)
            writer.nodes.append(node)
        elif relu := writer.int8_node(node):
            absorbed.add(relu.name)

    body = graph.model.graph
    used = {name for node in writer.nodes for name in node.input} | graph.outputs
    for index in reversed(range(len(body.initializer))):
        if body.initializer[index].name not in used:
            del body.initializer[index]
    body.initializer.extend(writer.tensors.values())
    del body.node[:], body.value_info[:]
    body.node.extend(writer.nodes)
