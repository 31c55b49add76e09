"""The callbacks that give an Ultralytics trainer or validator a Run."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ultralytics.nn.tasks import load_checkpoint
from ultralytics.utils import LOGGER

from boresight._adapter import LiveState
from boresight._analysis import Report
from boresight._core import Detections, Every, GroundTruth, Scores
from boresight._errors import InvalidInput
from boresight._run import Run
from boresight._run_metrics import Mean
from boresight._saved.checkpoint import StrPath
from boresight._ultralytics.scoring import IOU_TYPES, Scoring
from boresight.torch._adapter import TorchAdapter
from boresight.torch._update import learning_rates

# An attribute of the averaged model, which is all that a callback can add to a checkpoint.
_STATE = "boresight_state"


def _after(owner: Any, method: str, function: Callable[..., None]) -> None:
    """Has `function` called with the method's arguments after each call of it. Ultralytics has no
    event that carries a batch, and none that ends a validation on every rank."""
    current = getattr(owner, method)
    original = getattr(current, "boresight_original", current)  # A validator is used many times.

    def both(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        function(*arguments, **keywords)
        return result

    vars(both)["boresight_original"] = original
    setattr(owner, method, both)


class RunCallback(TorchAdapter):
    """What `attach` adds to a model. After a validation, `scores` has COCO's scores, by name if the
    task has several shapes. After a training or a `val`, `last_report` has the report."""

    def __init__(
        self,
        folder: StrPath | None = None,
        ground_truth: StrPath | GroundTruth | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(**options or {})
        self._arguments = folder, ground_truth, options
        self._folder, self._ground_truth = folder, ground_truth
        self._trainer: Any = None
        self._scoring: Scoring | None = None
        self._validator: Any = None
        self._found: Detections | None = None
        self.scores: Scores | dict[str, Scores] | None = None
        self.last_report: Report | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """For several GPUs, Ultralytics pickles its callbacks into new processes."""
        if isinstance(self._ground_truth, GroundTruth):
            raise InvalidInput("for several GPUs, give ground_truth as a path")
        return RunCallback, self._arguments

    def on_train_start(self, trainer: Any) -> None:
        saved = ""
        if trainer.start_epoch:
            saved = getattr(load_checkpoint(trainer.args.resume)[0], _STATE, "")
        run = self.begin(
            self._folder or Path(trainer.save_dir) / "boresight",
            saved,
            done=(trainer.start_epoch, trainer.start_epoch * len(trainer.train_loader)),
            epochs=0 if trainer.args.time else trainer.epochs,
            evaluate=Every(),
        )
        self._trainer, self._samples, self._handled = trainer, 1, sys.exception()
        setattr(trainer.ema.ema, _STATE, LiveState(self))
        _after(trainer, "preprocess_batch", self._count)
        self._watch(run, trainer.validator, trainer.data)  # Now, to refuse bad ground truth early.

    def _count(self, batch: Any) -> None:
        self._samples = len(batch["img"])

    def _heed(self, stop: bool) -> None:
        # Ultralytics ends its last epoch itself, unless it has to repeat it.
        is_last = self.run and 0 < self.run.progress.total_epochs <= self.run.progress.epoch
        if stop and not is_last:
            self._trainer.stop = True

    def on_train_epoch_start(self, trainer: Any) -> None:
        progress = self.run.progress if self.run else None
        if self.run and progress and (progress.epoch != trainer.epoch or progress.step_in_epoch):
            # It repeats an epoch after running out of memory, or after a loss of NaN.
            self.run.skip_to(trainer.epoch, progress.step)
            self._in_epoch = False
        self.begin_epoch(len(trainer.train_loader))

    def on_train_batch_start(self, trainer: Any) -> None:
        self.begin_step()

    def on_train_batch_end(self, trainer: Any) -> None:
        losses = {"loss": sum(trainer.loss_items.values()), **trainer.loss_items}
        self._heed(self.step(losses | learning_rates([trainer.optimizer]), self._samples))

    def on_train_epoch_end(self, trainer: Any) -> None:
        self._heed(self.end_epoch())

    def teardown(self, trainer: Any) -> None:
        """It is called however the training ends, and on every rank."""
        if self._trainer is None:
            return
        failure = None if sys.exception() is self._handled else sys.exception()
        self._trainer = self._validator = self._scoring = None
        setattr(trainer.ema.ema, _STATE, self.state())
        self.end(failure)

    def on_val_start(self, validator: Any) -> None:
        if self._trainer is None:
            own = (
                Path(self._folder, "val") if self._folder else Path(validator.save_dir, "boresight")
            )
            self._watch(self.begin(own, evaluate=Every()), validator, validator.data)

    def _watch(self, run: Run, validator: Any, data: Any) -> None:
        self._validator, self._scoring = validator, None
        if validator.args.task in IOU_TYPES:
            self._scoring = Scoring(validator, data, self._ground_truth)
            for warning in self._scoring.warnings:
                run.warn(warning)
        _after(validator, "init_metrics", self._begin_validation)
        _after(validator, "update_metrics", self._add_batch)
        _after(validator, "gather_stats", self._end_validation)

    def _begin_validation(self, model: Any) -> None:
        validator = self._validator
        self._evaluators = self._scoring.evaluators if self._scoring else None
        # The validation of best.pt that ends a training is a test, as is a `val`.
        mode = "eval" if validator.training else "test"
        self.begin_evaluation(len(validator.dataloader.dataset), mode)
        self._found = None if validator.training else Detections()

    def on_val_batch_start(self, validator: Any) -> None:
        self.begin_step()
        if self._scoring and validator.args.task == "segment":
            # Only until the masks are made, for the validator then asks which function this is.
            process = validator.process
            _after(validator, "process", self._scoring.note_masks)
            _after(validator, "postprocess", lambda *_: setattr(validator, "process", process))

    def _add_batch(self, predictions: Any, batch: Any) -> None:
        images = self._scoring.convert(predictions, batch) if self._scoring else None
        self.evaluation_step(images, samples=len(batch["img"]))
        if self._found is not None:
            for image in images or ():
                self._found.add(**image)

    def _end_validation(self) -> None:
        self.end_evaluation()
        self.scores = self._scores.get("", self._scores) or None
        if self._connected().rank != 0:  # Rank 0 goes on to work out Ultralytics' metrics.
            self._conclude({})

    def on_val_end(self, validator: Any) -> None:
        for name, scores in self._scores.items():
            shown = [(k, one) for k, one in scores.metrics.items() if k.startswith("AP")]
            figures = "  ".join(f"{k} {'-' if one is None else f'{one:.3f}'}" for k, one in shown)
            LOGGER.info(f"{f'COCO {name}'.strip():>22}  {figures}")
        theirs = validator.metrics.results_dict
        self._conclude({name.removeprefix("metrics/"): one for name, one in theirs.items()})

    def _conclude(self, theirs: dict[str, Any]) -> None:
        validator = self._validator
        if validator.training:
            batches = len(validator.dataloader)
            theirs |= {
                k: Mean(float(one) / max(1, batches), batches) for k, one in validator.loss.items()
            }
        folder = self.run.folder if self.run else None
        stop = self.report(theirs)
        if validator.training:
            self._heed(stop)
        if self._trainer is None:
            self.end()
            self._validator = None
        found, self._found = self._found, None
        if self._scoring and found is not None and folder:
            self.last_report = self._scoring.write_report(found, folder, self._connected())
            if self.last_report:
                LOGGER.info(f"Boresight's report is {folder / 'report.html'}")


_EVENTS = [name for name in vars(RunCallback) if name.startswith(("on_", "teardown"))]


def attach(
    model: Any,
    folder: StrPath | None = None,
    *,
    ground_truth: StrPath | GroundTruth | None = None,
    **options: Any,
) -> RunCallback:
    """Give each later `model.train` and `model.val` a Run's logs, COCO's scores beside Ultralytics'
    own, and the report. A second call replaces the first.

    `options` are Run's, and `folder` is by default SAVE_DIR/boresight; under your own, a `val`
    writes to FOLDER/val. `ground_truth`, such as COCO's JSON with its crowds, is scored against
    in place of the dataset's labels.
    """
    if not hasattr(model, "add_callback"):
        raise InvalidInput(f"model is a {type(model).__name__}; give one such as YOLO('best.pt')")
    callback = RunCallback(folder, ground_truth, options)
    for event in _EVENTS:
        model.callbacks[event][:] = [
            one
            for one in model.callbacks[event]
            if not isinstance(getattr(one, "__self__", None), RunCallback)
        ]
        model.add_callback(event, getattr(callback, event))
    return callback
