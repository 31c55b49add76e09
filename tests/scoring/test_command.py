"""`boresight eval`, as a process."""

import json
import subprocess

import pytest
from coco_reference import random_scene, reference, write_pair
from support import FIXTURES, ROOT, cli, cli_json

CASE = FIXTURES / "cases" / "baseline_bbox"
PAIR = CASE / "gt.json", CASE / "dt.json"


def test_the_table_is_pycocotools_in_both_programs():
    expected = reference(*PAIR)["table"]
    assert cli("eval", *PAIR).stdout == expected
    native = ROOT / "build" / "release" / "bin" / "boresight"
    assert subprocess.check_output([native, "eval", *PAIR], text=True) == expected


def test_json_has_full_precision_and_nulls(tmp_path):
    truth, results = random_scene(2)
    truth["categories"][0]["name"] = 'a "b"\n\x1b[2J'
    paths = write_pair(tmp_path, truth, results)
    ids = [image["id"] for image in truth["images"][:5]]
    flags = ["--iou-type", "segm", "--max-dets", "2,5,100", "--image-ids", ",".join(map(str, ids))]
    printed = cli_json("eval", *paths, *flags, "--threads", 2)
    assert printed["protocol"] == "coco"
    assert (
        printed["stats"]
        == reference(*paths, "segm", maxDets=[2, 5, 100], imgIds=ids)["stats"].tolist()
    )
    assert " ".join(printed["metrics"]) == "AP AP50 AP75 APs APm APl AR2 AR5 AR100 ARs ARm ARl"
    assert [-1 if v is None else v for v in printed["metrics"].values()] == printed["stats"]
    assert printed["per_class"]["class 40"]["AP"] is None
    assert 'a "b"\n\x1b[2J' in printed["per_class"]
    assert 'a "b"\\x0a\\x1b[2J' in cli("eval", *paths, "--per-class").stdout


def test_fail_under():
    cli("eval", *PAIR, "--fail-under", "AP=0.5", "--fail-under", "AP50=0.7")
    missed = cli("eval", *PAIR, "--fail-under", "AP=0.5,AP50=0.9", "--json", status=1)
    assert "AP50 is 0.76" in missed.stderr
    assert json.loads(missed.stdout)["metrics"]["AP"] > 0.5
    assert (
        "undefined"
        in cli("eval", *PAIR, "--iou-thresholds", 0.5, "--fail-under", "AP75=0", status=1).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([PAIR[0]], "DT is required"),
        ([PAIR[0], "absent.json"], "absent.json: cannot open"),
        (PAIR[::-1], "give the ground truth first"),
        ([*PAIR, "--iou-type", "mask"], "one of bbox, boundary, keypoints, obb, segm"),
        ([*PAIR, "--iou-type", "segm"], "no object has a segmentation"),
        ([*PAIR, "--iou-type", "keypoints"], "there are no keypoints"),
        ([*PAIR, "--max-dets", "0"], "whole number from 1"),
        ([*PAIR, "--iou-thresholds", "50"], "from 0 to 1"),
        ([*PAIR, "--category-ids", "8"], "does not list"),
        ([*PAIR, "--fail-under", "mAP=1"], "coco gives AP, AP50"),
        ([*PAIR, "--protocol", "cocoa"], "there is no protocol"),
        ([*PAIR, "--threads", "many"], "--threads"),
    ],
)
def test_bad_usage_exits_with_2(arguments, words):
    result = cli("eval", *arguments, status=2)
    assert words in result.stderr
    assert not result.stdout


def test_a_truncated_file_names_the_record_and_the_byte(tmp_path):
    (cut := tmp_path / "cut.json").write_bytes(PAIR[1].read_bytes()[:200])
    message = cli("eval", PAIR[0], cut, status=2).stderr
    assert f"{cut}: record 3, byte 200" in message
    assert "truncated" in message


def test_the_demo_scores_what_it_writes(tmp_path):
    printed = cli_json("demo", "--out", tmp_path)
    assert (
        printed["stats"] == reference(tmp_path / "gt.json", tmp_path / "dt.json")["stats"].tolist()
    )
    assert not printed["warnings"]
