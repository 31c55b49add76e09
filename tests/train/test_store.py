"""The checkpoint store, under kills, full disks and flipped bits, and `boresight runs`."""

import errno
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from support import FIXTURES, cli, cli_json

import boresight

HERE = Path(__file__).parent


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", "import sys, numpy, boresight\n" + code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | environment
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD")
@pytest.mark.parametrize(("fault", "status"), [("kill", -9), ("full", errno.ENOSPC)])
def test_a_fault_at_any_call_leaves_the_old_or_the_new_checkpoint(tmp_path, fault, status):
    library = tmp_path / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "faults.c", "-o", library, "-ldl"], check=True)
    output = subprocess.check_output(
        [sys.executable, HERE / "fault_driver.py", tmp_path, fault],
        env=os.environ | {"LD_PRELOAD": str(library)},
    )
    calls, outcomes = json.loads(output).values()
    # Each of four files is synced, then their folder. One rename commits, and is synced in turn.
    # Only after that is anything removed.
    before, after = calls.split("r", 1)
    assert before.endswith("wswswswss")
    assert "u" not in before
    assert after.startswith("s")
    assert "u" in after
    commit = len(before)
    assert outcomes[: commit + 2] == [[status, 1]] * (commit + 1) + [[status, 2]]
    assert all(step == 2 for _, step in outcomes[commit + 2 :])


def test_tensors_may_be_overwritten_as_soon_as_save_returns(tmp_path):
    model = {f"w{number}": torch.full((1 << 20,), float(number)) for number in range(10)}
    with boresight.CheckpointStore(tmp_path) as store:
        store.save({"model": model}, 1)
        for tensor in model.values():
            tensor.fill_(-1)
    saved = boresight.Checkpoint(tmp_path).load("model")
    assert [tensor.unique().item() for tensor in saved.values()] == list(range(10))


@pytest.mark.parametrize(
    "code",
    [
        "boresight.CheckpointStore(sys.argv[1]).save(parts, 1)",
        "run = boresight.Run(sys.argv[1]); run.resume(); run.save(parts)",
        "with boresight.Run(sys.argv[1]) as run: run.save(parts)",
    ],
)
def test_a_background_failure_fails_the_process_even_if_nobody_waits(tmp_path, code):
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))\n"
    result = python(setup + "parts = {'model': {'w': numpy.zeros(9999)}}\n" + code, tmp_path)
    assert result.returncode == 1
    assert "model.safetensors: cannot write: File too large" in result.stderr


def flip(path):
    content = bytearray(path.read_bytes())
    content[-3] ^= 1
    path.write_bytes(content)


def two_step_run(folder):
    with boresight.Run(folder, steps=2, console=False, config={"lr": 0.1}) as run:
        for score in (0.5, 0.25):
            run.step({"loss": 1.0})
            run.report({"AP": score})
            run.save({"model": {"w": np.full(3, score)}, "values": {"arch": "tiny"}}, b"mine")


def test_damage_falls_back_loudly_and_never_to_a_fresh_start(tmp_path, capsys):
    two_step_run(tmp_path)
    flip(tmp_path / "checkpoints/latest/model.safetensors")
    with pytest.warns(UserWarning, match="000002-step-2/model.safetensors: the file is damaged"):
        assert boresight.Checkpoint(tmp_path).step == 1
    with pytest.raises(boresight.InvalidInput, match="damaged"):
        boresight.inspect_checkpoint(tmp_path / "checkpoints/latest/model.safetensors")
    with boresight.Run(tmp_path, config={"lr": 0.1}) as run:
        assert run.progress.step == 1
    assert "does not match. Falling back to 000001-step-1" in capsys.readouterr().err

    flip(tmp_path / "checkpoints/latest/run.json")
    for _ in range(2):
        with pytest.raises(boresight.InvalidInput, match=r"000001-step-1/run\.json"):
            boresight.Run(tmp_path).resume()


def same(a, b):
    assert type(a) is type(b)
    if torch.is_tensor(a):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        a, b = a.to(torch.complex128).tolist(), b.to(torch.complex128).tolist()
    if isinstance(a, dict):
        assert list(a) == list(b)
        for key in a:
            same(a[key], b[key])
    else:
        assert repr(a) == repr(b)


def test_any_plain_state_comes_back_as_it_was(tmp_path):
    grid = torch.arange(24.0).reshape(1, 2, 3, 4)
    types = [torch.bfloat16, torch.float16, torch.bool, torch.int8, torch.uint16, torch.complex64]
    state = {
        "types": {str(one): grid.to(one) for one in [*types, torch.float8_e4m3fn]},
        "views": {"tied": grid, "again": grid, "turned": grid.mT, "one": grid[0, 0, :1, 1]},
        "sizes": {"scalar": torch.tensor(3), "empty": torch.zeros(0, 3)},
        "last": grid.contiguous(memory_format=torch.channels_last),
        "numpy": [np.float32(2), np.arange(4)[::2], np.array(1.5), np.bool_(True)],
        "keys": {0: "int", "0": "text", "$tuple": 1, (1, 2): None, "a.b": grid, "a": {"b": -grid}},
        "plain": [float("inf"), -0.0, 2**80, b"\0\xff", (1, [2]), {3}, "é\ud800", Path("a"), {}],
        "milestones": Counter([3, 3, 5]),
    }
    with boresight.CheckpointStore(tmp_path) as store:
        store.save({"state": state}, 0)
        with pytest.raises(boresight.InvalidInput, match=r"state/a\.0 is a range"):
            store.save({"state": {"a": [range(3)]}}, 1)
    loaded = boresight.Checkpoint(tmp_path).load("state")
    same(loaded, state)
    assert loaded["last"].stride() == state["last"].stride()


def test_the_safetensors_library_reads_ours_and_we_read_its(tmp_path):
    weights = {"a": torch.randn(3).bfloat16(), "b": torch.randn(2, 2), "c": torch.tensor(7)}
    with boresight.CheckpointStore(tmp_path) as store:
        store.save({"model": weights}, 1)
    same(
        dict(sorted(safetensors.torch.load_file(tmp_path / "latest/model.safetensors").items())),
        weights,
    )
    safetensors.torch.save_file(weights, tmp_path / "theirs.bin", {"note": "x"})
    tensors = boresight.inspect_checkpoint(tmp_path / "theirs.bin").tensors
    same({name: tensors[name].torch() for name in weights}, weights)
    assert tensors["a"].numpy().tolist() == weights["a"].tolist()


def test_a_run_of_format_version_1_still_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "run_v1", tmp_path / "run")
    with boresight.Run(folder, steps=3, config={"lr": 0.1}) as run:
        assert (run.progress.step, run.progress.best.value, run.inexact) == (2, 0.5, [])
        assert (run.rank_state, run.resumed.load("model")["w"].tolist()) == (b"mine", [0.25] * 3)
    assert (folder / "history.jsonl").read_text() == (FIXTURES / "run_v1/history.jsonl").read_text()


def test_a_second_process_cannot_write_to_a_live_run(tmp_path):
    with boresight.Run(tmp_path):
        assert "another process" in python("boresight.Run(sys.argv[1]).resume()", tmp_path).stderr
        assert cli_json("runs", tmp_path)["runs"][0]["status"] == "running"
    assert python("boresight.Run(sys.argv[1]).resume()", tmp_path).returncode == 0


def test_the_lock_survives_an_archive_and_holds_within_the_process(tmp_path):
    folder = tmp_path / "run"
    with boresight.Run(folder) as run:
        shutil.make_archive(tmp_path / "backup", "zip", folder)
        assert "another process" in python("boresight.Run(sys.argv[1]).resume()", folder).stderr
        for second in (boresight.Run(folder).resume, boresight.Run(folder).start):
            with pytest.raises(boresight.Error, match="of this one is still open"):
                second()
        run.save({})
    with boresight.Run(folder) as run:
        (folder / "checkpoints/.lock").unlink()
        with boresight.CheckpointStore(folder / "checkpoints"):
            run.save({})
            with pytest.raises(boresight.Error, match="is writing here"):
                run.wait()


@pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD")
def test_a_mount_that_cannot_lock_or_rename_is_reported_at_the_start(tmp_path):
    library = tmp_path / "odd_mount.so"
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "odd_mount.c", "-o", library], check=True)
    code = "with boresight.Run(sys.argv[1]) as run: print('began'); run.save({})"
    locks, renames = (
        python(code, tmp_path / lack, LD_PRELOAD=str(library), ODD_MOUNT=lack)
        for lack in ("locks", "renames")
    )
    assert (locks.returncode, locks.stdout, renames.returncode, renames.stdout) == (
        0,
        "began\n",
        1,
        "",
    )
    assert "warning: " in locks.stderr and "cannot lock files" in locks.stderr
    assert "cannot rename a folder here" in renames.stderr


@pytest.mark.parametrize("opening", ["Run(sys.argv[1])", "CheckpointStore(sys.argv[1])"])
def test_a_child_forked_during_a_save_exits_and_leaves_the_folder_to_its_parent(tmp_path, opening):
    # The write cannot finish before the child has gone, for its file is a pipe that nobody reads.
    code = f"""
import os, pathlib, signal
signal.alarm(200)
with boresight.{opening} as writer:
    is_run = isinstance(writer, boresight.Run)
    writing = pathlib.Path(sys.argv[1], "checkpoints" * is_run, ".writing")
    writing.mkdir()
    os.mkfifo(writing / "model.safetensors")
    writer.save({{"model": {{"w": numpy.zeros(2**19)}}}}, b"" if is_run else 1)
    if (child := os.fork()) == 0:
        signal.alarm(100)
        sys.exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
    try:
        boresight.{opening}.resume()
    except boresight.Error:
        print("still locked", flush=True)
    os._exit(0)
"""
    assert python(code, tmp_path).stdout == "0\nstill locked\n"


def test_a_worker_that_outlives_a_killed_trainer_does_not_hold_the_lock(tmp_path):
    code = """
import os, time
boresight.Run(sys.argv[1]).resume()
parent = os.getpid()
if os.fork():
    os.kill(parent, 9)
while os.getppid() == parent:
    time.sleep(0.01)
boresight.Run(sys.argv[1]).resume()
print("resumed", flush=True)
"""
    assert python(code, tmp_path).stdout == "resumed\n"


def test_a_save_reads_no_older_checkpoint_and_outlives_their_deletion(tmp_path):
    with boresight.CheckpointStore(tmp_path, keep=0) as store:
        for step in range(3):
            store.save({}, step, best=step < 2)
        store.wait()
        manifest = tmp_path / "000001-step-0/manifest.json"
        content = manifest.read_bytes()
        manifest.unlink()
        manifest.mkdir()  # Reading this would be an error.
        store.save({}, 3)
        store.wait()
        manifest.rmdir()
        manifest.write_bytes(content)
        shutil.rmtree(tmp_path / "000002-step-1")
        store.save({}, 4)
    assert boresight.Checkpoint(tmp_path / "best").step == 0


def test_runs_lists_and_verifies(tmp_path):
    two_step_run(tmp_path / "sweep/a")
    killed = "import os; run = boresight.Run(sys.argv[1], epochs=4); run.resume(); run.step()\n"
    python(killed + "run.save({}); run.wait(); os.kill(os.getpid(), 9)", tmp_path / "sweep/b")
    first, second = cli_json("runs", tmp_path)["runs"]
    assert (first["status"], first["step"], first["best"]["value"]) == ("finished", 2, 0.5)
    assert [one["labels"] for one in first["checkpoints"]] == [["best"], ["latest", "final"]]
    assert (second["status"], second["step"], second["total_epochs"]) == ("killed", 1, 4)
    assert "step 2/2  best AP 0.5000 at step 1" in cli("runs", tmp_path).stdout

    flip(tmp_path / "sweep/a/checkpoints/best/model.safetensors")
    printed = cli("runs", tmp_path / "sweep/a", status=1).stdout
    assert "DAMAGED" in printed
    assert "000001-step-1/model.safetensors" in printed
    assert "unread" in cli("runs", tmp_path, "--no-verify").stdout
    assert "is not a folder" in cli("runs", tmp_path / "absent", status=2).stderr
