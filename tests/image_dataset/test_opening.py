"""Datasets as people have them, and what is said about their faults."""

import json
import pickle
import warnings

import numpy as np
import pytest
from image_dataset import painted
from PIL import Image
from support import cli

import boresight
from boresight import ImageDataset, InvalidInput


def edit(path, change):
    truth = json.loads(path.read_text())
    change(truth)
    path.write_text(json.dumps(truth))
    return path


def divided(folder, kind="bbox"):
    for split in ("train", "valid"):
        painted.write(folder / split, kind).rename(folder / split / "_annotations.coco.json")
    return folder


@pytest.mark.parametrize(
    ("form", "kind", "shapes"),
    [
        ("yolo", "bbox", "bbox"),
        ("yolo", "polygon", "segm"),
        ("yolo", "keypoints", "keypoints"),
        ("voc", "bbox", "bbox"),
    ],
)
def test_a_converted_dataset_gives_the_same_targets(tmp_path, form, kind, shapes):
    cli("convert", divided(tmp_path / "coco", kind), tmp_path / form, "--to", form)
    options = {"size": 128, "shapes": shapes, "scale": 0, "shift": 0, "mirror": 1}
    theirs, ours = (ImageDataset(tmp_path / name, "train", **options) for name in (form, "coco"))
    by_class = {
        theirs.class_names[t["labels"][0]]: t for _, _, t in map(theirs.__getitem__, range(12))
    }
    for _, _, target in map(ours.__getitem__, range(12)):
        other = by_class[ours.class_names[target["labels"][0]]]
        for name in target.keys() - {"labels"}:
            assert np.abs(np.float32(target[name]) - other[name]).mean() < 0.005, name


def test_one_coco_file_is_not_taken_for_two_splits_in_silence(tmp_path):
    file = divided(tmp_path) / "train" / "_annotations.coco.json"
    with warnings.catch_warnings(action="error"):
        assert len(ImageDataset(file, "train")) == 12
    with pytest.warns(UserWarning, match='has no splits, so all of it is read as "val"'):
        assert len(ImageDataset(file, "val")) == 12


def test_the_training_split_is_the_default_and_the_only_one_augmented(tmp_path, monkeypatch):
    monkeypatch.chdir(divided(tmp_path))
    assert "the file train/_annotations.coco.json is read" in ImageDataset(".").notes[0]
    assert ImageDataset(".").augment and ImageDataset("train/_annotations.coco.json").augment
    assert not ImageDataset("valid/_annotations.coco.json").augment
    assert ImageDataset("valid/_annotations.coco.json", mosaic=1).augment
    images = ImageDataset(".", "val", mosaic=1, size=32, image_ids=[103, 105])
    monkeypatch.chdir("/")
    assert [ids for ids, _, _ in boresight.Loader(images)] == [[103], [105]]
    with pytest.raises(InvalidInput, match="not augmented"):
        images.mosaic = 0
    with pytest.raises(InvalidInput, match="size cannot be changed"):
        images.size = 64


def test_a_split_that_lacks_a_class_has_the_same_labels(tmp_path):
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>6</xmax><ymax>6</ymax></bndbox>"
    for split, names in {"train": ["ant", "bee", "cat"], "val": ["cat"]}.items():
        (tmp_path / split).mkdir()
        objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in names)
        size = "<size><width>8</width><height>8</height></size>"
        (tmp_path / split / "a.xml").write_text(f"<annotation>{size}{objects}</annotation>")
        Image.new("RGB", (8, 8)).save(tmp_path / split / "a.png")
    val = ImageDataset(tmp_path, "val", size=8)
    image_id, _, target = val[0]
    assert val.class_names == ImageDataset(tmp_path, "train").class_names
    assert target["labels"].tolist() == [2]
    evaluator = val.evaluator()
    evaluator.add(**val.prediction(image_id, target, target["boxes"], [1], [2]))
    assert evaluator.compute()["AP"] == pytest.approx(1)
    with pytest.warns(UserWarning, match="same `names`"):
        ImageDataset(tmp_path / "val")
    assert ImageDataset(tmp_path / "val", names=val.class_names)[0][2]["labels"].tolist() == [2]


def test_cocos_download_gives_its_poses_when_they_are_asked_for(tmp_path):
    (tmp_path / "annotations").mkdir()
    for name, kind in [("instances", "bbox"), ("person_keypoints", "keypoints")]:
        path = painted.write(tmp_path / "train2017", kind)
        path.rename(tmp_path / f"annotations/{name}_train2017.json")
    assert ImageDataset(tmp_path, size=32, shapes="keypoints")[0][2]["keypoints"].shape == (1, 3, 3)


def test_dotas_folders_open_and_are_scored_by_its_protocol(tmp_path):
    for split, colour in [("train", "red"), ("val", "blue")]:
        for folder in ("images", "labelTxt"):
            (tmp_path / split / folder).mkdir(parents=True)
        Image.new("RGB", (300, 200), colour).save(tmp_path / split / "images/P1.png")
        (tmp_path / split / "labelTxt/P1.txt").write_text("50 50 100 60 90 110 40 100 ship 0")
    images = ImageDataset(tmp_path, "val", size=32, shapes="obb")
    image_id, image, target = images[0]
    evaluator, corners = images.evaluator(protocol="dota"), target["rotated_boxes"]
    evaluator.add(**images.prediction(image_id, target, None, [1], [0], rotated_boxes=corners))
    assert image[:, 16, 16].tolist() == [0, 0, 255]
    assert evaluator.compute()["mAP"] == pytest.approx(1)


def test_roboflows_empty_namesake_gets_no_label(tmp_path):
    path = edit(
        painted.write(tmp_path), lambda t: t["categories"].append({"id": 0, "name": "paint3"})
    )
    assert ImageDataset(path).category_ids == list(range(10, 46, 3))


def test_keypoints_are_not_mirrored_without_partners(tmp_path):
    path = painted.write(tmp_path, "keypoints")
    edit(path, lambda truth: [one.update(keypoints=["a", "b", "c"]) for one in truth["categories"]])
    options = {"shapes": "keypoints", "size": 32, "mirror": 1, "scale": 0, "shift": 0}
    with pytest.warns(UserWarning, match="no image is mirrored.*flip_idx"):
        unmirrored = ImageDataset(path, **options)[0][2]["keypoints"][0]
    mirrored = ImageDataset(path, flip_idx=[0, 2, 1], **options)[0][2]["keypoints"][0]
    assert unmirrored[1, 0] > 0.5 and mirrored[2, 0] == pytest.approx(1 - unmirrored[1, 0])
    for partners, fault in [([0, 1], "has 2 numbers"), ([1, 2, 3], "not the reverse")]:
        with pytest.raises(InvalidInput, match=fault):
            ImageDataset(path, flip_idx=partners, **options)


def test_a_bad_flip_idx_in_data_yaml_is_named_with_its_line(tmp_path):
    (tmp_path / "data.yaml").write_text("train: .\nnames: [a]\nkpt_shape: [2, 2]\nflip_idx: [2, 1]")
    (tmp_path / "a.txt").write_text("0 .5 .5 .5 .5 .4 .4 .6 .6")
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    with pytest.raises(InvalidInput, match=r"data\.yaml: line 4: flip_idx has 2"):
        ImageDataset(tmp_path / "data.yaml", shapes="keypoints")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mosiac": 1}, "no image option 'mosiac'. Choose from: mosaic"),
        ({"scale": (0.5, 1.5)}, "scale cannot be .* such as 0.5"),
        ({"scale": 1}, "scale is 1; give a number from 0 to 0.99"),
        ({"hue": float("nan")}, "hue is nan"),
        ({"size": 10**5}, "the width is 100000"),
        ({"fit": "tight"}, "Choose from: letterbox, centered, stretch"),
        ({"shapes": "segm"}, "record 1.*no mask"),
        ({"shapes": "obb"}, "record 1.*no rotated box"),
        ({"shapes": "keypoints"}, "no keypoints"),
        ({"image_ids": []}, "no images"),
        ({"image_ids": [7]}, "7"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InvalidInput, match=message.replace("record", r"\w+")):
        ImageDataset(painted.write(tmp_path), **options)


def test_faults_in_the_files_are_reported(tmp_path):
    path = painted.write(tmp_path / "labels")
    edit(path, lambda truth: truth["annotations"][0].update(bbox=[5, 5, 0, 9]))
    with pytest.warns(UserWarning, match="image_id 100.*no area"):
        images = ImageDataset(path, size=32)
    assert images[0][2]["boxes"].shape == (0, 4)
    Image.new("RGB", (9, 9)).save(path.parent / "1.png")
    with pytest.raises(InvalidInput, match=r"1\.png: the image is 9 x 9"):
        images[1]

    path = painted.write(tmp_path / "labels")
    (path.parent / "2.png").unlink()
    with pytest.warns(UserWarning, match=r"no picture for 1 image, such as .*2\.png"):
        images = ImageDataset(path)
    with pytest.raises(InvalidInput, match=r"2\.png: there is no such picture"):
        images[2]
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(InvalidInput, match=r"pictures were not found.*image_dir"):
        ImageDataset(path.rename(tmp_path / "elsewhere/truth.json"))


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (3000, 2)])
def test_ground_truth_in_memory_with_extreme_pictures(tmp_path, size):
    Image.new("RGB", size, "white").save(tmp_path / "a.png")
    truth = boresight.GroundTruth()
    truth.add("a", file_name="a.png", boxes_xyxy=[[-5, -5, 1e9, 1e9]], category_ids=[1])
    for options in ({}, {"mosaic": 1, "mixup": 1, "rotation": 90}):
        images = ImageDataset(truth, image_dir=tmp_path, size=(17, 31), **options)
        for _ in range(10):
            _, image, target = images[0]
            assert image.shape == (3, 17, 31) and (np.abs(target["boxes"] - 0.5) <= 0.5).all()
    with pytest.raises(InvalidInput, match="cannot be pickled"):
        pickle.dumps(images)


def test_a_sheet_shows_the_loaders_samples_with_their_targets(tmp_path):
    images = ImageDataset(painted.write(tmp_path, "rle"), size=200, shapes="segm", mosaic=1)
    sheet = images.sheet(tmp_path / "sheet.png", count=5, seed=3)
    assert (
        sheet.shape == (404, 608, 3)
        and (boresight.read_image(tmp_path / "sheet.png") == sheet).all()
    )
    _, batch, targets = next(iter(boresight.Loader(images, 2, seed=3)))
    drawn = (sheet[:200, 204:404] != batch[1].transpose(1, 2, 0)).any(2)
    masks = targets[1]["masks"].any(0)
    assert drawn[masks].all() and masks.any() and drawn[~masks].mean() < 0.3
    with pytest.raises(InvalidInput, match=r"ends in \.png"):
        images.sheet(tmp_path / "truth.json")
