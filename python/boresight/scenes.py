"""Seeded pictures of coloured shapes with their boxes, for examples and tests."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boresight import _core

__all__ = ["CATEGORIES", "Scene", "scene"]

CATEGORIES: dict[int, str] = dict(enumerate(_core.shape_names(), start=1))


class Scene(NamedTuple):
    pixels: NDArray[np.uint8]  # [height, width, 3], RGB
    boxes_xyxy: NDArray[np.float32]
    category_ids: NDArray[np.int64]


def scene(
    index: int,
    *,
    seed: int = 0,
    width: int = 320,
    height: int = 240,
    max_objects: int = 6,
    sizes: tuple[float, float] = (0.08, 0.55),
) -> Scene:
    """The same arguments give the same scene. `sizes` are shares of the picture's shorter side."""
    return Scene(*_core.scene(index, seed, width, height, max_objects, *sizes))
