"""ONNX Runtime's static quantizer, given ranges that were measured once."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData
from onnxruntime.quantization.quant_utils import add_infer_metadata
from onnxruntime.quantization.registry import QDQRegistry, QLinearOpsRegistry

from boresight._backends import open_backend
from boresight._core import Precision, thread_count
from boresight._quantize.base import Floats, Layer, Quantizer
from boresight._quantize.onnx_graph import Graph, Node, load_simplified, per_weight
from boresight._quantize.onnx_ranges import equalize, measure, trim_to_activations
from boresight._quantize.onnx_stem import fold_slicing

# The share of the calibration images whose values a range holds in full.
SHARES = {"min-max": 1.0, "90th percentile": 0.9, "median": 0.5}
# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits: 2 x 255 x 64 just fits.
# Depthwise convolutions use other instructions, and can have the whole range.
SAFE_LEVELS = 64
ALL_LEVELS = 127
# Fewer weights than this take less room than the nodes that would expand them.
MIN_STORED_WEIGHTS = 1024


def _rounded(weights: Floats, levels: int) -> tuple[Floats, Floats]:
    """Whole numbers, and a scale for each output channel."""
    scales = np.abs(weights).max((1, 2, 3), keepdims=True).clip(min=1e-20) / levels
    return np.round(weights / scales), scales


def _correct_bias(graph: Graph, node: Node, levels: int, input_means: Floats) -> None:
    """Rounded weights shift each output's mean. The bias takes the shift back."""
    if len(node.input) == 3:
        weights = graph.read(node.input[1])
        whole, scales = _rounded(weights, levels)
        shift = (whole * scales - weights) * per_weight(node, weights, input_means)
        graph.write(node.input[2], graph.read(node.input[2]) - shift.sum((1, 2, 3)))


def _store_in_int8(graph: Graph, node: Node) -> None:
    """The runtime folds a Cast and a Mul as it loads, where it would keep a DequantizeLinear."""
    name = node.input[1]
    whole, scales = _rounded(graph.read(name), ALL_LEVELS)
    graph.constants[name].CopyFrom(onnx.numpy_helper.from_array(whole.astype(np.int8), name))
    graph.write(f"{name}/scales", scales)
    node.input[1] = f"{name}/float"
    expand = [
        onnx.helper.make_node("Cast", [name], [f"{name}/whole"], to=onnx.TensorProto.FLOAT),
        onnx.helper.make_node("Mul", [f"{name}/whole", f"{name}/scales"], [node.input[1]]),
    ]
    for step in reversed(expand):
        graph.model.graph.node.insert(0, step)


class OnnxQuantizer(Quantizer):
    backend = "onnxruntime"
    methods = tuple(SHARES)

    def __init__(self, path: Path, threads: int) -> None:
        self.original = open_backend(path, backend=self.backend, threads=threads)
        super().__init__(path, threads)
        with self._explained():
            model = onnx.load(path, format="protobuf")
            self.original_bytes = max(
                path.stat().st_size, model.ByteSize()
            )  # With outside weights.
            self._model = load_simplified(model, self.scratch)

    def _calibrate(self, batches: Sequence[Floats]) -> list[Layer]:
        if any(node.op_type == "QuantizeLinear" for node in self._model.graph.node):
            return []
        fold_slicing(Graph(self._model), batches[0].shape)
        graph = Graph(self._model)
        self._extents = measure(graph, batches, thread_count(self.threads))
        trim_to_activations(graph, self._extents)
        return [
            Layer(
                node.name,
                int(np.prod(graph.constants[node.input[1]].dims)),
                self._extents[node.output[0]].positions,
            )
            for node in graph.layers
        ]

    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes:
        model, extents = deepcopy(self._model), dict(self._extents)
        floats = {name for name, precision in precisions.items() if precision != Precision.INT8}
        gates = equalize(Graph(model), extents, floats)
        floats |= {gate for gate, layer in gates.items() if layer in floats}
        model = onnx.shape_inference.infer_shapes(model)
        add_infer_metadata(model)
        graph = Graph(model)
        int8_nodes = graph.int8_nodes(floats)

        overrides = {}
        for node in filter(graph.is_editable_conv, graph.layers):
            means = extents[node.input[0]].mean
            if node.name not in floats:
                depthwise = graph.is_depthwise(node)
                _correct_bias(graph, node, ALL_LEVELS if depthwise else SAFE_LEVELS, means)
                if depthwise:
                    overrides[node.input[1]] = [{"axis": 0, "reduce_range": False}]
            elif (
                precisions.get(node.name) == Precision.INT8_WEIGHTS
                and graph.read(node.input[1]).size >= MIN_STORED_WEIGHTS
            ):
                _correct_bias(graph, node, ALL_LEVELS, means)
                _store_in_int8(graph, node)

        if int8_nodes:  # To the quantizer, an empty list means all of them.
            ranges = {name: extent.limits(SHARES[method]) for name, extent in extents.items()}
            quantizer = QDQQuantizer(
                model,
                per_channel=True,
                reduce_range=True,
                weight_qType=QuantType.QInt8,
                activation_qType=QuantType.QUInt8,
                tensors_range=TensorsData(CalibrationMethod.MinMax, ranges),
                nodes_to_quantize=int8_nodes,
                nodes_to_exclude=[],
                op_types_to_quantize=[*QDQRegistry, *QLinearOpsRegistry],
                extra_options={"TensorQuantOverrides": overrides},
            )
            model = quantizer.quantize_model()
            quantizer.model.topological_sort()
        del model.graph.value_info[:]
        return bytes(model.SerializeToString())
