"""Real processes on loopback, forked from the test so that PyTorch is imported only once."""

import gc
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boresight.torch
import torch
import torch._dynamo  # Each process's first optimizer would import this, which takes seconds.

# Autograd counts the devices once. If that is after torch.export has faked a GPU, it starts a
# thread for it, and then refuses to work in any forked process.
torch.ones((), requires_grad=True).backward()


@dataclass
class Outcome:
    status: int
    value: Any
    stderr: str


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(size, work, *, leave=(), **options):
    """Call `work(world)` on `size` ranks, which share a process group of their own.

    The ranks in `leave` are not expected to end, and are killed once the others have.
    """
    address = f"127.0.0.1:{free_port()}"

    def rank_main(rank, folder, leader):
        os.setpgid(0, leader)
        gc.freeze()  # PyTorch's state-dict functions collect, which would copy the whole heap.
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        sys.stderr = (folder / f"{rank}.err").open("w", buffering=1)
        os.dup2(sys.stderr.fileno(), 2)
        torch.set_num_threads(1)
        world = boresight.torch.init_distributed(rank, size, address=address, **options)
        (folder / f"{rank}.value").write_bytes(pickle.dumps(work(world)))
        world.all_gather(b"")  # The store lives in rank 0.

    with tempfile.TemporaryDirectory() as name:
        folder, processes = Path(name), []
        try:
            for rank in range(size):
                arguments = rank, folder, processes[0].pid if processes else 0
                processes.append(
                    multiprocessing.get_context("fork").Process(target=rank_main, args=arguments)
                )
                processes[-1].start()
                if rank == 0:
                    os.setpgid(processes[0].pid, 0)  # Before rank 1 tries to join it.
            deadline = time.monotonic() + 400
            for rank, process in enumerate(processes):
                if rank not in leave:
                    process.join(max(0, deadline - time.monotonic()))
            statuses = [process.exitcode for process in processes]
        finally:
            for process in processes:
                process.kill()
                process.join()
        values = [folder / f"{rank}.value" for rank in range(size)]
        return [
            Outcome(
                status,
                pickle.loads(value.read_bytes()) if value.exists() else None,
                value.with_suffix(".err").read_text(),
            )
            for status, value in zip(statuses, values, strict=True)
        ]


def values_on(size, work, **options):
    """What each rank returned. All must succeed."""
    outcomes = launch(size, work, **options)
    assert [one.status for one in outcomes] == [0] * size, "\n".join(o.stderr for o in outcomes)
    return [one.value for one in outcomes]


def die():
    os.kill(os.getpid(), signal.SIGKILL)
