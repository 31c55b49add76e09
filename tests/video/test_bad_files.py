"""What is damaged, or is no local video, gets an error that names it."""

import os
import re
import socket
import wave

import numpy as np
import pytest
from PIL import Image
from video import films

from boresight import FileError, InvalidInput, Video, read_image

X264 = {"options": {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}}
X265 = {"codec": "libx265", "options": {"x265-params": "log-level=none:pools=none:open-gop=0"}}


def outcomes(video, expected, order):
    """The frames that fail. All others must be right."""
    failed = []
    for number in order:
        try:
            assert np.array_equal(video[number], expected[number]), number
        except InvalidInput as error:
            assert f"{video.path}: frame {number}, at " in str(error)
            failed.append(int(number))
    return sorted(failed)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", [X264, X265, {"codec": "mpeg4"}], ids=["h264", "hevc", "mpeg4"])
def test_a_damaged_frame_is_named_and_no_frame_that_depends_on_it_is_given(tmp_path, kind, threads):
    path = films.write(tmp_path / "a.mp4", films.moving_pictures(48), **kind)
    expected, (position, size, frame) = films.decode(path)[0], films.packets(path)[13]
    start = 5 if kind is X265 else size // 3  # HEVC cannot tell most damage after a header.
    films.overwrite(path, position + start, bytes(size - start))
    for order in (range(48), np.random.default_rng(0).permutation(48)):
        failed = outcomes(Video(path, threads=threads), expected, order)
        assert frame in failed and set(failed) <= set(range(13, 24))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_wiped_packet_is_noticed_even_by_a_seek_that_passes_over_it(tmp_path, name, threads):
    path = films.write(tmp_path / name, films.moving_pictures(30), **X264)
    expected, sound, packets = films.decode(path)[0], path.read_bytes(), films.packets(path)
    for number, (position, size, _) in list(enumerate(packets))[12:18]:
        path.write_bytes(sound)
        films.overwrite(path, position + (4 if name == "a.mp4" else 8), bytes(size - 4))
        later = {frame for _, _, frame in packets[number:24]}
        failed = outcomes(Video(path, threads=threads), expected, range(30))
        assert packets[number][2] in failed and set(failed) <= later
        for frame in range(12, 24):
            assert set(outcomes(Video(path, threads=threads), expected, [frame])) <= later


@pytest.mark.parametrize("inside", [0, 20])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_file_that_is_cut_short_names_the_first_missing_frame(tmp_path, name, inside):
    muxing = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = films.write(tmp_path / name, films.moving_pictures(40), "mpeg4", muxing=muxing)
    expected = films.decode(path)[0]
    os.truncate(path, films.packets(path)[30][0] + inside)
    with pytest.raises(InvalidInput, match=rf"{name}: frames are missing from frame 30 on.*short"):
        Video(path)
    video = Video(path, skip_unreadable=True)
    assert np.array_equal(video[:], expected[:30]) and "from frame 30 on" in video.notes[0]


def test_a_hole_in_a_matroska_file_is_not_taken_for_a_pause(tmp_path):
    muxing = {"cluster_time_limit": "400"}
    path = films.write(tmp_path / "a.mkv", films.moving_pictures(48), "mpeg4", muxing=muxing)
    films.overwrite(path, films.packets(path)[17][0] - 3, bytes(40))
    with pytest.raises(InvalidInput, match=r"a\.mkv: frames are missing from frame 17 on"):
        Video(path)


@pytest.mark.parametrize("kind", [X264, {"codec": "mpeg2video"}], ids=["h264", "mpeg2"])
def test_a_transport_stream_that_lost_a_frame_is_not_taken_for_a_pause(tmp_path, kind):
    path = films.write(tmp_path / "a.ts", films.moving_pictures(30), **kind)
    data, packets = path.read_bytes(), films.packets(path)
    path.write_bytes(data[: packets[13][0]] + data[packets[14][0] :])
    with pytest.raises(InvalidInput, match=r"a\.ts: frames are missing from frame 13 on.*lost"):
        Video(path)
    assert len(Video(path, skip_unreadable=True)) == 29


def test_a_file_that_changes_after_it_was_opened(tmp_path):
    pictures = films.moving_pictures(40)
    video = Video(films.write(tmp_path / "a.mp4", pictures[:20]))
    films.write(tmp_path / "a.mp4", pictures[20:])
    with pytest.raises(InvalidInput, match=r"frame 15, .*has changed"):
        video[15]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_random_damage_gives_frames_or_an_error_that_names_the_file(tmp_path, name):
    path = films.write(tmp_path / name, films.moving_pictures(26, 32, 32), **X264)
    sound, random, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = sound.copy()
        damaged[random.integers(len(sound), size=6)] = random.integers(256, size=6)
        damaged.tofile(path)
        try:
            video = Video(path, threads=1)
            video[len(video) // 2], video[:]
        except InvalidInput as error:
            assert str(error).startswith(str(path))
            refused += 1
    assert refused > 0


def test_what_is_no_video(tmp_path):
    whole = films.write(tmp_path / "whole.mp4", films.moving_pictures(20)).read_bytes()
    (tmp_path / "unfinished.mp4").write_bytes(whole[: whole.index(b"moov") - 4])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>404</html>")
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    os.mkfifo(tmp_path / "pipe.mp4")
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    with (
        films.av.open(tmp_path / "a.wav") as source,
        films.av.open(tmp_path / "s.mkv", "w") as file,
    ):
        stream = file.add_stream("flac", 8000)
        file.mux([*stream.encode(next(source.decode())), *stream.encode()])
    messages = {
        "unfinished.mp4": "not even frame 0",
        "empty.mp4": "is empty",
        "page.mp4": "not a video file|not even frame 0",
        "a.png": "not a video file",
        "pipe.mp4": "a pipe",
        "s.mkv": "no video stream",
    }
    for name, message in messages.items():
        with pytest.raises(InvalidInput, match=f"{name}: .*({message})"):
            Video(tmp_path / name)
    with pytest.raises(FileError, match=r"absent\.mp4"):
        Video(tmp_path / "absent.mp4")
    with pytest.raises(InvalidInput, match=r"whole\.mp4: this is a video.*Video"):
        read_image(tmp_path / "whole.mp4")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def playlists(url):
    hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
    dash = (
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" '
        'profiles="urn:mpeg:dash:profile:isoff-live:2011">'
        '<Period><AdaptationSet mimeType="video/mp4"><Representation id="1">'
        f"<BaseURL>{url}</BaseURL></Representation></AdaptationSet></Period></MPD>"
    )
    return {"m3u8": hls, "ffconcat": f"ffconcat version 1.0\nfile '{url}'\n", "mpd": dash}


def test_no_playlist_or_address_makes_us_fetch_anything(tmp_path, listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
    films.write(tmp_path / "local.ts", films.moving_pictures(3))
    for target in (url, "local.ts"):
        for suffix, text in playlists(target).items():
            for path in (tmp_path / f"list.{suffix}", tmp_path / "disguised.mp4"):
                path.write_text(text)
                with pytest.raises(InvalidInput, match=re.escape(path.name)):
                    Video(path)
    for address in (url, url.replace("http", "tcp"), f"concat:{url}"):
        with pytest.raises(InvalidInput, match="Only local video files"):
            Video(address)
    with pytest.raises(BlockingIOError):
        listener.accept()

    # Left to itself, FFmpeg does follow such a playlist, and the listener sees it.
    (tmp_path / "list.m3u8").write_text(playlists(url)["m3u8"])
    options = {"protocol_whitelist": "file,http,tcp", "http_proxy": "none"}
    with pytest.raises(films.av.FFmpegError):
        films.av.open(tmp_path / "list.m3u8", options=options, timeout=0.3)
    listener.accept()[0].close()


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    films.write(tmp_path / "a.mp4", films.moving_pictures(3)).rename(tmp_path / "concat:é 1.mp4")
    monkeypatch.chdir(tmp_path)
    assert len(Video("concat:é 1.mp4")) == 3
