"""Each protocol on generated samples: from files, from arrays, in shards, and by the command."""

import json

import numpy as np
import pytest
from protocols.samples import MAKERS
from support import FIXTURES, cli, cli_json

import boresight


def assert_scores(metrics, wanted):
    # The video reference rounds its curves to single precision.
    tolerance = {"mAP@0.05": 1e-6, "MPJPE": 1e-9}.get(next(iter(wanted)), 1e-12)
    assert {name: metrics[name] for name in wanted} == pytest.approx(wanted, rel=0, abs=tolerance)


def flags_of(settings):
    return [f"--{k.replace('_', '-')}={v}".removesuffix("=True") for k, v in settings.items()]


def add(evaluator, image, keywords):
    (evaluator.add_joints if "joints" in keywords else evaluator.add)(image, **keywords)


@pytest.mark.parametrize("name", MAKERS)
def test_the_command_scores_the_stored_fixtures(name):
    folder = FIXTURES / "protocols" / name
    expected = json.loads((folder / "expected.json").read_text())
    for settings, wanted in expected["cases"]:
        flags = flags_of(settings)
        printed = cli_json("eval", *(folder / file for file in expected["files"]), *flags)
        assert printed["protocol"] == settings["protocol"]
        assert_scores(printed["metrics"], wanted)


@pytest.mark.parametrize(
    "saved",
    sorted(FIXTURES.glob("protocol_states/*/*.state")),
    ids=lambda p: p.parent.name + p.stem,
)
def test_a_shard_saved_by_an_earlier_release_merges_with_new_ones(saved, tmp_path):
    """Each fixture is shard 0/2 of its protocol's first case."""
    folder = FIXTURES / "protocols" / saved.stem.partition("-")[0].removesuffix("07")
    expected = json.loads((folder / "expected.json").read_text())
    settings = next(case for case, _ in expected["cases"] if case["protocol"] == saved.stem)
    files = [folder / file for file in expected["files"]]
    whole = boresight.Evaluator(files[0], **settings)
    whole.add_file(files[1])
    wanted = whole.compute()

    cli("eval", *files, *flags_of(settings), "--shard=1/2", "--save-state", tmp_path / "other")
    merged = boresight.Evaluator.from_bytes(saved.read_bytes())
    merged.merge((tmp_path / "other").read_bytes())
    assert merged.compute(missing="error").metrics == wanted.metrics

    # An image that both have is the same in both, so there is no conflict to warn of.
    whole.merge(saved.read_bytes())
    assert whole.compute().metrics == wanted.metrics
    assert not any("twice" in warning for warning in whole.compute().warnings)


@pytest.mark.parametrize("name", ["widerface", "tubes", "lvis", "pose3d"])
def test_the_protocol_is_guessed_where_that_is_certain(name):
    folder = FIXTURES / "protocols" / name
    files = json.loads((folder / "expected.json").read_text())["files"]
    assert boresight.evaluate(*(folder / file for file in files)).protocol == name


@pytest.mark.parametrize("name", MAKERS)
def test_files_arrays_and_shards_all_follow_the_rules(name, tmp_path):
    for seed in range(1, 26):
        random = np.random.default_rng(seed)
        (folder := tmp_path / str(seed)).mkdir()
        sample = MAKERS[name](random, folder)
        for settings, wanted in sample.cases:
            files = [folder / file for file in sample.files]
            scores = boresight.evaluate(*files, threads=1 + seed % 3, **settings)
            assert_scores(scores.metrics, wanted)

            # Each image goes to one rank or to two, as under a padded sampler.
            ranks = [boresight.Evaluator(sample.truth, **settings) for _ in range(3)]
            images = sorted(sample.found)
            for index in random.permutation(len(images)):
                for rank in random.integers(3, size=2):
                    add(ranks[rank], images[index], sample.found[images[index]])
            merged = boresight.Evaluator.from_bytes(ranks[0].to_bytes())
            for rank in ranks[1:]:
                merged.merge(rank.to_bytes())
            assert merged.compute().metrics == scores.metrics


@pytest.mark.parametrize("name", ["widerface", "recall", "pose3d"])
def test_training_evaluates_with_any_protocol(name, tmp_path):
    import torch
    from boresight.torch import Evaluation

    sample = MAKERS[name](np.random.default_rng(0), tmp_path)
    settings, wanted = sample.cases[0]
    key = "sample_ids" if name == "pose3d" else "image_id"
    images = [{key: image, **keywords} for image, keywords in sample.found.items()]
    batches = [torch.tensor([index]) for index in range(len(images))]
    evaluator = boresight.Evaluator(sample.truth, **settings)
    evaluation = Evaluation(batches, lambda _, batch: [images[int(batch)]], evaluator)
    assert_scores(evaluation(torch.nn.Linear(1, 1)).metrics, wanted)
