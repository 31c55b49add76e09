"""A callback that gives a Hugging Face Trainer a Run's hooks and logs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from boresight._adapter import LiveState, is_number
from boresight._batch_contents import count_samples
from boresight._core import Every
from boresight._saved.checkpoint import StrPath
from boresight.torch._adapter import TorchAdapter
from boresight.torch._update import learning_rates

_STATE_KEY = "boresight"
_TIMINGS = ("runtime", "samples_per_second", "steps_per_second", "model_preparation_time")


class _StepValues:
    """The model's losses in one update. The Trainer tells callbacks only every `logging_steps`."""

    def __init__(self) -> None:
        # Each forward pass's samples and losses. DataParallel adds them from several threads.
        self._passes: list[tuple[int, dict[str, Any]]] = []
        self._is_scaled = False

    @property
    def samples(self) -> int:
        return sum(count for count, _ in self._passes)

    def add(self, inputs: Mapping[str, Any], outputs: Any) -> None:
        # Given this count, a model returns each batch's share of the update's loss.
        self._is_scaled = inputs.get("num_items_in_batch") is not None
        named = outputs if isinstance(outputs, Mapping) else {}
        given = {"loss": named.get("loss"), **(named.get("loss_dict") or {})}
        losses = {k: v.detach() for k, v in given.items() if torch.is_tensor(v) and is_number(v)}
        count = count_samples({name: one for name, one in inputs.items() if name != "labels"})
        self._passes.append((count, losses))

    def means(self, args: Any) -> dict[str, Any]:
        factor = 1 / max(1, len(self._passes))
        if self._is_scaled:  # As the Trainer scales them.
            factor = (
                args.world_size if args.average_tokens_across_devices else 1 / max(1, args.n_gpu)
            )
        totals: dict[str, Any] = {}
        for _, losses in self._passes:
            for name, one in losses.items():
                totals[name] = totals.get(name, 0) + one.to(args.device, torch.float32) * factor
        return totals


class RunCallback(TorchAdapter, TrainerCallback):
    """`options` are Run's, and `folder` is by default OUTPUT_DIR/boresight. Each update is a step,
    whatever `logging_steps` is, and the Trainer writes the checkpoints.

    "loss" is the one that the model returns, and the Trainer's own is "trainer/loss" at the steps
    that it logs. What an evaluation gives, such as "eval_AP", is logged as "eval/AP".
    """

    def __init__(self, folder: StrPath | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._folder = folder
        self._hook: Any = None
        self._values = _StepValues()
        self._rates: dict[str, Any] = {}
        # A step waits for on_log if the Trainer is about to log it, so that its values are joined.
        self._waiting: dict[str, Any] | None = None
        self._ends_epoch = self._in_step = False
        self._best: str | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        defaults: dict[str, Any] = {"steps": state.max_steps, "evaluate": Every()}
        if args.metric_for_best_model and "best" not in self._options:
            defaults["best"] = args.metric_for_best_model.removeprefix("eval_")
            defaults["higher_is_better"] = args.greater_is_better
        saved = state.stateful_callbacks.get(_STATE_KEY, "") if state.global_step else ""
        done = (int(state.epoch or 0), state.global_step)
        self.begin(
            self._folder or Path(args.output_dir) / "boresight", saved, done=done, **defaults
        )
        state.stateful_callbacks[_STATE_KEY] = LiveState(self)
        self._waiting, self._ends_epoch = None, False
        best = self._options.get("best") or defaults.get("best")
        self._best = best[0] if isinstance(best, list | tuple) else best
        self._hook = given["model"].register_forward_hook(
            torch.compiler.disable(lambda *seen: self._watch(*seen)), with_kwargs=True
        )
        try:
            self._epoch_steps = -(
                -len(given["train_dataloader"]) // args.gradient_accumulation_steps
            )
        except TypeError:  # A stream has no length.
            self._epoch_steps = 0

    def _watch(self, model: Any, arguments: Any, inputs: Any, outputs: Any) -> None:
        if self._in_step and torch.is_grad_enabled():  # A teacher's copy has the hook too.
            self._values.add(inputs, outputs)

    def end(self, error: BaseException | None = None) -> None:
        if self._hook is not None:
            self._hook.remove()
        self._hook, self._in_step = None, False
        super().end(error)

    def on_step_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._settle(control)
        self.begin_epoch(self._epoch_steps)
        self.begin_step()
        self._values, self._rates = _StepValues(), learning_rates([given["optimizer"]])
        self._in_step = True

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._in_step = False
        self._waiting = self._values.means(args) | self._rates
        self._ends_epoch = bool(self._epoch_steps) and state.global_step % self._epoch_steps == 0
        logs_epoch = self._ends_epoch and args.logging_strategy == "epoch"
        if not control.should_log and (control.should_save or not logs_epoch):
            self._settle(control)

    def _settle(self, control: Any) -> None:
        values, self._waiting = self._waiting, None
        if values is not None:
            stop = self.step(values, self._values.samples or 1)
            stop |= self._ends_epoch and self.end_epoch()
            control.should_training_stop |= stop

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        logs = given.get("logs") or {}
        if self._waiting is not None and "loss" in logs:
            self._waiting.setdefault("loss", logs["loss"])
            for name in sorted(logs.keys() - {"epoch", "learning_rate"}):
                self._waiting["trainer/loss" if name == "loss" else name] = logs[name]
        self._settle(control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._ends_epoch |= not control.should_training_stop  # A stream's end, or an early one.
        if self._waiting is not None and control.should_log:
            return
        self._settle(control)
        control.should_training_stop |= self._ends_epoch and self.end_epoch()

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._settle(control)
        self.end()
        state.stateful_callbacks[_STATE_KEY] = self.state()

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._settle(control)
        metrics = {
            name.removeprefix("eval_").removeprefix("test_"): value
            for name, value in given["metrics"].items()
            if name != "epoch" and not name.endswith(_TIMINGS)
        }
        # The first metric is by default the best, and the Trainer lists its loss first.
        names = sorted(metrics, key=lambda name: name.endswith("loss"))
        self.begin_evaluation(mode="eval" if self.run and self._picks_best(names) else "test")
        self.end_evaluation()
        control.should_training_stop |= self.report({name: metrics[name] for name in names})

    def _picks_best(self, names: list[str]) -> bool:
        """Of several validation sets, whose names start their metrics', only one does."""
        if "loss" in names or not any(name.endswith("_loss") for name in names):
            return True
        self._best = self._best or names[0]
        return self._best in names

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any, **given: Any) -> None:
        self.on_evaluate(args, state, control, metrics=metrics)
