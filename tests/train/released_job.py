"""The job that wrote tests/fixtures/fit_v1, under release 0.1.0: released_job.py FOLDER."""

import contextlib
import sys

import boresight.torch
import torch
from torch.utils.data import DataLoader

import boresight

HD95 = {2: 9, 4: 1, 6: 5, 8: 5}  # By step. That release took the highest for the best.


def train(folder, stop=None):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout(0.5), torch.nn.Linear(4, 1))
    optimizer = torch.optim.AdamW(model.parameters(), 0.1)
    run = boresight.Run(folder, epochs=4, keep=1, best="hd95", log_every=1, tensorboard=False)
    run.add_hook(lambda event: run.interrupt() if event.step == stop else None, on="step_end")
    with contextlib.suppress(SystemExit):
        boresight.torch.fit(
            run,
            model,
            optimizer,
            DataLoader(torch.arange(12.0).reshape(4, 3).sin(), 2, shuffle=True),
            lambda model, batch: model(batch).square().mean(),
            evaluate=lambda model: {"hd95": HD95[run.progress.step]},
            scheduler=torch.optim.lr_scheduler.StepLR(optimizer, 3),
            ema=boresight.torch.Ema(model, 0.9, 2),
        )
    return run


if __name__ == "__main__":
    train(sys.argv[1], stop=5)
