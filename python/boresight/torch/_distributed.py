"""The Communicator on torch.distributed."""

import atexit
import contextlib
import os
import re
import sys
import time
import uuid
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from boresight._communicator import Communicator
from boresight._errors import Error, InvalidInput
from boresight.torch._roll_call import RollCall

_FIRST_ROUND = 1024  # Most messages fit, with their length, and need no second round.
# How Gloo and NCCL report a peer that is gone or late. Their other errors are this rank's own.
_PEER_TROUBLE = re.compile(
    r"Connection closed by peer|(gloo|nccl).*(connection (closed|reset)|broken pipe|socket closed"
    r"|(read|write\w*) error|time(d )?out|remote|aborted)",
    re.IGNORECASE | re.DOTALL,
)
_TIMEOUT = re.compile(r"time(d )?out", re.IGNORECASE)


class RankFailure(Error):
    """Another rank has died, stalled or raised. The message names it."""


_recent_work: deque[Any] = deque(maxlen=8)


def kept(work: Any) -> Any:
    """Holds on to a collective, so that its tensors are freed here and not by Gloo's thread.

    That thread would enter Python to do it. If a DataLoader forks at that moment, as it does right
    after an epoch's gather, the worker inherits a held lock, and under Python 3.11 never starts.
    """
    _recent_work.append(work)
    return work


def is_distributed() -> bool:
    return bool(dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1)


def backends() -> dict[str, str]:
    """The default group's backend for each type of device. `get_backend` may say "undefined"."""
    pairs = (pair.partition(":") for pair in dist.get_backend_config().split(","))
    return {device: backend for device, _, backend in pairs}


def _own_device() -> Any:
    if not torch.cuda.is_available() or (
        is_distributed() and backends().get("cuda", "gloo") == "gloo"
    ):
        return torch.device("cpu")
    if not is_distributed() or torch.cuda.current_device() != 0:
        return torch.device("cuda", torch.cuda.current_device())
    # Whoever made the group may not have chosen a device, which leaves every rank on the first.
    local_rank = int(os.environ.get("LOCAL_RANK", dist.get_rank()))
    bound = getattr(dist.group.WORLD, "bound_device_id", None)
    return bound or torch.device("cuda", local_rank % torch.cuda.device_count())


@contextlib.contextmanager
def _connecting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "gloo" not in str(error).lower():
            raise
        raise Error(
            f"the ranks cannot connect over Gloo: {error}\nGloo uses the address of the machine's "
            "host name, which may be a loopback address even where NCCL works. Set "
            "GLOO_SOCKET_IFNAME to the network interface that joins the machines, such as eth0."
        ) from error


class World(Communicator):
    """All ranks of torch.distributed's default group, or this process if there is none.

    Every rank must construct it. It talks over a Gloo group of its own, whatever the training
    group's backend, and there a rank waits up to `deadline` seconds for the others.
    """

    _has_failed = False  # Whether any World of this process has seen a rank fail.

    def __init__(self, deadline: float = 7200) -> None:
        self.device = _own_device()
        self._roll_call: RollCall | None = None
        self._watches = 0
        if not is_distributed():
            return
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        with _connecting():
            self._group = dist.new_group(backend="gloo", timeout=timedelta(seconds=deadline))
        # torchrun's store lasts across restarts, with the keys of the earlier attempts.
        self._prefix = f"boresight/{self._gather_equal(uuid.uuid4().bytes, 16)[0].hex()}"

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        if self.size == 1 or self._roll_call:
            yield
            return
        self._watches += 1
        store = dist.distributed_c10d._get_default_store()
        store = dist.PrefixStore(f"{self._prefix}/{self._watches}", store)
        roll_call = self._roll_call = RollCall(store, self.rank, self.size)
        try:
            yield
        except BaseException as error:
            World._has_failed = True
            if isinstance(error, RankFailure):
                raise
            if isinstance(error, RuntimeError) and _PEER_TROUBLE.search(str(error)):
                verdict = roll_call.ask(error, timed_out=bool(_TIMEOUT.search(str(error))))
                if verdict.startswith(f"rank {self.rank} failed"):
                    raise
                raise RankFailure(f"{verdict} (seen from rank {self.rank})") from error
            roll_call.confess(error)
            raise
        finally:
            self._roll_call = None
            roll_call.close()

    def all_gather(self, data: bytes) -> list[bytes]:
        if self.size == 1:
            return [data]
        with self.watch():
            message = len(data).to_bytes(8, "little") + data
            heads = self._gather_equal(message[:_FIRST_ROUND], _FIRST_ROUND)
            ends = [8 + int.from_bytes(head[:8], "little") for head in heads]
            if max(ends) > _FIRST_ROUND:
                heads = self._gather_equal(message, max(ends))
            return [head[8:end] for head, end in zip(heads, ends, strict=True)]

    def _gather_equal(self, data: bytes, length: int) -> list[bytes]:
        mine = torch.frombuffer(bytearray(data.ljust(length, b"\0")), dtype=torch.uint8)
        everyone = [torch.empty_like(mine) for _ in range(self.size)]
        work = kept(dist.all_gather(everyone, mine, group=self._group, async_op=True))
        if roll_call := self._roll_call:
            # Polled, so that signals are handled and another rank's failure ends the wait.
            roll_call.waiting, began = True, time.monotonic()
            while not work.is_completed():
                if roll_call.verdict:
                    raise RankFailure(f"{roll_call.verdict} (seen from rank {self.rank})")
                time.sleep(min(0.05, 1e-4 + (time.monotonic() - began) / 10))
            roll_call.waiting = False
        work.wait()
        return [tensor.numpy().tobytes() for tensor in everyone]


def init_distributed(
    rank: int | None = None,
    world_size: int | None = None,
    *,
    address: str | None = None,
    backend: str | None = None,
    timeout: float = 1800,
    deadline: float = 7200,
) -> World:
    """Set up torch.distributed from torchrun's environment, or from `rank` and `world_size`.

    With neither, the job is this one process. A group that exists already is used as it is.
    `address` is rank 0's "HOST:PORT" or any `init_method`; by default, MASTER_ADDR and MASTER_PORT.
    `backend` is NCCL where there are GPUs, else Gloo. `timeout` is the training group's, in
    seconds, and `deadline` is the World's.
    """
    if (rank is None) != (world_size is None):
        raise InvalidInput("give both rank and world_size, or neither to use the launcher's")
    if rank is None or world_size is None:
        rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if not 0 <= rank < world_size:
        raise InvalidInput(f"rank is {rank}; ranks count from 0, and world_size is {world_size}")
    if world_size > 1 and not dist.is_initialized():
        if address is None and not {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
            raise InvalidInput('give rank 0\'s address="HOST:PORT", or start the job with torchrun')
        backend = backend or ("nccl" if torch.cuda.is_available() else "gloo")
        options: dict[str, Any] = {"timeout": timedelta(seconds=timeout)}
        if "nccl" in backend:
            local_rank = os.environ.get("LOCAL_RANK", rank % max(1, torch.cuda.device_count()))
            torch.cuda.set_device(int(local_rank))
        if address is not None:
            options["init_method"] = address if "://" in address else f"tcp://{address}"
        with _connecting():
            dist.init_process_group(backend, rank=rank, world_size=world_size, **options)
        atexit.register(_leave, os.getpid())
    world = World(deadline)
    if world.device.type == "cuda":
        torch.cuda.set_device(world.device)
    return world


def _leave(creator: int) -> None:
    """Under NCCL, destroying the group is a collective, in which a failed rank would hang."""
    has_failed = World._has_failed or hasattr(sys, "last_value")  # Set by an uncaught exception.
    if os.getpid() == creator and dist.is_initialized() and not has_failed:
        dist.destroy_process_group()
