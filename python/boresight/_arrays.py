"""The slow road for arrays that the engine cannot read in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight._errors import InvalidInput


class _OnHost:
    """Asks an array for a copy on the CPU, as `from_dlpack` can only from NumPy 2.1."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options | {"dl_device": self.__dlpack_device__()})

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def to_host(values: Any, name: str) -> NDArray[Any]:
    """Copy lists, half-precision arrays, and tensors with gradients or on a GPU, to NumPy."""
    if hasattr(values, "detach") and hasattr(values, "is_floating_point"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
        values = values.numpy(force=True)
    elif isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        raise InvalidInput(f"{name} has masked values; leave those rows out, or fill them in")
    elif isinstance(values, np.ndarray) and values.dtype == object:
        return to_host(values.tolist(), name)
    elif isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [to_host(value, name) for value in values]
    try:
        foreign = hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray)
        if foreign and values.__dlpack_device__()[0] != 1:  # 1 is the CPU.
            values = np.from_dlpack(_OnHost(values))
        elif foreign and not hasattr(values, "__array__"):
            values = np.from_dlpack(values)
        array = np.asarray(values)
        if array.dtype.kind in "biu":
            return np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
        return array.astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InvalidInput(f"{name} must be an array of real numbers: {error}") from error


def to_binary(masks: Any) -> NDArray[np.bool_]:
    """Masks of a type wider than a byte. Probabilities are refused, for the threshold matters."""
    values = to_host(masks, "masks")
    binary = values.astype(bool)
    if values.dtype.kind == "f" and not np.array_equal(values, binary):
        raise InvalidInput("masks holds values other than 0 and 1; threshold it, as in masks > 0.5")
    return binary
