"""The parts of boresight.transformers."""
