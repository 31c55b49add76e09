"""The parts of boresight.ultralytics."""
