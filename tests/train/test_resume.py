"""A resumed run equals an undisturbed one, or says why not."""

import copy

import boresight.torch
import pytest
import torch
from boresight.torch._update import LateValues
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, IterableDataset, WeightedRandomSampler
from train import toy
from train.ranks import die, launch, values_on

import boresight
from boresight import Every


def story(folder):
    """All that was logged, but for times."""
    names = ("train/loss", "train/lr", "epoch/loss", "eval/AP")
    rows = toy.history(folder)
    return [(row["step"], name, row[name]) for row in rows for name in names if name in row]


@pytest.mark.parametrize("size", [1, *(pytest.param(n, marks=pytest.mark.heavy) for n in (2, 3))])
def test_stopping_at_every_step_and_epoch_end_changes_nothing(tmp_path, size):
    stops = [("step_end", step) for step in range(1, 10)] + [("epoch_end", 3), ("epoch_end", 6)]
    stops += [("step_end", 6, "eval"), ("scores", 3, "eval")]

    def work(world):
        whole = toy.train(tmp_path / "whole", world, evaluate=toy.evaluation())
        assert len(whole.seen) == 9
        for number, stop in enumerate(stops):
            folder = tmp_path / str(number)
            hook = toy.interrupt_at(*stop) if world.rank == size - 1 else None
            first = toy.train(folder, world, hook=hook, evaluate=toy.evaluation())
            assert (first.status, len(first.seen)) == (75, stop[1])
            second = toy.train(folder, world, evaluate=toy.evaluation())
            assert first.seen + second.seen == whole.seen, stop
            assert (second.digest, second.run.inexact) == (whole.digest, []), stop
            assert second.data.read == [index for ids, _ in second.seen for index in ids]
            assert story(folder) == story(tmp_path / "whole")
        return whole.digest

    values_on(size, work)


def test_ranks_see_all_samples_between_them_and_average_their_gradients(tmp_path):
    def work(world):
        job = toy.train(tmp_path, world, run={"epochs": 1})
        model = boresight.torch.data_parallel(torch.nn.Linear(7, 1, bias=False))
        model(torch.arange(7.0) * world.rank).backward()
        assert model.module.weight.grad[0].tolist() == pytest.approx(list(range(7)))
        return [index for ids, _ in job.seen for index in ids]

    assert sorted(sum(values_on(3, work), [])) == list(range(33))  # noqa: RUF017


def test_a_killed_process_resumes_from_its_last_checkpoint(tmp_path):
    options = {"run": {"save": Every(steps=2)}}

    def kill(job):
        job.run.wait()
        if job.run.progress.step == 5:
            die()

    (killed,) = launch(1, lambda world: toy.train(tmp_path / "a", on_step=kill, **options))
    assert killed.status == -9
    resumed = toy.train(tmp_path / "a", **options)
    assert resumed.run.resumed.step == 4
    assert resumed.digest == toy.train(tmp_path / "b").digest
    again = toy.train(tmp_path / "a", **options)
    assert (again.digest, again.seen, again.run.progress.total_steps) == (resumed.digest, [], 9)


def with_teacher(job):
    teacher = boresight.torch.Ema(job.model, decay=0.5, warmup=0)
    return {"parts": {"teacher": teacher}, "scored": "teacher", "evaluate": toy.evaluation()}


VARIANTS = {
    "workers": {"loader": lambda data: DataLoader(data, 4, shuffle=True, num_workers=2)},
    "persistent": {
        "loader": lambda data: DataLoader(data, 4, True, num_workers=1, persistent_workers=True)
    },
    "generator": {
        "loader": lambda data: DataLoader(data, 4, True, generator=torch.Generator().manual_seed(1))
    },
    "weighted": {
        "loader": lambda data: DataLoader(data, 4, sampler=WeightedRandomSampler([1] * 11, 12))
    },
    "two streams": {
        "loader": lambda data: DataLoader(
            data, batch_sampler=boresight.TwoStreamBatchSampler(range(2), range(2, 11), 1, 3)
        )
    },
    "accumulate": {"accumulate": 2, "clip_norm": 0.5},
    "float16": {"precision": torch.float16},
    "bfloat16": {"precision": torch.bfloat16},
    "teacher": {"more": with_teacher},
    "milestones": {
        "more": lambda job: {"scheduler": lr_scheduler.MultiStepLR(job.optimizer, [1, 2])},
        "schedule_by": "epoch",
    },
    "one_cycle": {
        "more": lambda job: {"scheduler": lr_scheduler.OneCycleLR(job.optimizer, 0.1, 9)}
    },
    "plateau": {
        "more": lambda job: {
            "scheduler": lr_scheduler.ReduceLROnPlateau(job.optimizer, patience=0)
        },
        "evaluate": lambda model: {"loss": 1.0},
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_loaders_schedulers_and_precisions_resume_exactly(tmp_path, variant):
    options = VARIANTS[variant]
    whole = toy.train(tmp_path / "whole", **options)
    assert whole.digest != toy.train(tmp_path / "plain").digest or variant == "teacher"
    seen = []
    for step in (1, 3, 4, None):
        job = toy.train(tmp_path / "run", hook=toy.interrupt_at("step_end", step), **options)
        seen += job.seen
    assert (seen, job.digest, job.run.inexact) == (whole.seen, whole.digest, [])
    assert story(tmp_path / "run") == story(tmp_path / "whole")


def test_batches_ignore_the_worker_count_and_leave_the_global_generator_alone():
    def batches(workers, epoch):
        loader = DataLoader(toy.Noisy(8), 4, sampler=[0] * 8, num_workers=workers)
        return torch.cat([one[0] for one, _ in boresight.torch.Batches(loader, 1).epoch(epoch)])

    before = torch.get_rng_state()
    assert torch.equal(batches(0, 0), batches(2, 0))
    assert len(torch.cat([batches(0, 0), batches(0, 1)]).unique(dim=0)) == 16
    assert torch.equal(torch.get_rng_state(), before)


def test_accumulated_gradients_equal_one_large_batchs(tmp_path):
    data = torch.randn(7, 3, dtype=torch.float64)
    start, ends = torch.nn.Linear(3, 1).double(), []
    for batch_size, accumulate in [(7, 1), (3, 3)]:
        model = copy.deepcopy(start)
        boresight.torch.fit(
            boresight.Run(tmp_path / str(batch_size), epochs=2),
            model,
            torch.optim.SGD(model.parameters(), 0.1),
            DataLoader(data, batch_size),
            lambda model, batch: model(batch).square().mean(),
            accumulate=accumulate,
        )
        ends.append(model.weight)
    torch.testing.assert_close(*ends)
    assert not torch.equal(ends[0], start.weight)


class Stream(IterableDataset):
    def __iter__(self):
        return (toy.Noisy(11)[index] for index in range(11))


def test_what_cannot_be_exact_is_reported(tmp_path, capsys):
    stop = toy.interrupt_at("step_end", 4)
    for name, before, after, reason in [
        ("a", lambda data: DataLoader(Stream(), 4), lambda data: DataLoader(Stream(), 4), "seek"),
        ("b", None, lambda data: DataLoader(data, 4), "order of the samples changed"),
        ("c", None, lambda data: DataLoader(data, 6), "had 3 steps and now has 2"),
    ]:
        toy.train(tmp_path / name, hook=stop, loader=before)
        assert toy.train(tmp_path / name, loader=after).run.progress.epoch == 3
        printed = capsys.readouterr().err
        assert "this resume is not exact" in printed
        assert reason in printed


def test_a_changed_world_size_is_reported(tmp_path):
    toy.train(tmp_path, hook=toy.interrupt_at("step_end", 4))
    for reasons in values_on(2, lambda world: toy.train(tmp_path, world).run.inexact):
        assert "the world size changed from 1 to 2" in reasons
    assert "not exact: the world size" in toy.history(tmp_path, "warning")[0]["text"]


def test_the_best_survives_kills_and_a_killed_evaluation_is_run_again(tmp_path):
    def attempt(*scores):
        left = list(scores)

        def work(world):
            jobs = []

            def evaluate(model):
                jobs[0].run.wait()
                return {"AP": left.pop(0)} if left else die()

            return toy.train(
                tmp_path, hook=lambda job, _: jobs.append(job), evaluate=evaluate
            ).digest

        return launch(1, work)[0].status

    assert [attempt(0.5), attempt(0.4), attempt(0.5)] == [-9, -9, 0]
    scores = [(row["step"], row["eval/AP"]) for row in toy.history(tmp_path, "eval")]
    assert scores == [(3, 0.5), (6, 0.4), (9, 0.5)]
    assert boresight.Checkpoint(tmp_path, "best").step == 3
    assert boresight.Checkpoint(tmp_path, "final").step == 9


def test_diverged_weights_end_the_run_and_replace_nothing(tmp_path):
    def diverge(job):
        if job.run.progress.step == 4:
            job.model[0].weight.data[0, 0] = float("nan")

    with pytest.raises(boresight.InvalidInput, match=r"step 6 was not saved: .*holds NaN"):
        toy.train(tmp_path, on_step=diverge, evaluate=lambda model: {"AP": 0.1}, run={"keep": 1})
    for which in ("latest", "best"):
        weights = boresight.Checkpoint(tmp_path, which).load("model")
        assert all(tensor.isfinite().all() for tensor in weights.values())


def test_raw_and_averaged_weights_are_both_kept_even_if_evaluation_throws(tmp_path):
    job = toy.train(tmp_path, hook=toy.interrupt_at("step_end", 4))
    raw, averaged = toy.digest(job.model), toy.digest(job.ema.module)
    assert raw != averaged
    with pytest.raises(ZeroDivisionError), job.ema.applied(job.model):
        assert toy.digest(job.model) == averaged
        raise ZeroDivisionError
    assert toy.digest(job.model) == raw

    model = toy.network()
    ema = boresight.torch.Ema(model)
    with boresight.Run(tmp_path) as run:
        assert boresight.torch.restore_state(run, {"model": model, "ema": ema})
    assert (toy.digest(model), toy.digest(ema.module), ema.updates) == (raw, averaged, 4)


def test_the_scored_part_is_the_one_that_is_evaluated_and_exported(tmp_path):
    job = toy.train(tmp_path, more=with_teacher)
    boresight.torch.export(tmp_path, tmp_path / "best.pth", which="best")
    model = toy.network()
    model.load_state_dict(torch.load(tmp_path / "best.pth", weights_only=True))
    assert toy.evaluation()(model)["AP"] == job.run.progress.best.value
    teacher = boresight.Checkpoint(tmp_path, "best").load("teacher")
    assert torch.equal(model[0].weight, teacher["0.weight"])


def test_losses_left_on_an_accelerator_are_logged_alike(tmp_path, monkeypatch):
    options = {"run": {"log_every": 2, "save": Every(steps=5)}}
    toy.train(tmp_path / "near", **options)
    fetches = []
    collect = LateValues._collect
    monkeypatch.setattr(LateValues, "_is_remote", staticmethod(torch.is_tensor))
    monkeypatch.setattr(LateValues, "_collect", lambda self: fetches.append(collect(self)))
    toy.train(tmp_path / "far", **options)
    assert story(tmp_path / "far") == story(tmp_path / "near")
    assert len(fetches) == 7  # Steps 2, 4, 6 and 8, the ends of epochs at 3 and 9, the save at 5.


def test_the_cuda_cache_is_emptied_around_epochs(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: calls.append(1))
    toy.train(tmp_path, run={"hooks": [boresight.torch.empty_cuda_cache]})
    assert len(calls) == 2 * toy.EPOCHS


def test_schedules_equal_pytorchs_and_follow_each_group():
    def optimizer():
        groups = [{"lr": 0.1, "weight_decay": 0.5}, {"lr": 0.02}]
        return torch.optim.SGD([{"params": torch.zeros(1), **group} for group in groups])

    def rates(scheduler):
        seen = []
        for _ in range(10):
            seen += [group["lr"] for group in scheduler.optimizer.param_groups]
            scheduler.optimizer.step()
            scheduler.step()
        return seen

    for ours, theirs in [
        (boresight.Schedule.cosine(10), lambda one: lr_scheduler.CosineAnnealingLR(one, 10)),
        (boresight.Schedule.polynomial(8), lambda one: lr_scheduler.PolynomialLR(one, 8, 0.9)),
        (boresight.Schedule.step([3, 7]), lambda one: lr_scheduler.MultiStepLR(one, [3, 7])),
        (
            boresight.Schedule.constant().with_warmup(4, 0.25),
            lambda one: lr_scheduler.LinearLR(one, 0.25, total_iters=4),
        ),
        (
            boresight.Schedule.inverse_sqrt(),
            lambda one: lr_scheduler.LambdaLR(one, [lambda t: (1 + 0.05 * t) ** -0.5, lambda t: 1]),
        ),
    ]:
        expected = rates(theirs(optimizer()))
        assert rates(boresight.torch.Scheduler(optimizer(), ours)) == pytest.approx(expected)
