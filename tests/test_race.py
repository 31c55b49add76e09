"""The race of COCO scoring runs from a checkout, on generated input and on a user's files."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import ROOT, cli

# Stand-ins for the peers, which the tests do not install.
SOUND = "from pycocotools.coco import COCO\nfrom pycocotools.cocoeval import COCOeval\n"
PEERS = {
    "sound": SOUND,
    "fussy": SOUND + "def refuse(*_): raise ValueError('no licence')\nCOCO.loadRes = refuse\n",
    "wrong": SOUND + "COCOeval.summarize = lambda self: setattr(self, 'stats', [0.5] * 12)\n",
}
TIMED = r"\d+ ms, \d+ MiB"


@pytest.fixture
def bench(tmp_path):
    for name, code in PEERS.items():
        (tmp_path / f"{name}.py").write_text(code)
    settings = {"PYTHONPATH": f"{ROOT}:{tmp_path}", "BORESIGHT_WORKLOADS": f"{tmp_path}/workloads"}

    def run(arguments):
        command = [sys.executable, "-m", "benchmarks", *arguments.split()]
        command += ["--runs", "1", "--threads", "1"]
        options = {"cwd": tmp_path, "env": os.environ | settings, "text": True}
        return subprocess.run(command, capture_output=True, **options)

    return run


def test_generated_input_scores_as_a_plausible_model_does(bench, tmp_path):
    done = bench("coco --generated 12 --only bbox segm keypoints arrays --peers sound")
    assert done.returncode == 0, done.stderr
    assert "Input: 12 generated images" in done.stdout
    for name in ("bbox", "segm", "keypoints"):
        assert re.search(rf"\| {name} \| 1 \| {TIMED} \| {TIMED} \| [\d.]+x", done.stdout)
        files = [tmp_path / "workloads/generated-12" / name / f for f in ("gt.json", "dt.json")]
        scores = json.loads(cli("eval", *files, "--iou-type", name, "--json").stdout)
        assert 0.1 < scores["metrics"]["AP"] < 0.8
    assert "| sound, matrix |" in done.stdout


def test_a_peer_with_other_numbers_ends_the_race_on_generated_input(bench):
    done = bench("compat --generated 3 --only bbox --peers wrong")
    assert done.returncode == 1
    assert "wrong's numbers are not pycocotools'" in done.stderr


@pytest.mark.parametrize("name", ["coco", "compat"])
def test_peers_that_refuse_or_misjudge_a_users_files_are_named_and_not_in_the_ratio(
    bench, tmp_path, name
):
    cli("demo", "--out", tmp_path)
    done = bench(f"{name} gt.json dt.json --iou-type segm --peers fussy wrong")
    assert done.returncode == 0, done.stderr
    assert "Input: gt.json and dt.json" in done.stdout
    row = rf"\| segm \| 1 \| {TIMED} \| refused \| {TIMED}, other numbers \| none \|"
    assert re.search(row, done.stdout)
    assert "fussy refuses these files: ValueError: no licence" in done.stdout
    assert "wrong's numbers are not pycocotools'" in done.stdout


def test_a_users_files_are_checked_again_after_they_change(bench, tmp_path):
    cli("demo", "--out", tmp_path)
    truth = json.loads((tmp_path / "gt.json").read_text())
    assert bench("coco gt.json dt.json --peers sound").returncode == 0

    for record in truth["annotations"]:
        record["id"] = 0
    (tmp_path / "gt.json").write_text(json.dumps(truth))
    done = bench("coco gt.json dt.json --peers sound")
    assert done.returncode == 1
    assert "our numbers are not pycocotools'" in done.stderr

    for record in truth["annotations"]:
        del record["id"]
    (tmp_path / "gt.json").write_text(json.dumps(truth))
    done = bench("coco gt.json dt.json --peers sound")
    assert "pycocotools refuses these files (KeyError('id'))" in done.stdout


def test_a_missing_file_is_a_usage_error(bench):
    done = bench("coco gt.json dt.json")
    assert done.returncode == 2
    assert "Boresight refuses these files" in done.stderr
