"""Ultralytics' tests, which test_adapters.py runs apart: it changes settings of the process."""

import csv
import json
import multiprocessing
import pickle
import signal

import numpy as np
import pytest
from PIL import Image
from protocols.ultralytics_reference import import_offline, tiny_job
from train import toy
from train.ranks import die

import boresight


@pytest.fixture(scope="module", autouse=True)
def libraries(tmp_path_factory):
    global ultralytics, attach
    ultralytics = import_offline(tmp_path_factory.mktemp("ultralytics"))
    from boresight.ultralytics import attach


def job_in(folder, kind):
    """Its pictures have to be scaled and padded."""
    job = tiny_job(ultralytics, folder, kind)
    for path in (folder / "images/val").iterdir():
        Image.open(path).resize((128, 112 if kind != "obb" else 128)).save(path)
    return job


def status_of(folder):
    return json.loads((folder / "run.json").read_text())["status"]


@pytest.fixture(scope="module")
def detection(tmp_path_factory, libraries):
    """A training that was killed in its third epoch, and resumed."""
    folder = tmp_path_factory.mktemp("detection")
    model, common, training = job_in(folder, "bbox")

    def first():
        attach(model, log_every=1, hooks=[lambda e: e.step == 10 and e.kind == "log" and die()])
        model.train(**common, **training)

    process = multiprocessing.get_context("fork").Process(target=first)
    process.start()
    process.join(300)
    assert process.exitcode == -signal.SIGKILL
    model = ultralytics.YOLO(folder / "train/weights/last.pt")
    attach(model, log_every=1)
    model.train(resume=True)
    return folder, common


def test_a_resumed_training_logs_each_step_once_and_ultralytics_own_numbers(detection):
    folder = detection[0] / "train/boresight"
    assert [row["step"] for row in toy.history(folder, "train")] == list(range(1, 25))
    with (folder.parent / "results.csv").open() as file:
        theirs = list(csv.DictReader(file))
    for ours, column in [("mAP50-95(B)", "metrics/mAP50-95(B)"), ("cls_loss", "val/cls_loss")]:
        expected = pytest.approx([float(row[column]) for row in theirs], abs=1e-4)
        assert [row[f"eval/{ours}"] for row in toy.history(folder, "eval")] == expected
    losses = np.reshape([row["train/box_loss"] for row in toy.history(folder, "train")], (6, 4))
    assert losses.mean(1) == pytest.approx([float(r["train/box_loss"]) for r in theirs], abs=1e-4)
    (tested,) = toy.history(folder, "test")
    best = max(row["eval/AP"] for row in toy.history(folder, "eval"))
    assert tested["test/AP"] == pytest.approx(best, abs=0.02) and best > 0.02
    assert status_of(folder) == "finished" and "data:image" in (folder / "report.html").read_text()
    assert "other 1 are left out" in toy.warnings_of(folder)  # It has a label outside it.
    assert b"boresight._" not in (folder.parent / "weights/best.pt").read_bytes()


def test_val_scores_against_other_ground_truth_and_keeps_the_trainings_logs(detection, tmp_path):
    folder, common = detection
    labels = boresight.GroundTruth.read(common["data"])
    truth = boresight.GroundTruth({3: "blue", 5: "green", 9: "red"})
    for number, image in enumerate(labels.images):
        rows = labels[image.pop("id")]
        ids = [[9, 5][n] for n in rows.category_ids]
        image["file_name"] = image["file_name"].rpartition("/")[2]
        truth.add(number, boxes_xyxy=rows.boxes_xyxy, category_ids=ids, **image)
    truth.save(tmp_path / "gt.json")
    model, logs = ultralytics.YOLO(folder / "train/weights/best.pt"), folder / "train/boresight"
    before = toy.history(logs)

    def ap(arguments=(), **options):
        callback = attach(model, logs, **options)
        model.val(**common, **dict(arguments))
        assert callback.last_report.scores["AP"] == callback.scores["AP"]
        return callback.scores["AP"]

    whole = ap()
    assert 0.02 < whole == pytest.approx(ap(ground_truth=tmp_path / "gt.json"))
    assert toy.history(logs) == before and status_of(logs / "val") == "finished"
    assert (ap({"classes": [0]}) + ap({"classes": [1]})) / 2 == pytest.approx(whole, abs=0.01)
    assert ap({"single_cls": True}) > 0.02
    with pytest.raises(boresight.InvalidInput, match=r"no image for .*scene00\.png"):
        ap(ground_truth=truth.select(image_ids=range(1, 32)))
    with pytest.raises(boresight.InvalidInput, match="lacks the dataset's classes"):
        ap(ground_truth=boresight.GroundTruth({1: "green", 2: "crimson"}))


@pytest.mark.parametrize("kind", ["bbox", "segm", "keypoints", "obb"])
def test_cocos_scores_are_those_of_the_predictions_that_ultralytics_saves(tmp_path, kind):
    model, common, training = job_in(tmp_path, kind)
    (tmp_path / "labels/val/scene01.txt").write_text("")
    callback = attach(model)
    training["epochs"] += 5 * (kind == "keypoints")
    model.train(**common, **training, val=False)
    in_training = callback.last_report.scores["AP"]
    model.val(**common, save_json=True, name="val")
    settings = {"iou_type": kind} | ({"keypoint_sigmas": [0.25] * 4} if kind == "keypoints" else {})
    ours = toy.history(tmp_path / "val/boresight", "test")[0]
    name = {"segm": "test/mask/AP", "keypoints": "test/keypoints/AP"}.get(kind, "test/AP")
    theirs = tmp_path / "val/predictions.json"
    saved = boresight.evaluate(common["data"], theirs, result_classes="index1", **settings)
    # Ultralytics saves masks rounded down.
    assert ours[name] == pytest.approx(saved["AP"], abs=0.02 if kind == "segm" else 1e-3)
    assert ours[name] == pytest.approx(in_training) and ours[name] > 0.02
    again = boresight.evaluate(
        common["data"], tmp_path / "val/boresight/detections.json", **settings
    )
    assert again["AP"] == pytest.approx(ours[name])


def test_a_hook_stops_a_training_and_an_exception_fails_it(tmp_path):
    model, common, training = job_in(tmp_path, "bbox")
    attach(
        model, tmp_path / "stop", hooks=[lambda event: boresight.Due(stop=event.kind == "scores")]
    )
    model.train(**common, **training)
    assert model.trainer.epoch == 0 and status_of(tmp_path / "stop") == "finished"
    attach(model, tmp_path / "fail")
    copied = pickle.loads(pickle.dumps(model.callbacks))  # As for several GPUs.
    assert copied["on_train_start"][-1].__self__ is copied["teardown"][-1].__self__
    model.add_callback("on_train_batch_end", lambda trainer: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.train(**common, **training)
    assert status_of(tmp_path / "fail") == "failed"
