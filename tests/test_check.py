"""`boresight check`: each kind of problem is planted, and must be the only one found."""

import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from support import cli, cli_json, shared

import boresight

ROWS = "0 0.5 0.5 0.2 0.2\n1 0.3 0.3 0.4 0.5\n"


def picture(path, seed, size=(200, 160), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(coarse).resize(size).save(path, **options)


def add(root, name, seed=None, rows=ROWS, **options):
    """Returns the picture's path. Without a seed, the caller writes it."""
    label = (root / "labels" / name).with_suffix(".txt")
    label.parent.mkdir(parents=True, exist_ok=True)
    label.write_text(rows)
    (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
    if seed is not None:
        picture(root / "images" / name, seed, **options)
    return root / "images" / name


@pytest.fixture
def yolo(tmp_path):
    for seed, name in enumerate(["train/a.jpg", "train/b.png", "train/c.webp", "val/a.jpg"]):
        add(tmp_path, name, seed)
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat, dog]\n")
    return tmp_path


def found(*dataset, **options):
    problems = boresight.check(*dataset, **options).problems
    assert all(problem["count"] == len(problem["examples"]) for problem in problems)
    return {problem["kind"]: problem["examples"] for problem in problems}


def assert_found(problems, **patterns):
    assert {kind: len(cases) for kind, cases in problems.items()} == {
        kind: len(cases) for kind, cases in patterns.items()
    }, problems
    for kind, cases in patterns.items():
        for message, pattern in zip(problems[kind], cases, strict=True):
            assert re.search(pattern, message), message


def test_a_sound_dataset_has_statistics_and_no_problems(yolo):
    picture(yolo / "images/val/background.bmp", 9, size=(50, 40))
    result = cli_json("check", yolo / "data.yaml")
    assert result["problems"] == result["warnings"] == []
    per_class = {"objects": 4, "images": 4, "splits": {"train": 3, "val": 1}}
    assert result["statistics"] == {
        "images": 5,
        "objects": 8,
        "splits": {
            "train": {"images": 3, "objects": 6, "images_without_objects": 0},
            "val": {"images": 2, "objects": 2, "images_without_objects": 1},
        },
        "classes": {"cat": per_class, "dog": per_class},
        "object_sizes": {"small": 0, "medium": 8, "large": 0},
        "image_sizes": [
            {"width": 200, "height": 160, "images": 4},
            {"width": 50, "height": 40, "images": 1},
        ],
    }
    calls = []
    python = boresight.check(yolo, progress=lambda *counts: calls.append(counts))
    assert python.statistics == json.loads(python.to_json())["statistics"] == result["statistics"]
    assert calls[-1] == (5, 5) and str(python).endswith("No problems in 5 images.\n")


def test_every_problem_of_a_yolo_dataset_is_found_in_one_pass(yolo):
    add(yolo, "val/small.jpg", 1, size=(100, 80), quality=70)
    shutil.copy(yolo / "images/train/a.jpg", add(yolo, "train/again.jpg"))
    add(yolo, "train/cut.jpg").write_bytes((yolo / "images/train/a.jpg").read_bytes()[:-900])
    add(yolo, "train/empty.jpg").touch()
    add(yolo, "val/moving.gif", 5)
    add(yolo, "val/gone.jpg")
    rows = [
        "0 .5 .5 .2 .2",
        "0 .5 oops .2 .2",
        "",
        "0 .5 .5 .2 .2",
        "1 .5 .5 0 .2",
        "1 .5 .5 1.4 .2",
    ]
    add(yolo, "train/rows.jpg", 6, "\n".join([*rows, "7 .5 .5 .1 .1"]))
    (yolo / "data.yaml").write_text(
        "train: images/train\nval: images/val\nnames: [cat, dog, eel]\n"
    )
    problems = found(yolo / "data.yaml", threads=1)
    assert_found(
        problems,
        leak=[r"val/small\.jpg \(val\) looks like .*train/b\.png \(train\)"],
        duplicate_image=[r"again\.jpg is identical to .*train/a\.jpg"],
        unreadable_image=[r"cut\.jpg: .*truncated", r"empty\.jpg: .*empty", r"moving\.gif: GIF"],
        orphan_label=[r"labels/val/gone\.txt"],
        bad_shape=[rf"rows\.txt: line {line}\b" for line in (2, 7, 5, 6)],
        duplicate_shape=[r"rows\.txt: line 4\b"],
        empty_class=['"eel"'],
    )
    assert found(yolo / "data.yaml", threads=3) == problems
    text = cli("check", yolo / "data.yaml", status=1).stdout
    assert "leak (1)" in text and "12 problems" in text
    assert "leak" not in found(yolo / "data.yaml", split="val")


def test_one_folder_for_two_splits_is_a_leak_and_a_missing_test_split_a_warning(yolo):
    (yolo / "data.yaml").write_text(
        "train: images/val\nval: images/val\ntest: images/test\nnc: 2\n"
    )
    calls = []
    result = boresight.check(yolo / "data.yaml", progress=lambda *counts: calls.append(counts))
    assert [(one["kind"], one["count"]) for one in result.problems] == [("leak", 1)]
    assert calls == [(1, 1)] and '"test" is not checked' in result.warnings[0]


def test_pictures_without_any_labels_are_checked_too(yolo):
    picture(yolo / "images/test/x.png", 0)
    with open(yolo / "data.yaml", "a") as file:
        file.write("test: images/test\n")
    assert_found(found(yolo), leak=[r"x\.png \(test\) looks like .*train/a\.jpg"])
    assert boresight.check(yolo).warnings == ['The split "test" has no labelled object.']


def coco(path, images, boxes):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset = {
        "images": [
            {"id": number, "file_name": name, "width": width, "height": 160}
            for number, (name, width) in enumerate(images, 1)
        ],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20], **changes}
            for number, changes in enumerate(boxes, 1)
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    path.write_text(json.dumps(dataset))
    return path


def test_cocos_layout_as_a_folder_or_as_its_files(tmp_path):
    for name, seed in {"train2017/1": 1, "train2017/2": 2, "val2017/1": 2, "val2017/x": 3}.items():
        picture(tmp_path / f"{name}.jpg", seed)
    boxes = [
        {},
        {"bbox": [30, 30, -5, 5]},
        {"bbox": [500, 30, 5, 5]},
        {"category_id": 9},
        {"bbox": [1, 1, 4, 4], "segmentation": [[1, 1, 5, 5]]},
        {"image_id": 77},
    ]
    images = [("1.jpg", 200), ("2.jpg", 400), ("3.jpg", 200)]
    train = coco(tmp_path / "annotations/instances_train2017.json", images, boxes)
    val = coco(tmp_path / "annotations/instances_val2017.json", [("1.jpg", 200)], [{}])
    assert found(tmp_path) == found(val, train)
    assert_found(
        found(tmp_path),
        leak=[r"val2017/1\.jpg \(val2017\) is identical to .*train2017/2\.jpg"],
        size_mismatch=[r"image 2: .*2\.jpg: the image is 200 x 160 .* 400 x 160"],
        orphan_label=[r'image 3: there is no picture "3\.jpg"', "image 77 has annotations"],
        bad_shape=["annotation 2 .*negative", "3 .*outside", "4 .*class", "5 .*three points"],
    )
    assert "val2017/x.jpg" in boresight.check(tmp_path).notes[-1]


def test_labels_alone_are_checked_with_a_warning_that_names_the_setting(tmp_path):
    path = coco(tmp_path / "a/b/gt.json", [("1.jpg", 200)], [{"area": 400}] * 2)
    picture(tmp_path / "elsewhere/1.jpg", 1, size=(90, 90))
    assert list(found(path)) == ["duplicate_shape"]
    assert "`image_dir`" in boresight.check(path).warnings[0]
    assert "--image-dir" in cli_json("check", path, status=1)["warnings"][0]
    assert "size_mismatch" in found(path, image_dir=tmp_path / "elsewhere")


def test_a_voc_dataset_with_a_damaged_file(tmp_path):
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    for name, seed, width, xmax in [("a", 1, 200, 50), ("b", 1, 200, 5), ("c", 2, 100, 50)]:
        picture(tmp_path / f"JPEGImages/{name}.jpg", seed)
        (tmp_path / f"Annotations/{name}.xml").write_text(
            f"<annotation><filename>{name}.jpg</filename>\n"
            f"<size><width>{width}</width><height>160</height></size>\n<object><name>cat</name>"
            f"<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>{xmax}</xmax><ymax>50</ymax></bndbox>"
            "</object></annotation>"
        )
    (tmp_path / "Annotations/d.xml").write_text("<annotation><object>")
    for split, names in {"train": "ad", "val": "bc", "trainval": "abcd"}.items():
        (tmp_path / f"ImageSets/Main/{split}.txt").write_text("\n".join(names))
    assert_found(
        found(tmp_path),
        leak=[r"b\.jpg \(val\) is identical to .*a\.jpg \(train\)"],
        size_mismatch=[r"c\.xml: .*c\.jpg"],
        bad_shape=[r"d\.xml", r"b\.xml: line 3"],
    )


def test_blank_pictures_are_copies_only_byte_for_byte_and_many_copies_are_not_many_pairs(yolo):
    random = np.random.default_rng(0)
    for number in range(12):
        split = ("train", "val")[number % 2]
        Image.new("L", (64, 64), number).save(add(yolo, f"{split}/flat{number}.png"))
        night = Image.fromarray(random.integers(0, 12, (64, 64), np.uint8))
        night.save(add(yolo, f"{split}/night{number}.png"))
        page = Image.new("L", (400, 400), 255)
        page.paste(0, (100 + 8 * number, 100, 110 + 8 * number, 110))
        page.save(add(yolo, f"{split}/speck{number}.png"))
    assert found(yolo) == {}
    for number in range(300):
        shutil.copy(yolo / "images/train/flat0.png", add(yolo, f"val/copy{number}.png"))
    assert {kind: len(cases) for kind, cases in found(yolo).items()} == {
        "leak": 1,
        "duplicate_image": 299,
    }


def test_every_planted_copy_of_a_photograph_is_found_and_no_false_pair(yolo):
    folders = [shared(f"data/{name}/images") for name in ("val2017-images", "train2017-calib50")]
    paths = [path for folder in folders for path in sorted(folder.glob("*.jpg"))]
    for path in paths:
        add(yolo, f"train/{path.name}").symlink_to(path)
        with Image.open(path) as image:
            half = image.resize((image.width // 2, image.height // 2), Image.Resampling.BILINEAR)
        half.save(add(yolo, f"val/{path.name}"), quality=70)
    problems = found(yolo)
    assert list(problems) == ["leak"] and len(problems["leak"]) == len(paths) > 250
    assert all(len(set(re.findall(r"\d{12}\.jpg", case))) == 1 for case in problems["leak"])


def test_the_page_shows_the_copies_and_keeps_names_as_text(yolo):
    name = "<img src=x onerror=alert(1)>&amp;"
    add(yolo, f"val/{name}.jpg", 1)
    (yolo / "data.yaml").write_text(
        f'train: images/train\nval: images/val\nnames: ["{name}", "</td><script>", "{{0}}"]\n'
    )
    cli("check", yolo, "-o", yolo / "page.html", status=1)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((yolo / "page.html").read_text())
    assert tags.count("image") == 2 and not {"img", "script"} & set(tags)
    assert {name, "</td><script>", "{0}"} <= set(texts)
    boresight.check(yolo, out=yolo / "same.html")
    assert (yolo / "same.html").read_text() == (yolo / "page.html").read_text()


def test_the_page_never_replaces_an_input_and_a_missing_dataset_is_an_error(yolo):
    for name in ("data.yaml", "labels/val/a.txt", "images/val/a.jpg"):
        before = (yolo / name).read_bytes()
        cli("check", yolo, "-o", yolo / name, status=2)
        with pytest.raises(boresight.InvalidInput):
            boresight.check(yolo, out=yolo / name)
        assert (yolo / name).read_bytes() == before
    with pytest.raises(boresight.InvalidInput, match=r"`out` cannot write a \.pdf"):
        boresight.check(yolo, out=yolo / "page.pdf")
    assert "absent.yaml" in cli("check", yolo / "absent.yaml", status=2).stderr
