"""A checkpoint that may be the one the user wants is never deleted."""

import shutil

import numpy as np
import pytest
import torch
from support import FIXTURES, cli
from train import released_job, toy
from train.toy import warnings_of

import boresight
from boresight import Checkpoint, Every


def scored_run(folder, scores, **options):
    """A step for each of `scores`. Each checkpoint holds the number of its step."""
    with boresight.Run(folder, keep=1, **options) as run:
        for one in scores:
            run.step()
            run.report(one)
            run.save({"model": {"w": np.array(run.progress.step)}})
    return run


def steps_left(folder):
    return sorted(
        int(path.name.split("-")[-1]) for path in folder.glob("checkpoints/0*-step-*[0-9]")
    )


FALLING = "hd95 HD95 asd ASSD mse RMSE MPJPE PA-MPJPE Loss/val valLoss dice_loss loss_iou top1_err"
RISING = "Dice val/mIoU AP50 mAP50-95 top1_acc F1 PSNR meanDice gloss_accuracy"


@pytest.mark.parametrize("name", (FALLING + " " + RISING).split())
def test_usual_names_get_their_direction_and_the_console_states_it(tmp_path, capsys, name):
    scored_run(tmp_path, [{name: value} for value in (9, 1, 5, 5, 5, 5)], best=name)
    step, word = (2, "lower") if name in FALLING.split() else (1, "higher")
    assert (Checkpoint(tmp_path, "best").step, steps_left(tmp_path)) == (step, [step, 6])
    assert f"at step {step} ({word} is better)" in capsys.readouterr().err
    assert not warnings_of(tmp_path)


@pytest.mark.parametrize(
    "name", ["wobble", "neg_mse", "error_recall", "dice_celoss", "sq_rel", "精度"]
)
def test_both_extremes_are_kept_while_the_direction_is_a_guess(tmp_path, name):
    scored_run(tmp_path, [{name: value} for value in (9, 1, 5, 5)])
    assert steps_left(tmp_path) == [1, 2, 4]
    assert [Checkpoint(tmp_path, f"{end}-{name}").step for end in ("highest", "lowest")] == [1, 2]
    assert warnings_of(tmp_path).count("which is a guess") == 1

    for higher, step in [(False, 2), (True, 1)]:
        scored_run(tmp_path, [{name: 5}], higher_is_better=higher)
        assert Checkpoint(tmp_path, "best").step == step
        assert Checkpoint(tmp_path / "checkpoints/best").step == step
    assert steps_left(tmp_path) == [1, 2, 6]


def test_a_direction_that_was_given_or_comes_from_a_protocol_is_no_guess(tmp_path):
    scored_run(tmp_path / "a", [{"wobble": value} for value in (9, 1, 5)], higher_is_better=False)
    assert (steps_left(tmp_path / "a"), warnings_of(tmp_path / "a")) == ([2, 3], "")
    faces = FIXTURES / "protocols/widerface"
    scores = boresight.evaluate(faces / "gt", faces / "dt", protocol="widerface")
    assert len(scored_run(tmp_path / "b", [scores], best="hard").progress.bests) == 1


@pytest.mark.parametrize(
    ("options", "later"),
    [
        ({"best": "AP50"}, [{"AP": 0.9, "AP50": 0.2}, {"AP": 0.1, "AP50": 0.1}]),
        ({}, [{"loss": 0.2, "AP": 0.9}, {"loss": 0.3, "AP": 0.1}]),
        ({"higher_is_better": False}, [{"AP": 0.2}, {"AP": 0.3}]),
    ],
)
def test_a_former_best_outlives_a_change_of_the_rule(tmp_path, options, later):
    scored_run(tmp_path, [{"AP": 0.5}, {"AP": 0.4}])
    scored_run(tmp_path, later, **options)
    scored_run(tmp_path, later[1:], **options)
    assert steps_left(tmp_path) == [1, 3, 5]
    assert (Checkpoint(tmp_path, "best").step, Checkpoint(tmp_path, "highest-AP").step) == (3, 1)
    assert 'former best, 0.5 at step 1, is kept as "highest-AP"' in warnings_of(tmp_path)


@pytest.mark.parametrize(("best", "steps"), [("AP", [2, 3, 4]), ("AP50", [1, 2, 3, 4])])
def test_the_best_of_a_released_run_is_continued_or_kept(tmp_path, best, steps):
    folder = shutil.copytree(FIXTURES / "run_v1", tmp_path / "run")
    scores = [{"AP": 0.6, "AP50": 0.6}, {"AP": 0.1, "AP50": 0.1}]
    scored_run(folder, scores, best=best, config={"lr": 0.1})
    assert steps_left(folder) == steps  # Step 2 is the final one.


def test_a_fit_of_the_release_resumes_exactly_and_its_best_is_set_right(tmp_path):
    folder = shutil.copytree(FIXTURES / "fit_v1", tmp_path / "run")
    run = released_job.train(folder)
    released_job.train(tmp_path / "whole")
    assert run.resumed.step == 5
    assert not [reason for reason in run.inexact if " changed from " not in reason]  # The CPU may.
    for part in ("model", "ema"):
        torch.testing.assert_close(
            *(Checkpoint(one).load(part) for one in (folder, tmp_path / "whole"))
        )
    assert (Checkpoint(folder, "best").step, Checkpoint(folder, "highest-hd95").step) == (6, 2)
    assert 'from now on is the lowest "hd95"' in warnings_of(folder)


def test_a_run_keeps_a_best_for_each_metric(tmp_path):
    rows = [(0.5, 1, 3), (0.9, 7, 3), (0.6, 5, 2), (0.6, 5, 3), (0.6, 5, 3)]
    scores = [{"Dice": dice, "val/HD95": hd, "wobble": wobble} for dice, hd, wobble in rows]
    options = {"best": ["Dice", "val/HD95", "wobble"], "higher_is_better": {"wobble": False}}
    scored_run(tmp_path, scores[:3], **options)
    run = scored_run(tmp_path, scores[3:], **options)
    assert [(one.name, one.step) for one in run.progress.bests] == [
        ("Dice", 2),
        ("val/HD95", 1),
        ("wobble", 3),
    ]
    assert (steps_left(tmp_path), warnings_of(tmp_path)) == ([1, 2, 3, 5], "")
    assert Checkpoint(tmp_path, "lowest-val/HD95").load("model")["w"] == 1
    assert "verified  lowest-val_HD95" in cli("runs", tmp_path).stdout
    with pytest.raises(boresight.InvalidInput, match=r"give one of best, .*lowest-wobble"):
        Checkpoint(tmp_path, "HD95")
    with pytest.raises(boresight.InvalidInput, match="by name"):
        boresight.Run(tmp_path, best=["a", "b"], higher_is_better=False)
    with pytest.raises(boresight.InvalidInput, match="not in best"):
        boresight.Run(tmp_path, best="a", higher_is_better={"b": False})


def zipped(source, target):
    shutil.unpack_archive(shutil.make_archive(f"{target}-archive", "zip", source), target)


@pytest.mark.parametrize("copy", [shutil.copytree, zipped])
def test_links_stay_true_in_a_copied_run(tmp_path, copy):
    scored_run(tmp_path / "a", [{"AP": 0.5}, {"AP": 0.4}], steps=2)
    copy(tmp_path / "a", folder := tmp_path / "b")

    def linked():
        return [Checkpoint(folder / "checkpoints" / k).step for k in ("best", "latest", "final")]

    assert linked() == [1, 2, 2]
    scored_run(folder, [{"AP": 0.6}, {"AP": 0.1}], steps=4)
    assert linked() == [3, 4, 4]
    assert {path.name for path in folder.glob("checkpoints/[a-z]*")} == {"best", "latest", "final"}


def test_a_copied_link_that_is_the_only_copy_is_not_deleted(tmp_path):
    scored_run(tmp_path / "a", [{"AP": 0.5}, {"AP": 0.4}])
    for name, left_out in [("links", "0*"), ("partly", "*-step-1")]:
        shutil.copytree(tmp_path / "a", tmp_path / name, ignore=shutil.ignore_patterns(left_out))
        assert scored_run(tmp_path / name, [{"AP": 0.1}]).resumed.step == 2
    assert Checkpoint(tmp_path / "links", "best").step == 1
    assert Checkpoint(tmp_path / "partly/checkpoints/best.copy").step == 1
    assert "it is now best.copy" in warnings_of(tmp_path / "partly")


def test_a_best_that_was_pruned_for_a_damaged_one_blocks_nothing(tmp_path):
    with boresight.Run(tmp_path, keep=2) as run:
        for score in (0.5, 0.1, 0.9):
            run.step()
            run.report({"AP": score})
            run.save({"model": {"w": np.zeros(1)}})
    (tmp_path / "checkpoints/best/model.safetensors").write_bytes(b"")
    scored_run(tmp_path, [{"AP": 0.3}, {"AP": 0.2}])
    assert Checkpoint(tmp_path, "best").step == 3
    assert 'step 1, where "AP" was 0.5, is gone' in warnings_of(tmp_path)


def test_settings_that_cannot_take_effect_say_so(tmp_path):
    def steps_run(**options):
        with boresight.Run(tmp_path / "a", evaluate=Every(steps=1), **options) as run:
            while not run.due.stop:
                run.step()
                run.report({"AP": 0.5})
                run.save({})
        return run.progress.step

    assert [steps_run(steps=9, patience=2), steps_run(steps=20, patience=2)] == [3, 3]
    assert "its new limit has no effect. Raise `patience`" in warnings_of(tmp_path / "a")
    assert steps_run(steps=20, patience=4) == 5
    toy.train(tmp_path / "b", run={"best": "AP"})
    assert warnings_of(tmp_path / "b").count("`best` and `patience` have no effect") == 1
