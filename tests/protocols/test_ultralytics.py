"""Ultralytics' mAP: stored and shared results, the package itself, and a real `val`."""

import json
import os
import pickle
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from protocols.ultralytics_scenes import (
    KINDS,
    METRICS,
    evaluator_of,
    images_of,
    make_scene,
    our_metrics,
)
from support import FIXTURES, ROOT, cli_json, shared

import boresight

VERSIONS = {"ultralytics": "8.4.190", "ultralytics-8.3": "8.3.253"}
STORED = FIXTURES / "ultralytics"


def run_reference(folder, job):
    command = [sys.executable, "-m", "protocols.ultralytics_reference", folder, job]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def write_yolo(folder, labels, predictions):
    for name, files in (("labels", labels), ("predictions", predictions)):
        (folder / name).mkdir()
        for stem, text in files.items():
            (folder / name / f"{stem}.txt").write_text(text)
    return folder / "labels", folder / "predictions"


def unpack_yolo(name, folder):
    """The shared sets have sizes but no pictures."""
    from PIL import Image

    with tarfile.open(shared(f"data/{name}/yolo.tar.xz")) as archive:
        archive.extractall(folder)
    (folder / "images").mkdir()
    for stem, size in json.loads((folder / "sizes.json").read_text()).items():
        Image.new("1", tuple(size)).save(folder / f"images/{stem}.png")
    return folder / "labels", folder / "predictions"


def assert_official(scores, protocol, case):
    wanted = json.loads(shared("data/ultralytics/expected.json").read_text())[VERSIONS[protocol]][
        case
    ]
    assert scores.metrics == pytest.approx({name: wanted[name] for name in METRICS}, abs=1e-12)
    rows = [row for row in scores.per_class.values() if row["AP50"] is not None]
    for row, theirs in zip(
        rows, wanted.get("per_class", {}).values(), strict="per_class" in wanted
    ):
        values = [np.mean(theirs["ap"]), theirs["ap"][0], theirs["ap"][5], theirs["p"], theirs["r"]]
        assert list(row.values()) == pytest.approx(values, abs=1e-12)


@pytest.mark.parametrize("protocol", VERSIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_stored_results_of_both_versions(protocol, kind):
    scenes = json.loads((STORED / "scenes.json").read_text())
    wanted = json.loads((STORED / "scores.json").read_text())[VERSIONS[protocol]]
    for scene, theirs in zip(scenes, wanted, strict=True):
        ours = our_metrics(images_of(scene), kind, protocol)
        assert ours == pytest.approx(theirs[kind], abs=1e-12)


@pytest.mark.parametrize("protocol", VERSIONS)
def test_the_shared_boxes_rotated_boxes_and_poses(protocol, tmp_path):
    labels, predictions = unpack_yolo("ultralytics", tmp_path / "boxes")
    assert_official(boresight.evaluate(labels, predictions, protocol=protocol), protocol, "boxes")
    cut = boresight.Detections.read(predictions).select(min_score=0.25)
    scores = boresight.evaluate(labels, cut, protocol=protocol)
    assert_official(scores, protocol, "boxes_score_from_0.25")
    assert any("cutting low scores" in w for w in scores.warnings) == (protocol != "ultralytics")

    files = unpack_yolo("obb-coco", tmp_path / "obb")
    assert_official(boresight.evaluate(*files, protocol=protocol, iou_type="obb"), protocol, "obb")
    assert any("obb" in w for w in boresight.evaluate(*files, protocol=protocol).warnings)

    files = [shared(f"data/keypoints-val2017/{name}.json") for name in ("gt", "dt")]
    scores = boresight.evaluate(*files, protocol=protocol, iou_type="keypoints")
    assert_official(scores, protocol, "pose")


def test_a_perfect_class_scores_0_995_and_only_8_3_credits_recall_never_reached(tmp_path):
    rows = "0 .2 .2 .2 .2\n1 .5 .5 .2 .2\n1 .8 .8 .2 .2"
    files = write_yolo(tmp_path, {"a": rows}, {"a": "0 .2 .2 .2 .2 .9\n1 .5 .5 .2 .2 .8"})
    for protocol, half_found in (("ultralytics", 0.495), ("ultralytics-8.3", 0.75)):
        printed = cli_json("eval", *files, "--protocol", protocol)
        areas = [row["AP50-95"] for row in printed["per_class"].values()]
        assert areas == pytest.approx([0.995, half_found])


def test_only_todays_rules_give_a_detection_its_second_choice(tmp_path):
    """Both detections prefer the first object, and the second also overlaps the other."""
    found = {"a": "0 .5 .5 .4 .4 .9\n0 .51 .5 .4 .4 .8"}
    files = write_yolo(tmp_path, {"a": "0 .5 .5 .4 .4\n0 .55 .5 .4 .4"}, found)
    recalls = [boresight.evaluate(*files, protocol=protocol)["recall"] for protocol in VERSIONS]
    assert recalls == [1, 0.5]


def test_repeated_rows_and_images_with_a_stray_label_are_left_out_with_a_warning(tmp_path):
    labels = {"a": "0 .5 .5 .2 .2\n0 .5 .5 .2 .2", "b": "0 .5 .5 .2 .2\n0 1.02 .5 .2 .2"}
    files = write_yolo(tmp_path, labels, {"a": "0 .5 .5 .2 .2 .5", "b": "0 .1 .1 .1 .1 .9"})
    scores = boresight.evaluate(*files, protocol="ultralytics")
    assert scores["mAP50-95"] == pytest.approx(0.995)
    assert any("a.txt: line 2" in w and "repeats" in w for w in scores.warnings)
    assert any("b.txt" in w and "not scored" in w for w in scores.warnings)


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_merge_to_the_same_bits(kind):
    images = images_of(make_scene(5, images=12))
    ranks = [evaluator_of(images, kind) for _ in range(3)]
    for image in np.random.default_rng(0).permutation(12).tolist():
        for evaluator, found in (ranks[image % 3], ranks[image % 2]):
            evaluator.add(image, **found[image])
    merged = boresight.Evaluator.from_bytes(ranks[0][0].to_bytes())
    for evaluator, _ in ranks[1:]:
        merged.merge(evaluator)
    assert list(merged.compute(missing="error").metrics.values()) == our_metrics(images, kind)


def test_intervals_comparison_and_report():
    folder = FIXTURES / "cases/baseline_bbox"
    files, settings = (folder / "gt.json", folder / "dt.json"), {"protocol": "ultralytics"}
    headline = boresight.evaluate(*files, **settings)["mAP50-95"]
    low, high = boresight.intervals(*files, resamples=50, **settings).interval["mAP50-95"]
    assert low <= headline <= high
    assert low < high
    change = boresight.compare(*files, boresight.Detections(), resamples=50, **settings)
    assert change.difference["mAP50-95"] == -headline
    report = boresight.report(*files, **settings)
    assert report.explained == "IoU 0.5"
    assert report.best_f1["true_positives"] > 0
    assert report.errors is not None


@pytest.mark.heavy
def test_random_scenes_agree_with_the_package(tmp_path):
    scenes = [make_scene(seed, points=17 if seed % 2 else 5) for seed in range(100, 130)]
    (tmp_path / "scenes.json").write_text(json.dumps(scenes))
    run_reference(tmp_path, "score")
    wanted = json.loads((tmp_path / "scores.json").read_text())[VERSIONS["ultralytics"]]
    for scene, theirs in zip(scenes, wanted, strict=True):
        for kind in KINDS:
            assert our_metrics(images_of(scene), kind) == pytest.approx(theirs[kind], abs=1e-12)


@pytest.mark.heavy
def test_a_real_val_prints_our_numbers(tmp_path):
    run_reference(tmp_path, "val")
    for kind in KINDS:
        folder = tmp_path / kind
        printed, seen = pickle.loads((folder / "val.pickle").read_bytes())
        assert 0.02 < printed[0] < 0.98, f"the {kind} model must be neither useless nor perfect"
        assert our_metrics(seen, kind) == pytest.approx(printed, abs=1e-9), kind

        # Saved shapes are clipped and rounded, and `val` draws true masks at a quarter of the size.
        for name in ("labels", "predictions.json") if kind != "segm" else ():
            files = folder / "data.yaml", folder / "val" / name
            scores = boresight.evaluate(*files, protocol="ultralytics", iou_type=kind)
            assert list(scores.metrics.values()) == pytest.approx(printed, abs=0.005), (kind, name)
