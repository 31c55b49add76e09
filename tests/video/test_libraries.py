"""Finding FFmpeg, in each version that the `video` extra may install."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from infer import tiny
from support import ROOT, cli
from video import films

from boresight import Video


@pytest.mark.parametrize("content", [None, "libavformat.so.58", "libavformat.so.62"])
def test_a_missing_or_unusable_library_names_what_to_install(tmp_path, monkeypatch, content):
    film = films.write(tmp_path / "a.mp4", films.moving_pictures(2))
    if content:
        (tmp_path / content).write_text("no library")
    monkeypatch.setenv("BORESIGHT_FFMPEG", str(tmp_path))
    model = tiny.write_onnx(tmp_path / "model.onnx")
    error = cli("predict", model, film, "--preset", "yolox", "--skip-unreadable", status=2).stderr
    assert "FFmpeg 5 to 9" in error and 'pip install "av<19"' in error
    assert str(tmp_path) in error


def test_importing_boresight_loads_neither_ffmpeg_nor_pyav():
    code = "import boresight, sys; print('av' in sys.modules, open('/proc/self/maps').read())"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith("False") and "libavformat" not in printed


def test_the_native_command_reads_and_writes_video(tmp_path):
    import onnxruntime

    libraries = {
        "BORESIGHT_FFMPEG": Path(films.av.__file__).parent.with_name("av.libs"),
        "BORESIGHT_ONNXRUNTIME": next(
            Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")
        ),
    }
    film = films.write(tmp_path / "a.mp4", [tiny.cell_picture(i)[0] for i in range(5)])
    command = ["predict", tiny.write_onnx(tmp_path / "model.onnx"), film, "--preset", "yolox"]
    outputs = ["--draw", tmp_path / "drawn.mp4", "-o", tmp_path / "found.json"]
    subprocess.run(
        [ROOT / "build/release/bin/boresight", *command, *outputs], env=libraries, check=True
    )
    assert (tmp_path / "found.json").read_text() == cli(*command).stdout
    assert len(Video(tmp_path / "drawn.mp4")) == 5


READ_AND_DRAW = """
import sys, numpy, boresight
model, film, out = sys.argv[1:]
video = boresight.Video(film)
backwards = [video[i] for i in range(len(video))[::-1]]
numpy.savez(out + "/read.npz", frames=backwards, times=video.times)
boresight.Detector(model, "yolox").predict(film, draw=out + "/drawn.mp4", draw_min_score=1)
print(open("/proc/self/maps").read())
"""


@pytest.mark.heavy
@pytest.mark.parametrize(("pyav", "major"), [("12.0.0", 60), ("14.2.0", 61)])
def test_older_versions_read_and_write_the_same(tmp_path, pyav, major):
    install = ["pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:", f"av=={pyav}"]
    subprocess.run(
        [sys.executable, "-m", "uv", *install, "--python", sys.executable, "--target", tmp_path],
        check=True,
    )
    pictures = [tiny.cell_picture(i)[0] for i in range(30)]
    tags = {"colorspace": 1, "color_range": 2, "ms": np.arange(30) ** 2}
    film = films.write(
        tmp_path / "a.mp4", pictures, prepare=lambda s: s.set_display_rotation(90), **tags
    )
    command = [
        sys.executable,
        "-c",
        READ_AND_DRAW,
        tiny.write_onnx(tmp_path / "m.onnx"),
        film,
        tmp_path,
    ]
    maps = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True
    )
    assert any("libavformat" in line and f".so.{major}" in line for line in maps.splitlines())
    video, read, drawn = Video(film), np.load(tmp_path / "read.npz"), Video(tmp_path / "drawn.mp4")
    assert np.abs(read["frames"].astype(int) - video[::-1]).max() <= 2
    assert read["times"] == pytest.approx(video.times) == drawn.times
    assert np.abs(drawn[:].astype(int) - video[:]).mean() < 4
