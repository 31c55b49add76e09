import contextlib
import io
import json

import numpy as np
import pytest
from analysis.simulated import coco, detect, detections, ground_truth, objects, records, save
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import cli, cli_json, shared

import boresight
from boresight import _core


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Ground truth, a model, and a clearly better one."""
    random = np.random.default_rng(0)
    truth = objects(random, 80)
    return save(
        tmp_path_factory.mktemp("compare"),
        gt=coco(records(truth), ["cat", "dog", "owl"], 80),
        a=records(detect(random, truth, 0.1)),
        b=records(detect(random, truth, 0.04)),
    )


def evaluator_of(truth, results, **settings):
    evaluator = boresight.Evaluator(truth, **settings)
    evaluator.add_file(results)
    return evaluator


@pytest.mark.parametrize("digits", [6, 1, 0], ids=["distinct scores", "ties", "two scores"])
def test_weights_equal_pycocotools_on_physically_repeated_images(tmp_path, digits):
    random = np.random.default_rng(digits)
    columns = objects(random, 25, classes=2)
    truth = [row | {"iscrowd": int(random.random() < 0.1)} for row in records(columns)]
    found = records(detect(random, columns, digits=digits))
    evaluator = evaluator_of(*save(tmp_path, gt=coco(truth, "ab", 25), dt=found))
    for _ in range(3):
        drawn = np.sort(random.integers(0, 25, 25))
        truth_copies, found_copies = (
            [
                row | {"image_id": copy}
                for copy, image in enumerate(drawn)
                for row in rows
                if row["image_id"] == image
            ]
            for rows in (truth, found)
        )
        paths = save(tmp_path, gt2=coco(truth_copies, "ab", 25), dt2=found_copies)
        with contextlib.redirect_stdout(io.StringIO()):
            loaded = COCO(paths[0])
            reference = COCOeval(loaded, loaded.loadRes(str(paths[1])), "bbox")
            reference.evaluate()
            reference.accumulate()
            reference.summarize()
        metrics, classes = _core.resample(evaluator, drawn.tolist())
        assert metrics == pytest.approx(reference.stats, abs=1e-12)
        by_class = reference.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
        assert classes == pytest.approx(by_class, abs=1e-12)


def test_intervals_cover_the_true_values_as_often_as_they_claim():
    random = np.random.default_rng(1)

    def draw(images):
        truth = objects(random, images)
        a, b = (detections(detect(random, truth, noise)) for noise in (0.08, 0.07))
        return ground_truth(truth), a, b

    everything, a, b = draw(40_000)
    before, after = (boresight.evaluate(everything, found, threads=1) for found in (a, b))
    names = ["AP", "AP50", "AR100"]
    covered = []
    for trial in range(200):
        truth, a, b = draw(100)
        options = {"resamples": 200, "confidence": 0.9, "seed": trial, "threads": 1}
        change = boresight.compare(truth, a, b, **options).interval
        single = boresight.intervals(truth, a, **options).interval
        covered.append(
            [change[n][0] <= after[n] - before[n] <= change[n][1] for n in names]
            + [single[n][0] <= before[n] <= single[n][1] for n in names]
        )
    # 200 trials have a standard error of 0.021.
    assert np.mean(covered, axis=0) == pytest.approx([0.9] * 6, abs=0.06)


def test_pairing_finds_a_change_that_separate_intervals_would_hide():
    random = np.random.default_rng(2)
    truth = objects(random, 150)
    a, b = (detections(detect(np.random.default_rng(3), truth, noise)) for noise in (0.08, 0.077))
    result = boresight.compare(ground_truth(truth), a, b, resamples=300)
    alone = boresight.intervals(ground_truth(truth), a, resamples=300).interval["AP"]
    assert result.verdict == "better"
    assert alone[0] < result.b["AP"] < alone[1]


def test_the_command_gives_differences_intervals_and_a_verdict(files):
    truth, a, b = files
    printed = cli_json("compare", truth, a, b)
    before, after = boresight.evaluate(truth, a), boresight.evaluate(truth, b)
    assert printed["a"] == before.metrics
    assert printed["difference"] == {name: after[name] - before[name] for name in before.metrics}
    for name, (low, high) in printed["interval"].items():
        assert low < printed["difference"][name] < high
    assert printed["verdict"] == "better"
    moved = [after.per_class[name]["AP"] - row["AP"] for name, row in before.per_class.items()]
    assert [row["difference"] for row in printed["classes"]] == sorted(moved, key=abs)[::-1]
    assert printed == json.loads(boresight.compare(truth, a, b).to_json())

    text = cli("compare", truth, b, a).stdout
    assert text.splitlines()[-1].startswith("B is worse than A: AP moves by -0.")
    assert text == str(boresight.compare(truth, b, a))


def test_equal_results_have_not_changed(files):
    result = boresight.compare(files[0], files[1], files[1], resamples=50)
    assert result.verdict == "same"
    assert set(map(tuple, result.interval.values())) == {(0, 0)}
    assert result.classes == result.images == []


def test_a_change_in_one_image_is_traced_to_it_and_proves_nothing(files, tmp_path):
    found = json.loads(files[2].read_text())
    (without,) = save(tmp_path, dt=[row for row in found if row["image_id"] != 7])
    result = boresight.compare(files[0], files[2], without)
    assert result.difference["AP"] < 0
    assert result.verdict == "unclear"
    assert result.summary.startswith("The change may be noise")
    assert result.images[0]["id"] == 7
    assert result.images[0]["difference"] > 0


def test_a_handful_of_images_gives_no_verdict(files):
    result = boresight.compare(*files, image_ids=[1, 2, 3], resamples=100)
    assert set(result.verdicts.values()) <= {"unclear", "same"}
    assert any("only 3 images" in warning for warning in result.warnings)


def test_the_seed_matters_and_threads_do_not(files):
    one, three, other = (
        boresight.compare(*files, resamples=100, **options).interval
        for options in ({"threads": 1}, {"threads": 3}, {"seed": 1})
    )
    assert one == three != other


def test_eval_adds_intervals_and_keeps_its_other_output(files):
    printed = cli_json("eval", *files[:2], "--interval", "--fail-under", "AP=0.99", status=1)
    scores = json.loads(boresight.evaluate(*files[:2]).to_json())
    assert {key: printed[key] for key in scores} == scores
    assert printed["interval"] == boresight.intervals(evaluator_of(*files[:2])).interval
    wider = boresight.intervals(*files[:2], confidence=0.99).interval["AP"]
    low, high = printed["interval"]["AP"]
    assert wider[0] < low < scores["metrics"]["AP"] < high < wider[1]
    assert f"{low:.4f} to {high:.4f}" in cli("eval", *files[:2], "--interval").stdout
    assert "add --interval" in cli("eval", *files[:2], "--seed", 1, status=2).stderr


def test_undefined_metrics_and_empty_results(files, tmp_path):
    (nothing,) = save(tmp_path, dt=[])
    ranges = "all=0:1e10,huge=1e9:1e10"
    result = boresight.compare(files[0], nothing, files[1], area_ranges=ranges, resamples=50)
    assert result.verdict == "better"
    assert result.difference["AP_huge"] is result.interval["AP_huge"] is None
    assert any(warning.startswith("A: ") for warning in result.warnings)


def test_what_cannot_be_compared_is_refused(files, tmp_path):
    truth, a, b = files
    first = evaluator_of(truth, a)
    with pytest.raises(boresight.InvalidInput, match="different max_dets"):
        boresight.compare(first, evaluator_of(truth, b, max_dets=[5]))
    edited = json.loads(truth.read_text())
    edited["annotations"].pop()
    with pytest.raises(boresight.InvalidInput, match="different ground truth"):
        boresight.compare(first, evaluator_of(*save(tmp_path, gt=edited), b))
    with pytest.raises(boresight.InvalidInput, match="different images"):
        boresight.compare(first, boresight.Evaluator(truth), missing="skip")
    with pytest.raises(boresight.InvalidInput, match=r"such as 0\.95"):
        boresight.compare(first, first, confidence=95)
    with pytest.raises(boresight.InvalidInput, match="give from 40"):
        boresight.intervals(first, resamples=10)
    with pytest.raises(TypeError, match="two Evaluators"):
        boresight.compare(a, b)
    with pytest.raises(TypeError, match="leave out iou_type"):
        boresight.compare(first, first, iou_type="segm")


def test_yolox_beats_nanodet():
    folder = shared("data/val2017-images")
    result = boresight.compare(folder / "gt.json", folder / "dt-nanodet.json", folder / "dt.json")
    assert result.difference["AP"] == pytest.approx(0.2846 - 0.2256, abs=1e-4)
    assert result.verdict == "better"
