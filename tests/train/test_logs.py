"""Each log, read back by its own tool."""

import io
import json
import os
import pty
import re
import subprocess
import sys
import traceback
import zlib

import numpy as np
import pytest
import torch
from PIL import Image
from train import toy
from train.ranks import die, launch, values_on

import boresight
from boresight import Due, Every

PICTURE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def logged_run(folder, die_after=None, **options):
    """Twelve steps. Every second is evaluated and has images, and every fifth is saved."""
    every = {"log_every": 1, "evaluate": Every(steps=2), "save": Every(steps=5)}
    with boresight.Run(folder, steps=12, visualdl=True, **every | options) as run:
        while not run.due.stop:
            run.begin_step()
            due = run.step({"loss": 1 / (run.progress.step + 1), "lr": 0.5}, samples=8)
            if due.evaluate:
                run.begin_evaluation(2)
                for _ in range(2):
                    run.log_image("scene", PICTURE, [[5, 15, 50, 35]], ["cat"], [0.9])
                    run.step()
                due = run.report({"AP": [0.1, 0.3, 0.2][run.progress.step // 2 % 3]})
            if due.save:
                run.save({name: {"w": np.full(2, run.progress.step)} for name in ("model", "ema")})
                run.wait()
            if run.progress.step == die_after:
                die()


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """Killed before any save, twice after the same one, and once more, with torn records too."""
    folder = tmp_path_factory.mktemp("resumed")
    for step in (1, 8, 7, 11):
        assert launch(1, lambda world, step=step: logged_run(folder, step))[0].status == -9
        for log in [
            folder / "history.jsonl",
            max(folder.glob("tensorboard/*")),
            *folder.glob("visualdl/*"),
        ]:
            with log.open("ab") as file:
                file.write(b'{"to')
    logged_run(folder)
    return folder


STEPS, EVALUATED = list(range(1, 13)), list(range(2, 13, 2))
TIMINGS = ["train/batch_time", "train/data_time", "train/images_per_second", "train/eta"]


def check_pictures(original, annotated):
    original, annotated = (np.array(Image.open(io.BytesIO(png))) for png in (original, annotated))
    assert (original == PICTURE).all()
    assert len(np.unique(annotated[20:30, 5], axis=0)) == 1  # The box's left side.
    assert (annotated[20:30, 20:40] == PICTURE[20:30, 20:40]).all()


def test_the_history_has_each_step_once_at_full_precision(resumed):
    rows = toy.history(resumed, "train")
    assert [(row["step"], row["train/loss"]) for row in rows] == [(n, 1 / n * 8 / 8) for n in STEPS]
    assert set(TIMINGS) < rows[0].keys()
    assert [row["step"] for row in toy.history(resumed, "eval")] == EVALUATED
    abandoned = map(json.loads, (resumed / "history.abandoned").read_text().splitlines())
    assert [row["step"] for row in abandoned if row["kind"] == "train"] == [1, 6, 7, 8, 6, 7, 11]


def test_tensorboard_shows_each_step_once(resumed):
    from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

    folder = str(resumed / "tensorboard")
    events = event_accumulator.EventAccumulator(folder, {"images": 0, "scalars": 0}).Reload()
    assert [(one.step, one.value) for one in events.Scalars("train/loss")] == [
        (step, np.float32(1 / step)) for step in STEPS
    ]
    assert set(TIMINGS) < set(events.Tags()["scalars"])
    for tag in ("scene/original", "scene/annotated/1"):
        assert [(one.step, one.width) for one in events.Images(tag)] == [(n, 60) for n in EVALUATED]
    check_pictures(
        *(events.Images(f"scene/{k}")[0].encoded_image_string for k in ("original", "annotated"))
    )
    served = plugin_event_accumulator.EventAccumulator(folder).Reload()
    assert [one.step for one in served.Tensors("eval/AP")] == EVALUATED


def test_a_tensorboard_that_stays_open_drops_the_replayed_steps(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    launch(1, lambda world: logged_run(tmp_path, 8))
    served = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert served.Tensors("train/loss")[-1].step == 8
    logged_run(tmp_path)
    assert [one.step for one in served.Reload().Tensors("train/loss")] == STEPS


@pytest.mark.heavy
def test_visualdl_shows_each_step_once_and_ten_images_to_a_tag(resumed, tmp_path):
    code = """if True:
        import json, sys, visualdl
        reader = visualdl.LogReader(sys.argv[1])
        (run,) = reader.runs()
        shown = lambda kind, tag: reader.data_manager.get_reservoir(kind).get_items(run, tag)
        print(json.dumps({
            tag: [(one.id, one.value if kind == "scalar" else one.image.encoded_image_string.hex())
                  for one in shown(kind, tag.replace("/", "%"))]
            for kind, tag in json.loads(sys.argv[2])}))
    """
    tags = [("scalar", tag) for tag in ("train/loss", "eval/AP", *TIMINGS)]
    tags += [("image", f"scene/{tag}") for tag in ("original/0", "original/1", "annotated/0")]
    # Its protobuf code predates the fast runtime, and it writes a config file into the home folder.
    environment = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python", "HOME": str(tmp_path)}
    command = [sys.executable, "-c", code, resumed, json.dumps(tags)]
    shown = json.loads(subprocess.check_output(command, env=os.environ | environment))
    assert shown["train/loss"] == [[step, np.float32(1 / step)] for step in STEPS]
    assert [step for step, _ in shown["eval/AP"]] == EVALUATED
    pages = [[step for step, _ in shown[f"scene/original/{page}"]] for page in (0, 1)]
    assert pages == [sorted(EVALUATED[:5] * 2), [12, 12]]
    check_pictures(*(bytes.fromhex(shown[f"scene/{k}/0"][0][1]) for k in ("original", "annotated")))


def wandb_records(file):
    """The records of an offline run: a 7-byte header, then LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, payload = file.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) in range(1, 7):
            at += left
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        assert zlib.crc32(data[at + 6 : at + 7 + length]).to_bytes(4, "little") == data[at : at + 4]
        payload, at = payload + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(payload)
            payload = b""


def wandb_items(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@pytest.mark.heavy
def test_wandb_gets_rows_images_config_and_artifacts(tmp_path):
    def work(world):
        os.environ.update(
            {f"WANDB_{name}_DIR": str(tmp_path) for name in ("CACHE", "DATA", "CONFIG")}
        )
        import wandb
        from boresight.wandb import WandbSink

        def stop(event):
            if event.step == 7:
                raise KeyError

        def options():
            return {"config": {"depth": 3}, "sinks": [WandbSink(project="shapes", tags=["a"])]}

        with pytest.raises(KeyError):
            logged_run(tmp_path / "run", hooks=[stop], **options())
        (tmp_path / "run/wandb").rename(tmp_path / "first")
        logged_run(tmp_path / "run", **options())
        assert wandb.run is None

        mine = wandb.init(dir=tmp_path, id="mine")
        toy.train(tmp_path / "joined", run=options(), evaluate=toy.evaluation())
        assert wandb.run is mine
        mine.finish()
        wandb.teardown()

    values_on(1, work)
    assert not toy.history(tmp_path / "run", "warning")
    files = [
        next(tmp_path.glob(f"{at}/offline-*/*.wandb")) for at in ("first", "run/wandb", "wandb")
    ]
    assert files[0].name == files[1].name != files[2].name

    def read(file, kind):
        return [getattr(one, kind) for one in wandb_records(file) if one.HasField(kind)]

    rows = [wandb_items(one.item) for one in read(files[1], "history")]
    assert [(r["step"], r["train/loss"]) for r in rows if "train/loss" in r] == [
        (step, 1 / step) for step in range(6, 13)
    ]
    assert [(row["step"], row["epoch"]) for row in rows if "eval/AP" in row][-1] == (12, 0)
    assert any(set(TIMINGS) < row.keys() for row in rows)
    paths = [
        next(r[key] for r in rows if key in r)
        for key in ("scene/original.path", "scene/annotated.path")
    ]
    check_pictures(*((files[1].parent / "files" / path).read_bytes() for path in paths))
    opened = read(files[1], "run")[0]
    assert (opened.project, list(opened.tags)) == ("shapes", ["a"])
    assert any(wandb_items(one.update).get("depth") == 3 for one in read(files[1], "config"))
    assert [read(file, "exit")[0].exit_code for file in files[:2]] == [1, 0]
    for file, axis in [(files[1], "step"), (files[2], "epoch")]:
        axes = {one.glob_name: one.step_metric for one in read(file, "metric")}
        assert (axes["train/*"], axes["eval/*"]) == ("step", axis)

    best = boresight.Checkpoint(tmp_path / "joined", "best")
    scores = toy.history(tmp_path / "joined", "eval")
    for part in ("model", "ema"):
        artifacts = [one for one in read(files[2], "artifact") if one.name == f"{part}-mine"]
        assert [set(one.aliases) - {"best"} for one in artifacts] == [
            {"latest", f"epoch_{epoch}"} for epoch in (1, 2, 3)
        ]
        assert [one for one in artifacts if "best" in one.aliases][-1] is artifacts[best.epoch - 1]
        assert [json.loads(one.metadata) for one in artifacts] == [
            {"epoch": r["epoch"], "step": r["step"], "score": r["eval/AP"], "fps": r["eval/fps"]}
            for r in scores
        ]
        assert artifacts[0].manifest.contents[0].path == f"{part}.safetensors"


def test_failing_sinks_never_stop_training(tmp_path, capsys):
    def offline(event):
        raise ConnectionError("no route")

    for name in ("tensorboard", "visualdl"):
        (tmp_path / name).write_text("in the way")
    (tmp_path / "history.jsonl").symlink_to("/dev/full")
    logged_run(tmp_path, sinks=[offline])
    assert boresight.Checkpoint(tmp_path, "final").step == 12
    failed = re.findall("logging to (.*) failed, and training goes on", capsys.readouterr().err)
    assert sorted(failed) == ["TensorBoard", "VisualDL", "offline", "the history"]


def test_the_console_prints_plain_lines_or_draws_a_bar(tmp_path, capsys, monkeypatch):
    toy.train(tmp_path / "a", run={"console": True}, evaluate=toy.evaluation())
    printed = capsys.readouterr().err
    assert not re.search("[\r\x1b]", printed)
    timings = r"batch [\d.]+ s  data [\d.]+ s  [\d.]+ images/s  ETA 0:\d\d:\d\d"
    assert re.search(rf"^epoch 2/3  step 4/9  lr [\d.]+  loss [\d.]+  {timings}$", printed, re.M)
    assert re.search(r"eval  epoch 1 .* 21 samples  [\d.]+ FPS  best AP [\d.]+ at step 3", printed)

    screen, line = pty.openpty()
    with open(screen, "rb", 0) as reader, open(line, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        toy.train(tmp_path / "b", run={"console": True, "steps": 1}, evaluate=toy.evaluation())
        shown = b""
        while b"finished" not in shown:
            shown += reader.read(4096)
    assert b"\reval [###.................] 4/21 samples" in shown
    assert b"\reval [####################] 21/21 samples" in shown


def test_only_rank_0_prints_and_its_speed_counts_all_ranks(tmp_path):
    outcomes = launch(2, lambda world: toy.train(tmp_path, world, run={"console": True}).digest)
    assert ["images/s" in one.stderr for one in outcomes] == [True, False]
    row = toy.history(tmp_path, "train")[0]
    assert row["train/images_per_second"] * row["train/batch_time"] == pytest.approx(2 * 4)


def test_hooks_are_filtered_ordered_and_keep_their_traceback(tmp_path):
    heard = []

    def my_broken_hook(event):
        raise LookupError(event.values["loss"])

    with boresight.Run(tmp_path) as run:
        run.add_hook(lambda event: heard.append("late"), on="step_end", order=1)
        run.add_hook(lambda event: heard.append(event.mode), on=["step_end", "scores"])
        run.add_hook(lambda event: Due(stop=event.values["AP"] > 0.5), on="scores", mode="eval")
        assert not run.step()
        assert run.report({"AP": 0.6}) == Due(save=True, stop=True)
        assert heard == ["train", "late", "eval"]
        run.add_hook(my_broken_hook, on="step_end")
        with pytest.raises(LookupError, match=r"2\.5") as caught:
            run.step({"loss": torch.tensor(2.5, requires_grad=True)})
    assert "in my_broken_hook" in "".join(traceback.format_exception(caught.value))


def test_images_may_come_as_training_code_has_them(tmp_path):
    seen = []
    with boresight.Run(tmp_path, hooks=[lambda event: seen.append(event.image.png)]) as run:
        planes = torch.from_numpy(PICTURE).permute(2, 0, 1)
        for image in (PICTURE, planes, planes / 255, planes.half(), planes / 127.5 - 1):
            run.log_image("a", image)
        assert len(set(seen[1:])) == 1
        run.log_image("a", PICTURE[..., 0], torch.zeros(0, 4))
        assert seen[-1] == seen[-2] != seen[-3]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda run: run.step({"loss": torch.ones(2)}), '"loss" must be one number'),
        (lambda run: run.step(0.5), "by name"),
        (lambda run: run.report(0.5), "report takes"),
        (lambda run: run.add_hook(print, on="step"), "choose from run_begin"),
        (lambda run: run.log_image("a", np.zeros((2, 5, 5, 3))), "the image's shape"),
        (lambda run: run.save({"run": {}}), "cannot name a part"),
        (lambda run: boresight.Run("unused", save=5), r"like Every\(steps=500\)"),
        (lambda run: boresight.Run("unused", log_every=0), "log_every is 0"),
        (lambda run: boresight.Run("unused").step(), "before the run began"),
    ],
)
def test_mistakes_are_explained_and_change_nothing(tmp_path, call, words):
    with boresight.Run(tmp_path) as run:
        with pytest.raises(boresight.InvalidInput, match=words):
            call(run)
        run.step()
        assert run.progress.step == 1
