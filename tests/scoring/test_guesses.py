"""Nothing about a dataset is guessed in silence: classes, images, layouts, rows and shapes."""

import gzip
import json
import os
import shutil
import tarfile
import unicodedata

import numpy as np
import pytest
from PIL import Image
from support import cli, cli_json, shared
from three_formats import NAMES, SIZE, Dataset, save

import boresight


@pytest.fixture
def data(tmp_path):
    return Dataset(tmp_path)


def as_ultralytics(data, first=1):
    """Its predictions.json: ids from file names, and classes from 1."""
    stems = data.stems | {1: 1}
    records = [
        record
        | {
            "image_id": stems[record["image_id"]],
            "file_name": data.stems[record["image_id"]] + ".JPG",
            "category_id": list(NAMES).index(record["category_id"]) + first,
        }
        for record in data.results
    ]
    return save(data.root / "predictions.json", json.dumps(records))


def one_warning(scores):
    (warning,) = scores.warnings
    return warning


@pytest.mark.parametrize("unseen", ["", "  2: unseen\n"])
def test_classes_from_one_whether_or_not_the_last_occurs(data, unseen):
    root = data.yolo_truth().parents[1]
    with (root / "data.yaml").open("a") as yaml:
        yaml.write(unseen)
    assert "count from 1, and are read so" in one_warning(data.check(root, as_ultralytics(data)))
    assert not data.check(root, as_ultralytics(data), result_classes="index1").warnings
    assert not data.check(root, as_ultralytics(data, first=0)).warnings

    def from_one(rows):
        return "\n".join(" ".join([str(int(row[0]) + 1), *row[1:]]) for row in rows)

    labels = data.yolo("set/runs/labels", data.results, from_one)
    assert "count from 1" in one_warning(data.check(root, labels))
    assert not data.check(root, labels, result_classes="index1").warnings


def test_classes_that_may_count_from_one_stay_with_a_warning(data):
    root = data.yolo_truth().parents[1]
    stray = [{"image_id": "c", "category_id": 1, "bbox": [400, 200, 9, 9], "score": 0.5}]
    warning = boresight.evaluate(root, save(data.dt, json.dumps(stray))).warnings[0]
    assert "taken as they are" in warning
    assert 'result_classes="index1"' in warning


def test_classes_from_zero_against_voc(data):
    voc, names = data.voc("v", data.truth["annotations"]), ",".join(NAMES.values())
    assert "count from 0" in one_warning(data.check(voc, as_ultralytics(data, 0), names=names))
    assert not data.check(voc, as_ultralytics(data), names=list(NAMES.values())).warnings


def test_ids_of_coco_against_its_yolo_copy(tmp_path):
    save(tmp_path / "data.yaml", "val: images\nnc: 80")
    save(tmp_path / "labels/a.txt", "0 .1 .1 .2 .2\n11 .5 .5 .2 .2\n79 .9 .9 .2 .2")
    (tmp_path / "images").mkdir()
    Image.new("RGB", (100, 100)).save(tmp_path / "images/a.png")
    found = [
        {"image_id": "a", "category_id": category, "bbox": [at, at, 20, 20], "score": at / 100}
        for category, at in [(1, 0), (13, 40), (90, 80)]
    ]
    scores = boresight.evaluate(tmp_path / "data.yaml", save(tmp_path / "d", json.dumps(found)))
    assert scores["AP"] == pytest.approx(1)
    assert "COCO's ids" in one_warning(scores)


@pytest.mark.parametrize("arrays", [False, True])
def test_shifted_ids_between_coco_files_keep_their_official_score(data, arrays):
    for record in data.truth["annotations"] + data.truth["categories"]:
        key = "category_id" if "bbox" in record else "id"
        record[key] = list(NAMES).index(record[key])
    data.truth["categories"].append({"id": 2, "name": "unseen"})
    gt = save(data.gt, json.dumps(data.truth))
    shifted = [r | {"category_id": list(NAMES).index(r["category_id"]) + 1} for r in data.results]
    found = save(data.dt, json.dumps(shifted))
    if arrays:
        found = boresight.Detections()
        for r in shifted:
            row = {"boxes_xywh": [r["bbox"]], "category_ids": [r["category_id"]]}
            found.add(r["image_id"], scores=[r["score"]], **row)
    scores = boresight.evaluate(gt, found)
    assert scores["AP"] < 0.1
    assert 'result_classes="index1"' in scores.warnings[0]
    assert not data.check(gt, found, result_classes="index1").warnings


def test_ultralytics_results_find_their_images_in_coco_ground_truth(data):
    found = as_ultralytics(data)
    scores = data.check(data.gt, found, result_classes="index1")
    assert "paired by file name" in scores.notes[0]
    data.check(data.gt, boresight.Detections.read(found), result_classes="index1")


def test_classes_from_one_on_real_annotations(tmp_path):
    photographs = shared("data/val2017-images")
    truth = boresight.GroundTruth.read(photographs / "gt.json")
    index = {category: i for i, category in enumerate(truth.categories)}
    rng, records = np.random.default_rng(12), []
    for image in truth.images:
        one, size = truth[image["id"]], np.array([image["width"], image["height"]] * 2)
        picture = tmp_path / "images" / image["file_name"]
        picture.parent.mkdir(exist_ok=True)
        picture.symlink_to(photographs / "images" / image["file_name"])
        rows = ""
        for box, category in zip(one.boxes_xywh, one.category_ids, strict=True):
            centred = (box + np.r_[box[2:] / 2, 0, 0]) / size
            rows += f"{index[category]} {' '.join(map(str, centred))}\n"
            found = {"bbox": list(box + rng.normal(0, 2, 4)), "score": rng.random()}
            records.append(found | {"image_id": image["id"], "category_id": index[category] + 1})
        save(tmp_path / "labels" / f"{picture.stem}.txt", rows)
    yaml = save(tmp_path / "data.yaml", "val: images\nnc: 81")
    found = save(tmp_path / "predictions.json", json.dumps(records))
    told = boresight.evaluate(yaml, found, result_classes="index1")["AP"]
    assert boresight.evaluate(yaml, found)["AP"] == told > 0.5


@pytest.mark.parametrize("truth", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("results", ["yolo", "voc"])
def test_equal_names_in_mirrored_subfolders(data, truth, results):
    data.stems = {1: "v1/0001", 2: "v2/0001", 3: "v1/0002", 4: "v2/deeper/0001"}
    for image in data.truth["images"]:
        image["file_name"] = "frames\\" + data.stems[image["id"]].replace("/", "\\") + ".jpg"
    save(data.gt, json.dumps(data.truth))
    gt = {"coco": lambda: data.gt, "yolo": data.yolo_truth}.get(
        truth, lambda: data.voc("v", data.truth["annotations"])
    )()
    found = getattr(data, results)("found", data.results)
    data.check(gt, found, names=list(NAMES.values()))
    (next((found / "v1").glob("0001.*"))).rename(found / f"0001{next(found.glob('v2/*.*')).suffix}")
    with pytest.raises(boresight.InvalidInput, match='"0001" fits more than one name'):
        boresight.evaluate(gt, found)


def test_two_files_of_results_for_one_image_are_refused(data):
    found = data.yolo("p", data.results)
    shutil.copy(found / "000001.txt", found / "1.txt")
    with pytest.raises(boresight.InvalidInput, match="both fit image 1"):
        boresight.evaluate(data.gt, found)


def test_results_named_by_id_alone(data):
    data.stems = {1: "1", 2: "2", 3: "3", 4: "4"}
    data.check(data.gt, data.yolo("p", data.results))


def test_decomposed_accents(data):
    data.stems[3] = "café"
    data.truth["images"][2]["file_name"] = "café.jpg"
    labels = data.yolo_truth()
    data.stems[3] = unicodedata.normalize("NFD", "café")
    (labels / "café.txt").rename(labels / f"{data.stems[3]}.txt")
    found = data.yolo("p", data.results)
    names = unicodedata.normalize("NFD", ",".join(NAMES.values()))
    assert not data.check(labels, found).warnings
    assert not data.check(save(data.gt, json.dumps(data.truth)), found, names=names).warnings


def test_names_that_are_not_utf8_stay_distinct(data):
    data.stems |= {2: os.fsdecode(b"\xe9"), 3: os.fsdecode(b"\xe8")}
    labels, found = data.yolo_truth(), data.yolo("p", data.results)
    assert "not UTF-8" in data.check(labels, found).warnings[0]
    assert {"%E8", "%E9"} < set(boresight.GroundTruth.read(labels).image_ids)


@pytest.mark.parametrize(
    ("stated", "picture", "used"),
    [((256, 512), SIZE, "picture's"), ((64, 32), SIZE, "picture's"), (SIZE, SIZE // 2, "stated")],
)
def test_a_stated_size_that_is_not_the_pictures(data, stated, picture, used):
    def restate(text):
        return text.replace("512</w", f"{stated[0]}</w").replace("256</h", f"{stated[1]}</h")

    root = data.voc("voc/Annotations", data.truth["annotations"], restate).parent
    (root / "JPEGImages").mkdir()
    for stem in data.stems.values():
        Image.new("RGB", tuple(picture)).save(root / "JPEGImages" / f"{stem}.jpg")
    scores = data.check(root, data.yolo("p", data.results), names=list(NAMES.values()))
    assert f"the {used} size is used. 4 images differ" in one_warning(scores)


def test_darknet_data_file_and_lists(data):
    root, found = data.yolo_truth().parents[1], data.yolo("p", data.results)
    darknet = shutil.copytree(root / "images/val", data.root / "darknet/data/obj").parent
    shutil.copytree(root / "labels/val", darknet / "obj", dirs_exist_ok=True)
    shutil.copy(darknet / "obj/c.JPG", darknet / "obj/t.JPG")
    save(darknet / "obj/t.txt", "0 .5 .5 .1 .1")
    save(darknet / "my.names", "\n".join(NAMES.values()))
    save(darknet / "a.txt", "data/obj/t.JPG")
    save(darknet / "b.txt", "".join(f"C:\\x\\data\\obj\\{s}.JPG\r\n" for s in data.stems.values()))
    text = "classes = 2\ntrain  = data/a.txt\nvalid = data/b.txt\nnames = data/my.names\nbackup=b/"
    for truth in (save(darknet / "obj.data", text), darknet):
        scores = data.check(truth, found)
        assert set(scores.per_class) == set(NAMES.values())
        assert "the split valid is read, out of train, valid" in scores.notes[0]
        assert boresight.GroundTruth.read(truth, split="train").image_ids == ["t"]
    data.check(darknet / "b.txt", found)


@pytest.mark.parametrize(
    "paths",
    [
        "path: data/set\nval: images/val",
        "path: D:\\work\\set\nvalid: images\\val",
        "val: /content/drive/set/images/val",
        "path: ../set\nvalidation: [images/val]\ntrain: elsewhere",
    ],
)
def test_paths_in_a_description(data, paths, monkeypatch):
    found = data.yolo("p", data.results)
    (data.root / "data").mkdir()
    data.yolo_truth().parents[1].rename(data.root / "data/set")
    folder = "configs" if "data/set" in paths else "data/set" if "../" in paths else "data"
    yaml = save(data.root / folder / "mine.yaml", paths + "\nnc: 2")
    monkeypatch.chdir(data.root)
    assert not data.check(yaml, found).warnings


def test_coco_downloads_and_exports_as_folders(data):
    other = json.dumps(data.truth | {"annotations": []})
    for name in ("instances_train2017", "person_keypoints_val2017", "captions_val2017"):
        save(data.root / f"coco/annotations/{name}.json", other)
    save(data.root / "coco/annotations/instances_val2017.json", data.gt.read_bytes())
    assert "instances_val2017.json is read" in data.check(data.root / "coco", data.dt).notes[1]
    save(data.root / "export/train/_annotations.coco.json", data.gt.read_bytes())
    save(data.root / "export/valid/_annotations.coco.json", other)
    save(data.root / "export/README.roboflow.txt", "Exported")
    save(data.root / "run/predictions.json", data.dt.read_bytes())
    data.check(data.root / "export", data.root / "run", split="train")


def test_decisions_are_printed_once_and_are_in_the_json(data):
    root, found = data.yolo_truth().parents[1], data.yolo("p", data.results)
    save(root / "data.yaml", "train: images/val\nval: images/val\nnc: 2")
    save(root / "images/val/Thumbs.db", "junk")
    done = cli("eval", root, found, "--json")
    split, unused = json.loads(done.stdout)["notes"]
    assert "the split val is read, out of train, val. --split" in split
    assert "Thumbs.db" in unused
    assert done.stderr == f"note: {split}\nnote: {unused}\n"
    assert "notes" not in cli_json("eval", data.gt, data.dt)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archives_are_named(data, kind):
    archive = shutil.make_archive(data.root / "packed", kind, data.yolo_truth())
    assert kind == "zip" or tarfile.is_tarfile(archive)
    for arguments, settings in [
        ((archive, data.dt), {"protocol": "ava"}),
        ((data.gt, archive), {}),
    ]:
        with pytest.raises(boresight.InvalidInput, match=r"packed.* archive; unpack it"):
            boresight.evaluate(*arguments, **settings)


def test_text_after_gzip_is_not_lost(data):
    found = data.yolo("p", data.results)
    save(found / "c.txt", gzip.compress(b"0 .5 .5 .1 .1 .9\n") + b"0 .2 .2 .1 .1 .8\n")
    with pytest.raises(boresight.InvalidInput, match=r"c\.txt: the gzip data is damaged"):
        boresight.evaluate(data.gt, found)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "GB18030"])
def test_xml_in_the_encoding_that_it_declares(data, encoding):
    def declared(text):
        return f'<?xml version="1.0" encoding="{encoding}"?>\n{text}'.encode(encoding)

    assert not data.check(data.gt, data.voc("v", data.results, declared)).warnings
    with pytest.raises(boresight.InvalidInput, match=r"\.xml: line 3: this is not UTF-8"):
        boresight.evaluate(data.gt, data.voc("w", data.results, lambda t: t.encode(encoding)))


def test_tracks_are_read_from_yolo_rows(data):
    def rows_of(text, **settings):
        save(data.root / "p/c.txt", text)
        return boresight.Detections.read(data.root / "p", data.gt, **settings)[3]

    boxes = rows_of("0 .5 .5 .1 .1 .9 4\n0 .2 .2 .1 .1 .8")
    assert (boxes.scores.tolist(), boxes.track_ids.tolist()) == ([0.9, 0.8], [4, -1])
    outlines = rows_of("0 0 0 .5 0 .5 .5 .9 1\n0 0 0 .5 0 .5 1 .8")
    assert (outlines.scores.tolist(), outlines.track_ids.tolist()) == ([0.9, 0.8], [1, -1])
    assert outlines.masks == [[[0, 0, 256, 0, 256, 128]], [[0, 0, 256, 0, 256, 256]]]
    yaml = save(data.root / "poses.yaml", "nc: 2\nkpt_shape: [2, 3]")
    poses = rows_of("0 .5 .5 .1 .1 .5 .5 1 .25 .25 1 .9 7", names=yaml)
    assert (poses.scores.tolist(), poses.track_ids.tolist()) == ([0.9], [7])
    assert poses.keypoints.tolist() == [[[256, 128, 1], [128, 64, 1]]]

    save(data.yolo_truth() / "c.txt", "0 .5 .5 .1 .1 0\n0 .2 .2 .1 .1 5")
    assert boresight.GroundTruth.read(data.root / "set")["c"].track_ids.tolist() == [0, 5]


def test_a_row_that_is_commented_out_is_told(data):
    found = data.yolo("p", data.results)
    save(found / "c.txt", "# Saved by hand.\n#0 .5 .5 .1 .1 .9\n" + (found / "c.txt").read_text())
    assert "c.txt: line 2: it holds numbers" in one_warning(data.check(data.gt, found))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("0 .5 .5 -.1 .1", "negative"),
        ("0 .5 .5 0 .1", "empty"),
        ("0 1.2 .5 .1 .1", "outside the image"),
        ("1 .25 .25 .1 .1", "duplicate"),
    ],
)
def test_faults_in_ground_truth_name_the_file_and_the_line(data, row, words):
    labels = data.yolo_truth()
    save(labels / "c.txt", f"1 .25 .25 .1 .1\n0 .25 .25 .1 .1\n{row}\n")
    warning = one_warning(boresight.evaluate(labels, data.yolo("p", data.results)))
    assert "c.txt: line 3: " in warning
    assert words in warning


def test_a_listed_folder_without_labels_holds_backgrounds(data):
    root = data.yolo_truth().parents[1]
    (root / "images/empty").mkdir()
    shutil.copy(root / "images/val/c.JPG", root / "images/empty/sky.JPG")
    names = f"names: {list(NAMES.values())}"
    both = save(root / "both.yaml", f"val: [images/val, images/empty]\n{names}")
    scores = data.check(both, data.yolo("p", data.results))
    assert any("labels/empty does not exist" in note for note in scores.notes)
    assert len(boresight.GroundTruth.read(both).image_ids) == len(data.stems) + 1
