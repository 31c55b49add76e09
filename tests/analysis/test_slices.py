"""A slice is its images scored alone, whatever says which images those are."""

import json

import pandas as pd
import pytest
from analysis.test_protocols import PROTOCOLS, scored
from coco_reference import random_scene, reference, write_pair
from PIL import Image
from support import FIXTURES, cli, cli_json, shared

import boresight

WEATHER = ["rain", "sun", "rain", "fog", "sun", "rain", "sun", "fog"]


def subset(folder, truth, results, ids):
    """Files that hold only these images."""
    folder.mkdir(exist_ok=True)
    own = truth | {
        "images": [image for image in truth["images"] if image["id"] in ids],
        "annotations": [one for one in truth["annotations"] if one["image_id"] in ids],
    }
    return write_pair(folder, own, [one for one in results if one["image_id"] in ids])


def scene(seed=0):
    truth, results = random_scene(seed)
    for i, one in enumerate(truth["annotations"][::2]):  # So that there are hits.
        shapes = {key: one[key] for key in results[0] if key != "score"}
        results.append(results[0] | shapes | {"score": i % 7 / 7})
    groups = {}
    for image, weather in zip(truth["images"], WEATHER, strict=True):
        image.update(weather=weather, file_name=f"{weather}/shot_{image['id']}.jpg")
        groups.setdefault(weather, []).append(image["id"])
    return truth, results, groups


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"iou_type": "segm", "max_dets": [2, 5]},
        {"iou_type": "keypoints"},
        {"class_agnostic": True, "iou_thresholds": [0.3, 0.5]},
        {"protocol": "voc"},
        {"protocol": "ultralytics"},
    ],
    ids=str,
)
def test_a_slice_equals_its_own_files_bit_for_bit(tmp_path, seed, settings):
    truth, results, groups = scene(seed)
    files = write_pair(tmp_path, truth, results)
    result = boresight.slices(*files, by="weather", threads=1 + seed, **settings)
    assert list(result.slices) == ["fog", "rain", "sun"]
    for value, ids in groups.items():
        alone = boresight.evaluate(*subset(tmp_path / value, truth, results, ids), **settings)
        assert result.slices[value] == {"images": len(ids), "metrics": alone.metrics}


@pytest.mark.parametrize(
    ("folder", "results", "settings"),
    [("val2017-images", "dt.json", {}), ("lvis-val100", "dt-bbox.json", {"protocol": "lvis"})],
)
def test_real_slices_by_a_field_that_scoring_does_not_read(tmp_path, folder, results, settings):
    files = shared(f"data/{folder}/gt.json"), shared(f"data/{folder}/{results}")
    truth, found = (json.loads(path.read_text()) for path in files)
    slices = boresight.slices(*files, by="license", **settings).slices
    assert len(slices) > 4
    for value, own in slices.items():
        ids = [image["id"] for image in truth["images"] if image["license"] == int(value)]
        assert own["metrics"] == boresight.evaluate(*files, image_ids=ids, **settings).metrics
    if not settings:
        assert own["metrics"]["AP"] == reference(*subset(tmp_path, truth, found, ids))["stats"][0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_slices_with_intervals(protocol):
    whole, first = scored(protocol, range(10), 25), scored(protocol, range(6), 25)
    endings = [""] + [f",{i:04}" if "ava" in protocol else f"_{i:05}" for i in (1, 2, 3)]
    by = {f"u{i:02}{ending}": "ab"[i >= 6] for i in range(10) for ending in endings}
    alone = boresight.intervals(first, resamples=40)
    assert boresight.slices(whole, by=by).slices["a"]["metrics"] == alone.scores.metrics
    result = boresight.slices(whole, by=by, interval=True, resamples=40)
    assert result.slices["a"]["metrics"] == alone.scores.metrics
    assert result.slices["a"]["interval"] == alone.interval
    assert "too narrow in 2 slices" in result.warnings[-1]


def test_label_maps_slice_too():
    files = [FIXTURES / "segmentation/semantic" / name for name in ("truth", "prediction")]
    one, *others = sorted(path.stem for path in files[0].iterdir())
    result = boresight.slices(*files, by={one: "x"}, protocol="semantic")
    assert result.slices["(none)"]["images"] == len(others) and "There is no" in result.warnings[-1]
    alone = boresight.evaluate(*files, protocol="semantic", image_ids=[one])
    assert result.slices["x"]["metrics"] == alone.metrics


def test_eval_and_compare_add_slices(tmp_path):
    truth, results, groups = scene()
    files = write_pair(tmp_path, truth, results)
    (tmp_path / "b.json").write_text(json.dumps(results[::2]))
    printed = cli_json("eval", *files, "--by", "weather", "--interval", "--resamples", 50)
    assert (
        printed["slices"]
        == boresight.slices(*files, by="folder", interval=True, resamples=50).slices
    )
    assert printed["metrics"] == boresight.evaluate(*files).metrics
    assert "\n fog " in cli("eval", *files, "--by", "weather").stdout

    change = boresight.compare(*files, tmp_path / "b.json", by="weather", resamples=50)
    printed = cli_json("compare", *files, tmp_path / "b.json", "--by", "weather", "--resamples", 50)
    assert printed == json.loads(change.to_json()) and "rain (3 images)" in str(change)
    for weather, ids in groups.items():
        alone = boresight.compare(*files, tmp_path / "b.json", image_ids=ids, resamples=50)
        for key in ("a", "b", "difference", "interval", "verdict", "verdicts"):
            assert change.slices[weather][key] == getattr(alone, key)
        assert change.slices[weather]["metrics"] == alone.b
    assert any(one["a"] != one["b"] for one in change.slices.values())
    assert "add --by" in cli("eval", *files, "--attributes", files[0], status=2).stderr


def sizes(truth, by, attributes=None):
    slices = boresight.slices(truth, boresight.Detections(), by=by, attributes=attributes).slices
    return {value: own["images"] for value, own in slices.items()}


def listing(folder, images):
    path = folder / "gt.json"
    path.write_text(json.dumps({"annotations": [], "categories": [], "images": images}))
    return path


def test_fields_of_any_type_in_order_of_value(tmp_path):
    values = [10, 9, 9.0, "b", "a", True, None, ["x", "y"], 0.5]
    images = [{"id": i, "meta": {"v": value}} for i, value in enumerate(values)] + [{"id": "z"}]
    truth = listing(tmp_path, images)
    expected = {"0.5": 1, "9": 2, "10": 1, "a": 1, "b": 1, "true": 1, "x, y": 1, "(none)": 2}
    assert list(sizes(truth, "meta.v").items()) == list(expected.items())
    assert sizes(boresight.GroundTruth.read(truth), "meta.v") == expected
    assert sizes(truth, pd.Series({0: "a", 1: None, "z": "a"})) == {"a": 2, "(none)": 8}
    for by, message in [
        ("meta", "name a field inside it"),
        ("wether", 'one of "folder", "id", "meta"'),
        ({99: 1}, "no image has a value"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=message):
            sizes(truth, by)
    with pytest.raises(boresight.InvalidInput, match="at most 1000 slices"):
        sizes(listing(tmp_path, [{"id": i} for i in range(1001)]), "id")


@pytest.fixture
def three(tmp_path):
    names = ["cam1/a.jpg", "cam2/a.jpg", "cam2/#1.b.png"]
    return listing(tmp_path, [{"id": i + 1, "file_name": name} for i, name in enumerate(names)])


@pytest.mark.parametrize(
    "text",
    [
        'image_id,sky\n1,x|y; z\n2,"b,c"\n3,"b,c"\n4,other\n1,x|y; z\n',
        '\ufeffnote;File Name;sky\r\n;cam1\\a.jpg;"x|y; z"\r\n1,5;cam2/a.png;b,c\r\n;#1.b;b,c\r\n',
        'IMAGE_ID,SKY\n1,x|y; z\n2,"b,c"\n3,"b,c"\n',
        "photo\tsky\n/data/cam1/a.jpg\tx|y; z\ncam2/a.jpg\tb,c\ncam3/a.jpg\tother\n#1.b.png\tb,c",
        '{"1": {"sky": "x|y; z"}, "2": {"sky": "b,c"}, "3": {"id": 1, "sky": "b,c"}}',
        '[{"name": "cam1/a.jpg", "sky": "x|y; z"}, {"name": "cam2/a", "sky": "b,c"},'
        ' {"name": "#1.b.png", "sky": "b,c"}]',
        '{"info": {}, "images": [{"id": 1, "sky": "x|y; z"}, {"id": 2, "sky": "b,c"},'
        ' {"id": 3, "sky": "b,c"}]}',
    ],
)
def test_attributes_as_people_save_them(three, text):
    (path := three.with_name("attributes")).write_text(text, newline="")
    assert sizes(three, "sky", path) == {"b,c": 2, "x|y; z": 1}


def test_values_that_look_alike_are_joined_or_named(tmp_path):
    truth, results, _ = scene()
    files = write_pair(tmp_path, truth, results)
    ids = [image["id"] for image in truth["images"]]

    def sliced(*values):
        found = boresight.slices(*files, by=dict(zip(ids, values * 4, strict=True)))
        return list(found.slices), [text for text in found.warnings if "separate slices" in text]

    assert sliced("Z\u00fcrich", "Zu\u0308rich") == (["Z\u00fcrich"], [])
    assert sliced("1.5", "15") == (["1.5", "15"], [])
    for other in ("Light Rain", "light_rain", "light rain."):
        values, (warning,) = sliced("light rain", other)
        assert len(values) == 2 and f'"{other}"' in warning


def test_a_row_is_not_lent_to_a_namesake(three):
    (path := three.with_name("a.csv")).write_text("file_name,sky\ncam1/a.jpg,sun\n")
    assert sizes(three, "sky", path) == {"sun": 1, "(none)": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("image_id,ski\n1,a", 'no column "sky"; give `by` one of "image_id", "ski"'),
        ("image_id,sky,sky\n1,a,b", "line 1: two columns"),
        ("image_id,sky\n1,a\n1,b", '"1" has both "a" and "b"'),
        ("image_id,sky\n1,a,b", "line 2: the row has 3 fields"),
        ("image_id,sky\n8,a", "names none of the images"),
        ("file_name,sky\na.jpg,a", "several images"),
        ('[{"id": 1, "sky": "a"}, 3]', "an object"),
        ('{"1": "a"}', "a record of fields"),
    ],
)
def test_bad_attributes_are_refused(three, text, message):
    (path := three.with_name("a.csv")).write_text(text)
    with pytest.raises(boresight.InvalidInput, match=f"a.csv.*{message}"):
        sizes(three, "sky", path)


def test_yolo_folders_and_names_that_a_spreadsheet_made_numbers(tmp_path):
    for name in ("day/001", "day/002", "night/003"):
        for kind in ("images", "labels"):
            (tmp_path / kind / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / f"images/val/{name}.png")
        (tmp_path / f"labels/val/{name}.txt").write_text("0 .5 .5 .5 .5")
    (truth := tmp_path / "data.yaml").write_text("val: images/val\nnames: [cat]")
    assert sizes(truth, "folder") == {"day": 2, "night": 1}
    assert sizes(truth, "width") == {"8": 3}
    (tmp_path / "a.csv").write_text("image_id,sky\n1,a\n'002,b\n003,b\n")
    assert sizes(truth, "sky", tmp_path / "a.csv") == {"a": 1, "b": 2}


def test_tracking_by_video_is_each_sequence(tmp_path):
    files = [FIXTURES / "protocols/mot" / name for name in ("gt", "tracks")]
    result = boresight.slices(*files, by="video", protocol="mot")
    for name, metrics in result.scores.per_video.items():
        assert result.slices[name]["metrics"]["HOTA"] == pytest.approx(metrics["HOTA"], abs=1e-12)
    (tmp_path / "a.csv").write_text(f"video,sky\n{name},sun\n")
    by_file = boresight.slices(*files, by="sky", attributes=tmp_path / "a.csv", protocol="mot")
    assert by_file.slices["sun"] == result.slices[name]
