"""torchmetrics' MeanAveragePrecision, with its arguments and results, on Boresight's engine."""

from boresight._torchmetrics.metric import MeanAveragePrecision

__all__ = ["MeanAveragePrecision"]
