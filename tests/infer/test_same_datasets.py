"""eval, convert, predict, report and quantize take the same datasets, and find the same files."""

import json
import re
import shutil

import pytest
from infer import tiny
from PIL import Image
from support import cli, cli_json

import boresight
from boresight import Detector, InvalidInput

NAMES = ["red", "green", "blue"]  # The model's order, which is not the alphabet's.


def coco(root, truth, file_name):
    for image in truth["images"]:
        image["file_name"] = file_name(image["file_name"])
    (root / "annotations").mkdir(parents=True)
    (root / "annotations/instances_val2017.json").write_text(json.dumps(truth))
    return root / "annotations/instances_val2017.json"


def lay_out(kind, root, images, gt):
    """The dataset in one layout: what to call it by, and the folder of its pictures."""
    truth = json.loads(gt.read_text())
    if kind in ("yolo", "voc"):
        cli("convert", gt, root, "--to", kind, "--split", "val", "--copy-images")
        return (
            (root / "data.yaml", root / "images/val")
            if kind == "yolo"
            else (root, root / "JPEGImages")
        )
    if kind == "labelme":
        shutil.copytree(images, root)
        for image in truth["images"]:
            shapes = []
            for one in truth["annotations"]:
                x, y, w, h = one["bbox"]
                label = NAMES[tiny.CATEGORY_IDS.index(one["category_id"])]
                shape = {
                    "label": label,
                    "points": [[x, y], [x + w, y + h]],
                    "shape_type": "rectangle",
                }
                shapes += [shape] * (one["image_id"] == image["id"])
            content = {"shapes": shapes, "imagePath": image["file_name"]}
            (root / image["file_name"]).with_suffix(".json").write_text(json.dumps(content))
        return root, root
    shutil.copytree(images, root / "val2017")
    if kind == "coco":
        return coco(root, truth, str), root / "val2017"
    # Names from another machine, of pictures that have since become WebP.
    for path in list((root / "val2017").iterdir()):
        Image.open(path).save(path.with_suffix(".webp"), lossless=True)
        path.unlink()
    return coco(root, truth, lambda name: f"C:\\shots\\{name[:-4]}.webp"), root / "val2017"


@pytest.mark.parametrize("moved", [False, pytest.param(True, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(
    "kind",
    [
        "yolo",
        "voc",
        *(pytest.param(kind, marks=pytest.mark.heavy) for kind in ("coco", "windows", "labelme")),
    ],
)
def test_every_command_finds_each_images_own_picture(cells, dataset, tmp_path, kind, moved):
    gt, folder = lay_out(kind, tmp_path / "set", *dataset)
    if moved:
        (tmp_path / "far/away").mkdir(parents=True)
        for path in [*folder.glob("*.png"), *folder.glob("*.webp")]:
            path.rename(tmp_path / "far/away" / path.name)
        folder = tmp_path / "far"
    image_dir = ["--image-dir", folder] * moved
    model = ["--preset", "yolox", "--threads", 1, "--gt", gt, "--names", ",".join(NAMES)]

    # Each picture has other objects, so a perfect score shows that each image got its own.
    dt = tmp_path / "dt.json"
    predicted = cli_json("predict", cells, *[folder] * moved, *model, "-o", dt)
    assert predicted["images"] == 7 and predicted["metrics"]["AP"] == pytest.approx(1)
    reading = ["--names", ",".join(NAMES)] * (kind in ("voc", "labelme"))
    assert cli_json("eval", gt, dt, *reading, *image_dir)["metrics"] == predicted["metrics"]

    cli("convert", gt, tmp_path / "out", "--to", "yolo", "--split", "val", *image_dir)
    linked = {path.stem: path.resolve() for path in (tmp_path / "out/images/val").iterdir()}
    assert len(linked) == 7
    assert all(path.stem == stem and path.is_relative_to(folder) for stem, path in linked.items())

    (tmp_path / "none.json").write_text("[]")
    page = tmp_path / "page.html"
    cli("report", gt, tmp_path / "none.json", "-o", page, "--images", folder)
    assert len(re.findall(r'"height": \d+,\s*"jpeg": "', page.read_text())) == 7

    # It refuses to calibrate on the pictures that it would score, so it has found all of them.
    options = ["--calibrate", folder, "-o", tmp_path / "q.onnx", *["--images", folder] * moved]
    assert "every image is also" in cli("quantize", cells, *model, *options, status=2).stderr


def test_classes_without_an_order_are_paired_by_name_or_with_a_warning(cells, dataset, tmp_path):
    voc, _ = lay_out("voc", tmp_path / "voc", *dataset)
    detector = Detector(cells, "yolox", threads=1)
    assert any("alphabetical" in warning for warning in detector.predict(gt=voc).scores.warnings)
    assert detector.predict(gt=voc, names=NAMES).scores["AP"] == pytest.approx(1)
    swapped = detector.predict(gt=dataset[1], names=["blue", "green", "teal"])
    assert set(swapped.detections.categories.values()) == {"blue", "green", "teal"}
    assert swapped.scores["AP"] < 0.4 and any("teal" in text for text in swapped.scores.warnings)
    yolo, _ = lay_out("yolo", tmp_path / "yolo", *dataset)
    assert detector.predict(gt=yolo, names=NAMES[::-1]).scores["AP"] < 0.4
    with pytest.raises(InvalidInput, match="none of the classes"):
        detector.predict(gt=dataset[1], names="a,b,c")


def test_an_evaluator_pairs_unscored_detections_by_file_and_class_name(cells, dataset):
    evaluator = boresight.Evaluator(dataset[1])
    evaluator.add(Detector(cells, "yolox", threads=1).predict(dataset[0], names=NAMES).detections)
    assert evaluator.compute()["AP"] == pytest.approx(1)


def test_no_file_is_passed_over_in_silence(cells, dataset, tmp_path):
    images, gt = dataset
    picture = Image.open(images / "001.png")
    for name, kind in [("a.webp", "WEBP"), ("b.BMP", "BMP"), ("c.tif", "TIFF"), ("d", "JPEG")]:
        picture.save(images / name, kind)
    (images / "clip.mp4").write_bytes(b"\0" * 64)
    command = ["predict", cells, images, "--preset", "yolox", "--threads", 1]
    report = cli_json(*command, "--draw", tmp_path / "drawn")
    assert report["images"] == 11 and "clip.mp4" in report["notes"][0]
    assert Image.open(tmp_path / "drawn/a.webp.jpg").format == "JPEG"
    assert "4 pictures" in cli(*command, "--gt", gt).stderr
    picture.save(images / "e.gif")
    assert "e.gif" in cli(*command, status=2).stderr


@pytest.mark.heavy
def test_quantize_calibrates_on_one_split_and_scores_on_another(cells, dataset, tmp_path):
    yolo, _ = lay_out("yolo", tmp_path / "set", *dataset)
    (tmp_path / "set/images/train").mkdir()
    (tmp_path / "set/labels/train").mkdir()
    (tmp_path / "set/labels/train/20.txt").touch()
    for seed in range(20, 25):
        Image.fromarray(tiny.cell_picture(seed)[0]).save(tmp_path / f"set/images/train/{seed}.png")
    yolo.write_text(yolo.read_text().replace("train: images/val", "train: images/train"))
    options = {
        "preset": "yolox",
        "allow_slower": True,
        "threads": 1,
        "names": NAMES,
        "split": "val",
    }
    report = boresight.quantize(cells, tmp_path / "q.onnx", calibrate=yolo, gt=yolo, **options)
    assert report["calibration_images"] == 5 and report["float"]["metrics"]["AP"] == pytest.approx(
        1
    )
