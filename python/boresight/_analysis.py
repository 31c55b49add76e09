"""Whether a change is real, and why a score is what it is."""

import os
from dataclasses import dataclass, field, fields
from typing import Any, Self, overload

from boresight import _core
from boresight._core import Detections, Evaluator, GroundTruth, Scores

_Path = str | os.PathLike[str]
_Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Result:
    """Its attributes are the keys that the command prints under --json."""

    warnings: list[str]
    _json: str = field(repr=False)
    _table: str = field(repr=False)

    @classmethod
    def _of(cls, members: Any, text: str, table: str, **more: object) -> Self:
        values = members | more | {"_json": text, "_table": table}
        return cls(**{member.name: values[member.name] for member in fields(cls)})

    def to_json(self) -> str:
        return self._json

    def __str__(self) -> str:
        return self._table


@dataclass(frozen=True, kw_only=True)
class Comparison(_Result):
    """B against A. A verdict is "better", "worse", "same" or "unclear"."""

    protocol: str
    verdict: str
    summary: str
    a: dict[str, float | None]
    b: dict[str, float | None]
    difference: dict[str, float | None]
    interval: dict[str, list[float] | None]
    verdicts: dict[str, str]
    class_measure: str
    classes: list[_Row] = field(repr=False)
    image_measure: str
    images: list[_Row] = field(repr=False)
    bootstrap: _Row


@dataclass(frozen=True, kw_only=True)
class Intervals(_Result):
    """`interval[name]` is [low, high], or None where the metric is undefined."""

    scores: Scores
    interval: dict[str, list[float] | None]
    bootstrap: _Row


@dataclass(frozen=True, kw_only=True)
class Report(_Result):
    """A part that the protocol's matches cannot give is None or empty."""

    scores: Scores
    explained: str | None
    best_f1: _Row | None = field(repr=False)
    errors: dict[str, float] | None
    error_counts: dict[str, int] | None
    errors_per_class: dict[str, dict[str, float]] | None = field(repr=False)
    confusions: list[_Row] = field(repr=False)
    worst_images: list[_Row] = field(repr=False)
    html: str = field(repr=False)


def _evaluators(
    given: tuple[Any, ...], count: int, missing: str | None, settings: dict[str, Any]
) -> tuple[list[Evaluator], str]:
    """From `count` evaluators, or from ground truth and `count` sets of results."""
    are_evaluators = [isinstance(source, Evaluator) for source in given]
    if are_evaluators == [True] * count:
        if settings:
            raise TypeError(f"an Evaluator has its own settings; leave out {', '.join(settings)}")
        return list(given), missing or "warn"
    if are_evaluators != [False] * (count + 1):
        sets, evaluators = ("results", "an Evaluator")
        if count == 2:
            sets, evaluators = ("two sets of results", "two Evaluators")
        raise TypeError(f"give the ground truth and {sets}, or {evaluators}")
    evaluator = Evaluator(given[0], **settings)
    made = []
    for results in given[1:]:
        evaluator.reset()
        if isinstance(results, Detections):
            evaluator.add(results)
        else:
            evaluator.add_file(results)
        made.append(Evaluator.from_bytes(evaluator.to_bytes(), threads=settings.get("threads", 0)))
    return made, missing or "empty"


@overload
def compare(a: Evaluator, b: Evaluator, /, **options: Any) -> Comparison: ...
@overload
def compare(
    ground_truth: _Path | GroundTruth,
    a: _Path | Detections,
    b: _Path | Detections,
    /,
    **options: Any,
) -> Comparison: ...
def compare(
    *sources: Any,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    missing: str | None = None,
    **settings: Any,
) -> Comparison:
    """Each metric's difference, B - A, with a paired bootstrap interval.

    Give the ground truth and two sets of results, with the settings of `evaluate`; or two
    Evaluators, with `missing` as for their `compute`.
    """
    (a, b), missing = _evaluators(sources, 2, missing, settings)
    return Comparison._of(*_core.compare(a, b, resamples, confidence, seed, missing))


@overload
def intervals(evaluator: Evaluator, /, **options: Any) -> Intervals: ...
@overload
def intervals(
    ground_truth: _Path | GroundTruth, results: _Path | Detections, /, **options: Any
) -> Intervals: ...
def intervals(
    *sources: Any,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    missing: str | None = None,
    **settings: Any,
) -> Intervals:
    """One model's scores with bootstrap intervals. The arguments are as for `compare`."""
    (evaluator,), missing = _evaluators(sources, 1, missing, settings)
    members, text, table, scores = _core.intervals(evaluator, resamples, confidence, seed, missing)
    return Intervals._of(members, text, table, scores=scores, warnings=scores.warnings)


def report(
    ground_truth: _Path | GroundTruth,
    results: _Path | Detections,
    out: _Path | None = None,
    *,
    images: _Path | None = None,
    worst: int = 12,
    threads: int = 0,
    **settings: object,
) -> Report:
    """Explain the score, and write the page to `out`. The settings are those of `evaluate`.

    With `images`, the folder of the ground truth's file names, the page shows the `worst` ones.
    """
    members, text, table, scores, html = _core.report(
        ground_truth, results, out, images, worst, threads, settings
    )
    return Report._of(members, text, table, scores=scores, warnings=scores.warnings, html=html)
