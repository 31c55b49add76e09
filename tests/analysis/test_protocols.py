"""Intervals and reports under every protocol."""

import re

import numpy as np
import pytest
from protocols.samples import MAKERS

import boresight
from boresight import _core

PROTOCOLS = {
    "ava": "video",
    "ava-slowfast": "video",
    "coco": "image",
    "crowdpose": "image",
    "dota": "image",
    "frames": "video",
    "frames-act": "video",
    "lvis": "image",
    "mot": "video",
    "pose3d": "image",
    "recall": "image",
    "tubes": "video",
    "ultralytics": "image",
    "ultralytics-8.3": "image",
    "voc": "image",
    "voc07": "image",
    "widerface": "image",
}
UNITS = 30


def shapes(protocol, boxes):
    if protocol == "dota":
        return {"rotated_boxes": boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]]}
    return {"boxes_xyxy": boxes}


def scored(protocol, drawn, noise):
    """An evaluator of images or videos u00, u01 and so on, each a copy of a seeded one."""
    truth, found = boresight.GroundTruth(), []
    frames = range(1, 4 if PROTOCOLS[protocol] == "video" else 2)
    for place, seed in enumerate(drawn):
        random = np.random.default_rng(seed)
        if protocol == "pose3d":
            pose = random.normal(0, 0.3, (17, 3))
            truth.add_joints(f"u{place:02}", pose)
            found.append(
                (f"u{place:02}", {"joints": pose + random.normal(0, noise / 100, (17, 3))})
            )
            continue
        boxes = random.uniform(0, 200, (2, 2))[:, [0, 1, 0, 1]] + [0, 0, 60, 60]
        if protocol == "crowdpose":
            poses = np.dstack(
                [boxes[:, None, :2] + random.uniform(0, 60, (2, 14, 2)), np.ones((2, 14))]
            )
            people = {"boxes_xyxy": boxes, "category_ids": [1, 1]}
            truth.add(f"u{place:02}", keypoints=poses, crowd_index=seed % 3 / 2, **people)
            guesses = poses + random.normal(0, noise / 6, poses.shape)
            found.append(
                (f"u{place:02}", {"keypoints": guesses, "scores": random.random(2), **people})
            )
            continue
        for frame in frames:
            ending = f",{frame:04}" if "ava" in protocol else f"_{frame:05}"
            name = f"u{place:02}" + (ending if len(frames) > 1 else "")
            if protocol == "mot":
                people = {"category_ids": [1, 1], "track_ids": [0, 1]}
                truth.add(name, boxes_xyxy=boxes, **people)
                guesses = boxes + random.uniform(-noise, noise, (2, 4))
                found.append((name, {"boxes_xyxy": guesses, "scores": [1, 1], **people}))
                continue
            labels = [1, 1] if protocol == "widerface" else [1, 2]
            truth.add(name, **shapes(protocol, boxes), category_ids=labels)
            guesses = np.tile(boxes, (2, 1)) + random.uniform(-noise, noise, (4, 4))
            scores = np.sort(random.random(4))[::-1]
            found.append(
                (name, {**shapes(protocol, guesses), "category_ids": labels * 2, "scores": scores})
            )
    evaluator = boresight.Evaluator(truth, protocol=protocol, threads=1)
    for name, keywords in found:
        (evaluator.add_joints if protocol == "pose3d" else evaluator.add)(name, **keywords)
    return evaluator


def numbers(values):
    return [np.nan if value is None else value for value in values]


def close(values, protocol):
    # The video reference divides by the number of tubes plus 0.00001.
    # CrowdPose rounds its bands.
    tolerance = {"tubes": 1e-5, "crowdpose": 5e-5}.get(protocol, 1e-11)
    return pytest.approx(values, abs=tolerance, nan_ok=True)


def test_no_protocol_is_left_out():
    with pytest.raises(boresight.InvalidInput) as refusal:
        boresight.Evaluator(boresight.GroundTruth(), protocol="?")
    listed = re.search(r"(?:[\w.-]+, ){5,}[\w-]+", str(refusal.value))[0]
    of_label_maps = ["panoptic", "semantic", "surface"]  # tests/segmentation has these.
    editions = ["dota-1.5", "mot15", "mot20"]
    assert sorted(listed.split(", ")) == sorted([*PROTOCOLS, *of_label_maps, *editions])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_draw_scores_as_physical_copies_of_its_images_or_videos_do(protocol):
    drawn = np.sort(np.random.default_rng(0).integers(0, UNITS, UNITS))
    original = scored(protocol, range(UNITS), 25)
    metrics, classes = _core.resample(original, [f"u{unit:02}" for unit in drawn])
    copies = scored(protocol, drawn, 25).compute()
    assert copies.metrics != original.compute().metrics
    assert metrics == close(numbers(copies.metrics.values()), protocol)
    firsts = [next(iter(row.values())) for row in copies.per_class.values()]
    assert classes == close(numbers(firsts), protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_less_noise_is_better(protocol):
    a, b = (scored(protocol, range(UNITS), noise) for noise in (29, 4))
    result = boresight.compare(a, b, resamples=40)
    assert (result.bootstrap["unit"], result.bootstrap["units"]) == (PROTOCOLS[protocol], UNITS)
    assert "better" in result.verdicts.values()
    undirected = {"PT", "PTR"}  # A partly tracked object is better than a lost one.
    assert {name for name, said in result.verdicts.items() if said == "worse"} <= undirected
    assert result.images[0]["id"].startswith("u")
    headline, value = next(iter(result.a.items()))
    low, high = boresight.intervals(a, resamples=40).interval[headline]
    assert low <= value <= high


@pytest.mark.parametrize("name", MAKERS)
def test_weights_and_reports_on_each_benchmarks_files_which_abound_in_ties(name, tmp_path):
    for seed in range(8):
        random = np.random.default_rng(seed)
        (folder := tmp_path / str(seed)).mkdir()
        sample = MAKERS[name](random, folder)
        truth, results = (folder / file for file in sample.files)
        for settings, _ in sample.cases:
            evaluator = boresight.Evaluator(truth, **settings)
            evaluator.add_file(results)
            units = list(sample.found)
            if PROTOCOLS[settings["protocol"]] == "video":
                units = sorted({re.sub(r"[,_]\d+$", "", frame) for frame in units})
            drawn = [units[i] for i in random.integers(len(units), size=5)]
            weighted, repeated = (_core.resample(evaluator, drawn, r) for r in (False, True))
            assert not np.isnan(repeated[0][0])
            for ours, theirs in zip(weighted, repeated, strict=True):
                assert ours == close(theirs, name)

            report = boresight.report(truth, results, **settings)
            assert report.scores.metrics == evaluator.compute().metrics
            assert (report.best_f1 is None) == (name in ("recall", "pose3d"))
            assert (report.errors is None) == (name in ("recall", "pose3d", "tubes"))
            if report.errors and settings["protocol"] not in ("widerface", "frames-act"):
                start = float(re.search(r'"base": ([\d.e-]+)', report.html)[1])
                assert start == pytest.approx(report.scores["AP50" if name == "lvis" else "mAP"])
