"""What the protocols of label maps share with all others: shards, ranks, intervals and reports."""

import pickle

import numpy as np
import pytest
from segmentation.maps import SAMPLES, blob_pair, expected, save_png
from support import cli, cli_json

import boresight

FILES = {
    "semantic": ("semantic/truth", "semantic/prediction"),
    "surface": ("semantic/truth", "semantic/prediction"),
    "panoptic": ("panoptic/gt.json", "panoptic/pred.json"),
}


def files_of(protocol):
    return [SAMPLES / name for name in FILES[protocol]]


def evaluator_of(protocol, seeds, noise=0.35, **settings):
    evaluator = boresight.Evaluator(protocol=protocol, **settings)
    for seed in seeds:
        truth, prediction = blob_pair(seed, (16, 20), noise=noise)
        evaluator.add(seed, prediction=prediction, truth=truth)
    return evaluator


@pytest.mark.parametrize("protocol", FILES)
def test_shards_merge_to_the_same_bits(protocol, tmp_path):
    command = "eval", *files_of(protocol), "--protocol", protocol
    states = [tmp_path / f"{shard}.state" for shard in range(2)]
    for shard, state in enumerate(states):
        cli(*command, "--shard", f"{shard}/2", "--save-state", state, "--threads", shard + 1)
    assert cli_json("merge", *states[::-1]) == cli_json(*command)
    assert "missing" in cli("merge", states[0], status=2).stderr


@pytest.mark.parametrize("protocol", FILES)
def test_the_first_version_of_the_state_still_opens(protocol):
    stored = boresight.Evaluator.from_bytes((SAMPLES / f"{protocol}-v1.state").read_bytes())
    fresh = boresight.evaluate(*files_of(protocol), protocol=protocol)
    assert stored.compute().metrics == pytest.approx(fresh.metrics, abs=1e-12)


@pytest.mark.parametrize("protocol", ["semantic", "surface"])
def test_order_batches_repeats_and_pickling_change_no_bit(protocol):
    whole = evaluator_of(protocol, range(9))
    merged = pickle.loads(pickle.dumps(evaluator_of(protocol, [8, 2, 0], threads=1)))
    merged.merge(evaluator_of(protocol, [7, 2, 1]))
    truth, prediction = np.stack([blob_pair(seed, (16, 20)) for seed in range(3, 7)], 1)
    merged.add(np.arange(3, 7), prediction=prediction, truth=list(truth))
    assert merged.to_bytes() == whole.to_bytes()
    merged.add(3, prediction=truth[0], truth=truth[0])
    assert "1 image arrived twice with different maps" in merged.compute().warnings[0]
    merged.reset()
    assert merged.compute().warnings[0] == "No image has been added."


def test_images_that_were_never_added_are_left_out_in_the_open():
    evaluator = boresight.Evaluator(files_of("semantic")[0], protocol="semantic", classes=6)
    evaluator.add(0, prediction=np.zeros((40, 56), int))
    assert "3 of the ground truth's 4 images were never added" in evaluator.compute().warnings[0]
    assert evaluator.compute(missing="skip").metrics == evaluator.compute().metrics
    for missing in "error", "empty":
        with pytest.raises(boresight.InvalidInput, match="are missing"):
            evaluator.compute(missing=missing)


def test_calls_that_do_not_fit_the_protocol_are_refused():
    labels = np.ones((4, 4), int)
    bare = boresight.Evaluator(protocol="surface")
    filed = boresight.Evaluator(files_of("surface")[0], protocol="surface")
    boxes = boresight.Evaluator(boresight.GroundTruth([1]))
    calls = {
        "needs its ground truth": lambda: boresight.Evaluator(protocol="coco"),
        "give `truth` too": lambda: bare.add(1, prediction=labels),
        "compares label maps": lambda: bare.add(1, boxes_xyxy=[[0, 0, 1, 1]], scores=[1]),
        "2 entries for 1 image id": lambda: bare.add([1], prediction=[labels] * 2, truth=[labels]),
        "no files of ground truth": lambda: bare.add_file(files_of("surface")[1]),
        "give only the prediction": lambda: filed.add(0, prediction=labels, truth=labels),
        "image 9 is not in": lambda: filed.add(9, prediction=labels),
        "does not score label maps": lambda: boxes.add(1, prediction=labels, truth=labels),
        "other ground truth": lambda: bare.merge(filed),
    }
    for words, call in calls.items():
        with pytest.raises(boresight.InvalidInput, match=words):
            call()


@pytest.mark.parametrize(("protocol", "metric"), [("semantic", "mIoU"), ("surface", "ASSD")])
def test_compare_knows_which_way_is_better(protocol, metric):
    worse, better = (evaluator_of(protocol, range(30), noise) for noise in (0.6, 0.2))
    result = boresight.compare(worse, better, resamples=200)
    assert result.verdict == result.verdicts[metric] == "better"
    assert (result.difference[metric] < 0) == (protocol == "surface")
    assert {row["verdict"] for row in result.classes} == {"better"}
    assert len(result.images) == 20
    assert boresight.compare(worse, worse, resamples=50).verdict == "same"


def test_an_interval_is_as_wide_as_the_cases_spread():
    cases = [evaluator_of("surface", [seed]).compute()["Dice"] for seed in range(60)]
    low, high = boresight.intervals(evaluator_of("surface", range(60))).interval["Dice"]
    assert low < np.mean(cases) < high
    assert high - low == pytest.approx(2 * 1.96 * np.std(cases) / np.sqrt(60), rel=0.2)


def test_compare_pairs_classes_by_label_and_trusts_no_rare_one():
    a, b = (boresight.Evaluator(protocol="surface") for _ in range(2))
    for case in range(12):
        truth = [[2, 2, 0, 5 if case == 0 else 0, 7, 7]]
        a.add(case, truth=truth, prediction=[[2, 2, 1, 0, 7, 0]])
        b.add(case, truth=truth, prediction=truth)
    verdicts = {row["id"]: row["verdict"] for row in boresight.compare(a, b).classes}
    assert verdicts == {5: "unclear", 7: "better"}
    a.add(12, truth=[[1]], prediction=[[1]])
    with pytest.raises(boresight.InvalidInput, match="different images"):
        boresight.compare(a, b)
    b.add(12, truth=[[2]], prediction=[[1]])
    with pytest.raises(boresight.InvalidInput, match="different ground truth"):
        boresight.compare(a, b)


def test_the_commands_give_intervals_and_comparisons_for_panoptic():
    truth, found = files_of("panoptic")
    quality = expected(SAMPLES / "panoptic")["pq"]["All"]["pq"]
    low, high = cli_json("eval", truth, found, "--interval")["interval"]["PQ"]
    assert low < quality < high
    gain = boresight.evaluate(truth, truth)["PQ"] - quality
    assert cli_json("compare", truth, found, truth)["difference"]["PQ"] == pytest.approx(gain)


@pytest.mark.parametrize("protocol", FILES)
def test_a_report_lists_the_worst_images_and_no_curves(protocol):
    report = boresight.report(*files_of(protocol), protocol=protocol, worst=3)
    assert (report.best_f1, report.errors) == (None, None)
    headline = next(iter(report.scores.metrics))
    images = range(4) if protocol == "panoptic" else "0123"
    alone = {
        image: boresight.evaluate(*files_of(protocol), protocol=protocol, image_ids=[image])[
            headline
        ]
        for image in images
    }
    wanted = sorted(alone.items(), key=lambda item: item[1])[:3]
    assert [(row["id"], row[headline]) for row in report.worst_images] == wanted


def test_a_semantic_report_has_the_confusions_in_pixels(tmp_path):
    save_png(tmp_path / "gt/a.png", np.uint8([[0, 0, 0, 0, 1, 1]]))
    save_png(tmp_path / "dt/a.png", np.uint8([[0, 1, 1, 1, 1, 0]]))
    report = boresight.report(tmp_path / "gt", tmp_path / "dt", protocol="semantic", classes=2)
    assert report.confusions == [
        {"truth": "0", "predicted": "1", "count": 3, "share": 0.75},
        {"truth": "1", "predicted": "0", "count": 1, "share": 0.5},
    ]
