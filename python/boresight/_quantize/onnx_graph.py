"""An ONNX graph as the quantizer needs it: simplified, named, and divided into layers."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from boresight._quantize.base import Floats
from boresight._quantize.topology import Operator, int8_operators

Node = Any

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# They only move or pick the values of their first input, which keep their scale.
MOVERS = ("Flatten", "Gather", "MaxPool", "Reshape", "Resize", "Slice", "Split", "Transpose")
# The others that have int8 kernels and are worth them. So attention and layer norms stay in float.
JOINS = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid")
USUAL_GEMM = {"alpha": 1, "beta": 1, "transA": 0}
PER_CHANNEL_OPSET = 13


def open_session(model: bytes, threads: int, simplified: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Higher levels bring in operators that belong to this runtime and this CPU.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    if simplified is not None:
        options.optimized_model_filepath = str(simplified)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_simplified(model: Any, scratch: Path) -> Any:
    """The model with constants and batch norms folded, and a name of its own for every node."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    del model.graph.input[:]  # Old exporters list the weights here, which forbids folding them.
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 7)
    if any(
        o.domain in ("", "ai.onnx") and o.version < PER_CHANNEL_OPSET for o in model.opset_import
    ):
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)

    open_session(model.SerializeToString(), 1, scratch / "simplified.onnx")
    model = onnx.load(scratch / "simplified.onnx")
    domains = {"", "ai.onnx"} | {node.domain for node in model.graph.node}
    opsets = [opset for opset in model.opset_import if opset.domain in domains]
    del model.opset_import[:]
    model.opset_import.extend(opsets)

    taken: set[str] = set()
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
        while node.name in taken:
            node.name += "_"
        taken.add(node.name)
    return onnx.shape_inference.infer_shapes(model)


class Graph:
    """An index over a model, whose weights it can read and replace."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.nodes: list[Node] = list(model.graph.node)
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        # The tensors that are read from outside, or from within a branch or a loop.
        self.outputs = {value.name for value in model.graph.output}
        self.outputs.update(name for node in self.nodes for name in _read_within(node))
        self.readers: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
        self.weighted = [node for node in self.nodes if self._has_float_weights(node)]
        self.layers = [node for node in self.weighted if self._has_int8_kernel(node)]
        self.layer_names = {node.name for node in self.layers}

    def _has_float_weights(self, node: Node) -> bool:
        weights = self.constants.get(node.input[1]) if node.op_type in WEIGHTED else None
        return weights is not None and weights.data_type == onnx.TensorProto.FLOAT

    def _has_int8_kernel(self, node: Node) -> bool:
        shape = self.constants[node.input[1]].dims
        if node.op_type == "ConvTranspose" or (is_matrix(node) and len(shape) != 2):
            return False
        settings = (setting(node, name, usual) == usual for name, usual in USUAL_GEMM.items())
        bias = (
            name in self.constants and list(self.constants[name].dims) == [shape[output_axis(node)]]
            for name in filter(None, node.input[2:])
        )
        return all(settings) and all(bias)

    def bias_of(self, node: Node) -> Floats | None:
        return self.read(node.input[2]) if any(node.input[2:]) else None

    def only_reader(self, tensor: str) -> Node | None:
        readers = self.readers[tensor]
        return readers[0] if len(readers) == 1 and tensor not in self.outputs else None

    def _is_relu(self, node: Node) -> bool:
        """Or a ReLU6. The ends of a uint8 range do their work."""
        if node.op_type != "Clip":
            return bool(node.op_type == "Relu")
        ends = [name for name in node.input[1:] if name]
        return (
            all(n in self.constants for n in ends)
            and any(node.input[1:2])
            and not self.read(ends[0])
        )

    def relu_of(self, tensor: str) -> Node | None:
        reader = self.only_reader(tensor)
        return reader if reader is not None and self._is_relu(reader) else None

    def read(self, name: str) -> Floats:
        return np.asarray(onnx.numpy_helper.to_array(self.constants[name]), np.float32)

    def write(self, name: str, values: NDArray[Any]) -> None:
        if name not in self.constants:
            self.constants[name] = self.model.graph.initializer.add()
        self.constants[name].CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float32), name))

    def is_editable_conv(self, node: Node) -> bool:
        """A 2D convolution that shares its constants with no other node."""
        return (
            node.op_type == "Conv"
            and all(n in self.constants and len(self.readers[n]) == 1 for n in node.input[1:])
            and len(self.constants[node.input[1]].dims) == 4
        )

    def is_depthwise(self, node: Node) -> bool:
        shape = self.constants[node.input[1]].dims
        return bool(node.op_type == "Conv" and shape[1] == 1 and shape[0] == groups(node) > 1)

    def silu_of(self, tensor: str) -> tuple[Node, Node] | None:
        """The Sigmoid and the Mul of x * sigmoid(x), if nothing else reads `tensor`."""
        readers = self.readers[tensor]
        if tensor in self.outputs or [node.op_type for node in readers] != ["Sigmoid", "Mul"]:
            return None
        gate = readers[0].output[0]
        private = gate not in self.outputs and self.readers[gate] == [readers[1]]
        return (readers[0], readers[1]) if private else None

    def int8_nodes(self, float_layers: Collection[str], measured: Collection[str]) -> set[str]:
        """The int8 layers, and what lies between two convolutions of them.

        `measured` has the float32 tensors whose ranges are known.
        """
        layers = self.layer_names.difference(float_layers)

        def role(node: Node) -> bool | None:
            if node.name in self.layer_names:
                return node.name in layers and not is_matrix(node)
            if self._is_relu(node):
                return None
            inputs = node.input[:1] if node.op_type in MOVERS else node.input
            known = all(name in measured for name in (*inputs, *node.output))
            return None if known and node.op_type in MOVERS + JOINS else False

        operators = [Operator(node.input, node.output, role(node)) for node in self.nodes]
        between = (self.nodes[index] for index in int8_operators(operators))
        return layers | {node.name for node in between if not self._is_relu(node)}


def _read_within(node: Node) -> Iterator[str]:
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from (*inner.input, *_read_within(inner))


def setting(node: Node, name: str, usual: Any) -> Any:
    found = (onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name)
    return next(found, usual)


def groups(node: Node) -> int:
    return int(setting(node, "group", 1))


def is_matrix(node: Node) -> bool:
    return node.op_type in ("Gemm", "MatMul")


def output_axis(node: Node) -> int:
    """Of a layer's weights."""
    return int(is_matrix(node) and not setting(node, "transB", 0))


def per_weight(node: Node, weights: Floats, per_input_channel: Floats) -> Floats:
    """A value for each input channel of a convolution, shaped to multiply its weights."""
    by_group = per_input_channel.reshape(groups(node), weights.shape[1])
    return np.repeat(by_group, len(weights) // groups(node), axis=0)[:, :, None, None]
