"""Tensors that are still in a file, and the bytes of those about to go into one."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight._errors import InvalidInput

# PyTorch's name for a type: safetensors' name, and bytes per element.
DTYPES = {
    "bool": ("BOOL", 1),
    "bfloat16": ("BF16", 2),
    "complex64": ("C64", 8),
    "complex128": ("", 16),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e4m3fnuz": ("F8_E4M3FNUZ", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "float8_e5m2fnuz": ("F8_E5M2FNUZ", 1),
    "float8_e8m0fnu": ("F8_E8M0", 1),
    **{f"float{bits}": (f"F{bits}", bits // 8) for bits in (16, 32, 64)},
    **{f"int{bits}": (f"I{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"U{bits}", bits // 8) for bits in (8, 16, 32, 64)},
}
_BY_SAFETENSORS_NAME = {stored: name for name, (stored, _) in DTYPES.items()}

# Name, safetensors' dtype, shape and bytes: a tensor as the engine takes and gives it.
Packed = tuple[str, str, list[int], Any]


def bit_pattern(dtype: str) -> np.dtype[Any]:
    """A NumPy type as wide as `dtype`, since NumPy lacks bfloat16 and the 8-bit floats."""
    size = DTYPES[dtype][1]
    return np.dtype(f"u{size}" if size <= 8 else f"V{size}")


@dataclass(frozen=True)
class StoredTensor:
    """A tensor in a file. Its elements are read only when asked for."""

    dtype: str
    shape: tuple[int, ...]
    _bits: Callable[[], NDArray[Any]] = field(repr=False, compare=False)
    _kind: str = field(default="tensor", repr=False)  # What it was when it was saved.

    @staticmethod
    def _unpack(packed: Packed, kind: str = "tensor") -> "StoredTensor":
        _, stored, shape, data = packed
        dtype = _BY_SAFETENSORS_NAME[stored]
        return StoredTensor(
            dtype, tuple(shape), lambda: data.view(bit_pattern(dtype)).reshape(shape), kind
        )

    def numpy(self) -> NDArray[Any]:
        """A copy. bfloat16 becomes float32."""
        bits = np.array(self._bits(), order="C")
        if self.dtype == "bfloat16":
            return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)
        if self.dtype.startswith("float8"):
            raise InvalidInput(f"NumPy has no {self.dtype}; call torch() instead")
        return bits.view(self.dtype)

    def torch(self) -> Any:
        """A copy, on the CPU."""
        import torch

        bits = self._bits()
        tensor = torch.empty(self.shape, dtype=getattr(torch, self.dtype), device="cpu")
        if bits.size:
            np.copyto(_bytes_in(tensor).view(bits.dtype).reshape(self.shape), bits)
        if self._kind == "channels_last":
            layout = torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
            return tensor.contiguous(memory_format=layout)
        return tensor

    def _restored(self) -> Any:
        if self._kind == "scalar":
            return self.numpy()[()]
        return self.numpy() if self._kind == "array" else self.torch()


def _bytes_in(dense: Any) -> Any:
    if dense.numel() == 0:
        return np.empty(0, np.uint8)
    return dense.as_strided((dense.numel(),), (1,)).view(sys.modules["torch"].uint8).numpy()


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray | np.generic) or bool(torch and torch.is_tensor(value))


def pack(name: str, value: Any, where: str) -> tuple[str, Packed]:
    """The kind of a tensor or an array, and a view of its bytes. Copies only if it must."""
    if isinstance(value, np.ndarray | np.generic):
        kind, dtype = "array" if isinstance(value, np.ndarray) else "scalar", value.dtype.name
    else:
        kind, dtype = "tensor", str(value.dtype).removeprefix("torch.")
    if not DTYPES.get(dtype, [""])[0]:
        raise InvalidInput(f"{where} is of type {dtype}, which safetensors cannot hold")
    if kind != "tensor":
        data = np.ascontiguousarray(value, dtype).reshape(-1).view(np.uint8)
        return kind, (name, DTYPES[dtype][0], list(value.shape), data)
    torch = sys.modules["torch"]
    if value.layout != torch.strided or value.is_meta or hasattr(value, "device_mesh"):
        raise InvalidInput(f"{where} is sparse, sharded or on the meta device; save a dense copy")
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(value.dim())
    if layout and not value.is_contiguous() and value.is_contiguous(memory_format=layout):
        kind = "channels_last"  # An optimizer's state must be laid out as its parameter is.
    dense = value.detach().cpu().resolve_conj().resolve_neg().contiguous()
    return kind, (name, DTYPES[dtype][0], list(value.shape), _bytes_in(dense))
