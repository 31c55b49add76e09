import json
from collections import Counter

import numpy as np
import pytest
from analysis.simulated import coco, detect, detections, ground_truth, objects, records, save
from PIL import Image
from support import FIXTURES, cli, cli_json, shared

import boresight

KINDS = {
    "Cls": "class",
    "Loc": "location",
    "Both": "both",
    "Dupe": "duplicate",
    "Bkg": "background",
    "Miss": "missed",
}


@pytest.fixture
def one_of_each(tmp_path):
    """Four cats and a dog in a row, with one error of each kind."""
    truth = [
        {"image_id": 0, "category_id": category, "bbox": [100 * place, 0, 50, 50]}
        for place, category in enumerate([1, 1, 1, 1, 2])
    ]
    found = [
        {"image_id": 0, "category_id": category, "bbox": [x, y, 50, 50], "score": score}
        for category, x, y, score in [
            (2, 100, 0, 0.95),  # The second cat, as a dog.
            (1, 0, 0, 0.9),
            (2, 400, 0, 0.8),
            (1, 1, 0, 0.7),  # The first cat again.
            (1, 230, 0, 0.6),  # Beside the third.
            (2, 30, 0, 0.5),  # Beside the first, as a dog.
            (1, 0, 300, 0.4),
        ]
    ]
    return save(tmp_path, gt=coco(truth, ["cat", "dog"], 2), dt=found)


def test_a_case_small_enough_to_check_by_eye(one_of_each):
    report = boresight.report(*one_of_each)
    assert report.error_counts == dict.fromkeys(KINDS.values(), 1)
    # Cats have 26 of 101 recall points at precision 1, and the dog has all at precision 1/2.
    assert report.scores["AP50"] == pytest.approx((26 / 101 + 1 / 2) / 2)
    assert report.errors == pytest.approx(
        dict.fromkeys(KINDS.values(), 0)
        | {"class": (25 / 101 + 1 / 2) / 2, "location": 25 / 101 * 2 / 3 / 2, "missed": 8 / 101 / 2}
    )
    assert report.errors_per_class["dog"]["class"] == pytest.approx(1 / 2)
    overall = {key: value for key, value in report.best_f1.items() if key != "per_class"}
    assert overall == {
        "threshold": 0.8,
        "f1": 0.5,
        "precision": 2 / 3,
        "recall": 0.4,
        "true_positives": 2,
        "false_positives": 1,
        "false_negatives": 3,
    }
    assert report.confusions == [{"truth": "cat", "predicted": "dog", "count": 1, "share": 0.25}]
    assert [image["id"] for image in report.worst_images] == [0]


@pytest.mark.parametrize(
    ("folder", "results", "iou_type"),
    [
        ("val2017-images", "dt.json", "bbox"),
        ("val2014-100", "dt-bbox.json", "bbox"),
        ("val2017-yolact", "dt-segm.json", "segm"),
    ],
)
def test_errors_agree_with_tidecv(folder, results, iou_type, tmp_path):
    truth, results = shared(f"data/{folder}/gt.json"), shared(f"data/{folder}/{results}")
    import tidecv

    # Its cap is for each image, and COCO's for each image and class. So it gets what COCO keeps.
    seen, kept = Counter(), []
    for row in sorted(json.loads(results.read_text()), key=lambda row: -row["score"]):
        seen[row["image_id"], row["category_id"]] += 1
        if seen[row["image_id"], row["category_id"]] <= 100:
            kept.append(row)
    (capped,) = save(tmp_path, capped=kept)
    # Given paths, its loaders download nothing.
    theirs = tidecv.datasets.COCO(str(truth))
    theirs.max_dets = len(kept)
    mode = tidecv.TIDE.BOX if iou_type == "bbox" else tidecv.TIDE.MASK
    run = tidecv.TIDE().evaluate(theirs, tidecv.datasets.COCOResult(str(capped)), mode=mode)
    report = boresight.report(truth, results, iou_type=iou_type)

    charged = [e for e in run.errors if not hasattr(e, "pred") or e.pred["used"] is not None]
    assert Counter(report.error_counts) == Counter(KINDS[error.short_name] for error in charged)

    # It also averages over classes that have no objects, which AP50 does not.
    real = [key for key, curve in run.ap_data.objs.items() if curve.num_gt_positives > 0]

    def mean_ap(data):
        return np.mean([data.objs[k].get_ap() for k in real if not data.objs[k].is_empty()]) / 100

    for short_name, kind in KINDS.items():
        fixed = run.fix_errors(lambda error, name=short_name: error.short_name == name)
        gain = max(mean_ap(fixed) - mean_ap(run.ap_data), 0)
        # Its recall points are i / 100, a few of which differ from COCO's in the last bit.
        assert report.errors[kind] == pytest.approx(gain, abs=3e-4), kind


def test_errors_agree_with_tidecv_as_it_comes():
    folder = shared("data/val2017-images")
    import tidecv

    run = tidecv.TIDE().evaluate(
        tidecv.datasets.COCO(str(folder / "gt.json")),
        tidecv.datasets.COCOResult(str(folder / "dt-nanodet.json")),
    )
    theirs = {KINDS[kind.short_name]: lost / 100 for kind, lost in run.fix_main_errors().items()}
    ours = boresight.report(folder / "gt.json", folder / "dt-nanodet.json").errors
    assert ours == pytest.approx(theirs, abs=3e-4)


def test_the_best_threshold_beats_every_other_when_results_are_cut_there():
    random = np.random.default_rng(0)
    columns = objects(random, 40)
    truth, found = ground_truth(columns), detect(random, columns, digits=1)
    report = boresight.report(truth, detections(found))
    totals = np.bincount(columns["category"])[1:]
    tried = {name: [] for name in ("all", "1", "2", "3")}
    for threshold in np.unique(found["score"]):
        kept = {name: column[found["score"] >= threshold] for name, column in found.items()}
        hits = np.round(boresight.evaluate(truth, detections(kept)).recall[0, :, 0, -1] * totals)
        counts = np.stack([hits, np.bincount(kept["category"], minlength=4)[1:], totals], axis=1)
        for name, (hit, claimed, total) in zip(tried, [counts.sum(axis=0), *counts], strict=True):
            tried[name].append((2 * hit / (claimed + total), threshold, hit, claimed - hit))
    for name, point in ({"all": report.best_f1} | report.best_f1["per_class"]).items():
        keys = ("f1", "threshold", "true_positives", "false_positives")
        assert tuple(point[key] for key in keys) == max(tried[name])


def test_the_command_writes_the_page_and_prints_the_same_as_python(one_of_each, tmp_path):
    page = tmp_path / "new" / "page.html"
    printed = cli_json("report", *one_of_each, "-o", page)
    report = boresight.report(*one_of_each, tmp_path / "python.html")
    assert printed == json.loads(report.to_json())
    assert printed["metrics"] == boresight.evaluate(*one_of_each).metrics
    assert page.read_text() == report.html == (tmp_path / "python.html").read_text()
    assert "from score 0.8 up" in cli("report", *one_of_each, "-o", page).stdout
    refusal = cli("report", *one_of_each, "-o", one_of_each[1], status=2)
    assert "would overwrite" in refusal.stderr


def test_with_no_detections_everything_is_lost_to_misses(one_of_each, tmp_path):
    report = boresight.report(one_of_each[0], *save(tmp_path, empty=[]))
    assert report.errors == dict.fromkeys(KINDS.values(), 0) | {"missed": 1}
    assert report.best_f1["threshold"] is None
    assert report.best_f1["false_negatives"] == 5


def test_without_classes_no_class_is_wrong(one_of_each):
    report = boresight.report(*one_of_each, class_agnostic=True)
    assert report.error_counts["class"] == report.error_counts["both"] == 0
    assert report.best_f1["true_positives"] == 3


def test_images_that_cannot_be_shown_are_named(tmp_path):
    random = np.random.default_rng(0)
    truth = coco(records(objects(random, 5)), "abc", 5)
    truth["images"][4]["file_name"] = "../outside.png"
    files = save(tmp_path, gt=truth, dt=[])
    folder = tmp_path / "images"
    with pytest.raises(boresight.InvalidInput, match="no such folder"):
        boresight.report(*files, images=folder)
    folder.mkdir()
    with pytest.raises(boresight.InvalidInput, match=r"images: there is no .*png.*`images`"):
        boresight.report(*files, images=folder)

    Image.new("RGB", (640, 600)).save(folder / "0.png")
    Image.new("RGB", (64, 60)).save(folder / "1.png")
    (folder / "2.png").write_text("not a picture")
    Image.new("RGB", (640, 600)).save(tmp_path / "outside.png")
    report = boresight.report(*files, images=folder)
    assert report.html.count('"height": 600, "jpeg": ') == 1
    assert report.warnings[-1].startswith("4 pictures cannot be shown")
    report = boresight.report(*files, images=folder, link_images=True)
    assert report.html.count('"link": "file://') == 1
    assert report.warnings[-1].startswith("4 pictures cannot be shown")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"link_images": True}, "needs `images`"), ({"crops": -1}, "`crops` is -1")],
)
def test_options_that_cannot_be_met_are_refused(one_of_each, options, message):
    with pytest.raises(boresight.InvalidInput, match=message):
        boresight.report(*one_of_each, **options)


def test_crops_bound_the_page_even_for_pictures_of_noise(tmp_path):
    random = np.random.default_rng(0)
    files = save(tmp_path, gt=coco(records(objects(random, 8)), "abc", 8), dt=[])
    for i in range(8):
        noise = random.integers(0, 256, (600, 640, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / f"{i}.png", format="BMP")
    bare, full = (boresight.report(*files, images=tmp_path, worst=0, crops=n).html for n in (0, 10))
    assert (bare.count('"region": '), full.count('"region": ')) == (0, 10)
    assert len(full) - len(bare) < 10 * 11500


def test_tiff_pictures_are_embedded_because_a_link_would_not_show(one_of_each, tmp_path):
    for i in range(2):
        Image.new("RGB", (640, 600)).save(tmp_path / f"{i}.png", format="TIFF")
    report = boresight.report(*one_of_each, images=tmp_path, link_images=True)
    assert '"link": ' not in report.html
    assert '"jpeg": ' in report.html
    assert "1 picture is TIFF" in report.warnings[-1]


@pytest.mark.parametrize("seed", range(5))
def test_changes_add_up_to_the_difference_between_two_models(seed):
    random = np.random.default_rng(seed)
    columns = objects(random, 40)
    truth = ground_truth(columns)
    a, b = (detect(random, columns, noise, digits=2) for noise in (0.08, 0.12))
    a["box"][::9, 2] = 0
    a, b = detections(a), detections(b)
    report = boresight.report(truth, a, against=b, resamples=50)
    changes, first, second = report.against["changes"], report.best_f1, boresight.report(truth, b)
    gain = {key: second.best_f1[key] - first[key] for key in ("true_positives", "false_positives")}
    assert changes["gained"] - changes["lost"] == gain["true_positives"]
    added = changes["new_false_positive"] - changes["removed_false_positive"]
    assert added == gain["false_positives"]
    assert min(changes.values()) > 0
    assert report.against["summary"] == boresight.compare(truth, a, b, resamples=50).summary
    same = boresight.report(truth, a, against=a, resamples=50).against
    assert (same["verdict"], set(same["changes"].values())) == ("same", {0})


def test_the_page_never_replaces_an_input(tmp_path):
    truth, results = tmp_path / "gt.json", tmp_path / "dt.json"
    for path in (truth, results):
        path.write_bytes((FIXTURES / "cases/baseline_bbox" / path.name).read_bytes())
    for path in (truth, results):
        before = path.read_bytes()
        with pytest.raises(boresight.InvalidInput, match="this is an input too"):
            boresight.report(truth, results, out=path)
        assert path.read_bytes() == before
