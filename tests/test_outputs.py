"""No command overwrites a file that it reads."""

import os

import pytest
from infer import tiny
from support import cli


@pytest.fixture
def files(tmp_path, monkeypatch):
    tiny.write_dataset(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dt.json").write_text("[]")
    (tmp_path / "m.onnx").write_text("never opened")
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    (tmp_path / "found").mkdir()
    (tmp_path / "found" / "001.txt").write_text("0 0.5 0.5 0.1 0.1 0.9\n")
    return tmp_path


PREDICT = "predict m.onnx images --preset yolox --gt gt.json -o out.json"
QUANTIZE = "quantize m.onnx --preset yolox --calibrate images --images images --gt gt.json"


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("eval gt.json dt.json --save-state out.state", "gt.json"),
        ("eval gt.json found --names names.txt --save-state out.state", "names.txt"),
        ("eval gt.json found --save-state out.state", "found/001.txt"),
        ("report gt.json dt.json -o out.html", "dt.json"),
        ("report gt.json dt.json --images images -o out.html", "images/001.png"),
        ("convert found --gt gt.json out.json", "gt.json"),
        ("convert found --gt gt.json out.json", "found/001.txt"),
        (PREDICT, "m.onnx"),
        (PREDICT, "images/002.png"),
        (QUANTIZE + " -o out.onnx", "m.onnx"),
        (QUANTIZE + " -o out.onnx", "images/003.png"),
    ],
)
def test_an_output_that_leads_to_an_input_is_refused(files, command, victim):
    before = (files / victim).read_bytes()
    os.symlink(victim, command.split()[-1])
    assert "would overwrite" in cli(*command.split(), status=2).stderr
    assert (files / victim).read_bytes() == before


def test_a_drawing_never_replaces_another_of_the_pictures(files, tmp_path_factory):
    model = tiny.write_onnx(tmp_path_factory.mktemp("model") / "cells.onnx")
    (files / "drawn").mkdir()
    os.symlink(files / "images" / "007.png", files / "drawn" / "001.png")
    result = cli("predict", model, "images", "--preset", "yolox", "--draw", "drawn", status=2)
    assert "would overwrite" in result.stderr and os.listdir("drawn") == ["001.png"]


def test_an_earlier_output_among_the_inputs_is_replaced(files):
    for _ in range(2):
        cli("convert", "found", "found/dt.json", "--gt", "gt.json")
