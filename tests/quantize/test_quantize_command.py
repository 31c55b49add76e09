import json
import os
import subprocess

import pytest
from infer import tiny
from PIL import Image
from quantize import traps
from support import ROOT, cli, cli_json


def arguments(model, out, data, *extra):
    files = [word for name, path in data.items() for word in (f"--{name}", path)]
    return ["quantize", model, "-o", out, *files, *traps.FLAGS, "--threads", 1, *extra]


@pytest.mark.parametrize(
    ("suffix", "runtime", "device"), [("onnx", "ONNX Runtime", "cpu"), ("mnn", "MNN", "arm")]
)
def test_the_report_is_of_the_written_file_in_its_own_runtime(
    data, tmp_path, suffix, runtime, device
):
    model = traps.write_onnx(tmp_path / "float.onnx", loudness=1)
    before, out = model.read_bytes(), tmp_path / "new" / f"int8.{suffix}"
    report = cli_json(*arguments(model, out, data))

    scored = cli_json("predict", out, data["images"], "--gt", data["gt"], *traps.FLAGS)
    assert report["int8"]["metrics"] == scored["metrics"]
    assert report["float"]["metrics"]["AP"] == report["int8"]["metrics"]["AP"] == pytest.approx(1)
    assert report["int8"]["bytes"] == out.stat().st_size < 0.6 * report["float"]["bytes"]
    assert "wide" not in report["float_layers"]
    assert (report["device"], report["candidates_scored"], report["passed"]) == (device, 1, True)
    assert model.read_bytes() == before
    assert os.listdir(out.parent) == [out.name]
    assert sorted(os.listdir(tmp_path)) == [model.name, "new"]

    # Results and speed change with the CPU and the runtime.
    assert report["runtime"] == scored["backend"]
    assert report["runtime"].startswith(runtime)
    assert report["float"]["latency_ms"] > 0 < report["int8"]["latency_ms"]
    with open("/proc/cpuinfo") as info:
        assert set() < set(report["cpu"]["features"]) <= set(info.read().split())


@pytest.mark.heavy
def test_the_table_has_the_figures_and_progress_goes_to_standard_error(model, data, tmp_path):
    result = cli(*arguments(model, tmp_path / "int8.onnx", data))
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["AP", "1.0000", "1.0000", "+0.0000"] in rows
    assert {"APs", "bytes", "latency,"} <= {row[0] for row in rows if row}
    assert "Left in float, 1 of 7 layers: mix" in result.stdout
    assert "Trial 1:" in result.stderr


@pytest.mark.heavy
def test_a_loss_over_budget_exits_with_1_and_writes_nothing(data, tmp_path, monkeypatch):
    # A range from dim images turns all of a washed-out one grey, which the search cannot know.
    changed = {}
    for name, change in [("calibrate", lambda v: v // 5), ("images", lambda v: max(v, 60))]:
        changed[name] = tmp_path / name
        changed[name].mkdir()
        for path in data[name].iterdir():
            Image.open(path).point(change).save(changed[name] / path.name)
    monkeypatch.setattr(tiny, "STRIDES", (8,))
    model, out = tiny.write_onnx(tmp_path / "one_layer.onnx"), tmp_path / "int8.onnx"
    out.write_text("old")
    files = [word for name, path in (data | changed).items() for word in (f"--{name}", path)]
    settings = ["--preset", "yolox", "--strides", 8, "--max-drop", 0.02, "--json"]
    result = cli("quantize", model, "-o", out, *files, *settings, status=1)
    report = json.loads(result.stdout)
    assert (report["passed"], report["out"]) == (False, None)
    assert report["candidates_scored"] == len(report["candidates"]) <= 4
    assert report["drop"] == min(c["drop"] for c in report["candidates"]) > 0.02
    assert "was not written" in result.stderr
    assert out.read_text() == "old"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--backend", "onnxruntime", "--device", "arm"], "onnxruntime on cpu, mnn on arm, torch"),
        (["--backend", "torch"], "call boresight.quantize from Python"),
        (["--backend", "mnn"], "must end in .mnn"),
        (["--max-drop", "5"], "a fraction from 0 to 1"),
        (["--calibration-images", "0"], "--calibration-images"),
        (["--category-ids", "3,5"], "the model has 3 classes"),
        (["--category-ids", "9,3,5"], "AP is 0"),
    ],
)
def test_bad_usage_exits_with_2(model, data, tmp_path, extra, message):
    assert message in cli(*arguments(model, tmp_path / "a.onnx", data, *extra), status=2).stderr
    assert os.listdir(tmp_path) == []


def test_the_native_program_names_the_package_to_install(model, data, tmp_path):
    program = ROOT / "build" / "release" / "bin" / "boresight"
    if not program.exists():
        pytest.skip("the native program is not built")
    command = [program, *map(str, arguments(model, tmp_path / "a.onnx", data))]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "[onnxruntime] extra" in result.stderr
