"""FSDP2 and ZeRO save and resume, on the same number of ranks or on another."""

import boresight.torch
import pytest
import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.utils.data import DataLoader
from train import toy
from train.ranks import values_on

import boresight

DATA = torch.arange(72.0).reshape(12, 6).sin()


def train(folder, world, kind, stop=None, sharded_ema=False):
    """The same six steps of six samples on any number of ranks. Returns the run."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 7), nn.Tanh(), nn.Linear(7, 5)).to(world.device)
    ema = boresight.torch.Ema(model, 0.5, 0)
    if kind == "fsdp":
        mesh = init_device_mesh(world.device.type, (world.size,))
        for network in (model, ema.module) if sharded_ema else (model,):
            fully_shard(network[0], mesh=mesh)
            fully_shard(network, mesh=mesh)
    groups = [{"params": model[0].parameters()}, {"params": model[2].parameters(), "lr": 0.03}]
    if kind == "zero":
        groups = [group | {"params": list(group["params"])} for group in groups]
        optimizer = ZeroRedundancyOptimizer(groups, torch.optim.AdamW, lr=0.01)
    else:
        optimizer = torch.optim.AdamW(groups, lr=0.01)
    run = boresight.Run(folder, communicator=world, epochs=3, log_every=1, console=False)
    run.add_hook(lambda event: run.interrupt() if event.step == stop else None, on="step_end")
    sampler = boresight.DistributedSampler(DATA, seed=1)
    try:
        boresight.torch.fit(
            run,
            model,
            optimizer,
            DataLoader(DATA, 6 // world.size, sampler=sampler),
            lambda model, batch: (model(batch) - batch[:, :5] / 5).square().mean(),
            evaluate=toy.evaluation(count=9 if sharded_ema else 3),  # Too few batches to go round.
            scored="ema" if sharded_ema else "model",
            scheduler=boresight.Schedule.cosine(6),
            ema=ema,
            clip_norm=0.5,
        )
    except SystemExit as status:
        assert (status.code, run.progress.step) == (75, stop)
    return run


def saved(folder):
    checkpoint = boresight.Checkpoint(folder, "final")
    state = {part: checkpoint.load(part) for part in ("model", "ema")}
    scores = [row["eval/AP"] for row in toy.history(folder, "eval")]
    return state | {"moments": checkpoint.load("optimizer")["state"], "scores": scores}


@pytest.mark.parametrize(
    ("kind", "sharded_ema"),
    [
        ("zero", False),
        *(pytest.param("fsdp", ema, marks=pytest.mark.heavy) for ema in (False, True)),
    ],
)
def test_sharded_training_resumes_exactly_and_on_other_numbers_of_ranks(
    tmp_path, kind, sharded_ema
):
    def on_two(world):
        train(tmp_path / "whole", world, kind, sharded_ema=sharded_ema)
        for name in ("same", "more", "one"):
            train(tmp_path / name, world, kind, 3, sharded_ema)
        return train(tmp_path / "same", world, kind, sharded_ema=sharded_ema).inexact

    assert values_on(2, on_two) == [[], []]
    whole = saved(tmp_path / "whole")
    torch.testing.assert_close(saved(tmp_path / "same"), whole, rtol=0, atol=0)
    assert whole["model"]["0.weight"].shape == whole["moments"][0]["exp_avg"].shape == (7, 6)

    values_on(3, lambda world: train(tmp_path / "more", world, kind, None, sharded_ema).inexact)
    for name in ("one", "plain"):
        train(tmp_path / name, boresight.torch.World(), "plain", None, sharded_ema)
    for name in ("more", "one", "plain"):
        torch.testing.assert_close(saved(tmp_path / name), whole)


class Opaque:
    def state_dict(self):
        return {"generator": object()}

    def load_state_dict(self, state):
        pass


def test_state_that_cannot_be_saved_is_refused_before_the_first_step(tmp_path):
    seen = []
    for options, words in [
        ({"parts": {"mine": Opaque()}}, "mine/generator is a object"),
        ({"parts": {"my net": toy.network()}}, "cannot name a part"),
        ({"values": {"activation": nn.ReLU}}, "values/activation is a type"),
        ({"parts": {"ghost": nn.Linear(1, 1, device="meta")}}, "on the meta device"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=words):
            toy.train(tmp_path, on_step=seen.append, **options)
    assert not seen

    def spoil(job):
        seen.append(job)
        job.optimizer.state["mine"] = {"history": range(3)}

    with pytest.raises(boresight.InvalidInput, match=r"optimizer/.* is a range"):
        toy.train(tmp_path, on_step=spoil)
    assert len(seen) == 1
