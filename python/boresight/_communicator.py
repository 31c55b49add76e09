"""How the processes of one job exchange bytes."""

import contextlib
from collections.abc import Iterator


class Communicator:
    """A job of one process. `boresight.torch.init_distributed` gives one for many.

    Any object with `rank`, `size` and `all_gather` serves in its place.
    """

    rank = 0
    size = 1

    def all_gather(self, data: bytes) -> list[bytes]:
        """Every rank's bytes, in rank order. All ranks call it equally often."""
        return [data]

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """A scope, entered by all ranks, in which one's failure is explained to the others."""
        yield
