"""Clip datasets from video files, as they are published."""

import contextlib
import json
import lzma
import os
import pickle
import shutil
import warnings

import numpy as np
import pytest
import scipy.io
from clip_folders import write, write_ucf
from PIL import Image
from support import shared
from video import films

import boresight
from boresight import ClipDataset, InvalidInput, Loader

pytestmark = pytest.mark.filterwarnings("ignore:.*(videos are 320 x 240|of JHMDB's 21 classes)")

TINY = {"size": 16, "dtype": "uint8", "augment": False}
DIVING = {"Diving/v_Diving_g01_c01": 30, "Diving/v_Diving_g08_c01": 20}


def numbered(number):
    """Sixteen black or white squares, which spell the number in binary."""
    bits = (number >> np.arange(16) & 1).reshape(4, 4, 1)
    return np.uint8(255 * bits).repeat(4, 0).repeat(4, 1).repeat(3, 2)


def numbers(clip):
    return ((clip[0, :, 2::4, 2::4] > 127).reshape(-1, 16) @ (1 << np.arange(16))).tolist()


def write_film(path, count, **arguments):
    path.parent.mkdir(parents=True, exist_ok=True)
    return films.write(path, [numbered(n) for n in range(count)], **arguments)


def write_tubes(path, lengths, first=3):
    """Each video has one tube, from frame `first` to its end."""
    classes = sorted({name.split("/")[0] for name in lengths})
    records = []
    for name, length in lengths.items():
        boxes = [[2 + frame % 3, 4, 8, 10] for frame in range(first, length + 1)]
        label = classes.index(name.split("/")[0]) + 1
        records.append((name, length, {"sf": first, "ef": length, "class": label, "boxes": boxes}))
    fields = [(field, object) for field in ("name", "num_imgs", "tubes")]
    scipy.io.savemat(path, {"annot": np.array(records, fields)})


def write_published_ucf(root, lengths):
    for name, length in lengths.items():
        write_film(root / f"UCF-101/{name}.avi", length, codec="mpeg4")
    write_tubes(root / "finalAnnots.mat", lengths)
    return root


def videos_of(clips):
    return sorted({frame_id[:-6] for frame_id in clips.frame_ids})


def perfect_score(clips, evaluator):
    for ids, _, targets in Loader(clips, 4):
        for frame_id, target in zip(ids, targets, strict=True):
            boxes, labels = target["boxes"], target["labels"]
            found = [labels] if labels.ndim == 2 else [boxes[:, 2], labels]
            evaluator.add(**clips.prediction(frame_id, target, boxes, *found))
    return min(evaluator.compute(missing="error").metrics.values())


@pytest.mark.parametrize(("codec", "suffix"), [("libx264", "mp4"), ("mpeg4", "avi")])
@pytest.mark.parametrize(("split", "rate"), [("train", 1), ("test", 1), ("test", 3)])
def test_batches_equal_those_from_the_extracted_frames(tmp_path, codec, suffix, split, rate):
    lengths = {"A/v": 40, "B/v": 9}
    frames = []
    for name, length in lengths.items():
        path = tmp_path / f"files/{name}.{suffix}"
        path.parent.mkdir(parents=True)
        films.write(path, films.moving_pictures(length), codec, max_b_frames=2)
        frames += [*boresight.Video(path), *[None] * (100 - length)]
    write_tubes(tmp_path / "files/finalAnnots.mat", lengths)
    write(tmp_path / f"files/{split}list01.txt", "A/v.avi 1\r\nB/v.avi 2\r\n")
    write_ucf(
        tmp_path / "folders",
        lengths,
        lambda number: Image.fromarray(frames[number - 1]),
        lambda name, n: f"{1 + (name > 'B')} {2 + n % 3} 4 {10 + n % 3} 14" if n >= 3 else None,
        "png",
    )
    options = {"clip_length": 5, "sampling_rate": rate, "size": 24, "random_stride": True}
    files, folders = (
        ClipDataset.ucf24(tmp_path / name, split, **options) for name in ("files", "folders")
    )
    assert (len(files), files.num_classes) == (45, 2)
    expected = list(Loader(folders, 4, threads=1))
    for clips, threads in [(files, 1), (pickle.loads(pickle.dumps(files)), 4)]:
        np.testing.assert_equal(list(Loader(clips, 4, threads=threads)), expected)


@pytest.mark.parametrize("protocol", ["frames", "frames-act", "tubes"])
def test_perfect_detections_score_one(tmp_path, protocol):
    write_published_ucf(tmp_path, DIVING)
    clips, evaluator = boresight.open_clips("ucf24", tmp_path, protocol=protocol, size=8)
    assert len(clips) == (28 if protocol == "frames" else 30)
    assert perfect_score(clips, evaluator) == pytest.approx(1, abs=2e-5)


def test_the_split_comes_from_the_lists_or_the_names(tmp_path):
    write_published_ucf(tmp_path, DIVING)
    first, second = (name.replace("/", "_") for name in DIVING)

    def splits(**options):
        return [videos_of(ClipDataset.ucf24(tmp_path, s, **options)) for s in ("train", "test")]

    assert (splits(), splits(fold=2)) == ([[second], [first]], [[first], [second]])
    rows = "Archery/v_Archery_g01_c01.avi\nDiving/v_Diving_g08_c01.avi\nDiving/v_new.avi\n"
    write(tmp_path / "ucfTrainTestlist/testlist01.txt", rows)
    assert splits() == [[first], [second]]
    assert '1 video without annotations, such as "Diving/v_new.avi"' in "".join(
        ClipDataset.ucf24(tmp_path).notes
    )
    with pytest.raises(InvalidInput, match="no annotated video in the test split of fold 3"):
        splits(fold=3)


def test_the_real_annotations_give_the_references_boxes(tmp_path):
    source = shared("data/ucf24")
    name = next(name for name in (source / "videos.txt").read_text().split() if "Fencing" in name)
    video = json.loads(lzma.decompress((source / "tubes.json.xz").read_bytes()))[name]
    shutil.copy(source / "finalAnnots.mat", tmp_path)
    write_film(tmp_path / f"{name}.mp4", video["frames"])
    with pytest.raises(InvalidInput, match=r"no file for 909 of 910 videos.*skip_unusable"):
        ClipDataset.ucf24(tmp_path, "test")
    with pytest.warns(UserWarning, match=r"909 of 910 videos.*left out"):
        clips = ClipDataset.ucf24(tmp_path, "test", clip_length=1, skip_unusable=True, **TINY)
    found = [
        [int(frame_id[-5:]), *(box * 16).round().tolist()]
        for frame_id, _, target in clips
        for box in target["boxes"]
    ]
    assert sorted(found) == sorted(box for tube in video["tubes"] for box in tube["boxes"])
    assert (clips.num_classes, perfect_score(clips, clips.evaluator())) == (24, 1)


@pytest.mark.parametrize(
    ("slots", "annotated", "expected"),
    [
        (range(5), 5, [0, 1, 2, 3, 4]),
        (range(5), 6, [0, 0, 1, 2, 3, 4]),
        ([0, 1, 2, 6, 7], 8, [0, 1, 2, 2, 2, 2, 3, 4]),
        ([0, 1, 2, 6, 7], 5, [0, 1, 2, 3, 4]),
        (range(5), 4, [0, 1, 2, 3]),
        (range(5), 8, None),
        (range(10), 5, None),
    ],
)
def test_frames_are_numbered_as_the_annotations_count_them(tmp_path, slots, annotated, expected):
    write_film(tmp_path / "v_g01.mkv", len(slots), ms=[40 * slot for slot in slots])
    write_tubes(tmp_path / "finalAnnots.mat", {"A/v_g01": annotated})
    if expected is None:
        with pytest.raises(InvalidInput, match=rf"v_g01\.mkv: it has {len(slots)} frames, but"):
            ClipDataset.ucf24(tmp_path, "test")
        return
    clips = ClipDataset.ucf24(tmp_path, "test", clip_length=annotated, **TINY)
    assert numbers(clips[-1][1]) == expected
    assert len(clips.notes) == 1 + (annotated != len(slots))


@pytest.mark.parametrize(("annotated", "found"), [(10, None), (6, "more"), (12, "fewer")])
def test_a_folders_length_is_checked_against_the_annotations(tmp_path, annotated, found):
    write_ucf(tmp_path, {"A/v_g01": 9})
    (tmp_path / "testlist.txt").unlink()
    write_tubes(tmp_path / "finalAnnots.mat", {"A/v_g01": annotated})
    expected = pytest.warns(UserWarning, match=f"{found} frames than the {annotated}")
    with expected if found else warnings.catch_warnings(action="error"):
        assert len(ClipDataset.ucf24(tmp_path, "test")) == annotated - 2


def test_label_files_go_with_videos_from_another_folder(tmp_path, monkeypatch):
    write_ucf(tmp_path / "data", {"A/v": 3, "B/v": 3})
    write_film(tmp_path / "films/A/v.mp4", 4)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match='no file for 1 of 2 videos, such as "B/v"'):
        ClipDataset.ucf24("data", videos="films")
    write_film(tmp_path / "films/B/v.MKV", 5)
    with pytest.warns(UserWarning, match=r"16 x 16 pixels.* Likewise for 1 more video"):
        clips = ClipDataset.ucf24("data", videos="films", all_frames=True, clip_length=2, **TINY)
    monkeypatch.chdir("data")
    assert (len(clips), numbers(pickle.loads(pickle.dumps(clips))[8][1])) == (9, [3, 4])


def test_a_damaged_video_is_named_and_can_be_skipped(tmp_path):
    write_published_ucf(tmp_path, {"A/v_g01": 6, "A/v_g02": 12})
    (tmp_path / "UCF-101/A/v_g01.avi").write_bytes(b"<html>Not found</html>")
    with pytest.warns(UserWarning, match=r"v_g01\.avi: .*is an error"):
        clips = ClipDataset.ucf24(tmp_path, "test", **TINY)
    with pytest.raises(InvalidInput, match=r"v_g01\.avi"):
        clips[0]
    loader = Loader(clips, 8, skip_damaged=True)
    with pytest.warns(UserWarning, match=r"v_g01\.avi"):
        assert ([len(ids) for ids, _, _ in loader], len(loader.skipped)) == ([4, 6], 4)
    with pytest.warns(UserWarning, match="left out"):
        clips = ClipDataset.ucf24(tmp_path, "test", skip_unusable=True, all_frames=True, **TINY)
    assert videos_of(clips) == ["A_v_g02"]
    assert perfect_score(clips, clips.evaluator("tubes")) == pytest.approx(1, abs=2e-5)
    (tmp_path / "UCF-101/A/v_g02.avi").write_bytes(b"")
    with pytest.raises(InvalidInput, match=r"v_g01\.avi"):
        ClipDataset.ucf24(tmp_path, "test")


def test_a_thread_holds_one_video_open(tmp_path):
    lengths = {f"A/v{number}_g09": 4 for number in range(80)}
    film = write_film(tmp_path / "film.mp4", 4)
    for name in lengths:
        shutil.copy(film, tmp_path / f"{name[2:]}.mp4")
    write_tubes(tmp_path / "finalAnnots.mat", lengths)

    def open_videos():
        links = []
        for entry in os.scandir("/proc/self/fd"):
            with contextlib.suppress(FileNotFoundError):  # Closed since it was listed.
                links.append(os.readlink(entry.path))
        return sum(link.startswith(str(tmp_path)) for link in links)

    clips = ClipDataset.ucf24(tmp_path, clip_length=2, size=4)
    assert open_videos() == 0
    # A thread may move on to another descriptor while they are being listed.
    assert 1 <= max(open_videos() for _ in Loader(clips, 4, threads=2)) <= 4
    assert open_videos() == 0


@pytest.mark.heavy
def test_forked_workers_give_the_loaders_batches(tmp_path):
    from torch.utils.data import DataLoader

    clips = ClipDataset.ucf24(write_published_ucf(tmp_path, DIVING), clip_length=3, size=8)
    ours = [batch for _, batch, _ in Loader(clips, 4, seed=1)]
    sampler = boresight.DistributedSampler(clips, seed=1)
    theirs = DataLoader(clips, 4, sampler=sampler, collate_fn=clips.collate, num_workers=2)
    np.testing.assert_equal([batch.numpy() for _, batch, _ in theirs], ours)


def write_masks(root, name, boxes, size=(16, 16)):
    """A box has its first and last column and row, from 1."""
    masks = np.zeros((*size, len(boxes)), np.uint8)
    for frame, (x1, y1, x2, y2) in enumerate(boxes):
        masks[y1 - 1 : y2, x1 - 1 : x2, frame] = np.tri(y2 - y1 + 1, x2 - x1 + 1, dtype=int)
        masks[y1 - 1 : y1, x1 - 1 : x2, frame] = 7
    (root / "puppet_mask" / name).mkdir(parents=True, exist_ok=True)
    path = root / "puppet_mask" / name / "puppet_mask.mat"
    scipy.io.savemat(path, {"part_mask": masks}, do_compression=True)


@pytest.fixture
def jhmdb(tmp_path):
    for name in ("pick/#122_a,b;c_(1).5", "pick/plain", "wave/hello"):
        # As in the published files, some frames' times are skipped.
        path = tmp_path / f"JHMDB_video/ReCompress_Videos/{name}.mkv"
        write_film(path, 4, ms=[0, 33, 100, 133])
        write_masks(tmp_path, name, [(2, 3, 9, 16), (1, 1, 16, 5), (4, 4, 6, 8), (1, 1, 0, 0)])
    for fold, (one, two) in enumerate([(2, 1), (1, 2)], 1):
        rows = f"#122_a,b;c_(1).5.avi {one} \r\nplain.avi\t{two}\r\nunused.avi 0\r\n"
        write(tmp_path / f"splits/pick_test_split{fold}.txt", rows)
        write(tmp_path / f"splits/wave_test_split{fold}.txt", "hello.avi 2\n")
    return tmp_path


def test_jhmdb_opens_from_its_masks_and_splits(jhmdb):
    with pytest.warns(UserWarning, match="only 2 of JHMDB's 21 classes"):
        clips = ClipDataset.jhmdb(jhmdb, "test", clip_length=3, **TINY)
    assert (videos_of(clips), len(clips)) == (["pick_#122_a,b;c_(1).5", "wave_hello"], 6)
    assert [(target["boxes"] * 16).tolist() for _, _, target in clips][:3] == [
        [[2, 3, 9, 16]],
        [[1, 1, 16, 5]],
        [[4, 4, 6, 8]],
    ]
    labels = [clips[index][2]["labels"].tolist() for index in (0, 3)]
    assert (clips.num_classes, labels, numbers(clips[2][1])) == (21, [[7], [20]], [0, 1, 2])
    assert videos_of(ClipDataset.jhmdb(jhmdb, "train")) == ["pick_plain"]
    assert videos_of(ClipDataset.jhmdb(jhmdb, "test", fold=2)) == ["pick_plain", "wave_hello"]
    for protocol in ("frames", "tubes"):
        pair = boresight.open_clips("jhmdb", jhmdb, protocol=protocol, size=4)
        assert perfect_score(*pair) == pytest.approx(1, abs=2e-5)

    (jhmdb / "Rename_Images/pick/plain").mkdir(parents=True)
    Image.fromarray(numbered(99)).save(jhmdb / "Rename_Images/pick/plain/00001.png")
    with pytest.warns(UserWarning, match="plain/: it has fewer frames than the 4"):
        assert numbers(ClipDataset.jhmdb(jhmdb, clip_length=1, **TINY)[0][1]) == [99]


def test_jhmdb_files_that_do_not_fit_are_named(jhmdb):
    write_masks(jhmdb, "pick/plain", [(1, 1, 4, 4)])
    with pytest.warns(
        UserWarning, match=r"plain\.mkv: it has 4 frames, but its annotations count 1"
    ):
        ClipDataset.jhmdb(jhmdb)
    write_masks(jhmdb, "pick/plain", [(1, 1, 4, 4)] * 4, size=(24, 32))
    with pytest.raises(InvalidInput, match="16 x 16 pixels, but its masks are 32 x 24"):
        ClipDataset.jhmdb(jhmdb)
    scipy.io.savemat(jhmdb / "puppet_mask/pick/plain/puppet_mask.mat", {"part_mask": "text"})
    with pytest.raises(InvalidInput, match=r"plain/puppet_mask\.mat: part_mask holds no numbers"):
        ClipDataset.jhmdb(jhmdb)
    write(jhmdb / "splits/wave_test_split1.txt", "\nhello.avi test")
    with pytest.raises(InvalidInput, match=r"wave_test_split1\.txt: line 2: found"):
        ClipDataset.jhmdb(jhmdb)


def write_ava_files(root, seconds):
    rows = "".join(f"-a,{second:04},0.1,0.2,0.5,0.75,12,0\n" for second in seconds)
    write(root / "ava_train_v2.2.csv", rows)
    write(root / "ava_train_excluded_timestamps_v2.2.csv", "")


@pytest.mark.parametrize("rate", [10, 24000 / 1001, 25, 30, 60])
@pytest.mark.parametrize("start", [0, 900])
def test_ava_clips_are_found_by_time(tmp_path, rate, start):
    """Only the annotated seconds have many frames, which also makes the rate vary."""
    busy = [second + n / rate for second in (901, 1797) for n in range(int(1.5 * rate))]
    times = np.array(sorted({start, 900, *busy, 1800.9 if start else 5000}))
    (tmp_path / "videos").mkdir()
    ms = np.round((times - start) * 1000)
    write_film(tmp_path / f"videos/-a.{'mp4' if rate == 30 else 'mkv'}", len(times), ms=ms)
    write_ava_files(tmp_path, [902, 1798])
    clips = ClipDataset.ava(tmp_path, clip_length=8, sampling_rate=3, **TINY)
    for second, (frame_id, clip, _) in zip((902, 1798), clips, strict=True):
        wanted = second - (1 + 3 * np.arange(8)[::-1]) / 30
        expected = np.searchsorted(times, wanted + 1 / 60 - 0.001) - 1
        assert (frame_id, numbers(clip)) == (f"-a,{second:04}", expected.tolist())
    assert perfect_score(clips, clips.evaluator()) == 1


@pytest.mark.parametrize(
    ("seconds", "options", "shown"),
    [
        (901, {}, [0, 89]),
        (1900, {}, [90, 179]),
        (1000, {"first_second": 850}, [5, 94]),
        (600, {}, "from second 900 it does not reach its last annotation, at second 1798"),
        (906, {}, "from second 0 it does not reach"),
        (901, {"frame_rate": 30}, "`frame_rate` is for folders"),
    ],
)
def test_an_ava_videos_length_tells_where_it_starts(tmp_path, seconds, options, shown):
    times = [*range(0, seconds - 1, 10), seconds - 1]
    write_film(tmp_path / "-a.mkv", len(times), ms=[1000 * time for time in times])
    write_ava_files(tmp_path, [902, 1798])
    if isinstance(shown, str):
        with pytest.raises(InvalidInput, match=shown):
            ClipDataset.ava(tmp_path, **options)
        return
    with warnings.catch_warnings(action="error"):
        clips = ClipDataset.ava(tmp_path, clip_length=1, **TINY, **options)
    assert [numbers(clip)[0] for _, clip, _ in clips] == shown
    assert len(clips.notes) == (0 if options else 1)


@pytest.mark.parametrize(
    ("count", "options", "shown"),
    [
        (27030, {}, [59, 26939]),
        (27000, {}, [59, 26939]),
        (27003, {}, "give `frame_rate=29.97`"),
        (22525, {}, "give `frame_rate=25`"),
        (54060, {}, "give `frame_rate=60`"),
        (60000, {}, "If it is the whole film"),
        (60000, {"first_second": 0}, "give `frame_rate` with"),
        (54060, {"frame_rate": 30}, "the usual cut at 60 a second"),
        (54060, {"frame_rate": 60}, [118, 53878]),
        (22525, {"frame_rate": 25}, [49, 22449]),
        (60000, {"frame_rate": 30}, [27059, 53939]),
        (54060, {"frame_rate": 30, "first_second": 0}, [27059, 53939]),
    ],
)
def test_an_ava_folders_rate_and_start_are_checked(tmp_path, count, options, shown):
    write_ava_files(tmp_path, [902, 1798])
    rows = "".join(f'-a 0 {n} -a_{n + 1:06}.png ""\n' for n in range(count))
    write(tmp_path / "frame_lists/train.csv", rows)
    if isinstance(shown, str):
        with pytest.raises(InvalidInput, match=f'train.csv: the video "-a": .*{shown}'):
            ClipDataset.ava(tmp_path, **options)
        return
    (tmp_path / "frames").mkdir()
    for number in shown:
        Image.fromarray(numbered(number)).save(tmp_path / f"frames/-a_{number + 1:06}.png")
    with warnings.catch_warnings(action="error"):
        clips = ClipDataset.ava(tmp_path, clip_length=1, **TINY, **options)
    assert [numbers(clip)[0] for _, clip, _ in clips] == shown


def test_a_short_ava_video_and_its_frames_agree_and_warn(tmp_path):
    write_ava_files(tmp_path, [902, 903])
    write_film(tmp_path / "videos/-a.mp4", 90, ms=np.arange(90) * 1000 / 30)
    write(tmp_path / "frame_lists/train.csv", "".join(f"-a 0 {n} {n}.png\n" for n in range(90)))
    with pytest.warns(UserWarning, match=r"-a\.mp4: it lasts 3\.0 s.*`first_second`"):
        from_file = [numbers(c) for _, c, _ in ClipDataset.ava(tmp_path, clip_length=64, **TINY)]
    (tmp_path / "frames").mkdir()
    for number in range(90):
        Image.fromarray(numbered(number)).save(tmp_path / f"frames/{number}.png")
    with pytest.warns(UserWarning, match=r"it has 90 frames.*cannot be checked"):
        clips = ClipDataset.ava(tmp_path, clip_length=64, **TINY)
    assert [numbers(clip) for _, clip, _ in clips] == from_file
    assert from_file == [[0] * 4 + list(range(60)), list(range(26, 90))]


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("ucf24", {}, FileNotFoundError, "finalAnnots.mat, or YOWO's trainlist.txt"),
        ("jhmdb", {}, FileNotFoundError, "splits/CLASS_test_split1.txt"),
        ("ava", {}, FileNotFoundError, "video files, or frames listed in frame_lists/train.csv"),
        ("ava", {"fold": 2}, InvalidInput, "only one split"),
        ("ava", {"first_second": 901}, InvalidInput, "from 0 to 900"),
        ("ava", {"videos": 3}, InvalidInput, "such as a path"),
        ("ucf24", {"frame_rate": 25}, InvalidInput, "numbers its frames"),
    ],
)
def test_what_is_missing_or_misplaced_is_named(tmp_path, name, options, error, message):
    with pytest.raises(error, match=message):
        ClipDataset(name, tmp_path, **options)
