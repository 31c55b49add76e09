"""Weights from any checkpoint into a layer, and out to a plain .pdparams."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import paddle

from boresight._files import replacing, require_readable
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.contents import find_weights, read_saved
from boresight._saved.pdparams import read_pdparams
from boresight._saved.tensors import StoredTensor
from boresight._saved.tree import restored
from boresight._saved.weights import LoadReport, pair_weights, weights_to_export


def unwrap(model: Any) -> Any:
    return model._layers if isinstance(model, paddle.DataParallel) else model


def load_into(
    model: Any, weights: Mapping[str, Any], source: str, strict: bool, skip_mismatched: bool = False
) -> LoadReport:
    state = unwrap(model).state_dict()
    paired, report, doubts = pair_weights(weights, state, source, strict, skip_mismatched, "paddle")
    # All are read, and so checked, before the model changes.
    loaded = {
        k: one.paddle() if isinstance(one, StoredTensor) else one for k, one in paired.items()
    }
    for name, tensor in loaded.items():
        state[name].set_value(tensor.astype(state[name].dtype).numpy())
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    return report


def load_weights(
    model: Any,
    source: StrPath | Checkpoint,
    *,
    which: str = "latest",
    part: str | None = None,
    skip_mismatched: bool = False,
    strict: bool = False,
) -> LoadReport:
    """Load weights from a run, a checkpoint, or a .pdparams or .pdema file. No code in it runs.

    `part` is by default "model", or the file itself. Keys that only one side has are listed in a
    warning, or with `strict` in an error; shapes that differ are an error unless `skip_mismatched`.
    """
    content, name = read_saved(source, which)
    return load_into(model, find_weights(content, name, part), name, strict, skip_mismatched)


def load(path: StrPath) -> Any:
    """What `paddle.load` gives for a .pdopt or any other of its files. No code in it runs."""
    require_readable(path)
    return restored(read_pdparams(Path(path)))


def export(
    source: StrPath | Checkpoint, out: StrPath, *, which: str = "latest", part: str | None = None
) -> None:
    """Write the weights that `load_weights` would choose as a .pdparams, for `paddle.load`."""
    weights = weights_to_export(source, which, part, "paddle").items()
    arrays = {k: one._as_paddle_stores_it() for k, one in weights if isinstance(one, StoredTensor)}
    with replacing(out) as file:
        pickle.dump(arrays, file, protocol=4)
