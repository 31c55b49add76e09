"""A Run inside someone else's trainer, which owns the loop, the signals and the checkpoints."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from boresight._communicator import Communicator
from boresight._core import Evaluator, GroundTruth, Scores
from boresight._errors import Error
from boresight._predictions import add_predictions, by_name, compute
from boresight._run import Run
from boresight._run_metrics import Mean, PerSample
from boresight._saved.checkpoint import StrPath

# Most trainers tell no callback of an exception, so one that failed still holds its folder.
_holders: dict[Path, "Adapter"] = {}
os.register_at_fork(after_in_child=_holders.clear)


def is_number(value: Any) -> bool:
    """Whether it is a number, or any framework's array of one."""
    is_array = hasattr(value, "item") and hasattr(value, "shape")
    return isinstance(value, numbers.Real) or (is_array and math.prod(value.shape) == 1)


def flat_scores(named: Mapping[str, Scores]) -> dict[str, float]:
    return {
        f"{name}/{metric}" if name else metric: value
        for name, scores in named.items()
        for metric, value in scores.metrics.items()
        if value is not None
    }


class LiveState:
    """Becomes the adapter's `state()` of that moment whenever it is copied or pickled.

    It is put into the checkpoint of a trainer that calls nothing just before it saves.
    """

    def __init__(self, adapter: "Adapter") -> None:
        self._adapter = adapter

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self._adapter.state(),)


class Adapter:
    """The base of the callbacks for trainers. Derive from it, and call it from a trainer's events.

    It imports no framework. `evaluators` is an Evaluator, a dict of them, or ground truth.
    `missing` and `category_ids` are as for `boresight.torch.Evaluation`, and `options` are Run's.

    Every rank makes the same calls. Outside `begin` and `end` there is no run: evaluations are
    still scored, and the other calls do nothing. `step`, `end_epoch` and `report` return whether
    the trainer should stop.
    """

    def __init__(
        self,
        evaluators: Any = None,
        *,
        missing: str = "error",
        category_ids: Sequence[int | str] | None = None,
        **options: Any,
    ) -> None:
        is_truth = isinstance(evaluators, str | os.PathLike | GroundTruth)
        self._evaluators: Any = Evaluator(evaluators) if is_truth else evaluators
        self._missing, self._category_ids = missing, category_ids
        self._options = {"signals": (), "console": False, **options}
        self._run: Run | None = None
        self._communicator: Any = options.get("communicator")
        self._scores: dict[str, Scores] = {}
        self._ended: tuple[StrPath, dict[str, Any], str] | None = None
        self._in_epoch = self._reopened = False

    @property
    def run(self) -> Run | None:
        """The run, while the trainer is training."""
        return self._run

    def connect(self) -> Any:
        """Override it to return the Communicator of the trainer's ranks. It is called once, when
        first needed, and so after the trainer has started them."""
        return Communicator()

    def _connected(self) -> Any:
        if self._communicator is None:
            self._communicator = self.connect()
        return self._communicator

    def begin(
        self, folder: StrPath, state: str = "", *, done: tuple[int, int] = (0, 0), **defaults: Any
    ) -> Run:
        """Begin the run, or resume it from the `state()` in the trainer's checkpoint.

        `done` is the trainer's count of finished epochs and steps, which holds where a checkpoint
        has no state. `defaults` are options for Run, which the user's override.
        """
        place = Path(folder).resolve()
        for earlier in (self, _holders.get(place, self)):
            earlier.end(Error("the trainer failed, and another has taken its folder over"))
        run = Run(folder, **{**defaults, **self._options, "communicator": self._connected()})
        run.start(state)
        self._run, self._opening, self._place = run, (folder, defaults), place
        _holders[place] = self
        if done[1] and not state:
            run.skip_to(*done)
        return run

    def state(self) -> str:
        """Text to keep in the trainer's checkpoint. One rank may call it alone."""
        return self._run.state() if self._run else self._ended[2] if self._ended else ""

    def end(self, error: BaseException | None = None) -> None:
        """End the run: as failed, if there is an `error`."""
        run, self._run, self._in_epoch = self._run, None, False
        if run is None:
            return
        _holders.pop(self._place, None)
        if error is not None:
            run.abort(error)
        else:
            run.finish()
            self._ended = (*self._opening, run.state())

    def begin_epoch(self, steps: int = 0) -> None:
        """`steps` is the whole epoch's length, or 0 if unknown. Within an epoch it does nothing."""
        if self._run and not self._in_epoch:
            self._run.begin_epoch(steps)
            self._in_epoch = True

    def begin_step(self) -> None:
        """Optional. Call it when a batch has arrived, to have the wait for it measured."""
        if self._run:
            self._run.begin_step()

    def step(self, values: Mapping[str, Any], samples: int = 1) -> bool:
        """End a training step of `samples` on this rank, and log the numbers among `values`."""
        if not self._run:
            return False
        self._in_epoch = True
        return self._run.step({k: one for k, one in values.items() if is_number(one)}, samples).stop

    def end_epoch(self) -> bool:
        """Call it before the epoch's evaluation and checkpoint. A second call does nothing."""
        if not (self._run and self._in_epoch):
            return False
        self._in_epoch = False
        return self._run.end_epoch().stop

    def begin_evaluation(self, samples: int = 0, mode: str = "eval") -> None:
        """`samples` is the total over all ranks, or 0. In the mode "test" the scores do not pick
        the best. After `end`, an evaluation still joins that run's logs."""
        self._reopened = self._run is None and self._ended is not None
        if self._reopened and self._ended:
            self.begin(self._ended[0], self._ended[2], **self._ended[1])
        if self._evaluators is not None:
            for evaluator in by_name(self._evaluators).values():
                evaluator.reset()
        if self._run:
            self._run.begin_evaluation(samples, mode)

    def evaluation_step(self, predictions: Any = None, batch: Any = None, samples: int = 1) -> None:
        """Score a batch. `predictions` is what an Evaluation's `predict` returns."""
        if self._evaluators is not None:
            add_predictions(self._evaluators, predictions, batch, self._category_ids)
        if self._run:
            self._run.step(samples=samples)

    def end_evaluation(self, missing: str | None = None) -> dict[str, float]:
        """Our metrics over all ranks, for the trainer to monitor. `report` must follow."""
        if self._run:
            self._run.end_evaluation()
        self._scores = {}
        if self._evaluators is not None:
            named = by_name(self._evaluators)
            self._scores = compute(named, self._connected(), missing or self._missing)
        return flat_scores(self._scores)

    def report(self, metrics: Mapping[str, Any] | None = None) -> bool:
        """Log our scores, then the trainer's own `metrics`: numbers, Mean or PerSample."""
        stop = False
        if self._run:
            taken = flat_scores(self._scores) | self._scores
            theirs = {
                name: one
                for name, one in (metrics or {}).items()
                if name not in taken and (is_number(one) or isinstance(one, Mean | PerSample))
            }
            stop = self._run.report({**self._scores, **theirs}).stop
        if self._reopened:
            self._reopened = stop = False
            self.end()
        return stop
