"""LabelMe's JSON and CVAT's XML."""

import base64
import io
import json
import math

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import cli, cli_json

import boresight
from boresight import InvalidInput


def converted(source, *options):
    """Each object by its class, COCO's own reading of the file, and the command's report."""
    out = source.parent / "out.json"
    report = cli_json("convert", source, out, *options)
    coco = COCO(out)
    objects = {}
    for record in coco.anns.values():
        objects.setdefault(coco.cats[record["category_id"]]["name"], []).append(record)
    return objects, coco, report


def shape(label, kind, points, group=None, mask=None):
    usual = {"description": "", "flags": {}, "mask": mask}
    return {"label": label, "points": points, "group_id": group, "shape_type": kind} | usual


def labelme(path, shapes, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (200, 100)).save(path.with_suffix(".png"))
    head = {"version": "5.7.0", "flags": {}, "shapes": shapes, "imagePath": path.stem + ".png"}
    tail = {"imageData": "A" * 9000, "imageHeight": 100, "imageWidth": 200}
    path.write_text(json.dumps(head | tail | more, indent=2))
    return path


def test_labelme_shapes_become_objects_or_are_counted(tmp_path):
    patch, png = np.uint8([[1, 0, 0], [1, 1, 0]]), io.BytesIO()
    Image.fromarray(patch).save(png, "PNG")
    shapes = [
        shape("box", "rectangle", [[60, 40], [20, 10]]),  # Drawn from the bottom right.
        shape("disc", "circle", [[100, 50], [112, 66]]),
        shape("cut", "polygon", [[0, 0], [10, 0], [10, 10], [0, 10]], group=1),
        shape("cut", "polygon", [[30, 0], [40, 0], [40, 10], [30, 10]], group=1),
        shape("cut", "polygon", [[0, 50], [10, 50], [10, 60]]),
        shape(
            "spot", "mask", [[5.0, 7.0], [7.0, 8.0]], mask=base64.b64encode(png.getvalue()).decode()
        ),
        shape("wire", "linestrip", [[0, 0], [5, 5], [9, 0]]),
        shape("dot", "point", [[3, 3]]),
        shape("__ignore__", "polygon", [[0, 0], [9, 0], [9, 9]]),
    ]
    labelme(tmp_path / "set/a.json", shapes)
    labelme(tmp_path / "set/empty.json", [])
    (tmp_path / "set/settings.json").write_text("{}")
    objects, coco, report = converted(tmp_path / "set")
    assert {name: len(found) for name, found in objects.items()} == {
        "box": 1,
        "disc": 1,
        "cut": 2,
        "spot": 1,
    }
    assert [image["file_name"] for image in coco.imgs.values()] == ["a.png", "empty.png"]
    assert objects["box"][0]["bbox"] == [20, 10, 40, 30]
    assert objects["disc"][0]["bbox"] == pytest.approx([80, 30, 40, 40])
    assert objects["disc"][0]["area"] == pytest.approx(math.pi * 400, rel=0.03)
    assert (objects["cut"][0]["bbox"], objects["cut"][0]["area"]) == ([0, 0, 40, 10], 200)
    mask = coco.annToMask(objects["spot"][0])
    assert np.array_equal(mask[7:9, 5:8], patch) and mask.sum() == 3
    said = " ".join(report["warnings"] + report["notes"])
    for words in (
        '"linestrip"',
        "a.json: shape 7",
        "Points passed over",
        "settings.json",
        "__ignore__",
    ):
        assert words in said


def test_labelme_points_are_the_keypoints_of_their_group(tmp_path):
    shapes = [
        shape("p10", "point", [[30, 20]], group=0),
        shape("hand", "rectangle", [[10, 10], [50, 50]], group=0),
        shape("p2", "point", [[20, 20]], group=0),
        shape("hand", "rectangle", [[60, 10], [90, 50]], group=1),
        shape("p10", "point", [[70, 20]], group=1),
        shape("nail", "rectangle", [[1, 1], [5, 5]], group=2),
        shape("nail", "rectangle", [[6, 1], [9, 5]], group=2),
    ]
    objects, _, report = converted(labelme(tmp_path / "a.json", shapes))
    poses = [hand["keypoints"] for hand in objects["hand"]]
    assert poses == [[20, 20, 2, 30, 20, 2], [0, 0, 0, 70, 20, 2]] and len(objects["nail"]) == 2
    assert any("p2, p10" in note for note in report["notes"])


def test_an_old_labelme_file_from_windows_finds_its_picture_and_its_size(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "shots").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "shots/a.jpg")
    shapes = [{"label": "cat", "line_color": None, "points": [[1, 1], [9, 1], [9, 9]]}]
    old = {"lineColor": [0, 255, 0, 128], "imagePath": "..\\shots\\a.jpg", "shapes": shapes}
    (tmp_path / "labels/a.json").write_text(json.dumps(old))
    cli("convert", tmp_path / "labels", tmp_path / "out", "--to", "yolo")
    assert (tmp_path / "out/images/train/a.jpg").exists()
    assert float((tmp_path / "out/labels/train/a.txt").read_text().split()[1]) == 1 / 64


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (shape("a", "rectangle", [[1, 1]]), "shape 1: a rectangle has 2 points, but this has 1"),
        (shape("", "polygon", [[1, 1]] * 3), "shape 1: there is no label"),
        (shape("a", "polygon", [[1, 1, 1]]), r"a point must be \[x, y\]"),
        (shape("a", "polygon", [[math.nan, 1]] * 3), "shape 1: .*finite"),
        (shape("a", "mask", [[1, 1], [2, 2]], mask="no!"), "shape 1: its mask is not base64"),
        (shape("a", "mask", [[1, 1], [2, 2]]), "shape 1: its mask"),
    ],
)
def test_a_bad_labelme_shape_is_named(tmp_path, bad, message):
    with pytest.raises(InvalidInput, match=r"a\.json: .*" + message):
        boresight.GroundTruth.read(labelme(tmp_path / "a.json", [bad]))


def test_labelme_files_are_never_overwritten(tmp_path):
    before = labelme(tmp_path / "a.json", [shape("a", "rectangle", [[1, 1], [5, 5]])]).read_bytes()
    assert "overwrite" in cli("convert", tmp_path, tmp_path / "a.json", status=2).stderr
    assert (tmp_path / "a.json").read_bytes() == before


LABELS = """<labels>
  <label><name>zebra</name><type>any</type></label>
  <label><name>bird</name><type>skeleton</type></label>
  <label><name>tail</name><type>points</type><parent>bird</parent></label>
  <label><name>beak</name><type>points</type><parent>bird</parent></label>
  <label><name>night</name><type>tag</type></label>
  <label><name>ant</name><type>any</type></label>
</labels>"""


def cvat(folder, body, about="", kind="task"):
    folder.mkdir(exist_ok=True)
    head = '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
    meta = f"<meta><{kind}>{about}{LABELS}</{kind}></meta>\n"
    (folder / "annotations.xml").write_text(f"{head}{meta}{body}\n</annotations>\n")
    return folder


def image(shapes, name="a.png", more=""):
    return f'<image id="0" name="{name}" width="200" height="100" {more}>\n{shapes}</image>'


BOX = '<box label="zebra" occluded="0" xtl="20.00" ytl="10.00" xbr="60.00" ybr="30.00" {}></box>\n'


def test_cvat_shapes_become_objects_or_are_counted(tmp_path):
    shapes = BOX.format("") + BOX.format('rotation="90.00"')
    shapes += """<ellipse label="zebra" cx="100" cy="50" rx="30" ry="10" rotation="45.00"/>
      <polygon label="ant" points="0,0;10,0;10,10;0,10" group_id="1"/>
      <mask label="ant" rle="0, 1, 2, 2, 1" left="50" top="7" width="3" height="2" group_id="1"/>
      <skeleton label="bird" source="manual">
        <points label="beak" outside="0" occluded="1" points="80.00,40.00"/>
        <points label="tail" outside="1" occluded="0" points="70.00,30.00"/>
      </skeleton>
      <polyline label="ant" points="1,1;5,5"/><tag label="night"/>"""
    objects, coco, report = converted(cvat(tmp_path / "task", image(shapes) + image("", "b.png")))
    assert {i: one["name"] for i, one in coco.cats.items()} == {1: "zebra", 2: "bird", 3: "ant"}
    assert len(coco.imgs) == 2
    upright, turned, ellipse = objects["zebra"]
    assert upright["bbox"] == [20, 10, 40, 20] and turned["bbox"] == pytest.approx([30, 0, 20, 40])
    assert coco.annToMask(ellipse)[[65, 35], [115, 115]].tolist() == [1, 0]  # Turned clockwise.
    (ant,) = objects["ant"]
    assert coco.annToMask(ant)[7:9, 50:53].tolist() == [[1, 0, 0], [1, 1, 0]] and ant["area"] == 103
    assert objects["bird"][0]["keypoints"] == [0, 0, 0, 80, 40, 1]
    said = " ".join(report["warnings"])
    assert '"polyline"' in said and '"tag"' in said and "annotations.xml: line 22" in said


def test_a_cvat_projects_subsets_are_splits(tmp_path):
    body = image(BOX.format(""), more='subset="Train"')
    body += image(BOX.format("") * 2, more='subset="Validation"')
    project = cvat(tmp_path / "project", body, kind="project")
    for shade, subset in enumerate(["Train", "Validation"]):
        (project / "images" / subset).mkdir(parents=True)
        Image.new("L", (200, 100), shade).save(project / "images" / subset / "a.png")
    assert len(boresight.GroundTruth.read(project)) == 2
    assert len(boresight.GroundTruth.read(project, split="train")) == 1
    cli("convert", project, tmp_path / "out", "--to", "yolo")
    assert boresight.read_image(tmp_path / "out/images/train/a.png").max() == 0
    assert boresight.read_image(tmp_path / "out/images/val/a.png").max() == 1


def test_a_cvat_videos_tracks_become_objects_in_its_frames(tmp_path):
    about = "<start_frame>10</start_frame><stop_frame>19</stop_frame>"
    about += "<frame_filter>step=3</frame_filter>"
    about += "<original_size><width>200</width><height>100</height></original_size>"
    states = ['frame="10" outside="0"', 'frame="13" outside="0"', 'frame="16" outside="1"']
    track = f'<track id="0" label="ant">{"".join(map(BOX.format, states))}</track>'
    objects, coco, _ = converted(cvat(tmp_path / "video", track, about))
    assert list(coco.imgs) == [f"frame_{number:06}" for number in (10, 13, 16, 19)]
    found = [(one["image_id"], one["track_id"]) for one in objects["ant"]]
    assert found == [("frame_000010", 0), ("frame_000013", 0)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('<box label="ant" xtl="1" ytl="1" xbr="5"/>', "<box> has no ybr"),
        ('<box xtl="1" ytl="1" xbr="5" ybr="5"/>', "<box> has no label"),
        ('<polygon label="ant" points="1,5,2,5;3,5,4,5"/>', "is no point"),
        ('<mask label="ant" rle="1, 2" left="0" top="0" width="3" height="2"/>', "cover 3 pixels"),
        ('<mask label="ant" rle="1" left="0" top="0" width="90000" height="90000"/>', "limit"),
        ('<skeleton label="bird"><points label="wing" points="1,1"/></skeleton>', '"wing" is not'),
    ],
)
def test_a_bad_cvat_shape_is_named_by_its_line(tmp_path, bad, message):
    with pytest.raises(InvalidInput, match=r"annotations\.xml: line 13: .*" + message):
        boresight.GroundTruth.read(cvat(tmp_path, image(bad)))
