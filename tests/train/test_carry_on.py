"""Other trainers' files. test_trainers.py has those that Lightning and MMEngine write themselves;
these follow the saving code of trainers that are not packages."""

import argparse
import warnings

import pytest
import torch
from boresight.torch import carry_on, load_weights
from torch import nn
from torch.optim import SGD, lr_scheduler
from train import test_networks, toy

from boresight import InvalidInput


def make(steps=0):
    model = nn.Linear(2, 1)
    optimizer = SGD(model.parameters(), 0.1, momentum=0.9)
    scheduler = lr_scheduler.MultiStepLR(optimizer, [4])
    for _ in range(steps):
        model(torch.ones(1, 2)).sum().backward()
        optimizer.step()
        scheduler.step()
    return model, optimizer, scheduler


ARGS = argparse.Namespace(lr=0.1)
# After 3 epochs, or 30 iterations: the file's content, the scheduler's steps, and what is finished.
LAYOUTS = {
    "torchvision and DETR": (
        lambda m, o, s: {"model": m, "optimizer": o, "lr_scheduler": s, "epoch": 2, "args": ARGS},
        3,
        (3, None),
    ),
    "torchvision's segmentation": (
        lambda m, o, s: {"model": m, "optimizer": o, "lr_scheduler": s, "epoch": 2, "args": ARGS},
        30,
        (3, None),
    ),
    "PyTorch's ImageNet example": (
        lambda m, o, s: {"epoch": 3, "state_dict": m, "optimizer": o, "scheduler": s},
        3,
        (3, None),
    ),
    "a script that saves the index": (
        lambda m, o, s: {"epoch": 2, "state_dict": m, "optimizer": o, "scheduler": s},
        3,
        (3, None),
    ),
    "Detectron2": (
        lambda m, o, s: {
            "model": m,
            "trainer": {"iteration": 29, "hooks": {"LRScheduler": s}, "_trainer": {"optimizer": o}},
            "iteration": 29,
        },
        30,
        (None, 30),
    ),
    "maskrcnn-benchmark": (
        lambda m, o, s: {"model": m, "optimizer": o, "scheduler": s, "iteration": 30},
        30,
        (None, 30),
    ),
}


@pytest.mark.parametrize("tool", LAYOUTS)
def test_state_and_counts_are_found_where_each_tool_keeps_them(tmp_path, tool):
    layout, steps, counts = LAYOUTS[tool]
    theirs, ours = make(steps), make()
    torch.save(layout(*(one.state_dict() for one in theirs)), tmp_path / "a.pth")
    with warnings.catch_warnings(action="error"):
        found = carry_on(tmp_path / "a.pth", *ours)
    assert (found.epoch, found.step) == counts
    assert found.restored == ["model", "optimizer", "scheduler"]
    torch.testing.assert_close(ours[1].state_dict()["state"], theirs[1].state_dict()["state"])
    assert ours[2].state_dict() == theirs[2].state_dict()


def test_yolov5s_epoch_is_an_index_and_its_options_are_no_optimizer(tmp_path):
    model, optimizer, _ = make(3)
    content = {"best_fitness": 0.5, "model": model, "ema": None, "opt": {"epochs": 9}}
    torch.save(content | {"epoch": 2, "optimizer": optimizer.state_dict()}, tmp_path / "last.pt")
    assert carry_on(tmp_path / "last.pt", *make()[:2]).epoch == 3
    torch.save(content | {"epoch": -1, "optimizer": None}, tmp_path / "last.pt")
    with pytest.warns(UserWarning, match="no optimizer state was found"):
        found = carry_on(tmp_path / "last.pt", *make()[:2])
    assert (found.epoch, found.restored) == (None, ["model"])


def test_guesses_and_replaced_settings_are_reported(tmp_path):
    model, optimizer, scheduler = make(5)
    content = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
    file = tmp_path / "a.pth"
    torch.save({key: one.state_dict() for key, one in content.items()} | {"epoch": 2}, file)
    with pytest.warns(UserWarning, match="taken for the number of finished epochs"):
        assert carry_on(file, model).epoch == 2

    def carry(*targets):
        return carry_on(file, model, *targets, epoch_is_index=True)

    with pytest.warns(UserWarning, match=r"rate \[0.1\] has replaced your \[0.5\]"):
        assert carry(SGD(model.parameters(), 0.5)).epoch == 3
    with pytest.warns(UserWarning, match="milestones'] have replaced yours"):
        carry(optimizer, lr_scheduler.MultiStepLR(optimizer, [7]))
    with pytest.warns(UserWarning, match="takes only its count"):
        carry(optimizer, cosine := lr_scheduler.CosineAnnealingLR(optimizer, 9))
    assert (cosine.last_epoch, hasattr(cosine, "milestones")) == (5, False)
    with pytest.raises(InvalidInput, match="saved by SGD, and yours is AdamW"):
        carry(torch.optim.AdamW(model.parameters()))


def test_a_network_is_found_inside_a_larger_one(tmp_path):
    student, teacher, file = toy.network(), toy.network(), tmp_path / "a.ckpt"

    def save(**children):
        torch.save({"state_dict": nn.ModuleDict(children).state_dict()}, file)

    def loaded(**options):
        load_weights(model := toy.network(), file, strict=True, **options)
        return toy.digest(model)

    save(model=student)
    assert loaded() == toy.digest(student)
    save(net=student, criterion=nn.PReLU())
    with pytest.warns(UserWarning, match=r"criterion\.weight: not in the model"):
        assert loaded() == toy.digest(student)
    save(student=student, teacher=teacher)
    with pytest.raises(InvalidInput, match='as `part`: "student", "teacher"'):
        loaded()
    assert loaded(part="teacher") == loaded(part="state_dict/teacher") == toy.digest(teacher)


@pytest.mark.parametrize(
    "names",
    [
        "model_iter_10000.pth model_iter_900.pth model_iter_2000.pth model_best.pth log.txt",
        "iter_3000.pth iter_200_dice_0.85.pth unet_best_model.pth",
        "epoch=1-step=16.ckpt epoch=0-step=8.ckpt",
        "checkpoint0199.pth checkpoint0099.pth",
        "model_final.pth model_0004999.pth",
        "last.pt best.pt epoch10.pt",
        "resnet50.pth",
    ],
)
def test_a_folder_of_files_gives_its_newest(tmp_path, names):
    for number, name in enumerate(names.split()):
        torch.save({"weight": torch.tensor([float(number)])}, tmp_path / name)
    load_weights(model := nn.PReLU(), tmp_path)
    assert model.weight == 0


def test_a_folder_whose_names_do_not_tell_is_refused_unless_it_has_a_pointer(tmp_path):
    for number, name in enumerate(["resnet18.pth", "resnet50.pth", "best_AP_epoch_3.pth"]):
        torch.save({"weight": torch.tensor([float(number)])}, tmp_path / name)
    load_weights(model := nn.PReLU(), tmp_path, which="best")
    assert model.weight == 2
    (tmp_path / "best_AP_epoch_3.pth").unlink()
    with pytest.raises(InvalidInput, match=r"do not tell which is latest; .*resnet18\.pth"):
        load_weights(model, tmp_path)
    (tmp_path / "last_checkpoint").write_text("/elsewhere/resnet50.pth")
    load_weights(model, tmp_path)
    assert model.weight == 1


def test_fit_starts_every_part_from_a_file_that_has_it(tmp_path):
    whole = test_networks.co_train(tmp_path / "whole")
    source = next(tmp_path.glob("whole/checkpoints/*-step-4"))
    assert test_networks.co_train(tmp_path / "run", start_from=source).digest == whole.digest


def test_fit_counts_epochs_from_a_file_that_has_only_iterations(tmp_path):
    torch.save({"model": toy.network().state_dict(), "iteration": 5, "trainer": {}}, tmp_path / "a")
    toy.train(tmp_path / "run", start_from=tmp_path / "a")
    assert [row["step"] for row in toy.history(tmp_path / "run", "train")] == [7, 8, 9]
