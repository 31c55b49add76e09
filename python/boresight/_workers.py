"""Keeping a DataLoader's workers alive through a signal that is meant for the whole job."""

import functools
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGUSR1}


def _obey_only(trainer: int) -> None:
    while True:
        received = signal.sigwaitinfo(_STOP_SIGNALS)
        if received.si_signo == signal.SIGTERM and received.si_pid == trainer:
            os._exit(0)  # That is how the DataLoader ends a worker that is stuck.


def _start_worker(trainer: int, users_function: Any, worker: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    threading.Thread(target=_obey_only, args=(trainer,), daemon=True).start()
    if users_function is not None:
        users_function(worker)


def iterate(loader: Iterable[Any]) -> Iterator[Any]:
    """`iter(loader)`. A worker's death would raise in the trainer before it could save."""
    has_workers = hasattr(loader, "worker_init_fn") and getattr(loader, "num_workers", 0) > 0
    if not has_workers or not hasattr(signal, "sigwaitinfo"):
        return iter(loader)
    data: Any = loader
    users_function = data.worker_init_fn
    data.worker_init_fn = functools.partial(_start_worker, os.getpid(), users_function)
    # Workers inherit the mask, so there is no moment at which they are exposed.
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        return iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
        data.worker_init_fn = users_function
