"""Logging a Run to Weights & Biases."""

import json
import math
import re
import tempfile
from pathlib import Path
from typing import Any

import wandb

from boresight._core import Event


def _name(text: str) -> str:
    return re.sub(r"[^\w.-]", "-", text, flags=re.ASCII)


class WandbSink:
    """For `Run(sinks=[WandbSink(project="detector")])`. `options` go to `wandb.init`.

    If a W&B run is open already it is joined, and left open. Each of `artifacts` that a checkpoint
    has is uploaded when that checkpoint ends an epoch, or is a best or the final one.
    """

    def __init__(self, *, artifacts: tuple[str, ...] = ("model", "ema"), **options: Any) -> None:
        self._artifacts = artifacts
        self._options = options
        self._run: Any = None
        self._opened = False

    def __call__(self, event: Event) -> None:
        training = event.mode == "train"
        if event.kind == "run_begin" and training:
            self._begin(event)
        elif self._run is None:
            return
        elif chart := event._chart:
            values = event.values.items()
            defined = [(k, v) for k, v in values if event.kind != "scores" or not math.isnan(v)]
            self._log(event, {f"{chart}/{name}": value for name, value in defined})
            if event.kind == "scores" and (best := event.progress.best):
                self._run.summary[f"best/{best.name}"] = best.value
        elif event.kind == "image":
            self._log_image(event)
        elif event.kind == "checkpoint":
            self._upload(event)
        elif event.kind == "run_end" and training:
            run, self._run = self._run, None
            if self._opened:
                run.finish(exit_code=1 if event.text == "failed" else 0)

    def _begin(self, event: Event) -> None:
        self._opened = wandb.run is None
        defaults = {"id": event.text, "name": event.path.name, "dir": event.path}
        if not self._options.keys() & {"resume_from", "fork_from"}:
            defaults["resume"] = "allow"
        self._run = wandb.init(**defaults | self._options) if self._opened else wandb.run
        self._run.config.update(json.loads(event._config), allow_val_change=True)
        # W&B's own step restarts after an offline resume, and never goes back after an online one.
        for axis in ("step", "epoch"):
            self._run.define_metric(axis)
        for chart, axis in [("train", "step"), ("epoch", "epoch"), ("test", "step")]:
            self._run.define_metric(f"{chart}/*", step_metric=axis)
        self._has_eval_axis = False

    def _log(self, event: Event, row: dict[str, Any]) -> None:
        if event.kind == "scores" and event.mode == "eval" and not self._has_eval_axis:
            axis = "epoch" if event.progress.step_in_epoch == 0 else "step"
            self._run.define_metric("eval/*", step_metric=axis)
            self._has_eval_axis = True
        self._run.log(row | {"step": event.step, "epoch": event.epoch})

    def _log_image(self, event: Event) -> None:
        image = event.image
        tag = f"{image.tag}/{image.index}" if image.index else image.tag
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "image.png"
            path.write_bytes(image.png)
            self._log(event, {tag: wandb.Image(str(path))})

    def _upload(self, event: Event) -> None:
        saved = event.checkpoint
        ends_epoch = event.progress.step_in_epoch == 0
        labels = [label for label, step in saved.labels.items() if step == saved.step]
        if event.text == "superseded" or not (ends_epoch or labels or saved.final):
            return
        aliases = ["latest", f"epoch_{saved.epoch}" if ends_epoch else f"step_{saved.step}"]
        metadata = {"epoch": saved.epoch, "step": saved.step, **event.values}
        for part in self._artifacts:
            if (file := event.path / f"{part}.safetensors").exists():
                name = _name(f"{part}-{self._run.id}")
                artifact = wandb.Artifact(name, type="model", metadata=metadata)
                artifact.add_file(str(file))  # A copy, so pruning cannot race the upload.
                self._run.log_artifact(artifact, aliases=aliases + [_name(one) for one in labels])
