"""Loader under Run: stopping anywhere changes nothing, and the example learns."""

import contextlib
import subprocess
import sys

import boresight.torch
import torch
from clip_folders import write_ucf
from support import ROOT

import boresight


def train(root, folder, stop_at=None, batch_size=2):
    """Returns the ids and pixel sums of the batches that were trained on, and the weights."""
    torch.manual_seed(0)
    model, seen = torch.nn.Conv3d(3, 1, 1), []

    def step(model, batch):
        if len(seen) == stop_at:
            raise InterruptedError
        seen.append((batch[0], batch[1].sum().item()))
        return (model(batch[1] / 255) - 1).square().mean()

    clips = boresight.ClipDataset.ucf24(root, clip_length=1, size=8)
    loader = boresight.Loader(clips, batch_size, threads=1 + (stop_at or 0), tensors=True)
    run = boresight.Run(folder, epochs=3)
    run.add_hook(lambda _: boresight.Due(save=len(seen) == stop_at), on="step_end")
    with contextlib.suppress(InterruptedError):
        boresight.torch.fit(run, model, torch.optim.Adam(model.parameters()), loader, step)
    return seen, model.weight.tolist()


def test_a_run_stopped_at_any_step_ends_the_same(tmp_path):
    root = write_ucf(tmp_path / "data", {"A/v": 5})
    whole, weights = train(root, tmp_path / "whole")
    assert len(whole) == 9
    for stop_at in range(1, 9):
        assert train(root, tmp_path / str(stop_at), stop_at)[0] == whole[:stop_at]
        assert train(root, tmp_path / str(stop_at)) == (whole[stop_at:], weights)


def test_a_resumed_run_decodes_no_finished_clip(tmp_path):
    root = write_ucf(tmp_path / "data", {"A/v": 5})
    seen, _ = train(root, tmp_path / "run", stop_at=8)
    for frame_id in seen[6][0] + seen[7][0]:
        (root / "rgb-images" / f"{frame_id.replace('_', '/')}.jpg").unlink()
    assert len(train(root, tmp_path / "run")[0]) == 1


def test_resuming_with_other_batches_is_reported(tmp_path, capfd):
    root = write_ucf(tmp_path / "data", {"A/v": 5})
    train(root, tmp_path / "run", stop_at=1)
    train(root, tmp_path / "run", batch_size=3)
    assert "the order of the samples changed" in capfd.readouterr().err


def test_the_example_learns_to_detect_actions(tmp_path):
    command = [sys.executable, ROOT / "examples" / "train_actions.py", "--out", tmp_path]
    result = subprocess.run(
        [*command, "--epochs", "3"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    printed = dict(line.split() for line in result.stdout.splitlines())
    assert float(printed["frame-mAP"]) > 0.85
    assert float(printed["video-mAP"]) > 0.85
