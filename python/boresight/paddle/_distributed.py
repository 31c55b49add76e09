"""The Communicator on paddle.distributed."""

import paddle.distributed as dist

from boresight._communicator import Communicator
from boresight._errors import InvalidInput


class World(Communicator):
    """All ranks of paddle.distributed's default group, or this process if there is one rank."""

    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        if self.size > 1 and not dist.is_initialized():
            raise InvalidInput("the ranks are not connected yet; call init_distributed() instead")

    def all_gather(self, data: bytes) -> list[bytes]:
        if self.size == 1:
            return [data]
        everyone: list[bytes] = []
        dist.all_gather_object(everyone, data)
        return everyone


def init_distributed() -> World:
    """Connect the ranks that paddle.distributed.launch started. Also right for a single process,
    and for ranks that are connected already."""
    if dist.get_world_size() > 1 and not dist.is_initialized():
        dist.init_parallel_env()
    return World()
