"""Several ranks: merged scores, signals and failures."""

import ctypes
import os
import subprocess
import sys
import threading
import time

import boresight.torch
import numpy as np
import pytest
import torch
from boresight.torch._modules import copy_from_first_rank
from support import FIXTURES
from torch.utils.data import DataLoader
from torch.utils.data.distributed import DistributedSampler
from train import toy
from train.ranks import die, launch, values_on

import boresight


def tied_predictions(model, ids):
    """Hits and misses with only three scores between them, and nothing for every third image."""
    return [
        {
            "image_id": image,
            "boxes_xyxy": [[0, 0, 50, 30 + image], [image, 0, 50, 50]][: image % 3],
            "scores": [0.5, 0.25 * (1 + image % 2)][: image % 3],
            "category_ids": [1, 1][: image % 3],
        }
        for image in ids.tolist()
    ]


def scores_of(world, count, padded=False, known=None):
    ids = list(range(count))
    sampler = DistributedSampler(ids, world.size, world.rank) if padded else None
    evaluators = {
        "boxes": boresight.Evaluator(toy.ground_truth(known or count)),
        "few": boresight.Evaluator(toy.ground_truth(known or count), max_dets=[1, 1, 1]),
    }
    loader = DataLoader(ids, 1 if count < 4 else 2, sampler=sampler)
    evaluation = boresight.torch.Evaluation(loader, tied_predictions, evaluators)
    model = boresight.torch.data_parallel(toy.network()) if world.size > 1 else toy.network()
    scores = evaluation(model, communicator=world)
    return {name: (one.to_json(), one.precision.tobytes()) for name, one in scores.items()}


@pytest.mark.parametrize("size", [2, *(pytest.param(n, marks=pytest.mark.heavy) for n in (3, 8))])
def test_scores_have_the_same_bits_on_any_number_of_ranks(size):
    alone = boresight.Communicator()
    expected = [scores_of(alone, 21), scores_of(alone, 21), scores_of(alone, 2)]
    assert expected[0]["boxes"] != expected[0]["few"]

    def work(world):
        # With two images, rank 0 has only an empty one, and any from rank 2 on have none.
        scores = [scores_of(world, 21), scores_of(world, 21, padded=True), scores_of(world, 2)]
        with pytest.raises(boresight.InvalidInput, match="1 of the ground truth's 21 images are"):
            scores_of(world, 20, known=21)
        messages = [bytes([rank]) * (rank * 3000) for rank in range(size)]
        assert world.all_gather(messages[world.rank]) == messages
        return scores

    assert values_on(size, work) == [expected] * size


@pytest.mark.parametrize("scored", ["model", "ema"])
def test_the_saved_best_model_gives_the_logged_score(tmp_path, scored):
    def probe(model):
        return {"sum": model(torch.ones(1, 6)).sum()}

    def work(world):
        job = toy.train(tmp_path / "a", world, evaluate=toy.evaluation(), scored=scored)
        seen = []
        toy.train(tmp_path / "b", world, evaluate=lambda m: seen.append(probe(m)), scored=scored)
        return job.run.progress.best.value, [float(one["sum"]) for one in seen]

    first, second = values_on(2, work)
    assert first == second
    model = toy.network()
    boresight.torch.load_weights(model, tmp_path / "a", which="best")
    assert toy.evaluation()(model)["AP"] == first[0] > 0


@pytest.mark.parametrize("mode", ["train", pytest.param("eval", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("target", ["rank", pytest.param("group", marks=pytest.mark.heavy)])
def test_a_signal_makes_all_ranks_save_one_step_and_exit_75(tmp_path, mode, target):
    def signal_once(job, event):
        due = event.kind == "step_begin" and event.mode == mode and event.step >= 4
        if due and job.run.communicator.rank == 1 and not hasattr(job, "signalled"):
            job.signalled = True
            send = f"kill -TERM {os.getpid() if target == 'rank' else -os.getpgrp()}"
            subprocess.run(send, shell=True, check=True, start_new_session=True)

    def loader(data):
        return DataLoader(data, 4, sampler=boresight.DistributedSampler(data), num_workers=1)

    def train(name, world, hook=None):
        evaluation = toy.evaluation(workers=1)
        options = {"loader": loader, "evaluate": evaluation, "run": {"log_every": 50}}
        return toy.train(tmp_path / name, world, hook=hook, **options)

    def stopped(world):
        job = train("run", world, signal_once)
        print("stopped at", job.run.progress.step, file=sys.stderr)
        sys.exit(job.status)

    outcomes = launch(2, stopped)
    assert [one.status for one in outcomes] == [75, 75], outcomes
    step = boresight.Checkpoint(tmp_path / "run").step
    assert all(f"stopped at {step}" in one.stderr for one in outcomes)
    for resumed, whole in values_on(2, lambda w: [train(n, w).digest for n in ("run", "whole")]):
        assert resumed == whole
    assert [row["step"] for row in toy.history(tmp_path / "run", "eval")] == [3, 6, 9]


def throw():
    raise ValueError("a bad sample")


FAULTS = {
    "kill": (die, "died"),
    "stall": (lambda: threading.Event().wait(), "stalled"),
    "throw": (throw, "failed: ValueError: a bad sample"),
}


@pytest.mark.parametrize(
    ("fault", "mode", "culprit"),
    [
        *(
            pytest.param(fault, mode, 1, marks=() if fault == "throw" else pytest.mark.heavy)
            for fault in FAULTS
            for mode in ("train", "eval")
        ),
        pytest.param("kill", "train", 0, marks=pytest.mark.heavy),
        ("throw", "eval", 0),
    ],
)
def test_the_other_ranks_fail_and_name_the_culprit(tmp_path, fault, mode, culprit):
    act, words = FAULTS[fault]

    def hook(job, event):
        due = event.kind == "step_begin" and event.mode == mode and event.step >= 1
        if due and job.run.communicator.rank == culprit:
            act()

    def work(world):
        toy.train(tmp_path, world, hook=hook, evaluate=toy.evaluation())

    limit = {"timeout" if mode == "train" else "deadline": 10} if fault == "stall" else {}
    outcomes = launch(3, work, leave=[culprit] if fault == "stall" else [], **limit)
    for rank, outcome in enumerate(outcomes):
        if rank != culprit:
            assert outcome.status == 1
            message = outcome.stderr.split("RankFailure: ")[-1]
            assert message.startswith(f"rank {culprit} "), outcome.stderr
            assert words in message


@pytest.mark.heavy
def test_a_metric_may_take_longer_than_the_training_groups_timeout(tmp_path):
    def work(world):
        def slow_on_one_rank(model):
            if world.rank == 0:
                time.sleep(12)
                return {"AP": 0.5}

        run = {"evaluate": boresight.Every(steps=5), "steps": 6}
        slow = iter([slow_on_one_rank, lambda model: {"AP": 0.25}])
        job = toy.train(tmp_path, world, run=run, evaluate=lambda model: next(slow)(model))
        return job.run.progress.step, job.run.progress.best.value

    assert values_on(2, work, timeout=10) == [(6, 0.5)] * 2


def test_no_detections_score_zero_with_a_warning(tmp_path, capsys):
    def nothing(model, batch):
        return [{"image_id": image} for image in batch[1]]

    job = toy.train(tmp_path, evaluate=toy.evaluation(predict=nothing))
    assert job.run.progress.epoch == toy.EPOCHS
    assert [row["eval/AP"] for row in toy.history(tmp_path, "eval")] == [0, 0, 0]
    assert "no detections" in capsys.readouterr().err.split("warning: ")[1]


def test_loaders_that_are_not_sharded_alike_are_caught(tmp_path):
    def work(world):
        toy.train(tmp_path / "same", world, loader=lambda data: DataLoader(data, 11))
        with pytest.raises(boresight.InvalidInput, match=r"the ranks have \[2, 3\] batches"):
            toy.train(tmp_path / "uneven", world, loader=lambda d: DataLoader(d, 11 - world.rank))

    values_on(2, work)
    assert "same samples" in toy.history(tmp_path / "same", "warning")[0]["text"]


@pytest.mark.heavy
def test_no_gloo_thread_enters_python_after_a_collective():
    """One that did so during a DataLoader's fork would leave the worker locked for ever."""

    def thread_states_made():
        api, ids = ctypes.pythonapi, []
        api.PyThreadState_Get.restype = ctypes.c_void_p
        thread = threading.Thread(
            target=lambda: ids.append(
                api.PyThreadState_GetID(ctypes.c_void_p(api.PyThreadState_Get()))
            )
        )
        thread.start()
        thread.join()
        return ids[0]

    def work(world):
        model = toy.network()
        with world.watch():
            before = thread_states_made()
            for _ in range(100):
                world.all_gather(b"")
                copy_from_first_rank(model)
            return thread_states_made() - before - 1

    # A thread that the system leaves waiting may still come late now and then.
    assert max(values_on(2, work)) < 10


def test_boxes_masks_proposals_faces_and_poses_are_scored_in_one_pass(tmp_path):
    poses = np.random.default_rng(0).normal(0, 0.3, (2, 3, 14, 3))
    faces = ["0_Parade_1", "0_Parade_2", "1_Dance_7"]
    objects, people = boresight.GroundTruth({1: "box"}), boresight.GroundTruth()
    people.add_joints([0, 1, 2], poses[0])
    for image in range(3):
        shapes = {"boxes_xyxy": [[0, 0, 8, 8]], "masks": np.ones((1, 8, 8), bool)}
        objects.add(image, **shapes, category_ids=[1], width=8, height=8)

    def predict(model, ids):
        (image,) = ids.tolist()
        box = {"boxes_xyxy": [[0, 0, 8, 5 + image]], "scores": [0.5], "category_ids": [1]}
        mask = np.arange(64).reshape(1, 8, 8) < 36 + 10 * image
        found = [{"image_id": image, **box, "masks": mask}]
        return {
            **{name: found for name in ("box", "mask", "proposals")},
            "faces": [{"image_id": faces[image], "boxes_xywh": [[8, 6, 6, 10]], "scores": [0.5]}],
            "pose": [{"sample_ids": image, "joints": poses[1, image]}],
        }

    def work(world):
        evaluators = {
            "box": boresight.Evaluator(objects),
            "mask": boresight.Evaluator(objects, iou_type="segm"),
            "proposals": boresight.Evaluator(objects, protocol="recall"),
            "faces": boresight.Evaluator(FIXTURES / "protocols/widerface/gt", protocol="widerface"),
            "pose": boresight.Evaluator(people, protocol="pose3d"),
        }
        evaluation = boresight.torch.Evaluation(DataLoader(range(3)), predict, evaluators)
        folder = tmp_path / str(world.size)
        with boresight.Run(folder, communicator=world, best="pose/MPJPE") as run:
            scores = evaluation(toy.network(), run)
            run.step()
            assert not run.report({"pose": scores["pose"]}).save
            poses[1] = (poses[0] + poses[1]) / 2  # Half the error, which is better.
            run.step()
            evaluation(toy.network(), run)
            assert run.progress.best.step == 2
        return {name: one.metrics for name, one in scores.items()}

    (alone,) = values_on(1, work)
    assert values_on(2, work) == [alone, alone]
    row = toy.history(tmp_path / "2", "eval")[0]
    assert row["eval/faces/hard"] == alone["faces"]["hard"] is not None
    for name in ("box/AP", "mask/AP", "proposals/AR100", "pose/MPJPE"):
        assert row[f"eval/{name}"] > 0
