"""`convert --to yolo` and `--to voc`."""

import json
import os
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
import yaml
from convert.samples import HEIGHT, WIDTH, box, rle, write_coco
from pycocotools import mask as coco_mask
from support import cli, cli_json, shared

import boresight


def rows(path):
    return [[float(field) for field in line.split()] for line in path.read_text().splitlines()]


def drawn(row):
    ring = (np.reshape(row[1:], (-1, 2)) * [WIDTH, HEIGHT]).ravel().tolist()
    return coco_mask.decode(coco_mask.frPyObjects([ring], HEIGHT, WIDTH))[..., 0]


def told(report, words):
    (message,) = (warning for warning in report["warnings"] if words in warning)
    return message


def test_yolo_has_fractions_names_in_order_of_id_and_a_link_to_each_picture(tmp_path):
    gt = write_coco(tmp_path, [box(7, [20, 10, 40, 20]), box(3, [0, 0, 100, 25])], images=2)
    out = tmp_path / "out"
    report = cli_json("convert", gt, out, "--to", "yolo")
    assert (report["images"], report["records"], report["format"]) == (2, 2, "yolo")
    assert rows(out / "labels/train/p1.txt") == [
        [1, 0.2, 0.2, 0.2, 0.2],
        [0, 0.25, 0.125, 0.5, 0.25],
    ]
    assert (out / "labels/train/p2.txt").read_text() == ""
    assert (out / "images/train/p2.png").resolve() == (tmp_path / "images/p2.png").resolve()
    names = {0: "yes", 1: 'bolt: "é" & <nut>'}
    expected = {"train": "images/train", "val": "images/train", "names": names}
    assert yaml.safe_load((out / "data.yaml").read_text()) == expected
    assert "stand in" in told(report, "needs a val split")


def test_a_second_split_joins_the_first_and_nothing_is_replaced(tmp_path):
    out = tmp_path / "out"
    train = write_coco(tmp_path / "a", [box(7, [1, 1, 5, 5])], name="instances_train2017.json")
    val = write_coco(
        tmp_path / "b", [box(1, [1, 1, 5, 5]), box(2, [1, 1, 5, 5])], names={1: "new", 2: "yes"}
    )
    cli("convert", train, out, "--to", "yolo")
    cli("convert", val, out / "data.yaml", "--split", "val", "--copy-images")
    described = yaml.safe_load((out / "data.yaml").read_text())
    assert described["val"] == "images/val" and described["names"][2] == "new"
    assert [row[0] for row in rows(out / "labels/val/p1.txt")] == [2, 0]
    assert not (out / "images/val/p1.png").is_symlink()
    assert "overwrite" in cli("convert", val, out, "--to", "yolo", status=2).stderr
    (tmp_path / "b" / "data.yaml").write_text("names: [mine]")
    assert "overwrite" in cli("convert", train, tmp_path / "b", "--to", "yolo", status=2).stderr
    assert (tmp_path / "b" / "data.yaml").read_text() == "names: [mine]"

    # Every split goes on to VOC, where equal names must part.
    report = cli_json("convert", out, tmp_path / "voc", "--to", "voc")
    assert report["splits"] == ["train", "val"] and told(report, "renamed")
    assert len(boresight.GroundTruth.read(tmp_path / "voc", split="val")) == 2


def test_every_kind_of_mask_becomes_one_polygon_with_the_same_pixels(tmp_path):
    ringed = np.zeros((HEIGHT, WIDTH), np.uint8)
    ringed[10:40, 10:40], ringed[20:30, 20:30], ringed[90:, 150:] = 1, 0, 1
    apart = [[10, 10, 30, 12, 20, 40], [100, 50, 140, 50, 140, 90, 100, 90]]
    overlapping = [[10, 10, 50, 10, 50, 50, 10, 50], [30, 30, 70, 30, 70, 70, 30, 70]]
    shapes = [rle(ringed), apart, overlapping]
    objects = [box(3, [10, 10, 5, 5], segmentation=shape) for shape in shapes]
    gt = write_coco(tmp_path, [*objects, box(3, [5, 5, 10, 10])])
    report = cli_json("convert", gt, tmp_path / "out", "--to", "yolo")
    written = rows(tmp_path / "out/labels/train/p1.txt")
    assert np.array_equal(drawn(written[0]), ringed)
    for row, rings in zip(written[1:3], shapes[1:], strict=True):
        union = coco_mask.merge(coco_mask.frPyObjects(rings, HEIGHT, WIDTH))
        assert np.array_equal(drawn(row), coco_mask.decode(union))
    assert drawn(written[3]).sum() == 100 and ": 1." in told(report, "Boxes written as polygons")
    report = cli_json("convert", gt, tmp_path / "boxes", "--to", "yolo", "--shapes", "bbox")
    assert ": 3." in told(report, "Masks left out")


def test_poses_get_their_shape_names_and_mirror_partners(tmp_path):
    posed = box(3, [20, 10, 40, 20], keypoints=[30, 20, 2, 9, 9, 0, 250, 20, 1], num_keypoints=2)
    points = ["nose", "left_eye", "right_eye"]
    gt = write_coco(tmp_path, [posed, box(3, [0, 0, 10, 10])], names={3: "face"}, keypoints=points)
    report = cli_json("convert", gt, tmp_path / "out", "--to", "yolo")
    first, second = rows(tmp_path / "out/labels/train/p1.txt")
    assert first[5:] == [0.15, 0.2, 2, *[0] * 6] and second[5:] == [0] * 9
    assert ": 1." in told(report, "Keypoints written as unlabelled")
    described = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert described["kpt_shape"] == [3, 3] and described["flip_idx"] == [0, 2, 1]
    assert described["kpt_names"] == {0: points}


@pytest.mark.parametrize(
    ("to", "records", "kinds"),
    [
        (
            "yolo",
            3,
            ["Crowds left", "clipped", "no area inside", "ignored", "Track ids", "not found"],
        ),
        ("voc", 5, ["Crowds written as difficult", "Track ids", "not found"]),
    ],
)
def test_whatever_is_lost_is_counted(tmp_path, to, records, kinds):
    plain = [5, 5, 10, 10]
    objects = [box(3, plain, iscrowd=1), box(3, [190, 5, 20, 10]), box(3, [300, 5, 10, 10])]
    gt = write_coco(
        tmp_path, [*objects, box(3, plain, ignore=1), box(3, plain, track_id=4)], images=2
    )
    (tmp_path / "images/p2.png").unlink()
    report = cli_json("convert", gt, tmp_path / "out", "--to", to)
    assert report["records"] == records
    assert all(": 1. The first is" in told(report, kind) for kind in kinds)


def test_voc_has_what_other_readers_look_for(tmp_path):
    masked = box(7, [20, 10, 40.25, 20], segmentation=[[20, 10, 60, 10, 60, 30]])
    gt = write_coco(tmp_path, [masked], name="val.json")
    assert told(cli_json("convert", gt, tmp_path / "out", "--to", "voc"), "Masks left out")
    root = ElementTree.parse(tmp_path / "out/Annotations/p1.xml").getroot()
    assert [root.findtext(tag) for tag in ("filename", "size/width")] == ["p1.png", "200"]
    assert root.findtext("object/name") == 'bolt: "é" & <nut>'
    assert [corner.text for corner in root.find("object/bndbox")] == ["20", "10", "60.25", "30"]
    assert (tmp_path / "out/ImageSets/Main/val.txt").read_text() == "p1\n"
    assert (tmp_path / "out/JPEGImages/p1.png").exists()
    assert "overwrite" in cli("convert", gt, tmp_path / "out", "--to", "voc", status=2).stderr


def test_names_from_the_input_stay_inside_the_output(tmp_path):
    gt = write_coco(tmp_path, [box(3, [5, 5, 10, 10])], images=4)
    truth = json.loads(gt.read_text())
    for image, name in zip(
        truth["images"], ["a/x.png", "b\\x.png", "../../up.png", ".png"], strict=True
    ):
        image["file_name"] = name
    gt.write_text(json.dumps(truth))
    cli("convert", gt, tmp_path / "out", "--to", "yolo")
    assert sorted(os.listdir(tmp_path / "out/labels/train")) == [
        "a_x.txt",
        "b_x.txt",
        "png.txt",
        "up.txt",
    ]


@pytest.mark.parametrize("to", ["yolo", "voc"])
def test_real_results_score_the_same_in_each_format(tmp_path, to):
    gt, dt = shared("data/val2017-images/gt.json"), shared("data/val2017-images/dt-nanodet.json")
    cli("convert", dt, tmp_path / "dt", "--to", to, "--gt", gt)
    expected = boresight.evaluate(gt, dt).stats
    np.testing.assert_allclose(boresight.evaluate(gt, tmp_path / "dt").stats, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("out.xml", [], ".json"),
        ("out.json.gz", [], ".json"),
        ("out.json", ["--to", "yolo"], "folder"),
        ("out.yaml", ["--to", "voc"], "folder"),
        ("out/", [], "--to"),
        ("out", ["--to", "tfrecord"], "coco, yolo"),
        ("out.json", ["--shapes", "segm"], "--shapes"),
    ],
)
def test_a_suffix_is_obeyed_or_refused(tmp_path, out, options, message):
    gt = write_coco(tmp_path / "in", [box(3, [5, 5, 10, 10])])
    assert message in cli("convert", gt, f"{tmp_path}/{out}", *options, status=2).stderr
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("ids", [["p1", "p2"], ["p1.png", "images/p2.png"], [11, 12], ["11", "12"]])
def test_results_take_the_ground_truths_ids(tmp_path, ids):
    gt = write_coco(tmp_path, [box(3, [5, 5, 10, 10])], images=2)
    found = [{"image_id": i, "category_id": "yes", "bbox": [5, 5, 9, 9], "score": 0.5} for i in ids]
    (tmp_path / "dt.json").write_text(json.dumps(found))
    cli("convert", tmp_path / "dt.json", tmp_path / "out.json", "--gt", gt)
    written = json.loads((tmp_path / "out.json").read_text())
    assert [(row["image_id"], row["category_id"]) for row in written] == [(11, 3), (12, 3)]


def test_results_without_a_shape_are_refused(tmp_path):
    found = [{"image_id": 1, "category_id": 1, "score": 0.9, "box": [10, 10, 40, 40]}]
    (tmp_path / "dt.json").write_text(json.dumps(found))
    result = cli("convert", tmp_path / "dt.json", tmp_path / "out.json", status=2)
    assert "record 1" in result.stderr and "bbox" in result.stderr
    assert not (tmp_path / "out.json").exists()


def test_a_rotated_box_keeps_its_four_corners_inside_the_image(tmp_path):
    corners = [[100, -5, 140, 40, 100, 80, 60, 40]]
    gt = write_coco(tmp_path, [box(3, [60, -5, 80, 85], segmentation=corners)])
    report = cli_json("convert", gt, tmp_path / "out", "--to", "yolo", "--shapes", "obb")
    assert rows(tmp_path / "out/labels/train/p1.txt") == [[0, 0.5, 0, 0.7, 0.4, 0.5, 0.8, 0.3, 0.4]]
    assert told(report, "clipped") and not any("Masks" in text for text in report["warnings"])
