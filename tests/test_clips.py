import numpy as np
import pytest
from clip_folders import flat, levels, scene, write, write_ava, write_ucf
from PIL import Image
from support import shared

import boresight
from boresight import ClipDataset, RandomSampler

pytestmark = pytest.mark.filterwarnings("ignore:.*That rate and start are assumed")

STILL = {"jitter": 0, "mirror": False, "hue": 0, "saturation": 1, "exposure": 1}
AVA_ROWS = """a,0904,0.1,0.2,0.5,0.75,12,0
a,0904,0.6,0.1,0.9,0.5,,1
a,0904,0.1,0.2,0.5,0.75,80,0
a,0902,0.1,0.2,0.5,0.75,1,0
a,0908,0.1,0.2,0.5,0.75,1,0
-b,0908,0.0,0.0,1.0,1.0,3,0
-b,0905
"""


@pytest.fixture(scope="module")
def ava(tmp_path_factory):
    return write_ava(tmp_path_factory.mktemp("ava"), AVA_ROWS, excluded="a,0908\r\n")


def by_pillow(path, size, crop, mirrored, colors):
    left, top, width, height = crop
    image = Image.open(path).crop((left, top, left + width, top + height))
    image = image.resize((size[1], height)).resize(size[::-1])
    if mirrored:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if colors != (0, 1, 1):
        hue, saturation, value = image.convert("HSV").split()
        hue = hue.point(lambda level: (level + 255 * colors[0]) % 255)
        saturation = saturation.point(lambda level: level * colors[1])
        value = value.point(lambda level: level * colors[2])
        image = Image.merge("HSV", (hue, saturation, value)).convert("RGB")
    return np.asarray(image).transpose(2, 0, 1)


@pytest.mark.parametrize("source", ["generated", "photographs"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_pixels_agree_with_pillow(tmp_path, source, split):
    def picture(number):
        if source == "generated":
            return scene(number, (320, 240))
        paths = sorted(shared("data/val2017-images").rglob("*.jpg"))
        return Image.open(paths[number]).convert("RGB").resize((320, 240))

    size = (224, 224) if source == "photographs" else (100, 75)
    clips = ClipDataset.ucf24(
        write_ucf(tmp_path, {"A/v": 12}, picture), split, clip_length=2, size=size
    )
    for index in RandomSampler(clips):
        _, *view = clips._native.describe_draw(index.seed, 320, 240)
        paths = [tmp_path / f"rgb-images/A/v/{max(n, 1):05}.jpg" for n in (index, index + 1)]
        expected = np.stack([by_pillow(path, size, *view) for path in paths], axis=1)
        clip = clips[index][1]
        assert (clip.dtype, clip.shape) == (np.float32, (3, 2, *size))
        errors = np.abs(clip - expected)
        assert errors.max() <= (8 if split == "train" else 2)
        assert errors.mean() < 0.02


def test_boxes_follow_the_formulas(tmp_path):
    boxes = np.array([[8, 6, 40, 30], [0, 0, 5, 48], [60, 2, 64, 9], [20.5, 20, 21.4, 40]])
    rows = "".join(f"{n + 1} {' '.join(map(str, box))}\n" for n, box in enumerate(boxes))
    root = write_ucf(tmp_path, {"A/v": 1}, labels=lambda *_: rows)
    clips = ClipDataset.ucf24(root, clip_length=1, size=8)
    counts = set()
    for index in boresight.UniformSampler([0], 200):
        _, (left, top, width, height), mirrored, _ = clips._native.describe_draw(index.seed, 64, 48)
        moved = ((boxes - [left, top] * 2) / ([width, height] * 2)).clip(0, 0.999)
        kept = ((moved[:, 2:] - moved[:, :2]) * [64, 48] >= 1).all(axis=1)
        if mirrored:
            moved[:, [0, 2]] = 1 - moved[:, [2, 0]]
        target = clips[index][2]
        assert np.array_equal(target["boxes"], moved[kept].astype(np.float32))
        assert target["labels"].tolist() == np.flatnonzero(kept).tolist()
        counts.add(kept.sum())
    assert len(counts) > 1

    frame_id, _, target = ClipDataset.ucf24(root, "test", size=8)[0]
    assert (frame_id, target["width"], target["height"]) == ("A_v_00001", 64, 48)
    assert np.array_equal(target["boxes"], (boxes / [64, 48, 64, 48]).astype(np.float32))


def test_boxes_stay_on_their_pixels(tmp_path):
    image = flat(0, (64, 48))
    image.paste((255, 255, 255), (16, 14, 34, 30))
    root = write_ucf(tmp_path, {"A/v": 1}, lambda _: image, lambda *_: "1 16 14 34 30", "png")
    clips = ClipDataset.jhmdb(root, clip_length=1, size=256, exposure=1)
    for index in boresight.UniformSampler([0], 20):
        _, clip, target = clips[index]
        ys, xs = np.nonzero(clip[0, 0] > 127)
        lit = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
        np.testing.assert_allclose(target["boxes"][0] * 256, lit, atol=0.75)


def test_draws_cover_their_ranges_and_each_can_be_turned_off(tmp_path):
    root = write_ucf(tmp_path, {"A/v": 2})
    native = ClipDataset.ucf24(root, hue=0.2, saturation=2)._native
    _, crops, mirrored, colors = zip(
        *(native.describe_draw(s, 64, 48) for s in range(3000)), strict=True
    )
    left, top, width, height = np.transpose(crops)
    assert set(left) == set(64 - left - width) == set(range(-12, 13))
    assert set(top) == set(48 - top - height) == set(range(-9, 10))
    assert np.mean(mirrored) == pytest.approx(0.5, abs=0.03)
    spread = np.quantile(colors, [0, 0.5, 1], axis=0).T
    np.testing.assert_allclose(spread, [[-0.2, 0, 0.2], [0.5, 1, 2], [1 / 1.5, 1, 1.5]], atol=0.04)

    plain = ClipDataset.ucf24(root, "test", size=20)[1][1]
    assert np.array_equal(ClipDataset.ucf24(root, size=20, **STILL)[1][1], plain)
    assert np.array_equal(
        ClipDataset.ucf24(root, size=20, augment=False, dtype="uint8")[1][1], plain
    )


def test_a_clip_ends_at_its_key_frame_and_heeds_the_sampling_rate_in_training(tmp_path):
    root = write_ucf(tmp_path, {"A/v": 20}, flat, kind="png")
    (root / "rgb-images/A/v/.DS_Store").touch()
    options = {"clip_length": 4, "sampling_rate": 3, "size": 4, **STILL}
    for split in ("train", "test"):
        clips = ClipDataset.jhmdb(root, split, **options)
        assert [levels(clips[i][1]) for i in (4, -1)] == [[1, 1, 2, 5], [11, 14, 17, 20]]
    clips = ClipDataset.jhmdb(root, random_stride=True, **options)
    assert {tuple(levels(clips[19][1])) for _ in range(60)} == {(11, 14, 17, 20), (2, 8, 14, 20)}
    assert len(list(clips)) == 20


def test_empty_label_files_all_frames_and_the_class_count(tmp_path):
    def labels(video, frame):
        return {2: "\ufeff2  1 2\t30 20\r\n\r\n", 3: ""}.get(frame)

    root = write_ucf(tmp_path, {"A/v": 4, "B/v": 3, "C/v": 1}, labels=labels)
    clips = ClipDataset.ucf24(root, size=4)
    assert clips.frame_ids == ["A_v_00002", "A_v_00003", "B_v_00002", "B_v_00003"]
    assert (clips[1][2]["boxes"].shape, clips[1][2]["labels"].shape) == ((0, 4), (0,))
    assert (clips.num_classes, ClipDataset.ucf24(root, num_classes=24).num_classes) == (3, 24)
    every = ClipDataset.ucf24(root, "test", size=4, all_frames=True)
    assert [target["labels"].tolist() for _, _, target in every] == [[], [1], [], [], [], [1], []]


def test_ava_key_frames_and_labels(ava):
    assert ClipDataset.ava(ava).frame_ids == ["-b,0908", "a,0902", "a,0904"]
    assert len(ClipDataset.ava(ava, "val", all_frames=True)) == 3
    clips = ClipDataset.ava(ava, "val", clip_length=3, sampling_rate=2, size=4)
    assert (clips.frame_ids, clips.num_classes) == (["-b,0908", "a,0904"], 80)
    _, clip, target = clips[1]
    assert levels(clip) == [116, 118, 120]
    np.testing.assert_allclose(target["boxes"], [[0.1, 0.2, 0.5, 0.75], [0.6, 0.1, 0.9, 0.5]])
    assert target["labels"].shape == (2, 80)
    assert np.argwhere(target["labels"]).tolist() == [[0, 11], [0, 79]]  # The empty one is no 80.


def test_an_ava_clip_never_wraps_to_the_last_frame(ava):
    clips = ClipDataset.ava(ava, clip_length=64, size=4, augment=False)
    assert levels(clips[1][1]) == [1] * 4 + list(range(1, 61))


def test_boxes_without_area_are_reported(tmp_path):
    write_ucf(tmp_path, {"A/v": 2}, labels=lambda *_: "1 30 20 10 10")
    with pytest.warns(UserWarning, match='2 boxes without area, first in the frame "A_v_00001"'):
        ClipDataset.ucf24(tmp_path)


def test_an_ava_video_that_ends_early_is_reported(tmp_path):
    write_ava(tmp_path, "a,0902,0,0,1,1,1,0", videos=["a"], frames=9)
    with pytest.warns(UserWarning, match='ends before 1 key frame, such as "a,0902"'):
        clips = ClipDataset.ava(tmp_path)
    with pytest.raises(boresight.InvalidInput, match=r"a_000009\.png: the video ends with this"):
        clips[0]


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("labels/A/v/00001.txt", "\n1 2 3 4", "line 2: the row has 4 fields"),
        ("labels/A/v/00001.txt", "0 1 2 3 4", "line 1: the class is 0"),
        ("labels/A/v/00001.txt", "1 1 nan 3 4", "line 1: y1"),
        ("trainlist.txt", "A/v", "line 1: found .* such as labels/CLASS"),
        ("trainlist.txt", "", "empty"),
        ("frame_lists/train.csv", "a 0 a/1.png", "line 1: the row has 3 fields"),
        ("annotations/ava_v2.2/ava_train_v2.2.csv", "z,902,0,0,1,1,1,0", 'line 1: the video "z"'),
        ("annotations/ava_v2.2/ava_train_v2.2.csv", "a,12,0,0,1,1,1,0", "timestamp is 12"),
        ("annotations/ava_v2.2/ava_train_v2.2.csv", "a,902,0,0,90,70,1,0", "fractions"),
        ("annotations/ava_v2.2/ava_train_v2.2.csv", "a,902,0,0,1", "the row has 5 fields"),
    ],
)
def test_a_bad_annotation_names_its_file_and_line(tmp_path, path, text, message):
    write_ava(write_ucf(tmp_path, {"A/v": 1}), "a,0902,0,0,1,1,1,0", videos=["a"], frames=1)
    write(tmp_path / path, text)
    with pytest.raises(boresight.InvalidInput, match=f"{path}: .*{message}"):
        ClipDataset("ava" if path.endswith("csv") else "ucf24", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "kinetics"}, "Choose from: ava, jhmdb, ucf24"),
        ({"split": "dev"}, "Choose from: train, test, val"),
        ({"len_clip": 8}, "Choose from: clip_length"),
        ({"clip_length": 0}, "clip_length is 0"),
        ({"clip_length": "8"}, "such as 16"),
        ({"jitter": 0.5}, "jitter is 0.5"),
        ({"saturation": float("nan")}, "saturation is nan"),
        ({"size": (1, 2, 3)}, "size cannot be"),
        ({"dtype": np.float64}, "float32 or uint8"),
    ],
)
def test_a_bad_option_is_named(tmp_path, arguments, message):
    with pytest.raises(boresight.InvalidInput, match=message):
        ClipDataset(**{"name": "ucf24", "root": tmp_path} | arguments)


def test_frames_that_are_missing_or_of_another_size_are_named(tmp_path):
    clips = ClipDataset.ucf24(write_ucf(tmp_path, {"A/v": 4}), clip_length=2, size=4)
    flat(0).save(tmp_path / "rgb-images/A/v/00001.jpg")
    (tmp_path / "rgb-images/A/v/00004.jpg").unlink()
    with pytest.raises(boresight.InvalidInput, match=r"00001\.jpg: the frame is 32 x 24"):
        clips[1]
    with pytest.raises(FileNotFoundError, match=r"00004\.jpg"):
        clips[3]


def test_the_loader_and_eval_accept_the_same_files(tmp_path):
    rows = "a,902.5,0.1,0.2,0.5,0.75,1,anna\na,0903,0.1,0.2,0.5,0.75\na,0903,0.6,0.1,0.9,0.5,,1\n"
    write_ava(tmp_path, rows, videos=["a"], frames=91)
    clips = ClipDataset.ava(tmp_path, clip_length=1, size=4, augment=False)
    assert clips.frame_ids == ["a,0902.5", "a,0903"]
    assert (levels(clips[0][1]), clips[1][2]["labels"].sum(axis=1).tolist()) == ([75], [0, 0])
    file = tmp_path / "annotations/ava_v2.2/ava_train_v2.2.csv"
    for evaluator in (clips.evaluator("ava"), boresight.Evaluator(file, protocol="ava")):
        evaluator.add("a,902.5", boxes_xyxy=[[0.1, 0.2, 0.5, 0.75]], scores=[1], category_ids=[1])
        assert evaluator.compute(missing="empty")["mAP"] == 1

    write_ucf(tmp_path, {"A/v": 1}, labels=lambda *_: "1 8 6 24 18\n1 30 6 44 18 difficult")
    clips = ClipDataset.ucf24(tmp_path, "test", size=4)
    assert len(clips[0][2]["boxes"]) == 2
    found = {"boxes_xyxy": [[8, 6, 24, 18]], "scores": [1], "category_ids": [1]}
    evaluators = clips.evaluator(), boresight.Evaluator(tmp_path / "labels", protocol="frames")
    for evaluator in evaluators:
        evaluator.add("A_v_00001", **found)
    assert evaluators[0].compute().metrics == evaluators[1].compute().metrics
