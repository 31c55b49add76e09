"""Each protocol against what its reference code gave on real data."""

import json
import lzma
import tarfile

import numpy as np
import pytest
from support import shared

import boresight


def expected(name):
    return json.loads(shared(f"data/{name}").read_bytes())


def close(value, tolerance=1e-12):
    return pytest.approx(value, abs=tolerance)


def class_aps(scores, metric="AP"):
    return {name: metrics[metric] for name, metrics in scores.per_class.items()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A shared file, unpacked once."""
    root = tmp_path_factory.mktemp("data")

    def unpacked(name):
        source = shared(f"data/{name}")
        target = root / name.removesuffix(".xz").removesuffix(".tar")
        if source.suffix != ".xz" or target.exists():
            return target if target.exists() else source
        target.parent.mkdir(exist_ok=True)
        if not name.endswith(".tar.xz"):
            target.write_bytes(lzma.decompress(source.read_bytes()))
            return target
        with tarfile.open(source) as archive:
            for member in archive:
                if member.isdir():
                    (target / member.name).mkdir(parents=True)
                else:
                    (target / member.name).write_bytes(archive.extractfile(member).read())
        return target

    return unpacked


def test_widerface(data):
    results = data("widerface/predictions.tar.xz") / "predictions"
    scores = boresight.evaluate(data("widerface/ground_truth"), results)
    assert scores.protocol == "widerface"
    assert scores.metrics == close(expected("widerface/expected.json")["ap"])


@pytest.mark.parametrize("name", ["one_video", "minival_unique", "minival_ties"])
@pytest.mark.parametrize("variant", ["activitynet", "slowfast_yowov2"])
def test_ava(data, name, variant):
    every = expected("ava/expected.json")
    settings = {"protocol": "ava", "label_map": data("ava/" + every["label_map"])}
    if variant != "activitynet":
        settings |= {"protocol": "ava-slowfast", "exclude": data("ava/" + every["exclusions"])}
    files = [data("ava/" + every[name][side]) for side in ("groundtruth", "detections")]
    scores = boresight.evaluate(*files, **settings)
    wanted = every[name][variant].get("stable_sort", every[name][variant]["unmodified"])
    assert scores["mAP"] == close(wanted["mAP"])
    assert class_aps(scores) == close(wanted["per_class"])


@pytest.mark.parametrize("name", ["ucf24", "jhmdb"])
def test_frames_and_tubes(data, name):
    wanted = expected(f"{name}/expected.json")
    frames = data(f"{name}/frames.tar.xz")
    truth, results = frames / "groundtruths", frames / "detections"
    for key, all_frames in [("frame_map_annotated_frames", False), ("frame_map_all_frames", True)]:
        if key in wanted:
            scores = boresight.evaluate(truth, results, protocol="frames", all_frames=all_frames)
            assert scores["mAP"] == close(wanted[key]["mAP"])
            per_class = {label: row["ap"] for label, row in wanted[key]["per_class"].items()}
            assert class_aps(scores) == close(per_class)
    act = boresight.evaluate(truth, results, protocol="frames-act")["mAP"]
    assert 100 * act == close(wanted["act_frame_map_all_frames"]["mAP_percent_float32"], 1e-3)

    sources = {"ucf24": ["finalAnnots.mat", "tubes.json.xz"], "jhmdb": ["tubes.json"]}[name]
    videos = data(f"{name}/videos.txt")
    for source in [data(f"{name}/{source}") for source in sources]:
        scores = boresight.evaluate(source, results, videos=videos)
        for threshold, row in wanted["video_map"].items():
            assert scores[f"mAP@{threshold}"] == close(row["mAP_unrounded"], 1e-6)
            aps = list(class_aps(scores, f"AP@{threshold}").values())
            assert aps == close(row["per_class_ap"], 1e-6)
    from_tubes = boresight.evaluate(source, results, protocol="frames", videos=videos)
    assert from_tubes["mAP"] == close(wanted["frame_map_annotated_frames"]["mAP"])


@pytest.mark.parametrize("key", ["current", "legacy_plus_one_on_unshifted_boxes"])
def test_recall(data, key):
    files = data("recall/instances.json"), data("recall/proposals.json.xz")
    scores = boresight.evaluate(*files, protocol="recall", plus_one=key != "current")
    wanted = expected("recall/expected.json")[key]
    names = ["AR100", "AR300", "AR1000"]
    assert scores.metrics == close(dict(zip(names, wanted["AR"], strict=True)))
    assert scores.recall.tolist() == wanted["recalls"]


def test_pose3d(data):
    wanted = expected("pose3d/expected.json")
    files = data("pose3d/gt.npy"), data("pose3d/pred.npy")
    scores = boresight.evaluate(*files)
    assert scores["MPJPE"] == close(wanted["all_valid_float64"]["mpjpe"], 1e-9)
    assert scores["PA-MPJPE"] == close(wanted["all_valid_float64"]["pa_mpjpe"], 1e-9)

    flags = data("pose3d/has_3d_joints.npy")
    flagged = boresight.evaluate(*files, valid=flags)
    assert flagged["MPJPE"] == close(wanted["flags_one_batch"]["mpjpe"], 1e-4)
    valid = np.flatnonzero(np.load(flags))
    assert flagged.metrics == boresight.evaluate(*files, image_ids=valid).metrics
    both = data("pose3d/poses.json")
    assert flagged.metrics == boresight.evaluate(both, both).metrics


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_lvis(data, iou_type):
    files = data("lvis-val100/gt.json"), data(f"lvis-val100/dt-{iou_type}.json")
    scores = boresight.evaluate(*files, iou_type=iou_type)
    wanted = expected(f"lvis-val100/expected-{iou_type}.json")
    assert scores.stats.tolist() == wanted["stats"]
    assert scores.metrics["APr"] == wanted["stats"][wanted["names"].index("APr")]
    assert scores.precision.shape == (10, 101, 1230, 4)


@pytest.mark.parametrize(("protocol", "key"), [("voc07", "voc07_11_point"), ("voc", "all_points")])
def test_voc(data, protocol, key):
    root = data("voc/voc2012.tar.xz") / "voc2012"
    wanted = expected("voc/expected.json")["voc2012"][key]
    for results, classes in [("results", "id"), ("detections_by_image", "index")]:
        scores = boresight.evaluate(
            root / "Annotations",
            root / results,
            protocol=protocol,
            image_set=root / "imageset.txt",
            result_classes=classes,
        )
        assert scores["mAP"] == close(wanted["mAP"])
        assert class_aps(scores) == close(wanted["per_class"])


def test_voc_from_a_text_file_for_each_image(data):
    root = data("voc/cartucho.tar.xz") / "cartucho"
    files = root / "ground-truth", root / "detection-results"
    scores = boresight.evaluate(*files, protocol="voc", match_at_threshold=True)
    wanted = expected("voc/expected.json")["cartucho"]["all_points"]
    assert scores["mAP"] == close(wanted["mAP"])
    assert class_aps(scores) == close(wanted["per_class"])
