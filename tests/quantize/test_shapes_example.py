import subprocess
import sys

import export_shapes as shapes
import pytest
from support import ROOT, cli_json

import boresight


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.heavy
def test_the_example_detector_is_quantized_as_onnx_and_as_a_module(tmp_path):
    command = [
        sys.executable,
        ROOT / "examples/train_shapes.py",
        "--out",
        tmp_path,
        "--epochs",
        "1",
    ]
    subprocess.run(command, check=True, capture_output=True)
    calibrate, _ = shapes.write_scenes(tmp_path / "calibrate", 30, seed=1)
    images, gt = shapes.write_scenes(tmp_path / "held_out", 100, seed=3)

    model = shapes.export(shapes.load(tmp_path / "weights.pth"), tmp_path / "float.onnx")
    out, flags = tmp_path / "int8.onnx", ["--preset", "yolox", "--channels", "rgb", "--gt", gt]
    files = [model, "-o", out, "--calibrate", calibrate, "--images", images]
    report = cli_json("quantize", *files, *flags, "--max-drop", 0.02, "--threads", 1)
    before, after = (cli_json("predict", file, images, *flags)["metrics"] for file in (model, out))
    assert (report["float"]["metrics"], report["int8"]["metrics"]) == (before, after)
    assert before["AP50"] > 0.4
    assert after["AP"] >= before["AP"] - 0.02
    assert out.stat().st_size < 0.45 * model.stat().st_size

    # Decoding its boxes makes the whole module untraceable, so its parts are quantized.
    module, out = shapes.load(tmp_path / "weights.pth", decode=True), tmp_path / "int8.pt"
    data = {"calibrate": calibrate, "images": images, "gt": gt, "keep_float": "heads"}
    report = boresight.quantize(module, out, max_drop=0.03, threads=1, **data, **shapes.SETTINGS)
    assert report["float"]["metrics"]["AP"] == pytest.approx(before["AP"], abs=1e-3)
    assert {"heads.0.0.0", "heads.2.1"} < set(report["float_layers"])
    detector = boresight.Detector(boresight.load_int8(module, out), **shapes.SETTINGS)
    assert detector.predict(images, gt=gt).scores["AP"] >= before["AP"] - 0.031
