"""Several networks and optimizers, averages, and settings that change on a resume."""

import copy
import json
import math
from types import SimpleNamespace

import boresight.torch
import pytest
import torch
from boresight._batch_contents import count_samples
from boresight.torch import Batches, Ema, fit
from torch import nn
from torch.optim import SGD, AdamW, lr_scheduler
from torch.utils.data import DataLoader, Dataset, Subset, get_worker_info
from train import toy
from train.ranks import values_on
from train.toy import warnings_of

import boresight
from boresight import InvalidInput, Schedule

DATA = torch.arange(72.0).reshape(12, 6).sin()


def co_train(folder, world=None, stop=None, **options):
    """Two networks that teach each other, of which the second sits every third step out."""
    world = world or boresight.Communicator()
    torch.manual_seed(world.rank)
    first, second = (nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 2)) for _ in range(2))
    job = SimpleNamespace(first=first, second=second, teacher=Ema.mean_teacher(second, 0.5))
    job.start = copy.deepcopy([first, second])
    job.run = boresight.Run(folder, communicator=world, epochs=3, log_every=1, console=False)
    job.run.add_hook(lambda e: job.run.interrupt() if e.step == stop else None, on="step_end")

    def step(model, batch):
        if job.run.progress.step % 3 == 2:
            return pair_loss(model(batch), batch[:, :2], batch)
        return pair_loss(model(batch), second[2](second[:2](batch)), batch)

    sampler = boresight.DistributedSampler(DATA, shuffle=False)
    try:
        fit(
            job.run,
            first,
            [SGD(first.parameters(), 0.1, momentum=0.9), AdamW(second.parameters(), 0.01)],
            DataLoader(DATA, options.pop("batch", 6) // world.size, sampler=sampler),
            step,
            scheduler=[Schedule.polynomial(6), None],
            parts={"other": second, "teacher": job.teacher},
            **options,
        )
    except SystemExit:
        return None
    job.digest = toy.digest(first, second, job.teacher)
    return job


def pair_loss(one, other, batch):
    return (one - other).square().mean() + (other - batch[:, :2]).square().mean()


def test_two_networks_train_as_in_a_loop_written_by_hand(tmp_path):
    job = co_train(tmp_path)
    first, second = job.start
    teacher = copy.deepcopy(second)
    optimizers = SGD(first.parameters(), 0.1, momentum=0.9), AdamW(second.parameters(), 0.01)
    for t, batch in enumerate(DATA.split(6) * 3):
        optimizers[0].param_groups[0]["lr"] = 0.1 * (1 - t / 6) ** 0.9
        pair_loss(first(batch), batch[:, :2] if t % 3 == 2 else second(batch), batch).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        decay = min(1 - 1 / (t + 1), 0.5)
        for mine, theirs in zip(teacher.parameters(), second.parameters(), strict=True):
            mine.data = decay * mine.data + (1 - decay) * theirs.data
    for ours, theirs in [(job.first, first), (job.second, second), (job.teacher.module, teacher)]:
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert toy.history(tmp_path, "train")[1]["train/lr/optimizer_2"] == 0.01
    assert not warnings_of(tmp_path)
    assert co_train(tmp_path / "half", precision=torch.float16, clip_norm=1).digest != job.digest


@pytest.mark.parametrize("size", [2, pytest.param(3, marks=pytest.mark.heavy)])
def test_every_network_is_kept_in_step_across_ranks_and_resumes_exactly(tmp_path, size):
    def work(world):
        whole = co_train(tmp_path / "whole", world)
        assert co_train(tmp_path / "run", world, stop=3) is None
        resumed = co_train(tmp_path / "run", world)
        assert (resumed.digest, resumed.run.inexact) == (whole.digest, [])
        accumulated = co_train(tmp_path / "halves", world, batch=size, accumulate=6 // size)
        torch.testing.assert_close(accumulated.second.state_dict(), whole.second.state_dict())
        return whole.digest, {key: one.tolist() for key, one in whole.second.state_dict().items()}

    results = values_on(size, work)
    assert len({digest for digest, _ in results}) == 1
    for key, alone in co_train(tmp_path / "alone").second.state_dict().items():
        torch.testing.assert_close(torch.tensor(results[0][1][key]), alone)


def test_parts_that_nothing_trains_or_saves_are_reported(tmp_path):
    other, loose = nn.Linear(1, 1), nn.Parameter(torch.ones(1))
    idle, busy = SGD(other.parameters(), 0.1), SGD(other.parameters(), 0.1)

    def more(job):
        job.optimizer.add_param_group({"params": [loose]})
        parts = {"net": other, "idle": idle, "busy": busy, "twin": Ema(toy.network())}
        return {"parts": parts | {"still": lr_scheduler.StepLR(busy, 1)}}

    toy.train(tmp_path, more=more, on_step=lambda job: busy.step())
    text = warnings_of(tmp_path)
    assert "'idle' has not been stepped" in text and "'busy'" not in text
    assert "'still' has not been stepped" in text
    assert "1 parameters that are in no saved network" in text
    assert "'twin' was made from a network that this run neither trains" in text

    toy.train(tmp_path / "a", run={"epochs": 1})
    assert "part 'ema' is no longer used" in toy.train(tmp_path / "a", ema=None).run.inexact[0]


def test_optimizers_and_schedulers_that_do_not_pair_are_refused(tmp_path):
    model = nn.Linear(6, 1)
    one, two = SGD([model.weight], 0.1), SGD([model.bias], 0.1)
    for optimizer, scheduler, words in [
        ([one, SGD(model.parameters(), 0.1)], None, "share a parameter"),
        ([one, two], lr_scheduler.StepLR(one, 1), "for each of the 2 optimizers"),
        ([one, two], [lr_scheduler.StepLR(two, 1), None], "another optimizer"),
        (one, lr_scheduler.ReduceLROnPlateau(one), "follows the score"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            fit(boresight.Run(tmp_path), model, optimizer, [DATA], None, scheduler=scheduler)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_an_average_of_16_bit_weights_moves_and_resumes_exactly(dtype):
    model = nn.Linear(1, 1, bias=False).to(dtype)
    nn.init.ones_(model.weight)
    ema, resumed = Ema(model, 0.9998, warmup=0), Ema(model, 0.9998, warmup=0)
    nn.init.constant_(model.weight, 2)
    for update in range(300):
        if update == 7:
            resumed.load_state_dict(ema.state_dict())
        ema.update()
        resumed.update()
    saved = ema.state_dict()["weight"]
    assert saved.dtype == torch.float32 and saved == resumed.state_dict()["weight"]
    assert saved.item() == pytest.approx(2 - 0.9998**300, rel=1e-4)
    assert ema.module(torch.ones(1, dtype=dtype)) == saved.to(dtype) > 1
    ema.module.load_state_dict(model.state_dict())
    assert ema.state_dict()["weight"] == 2


def test_a_layer_that_acts_on_its_mode_is_told_when_an_evaluation_ends():
    class Merging(nn.Linear):
        def train(self, mode=True):
            self.merged = not mode
            return super().train(mode)

    model = nn.Sequential(Merging(6, 5), nn.Dropout().eval())
    toy.evaluation()(model)
    assert (model[0].merged, model[0].training, model[1].training) == (False, True, False)


def test_ramps_follow_their_formulas():
    assert [boresight.linear_ramp(t, 4) for t in (0, 1, 4, 9)] == [0, 0.25, 1, 1]
    assert [boresight.sigmoid_ramp(t, 4) for t in (0, 2, 9)] == [math.exp(-5), math.exp(-1.25), 1]
    assert boresight.sigmoid_ramp(0, 0) == 1


def train_with(folder, steps, lr=0.1, schedule=None, kind=AdamW, **options):
    """Returns the rate at each step so far."""
    model = nn.Linear(6, 1)
    optimizer = kind(model.parameters(), lr, **options)
    fit(
        boresight.Run(folder, steps=steps, log_every=1, evaluate=boresight.Every(steps=1)),
        model,
        optimizer,
        [DATA],
        lambda model, batch: model(batch).square().mean(),
        scheduler=schedule and schedule(optimizer),
        evaluate=lambda model: {"loss": 1},
    )
    train_with.optimizer = optimizer
    return [row["train/lr"] for row in toy.history(folder, "train")]


SCHEDULES = {
    "none": None,
    "ours": lambda one: Schedule.cosine(8).with_warmup(2),
    "from the last rate": lambda one: lr_scheduler.StepLR(one, 2),
    "from the first": lambda one: lr_scheduler.LambdaLR(one, lambda t: 1 / (t + 1)),
    "one cycle": lambda one: lr_scheduler.OneCycleLR(one, one.defaults["lr"], 9),
    "nested": lambda one: lr_scheduler.SequentialLR(
        one, [lr_scheduler.LinearLR(one), lr_scheduler.CosineAnnealingLR(one, 6)], [2]
    ),
    "chained": lambda one: lr_scheduler.ChainedScheduler(
        [lr_scheduler.LinearLR(one), lr_scheduler.ExponentialLR(one, 0.5)]
    ),
    "plateau": lambda one: lr_scheduler.ReduceLROnPlateau(one, factor=0.5, patience=0),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_rate_that_is_lowered_on_resume_applies(tmp_path, name):
    schedule = SCHEDULES[name]
    low = train_with(tmp_path / "low", 8, 0.01, schedule)
    for steps in (2, 4):
        high = train_with(tmp_path / "run", steps, 0.1, schedule)
    assert "not exact" not in warnings_of(tmp_path / "run")
    for steps in (6, 8):
        rates = train_with(tmp_path / "run", steps, 0.01, schedule)
    assert rates == pytest.approx(high + low[4:])
    assert warnings_of(tmp_path / "run").count("you have changed the learning rate from") == 1
    assert train_with.optimizer.state_dict()["state"][0]["step"] == 8


def test_other_changed_settings_apply_and_another_optimizer_is_refused(tmp_path):
    def polynomial(steps):
        return lambda one: lr_scheduler.PolynomialLR(one, steps)

    train_with(tmp_path, 4, schedule=polynomial(4))
    rates = train_with(tmp_path, 8, schedule=polynomial(8), weight_decay=0.5)
    assert rates[4:] == pytest.approx([0.1 * (1 - t / 8) for t in range(4, 8)])
    assert train_with.optimizer.param_groups[0]["weight_decay"] == 0.5
    assert "total_iters from 4 to 8" in warnings_of(tmp_path)

    assert train_with(tmp_path, 11, schedule=polynomial(8), weight_decay=0.5)[8:] == [0] * 3
    assert warnings_of(tmp_path).count('"lr" has been 0 since step 9') == 1
    assert train_with(tmp_path, 12, weight_decay=0.5)[-1] == 0.1  # With the schedule gone.
    with pytest.raises(InvalidInput, match="saved by AdamW, and yours is SGD"):
        train_with(tmp_path, 13, kind=SGD)


def test_a_checkpoint_without_a_record_of_settings_applies_or_reports_them(tmp_path, monkeypatch):
    dumps = json.dumps

    def as_released(value, **options):
        if isinstance(value, dict) and "arithmetic" in value:
            del value["settings"], value["random"]["devices"]
        return dumps(value, **options)

    step = SCHEDULES["from the last rate"]
    with monkeypatch.context() as patch:
        patch.setattr(json, "dumps", as_released)
        for name, schedule in [("a", step), ("b", None), ("c", None)]:
            train_with(tmp_path / name, 3, 0.1, schedule)
    assert train_with(tmp_path / "a", 4, 0.5, step)[-1] == pytest.approx(0.05)
    assert train_with(tmp_path / "b", 4, 0.5)[-1] == 0.1
    assert "rate [0.1] has replaced your [0.5]. To use yours" in warnings_of(tmp_path / "b")
    with pytest.raises(InvalidInput, match="Adam's family, and yours is SGD"):
        train_with(tmp_path / "c", 4, kind=SGD)


def test_fitting_the_same_objects_again_is_no_change_of_settings(tmp_path):
    model = nn.Linear(6, 1)
    optimizer = SGD(model.parameters(), 0.1)
    options = {"scheduler": lr_scheduler.ExponentialLR(optimizer, 0.5)}
    for steps in (2, 4):
        run = boresight.Run(tmp_path, steps=steps, log_every=1)
        fit(run, model, optimizer, [DATA], lambda model, batch: model(batch).mean(), **options)
    assert [row["train/lr"] for row in toy.history(tmp_path, "train")] == [0.1, 0.05, 0.025, 0.0125]
    assert not warnings_of(tmp_path)


class WorkerSeeds(Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return str(get_worker_info().seed)


def test_a_workers_seed_follows_the_seed_the_epoch_and_the_rank():
    def seed_of(seed, epoch, rank):
        batches = Batches(DataLoader(WorkerSeeds(), num_workers=1), seed)
        batches._rank = rank
        return [batch[0] for batch, _ in batches.epoch(epoch)].pop()

    seeds = [seed_of(*keys) for keys in [(0, 0, 0), (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]]
    assert seeds[0] == seeds[1] and len(set(seeds)) == 4


def test_a_dataset_that_reads_whole_batches_is_asked_for_them():
    class Whole(Dataset):
        def __len__(self):
            return 4

        def __getitems__(self, indices):
            return [index + torch.rand(()) for index in indices]

    def read(data, size=2):
        return torch.cat([one for one, _ in Batches(DataLoader(data, size), 1).epoch(0)]).tolist()

    assert read(Whole()) == read(Whole()) and list(map(int, read(Whole()))) == [0, 1, 2, 3]
    assert list(map(int, read(Subset(Whole(), [3, 1])))) == [3, 1]

    class Single(Whole):
        __getitems__ = None

        def __getitem__(self, index):
            return torch.rand(())

    assert read(Subset(Single(), range(4))) == read(Single())  # Still seeded sample by sample.


def test_batches_side_by_side_count_all_their_samples():
    x, y, u = torch.zeros(4, 3, 8, 8), torch.zeros(4), torch.zeros(12, 3, 6, 6)
    image = torch.zeros(3, 8, 8)
    for batch, samples in [
        (((x, y), (u,)), 16),
        (([x], [u]), 16),
        (([x, y], u), 16),
        (({"image": x, "label": y}, {"image": u}), 16),
        ({"labelled": (x, y), "unlabelled": (u, u)}, 16),
        ((x, x), 4),
        ({"image": x, "target": {"depth": x}}, 4),
        (((image, image), ({"boxes": y}, {"boxes": y})), 2),
        (([image, image], [image, image]), 2),
    ]:
        assert count_samples(batch) == samples
