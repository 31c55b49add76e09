"""What PyTorch's and Paddle's `restore_state` share."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from boresight._batches import BaseBatches
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight._saved.checkpoint import Checkpoint


def first_rank_state(checkpoint: Checkpoint) -> Any:
    """What `save_state` kept for rank 0. A rank that is new since then has no state of its own."""
    return json.loads(checkpoint._stored("ranks")["0"].numpy().tobytes() or "{}")


def restore_rank(
    own: Mapping[str, Any], batches: BaseBatches | None, arithmetic: Mapping[str, Any]
) -> Iterator[str]:
    """Restores the data order, and yields each reason why this rank's resume is not exact."""
    if batches is not None and own["data"] and (reason := batches._restore(own["data"])):
        yield reason
    for name, now in arithmetic.items():
        if (before := own["arithmetic"].get(name)) != now:
            yield f"{name} changed from {before} to {now}"


def note_on_all_ranks(run: Run, reasons: list[str]) -> None:
    for gathered in run.communicator.all_gather(json.dumps(reasons).encode()):
        for reason in json.loads(gathered):
            run.note_inexact(reason)


@contextlib.contextmanager
def fitting(checkpoint: Checkpoint, name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError) as error:
        raise InvalidInput(f"{checkpoint.path}: the part {name!r} does not fit: {error}") from error
