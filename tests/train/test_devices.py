"""The logic for GPUs, on the meta device and with stand-ins. test_cuda.py needs the real thing."""

import collections
import dataclasses
import os
import subprocess
import sys
import threading
import types
import weakref

import boresight.torch
import pytest
import torch
import torch.distributed as dist
from boresight._batch_contents import count_samples
from boresight._saved import tensors
from boresight.torch import _distributed
from boresight.torch._random import random_state, set_random_state
from boresight.torch._to_device import to_device
from train import toy
from train.ranks import free_port, launch, values_on

import boresight

META = torch.device("meta")


class ByGetattr(dict):
    __getattr__ = dict.__getitem__


class ByAlias(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    x: object


Named = collections.namedtuple("Named", "x")
HOLDERS = [ByGetattr, ByAlias, Frozen, Named, types.SimpleNamespace]
MAPPINGS = [
    collections.OrderedDict,
    collections.UserDict,
    lambda **items: collections.defaultdict(list, items),
    lambda **items: types.MappingProxyType(items),
]


@pytest.mark.parametrize("make", HOLDERS + MAPPINGS)
def test_batches_keep_their_types_on_another_device(make):
    def inside(batch):
        return batch.x if make in HOLDERS else batch["x"]

    batch = make(x=[torch.ones(3), "name"])
    moved = to_device(batch, META)
    assert type(moved) is type(batch)
    assert (inside(moved)[0].device, inside(moved)[1]) == (META, "name")
    assert inside(batch)[0].device.type == "cpu"
    assert count_samples(make(x=torch.ones(3))) == 3


def test_state_from_a_device_is_copied_once_and_kept_until_it_is_written(tmp_path, monkeypatch):
    copies, bytes_in = [], tensors._bytes_in

    def spy(dense):
        array = bytes_in(dense)
        copies.append(weakref.ref(array))
        return array

    # Sizes that make the checksum's blocks of 4 MiB span several pieces.
    state = {f"w{n}": torch.rand(700_001 + n) for n in range(4)} | {"t": torch.rand(3, 5).T}
    state["near"] = torch.arange(5.0)
    expected = {key: one.clone() for key, one in state.items()}
    with monkeypatch.context() as patch, boresight.CheckpointStore(tmp_path) as store:
        patch.setattr(tensors, "_is_on_host", lambda tensor: tensor is state["near"])
        patch.setattr(tensors, "_bytes_in", spy)
        store.save({"model": state}, 1)
        for tensor in state.values():
            tensor.zero_()
        assert [copy() is not None for copy in copies] == [True] * 5 + [False]
        store.wait()
        assert not any(copy() is not None for copy in copies)
    torch.testing.assert_close(boresight.Checkpoint(tmp_path).load("model"), expected)


def test_the_generator_that_is_saved_is_that_of_the_models_device(monkeypatch):
    states = {torch.device("cuda", n): torch.tensor([n], dtype=torch.uint8) for n in range(3)}
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.__getitem__)
    monkeypatch.setattr(
        torch.cuda, "set_rng_state", lambda one, device: states.update({device: one})
    )
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    saved = random_state([torch.device("cpu"), META, torch.device("cuda", 2)])
    set_random_state(saved, [torch.device("cuda", 1)])
    assert [state.item() for state in states.values()] == [0, 2, 2]


@pytest.mark.parametrize(
    ("config", "current", "gpus", "device"),
    [
        ("cuda:nccl", 0, 4, "cuda:3"),
        ("cpu:gloo,cuda:nccl", 0, 4, "cuda:3"),
        ("cuda:nccl", 2, 4, "cuda:2"),
        ("cuda:nccl", 0, 1, "cuda:0"),
        ("cpu:gloo,cuda:gloo", 0, 4, "cpu"),
    ],
)
def test_each_rank_gets_its_own_gpu_in_a_users_group(monkeypatch, config, current, gpus, device):
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(_distributed, "is_distributed", lambda: True)
    monkeypatch.setattr(dist, "get_backend_config", lambda: config)
    monkeypatch.setattr(dist, "get_rank", lambda: 7)
    for name, value in [
        ("is_available", True),
        ("current_device", current),
        ("device_count", gpus),
    ]:
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    assert _distributed._own_device() == torch.device(device)


def test_a_group_with_no_named_backend_trains_and_a_wrong_interface_is_named(tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"

    def work(world):
        dist.destroy_process_group()
        dist.init_process_group(init_method=address, rank=world.rank, world_size=2)
        own = boresight.torch.init_distributed()
        vars(world).update(vars(own))
        digest = toy.train(tmp_path, own, run={"epochs": 1}, evaluate=toy.evaluation()).digest
        os.environ["GLOO_SOCKET_IFNAME"] = "absent0"
        with pytest.raises(boresight.Error, match="Set GLOO_SOCKET_IFNAME"):
            boresight.torch.World()
        return digest

    if torch.cuda.is_available():
        pytest.skip("with a GPU, PyTorch would choose NCCL")
    assert len(set(values_on(2, work))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "NCCL error in: ProcessGroupNCCL.cpp, unhandled cuda error: Cuda failure 'out of memory'",
        pytest.param("NCCL communicator was aborted on rank 1", marks=pytest.mark.heavy),
    ],
)
def test_a_ranks_own_nccl_error_is_not_blamed_on_a_peer(text):
    def work(world):
        with world.watch():
            world.all_gather(b"")
            if world.rank == 1:
                raise RuntimeError(text)
            # As if inside a collective: alive, but not known to be waiting.
            while not world._roll_call.verdict:
                threading.Event().wait(0.05)
            world.all_gather(b"")

    peer, culprit = launch(2, work)
    assert (peer.status, culprit.status) == (1, 1)
    assert f"RankFailure: rank 1 failed: RuntimeError: {text}" in peer.stderr
    assert "RankFailure" not in culprit.stderr


def test_a_rank_that_failed_leaves_without_a_collective():
    def work(world):
        calls = []
        dist.destroy_process_group = lambda: calls.append("destroy")
        vars(sys).pop("last_value", None)
        _distributed._leave(os.getpid())
        with pytest.raises(MemoryError), world.watch():
            raise MemoryError
        _distributed._leave(os.getpid())
        return calls

    assert values_on(2, work) == [["destroy"]] * 2


@pytest.mark.heavy
def test_an_uncaught_error_ends_the_process_though_destroying_the_group_would_hang():
    code = """
import sys, time, boresight.torch, torch.distributed as dist
dist.destroy_process_group = lambda: time.sleep(1000)
world = boresight.torch.init_distributed(int(sys.argv[1]), 2, address=sys.argv[2], backend="gloo")
world.all_gather(b"")
raise MemoryError
"""
    address, environment = f"127.0.0.1:{free_port()}", os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([sys.executable, "-c", code, rank, address], env=environment)
        for rank in "01"
    ]
    try:
        assert [rank.wait(200) for rank in ranks] == [1, 1]
    finally:
        for rank in ranks:
            rank.kill()
