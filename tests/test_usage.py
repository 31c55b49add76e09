"""What all commands share: help, mistyped names, outputs' suffixes and the spelling of settings."""

import json
import re

import pytest
from support import cli

import boresight


@pytest.fixture
def pair(tmp_path):
    """Results whose box is given by its corners."""
    box = {"image_id": 1, "category_id": 1, "bbox": [60, 60, 20, 20]}
    truth = {
        "images": [{"id": 1, "width": 100, "height": 100}],
        "annotations": [{"id": 1, "area": 400, **box}],
        "categories": [{"id": 1, "name": "`split`"}],
    }
    (tmp_path / "gt.json").write_text(json.dumps(truth))
    (tmp_path / "dt.json").write_text(json.dumps([box | {"bbox": [60, 60, 80, 80], "score": 1}]))
    return tmp_path / "gt.json", tmp_path / "dt.json"


def test_help_is_by_subject_and_every_command_takes_threads_and_json():
    overview = cli("--help").stdout
    assert re.search(r"SCORING:\n  eval .*DATASETS:.*convert.*MODELS:\n  predict", overview, re.S)
    for name in re.findall(r"^  (\w+) {2,}", overview, re.M):
        assert re.search(r"--threads N.*--json", cli(name, "--help").stdout, re.S), name


def test_help_describes_one_protocol_and_only_names_the_flags_of_others():
    own, others = cli("eval", "--help").stdout.split("OTHER PROTOCOLS")
    assert "--iou-type" in own and "--label-map" not in own
    assert re.search(r"ava, ava-slowfast +--label-map", others) and "pbtxt" not in others
    own, others = cli("eval", "--protocol", "ava", "--help").stdout.split("OTHER PROTOCOLS")
    assert "pbtxt" in own and "--iou-type" not in own and "--iou-type" in others


def test_python_is_told_the_keyword_and_the_command_the_flag(pair):
    assert '`result_boxes="xyxy"`' in " ".join(boresight.evaluate(*pair).warnings)
    done = cli("eval", *pair, "--json")
    result = json.loads(done.stdout)
    for text in (done.stderr, " ".join(result["warnings"])):
        assert "--result-boxes xyxy" in text and "`" not in text
    assert list(result["per_class"]) == ["`split`"]  # Users' text stays as it is.
    with pytest.raises(boresight.InvalidInput, match=r"^`max_dets` has 0"):
        boresight.evaluate(*pair, max_dets=0)
    assert "error: --max-dets has 0" in cli("eval", *pair, "--max-dets", 0, status=2).stderr


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("evla gt dt", 'no command "evla"; did you mean eval?'),
        ("evaluate", "did you mean eval?"),
        ("quantise --help-me", "did you mean quantize?"),
        ("train", 'no command "train"; see boresight --help'),
        ("--verison", "did you mean --version?"),
        ("eval --iou_type=segm", 'eval has no flag "--iou_type"; did you mean --iou-type?'),
        ("eval gt dt --maxDets 5", "did you mean --max-dets?"),
        ("eval gt dt --normalized", "did you mean --normalised?"),
        ("report gt dt --output a.html", "did you mean --out?"),
        ("eval gt dt --banana", "see boresight eval --help"),
    ],
)
def test_a_mistyped_name_suggests_the_near_one(typed, answer):
    assert answer in cli(*typed.split(), status=2).stderr
