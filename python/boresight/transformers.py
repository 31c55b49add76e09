"""For the Hugging Face Trainer: a Run's hooks and logs, and exact scores of detection models."""

from boresight._transformers.callback import RunCallback
from boresight._transformers.metrics import DetectionMetrics

__all__ = ["DetectionMetrics", "RunCallback"]
