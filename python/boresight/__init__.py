"""Boresight scores, runs, feeds and ships vision models."""

from boresight import _core
from boresight._adapter import Adapter
from boresight._analysis import (
    Comparison,
    Intervals,
    Report,
    Slices,
    compare,
    intervals,
    report,
    slices,
)
from boresight._check import DatasetCheck, check
from boresight._clips import ClipDataset, open_clips
from boresight._communicator import Communicator
from boresight._core import (
    Detections,
    Due,
    Evaluator,
    Event,
    Every,
    GroundTruth,
    Meter,
    Prediction,
    Rows,
    Schedule,
    Scores,
    evaluate,
    linear_ramp,
    read_image,
    read_image_size,
    sigmoid_ramp,
)
from boresight._detector import Detector
from boresight._distance import signed_distance
from boresight._errors import Error, FileError, InvalidInput
from boresight._images import ImageDataset
from boresight._loader import Loader
from boresight._matches import Matches, matches
from boresight._mmdet import from_mmdet
from boresight._proposals import add_proposals_hook
from boresight._quantize import AccuracyLost, load_int8, quantize, replace_modules
from boresight._run import Run
from boresight._run_metrics import Mean, PerSample
from boresight._samplers import (
    DistributedSampler,
    EvaluationSampler,
    RandomSampler,
    Sampler,
    TwoStreamBatchSampler,
    UniformSampler,
)
from boresight._saved.checkpoint import Checkpoint, CheckpointStore
from boresight._saved.contents import inspect_checkpoint
from boresight._video import Video

__version__ = _core.version()

__all__ = [
    "AccuracyLost",
    "Adapter",
    "Checkpoint",
    "CheckpointStore",
    "ClipDataset",
    "Communicator",
    "Comparison",
    "DatasetCheck",
    "Detections",
    "Detector",
    "DistributedSampler",
    "Due",
    "Error",
    "EvaluationSampler",
    "Evaluator",
    "Event",
    "Every",
    "FileError",
    "GroundTruth",
    "ImageDataset",
    "Intervals",
    "InvalidInput",
    "Loader",
    "Matches",
    "Mean",
    "Meter",
    "PerSample",
    "Prediction",
    "RandomSampler",
    "Report",
    "Rows",
    "Run",
    "Sampler",
    "Schedule",
    "Scores",
    "Slices",
    "TwoStreamBatchSampler",
    "UniformSampler",
    "Video",
    "add_proposals_hook",
    "check",
    "compare",
    "evaluate",
    "from_mmdet",
    "inspect_checkpoint",
    "intervals",
    "linear_ramp",
    "load_int8",
    "matches",
    "open_clips",
    "quantize",
    "read_image",
    "read_image_size",
    "replace_modules",
    "report",
    "sigmoid_ramp",
    "signed_distance",
    "slices",
]
