"""Finding what is wrong with a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from boresight import _core
from boresight._analysis import _Result
from boresight._backends import StrPath


@dataclass(frozen=True, kw_only=True)
class DatasetCheck(_Result):
    """`problems` has a `kind`, a `count` and `examples` for each kind that was found."""

    problems: list[dict[str, Any]]
    statistics: dict[str, Any] = field(repr=False)
    notes: list[str] = field(repr=False)


def check(
    *dataset: StrPath,
    out: StrPath | None = None,
    names: StrPath | Sequence[str] | None = None,
    image_dir: StrPath | None = None,
    split: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    threads: int = 0,
) -> DatasetCheck:
    """What `boresight check` does, for a dataset or for each of its splits.

    It writes the HTML page to `out`. `progress` gets the number of pictures done and their total.
    """
    given = {"names": names, "image_dir": image_dir, "split": split}
    settings = {name: value for name, value in given.items() if value is not None}
    values, text, table = _core.check(dataset, out, threads, progress, settings)
    return DatasetCheck(**values, _json=text, _table=table)
