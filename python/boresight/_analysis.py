"""Whether a change is real, and why a score is what it is."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, overload

from boresight import _core
from boresight._core import Detections, Evaluator, GroundTruth, Scores

_Path = str | os.PathLike[str]
_Row = dict[str, Any]
_By = str | Mapping[Any, object]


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
    slices: dict[str, _Row] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Slices(_Result):
    """`slices[value]` has that slice's number of `images`, its `metrics` and any `interval`."""

    scores: Scores
    slices: dict[str, _Row]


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
    calibration: _Row | None = field(default=None, repr=False)
    worst_images: list[_Row] = field(repr=False)
    html: str = field(repr=False)
    slices: dict[str, _Row] | None = field(default=None, repr=False)
    against: _Row | None = field(default=None, repr=False)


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
    for place, results in enumerate(given[1:]):
        if place > 0:
            made.append(
                Evaluator.from_bytes(evaluator.to_bytes(), threads=settings.get("threads", 0))
            )
            evaluator.reset()
        if isinstance(results, Detections):
            evaluator.add(results)
        else:
            evaluator.add_file(results)
    return [*made, evaluator], missing or "empty"


def _slice_by(by: _By | None, attributes: _Path | None) -> _core.SliceBy | None:
    if by is None:
        if attributes is not None:
            raise TypeError("attributes is for slices; give `by` one of its columns")
        return None
    if isinstance(by, str):
        return _core.SliceBy(by, attributes, None)
    if not hasattr(by, "items"):
        raise TypeError(f"by is a {type(by).__name__}; give a key, or a dict by image id")
    # NaN, which is how pandas says that there is no value, differs from itself.
    values = {i: "" if value is None or value != value else str(value) for i, value in by.items()}
    return _core.SliceBy("slice", attributes, values)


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
    by: _By | None = None,
    attributes: _Path | None = None,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    missing: str | None = None,
    **settings: Any,
) -> Comparison:
    """Each metric's difference, B - A, with a paired bootstrap interval.

    Give the ground truth and two sets of results, with the settings of `evaluate`; or two
    Evaluators, with `missing` as for their `compute`. `by` and `attributes` are as for `slices`.
    """
    groups = _slice_by(by, attributes)
    (a, b), missing = _evaluators(sources, 2, missing, settings)
    draws = (resamples, confidence, seed, missing)
    if groups is None:
        return Comparison._of(*_core.compare(a, b, *draws), slices=None)
    parts, _, parts_table, warnings = _core.compare_slices(a, b, groups, *draws)
    members: Any
    members, _, table = _core.compare(a, b, *draws)
    members |= {"slices": parts, "warnings": members["warnings"] + warnings}
    return Comparison._of(members, json.dumps(members), f"{table}\n{parts_table}")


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


@overload
def slices(evaluator: Evaluator, /, *, by: _By, **options: Any) -> Slices: ...
@overload
def slices(
    ground_truth: _Path | GroundTruth, results: _Path | Detections, /, *, by: _By, **options: Any
) -> Slices: ...
def slices(
    *sources: Any,
    by: _By,
    attributes: _Path | None = None,
    interval: bool = False,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    missing: str | None = None,
    **settings: Any,
) -> Slices:
    """The scores of each group of images, from one matching. The rest is as for `intervals`.

    `by` is a field of the images, "folder", a column of the file `attributes`, or a dict of values
    by image id.
    """
    groups = _slice_by(by, attributes)
    if groups is None:
        raise TypeError("by is None; give a key, or a dict by image id")
    (evaluator,), missing = _evaluators(sources, 1, missing, settings)
    parts, _, table, warnings = _core.slices(
        evaluator, groups, interval, resamples, confidence, seed, missing
    )
    scores = evaluator.compute(missing=missing)
    members = {"slices": parts, "warnings": scores.warnings + warnings}
    text = json.dumps(json.loads(scores.to_json()) | members)
    return Slices._of(members, text, table, scores=scores)


def report(
    ground_truth: _Path | GroundTruth,
    results: _Path | Detections,
    out: _Path | None = None,
    *,
    images: _Path | None = None,
    worst: int = 12,
    crops: int = 1000,
    link_images: bool = False,
    against: _Path | Detections | None = None,
    by: _By | None = None,
    attributes: _Path | None = None,
    interval: bool = False,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    threads: int = 0,
    **settings: object,
) -> Report:
    """Explain the score, and write the page to `out`. The settings are those of `evaluate`.

    With `images`, the folder of the ground truth's file names, the page holds `crops` crops of
    mistakes, or with `link_images` links to the pictures. `against` is a second model's results, as
    in `compare`. `by`, `attributes` and `interval` are as for `slices`.
    """
    pictures = (images, worst, crops, link_images)
    others = (against, _slice_by(by, attributes), interval, resamples, confidence, seed)
    arguments = (ground_truth, results, out, *pictures, *others, threads, settings)
    members: Any
    members, text, table, scores, html = _core.report(*arguments)
    members = {"slices": None, "against": None} | members
    return Report._of(members, text, table, scores=scores, warnings=scores.warnings, html=html)
