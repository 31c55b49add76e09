"""A Run inside someone else's trainer, which owns the loop, the signals and the checkpoints."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from boresight._core import Scores
from boresight._run import Run
from boresight._saved.checkpoint import StrPath
from boresight.torch._batch_contents import count_samples
from boresight.torch._distributed import World
from boresight.torch._evaluation import compute
from boresight.torch._modules import copy_from_first_rank
from boresight.torch._predictions import add_predictions, by_name
from boresight.torch._update import LateValues, learning_rates


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (torch.is_tensor(value) and value.numel() == 1)


class Guest:
    def __init__(
        self, evaluators: Any, category_ids: Sequence[Any] | None, options: Mapping[str, Any]
    ) -> None:
        self.run: Run | None = None
        self.saved_state = ""  # From the trainer's checkpoint.
        self._evaluators, self._category_ids = evaluators, category_ids
        self._scores: dict[str, Scores] = {}
        self._options = {"signals": (), "console": False, **options}
        self._world: World | None = None
        self._ended: tuple[StrPath, dict[str, Any], str] | None = None
        self._reopened = False

    @property
    def world(self) -> World:
        if self._world is None:  # Late, since the trainer sets the process group up.
            self._world = World()
        return self._world

    def begin(self, folder: StrPath, state: str, **defaults: Any) -> Run:
        self._opening = folder, defaults
        run = Run(folder, **{"communicator": self.world, **defaults, **self._options})
        run.start(state)
        self.run, self._late = run, LateValues(run)
        return run

    def state(self) -> str:
        return self.run.state() if self.run else self._ended[2] if self._ended else ""

    def end(self, error: BaseException | None = None) -> None:
        run, self.run = self.run, None
        if run is not None and error is not None:
            run.abort(error)
        elif run is not None:
            run.finish()
            self._ended = (*self._opening, run.state())

    def step(self, run: Run, outputs: Any, batch: Any, optimizers: Sequence[Any]) -> bool:
        """Whether to stop."""
        named = outputs if isinstance(outputs, Mapping) else {"loss": outputs}
        values = {name: value for name, value in named.items() if _is_number(value)}
        samples = count_samples(batch) or 1
        rates = learning_rates(optimizers)
        return run.step(self._late.hold(values, samples) | rates, samples).stop

    def begin_evaluation(self, model: Any, samples: int, mode: str) -> None:
        # A test after training joins that run's logs. With no training there is no run.
        self._reopened = self.run is None and self._ended is not None
        if self._reopened and self._ended:
            self.begin(self._ended[0], self._ended[2], **self._ended[1])
        if self._evaluators is not None:
            copy_from_first_rank(model)
            for evaluator in by_name(self._evaluators).values():
                evaluator.reset()
        if self.run:
            self.run.begin_evaluation(samples, mode)

    def begin_step(self) -> None:
        if self.run:
            self.run.begin_step()

    def evaluation_step(self, predictions: Any, batch: Any, samples: int) -> None:
        if self._evaluators is not None:
            add_predictions(self._evaluators, predictions, batch, self._category_ids)
        if self.run:
            self.run.step(samples=samples)

    def end_evaluation(self, missing: str) -> dict[str, float]:
        """Returns our scores, flat. `report` must follow."""
        if self.run:
            self.run.end_evaluation()
        self._scores = {}
        if self._evaluators is not None:
            self._scores = compute(by_name(self._evaluators), self.world, missing)
        return self._flat_scores()

    def _flat_scores(self) -> dict[str, float]:
        return {
            f"{name}/{metric}" if name else metric: value
            for name, scores in self._scores.items()
            for metric, value in scores.metrics.items()
            if value is not None
        }

    def report(self, theirs: Mapping[str, Any]) -> None:
        """Reports our scores, then the trainer's own numbers."""
        if self.run:
            taken = self._flat_scores() | self._scores
            numbers = {k: v for k, v in theirs.items() if _is_number(v) and k not in taken}
            self.run.report({**self._scores, **numbers})
        if self._reopened:
            self.end()
