"""Batches depend on the seed, the epoch and the position, and on changes to the augmentation."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from image_dataset import painted
from support import ROOT

import boresight

EVERYTHING = {"size": 48, "mosaic": 0.8, "mixup": 0.3, "rotation": 10, "shapes": "segm"}


@pytest.fixture
def path(tmp_path):
    return painted.write(tmp_path, "polygon")


def contents(loader):
    return [
        (image_id, *(np.asarray(part).tobytes() for part in (image, *target.values())))
        for batch in loader
        for image_id, image, target in zip(*batch, strict=True)
    ]


def epoch_of(images, epoch, start=0, **options):
    loader = boresight.Loader(images, 2, **options)
    loader.set_epoch(epoch, start)
    return contents(loader)


def test_threads_ranks_and_a_late_start_change_nothing(path):
    images = boresight.ImageDataset(path, **EVERYTHING)
    whole = epoch_of(images, 2, threads=1)
    assert epoch_of(images, 2, threads=3) == whole
    assert epoch_of(images, 2, start=4) == whole[8:]
    assert epoch_of(images, 2, rank=1, world_size=3) == whole[1::3]
    assert not set(epoch_of(images, 3)) & set(whole)
    assert not set(epoch_of(images, 2, seed=1)) & set(whole)


def test_a_change_applies_from_its_epoch_and_an_assignment_at_once(path):
    def made(**options):
        return boresight.ImageDataset(path, **EVERYTHING | options)

    images = made()
    loader = boresight.Loader(images, 2)
    images.change(from_epoch=2, mosaic=0)
    images.change(from_epoch=1, hue=0.4)
    assert contents(loader) == epoch_of(made(), 0)
    assert contents(loader) == epoch_of(made(hue=0.4), 1) != epoch_of(made(), 1)
    assert contents(loader) == epoch_of(made(hue=0.4, mosaic=0), 2)
    assert images.mosaic == 0
    for twin in (pickle.loads(pickle.dumps(images)), copy.deepcopy(images), copy.copy(images)):
        assert epoch_of(twin, 2) == epoch_of(images, 2)
        twin.scale = 0
    images.mosaic = 0.3
    with pytest.raises(boresight.InvalidInput, match="mixup is 2"):
        images.mixup = 2
    assert contents(loader) == epoch_of(made(hue=0.4, mosaic=0.3), 3)


@pytest.mark.parametrize("start", [None, "fork", pytest.param("spawn", marks=pytest.mark.heavy)])
def test_pytorchs_loader_gives_the_same_batches_even_from_persistent_workers(path, start):
    from torch.utils.data import DataLoader

    images = boresight.ImageDataset(path, **EVERYTHING)
    workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": start}
    options = {"sampler": boresight.RandomSampler(images), **(workers if start else {})}
    loader = DataLoader(images, 2, collate_fn=images.collate, **options)
    images.change(from_epoch=1, mosaic=0)
    for epoch in range(3):
        assert contents(loader) == epoch_of(images, epoch)
        images.rotation += 20


def test_a_plain_index_needs_to_be_told_the_epoch(path):
    images = boresight.ImageDataset(path, size=48, mosaic=1, scale=0.9, min_visible=0)
    images.change(from_epoch=1, mosaic=0)
    with pytest.warns(UserWarning, match="not told the epoch"):
        assert max(len(images[0][2]["labels"]) for _ in range(60)) > 1
    images.set_epoch(1)
    assert max(len(images[0][2]["labels"]) for _ in range(60)) == 1


def test_a_resumed_fit_has_what_a_hook_assigned_before_it_stopped(path, tmp_path):
    import boresight.torch
    import torch

    def train(folder, stop_at=None):
        images, seen = boresight.ImageDataset(path, **EVERYTHING), []
        images.change(from_epoch=2, mosaic=0.5)

        def step(model, batch):
            if len(seen) == stop_at:
                raise ZeroDivisionError
            seen.append(contents([batch]))
            return model(batch[1].mean().view(1)).sum()

        def hook(event):
            if event.kind == "epoch_begin" and len(seen) == 3 and not resumed:
                images.rotation = 90

        resumed, model = folder.exists(), torch.nn.Linear(1, 1)
        run = boresight.Run(folder, epochs=3, save=boresight.Every(steps=1), hooks=[hook])
        loader = boresight.Loader(images, 4, tensors=True)
        boresight.torch.fit(run, model, torch.optim.SGD(model.parameters(), 1e-6), loader, step)
        return seen

    whole = train(tmp_path / "whole")
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "cut", stop_at=5)
    rest = train(tmp_path / "cut")
    assert 4 <= len(rest) <= 5 and rest == whole[-len(rest) :]


def test_a_damaged_picture_is_named_once_and_spoils_no_mosaic(path):
    (path.parent / "4.png").write_bytes((path.parent / "4.png").read_bytes()[:60])
    images = boresight.ImageDataset(path, **EVERYTHING)
    with pytest.raises(boresight.InvalidInput, match=r"4\.png"):
        epoch_of(images, 0)
    loader = boresight.Loader(images, 2, skip_damaged=True)
    with pytest.warns(UserWarning, match="Skipped the image 104"):
        assert len(contents(loader)) == 12
    assert {name for name, _ in loader.skipped} == {104}


@pytest.mark.heavy
def test_the_example_trains_and_writes_its_report(tmp_path, monkeypatch):
    import torch
    from support import cli
    from torchvision.models import detection

    for split in ("train", "val"):
        painted.write(tmp_path / "coco" / split).rename(
            tmp_path / "coco" / split / "_annotations.coco.json"
        )
    cli("convert", tmp_path / "coco", tmp_path / "yolo", "--to", "yolo")
    # Random weights lie where torchvision keeps its download.
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    name = detection.FasterRCNN_MobileNet_V3_Large_FPN_Weights.COCO_V1.url.rsplit("/", 1)[1]
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    model = detection.fasterrcnn_mobilenet_v3_large_fpn(weights_backbone=None)
    torch.save(model.state_dict(), tmp_path / "hub/checkpoints" / name)

    options = [tmp_path / "yolo", "--out", tmp_path / "run", "--epochs", "1", "--size", "64"]
    printed = subprocess.check_output([sys.executable, ROOT / "examples/finetune.py", *options])
    assert b"AP" in printed and "paint11" in (tmp_path / "run/report.html").read_text()
