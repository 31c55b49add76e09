"""A tiny training job with every kind of state: three generators, dropout, BatchNorm and Adam."""

import hashlib
import json
import random
from types import SimpleNamespace

import boresight.torch
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import boresight

EPOCHS = 3


class Noisy(Dataset):
    def __init__(self, count):
        self.count, self.read = count, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.read.append(int(index))
        noise = torch.randn(6) + random.random() + float(np.random.normal())
        return torch.arange(6.0).mul(index + 1).sin() + noise / 10, int(index)


def network():
    layers = nn.Linear(6, 37), nn.BatchNorm1d(37), nn.ReLU(), nn.Dropout(0.2), nn.Linear(37, 5)
    return nn.Sequential(*layers)


def digest(*objects):
    sha = hashlib.sha256()
    for one in objects:
        for value in one.state_dict().values():
            sha.update(torch.as_tensor(value).numpy().tobytes())
    return sha.hexdigest()


def ground_truth(count=21):
    truth = boresight.GroundTruth({1: "box"})
    for image in range(count):
        truth.add(image, boxes_xyxy=[[0, 0, 50, 50]], category_ids=[1])
    return truth


def predict(model, batch):
    features, ids = batch
    return [
        {
            "image_id": image,
            "boxes_xyxy": (torch.tensor([0, 0, 50, 50]) + row[:4] * 20)[None],
            "scores": row[4:].sigmoid(),
            "category_ids": [1],
        }
        for image, row in zip(ids, model(features), strict=True)
    ]


def evaluation(count=21, predict=predict, workers=0):
    data = [(torch.arange(6.0).mul(image + 1).sin(), image) for image in range(count)]
    loader = DataLoader(data, 4, num_workers=workers)
    return boresight.torch.Evaluation(loader, predict, boresight.Evaluator(ground_truth(count)))


def train(folder, world=None, *, run=None, loader=None, hook=None, on_step=None, more=None, **fit):
    """Three epochs of three steps. `more(job)` gives further arguments for `fit`.

    Returns the job, whose `status` is the one that the process would have exited with.
    """
    world = world or boresight.Communicator()
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(world.rank)
    job = SimpleNamespace(model=network(), data=Noisy(11 * world.size), seen=[], status=0)
    job.ema = boresight.torch.Ema(job.model, decay=0.9, warmup=5)
    job.optimizer = torch.optim.AdamW(job.model.parameters(), lr=0.01)
    options = {"epochs": EPOCHS, "log_every": 1, "console": False} | (run or {})
    job.run = boresight.Run(folder, communicator=world, **options)
    if hook:
        job.run.add_hook(lambda event: hook(job, event))

    def step(model, batch):
        features, ids = batch
        job.seen.append((ids.tolist(), features.tolist()))
        if on_step:
            on_step(job)
        jitter = random.random() + float(np.random.random())
        return (model(features) - features[:, :5] * jitter).float().square().mean()

    sampler = boresight.DistributedSampler(job.data, seed=3)
    job.loader = loader(job.data) if loader else DataLoader(job.data, 4, sampler=sampler)
    defaults = {"ema": job.ema, "scheduler": boresight.Schedule.cosine(9).with_warmup(2, 0.1)}
    fit = defaults | fit | (more(job) if more else {})
    try:
        model = fit.pop("model", job.model)
        boresight.torch.fit(job.run, model, job.optimizer, job.loader, step, **fit)
    except SystemExit as stop:
        job.status = stop.code
    job.digest = digest(job.model, job.ema)
    return job


def interrupt_at(kind, step, mode="train"):
    def hook(job, event):
        if (event.kind, event.step, event.mode) == (kind, step, mode):
            job.run.interrupt()

    return hook


def history(folder, kind=None):
    rows = map(json.loads, (folder / "history.jsonl").read_text().splitlines())
    return [row for row in rows if kind in (None, row["kind"])]


def warnings_of(folder):
    return "\n".join(row["text"] for row in history(folder, "warning"))
