"""`eval --shard` and `merge`, for job arrays."""

import json

import pytest
from support import cli, cli_json


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    images = range(1, 8)
    box = {"category_id": 1, "bbox": [0, 0, 50, 50], "area": 2500, "iscrowd": 0}
    truth = {
        "images": [{"id": image, "width": 99, "height": 99} for image in images],
        "annotations": [{"id": image, "image_id": image, **box} for image in images],
        "categories": [{"id": 1, "name": "box"}],
    }
    found = [
        {"image_id": image, "category_id": 1, "bbox": [0, 0, 50, side], "score": 0.5}
        for image in images[1:]
        for side in (15 + 5 * image, 40)
    ]
    other = truth | {"annotations": truth["annotations"][1:]}
    for name, content in [("gt", truth), ("dt", found), ("other", other)]:
        (folder / name).write_text(json.dumps(content))
    return folder


def save(files, shard, *options, truth="gt"):
    state = files / f"{truth}-{shard.replace('/', '-')}-{len(options)}.state"
    arguments = files / truth, files / "dt", "--shard", shard, "--save-state", state, *options
    assert cli_json("eval", *arguments)["state"] == str(state)
    return state


@pytest.mark.parametrize("count", [1, 3, 8])
def test_merged_shards_equal_the_whole_in_any_order_and_a_repeat_counts_once(files, count):
    states = [save(files, f"{index}/{count}") for index in range(count)]
    whole = cli_json("eval", files / "gt", files / "dt")
    assert 0 < whole["metrics"]["AP"] < 1
    assert cli_json("merge", *states) == whole
    assert cli_json("merge", *states[::-1], states[0])["metrics"] == whole["metrics"]


def test_missing_foreign_and_damaged_shards_are_refused(files):
    first, cut = save(files, "0/2"), files / "cut"
    cut.write_bytes(first.read_bytes()[:-1])
    for second, words in [
        (first, "3 of the ground truth's 7 images are missing"),
        (
            save(files, "1/2", truth="other"),
            "other-1-2-0.state: it was scored against other ground",
        ),
        (save(files, "1/2", "--max-dets", "1,2,3"), "same settings"),
        (cut, "cut: "),
        (files / "dt", "dt: "),
    ]:
        assert words in cli("merge", first, second, status=2).stderr
    cli("merge", first, save(files, "1/2"), "--fail-under", "AP=0.99", status=1)


def test_bad_options_are_refused(files):
    inputs, state = (files / "gt", files / "dt"), ("--save-state", files / "unused")
    for shard in ("2/2", "1", "0/0", "a/b", "0/2x", ""):
        assert "give I/N" in cli("eval", *inputs, "--shard", shard, *state, status=2).stderr
    assert "needs --save-state" in cli("eval", *inputs, "--shard", "0/2", status=2).stderr
    assert "overwrite" in cli("eval", *inputs, "--save-state", files / "dt", status=2).stderr
