"""Pairing saved weights with a model's, in any framework."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from boresight import _core
from boresight._errors import InvalidInput
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.contents import find_weights, read_saved
from boresight._saved.tensors import StoredTensor


@dataclass(frozen=True)
class LoadReport:
    """Keys as the unwrapped model has them, but `unexpected` as the file has them."""

    loaded: list[str]
    missing: list[str]
    unexpected: list[str]
    mismatched: list[str]


def _layout_doubts(weights: Mapping[str, Any], source: str, framework: str) -> list[str]:
    """A square Linear weight fits the other framework's layer, and gives wrong results there."""
    foreign = [
        key
        for key, one in weights.items()
        if isinstance(one, StoredTensor)
        and len(one.shape) == 2
        and one._kind == ("tensor" if framework == "paddle" else "paddle")
    ]
    if not foreign:
        return []
    return [
        f"{source} {'is not known to be' if framework == 'paddle' else 'is'} Paddle's. Paddle "
        "keeps a Linear weight as [in, out] and PyTorch as [out, in], and matrices such as "
        f"{foreign[0]!r} were taken as they are, not transposed"
    ]


def pair_weights(
    weights: Mapping[str, Any],
    state: Mapping[str, Any],
    source: str,
    strict: bool,
    skip_mismatched: bool | None,
    framework: str,
) -> tuple[dict[str, Any], LoadReport, list[str]]:
    """The weights by their names in the model's `state`, the report, and what to warn of.

    With `skip_mismatched` None, shapes are not compared.
    """

    def shapes(named: Mapping[str, Any]) -> list[tuple[str, list[int]]]:
        compared = skip_mismatched is not None
        return [(k, list(getattr(v, "shape", ())) if compared else []) for k, v in named.items()]

    pairs, missing, unexpected, mismatched, skipped = _core.match_keys(
        shapes(weights), shapes(state), bool(skip_mismatched), source
    )
    # A network that was taken from within a larger one leaves the rest of that over.
    is_child = strict and not missing and all(key.endswith(f".{name}") for key, name in pairs)
    start = pairs[0][0].removesuffix(pairs[0][1]) if is_child and skip_mismatched is False else ""
    if strict and (missing or any(key.startswith(start) for key in unexpected)):
        raise InvalidInput(f"{source} does not fit the model:{skipped}")
    paired = {name: weights[key] for key, name in pairs}
    doubts = [f"{source}: these were not loaded:{skipped}"] if skipped else []
    doubts += _layout_doubts(paired, source, framework)
    return paired, LoadReport(list(paired), missing, unexpected, mismatched), doubts


def weights_to_export(
    source: StrPath | Checkpoint, which: str, part: str | None, framework: str
) -> dict[str, Any]:
    """Those that `load_weights` would choose, without their wrappers' prefixes."""
    content, name = read_saved(source, which)
    weights = find_weights(content, name, part)
    keys = _core.unwrap_keys(list(weights))
    if len(set(keys)) < len(keys):
        raise InvalidInput(f"{name}: some keys collide once their wrappers' prefixes are gone")
    for doubt in _layout_doubts(weights, name, framework):
        warnings.warn(doubt, stacklevel=3)
    return dict(zip(keys, weights.values(), strict=True))
