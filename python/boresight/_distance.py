"""Signed distance maps."""

import sys
from collections.abc import Iterable
from typing import Any

from boresight import _core


def signed_distance(
    masks: Any,
    *,
    normalize: bool = True,
    spacing: Iterable[float] | None = None,
    threads: int = 0,
) -> Any:
    """The exact Euclidean distance to the other side: negative inside, positive outside, and zero
    on foreground that shares a face with background.

    `masks` is [B, H, W] or [B, D, H, W], and every value but 0 is foreground. The result is
    float32: a tensor on the same device if `masks` is a tensor, else a NumPy array.

    `normalize` divides each side of each mask by its own maximum, giving [-1, 1]. `spacing` is a
    voxel's size along each axis of a mask. An empty mask gives 0. A full one gives -1 or, without
    `normalize`, minus the length of the array's diagonal.
    """
    sizes = [] if spacing is None else [float(size) for size in spacing]
    maps = _core.signed_distance(masks, bool(normalize), sizes, threads)
    torch = sys.modules.get("torch")
    if torch and isinstance(masks, torch.Tensor):
        return torch.from_numpy(maps).to(masks.device)
    return maps
