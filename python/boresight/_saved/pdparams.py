"""The files that paddle.save writes: one pickle of NumPy arrays, read without running it."""

import dataclasses
import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from boresight._saved.inert_pickle import Node, Reader
from boresight._saved.pth import blamed_on, refuse_lfs_pointer
from boresight._saved.pth_values import Interpreter
from boresight._saved.tensors import StoredTensor

PADDLE_SUFFIXES = (".pdparams", ".pdopt", ".pdema", ".pdstates", ".pdtensor")
_INTERNAL_NAMES = "StructuredToParameterName@@"
_SPLIT_ARRAYS = "UnpackBigParamInfor@@"


def _no_storage(key: str, size: int) -> Any:
    raise ValueError("it holds PyTorch's tensors")


class _PaddleInterpreter(Interpreter):
    def _object(self, node: Node, plain: Callable[[Any], Any]) -> Any:
        if node.name in ("builtins.tuple", "builtins.eval"):
            match plain(node.arguments):  # A tensor outside a state dict, and a DenseTensor.
                case ((str(), StoredTensor() as one),) | ("data", {"data": StoredTensor() as one}):
                    return one
        value = super()._object(node, plain)
        if not isinstance(value, StoredTensor):
            return value
        dtype = "bfloat16" if value.dtype == "uint16" else value.dtype
        return dataclasses.replace(value, dtype=dtype, _kind="paddle")


def _joined(slices: list[StoredTensor], shape: Any) -> StoredTensor:
    if len({one.dtype for one in slices}) != 1:
        raise ValueError("the slices of a large array differ in type")
    bits = np.concatenate([one._bits() for one in slices]).reshape(shape)
    return StoredTensor(slices[0].dtype, bits.shape, lambda: bits, "paddle")


def read_pdparams(path: Path) -> Any:
    """The saved object as plain data, with a StoredTensor for each tensor."""
    with path.open("rb") as file, blamed_on(path, "Paddle"):
        refuse_lfs_pointer(file.read(512))
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            reader = Reader(data)
            saved = reader.read()
            if data.tell() < len(data):
                raise ValueError("it is not one pickle, as paddle.save writes")
        content = _PaddleInterpreter(_no_storage, reader.operations).plain(saved)
        if not isinstance(content, dict):
            return content
        content.pop(_INTERNAL_NAMES, None)
        # Under pickle's protocols 2 and 3, arrays from about 1 GiB are flattened and split.
        splits = content.pop(_SPLIT_ARRAYS, {})
        slices = {key: [content.pop(name) for name in one["slices"]] for key, one in splits.items()}
        every = [id(one) for each in slices.values() for one in each]
        if len(set(every)) < len(every):
            raise ValueError("the slices of its large arrays repeat")
        return content | {key: _joined(slices[key], splits[key]["OriginShape"]) for key in splits}
