import os
import signal
import sys

import pytest

# The tools that we test against send nothing anywhere, here or in the processes that tests start.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
    YOLO_AUTOINSTALL="false",
    YOLO_OFFLINE="true",
    OMP_NUM_THREADS="1",
)
# A shell's background jobs ignore Ctrl-C, and the processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def seeded_torch():
    """So that what a test draws does not depend on the tests before it."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
