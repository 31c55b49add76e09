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

# Name, safetensors' dtype, shape and bytes: a tensor as the engine gives it.
Packed = tuple[str, str, list[int], Any]
# The same as the engine takes it, with whether the bytes are a private copy that it may keep.
Outgoing = tuple[str, str, list[int], Any, bool]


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

    def paddle(self) -> Any:
        """A copy, on the CPU."""
        import paddle

        if self.dtype.startswith("float8") or self.dtype in ("uint16", "uint32", "uint64"):
            raise InvalidInput(f"a tensor of {self.dtype} cannot be given to Paddle")
        return paddle.to_tensor(self._as_paddle_stores_it(), place=paddle.CPUPlace())

    def _as_paddle_stores_it(self) -> NDArray[Any]:
        """In Paddle's arrays and files, uint16 means bfloat16."""
        return np.array(self._bits(), order="C") if self.dtype == "bfloat16" else self.numpy()

    def _restored(self) -> Any:
        if self._kind == "paddle":
            return self.paddle()
        if self._kind == "scalar":
            return self.numpy()[()]
        return self.numpy() if self._kind == "array" else self.torch()


def _bytes_in(dense: Any) -> Any:
    if dense.numel() == 0:
        return np.empty(0, np.uint8)
    return dense.as_strided((dense.numel(),), (1,)).view(sys.modules["torch"].uint8).numpy()


def _is_of(framework: str, value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get(framework), "Tensor", ()))


def is_tensor(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic)
    return is_array or _is_of("torch", value) or _is_of("paddle", value)


def kind_of(value: Any, where: str) -> str:
    """What a tensor or an array is to come back as. Refuses one that cannot be saved."""
    if not DTYPES.get(_dtype_of(value), [""])[0]:
        raise InvalidInput(f"{where} is of type {_dtype_of(value)}, which safetensors cannot hold")
    if isinstance(value, np.ndarray | np.generic):
        return "array" if isinstance(value, np.ndarray) else "scalar"
    if _is_of("paddle", value):
        if not value.is_dense() or value.is_dist():
            raise InvalidInput(f"{where} is sparse or sharded; save a dense copy")
        return "paddle"
    torch = sys.modules["torch"]
    if hasattr(value, "device_mesh"):
        raise InvalidInput(
            f"{where} is sharded; boresight.torch.save_state gathers models and optimizers"
        )
    if value.layout != torch.strided or value.is_meta:
        raise InvalidInput(f"{where} is sparse or on the meta device; save a dense copy")
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(value.dim())
    if layout and not value.is_contiguous() and value.is_contiguous(memory_format=layout):
        return "channels_last"  # An optimizer's state must be laid out as its parameter is.
    return "tensor"


def _dtype_of(value: Any) -> str:
    return (
        value.dtype.name if isinstance(value.dtype, np.dtype) else str(value.dtype).split(".")[-1]
    )


def _is_on_host(tensor: Any) -> bool:
    return bool(tensor.device.type == "cpu")


def pack(name: str, value: Any) -> Outgoing:
    """A view of the bytes of a tensor that `kind_of` has accepted. Copies only if it must."""
    dtype, shape = _dtype_of(value), list(value.shape)
    if isinstance(value, np.ndarray | np.generic):
        data = np.ascontiguousarray(value, dtype).reshape(-1).view(np.uint8)
        return name, DTYPES[dtype][0], shape, data, False
    if _is_of("paddle", value):
        data = np.ascontiguousarray(value.numpy()).reshape(-1).view(np.uint8)  # A copy.
        return name, DTYPES[dtype][0], shape, data, True
    if _is_on_host(value):
        dense = value.detach().resolve_conj().resolve_neg().contiguous()
    else:
        # The only copy. PyTorch's allocator keeps pinned memory for the next save.
        options = {"dtype": value.dtype, "device": "cpu", "pin_memory": value.is_cuda}
        dense = sys.modules["torch"].empty(shape, **options).copy_(value.detach())
    return name, DTYPES[dtype][0], shape, _bytes_in(dense), not _is_on_host(value)
