"""Static quantization for ONNX Runtime, from ranges that are measured once."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx

from boresight._backends import open_backend
from boresight._core import LEAST_STORED_WEIGHTS, Precision, thread_count
from boresight._errors import InvalidInput
from boresight._quantize.base import Inputs, Layer, Quantizer
from boresight._quantize.onnx_graph import Graph, is_matrix, load_simplified
from boresight._quantize.onnx_qdq import write_qdq
from boresight._quantize.onnx_ranges import equalize, measure, trim_to_activations
from boresight._quantize.onnx_stem import fold_slicing

# The share of the calibration images whose values a range holds in full.
SHARES = {"min-max": 1.0, "90th percentile": 0.9, "median": 0.5}


class OnnxQuantizer(Quantizer):
    backend = "onnxruntime"
    methods = tuple(SHARES)

    def __init__(self, path: Path, threads: int) -> None:
        self.original = open_backend(path, backend=self.backend, threads=threads)
        super().__init__(path, threads)
        with self._explained():
            model = onnx.load(path, format="protobuf")
            # Its weights may be in other files.
            self.original_bytes = max(path.stat().st_size, model.ByteSize())
            types = [tensor.data_type for tensor in model.graph.initializer if len(tensor.dims) > 1]
            if types.count(onnx.TensorProto.FLOAT16) > types.count(onnx.TensorProto.FLOAT):
                raise InvalidInput(f"{path}: its weights are float16; export it in float32")
            self._model = load_simplified(model, self.scratch)
        # With the configs from beside it, so that the result can be moved and still be understood.
        onnx.helper.set_model_props(self._model, getattr(self.original, "metadata", {}))

    def _calibrate(self, batches: Sequence[Inputs]) -> list[Layer]:
        if any(node.op_type == "QuantizeLinear" for node in self._model.graph.node):
            return []
        fold_slicing(Graph(self._model), batches[0][0].shape)
        graph = Graph(self._model)
        if not graph.layers:
            return []
        self._extents = measure(graph, batches, thread_count(self.threads))
        trim_to_activations(graph, self._extents)
        layers = []
        for node in graph.layers:
            ends = node.input[:1] if is_matrix(node) else (node.input[0], node.output[0])
            if all(name in self._extents for name in ends):  # Else no image ever reached it.
                weights = int(np.prod(graph.constants[node.input[1]].dims))
                layers.append(Layer(node.name, weights, self._extents[ends[-1]].positions))
        offered = {layer.name for layer in layers}
        self.always_float = [node.name for node in graph.weighted if node.name not in offered]
        return layers

    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes:
        model, extents = deepcopy(self._model), dict(self._extents)
        floats = {name for name, precision in precisions.items() if precision != Precision.INT8}
        floats.update(self.always_float)
        equalize(Graph(model), extents, floats)
        stored = {
            layer.name
            for layer in self._layers
            if precisions[layer.name] == Precision.INT8_WEIGHTS
            and layer.weights >= LEAST_STORED_WEIGHTS
        }
        graph = Graph(model)
        write_qdq(graph, extents, SHARES[method], graph.int8_nodes(floats, extents), stored)
        return bytes(model.SerializeToString())
