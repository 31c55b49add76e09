"""Finding what is wrong with a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from boresight import _core
from boresight._analysis import _Result
from boresight._backends import StrPath
from boresight._core import Detections


@dataclass(frozen=True, kw_only=True)
class DatasetCheck(_Result):
    """`problems` has a `kind`, a `count` and `examples` for each kind that was found.

    `suspects` are the labels that a model's results put in doubt, the likeliest first.
    """

    problems: list[dict[str, Any]]
    statistics: dict[str, Any] = field(repr=False)
    suspects: list[dict[str, Any]] = field(default_factory=list, repr=False)
    notes: list[str] = field(repr=False)


def check(
    *dataset: StrPath,
    out: StrPath | None = None,
    results: StrPath | Detections | None = None,
    suspects: StrPath | None = None,
    names: StrPath | Sequence[str] | None = None,
    image_dir: StrPath | None = None,
    split: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    threads: int = 0,
    **result_settings: object,
) -> DatasetCheck:
    """What `boresight check` does, for a dataset or for each of its splits.

    It writes the HTML page to `out`. `progress` gets the number of pictures done and their total.
    With a model's `results` it ranks likely wrong labels, and writes them to `suspects` as CSV.
    `result_settings` say how to read those, as for `evaluate`: `result_classes`, for example.
    """
    given = {"names": names, "image_dir": image_dir, "split": split, **result_settings}
    settings = {name: value for name, value in given.items() if value is not None}
    values, text, table = _core.check(dataset, out, results, suspects, threads, progress, settings)
    return DatasetCheck(**values, _json=text, _table=table)
