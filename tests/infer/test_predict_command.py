import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from infer import tiny
from PIL import Image
from support import cli, cli_json

import boresight
from boresight import Detector, InvalidInput

YOLOX = ("--preset", "yolox", "--threads", 2)


def test_scores_and_fps_come_with_results_that_score_the_same(cells, dataset, tmp_path):
    images, gt = dataset
    report = cli_json("predict", cells, images, *YOLOX, "--gt", gt, "-o", tmp_path / "dt.json")
    assert report["metrics"]["AP"] == pytest.approx(1)
    assert report["images"] == 7 and report["detections"] == 28
    assert report["fps"] == pytest.approx(7 / report["seconds"])
    assert 0 < report["network_seconds"] < report["seconds"]
    assert cli_json("eval", gt, tmp_path / "dt.json").items() <= report.items()


def test_detections_have_names_and_sizes_and_an_evaluator_takes_them(cells, dataset):
    images, gt = dataset
    result = Detector(cells, "yolox", threads=1).predict(images, gt=gt)
    found = result.detections
    assert found.categories == {3: "red", 5: "green", 9: "blue"}
    assert list(found.image_ids) == list(range(101, 108))
    first, objects = found[101], tiny.cell_picture(1, cell=16)[1]
    assert found.images[0] == {"id": 101, "width": 128, "height": 96, "file_name": "001.png"}
    rows = zip(first.boxes_xyxy.round().tolist(), list(first.category_ids), strict=True)
    assert sorted([*box, tiny.CATEGORY_IDS.index(i)] for box, i in rows) == objects
    evaluator = boresight.Evaluator(gt)
    evaluator.add(found)
    assert evaluator.compute()["AP"] == result.scores["AP"] == pytest.approx(1)


def test_the_table_is_printed_and_a_missed_gate_exits_with_1(cells, dataset):
    options = ["--gt", dataset[1], "--channels", "rgb", "--fail-under", "AP=0.9"]
    result = cli("predict", cells, dataset[0], *YOLOX, *options, status=1)
    assert "Average Precision" in result.stdout and "FPS" in result.stderr


def test_without_ground_truth_ids_come_from_names_and_indices(cells, dataset):
    def ids(*options):
        rows = json.loads(cli("predict", cells, dataset[0], *YOLOX, *options).stdout)
        return {row["image_id"] for row in rows}, {row["category_id"] for row in rows}

    assert ids() == (set(range(1, 8)), {0, 1, 2})
    (dataset[0] / "more").mkdir()
    (dataset[0] / "001.png").rename(dataset[0] / "more" / "a.PNG")
    (dataset[0] / "more" / "loop").symlink_to(dataset[0])
    names = {"more/a.PNG", *(f"{i:03}.png" for i in range(2, 8))}
    assert ids("--category-ids", "7,8,cat") == (names, {7, 8, "cat"})


def test_a_class_count_that_differs_from_the_categories_is_refused(cells, dataset):
    truth = json.loads(dataset[1].read_text())
    truth["categories"].append({"id": 1, "name": "other"})
    dataset[1].write_text(json.dumps(truth))
    detector = Detector(cells, "yolox", threads=1)
    with pytest.raises(InvalidInput, match=r"3 classes, but .*gt\.json has 4 .*`categories`"):
        detector.predict(dataset[0], gt=dataset[1])
    scores = detector.predict(dataset[0], gt=dataset[1], categories=tiny.CATEGORY_IDS).scores
    assert scores["AP"] == pytest.approx(1)


def test_pictures_are_drawn_and_never_taken_for_input_or_written_over_it(cells, dataset):
    images, detector = dataset[0], Detector(cells, "yolox", threads=2)
    cli("predict", cells, images, *YOLOX, "--draw", images / "drawn", "--names", "r,g,b")
    original = boresight.read_image(images / "001.png")
    drawn = boresight.read_image(images / "drawn" / "001.png")
    for x1, _, x2, y2, _ in tiny.cell_picture(1, cell=16)[1]:
        assert (drawn != original)[y2 - 2 : y2 + 1, x1:x2].any()
    assert detector.predict(images, draw=images / "drawn", draw_min_score=1).images == 7
    assert np.array_equal(boresight.read_image(images / "drawn" / "001.png"), original)
    with pytest.raises(InvalidInput, match="overwrite"):
        detector.predict(images, draw=images)


def test_a_file_name_in_the_ground_truth_cannot_lead_out_of_the_folders(cells, dataset, tmp_path):
    truth = json.loads(dataset[1].read_text())
    truth["images"][0]["file_name"] = "../images/001.png"
    dataset[1].write_text(json.dumps(truth))
    Detector(cells, "yolox", threads=1).predict(dataset[0], gt=dataset[1], draw=tmp_path / "drawn")
    assert (tmp_path / "drawn" / "001.png").exists() and not (tmp_path / "images").exists()


@pytest.mark.parametrize(("name", "message"), [("gt.json", "overwrite"), ("gt.json/x", "create")])
def test_an_unusable_output_is_refused_before_the_run(cells, dataset, name, message):
    before, out = dataset[1].read_bytes(), dataset[1].parent / name
    result = cli(
        "predict", "absent.onnx", dataset[0], *YOLOX, "--gt", dataset[1], "-o", out, status=2
    )
    assert message in result.stderr and dataset[1].read_bytes() == before


def test_a_terminal_gets_a_progress_bar(cells, dataset):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "boresight", "predict", cells, dataset[0], "--preset", "yolox"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"\r[###                     ] 1/7 images" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


STORED = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_lie_where_a_viewer_shows_the_objects(cells, tmp_path, orientation):
    pixels, objects = tiny.cell_picture(0)
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x112] = orientation
    if orientation > 1:
        image = image.transpose(Image.Transpose[STORED[orientation]])
    image.save(tmp_path / "a.jpg", exif=exif, quality=100, subsampling=0)
    detector = Detector(cells, "yolox", threads=1)
    assert tiny.rows_of(detector(tmp_path / "a.jpg")) == objects
    assert np.abs(detector.preprocess(tmp_path / "a.jpg") - detector.preprocess(pixels)).max() <= 3


def test_a_size_that_disagrees_with_the_annotation_names_the_file(cells, dataset):
    Image.new("RGB", (48, 64)).save(dataset[0] / "002.png")
    with pytest.raises(InvalidInput, match=r"002\.png: the image is 48 x 64 .*EXIF"):
        Detector(cells, "yolox").predict(dataset[0], gt=dataset[1], skip_unreadable=True)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("RGBA", "png"), ("I;16", "png")],
)
def test_every_kind_of_image_reaches_the_network_as_three_channels(cells, tmp_path, mode, suffix):
    source, path = Image.fromarray(tiny.cell_picture(0)[0]), tmp_path / f"a.{suffix}"
    if mode == "I;16":
        Image.fromarray(np.uint16(source.convert("L")) * 257).save(path)
        expected = source.convert("L").convert("RGB")
    else:
        source.convert(mode).save(path)
        expected = Image.open(path).convert("RGB")
    detector = Detector(cells, "yolox", threads=1)
    assert np.abs(detector.preprocess(path) - detector.preprocess(expected)).max() <= 2


def truncate(path):
    whole = io.BytesIO()
    Image.open(path).save(whole, "JPEG")
    path.write_bytes(whole.getvalue()[:-60])


@pytest.mark.parametrize("damage", [truncate, os.unlink])
def test_an_unreadable_image_is_named_or_on_request_counted_against_the_score(
    cells, dataset, tmp_path, damage
):
    damage(dataset[0] / "003.png")
    command = ["predict", cells, dataset[0], *YOLOX, "--gt", dataset[1], "-o", tmp_path / "dt.json"]
    assert "003.png" in cli(*command, status=2).stderr
    assert not (tmp_path / "dt.json").exists()
    report = cli_json(*command, "--skip-unreadable")
    assert report["images"] == 7 and ["003.png" in error for error in report["skipped"]] == [True]
    assert any("1 of 7 images" in warning for warning in report["warnings"])
    assert report["metrics"] == cli_json("eval", dataset[1], tmp_path / "dt.json")["metrics"]
    assert report["metrics"]["AR100"] < 0.95


def test_progress_is_reported_for_each_image(cells, dataset):
    calls = []
    Detector(cells, "yolox", threads=2).predict(dataset[0], progress=lambda *c: calls.append(c))
    assert calls == [(done, 7) for done in range(1, 8)]


def test_a_folder_without_images_is_an_error(cells, tmp_path):
    with pytest.raises(InvalidInput, match="no JPEG"):
        Detector(cells, "yolox").predict(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        Detector(cells, "yolox").predict(tmp_path / "absent")
