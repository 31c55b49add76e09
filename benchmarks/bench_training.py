"""What training waits for: a checkpoint of 1 GB beside PyTorch's own ways, and Run.step."""

import argparse
import shutil
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import boresight
from benchmarks import harness


def seconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def training_state() -> dict[str, Any]:
    """A model of 84 million parameters in 160 tensors, and AdamW's two moments: 1.008 GB."""
    import torch

    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(80)))
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(1, 1024)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    return {"model": model, "optimizer": optimizer}


def stalls(folder: Path, rounds: int) -> None:
    import boresight.torch
    import torch
    import torch.distributed.checkpoint as distributed

    warnings.simplefilter("ignore")  # async_save says that there is no process group.
    parts = training_state()
    run = boresight.Run(folder / "run", keep=1, console=False)

    def state() -> dict[str, Any]:
        return {name: part.state_dict() for name, part in parts.items()}

    # Each contender: the call that training waits for, and what then completes the write.
    contenders: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
        "torch.save": (lambda: torch.save(state(), folder / "peer" / "a.pth"), lambda _: None),
        "torch.distributed.checkpoint.async_save": (
            lambda: distributed.async_save(state(), checkpoint_id=folder / "peer"),
            lambda future: future.result(),
        ),
        "Boresight": (lambda: boresight.torch.save_state(run, parts), lambda _: run.wait()),
    }
    taken: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    with run:
        for _ in range(rounds):
            run.step()
            for name, (save, complete) in contenders.items():
                (folder / "peer").mkdir()
                stall, pending = seconds_of(save)
                start = time.perf_counter()
                complete(pending)
                taken[name].append((stall, stall + time.perf_counter() - start))
                shutil.rmtree(folder / "peer")
    saved = boresight.Checkpoint(folder / "run").load("model")
    if not all(torch.equal(saved[key], one) for key, one in parts["model"].state_dict().items()):
        raise SystemExit("the checkpoint differs from the model")

    harness.print_row(
        "Saving 1 GB", "Stall", "Of torch.save's", "First stall", "Written", header=True
    )
    base = statistics.median(stall for stall, _ in taken["torch.save"])
    for name, times in taken.items():
        stall, written = map(statistics.median, zip(*times, strict=True))
        figures = (
            f"{stall:.3f} s",
            f"{stall / base:.2f}",
            f"{times[0][0]:.3f} s",
            f"{written:.2f} s",
        )
        harness.print_row(name, *figures)


def step_costs(folder: Path, steps: int = 50_000) -> None:
    harness.print_row("Run.step from Python, with four values", "Per step", header=True)
    cases: dict[str, dict[str, Any]] = {
        "defaults: history and TensorBoard every 50 steps": {},
        "and a Python hook that hears every event": {"hooks": [lambda event: None]},
        "history and TensorBoard at every step": {"log_every": 1},
    }
    for number, (name, options) in enumerate(cases.items()):
        means = []
        with boresight.Run(folder / str(number), console=False, **options) as run:
            for _ in range(5):
                start = time.perf_counter()
                for step in range(steps // 5):
                    run.step({"loss": step * 0.5, "box": 0.25, "class": 0.125, "lr": 0.01}, 32)
                means.append((time.perf_counter() - start) / (steps // 5))
        harness.print_row(name, f"{statistics.median(means) * 1e6:.1f} µs")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench training")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args(arguments)
    harness.WORKLOADS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=harness.WORKLOADS) as name:
        step_costs(Path(name))
        print()
        stalls(Path(name), options.rounds)
