"""Matches as rows, the confusion matrix and the calibration."""

import contextlib
import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from coco_reference import random_scene, write_pair
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import FIXTURES, cli, cli_json, shared

import boresight

WRONG = ["class", "location", "both", "duplicate", "background"]


def frame(*sources, **options):
    return pd.DataFrame(boresight.matches(*sources, **options).columns())


def write_kinds(folder, names=("cat", "dog")):
    """One detection of each outcome, by falling score."""
    boxes = [[100 * i, 0, 40, 40] for i in range(6)]
    objects = [
        {
            "id": 50 + i,
            "image_id": 7,
            "category_id": 1,
            "bbox": box,
            "area": 1600,
            "iscrowd": i == 5,
        }
        for i, box in enumerate(boxes)
    ]
    found = [(1, 0), (1, 4), (2, 100), (1, 220), (2, 320), (1, 900), (1, 500)]
    truth = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 1000, "height": 50}],
        "annotations": objects,
        "categories": [{"id": i + 1, "name": name} for i, name in enumerate(names)],
    }
    results = [
        {"image_id": 7, "category_id": category, "bbox": [x, 0, 40, 40], "score": (9 - i) / 10}
        for i, (category, x) in enumerate(found)
    ]
    return write_pair(folder, truth, results)


def test_each_outcome_has_its_partner_and_its_cell(tmp_path):
    matches = boresight.matches(*write_kinds(tmp_path))
    rows = pd.DataFrame(matches.columns(), dtype=object).fillna(-1)
    assert rows[["outcome", "detection", "object", "other_category"]].values.tolist() == [
        ["hit", 0, 0, "cat"],
        ["duplicate", 1, 0, "cat"],
        ["class", 2, 1, "cat"],
        ["location", 3, 2, "cat"],
        ["both", 4, 3, "cat"],
        ["background", 5, -1, -1],
        ["ignored", 6, -1, -1],
        ["missed", 2, 1, "dog"],
        ["missed", 3, 2, "cat"],
        ["missed", -1, 3, -1],
        ["missed", -1, 4, -1],
    ]
    assert rows.iou.tolist() == pytest.approx(
        [1, 9 / 11, 1, 1 / 3, 1 / 3, -1, -1, 1, 1 / 3, -1, -1]
    )
    assert rows.annotation_id[[0, 5, 10]].tolist() == [50, -1, 54]
    assert rows.x[7:].tolist() == [100, 200, 300, 400] and len(matches) == 11
    assert matches.classes == ["cat", "dog", "background"]
    assert matches.confusion.tolist() == [[1, 1, 3], [0, 0, 0], [3, 1, 0]]


def reference_matches(truth, results, iou_type):
    """By pycocotools at IoU 0.5: each counted detection's annotation or 0, and those missed."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(str(truth))
        evaluation = COCOeval(coco, coco.loadRes(str(results)), iou_type)
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.params.iouThrs = np.array([0.5])
        evaluation.evaluate()
    taken, missed = {}, set()
    for cell in filter(None, evaluation.evalImgs):
        for i, annotation, ignored in zip(
            cell["dtIds"], cell["dtMatches"][0], cell["dtIgnore"][0], strict=True
        ):
            if not ignored:
                taken[i - 1] = annotation
        for i, match, ignored in zip(
            cell["gtIds"], cell["gtMatches"][0], cell["gtIgnore"], strict=True
        ):
            if not ignored and not match:
                missed.add(i)
    return taken, missed


def assert_matches_as_pycocotools(truth, results, iou_type):
    rows = frame(truth, results, iou_type=iou_type)
    taken, missed = reference_matches(truth, results, iou_type)
    counted = rows[rows.outcome.isin(["hit", *WRONG])]
    hit = counted.annotation_id.where(counted.outcome == "hit", 0)
    assert dict(zip(counted.detection, hit, strict=True)) == taken
    assert sorted(rows.annotation_id[rows.outcome == "missed"]) == sorted(missed)
    assert (rows.iou[rows.outcome == "hit"] >= 0.5).all() and any(taken.values())
    return rows


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_are_the_matches_of_pycocotools(tmp_path, seed, iou_type):
    truth, results = random_scene(seed)
    rows = assert_matches_as_pycocotools(*write_pair(tmp_path, truth, results), iou_type)
    assert ("shape" in rows) == (iou_type != "bbox")
    key = {"bbox": "bbox", "segm": "segmentation"}.get(iou_type, iou_type)
    for row in rows[rows.outcome == "hit"].itertuples():
        shape = [row.x, row.y, row.w, row.h] if iou_type == "bbox" else json.loads(row.shape)
        assert shape == results[int(row.detection)][key]


def test_real_detections_agree_with_pycocotools_and_the_report():
    files = shared("data/val2017-images/gt.json"), shared("data/val2017-images/dt.json")
    rows = assert_matches_as_pycocotools(*files, "bbox")
    assert sorted(rows.detection[rows.outcome != "missed"]) == list(range(12512))
    report = boresight.report(*files)
    unexplained = rows[(rows.outcome != "missed") | rows.detection.isna()].outcome.value_counts()
    assert unexplained[[*WRONG, "missed"]].to_dict() == report.error_counts
    best = report.best_f1
    outcomes = boresight.matches(*files, min_score=best["threshold"]).outcomes
    assert (outcomes["hit"], outcomes["missed"]) == (
        best["true_positives"],
        best["false_negatives"],
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_is_as_if_lower_detections_were_absent_and_the_matrix_adds_up(tmp_path, seed):
    truth, results = random_scene(seed)
    cut = np.median([one["score"] for one in results])
    matches = boresight.matches(*write_pair(tmp_path, truth, results), min_score=cut, threads=3)
    kept = [one for one in results if one["score"] >= cut]
    alone = boresight.matches(*write_pair(tmp_path, truth, kept), threads=1)
    rows, others = (pd.DataFrame(m.columns()).drop(columns="detection") for m in (matches, alone))
    pd.testing.assert_frame_equal(rows, others)
    assert matches.calibration == alone.calibration

    def counts(outcomes):
        own = rows[rows.outcome.isin(outcomes)].category
        return [(own == name).sum() for name in matches.classes[:-1]]

    assert matches.confusion.sum(axis=1)[:-1].tolist() == counts(["hit", "missed"])
    assert matches.confusion.sum(axis=0)[:-1].tolist() == counts(["hit", *WRONG])
    assert matches.confusion.diagonal().tolist() == [*counts(["hit"]), 0]


@pytest.mark.parametrize(
    ("protocol", "truth", "results"),
    [
        ("voc", "protocols/voc/gt", "protocols/voc/dt"),
        ("ultralytics", "cases/baseline_segm/gt.json", "cases/baseline_segm/dt.json"),
        ("widerface", "protocols/widerface/gt", "protocols/widerface/dt"),
        ("ava", "protocols/ava/gt.csv", "protocols/ava/dt.csv"),
        ("frames", "protocols/frames/gt", "protocols/frames/dt"),
        ("crowdpose", "protocols/crowdpose/gt.json", "protocols/crowdpose/dt.json"),
        ("dota", "dota/labelTxt", "dota/results"),
    ],
)
def test_other_protocols_count_as_their_own_matchers_do(protocol, truth, results):
    files = FIXTURES / truth, FIXTURES / results
    best = boresight.report(*files, protocol=protocol).best_f1
    matches = boresight.matches(*files, protocol=protocol, min_score=best["threshold"])
    assert matches.outcomes["hit"] == best["true_positives"] > 0
    assert matches.outcomes["missed"] == best["false_negatives"]
    assert sum(matches.outcomes[kind] for kind in WRONG) == best["false_positives"]
    rows = pd.DataFrame(matches.columns())
    assert (
        rows.iou[rows.outcome == "hit"].min() >= 0.5
        and rows.iou[rows.outcome == "hit"].notna().all()
    )


def test_the_command_writes_what_python_gives(tmp_path):
    files = write_kinds(tmp_path)
    out, matrix = tmp_path / "matches.csv", tmp_path / "matrix.csv"
    printed = cli_json("matches", *files, "-o", out, "--confusion", matrix, "--min-score", 0.4)
    matches = boresight.matches(*files, tmp_path / "again.csv", min_score=0.4)
    assert printed == json.loads(matches.to_json()) and printed["outcomes"]["ignored"] == 0
    assert out.read_bytes() == (tmp_path / "again.csv").read_bytes()
    rows = pd.DataFrame(matches.columns()).astype({"other_category_id": float})
    pd.testing.assert_frame_equal(pd.read_csv(out), rows, check_dtype=False)
    written = pd.read_csv(matrix, index_col=0)
    assert list(written.index) == list(written.columns) == matches.classes
    assert written.values.tolist() == printed["confusion"] == matches.confusion.tolist()
    assert "1  cat taken for dog" in str(matches)
    in_memory = boresight.GroundTruth.read(files[0]), boresight.Detections.read(files[1])
    pd.testing.assert_frame_equal(frame(*in_memory), frame(*files))


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    guarded = [
        "=1+1",
        "+a",
        "-a",
        "@a",
        " =a",
        "\ta",
        "\uff1da",
        "'a",
        "007",
        "1e5",
        "3/4",
        "MARCH1",
        "True",
    ]
    plain = ["background", 'a,"b"\nc', "a;=b", "a-1", "1.jpg", "may", "caf\u00e9 1"]
    files = write_kinds(tmp_path, guarded + plain)
    cli("matches", *files, "-o", tmp_path / "rows.csv", "--confusion", tmp_path / "matrix.csv")
    assert (tmp_path / "matrix.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open(tmp_path / "matrix.csv", newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    expected = ["'" + name for name in guarded] + plain + ["(background)"]
    assert header[1:] == [row[0] for row in rows] == expected
    with open(tmp_path / "rows.csv", newline="") as file:
        assert {row["category"] for row in csv.DictReader(file)} == {"'=1+1", "'+a"}


def test_calibration_by_hand_and_where_there_is_none(tmp_path):
    files = write_kinds(tmp_path)
    calibration = boresight.matches(*files, bins=2).calibration
    assert [(b["detections"], b["precision"]) for b in calibration["bins"]] == [(1, 0), (5, 0.2)]
    assert calibration["error"] == pytest.approx((0.4 + 5 * (0.7 - 0.2)) / 6)
    assert boresight.matches(*files).calibration["bins"][0]["precision"] is None
    assert boresight.matches(*files, min_score=2).calibration is None
    files[1].write_text(files[1].read_text().replace("0.9", "9.0"))
    matches = boresight.matches(*files)
    assert matches.calibration is None and "from 0 to 1" in matches.scores.notes[-1]


@pytest.mark.heavy
def test_calibration_equals_netcal(tmp_path):
    from netcal.metrics import ECE

    truth, results = random_scene(0)
    for i, one in enumerate(results):
        one["score"] = i % 21 / 20  # Many lie on the bins' edges.
    real = [shared(f"data/val2017-images/{name}.json") for name in ("gt", "dt")]
    for files in (write_pair(tmp_path, truth, results), real):
        taken, _ = reference_matches(*files, "bbox")
        records = json.loads(files[1].read_text())
        scores = np.array([records[i]["score"] for i in taken])
        hits = (np.array(list(taken.values())) > 0).astype(int)
        for bins, least in [(10, 0), (10, 0.3), (20, 0), (7, 0.1)]:
            kept = scores >= least
            expected = ECE(bins, detection=True).measure(scores[kept], hits[kept])
            ours = boresight.matches(*files, bins=bins, min_score=least).calibration
            assert ours["error"] == pytest.approx(expected, abs=1e-12)


def test_bad_requests_are_refused(tmp_path):
    files = write_kinds(tmp_path)
    for options, message in [
        ({"bins": 0}, "`bins` is 0"),
        ({"min_score": np.nan}, "finite"),
        ({"out": files[1]}, "would overwrite"),
        ({"out": tmp_path / "a.xlsx"}, "end the name in .csv"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=message):
            boresight.matches(*files, **options)
    with pytest.raises(boresight.InvalidInput, match="pose3d does not match detections"):
        boresight.matches(FIXTURES / "protocols/pose3d/gt.npy", files[1], protocol="pose3d")
    same = ["-o", tmp_path / "a.csv", "--confusion", tmp_path / "b/../a.csv"]
    assert "give each its own file" in cli("matches", *files, *same, status=2).stderr


def test_without_detections_every_object_is_missed(tmp_path):
    truth, _ = write_kinds(tmp_path)
    assert frame(truth, boresight.Detections()).outcome.tolist() == ["missed"] * 5
    assert frame(boresight.GroundTruth(), boresight.Detections()).empty
