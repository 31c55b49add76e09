"""Checking the constructor's arguments, and filling in torchmetrics' defaults."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

import torch
from torchmetrics.detection import mean_ap

from boresight._torchmetrics.errors import refuse


def _refuse(name: str, value: Any, wanted: str) -> NoReturn:
    problem = f"{name} is {value!r}; give {wanted}"
    refuse(problem, lambda: mean_ap.MeanAveragePrecision(**{name: value}))


def choice(name: str, value: Any, *choices: Any) -> Any:
    if not any(isinstance(value, type(one)) and value == one for one in choices):
        _refuse(name, value, " or ".join(map(repr, choices)))
    return value


def iou_types(value: Any) -> tuple[str, ...]:
    kinds = (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
    if kinds not in (("bbox",), ("segm",), ("bbox", "segm"), ("segm", "bbox")):
        _refuse("iou_type", value, "'bbox', 'segm' or a tuple of both")
    return kinds


def thresholds(name: str, value: Any, first: float, last: float, count: int) -> list[float]:
    """The default is spaced in PyTorch's default type, so it is not quite pycocotools' own."""
    if value is None or (isinstance(value, list) and not value):
        return list(torch.linspace(first, last, count).tolist())
    try:
        numbers = [float(one) for one in value] if isinstance(value, list) else [math.nan]
    except (TypeError, ValueError):
        numbers = [math.nan]
    # Some slack, for a last step that was summed in floats.
    if not all(0 <= one <= 1 + 1e-6 for one in numbers):
        _refuse(name, value, "None, or a list of numbers from 0 to 1")
    return numbers


def caps(value: Any) -> list[int]:
    if value is None:
        return [1, 10, 100]
    try:
        numbers = sorted(map(operator.index, value)) if isinstance(value, list) else []
    except TypeError:
        numbers = []
    if len(numbers) != 3 or numbers[0] < 1 or numbers[-1] >= 2**31:
        _refuse("max_detection_thresholds", value, "None, or a list of three positive integers")
    return numbers
