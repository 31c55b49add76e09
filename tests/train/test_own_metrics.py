"""Users' own metrics, predictions and label maps."""

import io
import math
from types import SimpleNamespace

import boresight.torch
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from train import toy
from train.ranks import values_on

import boresight
from boresight import Mean, PerSample

DICE = np.random.default_rng(0).random((7, 2))
DICE[3, 1] = np.nan


def reported(folder, scores, world=None):
    with boresight.Run(folder, communicator=world) as run:
        run.step()
        run.report(scores)
    (row,) = toy.history(folder, "eval")
    values = {key[5:]: value for key, value in row.items() if key.startswith("eval/")}
    return values, [row["text"] for row in toy.history(folder, "warning")]


def test_shares_merge_to_the_whole_and_plain_numbers_that_differ_are_reported(tmp_path):
    def work(world):
        # Padded, as a training sampler is, and with nothing for the last rank.
        ids = [[0, 1, 2, 3], [6, 5, 4, 0], []][world.rank] if world.size > 1 else list(range(7))
        own = [[0.9, 0.9], [0.3, 0.3, 0.6], []][world.rank] if world.size > 1 else [0.6]
        shares = {
            "dice": PerSample(torch.tensor(ids), DICE[ids], classes=["liver", "spleen"]),
            "acc": Mean(np.mean(own) if own else math.nan, len(own)),
            "iou": PerSample([f"case{n}" for n in ids], [torch.tensor(DICE[n, 0]) for n in ids]),
        }
        plain = {"dice": [0.9, 0.3, 0.3][world.rank], "same": 1}
        folder = tmp_path / str(world.size)
        return reported(folder / "a", shares, world), reported(folder / "b", plain, world)

    (alone, _), _ = work(boresight.Communicator())
    (merged, warnings), (first, complaints) = values_on(3, work)[0]
    means = np.nanmean(DICE, 0)
    expected = {"dice": means.mean(), "dice/liver": means[0], "dice/spleen": means[1], "acc": 0.6}
    assert merged == pytest.approx(expected | {"iou": means[0]})
    assert (merged | {"acc": 0}, warnings) == (alone | {"acc": 0}, [])  # The same bits.
    assert first == {"dice": 0.9, "same": 1}
    assert len(complaints) == 1 and "0.9 on rank 0 but 0.3 on rank 1" in complaints[0]


def test_doubtful_samples_are_reported_and_bad_shares_refused(tmp_path):
    values, warnings = reported(tmp_path, {"dice": PerSample([1, 1, 2], [0.5, 0.9, math.nan])})
    assert values == {"dice": 0.5}
    assert "different values for the sample 1" in warnings[0]
    assert "NaN for 1 of 2 samples" in warnings[1]
    with boresight.Run(tmp_path) as run:
        for share, words in [
            (PerSample([1], [0.5, 0.5]), "for 1 ids"),
            (PerSample([None], [0.5]), "numbers or text"),
            (Mean(0.5, -1), "the weight -1"),
            (Mean([0.5, 0.5], [1, 2, 3]), "2 values, 3 weights"),
            (Mean([0.5, 0.5], 1, classes=["a"]), "2 classes"),
            (np.ones((2, 2)), r"shape \[2, 2\]"),
        ]:
            with pytest.raises(boresight.InvalidInput, match=words):
                run.report({"dice": share})


def test_arrays_are_logged_by_class(tmp_path, capsys):
    scores = {"iou": torch.tensor([0.25, math.nan, 0.75]), "val": {"acc": Mean([1, 0], [1, 0])}}
    assert reported(tmp_path / "a", scores)[0] == {
        **{"iou": 0.5, "iou/0": 0.25, "iou/1": None, "iou/2": 0.75},
        **{"val/acc": 1, "val/acc/0": 1, "val/acc/1": None},
    }
    assert "iou 0.5  val/acc 1  best" in capsys.readouterr().err
    with boresight.Run(tmp_path / "b") as run:
        run.step({"dice": np.array([0.25, 0.5])})
    assert toy.history(tmp_path / "b", "train")[0]["train/dice/1"] == 0.5


def per_class(model, features):
    rows = [one for one in toy.predict(model, (features, range(len(features))))]
    boxes = [torch.cat([one["boxes_xyxy"], one["scores"][None]], 1) for one in rows]
    return [[np.zeros((0, 5)), one.numpy()] for one in boxes]


def as_detections(model, batch):
    found = boresight.Detections()
    for image in toy.predict(model, (batch["x"], batch["image_id"])):
        found.add(**image)
    return found


FORMS = {
    "Detections": as_detections,
    "a list of them": lambda model, batch: [as_detections(model, batch)],
    "per class": lambda model, batch: per_class(model, batch["x"]),
    "cascade": lambda model, batch: [
        [[np.zeros((0, 5))] * 2, last] for last in per_class(model, batch["x"])
    ],
    "stages by name": lambda model, batch: [
        {"first": [np.zeros((0, 5))] * 2, "ensemble": last} for last in per_class(model, batch["x"])
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_predict_may_return_detections_or_mmdetections_layouts(form):
    model = toy.network()
    data = [{"x": torch.arange(6.0).mul(n + 1).sin(), "image_id": n} for n in range(21)]
    expected = toy.evaluation()(model)
    assert expected["AP"] > 0
    for predict, evaluators in [
        (FORMS[form], boresight.Evaluator(toy.ground_truth())),
        (lambda *both: {"a": FORMS[form](*both)}, {"a": boresight.Evaluator(toy.ground_truth())}),
    ]:
        evaluation = boresight.torch.Evaluation(
            DataLoader(data, 4), predict, evaluators, category_ids=[7, 1]
        )
        scores = evaluation(model)
        assert (scores["a"] if isinstance(scores, dict) else scores).metrics == expected.metrics


def test_mmdetections_layouts_take_ids_from_data_samples_or_say_what_is_missing():
    class Data(list):
        cat_ids = (7, 1)

    def collate(samples):
        features, ids = zip(*samples, strict=True)
        return torch.stack(features), [SimpleNamespace(img_id=one) for one in ids]

    def scores(collate):
        data = Data((torch.arange(6.0).mul(n + 1).sin(), n) for n in range(21))
        return boresight.torch.Evaluation(
            DataLoader(data, 4, collate_fn=collate),
            lambda model, batch: per_class(model, batch[0]),
            boresight.Evaluator(toy.ground_truth()),
        )(model)

    model = toy.network()
    assert scores(collate).metrics == toy.evaluation()(model).metrics
    with pytest.raises(boresight.InvalidInput, match=r"no image ids.*from_mmdet"):
        scores(None)


def test_label_maps_are_logged_in_colour(tmp_path):
    seen = {}

    def keep(event):
        seen[event.image.tag] = np.asarray(Image.open(io.BytesIO(event.image.png)))[0].astype(int)

    labels = torch.tensor([[0, 1, 2, 1, 255]] * 2)
    grey = np.full((2, 5), 100, np.uint8)
    with boresight.Run(tmp_path) as run:
        run.add_hook(keep, on="image")
        run.log_image("alone", labels)
        run.log_image("scan", grey, label_maps={"truth": labels[None], "none": labels * 0})
        run.log_image("one", grey, label_maps=labels.numpy().astype(np.float32))
        for bad in (labels.T, labels / 3):
            with pytest.raises(boresight.InvalidInput, match="a whole number for each"):
                run.log_image("bad", grey, label_maps=bad)
    colours, over = seen["alone/original"], seen["scan/truth"]
    assert not colours[0].any() and colours[1:4].max(1).tolist() == [255] * 3
    assert colours[1].tolist() == colours[3].tolist() != colours[2].tolist()
    assert (over[[0, 4]] == 100).all() and (seen["scan/none"] == seen["scan/original"]).all()
    assert np.abs(over[1:4] - (colours[1:4] + 100) / 2).max() <= 0.5
    assert (seen["one/labels"] == over).all() and "bad/original" not in seen
