"""Evaluating a model on all ranks at once."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

from torch.utils.data import SequentialSampler

from boresight._communicator import Communicator
from boresight._errors import InvalidInput
from boresight._predictions import add_predictions, by_name, compute
from boresight._run import Run
from boresight.torch._batches import Batches
from boresight.torch._modules import copy_from_first_rank, device_of, evaluating, unwrap
from boresight.torch._random import random_state_kept
from boresight.torch._sharded import is_sharded
from boresight.torch._to_device import to_device


class Evaluation:
    """Scores a model on `loader`, with an Evaluator or a dict of them. For `fit`, or to call.

    `predict(model, batch)` returns Detections, or a dict of `Evaluator.add`'s arguments for each
    image (for 3D poses, `add_joints`'s), or for each image a result that `from_mmdet` takes. Those
    need the batch to hold the image ids, and `category_ids`, by default the dataset's `cat_ids`. If
    the evaluators need different predictions, it returns a dict with their names.

    A DataLoader with no sampler is shared out among the ranks by whole batches. An image that no
    rank has seen is an error, unless `missing` says otherwise, as in `compute`.
    """

    def __init__(
        self,
        loader: Iterable[Any],
        predict: Callable[[Any, Any], Any],
        evaluators: Any,
        *,
        missing: str = "error",
        category_ids: Sequence[int | str] | None = None,
    ) -> None:
        self._batches = Batches(loader, seed=0)
        sampler = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
        self._is_whole = self._batches._seeded is not None and type(sampler) is SequentialSampler
        dataset = getattr(loader, "dataset", None)
        self._samples = len(dataset) if isinstance(dataset, Sized) else 0
        self._category_ids = (
            getattr(dataset, "cat_ids", None) if category_ids is None else category_ids
        )
        self._predict, self._evaluators, self._missing = predict, evaluators, missing

    def __call__(
        self, model: Any, run: Run | None = None, *, mode: str = "eval", communicator: Any = None
    ) -> Any:
        """Scores, or a dict of them, on every rank. With a `run` they are reported to it as well,
        and are None if it was interrupted. Without one, several ranks need a `communicator`."""
        communicator = run.communicator if run else communicator or Communicator()
        model = unwrap(model)  # DDP's forward pass would wait for ranks that have no batch left.
        with (
            getattr(communicator, "watch", contextlib.nullcontext)(),
            evaluating(model),
            random_state_kept(device_of(model)),
        ):
            if communicator.size > 1:
                copy_from_first_rank(model)
            try:
                if run:
                    run.begin_evaluation(self._samples, mode)
                self._predict_share(model, run, communicator)
                if run and not run.end_evaluation():
                    return None
                scores = compute(self._evaluators, communicator, self._missing)
            except BaseException:
                if run:
                    run.cancel_evaluation()
                raise
            if run:
                run.report(scores)
            else:
                communicator.all_gather(b"")  # Wait for a slow rank here, not in the next step.
        return scores

    def _predict_share(self, model: Any, run: Run | None, communicator: Any) -> None:
        for evaluator in by_name(self._evaluators).values():
            evaluator.reset()
        share = (
            slice(communicator.rank, None, communicator.size) if self._is_whole else slice(0, None)
        )
        device = device_of(model)
        batches: Iterable[tuple[Any, int]] = self._batches._select(0, share)
        if communicator.size > 1 and is_sharded(model):
            batches = self._evened_out(batches, communicator)
        for batch, samples in batches:
            if run:
                run.begin_step()
            predictions = self._predict(model, to_device(batch, device))
            if samples:
                add_predictions(self._evaluators, predictions, batch, self._category_ids)
            if run and run.step(samples=samples).stop:
                return

    def _evened_out(
        self, batches: Iterable[tuple[Any, int]], communicator: Any
    ) -> Iterator[tuple[Any, int]]:
        """A sharded model's forward pass needs every rank, so one that has run out repeats a batch,
        as one of 0 samples."""
        spare = None
        for own in itertools.chain(batches, itertools.repeat(None)):
            if not any(communicator.all_gather(b"" if own is None else b"more")):
                return
            spare = own or spare or next(self._batches._select(0, slice(0, 1)), None)
            if spare is None:
                raise InvalidInput(
                    f"rank {communicator.rank} has no batch, but a sharded model needs every rank "
                    "to take part; give the DataLoader no sampler"
                )
            yield own or (spare[0], 0)
