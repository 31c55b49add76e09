import contextlib
import os
import signal
import tempfile

import numpy as np
import onnx
import pytest
from boresight._core import Precision
from boresight._quantize import make_quantizer, onnx_graph, onnx_ranges
from onnx import numpy_helper
from quantize import traps
from support import shared

import boresight


def quantize(model, out, data, **options):
    return boresight.quantize(
        model, out, **data | traps.SETTINGS | {"allow_slower": True, "threads": 1} | options
    )


def ap_of(model, data):
    detector = boresight.Detector(model, **traps.SETTINGS)
    return detector.predict(data["images"], gt=data["gt"]).scores["AP"]


@pytest.mark.heavy
def test_boxes_and_scores_never_share_a_scale(data, tmp_path):
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    model = traps.write_onnx(tmp_path / "float.onnx", size=640, named=False)
    report = quantize(model, tmp_path / "ours.onnx", data, calibration_images=3)
    assert ap_of(tmp_path / "ours.onnx", data) == pytest.approx(1)
    assert len(report["float_layers"]) == 1

    # Quantizing that last Concat alone leaves no score, though the output's cosine is all but 1.
    detector = boresight.Detector(model, **traps.SETTINGS)
    batch = detector.preprocess(data["calibrate"] / "100.png")
    feeds = iter([{"images": batch}])
    reader = type("Reader", (CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})()
    named = traps.write_onnx(tmp_path / "named.onnx", size=640)
    quantize_static(named, tmp_path / "plain.onnx", reader, nodes_to_quantize=["both", "columns"])
    a, b = (
        onnx_graph.open_session(path.read_bytes(), 1).run(None, {"images": batch})[0]
        for path in (model, tmp_path / "plain.onnx")
    )
    assert np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) > 0.9999
    assert a[..., 4:].max() > 0.9
    assert b[..., 4:].max() == 0


@pytest.mark.heavy
def test_no_pair_of_products_can_saturate_16_bits(model, data, tmp_path):
    quantize(model, tmp_path / "int8.onnx", data)
    int8 = onnx.load(tmp_path / "int8.onnx")
    onnx.checker.check_model(int8, full_check=True)
    values = {t.name: numpy_helper.to_array(t) for t in int8.graph.initializer}
    dense = [v for v in values.values() if v.dtype == np.int8 and v.ndim == 4 and v.shape[1] > 1]
    assert len(dense) >= 5
    assert all(2 * 255 * np.abs(v.astype(int)).max() < 2**15 for v in dense)
    activations = [n for n in int8.graph.node if n.op_type == "QuantizeLinear"]
    assert {values[n.input[2]].dtype.name for n in activations} == {"uint8"}


@pytest.mark.heavy
def test_the_file_is_the_same_from_run_to_run_and_at_any_thread_count(model, data, tmp_path):
    quantize(model, tmp_path / "a.onnx", data)
    quantize(model, tmp_path / "b.onnx", data, threads=2)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize("batch", [4, "free"])
def test_fixed_and_free_batches_are_kept(data, tmp_path, batch):
    model = traps.write_onnx(tmp_path / "float.onnx", batch=batch)
    assert quantize(model, tmp_path / "int8.onnx", data)["drop"] == 0
    assert onnx.load(tmp_path / "int8.onnx").graph.input == onnx.load(model).graph.input


def test_layers_that_compute_in_float_for_speed_are_still_stored_in_8_bits(model, data, tmp_path):
    batch = boresight.Detector(model, **traps.SETTINGS).preprocess(data["calibrate"] / "100.png")
    with contextlib.closing(make_quantizer("onnxruntime", model, 1)) as quantizer:
        count = len(quantizer.calibrate([[batch]]))
        file = quantizer.build(0, [Precision.INT8_WEIGHTS] * count)
    (tmp_path / "stored.onnx").write_bytes(file)
    onnx.checker.check_model(tmp_path / "stored.onnx")
    assert len(file) < 0.45 * model.stat().st_size
    assert ap_of(tmp_path / "stored.onnx", data) == pytest.approx(1)


def test_bad_files_are_named_and_nothing_is_written(model, data, tmp_path):
    quantize(model, tmp_path / "int8.onnx", data)
    (tmp_path / "cut.onnx").write_bytes(model.read_bytes()[:1000])
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "a.png").write_bytes((data["calibrate"] / "100.png").read_bytes()[:60])
    before = sorted(os.listdir(tmp_path))
    out = tmp_path / "out.onnx"
    for given, target, options, message in [
        (tmp_path / "int8.onnx", out, {}, "int8.onnx.*int8 already"),
        (tmp_path / "cut.onnx", out, {}, "cut.onnx"),
        (tmp_path / "absent.onnx", out, {}, "absent.onnx"),
        (model, model, {}, "would overwrite"),
        (model, tmp_path, {}, "name"),
        (model, tmp_path / "cut.onnx" / "a.onnx", {}, "cut.onnx/a.onnx"),
        (model, out, {"calibrate": tmp_path / "broken"}, "a.png"),
        (model, out, {"calibrate": data["images"]}, "also among those to score"),
        (model, out, {"gt": None}, "give .gt. too"),
        (model, out, {"max_drop": float("nan")}, "from 0 to 1"),
        (model, out, {"keep_float": ["mix"]}, "for PyTorch modules"),
    ]:
        with pytest.raises(boresight.Error, match=message):
            quantize(given, target, data, **options)
    assert sorted(os.listdir(tmp_path)) == before


def test_ctrl_c_leaves_no_file_behind(model, data, tmp_path, monkeypatch):
    def press(step):
        if step.startswith("Trial 3"):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        quantize(model, tmp_path / "int8.onnx", data, progress=press)
    assert os.listdir(tmp_path) == []


REAL = [("yolox_nano.onnx", "yolox"), ("nanodet_m_320.onnx", "nanodet")]


@pytest.mark.parametrize(("name", "preset"), REAL)
@pytest.mark.heavy
def test_the_rewrites_leave_a_real_float_model_as_it_was(name, preset):
    model = shared(f"data/models/{name}")
    photos = sorted(shared("data/train2017-calib50/images").iterdir())[:3]
    batches = [boresight.Detector(model, preset).preprocess(photo) for photo in photos]
    with contextlib.closing(make_quantizer("onnxruntime", model, 1)) as quantizer:
        quantizer.calibrate([[batch] for batch in batches[1:]])
        expected = quantizer.original.run(batches[0])
    rewritten = quantizer._model
    onnx_ranges.equalize(onnx_graph.Graph(rewritten), quantizer._extents, ())
    gates = [node for node in rewritten.graph.node if node.name.endswith("/even")]
    assert bool(gates) == (preset == "yolox")
    assert preset != "yolox" or rewritten.graph.node[0].op_type == "Conv"
    session = onnx_graph.open_session(rewritten.SerializeToString(), 1)
    outputs = session.run(list(expected), {rewritten.graph.input[0].name: batches[0]})
    for found, wanted in zip(outputs, expected.values(), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-3)


@pytest.mark.heavy
def test_even_channels_rescue_yolox_with_every_layer_in_int8():
    """ONNX Runtime's defaults score 0.014 here. The benchmark does whole searches."""
    model, held_out = shared("data/models/yolox_nano.onnx"), shared("data/val2017-images")
    photos = sorted(shared("data/train2017-calib50/images").iterdir())[:20]
    detector = boresight.Detector(model, "yolox")
    with contextlib.closing(make_quantizer("onnxruntime", model, 1)) as quantizer:
        layers = quantizer.calibrate([[detector.preprocess(photo)] for photo in photos])
        int8 = quantizer.open(quantizer.build(0, [Precision.INT8] * len(layers)))
    found = boresight.Detector(int8, "yolox").predict(held_out / "images", gt=held_out / "gt.json")
    assert found.scores["AP"] > 0.25
