"""Datasets and predictions as tools lay them out: splits, lists, placeholders and extra columns."""

import gzip
import json
import os
import shutil
import threading

import numpy as np
import pytest
from support import cli_json
from three_formats import NAMES, SIZE, Dataset, save

import boresight

STRAY = "0 .5 .5 .1 .1\n"


@pytest.fixture
def data(tmp_path):
    return Dataset(tmp_path)


def test_a_root_without_a_description_gives_one_split(data):
    root, found = data.yolo_truth().parents[1], data.yolo("p", data.results)
    (root / "data.yaml").unlink()
    save(root / "labels/train2017/t.txt", STRAY)
    save(root / "images/train2017/t.jpg", (root / "images/val/c.JPG").read_bytes())
    data.check(root, found)
    data.check(root, found, split="valid")
    assert cli_json("convert", root, data.root / "t.json", "--split", "train")["records"] == 1
    with pytest.raises(boresight.InvalidInput, match='no split "test", only train2017, val'):
        boresight.evaluate(root, found, split="test")
    with pytest.raises(boresight.InvalidInput, match='no folder or list for the split "dev"'):
        boresight.evaluate(root / "labels/val", found, split="dev")


def test_a_description_under_any_name(data):
    root = data.yolo_truth().parents[1]
    (root / "data.yaml").rename(root / "nuts.yaml")
    save(root / "hyperparameters.yaml", "lr: [")
    assert set(data.check(root, data.yolo("p", data.results)).per_class) == set(NAMES.values())


def test_voc_splits_by_list_and_by_folder(data):
    found = data.voc("found", data.results)
    folder = data.voc("voc/Annotations/batch 1", data.truth["annotations"])
    shutil.copy(folder / "c.xml", folder.parent / "extra.xml")
    listed = save(data.root / "voc/ImageSets/Main/val.txt", "\n".join(data.stems.values()))
    data.check(data.root / "voc", found, split="val")
    assert boresight.evaluate(data.root / "voc", found)["AP"] < data.expected[0]
    save(listed, "c\ngone\n")
    with pytest.raises(boresight.InvalidInput, match=r"val.txt: line 2: there is no gone.xml"):
        boresight.evaluate(data.root / "voc", found, split="val")

    data.voc("export/valid", data.truth["annotations"])
    save(data.root / "export/train/t.xml", (folder / "c.xml").read_bytes())
    save(data.root / "export/README.dataset.txt", "Nuts and bolts")
    data.check(data.root / "export", found)


def test_cvat_exports(data):
    root, found = data.yolo_truth().parents[1], data.yolo("p", data.results)
    pictures = shutil.copytree(root / "images/val", data.root / "pictures")

    darknet = data.root / "darknet"
    shutil.copytree(root / "labels/val", darknet / "obj_train_data")
    shutil.copytree(pictures, darknet / "obj_train_data", dirs_exist_ok=True)
    save(darknet / "obj.names", "\n".join(NAMES.values()))
    stems = data.stems.values()
    save(darknet / "train.txt", "".join(f"data/obj_train_data/{s}.JPG\n" for s in stems))
    data.check(darknet, found)
    save(darknet / "obj_train_data/unlisted.txt", STRAY)
    data.check(darknet, found, split="train")

    save(root / "data.yaml", f"train: train.txt\nnames: {json.dumps(list(NAMES.values()))}")
    save(root / "train.txt", "".join(f"data/images/val/{s}.JPG\n" for s in stems))
    data.check(root / "data.yaml", found)
    shutil.rmtree(root / "images")
    data.check(root, found, image_dir=pictures)


def test_files_named_as_gzip(data):
    def packed(rows):
        return gzip.compress("\n".join(map(" ".join, rows)).encode())

    root = data.yolo_truth(style=packed, suffix=".txt.gz").parents[1]
    description = save(root / "data.yaml.gz", gzip.compress((root / "data.yaml").read_bytes()))
    (root / "data.yaml").unlink()
    found = data.voc("v", data.results, lambda text: gzip.compress(text.encode()), ".xml.GZ")
    data.check(description, found)
    data.check(root, data.yolo("p", data.results, packed, ".txt.gz"))


def test_an_empty_first_category_is_not_taken_for_a_class(data):
    data.truth["categories"].insert(0, {"id": 0, "name": NAMES[3]})
    gt, found = save(data.gt, json.dumps(data.truth)), data.yolo("p", data.results)
    assert "off by one: pass `names`" in boresight.evaluate(gt, found).warnings[0]
    data.check(gt, found, names=save(data.root / "list", "\n".join(NAMES.values())))
    named = [r | {"category_id": NAMES[r["category_id"]]} for r in data.results]
    data.check(gt, save(data.dt, json.dumps(named)), result_classes="name")


def test_a_shared_name_means_the_category_that_has_objects(data):
    data.truth["categories"] += [{"id": 90, "name": NAMES[3]}, {"id": 91, "name": NAMES[3]}]
    data.truth["categories"] += [{"id": 92, "name": "unseen"}, {"id": 93, "name": "unseen"}]
    named = [r | {"category_id": NAMES[r["category_id"]]} for r in data.results]
    forms = [
        (save(data.dt, json.dumps(named)), {"result_classes": "name"}),
        (data.voc("found", data.results), {}),
    ]
    for found, settings in forms:
        data.check(save(data.gt, json.dumps(data.truth)), found, **settings)
    data.truth["annotations"][0]["category_id"] = 91
    for found, settings in forms:
        with pytest.raises(boresight.InvalidInput, match=NAMES[3]):
            boresight.evaluate(save(data.gt, json.dumps(data.truth)), found, **settings)


def test_yolo_classes_that_are_ids(data):
    def with_ids(rows):
        return "\n".join(" ".join([str(list(NAMES)[int(r[0])]), *r[1:]]) for r in rows)

    found = data.yolo("p", data.results, with_ids)
    assert 'result_classes="id"' in boresight.evaluate(data.gt, found).warnings[0]
    data.check(data.gt, found, result_classes="id")


def test_flags_that_say_what_yolo_is_anyway(data):
    found = data.yolo("p", data.results)
    data.check(data.gt, found, normalised=True, result_boxes="cxcywh")
    with pytest.raises(boresight.InvalidInput, match="leave out `result_boxes`"):
        boresight.evaluate(data.gt, found, result_boxes="xyxy")


def test_track_numbers_and_empty_masks(data):
    def tracked(rows):
        return "1 0.25\n" + "".join(" ".join([*r, str(i)]) + "\n" for i, r in enumerate(rows, 1))

    (warning,) = data.check(data.gt, data.yolo("p", data.results, tracked)).warnings
    assert "no shape in 4 rows" in warning


def test_characters_as_class_names(data):
    names = save(data.root / "list", '#\r\n"\r\n')
    scores = data.check(data.yolo_truth(), data.yolo("p", data.results), names=names)
    assert list(scores.per_class) == ["#", '"']


@pytest.mark.parametrize("numbers", [2, 3])
def test_the_boxes_of_poses(data, numbers):
    def pose(record):
        corner, size = np.reshape(record["bbox"], (2, 2))
        return [*(corner + size / 2) / SIZE, *size / SIZE, *[0.5, 0.25, 1][:numbers] * 5]

    labels, found = data.yolo_truth(shape=pose), data.yolo("p", data.results, shape=pose)
    with (data.root / "set/data.yaml").open("a") as yaml:
        yaml.write(f"kpt_shape: [5, {numbers}]\n")
    data.check(labels, found)
    data.check(labels, found, names=save(data.root / "list", "\n".join(NAMES.values())))
    assert "kpt_shape" in boresight.evaluate(data.gt, found).warnings[0]
    data.check(data.gt, found, names=data.root / "set/data.yaml")


def test_a_stale_filename_in_xml_does_not_outlive_conversion(data):
    def stale(text):
        return text.replace("<size>", "<filename>c.png</filename><size>")

    gt = data.root / "converted.json"
    cli_json("convert", data.voc("v", data.truth["annotations"], stale), gt)
    data.check(gt, data.voc("found", data.results))


def test_wrapped_results_that_number_images_otherwise(data):
    wrapped = {"annotations": data.results, "images": [{"id": 1, "file_name": "c.jpg"}]}
    (warning,) = data.check(data.gt, save(data.dt, json.dumps(wrapped))).warnings
    assert 'image 1 is the file "c.jpg", but "val/000001.jpg"' in warning


def test_converting_a_pipe(data):
    pipe, out = data.root / "pipe", data.root / "out.json"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[data.dt.read_bytes()], daemon=True).start()
    cli_json("convert", pipe, out)
    data.check(data.gt, out)


def test_results_for_several_splits_and_a_split_in_several_folders(data):
    root = data.yolo_truth().parents[1]
    (root / "data.yaml").unlink()
    for tree in ("images", "labels"):
        (root / tree / "val").rename(root / tree / "test_1")
        (root / tree / "test_2").mkdir()
        for file in (root / tree / "test_1").glob("c.*"):
            file.rename(root / tree / "test_2" / file.name)
    found = data.yolo("p/test", data.results)
    data.check(root, found)
    save(data.root / "p/val/other.txt", "0 .5 .5 .1 .1 .9")
    data.check(root, found.parent, split="test")
