"""A callback that gives a Lightning trainer a Run's hooks and logs, and exact scores."""

import contextlib
import importlib
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from boresight._batch_contents import count_samples
from boresight._saved.checkpoint import StrPath
from boresight.torch._adapter import TorchAdapter


def _callback_class() -> type:
    """Lightning has two names, and a trainer takes only callbacks of its own. So ours is both."""
    bases = []
    for name in ("lightning.pytorch", "pytorch_lightning"):
        with contextlib.suppress(ImportError):
            bases.append(importlib.import_module(name).Callback)
    if not bases:
        raise ImportError("boresight.lightning needs the package lightning or pytorch-lightning")
    return type("Callback", tuple(dict.fromkeys(bases)), {})


if TYPE_CHECKING:
    from lightning.pytorch import Callback
else:
    Callback = _callback_class()

__all__ = ["RunCallback"]


class RunCallback(TorchAdapter, Callback):
    """`options` are Run's. Each training batch is a step, and Lightning writes the checkpoints.

    With `evaluators` (an Evaluator or a dict of them), `validation_step` and `test_step` return
    what an Evaluation's `predict` does, and the scores are logged as "eval/AP" or "test/AP" for
    other callbacks to monitor. `category_ids` is as for Evaluation. What the module logs is
    reported too, if its name has the word "val" or "test", or is in `best`.
    """

    def __init__(
        self,
        folder: StrPath,
        evaluators: Any = None,
        *,
        missing: str = "error",
        category_ids: Sequence[int | str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(evaluators, missing=missing, category_ids=category_ids, **options)
        self._folder, self._saved_state = folder, ""
        best = options.get("best") or ()
        self._best = [best] if isinstance(best, str) else list(best)
        self._logged: set[str] = set()  # Our own scores, which Lightning hands back.

    def state_dict(self) -> dict[str, Any]:
        return {"run": self.state()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved_state = state_dict["run"]

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        epochs = max(0, trainer.max_epochs or 0)
        steps = max(0, trainer.max_steps) if trainer.accumulate_grad_batches == 1 else 0
        resumed = self._saved_state if trainer.ckpt_path else self.state()
        state = resumed if trainer.global_step else ""
        done = (trainer.current_epoch, trainer.global_step)
        self.begin(self._folder, state, done=done, epochs=epochs, steps=steps)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, *batch: Any) -> None:
        # Not in on_train_epoch_start, which a resume in the middle of an epoch may skip.
        batches = trainer.num_training_batches
        self.begin_epoch(0 if batches == float("inf") else batches)
        self.begin_step()

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not self.run:
            return
        if isinstance(outputs, Mapping) and "loss" in outputs and pl_module.automatic_optimization:
            outputs = {**outputs, "loss": outputs["loss"] * trainer.accumulate_grad_batches}
        trainer.should_stop |= self._step_on(outputs, batch, trainer.optimizers)
        if trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches:
            self.on_train_epoch_end(trainer, pl_module)  # Before validation, as in any other loop.

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        trainer.should_stop |= self.end_epoch()

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self.end()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.end(exception)

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            loaders = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
            dataset = getattr(loaders, "dataset", ())
            samples = len(dataset) if hasattr(dataset, "__len__") else 0
            is_test = trainer.state.fn != "fit"  # Only training's own evaluations pick the best.
            self._begin_evaluation_of(pl_module, samples, "test" if is_test else "eval")

    def on_validation_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if not trainer.sanity_checking:
            self.begin_step()

    def on_validation_batch_end(
        self,
        trainer: Any,
        pl_module: Any,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not trainer.sanity_checking:
            self.evaluation_step(outputs, batch, count_samples(batch) or 1)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        limit = trainer.limit_test_batches if trainer.testing else trainer.limit_val_batches
        is_whole = isinstance(limit, float) and limit == 1
        scores = self.end_evaluation(None if is_whole else "skip")
        chart = "test" if trainer.testing else "eval"
        # All ranks have the same scores, but Lightning warns unless they are reduced.
        named = {f"{chart}/{name}": value for name, value in scores.items()}
        self._logged |= named.keys()
        pl_module.log_dict(named, sync_dist=trainer.world_size > 1, reduce_fx="max")

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        """Only now has the module's own on_validation_epoch_end logged this epoch's values."""
        if trainer.sanity_checking:
            return
        stage = "test" if trainer.testing else "val|valid|validation"
        word = rf"^{'test_' if trainer.testing else 'val'}|(^|[\W_])({stage})($|[\W_])"
        stop = self.report(
            {
                name: value
                for name, value in trainer.callback_metrics.items()
                if (
                    re.search(word, name, re.IGNORECASE)
                    or (name in self._best and not trainer.testing)
                )
                and name not in self._logged
            }
        )
        if trainer.state.fn == "fit":
            trainer.should_stop |= stop

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end
