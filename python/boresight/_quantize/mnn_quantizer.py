"""MNN's offline quantizer."""

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from boresight._backends import open_backend, require
from boresight._core import Precision, configs_beside, thread_count
from boresight._errors import InvalidInput
from boresight._mnn import convert, run_tool
from boresight._quantize.base import Floats, Inputs, Layer, Quantizer
from boresight._quantize.mnn_file import MnnFile

METHODS = ("EMA", "KL")  # Its third, ADMM, looks at a single sample of preprocessed input.


def _as_text(batch: Floats) -> str:
    """Pixels have few distinct values, and formatting each one once is ten times as fast."""
    values, indices = np.unique(batch, return_inverse=True)
    words = np.array([f"{value:.9g}" for value in values], object)
    return " ".join(words[indices.ravel()])


def _metadata_of(path: Path) -> dict[str, str]:
    """An ONNX file's own, with the configs from beside it."""
    model = require("onnx", "ONNX models").load(path, format="protobuf", load_external_data=False)
    return configs_beside(path) | {entry.key: entry.value for entry in model.metadata_props}


class MnnQuantizer(Quantizer):
    backend = "mnn"

    def __init__(self, path: Path, threads: int) -> None:
        super().__init__(path, threads)
        self._path = path.absolute()
        if path.suffix != ".mnn":
            self._path = self.scratch / "float.mnn"
            with self._explained():
                convert(path, self._path, _metadata_of(path))
        self.original = open_backend(self._path, backend=self.backend, threads=threads)
        self.original_bytes = self._path.stat().st_size

    def _calibrate(self, batches: Sequence[Inputs]) -> list[Layer]:
        model = MnnFile(self._path.read_bytes())
        self._weights = model.float_weights()
        if model.int8_layers() or not self._weights:
            return []
        if len(batches[0]) > 1:
            raise InvalidInput(
                f"{self._name}: for MNN, export the model with the image as its only input"
            )
        # Its image mode cannot letterbox, so it gets our tensors, in files named after the input.
        name, samples = model.input_name(), self.scratch / "samples"
        if name.startswith("/") or ".." in name.split("/"):
            raise InvalidInput(f"{self._name}: MNN cannot calibrate an input named {name!r}")
        for index, (batch,) in enumerate(batches):
            sample = samples / f"{index:06}"
            (sample / f"{name}.txt").parent.mkdir(parents=True)
            (sample / f"{name}.txt").write_text(_as_text(batch))
            inputs = {"inputs": [{"name": name, "shape": batch.shape}]}
            (sample / "input.json").write_text(json.dumps(inputs))

        def run(method: str) -> bytes:
            settings = {"path": str(samples), "input_type": "sequence", "batch_size": 1}
            settings |= {"feature_quantize_method": method, "winogradOpt": False, **inputs}
            config, out = self.scratch / f"{method}.json", self.scratch / f"{method}.mnn"
            config.write_text(json.dumps(settings))
            run_tool("mnnquant", [self._path, out, config], out)
            return out.read_bytes()

        with ThreadPoolExecutor(thread_count(self.threads)) as pool:
            runs = {method: pool.submit(run, method) for method in METHODS}
        shutil.rmtree(samples)
        # Either method fails on some graphs, and one is enough.
        self.methods = [method for method in METHODS if not runs[method].exception()] or METHODS
        self._files = {method: runs[method].result() for method in self.methods}
        self._names = {}
        for method, content in self._files.items():
            file = MnnFile(content)
            int8 = file.int8_layers()
            self._names[method] = {a: b for a, b in file.names_for(model).items() if b in int8}
        offered = {name for names in self._names.values() for name in names}
        self.always_float = [name for name in self._weights if name not in offered]
        return [Layer(name, len(w) // 4) for name, w in self._weights.items() if name in offered]

    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes:
        model = MnnFile(self._files[method])
        names = self._names[method].items()
        model.restore(
            {new: self._weights[n] for n, new in names if precisions[n] != Precision.INT8}
        )
        # The quantizer drops the metadata, without which the file would not say what it is.
        return model.with_code(json.dumps(getattr(self.original, "metadata", {})).encode())
