"""`predict` on videos, and on several sources."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from infer import tiny
from infer.test_ranks import on_ranks
from PIL import Image
from support import cli, cli_json, shared
from video import films

from boresight import Detections, Detector, InvalidInput, Video, read_image

MS = np.cumsum([0, *np.random.default_rng(0).choice([20, 40, 300], 28), 40])
EXACT = {"options": {"qp": "4", "x264-params": "scenecut=0"}, "pix_fmt": "yuv444p"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_onnx(tmp_path_factory.mktemp("model") / "cells.onnx", batch=None)


@pytest.fixture
def film(tmp_path):
    pictures = [tiny.cell_picture(i)[0] for i in range(30)]
    return films.write(tmp_path / "clip.mp4", pictures, ms=MS, **EXACT)


def objects_by_frame(records):
    frames = {}
    for record in records:
        x, y, w, h = map(round, record["bbox"])
        frames.setdefault(record["frame"], []).append([x, y, x + w, y + h, record["category_id"]])
    return {frame: sorted(objects) for frame, objects in frames.items()}


@pytest.mark.parametrize(
    ("every", "threads", "batch"), [(1, 1, 1), (1, 5, 4), (7, 2, 1), (99, 2, 2)]
)
def test_each_record_has_its_frame_and_time(model, film, every, threads, batch):
    options = "--preset", "yolox", "--every", every, "--threads", threads, "--batch-size", batch
    report = cli_json("predict", model, film, *options)
    wanted = range(0, 30, every)
    assert objects_by_frame(report["results"]) == {i: tiny.cell_picture(i)[1] for i in wanted}
    assert report["frames"] == report["images"] == len(wanted) == report["detections"] / 4
    for record in report["results"]:
        assert record["time"] == pytest.approx(MS[record["frame"]] / 1000)
        assert (record["video"], record["image_id"]) == (
            "clip.mp4",
            f"clip.mp4_{record['frame']:05}",
        )


def test_python_keeps_or_hands_over_what_the_command_writes(model, film, tmp_path):
    cli("predict", model, film, "--preset", "yolox", "-o", tmp_path / "command.json")
    detector, handed = Detector(model, "yolox"), []
    kept = detector.predict(Video(film)).detections
    kept.save(tmp_path / "kept.json")
    Detections.read(tmp_path / "command.json").save(tmp_path / "again.json")
    texts = {(tmp_path / f"{name}.json").read_text() for name in ("command", "kept", "again")}
    assert len(texts) == 1
    assert kept.columns()["time"] == pytest.approx(MS.repeat(4) / 1000)
    assert len(detector.predict(film, on_image=handed.append).detections) == 0
    assert [found.images[0] for found in handed] == list(kept.images)
    assert np.array_equal(handed[9].columns()["x"], kept["clip.mp4_00009"].columns()["x"])


def test_pictures_folders_and_videos_together(model, film, tmp_path):
    for name in ("a/1.png", "b/1.png", "2.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(tiny.cell_picture(0)[0]).save(tmp_path / name)
    (tmp_path / "films").mkdir()
    for name in ("films/x.MOV", "a/among_pictures.mp4", "no_suffix"):
        shutil.copy(film, tmp_path / name)
    sources = [tmp_path / name for name in ("b", "2.png", "films", "a", "no_suffix", "b/1.png")]
    report = cli_json("predict", model, *sources, "--preset", "yolox", "--every", 20)
    assert [record["image_id"] for record in report["results"][::4]] == [
        *("b/1.png", "2.png", "films/x.MOV_00000", "films/x.MOV_00020"),
        *("a/1.png", "no_suffix_00000", "no_suffix_00020"),
    ]
    assert (report["images"], report["frames"]) == (7, 4)
    assert "among_pictures.mp4" in report["notes"][0] and "run once" in report["notes"][1]


@pytest.mark.parametrize("every", [1, 4])
def test_the_annotated_video_is_plain_h264_with_the_same_times(model, film, tmp_path, every):
    Detector(model, "yolox", threads=3, batch_size=2).predict(
        film, draw=tmp_path / "d", every=every
    )
    assert [path.name for path in (tmp_path / "d").iterdir()] == ["clip.mp4"]
    with films.av.open(path := tmp_path / "d/clip.mp4") as file:
        context = file.streams.video[0].codec_context
        assert (context.name, context.pix_fmt, context.colorspace) == ("h264", "yuv420p", 1)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    frames, times = films.decode(path)
    assert times == pytest.approx(MS[::every] / 1000)
    for number, drawn in zip(range(0, 30, every), frames, strict=True):
        Image.fromarray(Video(film)[number]).save(tmp_path / "a.png")
        Detector(model, "yolox").predict(tmp_path / "a.png", draw=tmp_path / "p")
        plain, wanted = (
            np.float32(Image.open(tmp_path / n).convert("L")) for n in ("a.png", "p/a.png")
        )
        grey = np.float32(Image.fromarray(drawn).convert("L"))
        assert np.abs(grey - wanted).mean() < np.abs(grey - plain).mean() / 2


def test_an_odd_size_gains_a_pixel_and_colours_are_kept(model, tmp_path):
    picture = np.full((33, 47, 3), (200, 120, 40), np.uint8)
    film = films.write(tmp_path / "odd.mkv", [picture], **EXACT)
    Detector(model, "yolox").predict(film, draw=tmp_path / "d", draw_min_score=1)
    (frame,), _ = films.decode(tmp_path / "d/odd.mkv.mp4")
    assert frame.shape == (34, 48, 3) and np.abs(frame.astype(int) - picture[0, 0]).max() <= 5


def test_no_output_replaces_a_video_or_another_output(model, film, tmp_path):
    before = film.read_bytes()
    (tmp_path / "link.json").symlink_to(film)
    twins = [shutil.copy(film, tmp_path / name) for name in ("b.avi", "b.avi.mp4")]
    for arguments, message in [
        ([film, "--draw", tmp_path], "overwrite"),
        ([film, "--draw", film], "overwrite"),
        ([film, "-o", tmp_path / "link.json"], "overwrite"),
        ([tmp_path, "-o", tmp_path / "link.json"], "overwrite"),
        ([tmp_path, "-o", film], "give this to --draw"),
        ([*twins, "--draw", tmp_path / "d"], "two videos"),
        ([*twins, "--draw", tmp_path / "d.mp4"], "--draw takes a folder"),
        ([film, "--draw", tmp_path / "d.avi"], "end the name in .mp4"),
    ]:
        assert message in cli("predict", model, *arguments, "--preset", "yolox", status=2).stderr
    assert film.read_bytes() == before


def test_what_makes_no_sense_is_refused(model, film, tmp_path):
    images, gt = tiny.write_dataset(tmp_path)
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.mp4\n")
    for source, options, message in [
        (film, {"gt": gt}, "chooses the images itself"),
        (images, {"every": 2}, "no video is given"),
        (film, {"every": 0}, "every is 0"),
        (images, {"gt": gt, "on_image": print}, "scoring needs all"),
        (tmp_path / "a.m3u8", {}, "no playlists"),
        ([], {}, "nothing to run on"),
        ([Video(film)[0]], {}, "call detect"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            Detector(model, "yolox").predict(source, **options)


def test_damage_names_the_frame_and_leaves_no_output_unless_it_is_skipped(model, film, tmp_path):
    position, size, _ = films.packets(film)[12]
    films.overwrite(film, position + 4, bytes(size - 4))
    out = tmp_path / "out"
    command = ["predict", model, film, "--preset", "yolox", "-o", out / "a.json", "--draw", out]
    assert "clip.mp4: frame 12, at" in cli(*command, status=2).stderr
    assert not list(out.iterdir())
    (tmp_path / "empty.mp4").touch()
    report = cli_json(*command[:3], tmp_path / "empty.mp4", *command[3:], "--skip-unreadable")
    assert len(report["skipped"]) == 13 and "empty.mp4" in report["skipped"][-1]
    sound = [*range(12), *range(24, 30)]
    found = objects_by_frame(json.loads((out / "a.json").read_text()))
    assert found == {i: tiny.cell_picture(i)[1] for i in sound}
    assert Video(out / "clip.mp4").times == pytest.approx(MS[sound] / 1000)


@pytest.mark.parametrize(("size", "count"), [(2, 513), (3, 40)])
def test_ranks_share_a_video_and_write_what_one_process_does(model, tmp_path, size, count):
    pictures = [tiny.cell_picture(i % 50)[0] for i in range(count)]
    film = films.write(tmp_path / "a.mp4", pictures, options={"preset": "ultrafast"})

    def work(rank):
        name, seen = f"{rank.rank if rank else 'alone'}", []
        detector = Detector(model, "yolox", threads=1)
        result = detector.predict(film, draw=tmp_path / name, communicator=rank)
        detector.predict(film, every=9, communicator=rank, on_image=lambda f: seen.append(f.images))
        result.detections.save(tmp_path / f"{name}.json")
        return (tmp_path / f"{name}.json").read_text(), seen

    assert on_ranks(size, work) == [work(None)] * size
    assert (tmp_path / "0/a.mp4").read_bytes() == (tmp_path / "alone/a.mp4").read_bytes()
    assert not (tmp_path / "1").exists()


@pytest.mark.heavy
def test_only_one_of_many_videos_is_open_at_a_time(model, film, tmp_path):
    for i in range(100):
        shutil.copy(film, tmp_path / f"{i}.mp4")
    command = [sys.executable, "-m", "boresight", "predict", model, tmp_path, "--preset", "yolox"]
    limited = ["bash", "-c", 'ulimit -n 32 && exec "$@"', "-", *command, "--every", "99", "--json"]
    assert json.loads(subprocess.check_output(limited))["frames"] == 101


PEAK_MEMORY = """
import atexit, runpy, sys
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(status().split("VmHWM:")[1].split()[0], file=sys.stderr))
runpy.run_module("boresight", run_name="__main__")
"""


@pytest.mark.heavy
@pytest.mark.parametrize("output", [["--json"], ["-o", "found.json", "--draw", "drawn.mp4"]])
def test_memory_does_not_grow_with_the_length_of_the_video(model, tmp_path, output):
    def peak_mib(frames):
        film = films.write_still(tmp_path / "a.avi", tiny.cell_picture(0)[0], frames)
        command = ["predict", model, film, "--preset", "yolox", "--threads", "2", *output]
        command += ["--min-score", "0", "--nms", "none"]
        with open(tmp_path / "printed", "w") as printed:
            errors = subprocess.run(
                [sys.executable, "-c", PEAK_MEMORY, *command],
                stdout=printed,
                stderr=subprocess.PIPE,
                cwd=tmp_path,
                text=True,
                check=True,
            ).stderr
        assert f"in {frames} frames" in errors
        return int(errors.split()[-1]) / 1024

    # To keep the long one's pixels would take 50 MiB, its rows over 15, and their text over 50.
    assert peak_mib(6000) - peak_mib(200) < 8
    text = (tmp_path / ("found.json" if "-o" in output else "printed")).read_text()
    records = json.loads(text) if "-o" in output else json.loads(text)["results"]
    assert len(text) > 1 << 20 and records[-1]["frame"] == 199


def test_ctrl_c_stops_a_long_video_and_leaves_no_file(model, tmp_path):
    film = films.write_still(tmp_path / "a.avi", tiny.cell_picture(0)[0], 500)
    done = []

    def interrupt(count, _total):
        done.append(count)
        if count == 10:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        Detector(model, "yolox", threads=2).predict(film, draw=tmp_path / "d", progress=interrupt)
    assert done[-1] == 10 and not list((tmp_path / "d").iterdir())


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *((suffix, "libx264") for suffix in ("mov", "mkv", "ts", "m2ts", "flv", "h264", "nut")),
        *(("avi", "mpeg4"), ("wmv", "wmv2"), ("mpg", "mpeg2video"), ("m2v", "mpeg2video")),
        *(("mxf", "mpeg2video"), ("ivf", "libvpx"), ("y4m", "rawvideo")),
    ],
)
def test_a_video_runs_under_any_name_and_is_never_to_be_converted(model, tmp_path, suffix, codec):
    film = films.write(tmp_path / f"a.{suffix}", films.moving_pictures(3), codec)
    detector = Detector(model, "yolox", threads=1)
    for path in (film, shutil.copy(film, tmp_path / "a.jpg")):
        assert detector.predict(path).frames == 3
        for read in (read_image, detector):
            with pytest.raises(InvalidInput, match="this is a video, not an image"):
                read(path)


def test_a_named_gif_runs_as_a_video(model, tmp_path):
    first, *rest = (Image.fromarray(tiny.cell_picture(i)[0]) for i in range(3))
    first.save(tmp_path / "a.gif", append_images=rest, duration=100)
    records = cli_json("predict", model, tmp_path / "a.gif", "--preset", "yolox")["results"]
    assert objects_by_frame(records) == {i: tiny.cell_picture(i)[1] for i in range(3)}


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["nasa_13013.mp4", "nasa_13013_rotated.mp4"])
def test_a_real_model_finds_in_real_footage_what_it_finds_in_each_frame(name):
    detector = Detector(shared("data/models/yolox_nano.onnx"), "yolox", threads=2)
    video, handed = Video(shared(f"data/videos/{name}")), []
    every = len(video) // 3 + 1
    result = detector.predict(video, every=every, on_image=handed.append)
    assert result.frames == 3 and result.detections.notes == video.notes
    for found, frame in zip(handed, video[::every], strict=True):
        assert len(found) > 0
        assert np.array_equal(found.columns()["score"], detector(frame).scores)
