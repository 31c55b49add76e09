"""A hook that gives an MMEngine runner a Run's hooks and logs, and exact scores."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import EpochBasedTrainLoop

from boresight._core import Every
from boresight._saved.checkpoint import StrPath
from boresight.torch._adapter import TorchAdapter

__all__ = ["BoresightHook"]


class BoresightHook(TorchAdapter, Hook):
    """`options` are Run's, and `folder` is by default WORK_DIR/boresight. Each iteration is a step,
    and MMEngine writes the checkpoints.

    `evaluators` is an Evaluator, a dict of them, or the path of ground truth. Their scores join the
    runner's metrics, for `save_best`. `convert` turns one of the model's outputs into a dict of
    `Evaluator.add`'s arguments, or Detections. By default it reads MMDetection's `img_id` and
    `pred_instances`, or its per-class lists and cascades, where label N is `category_ids[N]`.
    """

    priority = "HIGHEST"  # The other hooks read the metrics that this one adds.

    def __init__(
        self,
        evaluators: Any = None,
        *,
        folder: StrPath | None = None,
        category_ids: Sequence[int | str] | None = None,
        convert: Callable[[Any], Any] | None = None,
        missing: str = "error",
        **options: Any,
    ) -> None:
        super().__init__(evaluators, missing=missing, category_ids=category_ids, **options)
        self._convert = None if evaluators is None else convert or self._detections_of
        self._folder, self._saved_state = folder, ""
        self._just_resumed = False

    def _detections_of(self, sample: Any) -> Any:
        if not hasattr(sample, "pred_instances"):
            return sample
        found = sample.pred_instances
        labels = found.labels.tolist()
        ids = labels if self._category_ids is None else [self._category_ids[n] for n in labels]
        masks = {"masks": found.masks} if "masks" in found else {}
        boxes = {"boxes_xyxy": found.bboxes, "scores": found.scores, "category_ids": ids}
        return {"image_id": sample.img_id, **boxes, **masks}

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["boresight"] = self.state()

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        self._saved_state = checkpoint.get("boresight", "")

    def before_train(self, runner: Any) -> None:
        self._by_epoch = isinstance(runner.train_loop, EpochBasedTrainLoop)
        unit, limit = (
            ("epochs", runner.max_epochs) if self._by_epoch else ("steps", runner.max_iters)
        )
        every = Every(**{unit: runner.train_loop.val_interval} if runner.val_loop else {})
        state = self._saved_state if runner.iter else ""  # `load_from` is no resume.
        folder = self._folder or Path(runner.work_dir) / "boresight"
        self.begin(folder, state, done=(runner.epoch, runner.iter), evaluate=every, **{unit: limit})
        self._just_resumed = bool(state)

    def _catch_up(self, runner: Any) -> None:
        """MMEngine saves before it validates, and on a resume skips that validation."""
        was_resumed, self._just_resumed = self._just_resumed, False
        if was_resumed and self.run and self.run.due.evaluate and runner.val_loop:
            runner.val_loop.run()

    def _heed(self, runner: Any, stop: bool) -> None:
        if stop:
            runner.train_loop.stop_training = True

    def before_train_epoch(self, runner: Any) -> None:
        self._catch_up(runner)
        self.begin_epoch(len(runner.train_dataloader) if self._by_epoch else 0)

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self.begin_step()

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self.run:
            wrapper = runner.optim_wrapper  # It may hold several, by name.
            wrappers = wrapper.values() if hasattr(wrapper, "values") else [wrapper]
            optimizers = [one.optimizer for one in wrappers]
            self._heed(runner, self._step_on(outputs, data_batch, optimizers))

    def after_train_epoch(self, runner: Any) -> None:
        self._heed(runner, self.end_epoch())

    def after_train(self, runner: Any) -> None:
        self._catch_up(runner)
        self.end()

    def before_val_epoch(self, runner: Any) -> None:
        mode = "eval" if self.run else "test"  # Only training's own evaluations pick the best.
        self._begin_evaluation_of(runner.model, len(runner.val_dataloader.dataset), mode)

    def before_test_epoch(self, runner: Any) -> None:
        self._begin_evaluation_of(runner.model, len(runner.test_dataloader.dataset), "test")

    def before_val_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self.begin_step()

    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        predictions = list(map(self._convert, outputs)) if self._convert else None
        self.evaluation_step(predictions, data_batch, len(outputs))

    def after_val_epoch(self, runner: Any, metrics: dict[str, Any] | None = None) -> None:
        scores = self.end_evaluation()
        self._heed(runner, self.report(metrics or {}))
        if metrics is not None:
            metrics.update(scores)

    before_test_iter = before_val_iter
    after_test_iter = after_val_iter
    after_test_epoch = after_val_epoch


HOOKS.register_module(module=BoresightHook)
