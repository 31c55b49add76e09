"""Video gives the frames that decoding in order gives, however they are reached."""

import copy
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import shared
from video import films

from boresight import Video

PUBLISHED = {
    "nasa_13013.mp4": 390,
    "nasa_13013_rotated.mp4": 17,
    "discard_first_keyframe.mp4": 25,
    "av1_video.mkv": 125,
    "bt601_full_range.mp4": 60,
    "h264_10bits.mp4": 30,
    "h265_video.mp4": 10,
    "testsrc2_odd_height_and_width_vp9.mp4": 25,
}
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
OPEN_GOP = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}
KINDS = {
    "b_frames.mp4": {"options": B_FRAMES},
    "open_gop.mp4": {"options": OPEN_GOP},
    "open_gop.ts": {"options": OPEN_GOP},
    "fragments.mp4": {"options": B_FRAMES, "muxing": {"movflags": "frag_keyframe+empty_moov"}},
    "no_whole_key_frames.mp4": {"options": {"x264-params": "intra-refresh=1:bframes=0"}},
    "interlaced.ts": {"options": {"x264-params": "interlaced=1"}, "pix_fmt": "yuv444p"},
    "b_frames.mkv": {"options": B_FRAMES},
    "b_frames.flv": {"options": B_FRAMES},
    "no_times.avi": {"options": B_FRAMES},
    "no_container.h264": {"options": B_FRAMES},
    "hevc.mkv": {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none"}},
    "mpeg4.avi": {"codec": "mpeg4", "max_b_frames": 2},
    "mpeg2.mpg": {"codec": "mpeg2video", "max_b_frames": 2},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p", "color_range": 2},
    "windows.wmv": {"codec": "wmv2"},
}


def check_every_way(path, expected, threads, jumps=40):
    video = Video(path, threads=threads)
    assert len(video) == len(expected)
    assert video.frame_size == expected[0].shape[1::-1]
    for number, (ours, theirs) in enumerate(zip(video, expected, strict=True)):
        assert ours.dtype == np.uint8 and np.array_equal(ours, theirs), number
    random = np.random.default_rng(threads)
    for start in [len(video) - 1, 0, *random.integers(len(video), size=jumps)]:
        for number in np.minimum(start + random.integers(3, size=2).cumsum(), len(video) - 1):
            assert np.array_equal(video[number], expected[number]), (start, number)
    return video


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "a.mp4"
    return films.write(path, films.moving_pictures(50), options=B_FRAMES)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_files_give_the_frames_and_times_of_pyav(name):
    path = shared(f"data/videos/{name}")
    expected, times = films.decode(path)
    assert len(expected) == PUBLISHED[name]
    video = check_every_way(path, [np.rot90(f, "rotated" in name) for f in expected], 2, jumps=4)
    assert video.times == pytest.approx(times, abs=1e-9)
    assert ["2 video streams" in note for note in video.notes] == [True] * (
        name == "nasa_13013.mp4"
    )


@pytest.mark.parametrize("name", KINDS)
def test_random_access_equals_decoding_in_order(tmp_path, name):
    path = films.write(tmp_path / name, films.moving_pictures(50), **KINDS[name])
    expected, _ = films.decode(path)
    assert len(expected) == 50
    for threads in (1, 3):
        video = check_every_way(path, expected, threads)
    assert video.times == pytest.approx(np.arange(50) / 25) and video.frame_rate == pytest.approx(
        25
    )


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_variable_frame_rate_keeps_every_frame_and_its_time(tmp_path, suffix):
    ms = np.cumsum([0, *np.random.default_rng(1).choice([7, 33, 40, 900], 48), 40])
    path = films.write(tmp_path / f"a.{suffix}", films.moving_pictures(50), ms=ms, options=B_FRAMES)
    video = check_every_way(path, films.decode(path)[0], 2)
    assert video.times == pytest.approx(ms / 1000)


def test_a_recording_that_starts_between_key_frames(tmp_path):
    path = films.write(tmp_path / "a.ts", films.moving_pictures(50), options=OPEN_GOP)
    whole, _ = films.decode(path)
    data = path.read_bytes()
    path.write_bytes(data[: 3 * 188] + data[films.packets(path)[3][0] :])
    assert "passed over" in check_every_way(path, whole[12:], 2).notes[0]


def test_joined_recordings_whose_clock_starts_again(tmp_path):
    pictures = films.moving_pictures(60)
    parts = [films.write(tmp_path / f"{i}.ts", pictures[i : i + 30]) for i in (0, 30)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    video = check_every_way(path, [f for part in parts for f in films.decode(part)[0]], 2)
    assert video.times == pytest.approx(np.arange(60) / 25) and "assume 25" in video.notes[0]


def test_a_header_that_overstates_its_count(tmp_path):
    path = films.write(tmp_path / "a.avi", films.moving_pictures(20), "mpeg4")
    expected, data = films.decode(path)[0], path.read_bytes()
    for chunk, field in ((b"avih", 24), (b"strh", 40)):
        films.overwrite(path, data.index(chunk) + field, (9000).to_bytes(4, "little"))
    check_every_way(path, expected, 1, jumps=5)


@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize("colorspace", [1, 6])
@pytest.mark.parametrize(
    ("codec", "pix_fmt"), [("libx264", "yuv420p"), ("libx264", "yuv444p10le"), ("ffv1", "yuv420p")]
)
def test_the_colours_that_were_filmed_come_back(tmp_path, codec, pix_fmt, colorspace, color_range):
    colours = [(8, 8, 8), (245, 245, 245), (220, 30, 30), (30, 220, 30), (30, 30, 220)]
    pictures = [np.full((32, 32, 3), colour, np.uint8) for colour in colours]
    tags = {"pix_fmt": pix_fmt, "colorspace": colorspace, "color_range": color_range}
    path = films.write(tmp_path / "a.mkv", pictures, codec, options={"qp": "0"}, **tags)
    assert np.abs(Video(path)[:].astype(int) - pictures).max() <= 4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_and_mirrored_as_a_player_does(tmp_path, turns, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = films.write(tmp_path / "a.mp4", films.moving_pictures(2), prepare=turn)
    expected = [
        np.rot90(frame, turns)[:, :: -1 if mirrored else 1] for frame in films.decode(path)[0]
    ]
    check_every_way(path, expected, 1, jumps=0)


def test_indices_and_slices_are_those_of_a_list(film):
    video, expected = Video(film), np.stack(films.decode(film)[0])
    for index in (-1, -50, np.int64(3), slice(5, 37, 2), slice(None, None, -7), slice(60, 70)):
        assert np.array_equal(video[index], expected[index])
    for index in (50, -51, 2**70):
        with pytest.raises(IndexError, match=rf"a\.mp4: there is no frame {index}, as it has 50"):
            video[index]
    with pytest.raises(TypeError):
        video[1.5]
    with pytest.raises(ValueError, match="read-only"):
        video.times[0] = 1


def test_a_video_holds_nothing_open_before_a_read_or_after_close(film):
    def descriptors():
        links = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
        return [os.path.realpath(link) for link in links].count(str(film))

    with Video(film) as video:
        assert descriptors() == 0
        before = video[30]
        assert descriptors() == 1
    assert descriptors() == 0 and np.array_equal(video[30], before)


def test_copies_threads_and_another_working_folder(film, monkeypatch):
    monkeypatch.chdir(film.parent)
    video, expected = Video(film.name), films.decode(film)[0]
    monkeypatch.chdir("/")
    numbers = np.random.default_rng(0).integers(50, size=60)
    for one in (video, copy.copy(video), pickle.loads(pickle.dumps(video))):
        with ThreadPoolExecutor(4) as pool:
            assert np.array_equal(
                list(pool.map(one.__getitem__, numbers)), np.stack(expected)[numbers]
            )


def test_a_forked_child_reads_on_and_does_not_disturb_its_parent(film):
    video, expected = Video(film, threads=3), films.decode(film)[0]
    video[3]
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(any(not np.array_equal(video[i], expected[i]) for i in (4, 45, 20)))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert all(np.array_equal(video[i], expected[i]) for i in range(4, 50))


INTERRUPTED = """
import os, signal, sys, boresight
video = boresight.Video(sys.argv[1], threads=1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.02)
descriptors = os.listdir("/proc/self/fd")
try:
    video[-1]
except KeyboardInterrupt:
    # A read that had come to its end would have left the file open.
    print(os.listdir("/proc/self/fd") == descriptors, video[1].shape)
"""


def test_ctrl_c_stops_a_long_seek_and_the_video_stays_usable(tmp_path):
    film = films.write_still(tmp_path / "long.avi", np.zeros((1080, 1920, 3), np.uint8), 20_000)
    printed = subprocess.check_output([sys.executable, "-c", INTERRUPTED, film], text=True)
    assert printed == "True (1080, 1920, 3)\n"
