"""Boresight scores, runs, feeds and ships vision models."""

from boresight import _core
from boresight._clips import ClipDataset
from boresight._core import (
    Detections,
    Evaluator,
    GroundTruth,
    Prediction,
    Scores,
    evaluate,
    read_image,
    read_image_size,
)
from boresight._detector import Detector
from boresight._distance import signed_distance
from boresight._errors import Error, FileError, InvalidInput
from boresight._loader import Loader
from boresight._samplers import (
    DistributedSampler,
    EvaluationSampler,
    RandomSampler,
    Sampler,
    UniformSampler,
)

__version__ = _core.version()

__all__ = [
    "ClipDataset",
    "Detections",
    "Detector",
    "DistributedSampler",
    "Error",
    "EvaluationSampler",
    "Evaluator",
    "FileError",
    "GroundTruth",
    "InvalidInput",
    "Loader",
    "Prediction",
    "RandomSampler",
    "Sampler",
    "Scores",
    "UniformSampler",
    "evaluate",
    "read_image",
    "read_image_size",
    "signed_distance",
]
