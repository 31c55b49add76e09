import os

# The tools that we test against send nothing anywhere, here or in the processes that tests start.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
    OMP_NUM_THREADS="1",
)
