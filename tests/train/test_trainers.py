"""The Lightning callback and the MMEngine hook, in the real trainers."""

import importlib
import subprocess
import sys
import uuid
import warnings
from types import SimpleNamespace

import boresight.torch
import pytest
import torch
from torch.utils.data import DataLoader
from train import toy
from train.ranks import values_on

import boresight

pytestmark = pytest.mark.heavy

VALIDATION = [(torch.arange(6.0).mul(image + 1).sin(), image) for image in range(21)]


def loss_of(network, features):
    return (network(features) - features[:, :5] / 5).square().mean()


def steps_of(folder, kind):
    return [row["step"] for row in toy.history(folder, kind)]


@pytest.fixture
def lightning_job():
    import lightning
    from boresight.lightning import RunCallback
    from lightning.pytorch.callbacks import ModelCheckpoint

    class Module(lightning.LightningModule):
        def __init__(self, fail_at):
            super().__init__()
            self.network, self.fail_at = toy.network(), fail_at

        def training_step(self, batch, index):
            if self.global_step == self.fail_at:
                raise KeyError
            return loss_of(self.network, batch[0])

        def validation_step(self, batch, index):
            return toy.predict(self.network, batch)

        test_step = validation_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def job(folder, fail_at=None, resume=None, trainer=(), **options):
        torch.manual_seed(0)
        evaluator = boresight.Evaluator(toy.ground_truth())
        best = ModelCheckpoint(folder / "theirs", "best", monitor="eval/AP", mode="max")
        callbacks = [RunCallback(folder, evaluator, log_every=1, **options), best]
        callbacks.append(ModelCheckpoint(folder / "theirs", "{epoch}", save_top_k=-1))
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(max_epochs=3, callbacks=callbacks, **quiet, **dict(trainer))
        module = Module(fail_at)
        trainer.fit(
            module, DataLoader(toy.Noisy(12), 4), DataLoader(VALIDATION, 4), ckpt_path=resume
        )
        return trainer, module, best

    return job


def check_best_score(folder, checkpoint, prefix):
    model = torch.nn.ModuleDict({prefix: toy.network()})
    boresight.torch.load_weights(model, checkpoint, strict=True)
    logged = max(row["eval/AP"] for row in toy.history(folder, "eval"))
    assert toy.evaluation()(model[prefix])["AP"] == logged > 0


def test_lightning_logs_scores_resumes_and_tests(tmp_path, lightning_job):
    with pytest.raises(KeyError):
        lightning_job(tmp_path, fail_at=5)
    trainer, module, best = lightning_job(tmp_path, resume=tmp_path / "theirs/epoch=0.ckpt")
    (tested,) = trainer.test(module, DataLoader(VALIDATION, 4), ckpt_path=best.best_model_path)
    assert steps_of(tmp_path, "train") == list(range(1, 10))
    assert [(r["step"], r["epoch"]) for r in toy.history(tmp_path, "eval")] == [
        (3, 1),
        (6, 2),
        (9, 3),
    ]
    assert toy.history(tmp_path, "test")[0]["test/AP"] == pytest.approx(tested["test/AP"])
    check_best_score(tmp_path, best.best_model_path, "network")

    optimizer = torch.optim.SGD(module.parameters(), 1)
    found = boresight.torch.carry_on(tmp_path / "theirs/epoch=1.ckpt", module, optimizer)
    assert (found.epoch, found.step, optimizer.param_groups[0]["lr"]) == (2, 6, 0.1)


def test_lightning_stops_when_a_hook_asks(tmp_path, lightning_job):
    trainer, _, _ = lightning_job(
        tmp_path, hooks=[lambda e: boresight.Due(stop=e.kind == "scores")]
    )
    assert trainer.global_step == 3


def test_lightning_on_two_ranks_counts_padded_images_once(tmp_path, lightning_job):
    from lightning.pytorch.plugins.environments import LightningEnvironment

    def work(world):
        environment = LightningEnvironment()
        environment.set_global_rank(world.rank)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LOCAL_RANK", str(world.rank))
            options = {
                "devices": 2,
                "accelerator": "cpu",
                "strategy": "ddp",
                "plugins": [environment],
            }
            return lightning_job(tmp_path, trainer=options)[2].best_model_path

    check_best_score(tmp_path, values_on(2, work)[0], "network")


QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def counting_module(package):
    class Module(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = toy.network()

        def training_step(self, batch, index):
            return loss_of(self.model, batch[0])

        def validation_step(self, batch, index):
            pass

        test_step = validation_step

        def on_validation_epoch_end(self):
            self.log_dict({name: self.current_epoch for name in ("val_acc", "Loss/val", "dice")})

        def on_test_epoch_end(self):
            self.log("test/acc", 7)

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), 0.1, momentum=0.9)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 2)]

    return Module()


@pytest.mark.parametrize("name", ["lightning.pytorch", "pytorch_lightning"])
def test_what_a_module_logs_at_an_epochs_end_belongs_to_that_epoch(tmp_path, name):
    from boresight.lightning import RunCallback

    package = importlib.import_module(name)
    callback = RunCallback(tmp_path, best="dice")
    trainer = package.Trainer(max_epochs=3, callbacks=callback, enable_checkpointing=False, **QUIET)
    module, validation = counting_module(package), DataLoader(VALIDATION, 21)
    trainer.fit(module, DataLoader(toy.Noisy(12), 4), validation)
    trainer.test(module, validation, verbose=False)
    for metric in ("val_acc", "Loss/val", "dice"):
        assert [row[f"eval/{metric}"] for row in toy.history(tmp_path, "eval")] == [0, 1, 2]
    (tested,) = toy.history(tmp_path, "test")
    assert tested["test/test/acc"] == 7 and "test/val_acc" not in tested


def test_the_callback_needs_only_pytorch_lightning_and_may_be_imported_first():
    code = """
import sys
sys.modules["lightning"] = None
from boresight.lightning import RunCallback
import pytorch_lightning
assert isinstance(RunCallback("unused"), pytorch_lightning.Callback)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_lightnings_files_give_the_finished_epochs_whenever_they_were_saved(tmp_path):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    def saver(name, **when):
        return ModelCheckpoint(tmp_path / name, "{step}", save_top_k=-1, **when)

    savers = [saver("steps", every_n_train_steps=1), saver("epochs", save_on_train_epoch_end=True)]
    savers.append(saver("validated", every_n_epochs=2, save_on_train_epoch_end=False))
    trainer = lightning.Trainer(max_epochs=3, callbacks=savers, **QUIET)
    module = counting_module(lightning)
    trainer.fit(module, DataLoader(toy.Noisy(12), 4), DataLoader(VALIDATION, 21))
    trainer.save_checkpoint(tmp_path / "end/step=9.ckpt")
    files = list(tmp_path.glob("*/*.ckpt"))
    assert len(files) == 9 + 3 + 1 + 1
    for file in [*files, tmp_path / "steps"]:
        model = toy.network()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
        with warnings.catch_warnings(action="error"):
            found = boresight.torch.carry_on(file, model, optimizer, scheduler)
        step = int(file.stem.removeprefix("step=")) if file.is_file() else 9
        assert (found.epoch, found.step, len(found.restored)) == (step // 3, step, 3), file
    assert toy.digest(model) == toy.digest(module.model)


def mmengine_runner(folder, train_cfg, fail_in_validation=None, **options):
    import boresight.mmengine  # Registers the hook.
    from mmengine.evaluator import BaseMetric
    from mmengine.model import BaseModel
    from mmengine.runner import Runner
    from mmengine.structures import BaseDataElement, InstanceData

    class Model(BaseModel):
        def __init__(self):
            super().__init__()
            self.network = toy.network()

        def forward(self, features, ids, mode):
            if mode == "loss":
                return {"loss": loss_of(self.network, features)}
            if runner.iter == fail_in_validation:
                raise KeyError
            return [
                BaseDataElement(
                    metainfo={"img_id": one.image_id},
                    pred_instances=InstanceData(
                        bboxes=one.boxes_xyxy, scores=one.scores, labels=torch.tensor([0])
                    ),
                )
                for one in (
                    SimpleNamespace(**p) for p in toy.predict(self.network, (features, ids))
                )
            ]

    class Count(BaseMetric):
        default_prefix = "their"

        def process(self, batch, samples):
            self.results += [1] * len(samples)

        def compute_metrics(self, results):
            return {"count": len(results)}

    torch.manual_seed(0)
    evaluator = boresight.Evaluator(toy.ground_truth())
    hook = boresight.mmengine.BoresightHook(evaluator, category_ids=[1], log_every=1)
    saving = {"type": "CheckpointHook", "interval": 1 if train_cfg["by_epoch"] else 3}
    saving |= {"by_epoch": train_cfg["by_epoch"], "save_best": "AP", "rule": "greater"}
    runner = Runner(
        Model(),
        str(folder),
        DataLoader(toy.Noisy(12), 4),
        DataLoader(VALIDATION, 4),
        train_cfg=train_cfg,
        val_cfg={},
        val_evaluator=[Count()],
        optim_wrapper={"optimizer": {"type": "SGD", "lr": 0.1}},
        default_hooks={"checkpoint": saving},
        custom_hooks=[hook],
        log_level="ERROR",
        # Unnamed runners that start in the same second share their state, best score included.
        experiment_name=uuid.uuid4().hex,
        randomness={"seed": 0},
        **options,
    )
    return runner, hook


@pytest.mark.parametrize(
    "loop",
    [{"by_epoch": True, "max_epochs": 3}, {"by_epoch": False, "max_iters": 9, "val_interval": 3}],
)
def test_mmengine_logs_scores_and_repeats_a_lost_validation(tmp_path, loop, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # For MMEngine's own resume.
    with pytest.raises(KeyError):
        mmengine_runner(tmp_path, loop, fail_in_validation=6)[0].train()
    mmengine_runner(tmp_path, loop, resume=True)[0].train()
    folder = tmp_path / "boresight"
    assert (steps_of(folder, "train"), steps_of(folder, "eval")) == (list(range(1, 10)), [3, 6, 9])
    assert toy.history(folder, "eval")[0]["eval/their/count"] == 21
    check_best_score(folder, max(tmp_path.glob("best_AP_*.pth")), "network")


def test_mmengines_files_give_their_schedulers_and_counts(tmp_path):
    from mmengine.optim import LinearLR, MultiStepLR

    chain = [{"type": "LinearLR", "end": 2}, {"type": "MultiStepLR", "milestones": [3]}]
    runner, _ = mmengine_runner(
        tmp_path, {"by_epoch": True, "max_epochs": 2}, param_scheduler=chain
    )
    runner.train()
    model = toy.network()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    schedulers = [LinearLR(optimizer, end=2), MultiStepLR(optimizer, [3])]
    with warnings.catch_warnings(action="error"):
        found = boresight.torch.carry_on(tmp_path, model, optimizer, schedulers)
    assert found == boresight.torch.CarriedOn(2, 6, None, ["model", "optimizer", "scheduler"])
    assert schedulers[1].state_dict() == runner.param_schedulers[1].state_dict()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    plain = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    with pytest.warns(UserWarning, match="takes only its count"):
        boresight.torch.carry_on(tmp_path, model, optimizer, plain)
    assert plain.last_epoch == 2


def test_both_adapters_take_mmdetections_per_class_lists(tmp_path):
    import lightning
    from boresight.lightning import RunCallback
    from boresight.mmengine import BoresightHook
    from train.test_own_metrics import per_class

    module = counting_module(lightning).eval()
    module.validation_step = lambda batch, batch_idx: per_class(module.model, batch["x"])
    loader = DataLoader([{"x": x, "img_id": image} for x, image in VALIDATION], 4)
    expected = toy.evaluation()(module.model)["AP"]
    callback = RunCallback(tmp_path, boresight.Evaluator(toy.ground_truth()), category_ids=[7, 1])
    trainer = lightning.Trainer(callbacks=callback, enable_checkpointing=False, **QUIET)
    assert trainer.validate(module, loader, verbose=False)[0]["eval/AP"] == pytest.approx(expected)

    hook = BoresightHook(boresight.Evaluator(toy.ground_truth()), category_ids=[7, 1])
    runner, metrics = SimpleNamespace(model=module.eval(), val_dataloader=loader), {}
    hook.before_val_epoch(runner)
    for number, batch in enumerate(loader):
        with torch.no_grad():
            stages = [[[], last] for last in per_class(module.model, batch["x"])]
        hook.after_val_iter(runner, number, batch, stages)
    hook.after_val_epoch(runner, metrics)
    assert metrics["AP"] == expected > 0
