"""The parts of boresight.torchmetrics."""
