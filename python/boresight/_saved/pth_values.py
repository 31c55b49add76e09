"""Turns the description of a torch.save pickle into plain data and StoredTensors."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight._saved.inert_pickle import Node
from boresight._saved.tensors import DTYPES, StoredTensor, bit_pattern

_STORAGE_DTYPES = {
    **{"Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16"},
    **{"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"},
    **{"Bool": "bool", "ComplexFloat": "complex64", "ComplexDouble": "complex128"},
    **{"Untyped": "uint8", "QInt8": "int8", "QUInt8": "uint8", "QInt32": "int32"},
}
_MAPPINGS = ("builtins.dict", "collections.OrderedDict", "collections.defaultdict")
_DEEPEST = 100


@dataclass(frozen=True)
class Unloaded:
    """Stands for an object that only running the file's code could rebuild."""

    name: str


def storage_of(persistent_id: Any) -> tuple[str, str, int]:
    """A storage's key, its dtype and its size in bytes."""
    _, kind, key, _, count, *view = persistent_id
    if view and view[0] is not None:
        raise ValueError("it holds a view of a storage, which only PyTorch 0.3 wrote")
    if not isinstance(key, str) or not isinstance(count, int) or count < 0:
        raise ValueError("a storage's key or size is not valid")
    dtype = _STORAGE_DTYPES[kind.name.rpartition(".")[2].removesuffix("Storage")]
    return key, dtype, count * DTYPES[dtype][1]


class Interpreter:
    """`storage(key, size)` checks that the file has such a storage, and returns its reader.
    `operations` is the pickle's length in opcodes, which bounds the result's size."""

    def __init__(self, storage: Callable[[str, int], Callable[[], Any]], operations: int) -> None:
        self._storage = storage
        self._budget = 1_000_000 + 20 * operations
        self._seen: dict[int, tuple[Any, int]] = {}
        self._size = 0

    def plain(self, value: Any, depth: int = 0) -> Any:
        self._size += 1
        if not isinstance(value, Node | list | tuple):
            return value
        if depth > _DEEPEST:
            return Unloaded("a value that is nested too deeply")
        if id(value) in self._seen:
            # Shared values count each time, for whoever walks the result meets them each time.
            result, size = self._seen[id(value)]
            self._size += size
        else:
            before = self._size
            self._seen[id(value)] = Unloaded("a value that contains itself"), 0
            if isinstance(value, Node):
                result = self._object(value, lambda inner: self.plain(inner, depth + 1))
            else:
                result = type(value)([self.plain(item, depth + 1) for item in value])
            self._seen[id(value)] = result, self._size - before
        if self._size > self._budget:
            raise ValueError("it expands to far more than its size")
        return result

    def _object(self, node: Node, plain: Callable[[Any], Any]) -> Any:
        name, arguments = node.name, node.arguments
        if arguments is None:
            return name if name.removeprefix("torch.") in DTYPES else Unloaded(name)
        if re.fullmatch(r"torch\._utils\._rebuild_tensor(_v2|_v3)?", name):
            return self._tensor(name, arguments, plain)
        if name.startswith("torch._utils._rebuild_parameter"):
            return plain(arguments[0])
        if re.fullmatch(r"torch\._?tensor\._rebuild_from_type(_v2)?", name):
            inner = Node(arguments[0].name, arguments[2])
            return self._object(inner, plain) if "from_type" not in inner.name else Unloaded(name)
        if name.startswith("numpy."):
            return _numpy_value(node, plain)
        match name:
            case "torch.Size":
                return tuple(plain(arguments[0]))
            case "torch.device":
                return ":".join(map(str, plain(arguments)))
            case "_codecs.encode":
                return arguments[0].encode("latin-1")
            case "builtins.bytes" | "builtins.bytearray":
                return _as_bytes(plain(arguments[0]) if arguments else b"")
            case "builtins.complex":
                return complex(*plain(arguments))
            case "builtins.set" | "builtins.frozenset":
                return set(map(_hashable, plain(arguments[0] if arguments else node.items)))
            case "collections.Counter":
                return Counter(dict(plain(arguments[0])))
            case "pathlib.PosixPath" | "pathlib.WindowsPath":
                return "/".join(plain(arguments)).replace("//", "/", 1)
        if node.pairs or name in _MAPPINGS:
            # Python 2 gave an OrderedDict its pairs as an argument.
            given = arguments[0] if arguments and isinstance(arguments[0], list) else []
            return {_hashable(plain(key)): plain(item) for key, item in [*given, *node.pairs]}
        if node.items:
            return plain(node.items)
        state = plain(node.state)
        if not isinstance(state, dict):
            return Unloaded(name)
        return _module_weights(state) if "_parameters" in state and "_modules" in state else state

    def _tensor(self, name: str, arguments: Any, plain: Callable[[Any], Any]) -> StoredTensor:
        key, dtype, size = storage_of(arguments[0].arguments[0])
        if name.endswith("_v3"):
            dtype = arguments[6].name.removeprefix("torch.")
        offset, shape, strides = arguments[1], tuple(plain(arguments[2])), plain(arguments[3])
        if not all(type(n) is int and 0 <= n < 2**56 for n in (offset, *shape, *strides)):
            raise ValueError("a tensor's shape, strides or offset are not valid")
        element = bit_pattern(dtype)
        last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        if 0 not in shape and (last + 1) * element.itemsize > size:
            raise ValueError(f"a tensor reaches beyond the storage {key!r}")
        np.broadcast_to(np.empty((), element), shape)  # Refuses an impossible shape.
        read = self._storage(key, size)

        def bits() -> NDArray[Any]:
            if 0 in shape:
                return np.empty(shape, element)
            steps = [stride * element.itemsize for stride in strides]
            return np.ndarray(shape, element, read(), offset * element.itemsize, steps)

        return StoredTensor(dtype, shape, bits)


def _hashable(key: Any) -> Any:
    try:
        hash(key)
    except TypeError:
        return repr(key)
    return key


def _as_bytes(data: Any) -> bytes:
    return data.encode("latin-1") if isinstance(data, str) else b"" + data


def _numpy_value(node: Node, plain: Callable[[Any], Any]) -> Any:
    """A numeric scalar as Python's own, or a numeric array."""
    arguments: Any = node.arguments
    if node.name == "numpy.core.multiarray.scalar":
        shape, kind, fortran, data = (), arguments[0], False, arguments[1]
    elif node.name == "numpy.core.multiarray._reconstruct":
        _, shape, kind, fortran, data = node.state
    elif node.name == "numpy.core.numeric._frombuffer":
        data, kind, shape = arguments[:3]
        fortran = arguments[3] == "F"
    else:
        return Unloaded(node.name)
    code = kind.state[1] + kind.arguments[0]
    if not re.fullmatch(r"[<>|=](b1|[iu][1248]|f[248]|c8|c16)", code):
        return Unloaded("numpy.ndarray")
    array = np.frombuffer(_as_bytes(plain(data)), code).astype(code[1:])
    array = array.reshape(plain(shape), order="F" if fortran else "C")
    if node.name.endswith("scalar"):
        return array.item()
    dtype = array.dtype.name
    return StoredTensor(dtype, array.shape, lambda: array.view(bit_pattern(dtype)), "array")


def _module_weights(attributes: dict[Any, Any]) -> dict[Any, Any]:
    """What `state_dict()` would give, for a model that was pickled whole."""
    own = {**attributes["_parameters"], **attributes.get("_buffers", {})}
    transient = attributes.get("_non_persistent_buffers_set", ())
    weights = {key: item for key, item in own.items() if item is not None and key not in transient}
    for name, child in attributes["_modules"].items():
        if isinstance(child, dict):
            weights |= {f"{name}.{key}": item for key, item in child.items()}
    return weights
