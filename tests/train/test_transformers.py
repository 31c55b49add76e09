"""RunCallback and DetectionMetrics in the real Hugging Face Trainer."""

import contextlib
import io
import os
import signal
import weakref

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from train import toy
from train.ranks import die, launch

import boresight
from boresight.scenes import scene

pytestmark = pytest.mark.heavy
IDS = [10, 20, 30]  # The categories of the labels 0, 1 and 2.


@pytest.fixture(autouse=True)
def libraries():
    global transformers, DetectionMetrics, RunCallback
    import transformers
    from boresight.transformers import DetectionMetrics, RunCallback
    from transformers import Trainer, YolosForObjectDetection  # noqa: F401  Before any fork.

    yield
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(True)


def detector():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": [32, 32], "patch_size": 16}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 1, "num_detection_tokens": 12}
    config = transformers.YolosConfig(num_labels=3, initializer_range=0.25, **sizes, **layers)
    model = transformers.YolosForObjectDetection(config)
    model.vit.embeddings.detection_tokens.data.normal_()  # Or all its boxes are alike.
    return model


def processor(**options):
    return transformers.YolosImageProcessor(**options or {"size": {"height": 32, "width": 32}})


def samples(count=7, prepare=None):
    """Images of several sizes and numbers of objects, and their ground truth."""
    truth, prepare, made = boresight.GroundTruth(IDS), prepare or processor(), []
    for index in range(count):
        width, height = 96 + 16 * (index % 3), 64
        pixels, boxes, classes = scene(index, width=width, height=height, sizes=(0.5, 0.9))
        ids = [IDS[n % 3] for n in classes]
        truth.add(100 + index, boxes_xyxy=boxes, category_ids=ids, width=width, height=height)
        objects = [
            {"bbox": box.tolist(), "category_id": n % 3, "area": 1}
            for box, n in zip(truth[100 + index].boxes_xywh, classes, strict=True)
        ]
        one = prepare(
            pixels, {"image_id": 100 + index, "annotations": objects}, return_tensors="pt"
        )
        made.append({"pixel_values": one["pixel_values"][0], "labels": one["labels"][0]})
    return made, truth


def collate(batch):
    pixels = torch.stack([one["pixel_values"] for one in batch])
    return {"pixel_values": pixels, "labels": [one["labels"] for one in batch]}


def trainer_for(folder, metrics=None, callbacks=(), data=None, alone=False, kind=None, **arguments):
    defaults = {"num_train_epochs": 3, "per_device_train_batch_size": 2, "learning_rate": 1e-3}
    defaults |= {"per_device_eval_batch_size": 3, "batch_eval_metrics": metrics is not None}
    defaults |= {"use_cpu": True, "disable_tqdm": True, "report_to": "none", "save_strategy": "no"}
    data = data or samples()[0]
    return (kind or transformers.Trainer)(
        detector(),
        transformers.TrainingArguments(folder, remove_unused_columns=False, **defaults | arguments),
        data_collator=collate,
        train_dataset=data,
        eval_dataset=data,
        compute_metrics=metrics,
        preprocess_logits_for_metrics=None if alone or not metrics else metrics.add_batch,
        callbacks=list(callbacks),
    )


LOOSE = {"iou_thresholds": [0.1, 0.3]}  # An untrained model has some hits at these.


def reference_ap(model, folder):
    """pycocotools' AP of the model, which is run on one image at a time."""
    data, truth = samples()
    truth.save(folder / "gt.json")
    results = []
    for one, image in zip(data, truth.images, strict=True):
        with torch.no_grad():
            outputs = model.eval()(one["pixel_values"][None])
        size = [(image["height"], image["width"])]
        (found,) = processor().post_process_object_detection(outputs, 0, size)
        for score, label, (x, y, right, bottom) in zip(
            *(found[key].tolist() for key in ("scores", "labels", "boxes")), strict=True
        ):
            row = {"category_id": IDS[label], "bbox": [x, y, right - x, bottom - y], "score": score}
            results.append(row | {"image_id": image["id"]})
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(folder / "gt.json")
        reference = COCOeval(coco, coco.loadRes(results), "bbox")
        reference.params.iouThrs = np.array(LOOSE["iou_thresholds"])
        reference.evaluate()
        reference.accumulate()
    precision = reference.eval["precision"][..., 0, -1]
    ap = precision[precision > -1].mean()
    assert 0.01 < ap < 0.9
    return ap


@pytest.mark.parametrize(
    "has_truth, options",
    [(True, {}), (False, {}), (True, {"alone": True}), (False, {"batch_eval_metrics": False})],
)
def test_scores_are_pycocotools_though_the_last_batch_has_one_image(tmp_path, has_truth, options):
    samples()[1].save(tmp_path / "gt.json")
    truth = tmp_path / "gt.json" if has_truth else None
    metrics = DetectionMetrics(
        processor(), truth, category_ids=IDS, image_ids=[*range(100, 107)], **LOOSE
    )
    trainer = trainer_for(tmp_path, metrics, **options)
    logits, alive = [], []

    def watch(model, inputs, outputs):
        alive.append(sum(one() is not None for one in logits))
        logits.append(weakref.ref(outputs.logits.untyped_storage()))

    trainer.model.register_forward_hook(watch)
    scores = [trainer.evaluate()["eval_AP"] for _ in range(2)]
    assert max(alive) <= 1
    assert scores == pytest.approx([reference_ap(trainer.model, tmp_path)] * 2, abs=1e-9)


def test_what_would_give_wrong_scores_is_refused_or_reported(tmp_path):
    data, truth = samples()

    def evaluate(truth, category_ids=IDS, **options):
        metrics = DetectionMetrics(processor(), truth, category_ids=category_ids)
        trainer_for(tmp_path, metrics, **options).evaluate()

    with pytest.raises(boresight.InvalidInput, match="pass category_ids"):
        evaluate(truth, None)
    with pytest.raises(boresight.InvalidInput, match="add_batch"):
        evaluate(None, alone=True)
    with pytest.raises(boresight.InvalidInput, match="101 is not in the ground truth"):
        evaluate(truth.select(image_ids=[100]))
    padding = {"size": {"max_height": 32, "max_width": 32}, "pad_size": {"height": 32, "width": 32}}
    with pytest.warns(UserWarning, match="padded or cropped"):
        evaluate(truth, data=samples(prepare=transformers.DetrImageProcessor(**padding))[0])
    data[1]["labels"]["image_id"] = data[0]["labels"]["image_id"]
    with pytest.raises(boresight.InvalidInput, match="two images have the image_id 100"):
        evaluate(None, data=data)


def rows_of(folder, kind="train"):
    return toy.history(folder / "boresight", kind)


@pytest.mark.parametrize("accumulate", [1, 3])
def test_each_steps_loss_is_logged_at_any_logging_steps(tmp_path, accumulate):
    def train(name, **logging):
        callbacks = [RunCallback(log_every=1)]
        options = {"gradient_accumulation_steps": accumulate, **logging}
        trainer = trainer_for(tmp_path / name, callbacks=callbacks, **options)
        trainer.train()
        return trainer.state.log_history[:-1], rows_of(tmp_path / name)

    theirs, _ = train("each", logging_steps=1)
    for name, logging in {
        "rarely": {"logging_steps": 500},
        "third": {"logging_steps": 3},
        "epochs": {"logging_strategy": "epoch"},
    }.items():
        logged, ours = train(name, **logging)
        assert [row["step"] for row in ours] == [row["step"] for row in theirs]
        for mine, own in [("train/loss", "loss"), ("train/lr", "learning_rate")]:
            assert [row[mine] for row in ours] == pytest.approx([row[own] for row in theirs])
        joined = {
            row["step"]: row["train/trainer/loss"] for row in ours if "train/grad_norm" in row
        }
        assert joined == pytest.approx({row["step"]: row["loss"] for row in logged})
        assert [row["epoch"] for row in rows_of(tmp_path / name, "epoch")] == [1, 2, 3]


@pytest.mark.parametrize("size", [1, 2])
def test_a_killed_training_resumes_with_each_step_logged_once(tmp_path, size):
    def job(folder, kill_at=None, resume=None):
        def work(world):
            if size > 1:
                ranks = {"RANK": world.rank, "LOCAL_RANK": world.rank, "WORLD_SIZE": size}
                os.environ.update({k: str(n) for k, n in ranks.items()}, LOCAL_WORLD_SIZE="2")
                os.environ.update(MASTER_ADDR="127.0.0.1")

            def hook(event):
                if (event.kind, event.step, event.mode) == ("step_end", kill_at, "train"):
                    world.all_gather(b"")
                    die()

            truth = samples()[1] if resume else None
            metrics = DetectionMetrics(processor(), truth, category_ids=IDS, **LOOSE)
            options = {"eval_strategy": "epoch", "save_strategy": "steps", "save_steps": 3}
            options |= {"per_device_train_batch_size": 4 // size, "metric_for_best_model": "AP"}
            options |= {"ddp_backend": "gloo"} if size > 1 else {}
            callback = RunCallback(log_every=1, hooks=[hook])
            trainer = trainer_for(folder, metrics, [callback], **options)
            trainer.train(resume_from_checkpoint=resume)
            trainer.predict(trainer.eval_dataset)
            return trainer.model.state_dict()

        return launch(size, work)

    killed = job(tmp_path, kill_at=5)
    assert [one.status for one in killed] == [-signal.SIGKILL] * size, killed[0].stderr
    resumed = job(tmp_path, resume=True)
    assert [one.status for one in resumed] == [0] * size, resumed[0].stderr
    assert [row["step"] for row in rows_of(tmp_path)] == [1, 2, 3, 4, 5, 6]
    evaluations = rows_of(tmp_path, "eval")
    assert [(row["step"], row["epoch"]) for row in evaluations] == [(2, 1), (4, 2), (6, 3)]
    model = detector()
    model.load_state_dict(resumed[0].value)
    expected = pytest.approx(reference_ap(model, tmp_path), abs=1e-9)
    assert evaluations[-1]["eval/AP"] == rows_of(tmp_path, "test")[0]["test/AP"] == expected
    assert toy.warnings_of(tmp_path / "boresight") == ""


@pytest.mark.parametrize("compiled", [False, True])
def test_a_model_that_scales_its_own_loss_is_logged_as_the_trainer_does(tmp_path, compiled):
    class Classifier(torch.nn.Linear):
        def forward(self, features, labels, num_items_in_batch=None, **_):
            logits = super().forward(features)
            total = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
            return {"loss": total / num_items_in_batch}

    options = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "use_cpu": True}
    options |= {"torch_compile_backend": "eager"} if compiled else {}
    trainer = transformers.Trainer(
        Classifier(3, 2),
        transformers.TrainingArguments(tmp_path, logging_steps=1, save_strategy="no", **options),
        train_dataset=[{"features": torch.randn(3), "labels": n % 2} for n in range(7)],
        callbacks=[RunCallback(log_every=1)],
    )
    trainer.train()
    theirs = [row["loss"] for row in trainer.state.log_history[:-1]]
    assert [row["train/loss"] for row in rows_of(tmp_path)] == pytest.approx(theirs)
    assert len(theirs) == 6 and not trainer.model._forward_hooks


def test_a_loss_of_the_trainers_own_is_logged_where_the_model_has_none(tmp_path):
    class Own(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            return model(inputs["pixel_values"]).logits.square().mean()

    trainer = trainer_for(tmp_path, callbacks=[RunCallback(log_every=4)], kind=Own, logging_steps=4)
    trainer.train()
    theirs = [row["loss"] for row in trainer.state.log_history[:-1]]
    assert [row["train/loss"] for row in rows_of(tmp_path)] == pytest.approx(theirs)


def test_a_hook_stops_the_trainer_and_a_failed_one_frees_its_folder(tmp_path):
    def fail(event):
        raise KeyError

    callback = RunCallback()
    trainer = trainer_for(tmp_path, callbacks=[callback])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(trainer, "training_step", lambda *_: fail(None))
        trainer.train()
    stop = [lambda event: boresight.Due(stop=event.kind == "scores")]
    trainer = trainer_for(tmp_path, callbacks=[RunCallback(hooks=stop)], eval_strategy="epoch")
    trainer.train()
    assert trainer.state.global_step == 4 and callback.run is None


def test_of_several_validation_sets_one_picks_the_best(tmp_path):
    options = {"eval_strategy": "epoch", "num_train_epochs": 2, "metric_for_best_model": "b_loss"}
    trainer = trainer_for(tmp_path, callbacks=[RunCallback()], **options)
    trainer.eval_dataset = {"a": trainer.eval_dataset[:2], "b": trainer.eval_dataset[2:]}
    trainer.train()
    for name, kind in [("a_loss", "test"), ("b_loss", "eval")]:
        theirs = [row[f"eval_{name}"] for row in trainer.state.log_history if f"eval_{name}" in row]
        ours = [row[f"{kind}/{name}"] for row in rows_of(tmp_path, kind)]
        assert ours == theirs and len(ours) == 2
    assert toy.warnings_of(tmp_path / "boresight") == ""
