"""A clip dataset's own Evaluator gives the references' numbers."""

import json
import lzma
import shutil

import numpy as np
import pytest
from clip_folders import write, write_ava, write_ucf
from support import FIXTURES, shared

import boresight
from boresight import ClipDataset, Loader

pytestmark = pytest.mark.filterwarnings("ignore:.*That rate and start are assumed")


def score_the_targets(clips, evaluator, world_size=1):
    """Each rank predicts exactly its targets."""
    states = []
    for rank in range(world_size):
        evaluator.reset()
        for ids, _, targets in Loader(clips, 3, tensors=True, rank=rank, world_size=world_size):
            for frame_id, target in zip(ids, targets, strict=True):
                boxes, labels = target["boxes"], target["labels"]
                found = [labels] if labels.ndim == 2 else [boxes[:, 2], labels]
                evaluator.add(**clips.prediction(frame_id, target, boxes, *found))
        states.append(evaluator.to_bytes())
    for state in states[:-1]:
        evaluator.merge(state)
    return evaluator.compute(missing="error")


@pytest.mark.parametrize(("name", "kind"), [("ucf24", "jpg"), ("jhmdb", "png")])
@pytest.mark.parametrize("protocol", [None, "frames-act", "tubes"])
def test_perfect_detections_score_one(tmp_path, name, kind, protocol):
    def labels(video, frame):
        return None if frame == 5 else f"{1 + video.startswith('B')} {frame} 6 {frame + 9} 40"

    write_ucf(tmp_path, {"A/v": 5, "B/v": 4}, labels=labels, kind=kind)
    clips, evaluator = boresight.open_clips(name, tmp_path, protocol=protocol, size=8)
    assert len(clips) == (9 if protocol else 8)
    scores = score_the_targets(clips, evaluator, world_size=3)
    assert scores.protocol == (protocol or "frames") and not scores.warnings
    assert min(scores.metrics.values()) == pytest.approx(1, abs=2e-5)


def test_frames_without_labels_count_only_where_the_protocol_says(tmp_path):
    write_ucf(tmp_path, {"A/v": 2}, labels=lambda _, frame: "1 0 0 32 24" if frame == 1 else None)
    clips = ClipDataset.ucf24(tmp_path, "test", size=8, all_frames=True)
    for settings, expected in [({}, 1), ({"all_frames": True}, 0.5)]:
        evaluator = clips.evaluator(**settings)
        for score, (frame_id, _, target) in enumerate(clips):
            evaluator.add(**clips.prediction(frame_id, target, [[0, 0, 0.5, 0.5]], [score], [0]))
        assert evaluator.compute(missing="error")["mAP"] == expected


def test_ava_scores_the_actions_of_its_label_map(tmp_path):
    rows = "a,0904,0.1,0.2,0.5,0.7,12,0\na,0904,0.1,0.2,0.5,0.7,2,0\na,0905,0,0,1,1,12,0\n"
    write_ava(tmp_path, rows, videos=["a"], frames=121)
    label_map = tmp_path / "annotations/ava_v2.2/ava_action_list_v2.2_for_activitynet_2019.pbtxt"
    label_map.write_text('item {\n  name: "stand"\n  id: 12\n}\n')
    scores = score_the_targets(*boresight.open_clips("ava", tmp_path, "val", size=8))
    assert (scores.protocol, scores["mAP"], list(scores.per_class)) == (
        "ava-slowfast",
        1,
        ["stand"],
    )


@pytest.mark.filterwarnings("ignore:.*the video ends before")
@pytest.mark.parametrize("protocol", ["ava", "ava-slowfast"])
def test_real_ava_annotations_score_as_their_files_do(tmp_path, protocol):
    source, folder = shared("data/ava"), tmp_path / "annotations"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.xz"))
    shutil.copy(source / "one_video_groundtruth.csv", folder / "ava_val_v2.2.csv")
    write(tmp_path / "frame_lists/val.csv", '1j20qq1JyX4 0 0 1.jpg ""')
    _, evaluator = boresight.open_clips("ava", tmp_path, protocol=protocol)
    evaluator.add_file(source / "one_video_detections.csv")
    expected = boresight.evaluate(
        source / "one_video_groundtruth.csv",
        source / "one_video_detections.csv",
        protocol=protocol,
        label_map=source / "ava_action_list_v2.2_for_activitynet_2019.pbtxt",
        exclude=source / "ava_val_excluded_timestamps_v2.2.csv",
    )
    assert evaluator.compute()["mAP"] == expected["mAP"] > 0.2


def test_real_tubes_come_from_the_mat_file(tmp_path):
    source = shared("data/ucf24")
    tubes = json.loads(lzma.decompress((source / "tubes.json.xz").read_bytes()))
    names = [name for name in (source / "videos.txt").read_text().split() if "Fencing" in name][:3]
    assert any(len(tubes[name]["tubes"]) > 1 for name in names)
    (tmp_path / "splitfiles").mkdir()
    shutil.copy(source / "finalAnnots.mat", tmp_path / "splitfiles")
    for name in names:
        write(tmp_path / f"labels/{name}/00001.txt", "")
        write(tmp_path / f"rgb-images/{name}/{tubes[name]['frames']:05}.jpg", "")
    write(tmp_path / "testlist.txt", "\n".join(f"labels/{name}/00001.txt" for name in names))
    clips, ours = boresight.open_clips("ucf24", tmp_path, protocol="tubes")
    assert len(clips) == sum(tubes[name]["frames"] for name in names)

    write(tmp_path / "videos.txt", "\n".join(names))
    direct = boresight.Evaluator(
        source / "finalAnnots.mat", protocol="tubes", videos=tmp_path / "videos.txt"
    )
    for name in names:
        first = tubes[name]["tubes"][0]
        for frame, *box in first["boxes"]:
            for evaluator in (ours, direct):
                found = {"boxes_xyxy": [box], "scores": [0.9], "category_ids": [first["label"]]}
                evaluator.add(f"{name.replace('/', '_')}_{frame:05}", **found)
    assert ours.compute().metrics == direct.compute().metrics
    assert 0 < ours.compute()["mAP@0.2"] < 1


def test_what_cannot_be_scored_is_refused(tmp_path):
    write_ucf(tmp_path, {"A/v": 1}, labels=lambda *_: "1 0 0 9 9\n1 20 20 30 30")
    train, test = (ClipDataset.ucf24(tmp_path, split, size=8) for split in ("train", "test"))
    frame_id, _, target = test[0]
    for attempt, message in [
        (lambda: boresight.open_clips("ucf101", tmp_path), "Choose from: ava, jhmdb, ucf24"),
        (lambda: test.evaluator("ava"), "Choose from: frames, frames-act, tubes"),
        (lambda: test.evaluator("tubes"), "all_frames"),
        (lambda: boresight.open_clips("ucf24", tmp_path, protocol="tubes"), "finalAnnots.mat"),
        (lambda: train.prediction(frame_id, target, [], [], []), "augment=False"),
        (lambda: test.prediction(frame_id, target, np.ones((2, 5)), [1, 1], [0, 0]), r"\[N, 4\]"),
        (lambda: test.prediction(frame_id, target, np.ones((2, 4)), [1, 1]), r"give \[2, 1\]"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=message):
            attempt()


@pytest.mark.parametrize(
    ("protocol", "path"),
    [("ava", "ava/gt.csv"), ("frames", "frames/gt"), ("tubes", "tubes/finalAnnots.mat")],
)
def test_frames_that_are_read_have_their_video_and_number(protocol, path):
    images = boresight.GroundTruth.read(FIXTURES / "protocols" / path, protocol=protocol).images
    form = "{video},{frame:04}" if protocol == "ava" else "{video}_{frame:05}"
    assert images
    assert [form.format(**image) for image in images] == [image["id"] for image in images]
