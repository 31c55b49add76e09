"""What people open the report to do, done in Chromium with the mouse and the keyboard."""

import io
import itertools
import json
import shutil
from urllib.parse import parse_qsl

import numpy as np
import pytest
from analysis.simulated import coco, detect, objects, records, save
from PIL import Image
from support import cli, shared

import boresight

FALSE_POSITIVES = ("class", "location", "both", "duplicate", "background")


def count(browser, kind):
    return int(browser.texts(f"#kinds [name={kind}] span")[0].replace(",", ""))


def chosen(browser):
    return int(browser.texts("#kinds [aria-pressed=true] span")[0].replace(",", ""))


def boxes(browser, selector):
    """x, y, width and height in the picture's pixels."""
    found = f"[...document.querySelectorAll({selector!r})].map(shape => shape.getBBox())"
    return np.array(browser.run(f"{found}.map(b => [b.x, b.y, b.width, b.height])"))


def overlapping(bounds):
    pairs = itertools.combinations(bounds, 2)
    return [
        (a, b)
        for a, b in pairs
        if min(a[2], b[2]) > max(a[0], b[0])
        if min(a[3], b[3]) > max(a[1], b[1])
    ]


@pytest.fixture(scope="module")
def photographs():
    return shared("data/val2017-images")


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """The page of 150 images from three cameras, its report, and its files."""
    folder, random = tmp_path_factory.mktemp("simulated"), np.random.default_rng(0)
    columns = objects(random, 150, classes=4)
    columns["difficulty"][columns["image"] % 3 == 1] *= 2.5
    truth = coco(records(columns), ["ant", "bee", "cat", "dog"], 150)
    for image in truth["images"]:
        image["camera"] = ["front", "night", "rear"][image["id"] % 3]
    files = save(folder, gt=truth, dt=records(detect(random, columns)))
    return folder / "page.html", boresight.report(*files, folder / "page.html", by="camera"), files


@pytest.mark.heavy
def test_find_the_confident_false_positives_of_one_class(browser, photographs, tmp_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    files, page = (photographs / "gt.json", photographs / "dt.json"), tmp_path / "page.html"
    truth = COCO(str(files[0]))
    reference = COCOeval(truth, truth.loadRes(str(files[1])), "bbox")
    reference.params.catIds = [1]
    reference.evaluate()
    wrong = [
        reference.cocoDt.anns[number]
        for image in filter(None, reference.evalImgs[: len(truth.imgs)])
        for number, taken, ignored in zip(
            image["dtIds"], image["dtMatches"][0], image["dtIgnore"][0], strict=True
        )
        if not taken and not ignored
    ]
    wrong = sorted(wrong, key=lambda row: -row["score"])[:10]

    cli("report", *files, "--images", photographs / "images", "-o", page)
    assert page.stat().st_size < 13e6
    browser.open(page)
    browser.click("#classes td", "person")
    browser.click("#kinds [name=false_positive]")
    assert browser.texts(".crop b")[:10] == [f"person {row['score']:.2f}" for row in wrong]
    assert browser.texts(".crop em")[:10] == [str(rank) for rank in range(1, 11)]
    browser.click(".crop")
    for row in wrong:
        assert browser.texts("#viewer .note")[0].endswith(truth.imgs[row["image_id"]]["file_name"])
        assert boxes(browser, "#stage .focus.wrong .halo")[0] == pytest.approx(
            row["bbox"], abs=0.05
        )
        browser.press("ArrowRight")


@pytest.mark.heavy
def test_find_a_wrong_label(browser, photographs, tmp_path):
    truth = json.loads((photographs / "gt.json").read_text())
    ids = {category["name"]: category["id"] for category in truth["categories"]}
    signs = [row for row in truth["annotations"] if row["category_id"] == ids["stop sign"]]
    planted = max(signs, key=lambda row: row["area"])
    planted["category_id"] = ids["clock"]
    files = (*save(tmp_path, gt=truth), photographs / "dt.json", tmp_path / "page.html")
    boresight.report(*files, images=photographs / "images", link_images=True)
    browser.linked = photographs.as_uri()
    browser.open(tmp_path / "page.html")
    browser.click("#errors [name=class]")
    first = [detail.split(",")[0] for detail in browser.texts(".crop small")[:6]]
    browser.click(f".crop:nth-child({first.index('labelled clock') + 1})")
    assert browser.texts("#viewer h2")[0].startswith("stop sign 0.")
    assert "label: clock" in browser.texts("#labels span")
    assert boxes(browser, "#stage .focus.object .halo")[0] == pytest.approx(
        planted["bbox"], abs=0.05
    )


def test_find_the_weakest_slice(browser, simulated):
    page, report, files = simulated
    browser.open(page)
    assert browser.texts("#slices td")[:3] == [
        "night",
        "50",
        f"{report.slices['night']['metrics']['AP']:.3f}",
    ]
    browser.click("#slices td")
    browser.type("[name=min_score]", "0")
    alone = boresight.report(*files, image_ids=list(range(1, 150, 3)))
    assert {kind: count(browser, kind) for kind in alone.error_counts} == alone.error_counts
    assert {int(name[:-4]) % 3 for name in browser.texts(".crop > small")} == {1}


@pytest.mark.heavy
def test_find_what_int8_broke(browser, photographs, tmp_path):
    """ONNX Runtime's own quantizer, with its defaults, ruins this model."""
    import onnx
    from onnxruntime import quantization

    model, page = tmp_path / "float.onnx", tmp_path / "page.html"
    onnx.save(
        onnx.version_converter.convert_version(
            onnx.load(shared("data/models/yolox_nano.onnx")), 13
        ),
        model,
    )
    pictures = sorted(shared("data/train2017-calib50/images").iterdir())[:2]
    pixels = [
        np.array(Image.open(path).convert("RGB").resize((416, 416)), np.float32)
        for path in pictures
    ]
    feeds = iter({"images": one[..., ::-1].transpose(2, 0, 1)[None].copy()} for one in pixels)
    reader = type("Reader", (), {"get_next": lambda self: next(feeds, None)})()
    quantization.quantize_static(
        model, tmp_path / "int8.onnx", reader, op_types_to_quantize=["Conv"], per_channel=True
    )
    truth = json.loads((photographs / "gt.json").read_text())
    truth["images"] = truth["images"][:30]
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    truth["annotations"] = [row for row in truth["annotations"] if row["image_id"] in names]
    files = [*save(tmp_path, gt=truth), tmp_path / "float.json", tmp_path / "int8.json"]
    images = photographs / "images"
    for results in files[1:]:
        cli(
            "predict",
            results.with_suffix(".onnx"),
            images,
            "--preset",
            "yolox",
            "--gt",
            files[0],
            "-o",
            results,
        )

    cli("report", *files[:2], "--against", files[2], "--images", images, "--crops", 200, "-o", page)
    browser.open(page)
    assert browser.texts("#verdict.worse") == [boresight.compare(*files).summary]
    found = []
    for results in files[1:]:
        threshold = boresight.report(files[0], results).best_f1["threshold"]
        rows = boresight.matches(files[0], results, min_score=threshold).columns()
        hits = zip(rows["object"], rows["score"], rows["outcome"], strict=True)
        found.append({int(row): score for row, score, outcome in hits if outcome == "hit"})
    lost = sorted(found[0].keys() - found[1].keys(), key=lambda row: -found[0][row])
    browser.click("#changes [name=lost]")
    assert chosen(browser) == len(lost) > 5
    browser.click(".crop")
    for row in (truth["annotations"][row] for row in lost[:5]):
        assert browser.texts("#viewer .note")[0].endswith(names[row["image_id"]])
        assert boxes(browser, "#stage .focus.object .halo")[0] == pytest.approx(
            row["bbox"], abs=0.05
        )
        browser.press("ArrowRight")


def test_what_a_second_model_fixed_and_broke_is_listed(browser, demo, tmp_path):
    files = (demo / "gt.json", demo / "dt.json", tmp_path / "page.html")
    report = boresight.report(*files, against=demo / "dt-new.json", resamples=50)
    browser.open(tmp_path / "page.html")
    assert browser.texts("#verdict") == [report.against["summary"]]
    for kind, total in report.against["changes"].items():
        browser.click(f"#changes [name={kind}]")
        assert chosen(browser) == total
    assert chosen(browser) > 0
    browser.click("#class-changes td")
    assert set(browser.texts(".crop b")) & {report.against["classes"][0]["name"]}


def test_counts_agree_with_the_report_and_with_the_matches(browser, simulated):
    page, report, files = simulated
    browser.open(page)
    for kind, key in (
        ("hit", "true_positives"),
        ("false_positive", "false_positives"),
        ("false_negative", "false_negatives"),
    ):
        assert count(browser, kind) == report.best_f1[key]
    browser.click("#tally .link")
    assert {kind: count(browser, kind) for kind in report.error_counts} == report.error_counts

    rows = {name: np.array(column) for name, column in boresight.matches(*files).columns().items()}
    ranges = {"score": (0.25, 0.7), "size": (20, 96), "iou": (0.2, 0.85)}
    values = {
        "score": rows["score"],
        "size": np.sqrt(rows["w"] * rows["h"]),
        "iou": np.nan_to_num(rows["iou"]),
    }
    kept = np.ones(len(rows["score"]), bool)
    for name, (low, high) in ranges.items():
        browser.type(f"[name=min_{name}]", str(low))
        browser.type(f"[name=max_{name}]", str(high))
        kept &= (values[name] >= low) & (values[name] < high)
        for kind in ("hit", *FALSE_POSITIVES):
            assert count(browser, kind) == np.sum(kept & (rows["outcome"] == kind)), (name, kind)
    scores = [float(title.split()[1]) for title in browser.texts(".crop b") if " " in title]
    assert scores == sorted(scores, reverse=True) != []


@pytest.mark.heavy
def test_each_cell_of_the_matrix_lists_what_it_counts(browser, simulated):
    page, report, _ = simulated
    browser.open(page, address="min_score=0.9&max_size=20")
    cells = [int(text) for text in browser.texts("#matrix .cells span")]
    assert len(cells) > 15
    assert sum(map(int, browser.texts("#matrix .right"))) == report.best_f1["true_positives"]
    for place, cell in enumerate(cells, 1):
        browser.click(f"#matrix .cells span:nth-child({place})")
        assert chosen(browser) == cell
    browser.click("#confusions td")
    top = report.confusions[0]
    assert {text.split(",")[0] for text in browser.texts(".crop figcaption small")} == {
        f"labelled {top['truth']}"
    }
    assert {text.split()[0] for text in browser.texts(".crop b")} == {top["predicted"]}


def test_the_reliability_diagram_leads_to_each_bins_false_positives(browser, simulated):
    page, report, _ = simulated
    browser.open(page)
    assert f"{report.calibration['error']:.3f}" in browser.texts("#calibration b")[0]
    bins = [row for row in report.calibration["bins"] if row["detections"]]
    heights = boxes(browser, ".bin .share")[:, 3] / boxes(browser, ".bin .reach")[:, 3]
    assert heights == pytest.approx([row["precision"] for row in bins], abs=1e-4)
    browser.click(".bin")
    assert chosen(browser) == round(bins[0]["detections"] * (1 - bins[0]["precision"]))


@pytest.mark.heavy
def test_the_address_restores_a_view_and_back_undoes_a_click(browser, demo):
    browser.open(demo / "report.html")
    everything = browser.texts(".crop")
    browser.click("#errors [name=location]")
    browser.type("[name=min_size]", "20")
    browser.click(".crop:nth-child(2)")
    shown = browser.texts(".crop, #kinds button, #viewer h2, #viewer .note")
    address = browser.address()
    assert dict(parse_qsl(address)).keys() == {"kind", "min_size", "open"}
    browser.run(
        "new Promise(done => { onhashchange = () => location.hash || done(); history.go(-2); })"
    )
    assert (browser.texts(".crop"), browser.texts("#viewer")) == (everything, [])
    browser.open(demo / "report.html", address=address)
    assert browser.texts(".crop, #kinds button, #viewer h2, #viewer .note") == shown
    browser.open(demo / "report.html", address="class=unicorn&kind=x&min_iou=x&open=1e9&slice=%")
    assert browser.texts("#tally b") == ["Nothing fits these filters"]


@pytest.mark.heavy
def test_the_viewer_shows_the_picture_and_follows_the_keyboard(browser, demo):
    browser.open(demo / "report.html")
    browser.run("document.querySelector('.crop').focus()")
    browser.press("Enter")
    browser.run("Promise.all([...document.querySelectorAll('#stage image')].map(i => i.decode()))")
    browser.run(
        "document.querySelectorAll('#stage :is(g, .shade), #labels *').forEach(e => e.remove())"
    )
    whole = browser.bounds("#stage image")[0]
    shown = (
        Image.open(io.BytesIO(browser.screenshot())).convert("RGB").crop(list(map(round, whole)))
    )
    original = Image.open(demo / "images" / browser.texts("#viewer .note")[0].split()[-1])
    assert np.abs(np.array(shown, float) - np.array(original.resize(shown.size))).mean() < 6

    def zoom_after(key):
        browser.press(key)
        left, _, right, _ = browser.bounds("#stage image")[0]
        return (right - left) / (whole[2] - whole[0])

    assert [zoom_after(key) for key in "++-0-"] == pytest.approx([1.5, 2.25, 1.5, 1, 1], abs=1e-3)
    browser.press("ArrowRight")
    assert browser.texts("#viewer .note")[0].startswith("2 of ")
    assert zoom_after("z") > 1
    (stage,), box = browser.bounds("#stage"), browser.bounds("#stage .focus.wrong")[0]
    assert stage[0] < box[0] < box[2] < stage[2]
    assert stage[1] < box[1] < box[3] < stage[3]
    browser.press("Escape")
    assert (browser.texts("#viewer"), browser.address()) == ([], "")


@pytest.mark.parametrize("width", [1360, 390])
@pytest.mark.heavy
def test_labels_never_cover_each_other_in_a_crowd(browser, photographs, tmp_path, width):
    files = (photographs / "gt.json", photographs / "dt.json", tmp_path / "page.html")
    boresight.report(*files, images=photographs / "images", link_images=True)
    browser.linked = photographs.as_uri()
    browser.open(tmp_path / "page.html", width=width, address="min_score=any")
    assert browser.run("document.documentElement.scrollWidth") <= width
    browser.click("#worst figure")
    browser.click(".crop")
    assert len(browser.texts("#labels .focus")) == 2
    assert len(browser.texts("#labels span")) <= 3  # With that of the box under the mouse.
    for key in ("l", "+", "z"):
        browser.press(key)
        labels = browser.bounds("#labels span")
        assert len(labels) > 2
        assert overlapping(labels) == []
        assert all(left >= 0 and right <= width for left, _, right, _ in labels)


@pytest.mark.heavy
def test_links_reach_every_mistake_and_survive_a_move(browser, demo, tmp_path):
    shutil.copytree(demo / "images", tmp_path / "before" / "my images")
    images, page = tmp_path / "before" / "my images", tmp_path / "before" / "pages" / "page.html"
    cli(
        "report",
        demo / "gt.json",
        demo / "dt.json",
        "--images",
        images,
        "--link-images",
        "-o",
        page,
    )
    assert '"jpeg": ' not in page.read_text()
    moved = (tmp_path / "before").rename(tmp_path / "after")
    browser.linked = (moved / "my images").as_uri()
    browser.open(moved / "pages" / "page.html", address="min_score=any")
    browser.run("for (const more = document.querySelector('#more'); !more.hidden; ) more.click()")
    browser.run(
        "Promise.all([...document.querySelectorAll('.crop image')].slice(-3).map(i => i.decode()))"
    )
    assert len(browser.texts(".crop image")) == count(browser, "all") > 100


def test_a_page_says_which_mistakes_it_has_no_picture_of(browser, demo, tmp_path):
    files = (demo / "gt.json", demo / "dt.json", tmp_path / "page.html")
    boresight.report(*files, images=demo / "images", crops=3, worst=0)
    browser.open(tmp_path / "page.html")
    shown = len(browser.texts(".crop"))
    assert f"pictures of {shown};" in browser.texts("#tally")[0]
    browser.click("#tally .link", "List the others too")
    assert len(browser.texts(".crop.bare")) > 0


def test_masks_are_drawn_along_their_borders(browser, tmp_path):
    from pycocotools import mask as masks

    y, x = np.mgrid[:600, :640]
    radius = np.hypot(x - 200, y - 300)
    ring = ((radius < 150) & (radius > 60)) | ((x > 400) & (y > 100) & (y < 103))
    code = masks.encode(np.asfortranarray(ring, np.uint8))
    found = {
        "image_id": 0,
        "category_id": 1,
        "score": 0.9,
        "segmentation": code | {"counts": code["counts"].decode()},
    }
    square = {
        "image_id": 0,
        "category_id": 1,
        "bbox": [100, 200, 90, 90],
        "segmentation": [[100, 200, 190, 200, 190, 290, 100, 290]],
    }
    Image.new("RGB", (640, 600)).save(tmp_path / "0.png")
    files = save(tmp_path, gt=coco([square], ["a"], 1), dt=[found])
    boresight.report(*files, tmp_path / "page.html", images=tmp_path, iou_type="segm")
    browser.open(tmp_path / "page.html")
    assert boxes(browser, "#worst .object .mask").tolist() == [square["bbox"]]
    inside = browser.run("""(shape => Array.from({length: 120}, (_, y) => Array.from({length: 128},
      (_, x) => shape.isPointInFill(new DOMPoint(5 * x + 1.5, 5 * y + 1.5)))))
      (document.querySelector('.crop .detection .mask'))""")
    assert np.mean(np.array(inside) != ring[1::5, 1::5]) < 0.002
    assert np.array(inside)[20, 81:].all()


def test_keypoints_and_rotated_boxes_are_drawn_as_such(browser, tmp_path):
    Image.new("RGB", (640, 600)).save(tmp_path / "0.png")
    row = {"image_id": 0, "category_id": 1, "bbox": [100, 100, 160, 160]}
    pose = [value for i in range(17) for value in (100 + 10 * i, 260 - 10 * i, 2 * (i > 0))]
    corners = [180, 100, 260, 180, 180, 260, 100, 180]
    truth = coco([row | {"keypoints": pose, "num_keypoints": 16, "poly": corners}], ["a"], 1)
    for iou_type in ("keypoints", "obb"):
        boresight.report(
            *save(tmp_path, gt=truth, dt=[]),
            tmp_path / "page.html",
            images=tmp_path,
            iou_type=iou_type,
        )
        browser.open(tmp_path / "page.html")
        if iou_type == "keypoints":  # The first is not labelled.
            assert (
                boxes(browser, ".crop :is(.joints, .limbs)").tolist() == [[110, 100, 150, 150]] * 2
            )
        else:
            points = "[...document.querySelector('.crop polygon').points].flatMap(p => [p.x, p.y])"
            assert browser.run(points) == corners


@pytest.mark.parametrize("slices", [1, 5])
def test_label_maps_show_each_confusion_where_it_is(browser, tmp_path, slices):
    truth = np.ones((slices, 60, 80), np.uint8)
    truth[:, 10:40, 20:70], truth[:, :5] = 3, 0
    predicted = np.maximum(truth, 1) - 1
    predicted[:, :5] = 2  # Unlabelled, so no mistake.
    predicted[-1, 10:20, 20:50], predicted[0, 50:, :8] = 1, 2
    for name, labels in (("truth", truth), ("predicted", predicted)):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "a.npy", labels.squeeze())
    files = [tmp_path / name for name in ("truth", "predicted", "page.html")]
    boresight.report(*files, protocol="semantic", classes=3, reduce_zero_label=True)
    browser.open(tmp_path / "page.html")
    assert browser.texts(".crop b") == ["2 taken for 1", "0 taken for 2"]
    assert boxes(browser, ".crop .area").tolist() == [[20, 10, 30, 10], [0, 50, 8, 10]]
    browser.click("#confusions td")
    assert len(browser.texts(".crop")) == 1
    browser.click(".crop")
    assert browser.texts("#viewer .note")[0].endswith("slice 4" if slices > 1 else "a.npy")
    assert browser.texts("#map-legend span") == ["0", "2"]
    browser.press("t")
    assert sorted(browser.texts("#map-legend span")) == ["0", "1", "2"]
