"""The matches behind a score, as data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._backends import StrPath
from boresight._core import Detections, GroundTruth, Scores


@dataclass(frozen=True, kw_only=True, eq=False)
class Matches:
    """A row for each detection and each missed object. `len` counts them."""

    scores: Scores
    explained: str
    min_score: float | None
    outcomes: dict[str, int]
    classes: list[str] = field(repr=False)
    calibration: dict[str, Any] | None = field(repr=False)
    warnings: list[str]
    _rows: _core.Matches = field(repr=False)

    def columns(self) -> dict[str, NDArray[Any]]:
        """A dict of columns that pandas.DataFrame takes. What a row lacks is NaN or None."""
        return self._rows.columns()

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by [true class, predicted class], in the order of `classes`: background last."""
        return np.asarray(self._rows.confusion())

    def to_json(self) -> str:
        return self._rows.to_json()

    def __len__(self) -> int:
        return len(self._rows)

    def __str__(self) -> str:
        return self._rows.table()


def matches(
    ground_truth: StrPath | GroundTruth,
    results: StrPath | Detections,
    out: StrPath | None = None,
    *,
    min_score: float | None = None,
    bins: int = 10,
    threads: int = 0,
    **settings: object,
) -> Matches:
    """Each detection's outcome, and write the rows to `out` as CSV.

    Detections that score less than `min_score` are left out, and the objects that they hit are
    missed. `bins` is for the calibration. The settings are those of `evaluate`.
    """
    rows = _core.matches(ground_truth, results, out, min_score, bins, threads, settings)
    members: Any = rows.members()
    scores = rows.scores
    return Matches(**members, scores=scores, warnings=scores.warnings, _rows=rows)
