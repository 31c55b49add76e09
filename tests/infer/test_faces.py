"""From photographs in folders of events to WIDER FACE's tree and scores."""

import numpy as np
import pytest
from infer import tiny
from infer.faces import FACES, write_wider
from support import cli, cli_json

from boresight import Detector


@pytest.fixture
def wider(tmp_path):
    return write_wider(tmp_path)


def test_the_pyramid_finds_each_face_once_and_counts_both_end_pixels(wider):
    backend = tiny.Rectangles(classes=1)
    detector = Detector(backend, **dict(backend.SETTINGS), face_pyramid=True)
    result = detector.predict(wider / "images", gt=wider / "gt")
    assert result.scores.metrics == {"easy": 1, "medium": 1, "hard": 1}
    assert len(backend.shapes) == 3 * 6  # 1, mirrored, 0.5, 1.04, 0.25 and 0.75.
    result.detections.save_widerface(wider / "tree")
    for place, faces in FACES.items():
        name, count, *rows = (wider / "tree" / f"{place}.txt").read_text().splitlines()
        assert (name, int(count)) == (f"{place}.jpg", len(faces))
        found = sorted([float(value) for value in row.split()[:4]] for row in rows)
        np.testing.assert_allclose(found, np.add(faces, [0, 0, 1, 1]), atol=0.6)


@pytest.mark.heavy
def test_the_command_writes_a_tree_that_scores_as_it_printed(wider):
    model = tiny.write_onnx(wider / "m.onnx", size=None, classes=1)
    options = ["--preset", "yolox", "--scales", "0.1,0.125", "--mirror"]
    command = ["predict", model, wider / "images", *options, "--threads", 1]
    report = cli_json(*command, "--gt", wider / "gt", "--widerface-out", wider / "a")
    assert report["protocol"] == "widerface" and 0 < report["metrics"]["hard"] < 1
    assert cli_json("eval", wider / "gt", wider / "a")["metrics"] == report["metrics"]
    assert cli(*command, "--widerface-out", wider / "b").stdout == ""
    for place in FACES:
        assert (wider / f"a/{place}.txt").read_text() == (wider / f"b/{place}.txt").read_text()

    command[2] /= "1--Dance"
    assert "holds the events" in cli(*command, "--widerface-out", wider / "c", status=2).stderr
