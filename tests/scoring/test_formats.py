"""YOLO, Pascal VOC, and JSON as people save it, each against the same scene as clean COCO JSON."""

import codecs
import gzip
import json

import numpy as np
import pytest
from coco_reference import assert_same_bits, reference, write_pair
from support import FIXTURES, cli, cli_json
from three_formats import NAMES, SIZE, Dataset, save

import boresight
from boresight import _core


@pytest.fixture
def data(tmp_path):
    return Dataset(tmp_path)


@pytest.mark.parametrize("results", ["coco", "yolo", "voc"])
@pytest.mark.parametrize("truth", ["coco", "labels", "yaml", "root", "voc"])
def test_any_two_formats(data, truth, results):
    gt = {
        "coco": lambda: data.gt,
        "labels": data.yolo_truth,
        "yaml": lambda: data.yolo_truth().parents[1] / "data.yaml",
        "root": lambda: data.yolo_truth().parents[1],
        "voc": lambda: data.voc("voc/Annotations", data.truth["annotations"]).parent,
    }[truth]()
    dt = data.dt
    if results == "yolo":
        dt = data.yolo("run/labels", data.results).parent
        save(dt / "classes.txt", "\n".join(NAMES.values()))
    elif results == "voc":
        dt = data.voc("found", data.results)
    elif truth != "coco":  # As Ultralytics writes them, with a number for a stem that is one.
        stems = data.stems | {1: 1}
        named = [
            r | {"image_id": stems[r["image_id"]], "category_id": NAMES[r["category_id"]]}
            for r in data.results
        ]
        save(dt, json.dumps(named))
    scores = data.check(gt, dt)
    assert set(scores.per_class) == set(NAMES.values())
    assert not scores.warnings


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_an_evaluator_gives_back_the_boxes_that_it_read(data, kind):
    data.voc("voc", data.truth["annotations"])
    path = {"coco": data.gt, "yolo": data.yolo_truth(), "voc": data.root / "voc"}[kind]
    kept, read = _core.truth_of(boresight.Evaluator(path)), boresight.GroundTruth.read(path)
    assert (kept.images, kept.categories) == (read.images, read.categories)
    for image_id in read:
        assert list(kept[image_id].category_ids) == list(read[image_id].category_ids)
        assert np.array_equal(kept[image_id].boxes_xyxy, read[image_id].boxes_xyxy)


ENCODINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf and blank lines": lambda text: "\r\n" + text.replace("\n", "\r\n\r\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "joined gzip": lambda text: b"".join(gzip.compress(t.encode()) for t in (text[:9], text[9:])),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_format_in_every_encoding(data, encoding):
    encode = ENCODINGS[encoding]
    gt = save(data.root / "真.JSON", encode(json.dumps(data.truth, indent=1, ensure_ascii=False)))
    lines = "".join(json.dumps(record) + "\n" for record in data.results)
    wrapped = json.dumps(data.truth | {"annotations": data.results})
    for text in (json.dumps(data.results), lines, wrapped):
        data.check(gt, save(data.root / "results", encode(text)))
    labels = data.yolo(
        "p", data.results, lambda rows: encode("\n".join(map(" ".join, rows))), ".TXT"
    )
    names = save(data.root / "list", encode("\n".join(NAMES.values())))
    data.check(data.voc("v", data.truth["annotations"], encode, ".XML"), labels, names=names)


@pytest.mark.parametrize("separator", [",", ";", "\t", "   ", ", "])
@pytest.mark.parametrize("header", [[], [["class", "x_center", "y_center", "w", "h", "conf"]]])
def test_separators_and_headers(data, separator, header):
    data.check(
        data.gt,
        data.yolo("p", data.results, lambda rows: "\n".join(map(separator.join, header + rows))),
    )


def test_yolo_without_images_warns_and_cannot_meet_pixels(data):
    labels, found = data.yolo("a", data.truth["annotations"]), data.yolo("b", data.results[:-1])
    scores = boresight.evaluate(labels, found)
    assert scores["AP"] == pytest.approx(0.5831270627062706)
    assert ["`image_dir`" in warning for warning in scores.warnings] == [True]
    with pytest.raises(boresight.InvalidInput, match="`image_dir`"):
        boresight.evaluate(labels, data.dt)
    data.yolo_truth()
    data.check(labels, data.yolo("b", data.results), image_dir=data.root / "set/images")


def test_yolo_polygons(data):
    def ring(record):
        return (np.reshape(record["segmentation"][0], (-1, 2)) / SIZE).ravel()

    results = [
        a | {"score": 1 / a["id"], "segmentation": [[v + a["id"] for v in a["segmentation"][0]]]}
        for a in data.truth["annotations"]
    ]
    scores = boresight.evaluate(
        data.yolo_truth(shape=ring), data.yolo("p", results, shape=ring), iou_type="segm"
    )
    assert (
        scores["AP"]
        == reference(*write_pair(data.root, data.truth, results), "segm")["stats"][0]
        < 1
    )


def test_yolo_poses(data):
    def pose(record):
        x, y, w, h = record["bbox"]
        shift = 4 * record.get("score", 0)
        record.update(keypoints=[x + shift, y, 2, x + w, y + h, 1], num_keypoints=2)
        record["area"] = w * h * 0.53
        box = np.array([[x + w / 2, y + h / 2], [w, h]]) / SIZE
        return [*box.ravel(), *(np.reshape(record["keypoints"], (2, 3)) / [*SIZE, 1]).ravel()]

    labels, found = data.yolo_truth(shape=pose), data.yolo("p", data.results, shape=pose)
    with (data.root / "set/data.yaml").open("a") as yaml:
        yaml.write("kpt_shape: [2, 3]\n")
    scores = boresight.evaluate(labels, found, iou_type="keypoints", keypoint_sigmas=[0.1, 0.1])
    assert "0.53 of its box" in scores.warnings[0]
    yaml = data.root / "set/data.yaml"
    read = boresight.GroundTruth.read(labels), boresight.Detections.read(found, names=yaml)
    again = boresight.evaluate(*read, iou_type="keypoints", keypoint_sigmas=[0.1, 0.1])
    assert again.metrics == scores.metrics
    paths = write_pair(data.root, data.truth, data.results)
    assert (
        scores["AP"]
        == reference(*paths, "keypoints", kpt_oks_sigmas=np.array([0.1, 0.1]))["stats"][0]
        > 0
    )


def test_guesses_are_stated(data):
    first = data.yolo(
        "first", data.results, lambda rows: "\n".join(" ".join([r[0], r[5], *r[1:5]]) for r in rows)
    )
    assert "`confidence_first=True`" in boresight.evaluate(data.gt, first).warnings[0]
    data.check(data.gt, first, confidence_first=True)
    voc, found = data.voc("v", data.truth["annotations"]), data.yolo("p", data.results)
    assert "`names`" in boresight.evaluate(voc, found).warnings[0]
    renumbered = {"annotations": data.results, "categories": [{"id": 3, "name": NAMES[7]}]}
    assert (
        "is named"
        in data.check(data.gt, save(data.root / "w.json", json.dumps(renumbered))).warnings[0]
    )


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("set/labels/val/c.txt", "0 .5 .5 .1 .1\n0 .5 .5 .1", "c.txt: line 2"),
        ("set/labels/val/c.txt", "0 .5 nan .1 .1", "c.txt: line 1"),
        ("set/labels/val/c.txt", "0 120 80 30 30", "120 is not a fraction"),
        ("set/labels/val/c.txt", "2 .5 .5 .1 .1", "class 2 is not among the 2 names"),
        ("set/labels/val/c.txt", "0 .5 .5 .1 .1 .9", "give the ground truth first"),
        ("set/labels/val/lost.txt", "0 .5 .5 .1 .1", 'the size of image "lost" is unknown'),
        ("set/labels/val/again/c.txt", "", "have the same name"),
        ("set/data.yaml", "names: [a, b\nval: x", "data.yaml: line 2"),
        ("set/data.yaml", "names: " + "[" * 10**6, "nested deeper"),
        ("p/other.txt", "0 .5 .5 .1 .1 .9", 'image "other" fits no file name'),
        ("p/c.txt", "0 .5 .5 .1 .1", "there is no score"),
        ("p/c.xml", "<annotation>\n<object>", "c.xml: line 2"),
        (
            "p/c.xml",
            "<annotation>\n\n<object><name>a</name></object></annotation>",
            "line 3: there is no <bndbox>",
        ),
        ("p/c.xml", "<a>" * 10**6, "not well formed"),
        ("p/c.txt", gzip.compress(b"0 .5 .5 .1 .1 .9")[:-9], "cut short"),
        ("p/c.txt", gzip.compress(bytes(10**6), mtime=0) * 100, "more than the limit"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "gzip",
)
def test_refusals(data, file, content, words):
    paths = data.yolo_truth(), data.yolo("p", data.results)
    save(data.root / file, content)
    with pytest.raises(boresight.InvalidInput) as raised:
        boresight.evaluate(*paths)
    assert words in str(raised.value)


@pytest.mark.parametrize("source", ["yolo", "voc"])
def test_converted_files_give_pycocotools_the_same_numbers(data, source):
    truth = data.yolo_truth() if source == "yolo" else data.voc("v", data.truth["annotations"])
    found = data.yolo("p", data.results)
    names = save(data.root / "list", "\n".join(NAMES.values()))
    gt, dt = data.root / "out/gt.json", data.root / "out/dt.json"
    expected = {"kind": "ground truth", "images": 4, "records": 7, "warnings": []}
    assert cli_json("convert", truth, gt).items() >= expected.items()
    assert "--image-dir" in cli("convert", found, dt, status=2).stderr
    cli("convert", found, dt, "--gt", gt, "--names", names)
    np.testing.assert_allclose(reference(gt, dt)["stats"], data.expected, rtol=0, atol=1e-15)


def test_converting_json_keeps_masks_and_never_overwrites_the_input(tmp_path):
    gt, dt = (FIXTURES / "cases" / "baseline_segm" / name for name in ("gt.json", "dt.json"))
    lines = save(
        tmp_path / "dt.jsonl.gz",
        gzip.compress("\n".join(map(json.dumps, json.loads(dt.read_text()))).encode()),
    )
    cli("convert", gt, tmp_path / "gt.json")
    cli("convert", lines, tmp_path / "dt.json")
    assert_same_bits(
        boresight.evaluate(gt, dt, iou_type="segm"),
        reference(tmp_path / "gt.json", tmp_path / "dt.json", "segm"),
    )
    assert "write somewhere else" in cli("convert", lines, lines, status=2).stderr
