"""Sharing images between ranks, and the hook that writes proposals."""

import json
import queue
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from infer import tiny
from support import cli_json

import boresight
from boresight import Detector


class Rank:
    """One of several threads that stand for processes."""

    def __init__(self, rank, boxes):
        self.rank, self.size, self.boxes = rank, len(boxes), boxes

    def all_gather(self, data):
        for row in self.boxes:
            row[self.rank].put(data)
        return [box.get(timeout=120) for box in self.boxes[self.rank]]


def on_ranks(size, work):
    boxes = [[queue.Queue() for _ in range(size)] for _ in range(size)]
    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(work, Rank(rank, boxes)) for rank in range(size)]
    assert all(box.empty() for row in boxes for box in row)  # They met equally often.
    return [future.exception() or future.result() for future in futures]


class Counting:
    def __init__(self, model):
        self.inner, self.calls = boresight._backends.open_backend(model, threads=1), 0
        self.input_shape = self.inner.input_shape

    def run(self, batch):
        self.calls += 1
        return self.inner.run(batch)


@pytest.mark.parametrize("size", [2, 3, 9])
def test_ranks_share_the_images_and_each_gets_the_whole_result(cells, dataset, size):
    (dataset[0] / "002.png").write_bytes(b"damaged")
    backends = [Counting(cells) for _ in range(size)]

    def work(rank):
        detector = Detector(backends[rank.rank] if rank else cells, "yolox", threads=1)
        result = detector.predict(
            dataset[0], gt=dataset[1], skip_unreadable=True, communicator=rank
        )
        return result.scores.to_json(), result.skipped, len(result.detections)

    assert on_ranks(size, work) == [work(None)] * size
    calls = [backend.calls for backend in backends]
    assert sum(calls) == 6 and max(calls) == -(-7 // size)


@pytest.mark.parametrize(("damaged", "most_calls"), [(None, 512), (5, 260), (1021, 512)])
def test_one_ranks_failure_soon_stops_the_others(cells, dataset, tmp_path, damaged, most_calls):
    (tmp_path / "many").mkdir()
    for i in range(1023):
        target = dataset[1] if i == damaged else dataset[0] / "002.png"
        (tmp_path / "many" / f"{i:04}.png").symlink_to(target)
    backends = [Counting(cells), Counting(cells)]

    def work(rank):
        detector = Detector(backends[rank.rank], "yolox", threads=1)
        return detector.predict(tmp_path / "many", communicator=rank)

    first, second = on_ranks(2, work)
    assert backends[0].calls <= most_calls
    if damaged is None:
        assert len(first.detections) == len(second.detections) == 4 * 1023
    else:
        assert f"{damaged:04}.png" in str(second) and str(first) == f"rank 1 failed: {second}"


def test_ranks_that_see_different_images_are_refused(cells, dataset, tmp_path):
    folders = [dataset[0], shutil.copytree(dataset[0], tmp_path / "copy")]
    (folders[1] / "007.png").rename(folders[1] / "008.png")
    errors = on_ranks(
        2, lambda r: Detector(cells, "yolox").predict(folders[r.rank], communicator=r)
    )
    assert all("give every rank the same images" in str(error) for error in errors)


@pytest.mark.heavy
def test_under_torchrun_the_output_is_that_of_one_process(cells, dataset, tmp_path):
    command = ["predict", cells, dataset[0], "--preset", "yolox", "--gt", dataset[1]]
    alone = cli_json(*command, "-o", tmp_path / "alone.json")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += ["--json", "-o", tmp_path / "shared.json"]
    result = subprocess.run(
        [*launcher, "-m", "boresight", *command], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    shared = json.loads(result.stdout)
    assert (shared["ranks"], alone["ranks"]) == (2, 1) and shared["metrics"] == alone["metrics"]
    assert (tmp_path / "shared.json").read_bytes() == (tmp_path / "alone.json").read_bytes()


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("steps", [2, 1])
@pytest.mark.heavy
def test_proposals_are_written_only_when_training_has_finished(dataset, tmp_path, size, steps):
    chips = {"sniper": 64, "sniper_ranges": (0, 0), "chip_size": 64, "chip_stride": 32}

    def detector():
        return Detector(tiny.Rectangles(64), **dict(tiny.Rectangles.SETTINGS), **chips)

    def train(rank):
        run = boresight.Run(tmp_path / "run", communicator=rank, steps=2, console=False)
        path = tmp_path / f"proposals{rank.rank}.json"
        boresight.add_proposals_hook(run, detector(), dataset[0], path, gt=dataset[1])
        with run:
            for _ in range(steps):
                run.step({"loss": 1.0})
            assert not path.exists()

    assert on_ranks(size, train) == [None] * size
    assert [path.name for path in tmp_path.glob("*.json")] == ["proposals0.json"] * (steps == 2)
    if steps == 2:
        detector().predict(dataset[0], gt=dataset[1]).detections.save(tmp_path / "expected")
        assert (tmp_path / "proposals0.json").read_bytes() == (tmp_path / "expected").read_bytes()
        assert boresight.evaluate(dataset[1], tmp_path / "proposals0.json")["AP"] > 0.7
