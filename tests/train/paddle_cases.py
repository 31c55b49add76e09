"""Paddle's tests, which test_paddle.py runs in a process where PyTorch cannot be imported."""

import hashlib
import json
import multiprocessing
import os
import pickle
import random
import signal
import socket
import warnings
from types import SimpleNamespace

import boresight.paddle
import numpy as np
import paddle
import pytest
from boresight.paddle import Batches, Ema, restore_state, save_state
from paddle import nn
from paddle.io import DataLoader, DistributedBatchSampler

import boresight
from boresight import Every

pytestmark = pytest.mark.filterwarnings("ignore:When training, we now always track")


class Noisy(paddle.io.Dataset):
    def __init__(self, count):
        self.count, self.read = count, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.read.append(index)
        noise = paddle.randn([6]).numpy() + random.random() + np.random.normal()
        return (np.sin(np.arange(6) * (index + 1)) + noise / 10).astype("float32"), index


def network():
    layers = nn.Linear(6, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Dropout(0.3), nn.Linear(8, 5)
    return nn.Sequential(*layers)


def digest(*owners):
    values = (one for owner in owners for one in owner.state_dict().values())
    return hashlib.sha256(b"".join(np.asarray(one).tobytes() for one in values)).hexdigest()


def history(folder, kind):
    rows = map(json.loads, (folder / "history.jsonl").read_text().splitlines())
    return [row for row in rows if row["kind"] == kind]


def adam(model, rate=0.01):
    cosine = paddle.optimizer.lr.CosineAnnealingDecay(rate, 9)
    schedule = paddle.optimizer.lr.LinearWarmup(cosine, 2, rate / 10, rate)
    return paddle.optimizer.AdamW(schedule, parameters=model.parameters())


def train(folder, *, after_step=lambda job: None, workers=0, optimizer=adam, count=12):
    """The manual's loop: three epochs of three steps, saved every two."""
    world = boresight.paddle.init_distributed()
    for seed in (paddle.seed, random.seed, np.random.seed):
        seed(world.rank)
    job = SimpleNamespace(model=network(), data=Noisy(count * world.size), status=0)
    model = paddle.DataParallel(job.model) if world.size > 1 else job.model
    job.optimizer, job.ema = optimizer(model), Ema(model, 0.9, warmup=5)
    order = {"batch_size": 4, "shuffle": True}
    if world.size > 1:
        order = {"batch_sampler": DistributedBatchSampler(job.data, **order)}
    batches = Batches(DataLoader(job.data, num_workers=workers, **order))
    parts = {"model": model, "optimizer": job.optimizer, "ema": job.ema}
    options = {"epochs": 3, "log_every": 1, "save": Every(steps=2), "console": False}
    run = job.run = boresight.Run(folder, communicator=world, **options)

    def stops():
        while run.due.save or run.due.evaluate:
            if run.due.save:
                save_state(run, parts, batches)
                run.wait()
            else:
                run.report({"loss": boresight.Mean(job.ema.module(paddle.ones([2, 6])).mean(), 1)})
        after_step(job)
        return run.due.stop

    try:
        with run:
            restore_state(run, parts, batches)
            while not stops():
                run.begin_epoch(len(batches))
                for batch, samples in batches.epoch(run.progress.epoch, run.progress.step_in_epoch):
                    jitter = random.random() + np.random.random()
                    loss = (model(batch[0]) - batch[0][:, :5] * jitter).square().mean()
                    loss.backward()
                    job.optimizer.step()
                    job.optimizer.clear_grad()
                    job.ema.update()
                    run.step({"loss": loss, "lr": job.optimizer.get_lr()}, samples)
                    if not isinstance(job.optimizer._learning_rate, float):
                        job.optimizer._learning_rate.step()
                    if stops():
                        break
                else:
                    run.end_epoch()
    except SystemExit as stop:
        job.status = stop.code
    job.digest = digest(job.model, job.ema)
    return job


def at(step, action):
    return lambda job: job.run.progress.step == step and action(job)


def die(job):
    job.run.communicator.all_gather(b"")
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt(job):
    job.run.interrupt()


def in_processes(size, folder, **options):
    """Each rank's exit status, and the digests and doubts of those that finished."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def main(rank):
        if size > 1:
            ends = [f"127.0.0.1:{port + n}" for n in range(size)]
            os.environ.update(
                PADDLE_TRAINER_ID=str(rank),
                PADDLE_TRAINERS_NUM=str(size),
                PADDLE_CURRENT_ENDPOINT=ends[rank],
                PADDLE_TRAINER_ENDPOINTS=",".join(ends),
                PADDLE_MASTER=ends[0],
                PADDLE_DISTRI_BACKEND="gloo",
                GLOO_SOCKET_IFNAME="lo",
            )
        job = train(folder, **options)
        (folder / f"{rank}.result").write_text(json.dumps([job.digest, job.run.inexact]))
        job.run.communicator.all_gather(b"")

    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=main, args=[rank]) for rank in range(size)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(200)
    statuses = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    return statuses, [json.loads(one.read_text()) for one in sorted(folder.glob("*.result"))]


def story(folder):
    rows = history(folder, "train") + history(folder, "eval")
    return [(row["step"], row.get("train/loss"), row.get("eval/loss")) for row in rows]


@pytest.mark.parametrize("size", [1, 2])
def test_a_killed_run_ends_as_an_undisturbed_one(tmp_path, size):
    statuses, expected = in_processes(size, tmp_path / "whole")
    assert statuses == [0] * size
    for step in (5, 7):
        killed, _ = in_processes(size, tmp_path / "killed", after_step=at(step, die))
        assert -signal.SIGKILL in killed and 0 not in killed
    assert in_processes(size, tmp_path / "killed") == (statuses, expected)
    assert story(tmp_path / "killed") == story(tmp_path / "whole")
    assert len(story(tmp_path / "whole")) == 9 + 3


@pytest.mark.parametrize("step", [0, 1, 2, 3, 6])
def test_a_resume_is_exact_though_paddle_has_renamed_the_parameters(tmp_path, step):
    cut = train(tmp_path / "cut", after_step=at(step, interrupt))
    resumed = train(tmp_path / "cut")
    assert cut.status == 75 and len(cut.data.read) + len(resumed.data.read) == 3 * 12
    assert resumed.run.inexact == []
    assert resumed.digest == train(tmp_path / "whole").digest


def test_workers_change_nothing(tmp_path):
    train(tmp_path / "cut", after_step=at(3, interrupt), workers=2)
    assert train(tmp_path / "cut", workers=1).digest == train(tmp_path / "whole").digest


def test_a_rate_from_set_lr_is_restored(tmp_path):
    def plain(model):
        return paddle.optimizer.Momentum(0.1, parameters=model.parameters())

    def lower(job):
        job.optimizer.set_lr(0.01)
        interrupt(job)

    train(tmp_path, optimizer=plain, after_step=at(2, lower))
    resumed = train(tmp_path, optimizer=plain)
    assert resumed.optimizer.get_lr() == 0.01 and resumed.run.inexact == []


def test_float32_copies_of_16_bit_weights_find_their_moments(tmp_path):
    """Paddle cannot step such an optimizer on a CPU, so this makes its state as a step would."""

    def moments_and_copies():
        model = nn.Linear(3, 2).to(dtype="bfloat16")
        optimizer = paddle.optimizer.Momentum(parameters=model.parameters(), multi_precision=True)
        parts = {"model": model, "optimizer": optimizer}
        with boresight.Run(tmp_path, console=False) as run:
            restore_state(run, parts)
            optimizer.helper = paddle.base.layer_helper.LayerHelper("Momentum")
            block = paddle.base.framework.default_main_program().global_block()
            optimizer._create_accumulators(block, model.parameters())
            state = optimizer.state_dict()
            tensors = [*state.pop("master_weights").values(), *state.values()]
            for one in () if run.resumed else tensors:
                one.set_value(paddle.rand(one.shape))
            save_state(run, parts)
        return [one.tolist() for one in tensors]

    assert moments_and_copies() == moments_and_copies()


def test_changes_on_a_resume_are_reported(tmp_path):
    train(tmp_path, after_step=at(3, interrupt))
    with pytest.raises(boresight.InvalidInput, match="saved by AdamW, and this is SGD"):
        train(tmp_path, optimizer=lambda model: paddle.optimizer.SGD(0.1, model.parameters()))
    doubts = train(tmp_path, optimizer=lambda model: adam(model, 0.1), count=11).run.inexact
    assert "base_lr changed from 0.01 to 0.1" in doubts[0] and "order" in doubts[1]
    train(tmp_path / "new", optimizer=lambda model: adam(model, 0.1))
    rates = [
        [row["train/lr"] for row in history(one, "train")] for one in (tmp_path, tmp_path / "new")
    ]
    assert rates[0][3:] == rates[1][3:] and rates[0][2] != rates[1][2]


def test_a_resume_without_the_random_state_says_so(tmp_path):
    model = network()
    with boresight.Run(tmp_path, console=False) as run:
        run.step()
        run.save({"model": model})
    with boresight.Run(tmp_path, console=False) as run:
        other = network()
        other.set_state_dict(run.resumed.load("model"))
    assert digest(other) == digest(model) and "no random state" in run.inexact[0]


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float64"]
)
def test_tensors_of_each_type_come_back(tmp_path, dtype):
    tensors = {"turned": paddle.arange(6).reshape([2, 3]).T, "one": paddle.ones([])}
    tensors = {key: one.astype(dtype) for key, one in tensors.items()}
    with boresight.CheckpointStore(tmp_path / "store") as store:
        store.save({"model": tensors}, 1)
    paddle.save(tensors, str(tmp_path / "theirs.pdparams"))
    boresight.paddle.export(tmp_path / "store", tmp_path / "ours.pdparams")
    for loaded in (
        boresight.Checkpoint(tmp_path / "store").load("model"),
        boresight.paddle.load(tmp_path / "theirs.pdparams"),
        paddle.load(str(tmp_path / "ours.pdparams")),
    ):
        assert loaded.keys() == tensors.keys()
        for key, one in tensors.items():
            assert (loaded[key].dtype, loaded[key].shape) == (one.dtype, one.shape)
            assert np.array_equal(loaded[key].numpy(), one.numpy())


def test_diverged_weights_are_refused(tmp_path):
    with pytest.raises(boresight.Error, match="NaN"), boresight.CheckpointStore(tmp_path) as store:
        store.save({"model": {"weight": paddle.full([2], np.nan)}}, 1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_average_follows_its_formula_and_survives_a_save(tmp_path, dtype):
    model = nn.Linear(2, 2).to(dtype=dtype)
    ema, expected = Ema(model, 0.999, warmup=0), model.weight.astype("float64").numpy()
    model.weight.set_value(paddle.full([2, 2], 3.0).astype(dtype))
    for _ in range(50):
        ema.update()
        expected = expected * 0.999 + 3 * 0.001
    with boresight.CheckpointStore(tmp_path) as store:
        store.save({"ema": ema}, 1)
    again = Ema(model)
    again.set_state_dict(boresight.Checkpoint(tmp_path).load("ema"))
    assert again.updates == 50
    assert again.state_dict()["weight"].numpy() == pytest.approx(expected, abs=1e-5)
    with again.applied(model):
        assert digest(model) == digest(ema.module)
    assert model.weight.astype("float32").tolist() == [[3, 3], [3, 3]]
    assert not model.weight.stop_gradient


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_paddles_own_files_are_read_as_it_reads_them(tmp_path, protocol):
    job = train(tmp_path / "run")
    files = {"7.pdparams": job.ema.module.state_dict(), "7.pdema": job.model.state_dict()}
    files["7.pdopt"] = job.optimizer.state_dict() | {"last_epoch": 8}  # As PaddleDetection's.
    files["more.pdstates"] = {"in": [job.model[0].bias, 2], "raw": job.model[0].bias.get_tensor()}
    for name, content in files.items():
        paddle.save(content, str(tmp_path / name), protocol)

    def plain(value):
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return {key: plain(item) for key, item in items}
        return np.array(value).tolist()

    for name in files:
        assert plain(boresight.paddle.load(tmp_path / name)) == plain(
            paddle.load(str(tmp_path / name))
        )
    for source, owner in [(tmp_path, job.ema.module), (tmp_path / "7.pdema", job.model)]:
        model = network()
        with warnings.catch_warnings(action="error"):
            boresight.paddle.load_weights(model, source, strict=True)
        assert digest(model) == digest(owner)
    job.optimizer.set_state_dict(boresight.paddle.load(tmp_path / "7.pdopt"))


def test_an_export_loads_in_paddle(tmp_path):
    job, model = train(tmp_path), network()
    boresight.paddle.export(tmp_path, tmp_path / "ema.pdparams", part="ema")
    assert model.set_state_dict(paddle.load(str(tmp_path / "ema.pdparams"))) == ([], [])
    assert digest(model) == digest(job.ema.module) != digest(job.model)
    assert type(pickle.loads((tmp_path / "ema.pdparams").read_bytes())["0.bias"]) is np.ndarray

    model = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.ReLU(), nn.Linear(8, 2))
    with pytest.raises(boresight.InvalidInput, match=r"4\.weight"):
        boresight.paddle.load_weights(model, tmp_path)
    with pytest.warns(UserWarning, match="not loaded"):
        report = boresight.paddle.load_weights(model, tmp_path, skip_mismatched=True)
    assert sorted(report.mismatched) == ["4.bias", "4.weight"]


def test_an_evaluator_takes_paddles_tensors():
    truth = boresight.GroundTruth({1: "box"})
    truth.add(3, boxes_xyxy=[[0, 0, 50, 50]], category_ids=[1])
    for dtype in ("float32", "float16", "bfloat16"):
        boxes = (
            paddle.to_tensor([[0.0], [0.0], [50.0], [50.0]], stop_gradient=False).astype(dtype).T
        )
        evaluator = boresight.Evaluator(truth)
        found = {
            "scores": paddle.ones([1]).astype(dtype),
            "category_ids": paddle.ones([1], "int64"),
        }
        evaluator.add(paddle.to_tensor(3), boxes_xyxy=boxes, **found)
        assert evaluator.compute()["AP"] == pytest.approx(1)
