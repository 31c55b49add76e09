import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from infer import tiny
from support import ROOT, cli, cli_json

import boresight
from boresight import Detector, InvalidInput, _mnn

PICTURES = [tiny.cell_picture(seed) for seed in range(7)]


def assert_finds_the_cells(detector):
    found = detector.detect([pixels for pixels, _ in PICTURES])
    assert [tiny.rows_of(boxes) for boxes in found] == [objects for _, objects in PICTURES]


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("batch", "settings"), [(1, {}), (3, {}), (None, {"batch_size": 4})])
def test_onnx_batches_are_fixed_or_free_and_the_last_may_be_short(
    tmp_path, batch, settings, threads
):
    model = tiny.write_onnx(tmp_path / "m.onnx", batch=batch)
    assert_finds_the_cells(Detector(model, "yolox", threads=threads, **settings))


def test_a_free_size_comes_from_the_settings(tmp_path):
    model = tiny.write_onnx(tmp_path / "m.onnx", size=None)
    assert Detector(model, "yolox").preprocess(PICTURES[0][0]).shape == (1, 3, 640, 640)
    assert_finds_the_cells(Detector(model, "yolox", size=(64, 96), threads=1))


@pytest.mark.parametrize(
    ("settings", "shape"), [({"size": 96}, "[?, 3, 96, 96]"), ({"batch_size": 2}, "[2, 3, ?, ?]")]
)
def test_a_size_that_the_model_fixes_cannot_be_changed(cells, settings, shape):
    with pytest.raises(InvalidInput) as error:
        Detector(cells, "yolox", **settings)
    assert "[1, 3, 64, 64]" in str(error.value) and shape in str(error.value)


def test_providers_go_by_either_name_and_a_missing_one_lists_the_rest(cells):
    assert_finds_the_cells(Detector(cells, "yolox", provider="CPUExecutionProvider", threads=1))
    with pytest.raises(InvalidInput, match=r'no provider "cuda"; it has .*cpu.*onnxruntime-gpu'):
        Detector(cells, "yolox", provider="cuda:device_id=1")


def test_mnn_runs_a_converted_model_and_keeps_its_chatter_out_of_the_json(cells, dataset, tmp_path):
    _mnn.convert(cells, tmp_path / "m.mnn")
    assert_finds_the_cells(Detector(tmp_path / "m.mnn", "yolox", threads=2))
    assert "MNN.tools" not in sys.modules
    with pytest.raises(InvalidInput, match="no provider 'metal'"):
        Detector(tmp_path / "m.mnn", "yolox", provider="metal")
    report = cli_json(
        "predict", tmp_path / "m.mnn", dataset[0], "--preset", "yolox", "--gt", dataset[1]
    )
    assert report["metrics"]["AP"] == pytest.approx(1) and report["backend"].startswith("MNN")


def test_a_module_runs_in_eval_mode_and_gets_its_own_modes_back():
    module = tiny.torch_module()
    module.levels.eval()
    assert_finds_the_cells(Detector(module, "yolox", size=64, batch_size=3))
    assert module.dropout.training and not module.levels.training
    assert_finds_the_cells(Detector(module.double(), "yolox", size=64))


@pytest.mark.heavy
def test_torch_files_hold_whole_models(tmp_path):
    import torch

    module, example = tiny.torch_module().eval(), torch.zeros(2, 3, 64, 64)
    torch.export.save(torch.export.export(module, (example,)), tmp_path / "m.pt2")
    assert_finds_the_cells(Detector(tmp_path / "m.pt2", "yolox"))
    torch.save(module.state_dict(), tmp_path / "weights.pth")
    with pytest.raises(InvalidInput, match=r"weights\.pth: .*build the module"):
        Detector(tmp_path / "weights.pth", "yolox")


@pytest.mark.parametrize("name", ["m.onnx", "m.mnn", "m.pt2", "m.bin"])
@pytest.mark.parametrize("content", [None, b"", b"not a model" * 50])
def test_a_missing_or_damaged_model_is_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(boresight.Error, match=name):
        Detector(tmp_path / name, "yolox")


@pytest.mark.parametrize(("package", "name"), [("MNN", "m.mnn"), ("torch", "m.pt")])
def test_a_missing_runtime_names_its_package(tmp_path, monkeypatch, package, name):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(boresight.Error, match=f"pip install {package}"):
        Detector(tmp_path / name, "yolox")


def test_a_missing_onnx_runtime_names_its_package(cells, dataset, monkeypatch, tmp_path):
    monkeypatch.setenv("BORESIGHT_ONNXRUNTIME", str(tmp_path / "absent.so"))
    result = cli("predict", cells, dataset[0], "--preset", "yolox", status=2)
    assert "pip install onnxruntime" in result.stderr


def test_the_native_program_runs_onnx_and_names_the_package_for_the_rest(cells, dataset):
    def native(model):
        command = [ROOT / "build/release/bin/boresight", "predict", model, dataset[0]]
        command += ["--preset", "yolox", "--gt", dataset[1], "--fail-under", "AP=0.99"]
        library = {"BORESIGHT_ONNXRUNTIME": str(boresight._backends._onnxruntime_library())}
        return subprocess.run(command, env=os.environ | library, capture_output=True, text=True)

    assert native(cells).returncode == 0
    refused = native("m.mnn")
    assert refused.returncode == 2 and "[mnn] extra" in refused.stderr


def with_ends(model, path, takes, gives, sizes=False):
    """`model` between two casts. With `sizes` it has a second input, which comes back doubled."""
    import onnx
    from onnx import helper

    wrapped = onnx.load(model)
    graph, dtype = wrapped.graph, lambda name: helper.np_dtype_to_tensor_dtype(np.dtype(name))
    graph.node.insert(0, helper.make_node("Cast", ["given"], ["images"], to=dtype("float32")))
    graph.node.append(helper.make_node("Cast", ["output"], ["taken"], to=dtype(gives)))
    for end, name, kind in [(graph.input[0], "given", takes), (graph.output[0], "taken", gives)]:
        end.name, end.type.tensor_type.elem_type = name, dtype(kind)
    if sizes:
        graph.input.insert(0, helper.make_tensor_value_info("sizes", dtype("int64"), ["n", 2]))
        graph.node.append(helper.make_node("Add", ["sizes", "sizes"], ["doubled"]))
        graph.output.append(helper.make_tensor_value_info("doubled", dtype("int64"), ["n", 2]))
    onnx.save(wrapped, path)
    return path


@pytest.mark.parametrize("takes", ["float16", "uint8"])
def test_a_model_may_take_and_give_other_types(cells, tmp_path, takes):
    model = with_ends(cells, tmp_path / "m.onnx", takes, "float16")
    assert_finds_the_cells(Detector(model, "yolox", threads=2))

    class Typed:
        inner = boresight._backends.open_backend(model, threads=1)
        declared_inputs = inner.declared_inputs

        def run(self, batch):
            assert batch.dtype == takes
            return self.inner.run(batch)

    assert_finds_the_cells(Detector(Typed(), "yolox", threads=2))


def test_normalised_pixels_are_not_cut_down_to_integers(cells, tmp_path):
    model = with_ends(cells, tmp_path / "m.onnx", "uint8", "float32")
    with pytest.raises(InvalidInput, match='"given" must be uint8'):
        Detector(model, "yolox", std=255)(PICTURES[0][0])


def test_onnx_runtime_takes_several_inputs_but_a_preset_must_know_them(cells, tmp_path):
    model = with_ends(cells, tmp_path / "m.onnx", "float32", "float16", sizes=True)
    backend = boresight._backends.open_backend(model, threads=1)
    assert backend.declared_inputs[0] == ("sizes", "int64", [-1, 2])
    assert backend.input_shape == [1, 3, 64, 64]
    outputs = backend.run([[2**40 + 1, 3]], np.zeros((1, 3, 64, 64)))
    assert outputs["doubled"].tolist() == [[2**41 + 2, 6]] and outputs["taken"].dtype == np.float16
    with pytest.raises(InvalidInput, match=r"2 inputs \(sizes, given\), but was given 1"):
        backend.run([[1, 2]])
    with pytest.raises(InvalidInput, match=r'"sizes" \[\?, 2\] beside the image'):
        Detector(model, "yolox")


class Wrapping:
    """Reuses its output's memory and keeps its inputs, as a backend is free to."""

    def __init__(self, model):
        self.inner = boresight._backends.open_backend(model, threads=1)
        self.input_shape = self.inner.input_shape
        self.output, self.inputs = np.zeros((1, 84, 8), np.float32), []

    def run(self, batch):
        self.inputs.append(batch)
        self.output[:] = self.inner.run(batch)["output"]
        return (self.output,)


def test_any_object_with_run_is_a_backend(cells):
    backend = Wrapping(cells)
    detector = Detector(backend, "yolox", threads=3)
    assert_finds_the_cells(detector)
    for kept, (pixels, _) in zip(backend.inputs, PICTURES, strict=True):
        assert np.array_equal(kept, detector.preprocess(pixels))


def test_python_threads_share_a_detector(cells):
    detector = Detector(Wrapping(cells), "yolox", threads=2)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(assert_finds_the_cells, [detector] * 6))


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_a_backends_exception_arrives_unchanged_and_the_detector_lives_on(cells, kind):
    class Failing(Wrapping):
        def run(self, batch):
            output = super().run(batch)
            if len(self.inputs) == 3:
                raise kind
            return output

    detector = Detector(Failing(cells), "yolox", threads=2)
    with pytest.raises(kind):
        assert_finds_the_cells(detector)
    assert_finds_the_cells(detector)
