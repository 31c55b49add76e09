"""Paddle's files, read without Paddle; and training in the real Paddle, without PyTorch."""

import pickle
import random

import numpy as np
import pytest
from support import run_apart

import boresight

WEIGHT = np.arange(6, dtype="float32").reshape(2, 3)


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def contents_of(folder, content, protocol=4):
    (folder / "a.pdparams").write_bytes(pickle.dumps(content, protocol))
    return boresight.inspect_checkpoint(folder / "a.pdparams")


@pytest.mark.heavy
def test_paddle_trains_and_resumes_without_pytorch(tmp_path):
    run_apart("train/paddle_cases.py", tmp_path, without="torch")


def test_nothing_in_a_file_is_run(tmp_path):
    mark = tmp_path / "mark"
    content = {
        "dense": Call(eval, "data", {"data": WEIGHT}),
        "named": Call(tuple, ("linear_0.w_0", WEIGHT)),
        "code": Call(eval, f"open({str(mark)!r}, 'w')", {"data": WEIGHT}),
        "objects": np.array([Call(open, str(mark), "w")], object),
        "StructuredToParameterName@@": {"named": "linear_0.w_0"},
    }
    found = contents_of(tmp_path, content)
    assert not mark.exists() and list(found.values) == ["code", "objects"]
    assert [one.numpy().tolist() for one in found.tensors.values()] == [WEIGHT.tolist()] * 2


def test_samplers_take_the_rank_from_paddles_launcher(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINER_ID", "1")
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    expected = boresight.DistributedSampler(8, rank=1, world_size=2)
    assert list(boresight.DistributedSampler(8)) == list(expected)


def test_uint16_is_bfloat16(tmp_path):
    (tensor,) = contents_of(tmp_path, {"w": np.array([0x3FC0], "uint16")}).tensors.values()
    assert (tensor.dtype, tensor.numpy().tolist()) == ("bfloat16", [1.5])


def split(*slices):
    halves = {"w@@.0": WEIGHT[0], "w@@.1": WEIGHT[1]}
    return halves | {"UnpackBigParamInfor@@": {"w": {"OriginShape": (2, 3), "slices": slices}}}


def test_a_large_arrays_slices_are_joined(tmp_path):
    found = contents_of(tmp_path, split("w@@.0", "w@@.1"), protocol=2)
    assert list(found.tensors) == ["w"] and np.array_equal(found.tensors["w"].numpy(), WEIGHT)
    for slices in [("w@@.0",), ("w@@.0", "w@@.0"), ()]:
        with pytest.raises(
            boresight.InvalidInput, match=r"a\.pdparams: cannot be read as a Paddle"
        ):
            contents_of(tmp_path, split(*slices))


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_damaged_file_is_refused_by_name_or_read(tmp_path, protocol):
    whole, path = pickle.dumps(split("w@@.0", "w@@.1"), protocol), tmp_path / "a.pdopt"
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(boresight.InvalidInput, match=r"a\.pdopt"):
            boresight.inspect_checkpoint(path)
    draw = random.Random(protocol)
    for _ in range(500):
        changed = bytearray(whole)
        changed[draw.randrange(len(whole))] = draw.randrange(256)
        path.write_bytes(changed)
        try:
            for tensor in boresight.inspect_checkpoint(path).tensors.values():
                assert tensor.numpy().shape == tensor.shape
        except boresight.InvalidInput as error:
            assert "a.pdopt" in str(error)


@pytest.mark.heavy
def test_pytorch_is_warned_of_paddles_layout(tmp_path):
    import boresight.torch
    import torch

    contents_of(tmp_path, {"weight": WEIGHT[:, :2], "bias": WEIGHT[:, 0]})
    with pytest.warns(UserWarning, match="'weight' were taken as they are, not transposed"):
        boresight.torch.load_weights(torch.nn.Linear(2, 2), tmp_path)
