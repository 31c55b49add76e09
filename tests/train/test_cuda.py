"""Training on real GPUs. Each job is a process of its own, since CUDA does not survive a fork."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from train.ranks import free_port

GPUS = torch.cuda.device_count()  # This does not initialize CUDA.
JOBS = Path(__file__).with_name("cuda_jobs.py")


def needs(count):
    return pytest.mark.skipif(count > GPUS, reason=f"needs {count} CUDA GPUs, and there are {GPUS}")


def run_job(name, folder, size=1):
    """Each rank's exit status and standard error."""
    shared = {"WORLD_SIZE": size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    shared |= {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": JOBS.parent.parent}
    ranks = []
    try:
        for rank in range(size):
            own = {k: str(v) for k, v in (shared | {"RANK": rank, "LOCAL_RANK": rank}).items()}
            with (folder / f"{rank}.err").open("w") as errors:
                command = [sys.executable, JOBS, name, folder]
                ranks.append(subprocess.Popen(command, env=os.environ | own, stderr=errors))
        # As torchrun does, end the job once its last rank has failed.
        statuses = [ranks[-1].wait(300)]
        statuses[:0] = [None if statuses[0] else rank.wait(300) for rank in ranks[:-1]]
    finally:
        for rank in ranks:
            rank.kill()
    return statuses, "\n".join((folder / f"{rank}.err").read_text() for rank in range(size))


@pytest.mark.parametrize(
    ("job", "size"),
    [
        pytest.param("resume", 1, marks=needs(1)),
        pytest.param("pinned", 1, marks=needs(1)),
        pytest.param("resume", 2, marks=needs(2)),
        pytest.param("own_group", 2, marks=needs(2)),
        pytest.param("sharded", 2, marks=needs(2)),
    ],
)
def test_a_job_on_gpus(tmp_path, job, size):
    statuses, errors = run_job(job, tmp_path, size)
    assert statuses == [0] * size, errors


@needs(2)
def test_a_rank_that_runs_out_of_memory_exits_with_its_own_error(tmp_path):
    statuses, _ = run_job("out_of_memory", tmp_path, 2)
    errors = (tmp_path / "1.err").read_text()
    assert statuses[1] == 1 and "OutOfMemoryError" in errors and "RankFailure" not in errors


@pytest.mark.heavy
@pytest.mark.skipif(GPUS > 0, reason="the jobs run on the GPUs")
def test_the_job_for_gpus_is_sound_on_the_cpu(tmp_path):
    statuses, errors = run_job("resume", tmp_path)
    assert statuses == [0], errors
