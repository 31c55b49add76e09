"""Saying when pycocotools' number, which we return, is not what its user meant."""

import sys
import warnings
from pathlib import Path


class MisleadingResultWarning(UserWarning):
    """The result is pycocotools' own, but the input is probably not what was meant."""


def warn(message: str) -> None:
    """Blames the nearest line outside this package."""
    folder, frame, level = str(Path(__file__).parent), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(folder):
        frame, level = frame.f_back, level + 1
    if " --" in message or "`" in message:
        message += " (The settings are those of boresight.evaluate.)"
    warnings.warn(message, MisleadingResultWarning, stacklevel=level)
