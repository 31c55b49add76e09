"""Other people's files: loading, listing, carrying on and exporting."""

import argparse
import pickle
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from boresight.torch import carry_on, export, load_weights, unwrap
from torch import nn
from train import toy

import boresight
from boresight import InvalidInput, inspect_checkpoint

FORMATS = {
    "zip": {},
    "protocol 4": {"pickle_protocol": 4},
    "protocol 5": {"pickle_protocol": 5},
    "legacy": {"_use_new_zipfile_serialization": False},
}


@pytest.mark.parametrize("options", FORMATS.values(), ids=FORMATS)
def test_tensors_and_plain_values_equal_what_was_saved(tmp_path, options):
    grid = torch.arange(24.0).reshape(2, 3, 4)
    tensors = {
        **{str(one): grid.to(one) for one in (torch.half, torch.bfloat16, torch.bool, torch.long)},
        **{"turned": grid.mT, "slice": grid[1, :, ::2], "repeated": grid[0, 0].expand(5, 4)},
        **{"scalar": torch.tensor(2.5), "empty": grid[:0], "parameter": nn.Parameter(grid)},
        **{"new type": grid.to(torch.uint16), "array": np.asfortranarray(grid[0].numpy())},
    }
    values = {
        "arch": "resnet18",
        "best": np.float64(0.75),
        "big": 2**70,
        "bytes": b"\xff",
        "no": None,
    }
    values |= {"size": grid.shape, "list": [1, "a"], "set": {1}}
    content = {"t": tensors, "args": argparse.Namespace(lr=0.1), "device": grid.device, **values}
    torch.save(content, tmp_path / "a.pth", **options)
    listing = inspect_checkpoint(tmp_path / "a.pth")
    assert listing.values == values | {"args/lr": 0.1, "device": "cpu"}
    assert list(listing.tensors) == [f"t/{name}" for name in tensors]
    for name, tensor in tensors.items():
        torch.testing.assert_close(listing.tensors[f"t/{name}"].torch(), torch.as_tensor(tensor))
    assert "'t/turned': float32 [2, 4, 3]" in str(listing)


def test_listing_needs_no_pytorch(tmp_path):
    torch.save({"arch": "tiny", "model": nn.Linear(2, 3).state_dict()}, tmp_path / "a.pth")
    code = "import sys, boresight\n"
    code += "print(boresight.inspect_checkpoint(sys.argv[1]), 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.pth"], text=True)
    assert (
        printed
        == "'arch': 'tiny'\n'model/weight': float32 [3, 2]\n'model/bias': float32 [3] False\n"
    )


class Toucher:
    """Unpickling one creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("options", FORMATS.values(), ids=FORMATS)
def test_no_code_runs_and_tensors_beside_unknown_objects_load(tmp_path, options):
    source, marker, loop = toy.network(), tmp_path / "ran", []
    loop.append(loop)
    content = {"state_dict": source.state_dict(), "meta": Toucher(marker), "loop": loop}
    torch.save(content, tmp_path / "a.pth", **options)
    model = toy.network()
    load_weights(model, tmp_path / "a.pth", strict=True)
    assert toy.digest(model) == toy.digest(source)
    assert inspect_checkpoint(tmp_path / "a.pth").values["meta"].name.endswith("io.open")
    assert not marker.exists()
    torch.load(tmp_path / "a.pth", weights_only=False)["meta"].close()
    assert marker.exists()


def test_weights_are_found_wherever_tools_put_them(tmp_path):
    source = toy.network()
    state = source.state_dict()
    safetensors.torch.save_file(state, tmp_path / "0")
    layouts = [
        state,
        {"model": state},
        {"state_dict": state},
        {"model": None, "ema": source},
        source,
    ]
    for number, layout in enumerate(layouts, 1):
        torch.save(layout, tmp_path / str(number))
    for file in tmp_path.iterdir():
        model = toy.network()
        assert load_weights(model, file, strict=True).loaded == list(state)
        assert toy.digest(model) == toy.digest(source)
    torch.save({"student": state, "teacher": state}, tmp_path / "two")
    with pytest.raises(InvalidInput, match="as `part`: 'student', 'teacher'"):
        load_weights(model, tmp_path / "two")
    assert load_weights(model, tmp_path / "two", part="teacher").loaded
    with pytest.raises(FileNotFoundError, match="absent"):
        load_weights(model, tmp_path / "absent")


WRAPPERS = [
    lambda model: model,
    nn.DataParallel,
    lambda model: torch.compile(
        nn.DataParallel(torch.compile(model, backend="eager")), backend="eager"
    ),
    lambda model: nn.Sequential(nn.DataParallel(model[0]), *model[1:]),
]


@pytest.mark.heavy
def test_any_wrapping_loads_into_any_other_and_saves_plain(tmp_path):
    source = toy.network()
    for number, wrap in enumerate(WRAPPERS):
        torch.save(wrap(source).state_dict(), tmp_path / "a.pth")
        for other in WRAPPERS:
            model = toy.network()
            load_weights(other(model), tmp_path / "a.pth", strict=True)
            assert toy.digest(model) == toy.digest(source)
        with boresight.Run(tmp_path / str(number), console=False) as run:
            boresight.torch.save_state(run, {"model": wrap(source)})
        export(tmp_path / str(number), tmp_path / "plain.pth")
        assert list(torch.load(tmp_path / "plain.pth")) == list(source.state_dict())
    assert unwrap(WRAPPERS[2](source)) is source


def test_every_skipped_key_is_reported(tmp_path):
    model = nn.ModuleDict({"submodule": nn.Linear(2, 2), "head": nn.Linear(2, 3)})
    before = toy.digest(model)
    saved = {
        "submodule.weight": torch.ones(2, 2),
        "head.bias": torch.ones(80),
        "old": torch.ones(1),
    }
    torch.save({f"module.{key}": tensor for key, tensor in saved.items()}, tmp_path / "a.pth")
    with pytest.raises(InvalidInput, match=r"head.bias: \[80\] in the file, \[3\] in the model"):
        load_weights(model, tmp_path / "a.pth")
    with pytest.raises(InvalidInput, match="not in the file"):
        load_weights(model, tmp_path / "a.pth", skip_mismatched=True, strict=True)
    with pytest.raises(InvalidInput, match="no tensor fits"):
        load_weights(toy.network(), tmp_path / "a.pth", skip_mismatched=True)
    assert toy.digest(model) == before

    with pytest.warns(UserWarning, match="were not loaded") as caught:
        report = load_weights(model, tmp_path / "a.pth", skip_mismatched=True)
    skipped = [["submodule.bias", "head.weight"], ["module.old"], ["head.bias"]]
    assert report == boresight.torch.LoadReport(["submodule.weight"], *skipped)
    assert all(key in str(caught[0].message) for keys in skipped for key in keys)
    assert model.submodule.weight.sum() == 4


def read_everything(path):
    for tensor in inspect_checkpoint(path).tensors.values():
        if np.prod(tensor.shape, dtype=float) < 1e6:
            tensor.torch()


def repack(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))


@pytest.mark.heavy
def test_mutated_files_load_or_give_an_error_that_names_them(tmp_path):
    content = {"model": nn.BatchNorm1d(2).state_dict(), "n": np.arange(3), "s": np.float32(1)}
    torch.save(content, tmp_path / "zip")
    torch.save(content, tmp_path / "legacy", **FORMATS["legacy"])
    chance, file, refused = random.Random(0), tmp_path / "mutant.pth", 0

    def mutate(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 2)):
            data[chance.randrange(len(data))] = chance.choice([chance.randrange(256), *b"(]})tRbh"])
        return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)

    for trial in range(1500):
        if trial % 3:
            file.write_bytes(mutate((tmp_path / ["zip", "legacy"][trial % 3 - 1]).read_bytes()))
        else:
            repack(tmp_path / "zip", file, lambda n, d: mutate(d) if n.endswith("pkl") else d)
        try:
            read_everything(file)
        except InvalidInput as error:
            assert "mutant.pth" in str(error)
            refused += 1
    assert 500 < refused < 1500


def test_damage_that_pytorch_misses_or_that_would_exhaust_memory_is_refused(tmp_path):
    sound, bad = tmp_path / "a.pth", tmp_path / "bad.pth"
    torch.save({"w": torch.full((64,), 7, dtype=torch.uint8)}, sound)
    doubled = [0]
    for _ in range(60):
        doubled = [doubled, doubled]

    def with_pickle(change):
        repack(sound, bad, lambda name, data: change(data) if name.endswith("pkl") else data)
        return bad.read_bytes()

    for content, words in [
        (sound.read_bytes().replace(b"\7" * 64, b"\6" + b"\7" * 63), "Bad CRC"),
        (with_pickle(lambda data: data.replace(b"K@\x85", b"KA\x85")), "beyond the storage"),
        (with_pickle(lambda data: pickle.dumps(doubled, 2)), "expands"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"", "cannot be read"),
    ]:
        bad.write_bytes(content)
        with pytest.raises(InvalidInput, match=words):
            read_everything(bad)


def test_carrying_on_restores_the_optimizer_the_epoch_and_the_loss(tmp_path):
    def step(model, optimizer):
        optimizer.zero_grad()
        model.eval()(torch.ones(2, 6)).sum().backward()
        optimizer.step()

    theirs, ours = toy.network(), toy.network()
    optimizers = [torch.optim.AdamW(model.parameters(), 0.01) for model in (theirs, ours)]
    step(theirs, optimizers[0])
    content = {
        "epoch": 2,
        "loss": torch.tensor(0.5),
        "optimizer_state_dict": optimizers[0].state_dict(),
    }
    torch.save(
        content | {"model_state_dict": nn.DataParallel(theirs).state_dict()}, tmp_path / "a.pth"
    )
    found = carry_on(tmp_path / "a.pth", ours, optimizers[1], epoch_is_index=False)
    assert found == boresight.torch.CarriedOn(2, None, 0.5, ["model", "optimizer"])
    step(theirs, optimizers[0])
    step(ours, optimizers[1])
    assert toy.digest(ours) == toy.digest(theirs)

    job = toy.train(tmp_path / "run", start_from=tmp_path / "a.pth")
    assert [row["step"] for row in toy.history(tmp_path / "run", "train")] == [7, 8, 9]
    assert job.optimizer.state_dict()["state"][0]["step"] == 1 + 3
    assert "from epoch 2 with loss 0.5" in job.run.inexact[0]
    assert toy.train(tmp_path / "run", start_from=tmp_path / "a.pth").seen == []


def test_our_own_checkpoints_are_listed_alike(tmp_path):
    toy.train(tmp_path, values={"arch": "toy"})
    listing = inspect_checkpoint(tmp_path, "final")
    assert [listing.values[key] for key in ("arch", "epoch", "ema/_updates")] == ["toy", 3, 9]
    assert listing.tensors["model/0.weight"].shape == (37, 6)
    assert listing.tensors["optimizer/state/0/exp_avg"].dtype == "float32"
