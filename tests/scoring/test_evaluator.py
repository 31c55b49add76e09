"""Evaluator: arrays in, state out, and living inside someone else's process."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from coco_reference import assert_same_bits, random_scene, reference, rle_pixels, write_pair
from support import FIXTURES

import boresight


class Scene:
    def __init__(self, folder, seed=4):
        self.truth, self.results = random_scene(seed)
        self.paths = write_pair(folder, self.truth, self.results)
        self.ids = [image["id"] for image in self.truth["images"]]

    def column(self, image_id, key):
        return [record[key] for record in self.results if record["image_id"] == image_id]

    def arrays(self, image_id):
        return {
            "boxes_xywh": np.reshape(self.column(image_id, "bbox"), (-1, 4)),
            "scores": np.array(self.column(image_id, "score")),
            "category_ids": np.array(self.column(image_id, "category_id"), np.int64),
        }

    def evaluator(self, ids, **settings):
        evaluator = boresight.Evaluator(self.paths[0], **settings)
        for image_id in ids:
            evaluator.add(image_id, **self.arrays(image_id))
        return evaluator


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


CONTAINERS = {
    "numpy": lambda a: a,
    "lists": np.ndarray.tolist,
    "reversed strides": lambda a: np.asfortranarray(a[::-1])[::-1],
    "big-endian floats": lambda a: a.astype(">f8"),
    "torch": torch.from_numpy,
    "torch with gradients": lambda a: torch.tensor(a, dtype=torch.float64, requires_grad=True),
    "dlpack": OnlyDLPack,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_arrays_equal_the_file(scene, container):
    evaluator = boresight.Evaluator(scene.paths[0])
    for image_id in scene.ids:
        evaluator.add(
            image_id, **{k: CONTAINERS[container](v) for k, v in scene.arrays(image_id).items()}
        )
    assert_same_bits(evaluator.compute(missing="error"), reference(*scene.paths))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_corners_are_widened_before_subtracting(scene, tmp_path, dtype):
    found = boresight.Detections()
    for image_id in scene.ids:
        arrays = scene.arrays(image_id)
        boxes = torch.tensor(arrays.pop("boxes_xywh"))
        corners = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1).to(dtype)
        found.add(torch.tensor([image_id]), boxes_xyxy=corners, **arrays)
        wide = corners.double()
        for box, exact in zip(scene.column(image_id, "bbox"), wide.tolist(), strict=True):
            box[:] = *exact[:2], exact[2] - exact[0], exact[3] - exact[1]
    expected = reference(*write_pair(tmp_path, scene.truth, scene.results))
    assert_same_bits(boresight.evaluate(scene.paths[0], found), expected)
    found.save(tmp_path / "saved.json")
    assert_same_bits(boresight.evaluate(scene.paths[0], tmp_path / "saved.json"), expected)


def test_batches_may_be_lists_flat_or_stacked(scene):
    expected = reference(*scene.paths)
    each = [scene.arrays(image_id) for image_id in scene.ids]
    evaluator = boresight.Evaluator(scene.paths[0])
    padded = [*range(len(each)), 0, 1]
    evaluator.add(
        [scene.ids[i] for i in padded], **{k: [each[i][k] for i in padded] for k in each[0]}
    )
    assert_same_bits(evaluator.compute(missing="error"), expected)

    evaluator.reset()
    flat_ids = np.repeat(scene.ids, [len(arrays["scores"]) for arrays in each])
    evaluator.add(flat_ids, **{k: np.concatenate([arrays[k] for arrays in each]) for k in each[0]})
    assert_same_bits(evaluator.compute(), expected)

    evaluator.reset()
    for size in {len(arrays["scores"]) for arrays in each}:
        chosen = [i for i, arrays in enumerate(each) if len(arrays["scores"]) == size]
        stacked = {k: torch.tensor(np.stack([each[i][k] for i in chosen])) for k in each[0]}
        evaluator.add(torch.tensor(scene.ids)[chosen], **stacked)
    assert_same_bits(evaluator.compute(missing="error"), expected)


MASK_FORMS = {
    "rle": lambda rles: rles,
    "rle bytes": lambda rles: [rle | {"counts": rle["counts"].encode()} for rle in rles],
    "dense list": lambda rles: [rle_pixels(rle) * 255 for rle in rles],
    "bool tensor": lambda rles: torch.tensor(np.array([rle_pixels(r) for r in rles]) > 0)[:, None],
    "floats": lambda rles: np.array([rle_pixels(rle) for rle in rles], np.float32),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_masks_and_ground_truth_from_arrays(scene, tmp_path, form):
    truth = boresight.GroundTruth({c["id"]: c["name"] for c in scene.truth["categories"]})
    keys = {
        "masks": "segmentation",
        "category_ids": "category_id",
        "areas": "area",
        "crowd": "iscrowd",
    }
    for image in scene.truth["images"]:
        objects = [a for a in scene.truth["annotations"] if a["image_id"] == image["id"]]
        columns = {name: [a[key] for a in objects] for name, key in keys.items()}
        truth.add(image["id"], width=image["width"], height=image["height"], **columns)
    evaluator = boresight.Evaluator(truth, iou_type="segm")
    for image_id in scene.ids:
        arrays = scene.arrays(image_id)
        del arrays["boxes_xywh"]
        evaluator.add(
            image_id, masks=MASK_FORMS[form](scene.column(image_id, "segmentation")), **arrays
        )
    for record in scene.results:
        del record["bbox"]
    assert_same_bits(
        evaluator.compute(), reference(*write_pair(tmp_path, scene.truth, scene.results), "segm")
    )


def test_keypoints_from_arrays(scene):
    evaluator = boresight.Evaluator(scene.paths[0], iou_type="keypoints")
    for image_id in scene.ids:
        poses = np.reshape(scene.column(image_id, "keypoints"), (-1, 17, 3))
        evaluator.add(image_id, keypoints=poses[..., : 2 + image_id % 2], **scene.arrays(image_id))
    assert_same_bits(evaluator.compute(), reference(*scene.paths, "keypoints"))


@pytest.mark.parametrize("seed", range(8))
def test_any_sharding_in_any_order_gives_the_same_bytes(scene, seed):
    rng = np.random.default_rng(seed)
    padded = rng.permutation(scene.ids + scene.ids[:3])
    shards = [scene.evaluator(ids).to_bytes() for ids in np.array_split(padded, 1 + 2 * seed)]
    merged = boresight.Evaluator.from_bytes(shards[-1])
    for index in rng.permutation(len(shards)):
        merged.merge(shards[index])
    assert merged.to_bytes() == scene.evaluator(scene.ids).to_bytes()
    assert_same_bits(pickle.loads(pickle.dumps(merged)).compute(), reference(*scene.paths))


def test_an_image_that_differs_between_shards_counts_once_whatever_the_order(scene):
    image_id = scene.results[0]["image_id"]
    whole, other = scene.evaluator(scene.ids), scene.evaluator([])
    arrays = scene.arrays(image_id)
    other.add(image_id, **arrays | {"scores": arrays["scores"] + 1e-7})
    state = whole.to_bytes()
    whole.merge(other)
    other.merge(state)
    assert whole.to_bytes() == other.to_bytes()
    assert any("1 image arrived twice" in warning for warning in whole.compute().warnings)


def test_other_ground_truth_or_settings_are_refused(scene, tmp_path):
    state = scene.evaluator(scene.ids).to_bytes()
    with pytest.raises(boresight.InvalidInput, match="another `max_dets`"):
        scene.evaluator([], max_dets=[1, 10, 300]).merge(state)
    scene.truth["annotations"][0]["bbox"][0] += 1
    write_pair(tmp_path, scene.truth, [])
    with pytest.raises(boresight.InvalidInput, match="other ground truth"):
        scene.evaluator([]).merge(state)


def test_images_never_added(scene):
    evaluator = scene.evaluator(scene.ids[:5])
    assert any("3 of the ground truth's 8 images" in w for w in evaluator.compute().warnings)
    assert_same_bits(
        evaluator.compute(missing="skip"), reference(*scene.paths, imgIds=scene.ids[:5])
    )
    with pytest.raises(boresight.InvalidInput, match="are missing"):
        evaluator.compute(missing="error")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [0.5, np.nan]}, r"row 2 \(image_id \d+, category_id 2\): scores holds nan"),
        ({"scores": [0.5]}, "boxes_xyxy has 8 values for 1 score"),
        ({"boxes_xyxy": np.ones((2, 5))}, r"boxes_xyxy has the shape \[2, 5\]"),
        ({"boxes_xyxy": None}, "give boxes_xyxy, boxes_xywh, masks, keypoints"),
        ({"boxes_xywh": np.ones((2, 4))}, "not both"),
        ({"category_ids": np.float32([1.5, 2])}, "whole number"),
        ({"category_ids": None}, "`class_agnostic=True`"),
        ({"scores": ["high", "low"]}, "scores must be an array of real numbers"),
        ({"masks": np.full((2, 4, 4), 0.7)}, "threshold it"),
        ({"masks": np.ones((2, 4, 4), bool)}, r"the mask's size is \[4, 4\]"),
    ],
)
def test_a_refused_batch_changes_nothing(scene, change, message):
    evaluator = scene.evaluator(scene.ids[2:], iou_type="segm")
    before = evaluator.to_bytes()
    good = {"boxes_xyxy": np.ones((2, 4)), "scores": [0.5, 0.4], "category_ids": [2, 2]}
    bad = good | change
    with pytest.raises(boresight.InvalidInput, match=message):
        evaluator.add(scene.ids[:2], **{key: [good.get(key), bad[key]] for key in bad})
    assert evaluator.to_bytes() == before
    evaluator.add(scene.ids[0], **good)


def test_saved_state_of_every_version_still_opens():
    case = FIXTURES / "cases" / "baseline_segm"
    saved = sorted((FIXTURES / "evaluator_state").iterdir())
    assert saved
    for path in saved:
        fresh = boresight.Evaluator(case / "gt.json", iou_type="segm", max_dets=[1, 10, 100])
        fresh.merge(path.read_bytes())
        for evaluator in (fresh, boresight.Evaluator.from_bytes(path.read_bytes())):
            assert (
                evaluator.compute().stats.tolist()
                == json.loads((case / "expected.json").read_text())["stats"]
            )


def test_other_threads_run_while_we_wait(scene, tmp_path):
    """The pipe's writer needs the GIL, so this hangs unless the reader has released it."""
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=lambda: pipe.write_bytes(scene.paths[1].read_bytes()))
    writer.start()
    assert_same_bits(boresight.evaluate(scene.paths[0], pipe), boresight.evaluate(*scene.paths))
    writer.join()


def test_ctrl_c_stops_a_long_evaluation():
    program = """
import boresight, numpy as np, threading
rng = np.random.default_rng(0)
truth, found = boresight.GroundTruth(), boresight.Detections()
for image in range(300):  # Many seconds of work: 9 million pairs of poses in each.
    poses = rng.random((3000, 5, 2)) * 1e4
    rows = dict(keypoints=poses, category_ids=np.ones(3000, int))
    truth.add(image, areas=np.ones(3000), **rows)
    found.add(image, scores=rng.random(3000), **rows)
settings = dict(iou_type="keypoints", keypoint_sigmas=[0.1] * 5, max_dets=[3000])
evaluator = boresight.Evaluator(truth, threads=2, **settings)
try:
    threading.Timer(0.2, print, ["working"], {"flush": True}).start()
    evaluator.add(found)
except KeyboardInterrupt:
    print("interrupted", evaluator.compute()["AP"])
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "working\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == "interrupted 0.0\n"


def stats_on_two_threads(paths):
    return boresight.evaluate(*paths, threads=2).stats.tolist(), len(os.listdir("/proc/self/task"))


def test_the_thread_pool_survives_a_fork(scene):
    expected, _ = stats_on_two_threads(scene.paths)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(stats_on_two_threads, [scene.paths]) == (expected, 2)
