"""Boresight scores, runs, feeds and ships vision models."""

from boresight import _core
from boresight._core import Scores
from boresight._errors import Error, FileError, InvalidInput

__version__ = _core.version()

__all__ = [
    "Error",
    "FileError",
    "InvalidInput",
    "Scores",
]
