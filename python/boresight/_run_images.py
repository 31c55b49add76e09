"""Images and boxes, in the forms that training code has them, for Run.log_image."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boresight._arrays import to_host
from boresight._errors import InvalidInput


def as_rgb(image: Any) -> NDArray[np.uint8]:
    pixels = to_host(image, "the image")
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    elif pixels.ndim == 3 and pixels.shape[2] not in (1, 3, 4):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise InvalidInput(
            f"the image's shape is {list(np.shape(image))}; give [H, W], [H, W, 3] or [3, H, W]"
        )
    if pixels.dtype.kind in "fb":
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        low, high = pixels.min(), pixels.max()
        if low < 0:  # It was normalised.
            pixels = (pixels - low) * (255 / max(high - low, 1e-6))
        elif high <= 1:
            pixels = pixels * 255
        pixels = pixels.round()
    channels = [0, 0, 0] if pixels.shape[2] == 1 else [0, 1, 2]
    return np.ascontiguousarray(np.clip(pixels[:, :, channels], 0, 255), np.uint8)


def is_label_map(image: Any) -> bool:
    """One channel of whole numbers so small, but for the label 255, that it would look black."""
    values = to_host(image, "the image")
    if values.dtype.kind not in "iu" or (values.ndim == 3 and 1 not in values.shape[::2]):
        return False
    return bool(0 < values[values != 255].max(initial=0) < 32)


def as_label_map(labels: Any, name: str, pixels: NDArray[np.uint8]) -> NDArray[np.int64]:
    values, size = to_host(labels, f"the label map {name!r}"), pixels.shape[:2]
    if values.shape not in (size, (1, *size), (*size, 1)) or np.any(values % 1):
        raise InvalidInput(
            f"the label map {name!r} has the shape {list(values.shape)}; give a whole number for "
            f"each of the image's {list(size)} pixels, as argmax does"
        )
    return values.astype(np.int64)


def labelled_boxes(boxes_xyxy: Any, labels: Any, scores: Any) -> list[tuple[Any, str, int]]:
    """Each box with its text, and a number that gives equal labels equal colours."""
    boxes = to_host(boxes_xyxy, "boxes_xyxy")
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise InvalidInput(f"the shape of boxes_xyxy is {list(boxes.shape)}; give [N, 4]")
    columns = [[None] * len(boxes) if given is None else given for given in (labels, scores)]
    columns = [one.tolist() if hasattr(one, "tolist") else one for one in columns]
    if any(len(column) != len(boxes) for column in columns):
        raise InvalidInput(f"give as many labels and scores as boxes, which is {len(boxes)}")
    drawn = []
    for box, label, score in zip(boxes.astype(float).tolist(), *columns, strict=True):
        name = "" if label is None else str(label)
        text = name if score is None else f"{name} {float(score):.2f}".strip()
        drawn.append((box, text, zlib.crc32(name.encode(errors="replace"))))
    return drawn
