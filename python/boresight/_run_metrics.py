"""Users' own metrics, in the forms that Run.report takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._arrays import to_host
from boresight._errors import InvalidInput


@dataclass(frozen=True)
class Mean:
    """This rank's mean of a metric, and its `weight`, such as the number of samples it covers.

    `Run.report` logs the weighted mean over all ranks. `value` may have an entry for each class,
    and then so may `weight`. `classes` names them.
    """

    value: Any
    weight: Any
    _: KW_ONLY
    classes: Sequence[Any] | None = None


@dataclass(frozen=True)
class PerSample:
    """This rank's values of a metric: [N], or [N, K] for K classes, for the N samples in `ids`.

    `Run.report` logs the mean over all ranks, in which a repeated sample counts once and NaN is
    left out. `classes` names the classes.
    """

    ids: Any
    values: Any
    _: KW_ONLY
    classes: Sequence[Any] | None = None


def _numbers(values: Any, name: str) -> NDArray[np.float64]:
    return to_host(np.nan if values is None else values, repr(name)).astype(np.float64)


def _class_names(name: str, shape: tuple[int, ...], given: Sequence[Any] | None) -> list[str]:
    """`shape` is that of one sample's value."""
    if len(shape) > 1 or shape == (0,):
        raise InvalidInput(f"{name!r} has values of shape {list(shape)}; give one for each class")
    count = shape[0] if shape else 1
    if given is not None and len(set(map(str, given))) != count:
        raise InvalidInput(f"{name!r} has values for {count} classes; give as many distinct names")
    return [str(one) for one in (given if given is not None else range(count) if count > 1 else ())]


def _share_of_mean(name: str, mean: Mean) -> _core.MetricShare:
    values, weights = _numbers(mean.value, name), _numbers(mean.weight, name)
    if not weights.any():  # This rank had no samples.
        return _core.MetricShare(name, [], [], [], [])
    if weights.size == 1:
        weights = np.full(values.shape, weights.item())
    classes = _class_names(name, values.shape, mean.classes)
    return _core.MetricShare(name, classes, values.ravel().tolist(), weights.ravel().tolist(), [])


def _share_of_samples(name: str, samples: PerSample) -> _core.MetricShare:
    ids = samples.ids.tolist() if hasattr(samples.ids, "tolist") else list(samples.ids)
    values = _numbers(samples.values, name)
    if values.shape[:1] != (len(ids),):
        raise InvalidInput(
            f"{name!r} has values of shape {list(values.shape)} for {len(ids)} ids; "
            "give a value, or a row of them, for each id"
        )
    classes = _class_names(name, values.shape[1:], samples.classes) if ids else []
    try:
        return _core.MetricShare(name, classes, values.ravel().tolist(), [], ids)
    except TypeError:
        raise InvalidInput(f"the ids of {name!r} must be numbers or text") from None


def results_of(
    named: Mapping[str, Any], prefix: str = ""
) -> Iterator[_core.NamedScores | _core.MetricShare]:
    for key, one in named.items():
        name = f"{prefix}{key}"
        if isinstance(one, _core.Scores):
            yield _core.NamedScores(name, one)
        elif isinstance(one, Mapping):
            yield from results_of(one, f"{name}/")
        elif isinstance(one, Mean):
            yield _share_of_mean(name, one)
        elif isinstance(one, PerSample):
            yield _share_of_samples(name, one)
        else:
            # A framework's scalar may be one that NumPy cannot read.
            is_scalar = hasattr(one, "item") and all(n == 1 for n in getattr(one, "shape", ()))
            values = _numbers(float(one.item()) if is_scalar else one, name)
            classes = _class_names(name, values.shape, None)
            yield _core.NamedScores("", _core.plain_scores(name, classes, values.ravel().tolist()))


def set_bests(options: _core.RunOptions, best: Any, higher_is_better: Any) -> None:
    """From Run's options of these names."""
    names = list(best) if isinstance(best, list | tuple) and best else [best or ""]
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput(f'best is {best!r}; give a name, or several, as in ["Dice", "HD95"]')
    directions = higher_is_better
    if not isinstance(directions, Mapping):
        if directions is not None and len(names) > 1:
            example = {names[-1]: directions}
            raise InvalidInput(f"with several bests, give higher_is_better by name: {example}")
        directions = {names[0]: directions}
    for name, direction in directions.items():
        if name not in names:
            raise InvalidInput(f"higher_is_better names {name!r}, which is not in best")
        if not isinstance(direction, bool | None):
            raise InvalidInput(f"higher_is_better is {direction!r}; give True or False")
    options.best = names[0]
    if directions.get(names[0]) is not None:
        options.higher_is_better = directions[names[0]]
    for name in names[1:]:
        options._add_best(name, directions.get(name))
