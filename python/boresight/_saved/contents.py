"""What is in a checkpoint of any kind."""

import errno
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boresight import _core
from boresight._errors import InvalidInput, MissingFile
from boresight._saved.checkpoint import Checkpoint, StrPath
from boresight._saved.newest import newest_file
from boresight._saved.pdparams import PADDLE_SUFFIXES, read_pdparams
from boresight._saved.pth import read_pth
from boresight._saved.tensors import StoredTensor

_WEIGHT_KEYS = ("model", "state_dict", "model_state_dict", "model_state", "net", "ema", "module")


class _Parts(Mapping[str, Any]):
    """One of our checkpoints, laid out like a .pth. A part is read when it is asked for."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._plain = {"epoch": checkpoint.epoch, "step": checkpoint.step}
        if "values" in checkpoint.parts:
            values = checkpoint._stored("values")
            self._plain |= values if isinstance(values, dict) else {"values": values}
        self._parts = [name for name in checkpoint.parts if name not in ("values", "ranks")]

    def __getitem__(self, key: str) -> Any:
        return self._checkpoint._stored(key) if key in self._parts else self._plain[key]

    def __contains__(self, key: object) -> bool:
        return key in self._parts or key in self._plain

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._plain, *self._parts]))

    def __len__(self) -> int:
        return len({*self._plain, *self._parts})


def read_saved(source: StrPath | Checkpoint, which: str = "latest") -> tuple[Any, str]:
    """The content, with a StoredTensor for each tensor, and a name for messages."""
    if isinstance(source, Checkpoint):
        return _Parts(source), str(source.path)
    path = Path(source)
    if path.is_dir():
        return read_saved(newest_file(path, which) or Checkpoint(path, which))
    if not path.exists():
        raise MissingFile(errno.ENOENT, f"{path}: there is no such checkpoint")
    if path.suffix in PADDLE_SUFFIXES:
        return read_pdparams(path), str(path)
    with path.open("rb") as file:
        head = file.read(9)
    # A header's length has 27 bits, which tells it from a zip file or a pickle.
    if head[4:] != b"\0\0\0\0{" and path.suffix != ".safetensors":
        return read_pth(path), str(path)
    manifest = path.with_name("manifest.json")
    if manifest.is_file() and _is_listed_in(manifest, path.name):
        return Checkpoint(path.parent)._stored(path.stem), str(path)  # With its checksum.
    return {one[0]: StoredTensor._unpack(one) for one in _core.read_safetensors(path)}, str(path)


def _is_listed_in(manifest: Path, name: str) -> bool:
    text = manifest.read_bytes()
    return text.startswith(b'{"checksum": ') and json.dumps(name).encode() + b': {"bytes"' in text


def find_weights(content: Any, source: str, part: str | None) -> dict[str, Any]:
    """The weights under `part` (keys joined by "/"), or wherever checkpoints usually have them."""
    if part is None and isinstance(content, _Parts):
        part = content.get("scored")
    keys = part.split("/") if part else []
    if keys and not (isinstance(content, Mapping) and _child(content, keys[0]) is not None):
        content = _innermost(content, until=keys[0])  # "teacher" will do for "state_dict/teacher".
    for key in keys:
        if not isinstance(content, Mapping) or (child := _child(content, key)) is None:
            raise InvalidInput(f"{source} has no part {part!r}{_choices(content)}")
        content = child
    content = _innermost(content)
    values = content.values() if isinstance(content, Mapping) else ()
    if not any(isinstance(value, StoredTensor) for value in values):
        raise InvalidInput(f"{source}: no weights were found{_choices(content)}")
    return {
        str(key): value
        for key, value in content.items()
        if isinstance(value, StoredTensor) or str(key).endswith("_extra_state")
    }


def _child(content: Mapping[Any, Any], key: str) -> Any:
    """What is under `key`, or else the weights whose names start with it and a dot."""
    if key in content:
        return content[key]
    start = f"{key}."
    names = dict(zip(_core.unwrap_keys(list(map(str, content))), content, strict=True))
    return {
        k[len(start) :]: content[old] for k, old in names.items() if k.startswith(start)
    } or None


def _innermost(content: Any, until: str | None = None) -> Any:
    """Follows the usual keys of weights. With `until`, only if that leads to such a child."""
    place = content
    while isinstance(place, Mapping):
        inner = (place.get(key) for key in _WEIGHT_KEYS)
        found = next((one for one in inner if isinstance(one, Mapping) and one), None)
        if found is None:
            break
        place = found
    is_astray = until is not None and isinstance(place, Mapping) and _child(place, until) is None
    return content if is_astray else place


def _choices(content: Any) -> str:
    if not isinstance(content, Mapping):
        return f"; it holds a {type(content).__name__}"
    return f"; pass one of these as `part`: {', '.join(map(repr, list(content)[:20]))}"


@dataclass(frozen=True)
class CheckpointContents:
    """Nested keys are joined by "/", as in "state_dict/conv1.weight"."""

    tensors: dict[str, StoredTensor]
    values: dict[str, Any]

    def __str__(self) -> str:
        lines = [f"{key!r}: {value!r}" for key, value in self.values.items()]
        lines += [f"{key!r}: {one.dtype} {list(one.shape)}" for key, one in self.tensors.items()]
        return "\n".join(lines)


def inspect_checkpoint(source: StrPath | Checkpoint, which: str = "latest") -> CheckpointContents:
    """The keys, shapes and plain values of one of our checkpoints, or of a safetensors, PyTorch or
    Paddle file.

    Needs neither a model nor a framework, and runs none of the file's code.
    """
    contents = CheckpointContents({}, {})

    def visit(path: str, value: Any) -> None:
        if isinstance(value, StoredTensor):
            contents.tensors[path] = value
        elif (isinstance(value, Mapping) and value) or _holds_tensor(value):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                visit(f"{path}/{key}" if path else str(key), item)
        else:
            contents.values[path] = value

    visit("", read_saved(source, which)[0])
    return contents


def _holds_tensor(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    is_nested = isinstance(value, dict | list | tuple)
    return isinstance(value, StoredTensor) or (is_nested and any(map(_holds_tensor, items)))
