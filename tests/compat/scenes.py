"""Seeded scenes full of ties and crowds, and running the same code on both libraries."""

import copy
import json
from types import SimpleNamespace

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pycocotools.mask

from boresight import compat

REFERENCE = SimpleNamespace(
    COCO=pycocotools.coco.COCO, COCOeval=pycocotools.cocoeval.COCOeval, mask=pycocotools.mask
)
LIBRARIES = (REFERENCE, compat)
HEIGHT, WIDTH = 150, 160
CATEGORIES = (7, 2, 5)


def outline(box):
    x, y, w, h = box
    return [[x, y, x + w, y + h / 4, x + w, y + h, x + w / 3, y + h]]


def rle(box, height=HEIGHT):
    mask = REFERENCE.mask.frPyObjects(outline(box), height, WIDTH)[0]
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def uncompressed(box):
    pixels = REFERENCE.mask.decode(rle(box)).ravel(order="F")
    changes = np.flatnonzero(np.diff(pixels, prepend=0))
    counts = np.diff([0, *changes, len(pixels)])
    return {"size": [HEIGHT, WIDTH], "counts": counts.tolist()}


def scene(seed, iou_type="bbox", images=6):
    """The ground truth and the results. Only box results have boxes."""
    rng = np.random.default_rng(seed)
    image_ids = (rng.permutation(images) * 3 + 1).tolist()
    objects, results = [], []
    for image_id in image_ids[1:]:
        for _ in range(rng.integers(1, 7)):
            box = np.r_[rng.integers(0, 4, 2) * 8, rng.choice([8, 32, 40, 96, 112], 2)].tolist()
            crowd = int(rng.random() < 0.15)
            pose = np.c_[box[:2] + rng.random((17, 2)) * box[2:], rng.integers(0, 3, 17)]
            pose[:, 2] *= rng.random() > 0.2
            place = {"image_id": image_id, "category_id": int(rng.choice(CATEGORIES))}
            objects.append(
                place
                | {"id": len(objects) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": crowd}
                | {"segmentation": uncompressed(box) if crowd else outline(box)}
                | {"keypoints": pose.ravel().tolist(), "num_keypoints": int(sum(pose[:, 2] > 0))}
            )
            for _ in range(rng.integers(0, 5)):
                near = (box + rng.integers(-1, 2, 4) * rng.choice([0, 2.5])).tolist()
                shape = {
                    "bbox": {"bbox": near},
                    "segm": {"segmentation": rle(near)},
                    "keypoints": {
                        "keypoints": (pose + rng.normal(0, 1.5, (17, 3))).ravel().tolist()
                    },
                }[iou_type]
                results.append(place | shape | {"score": int(rng.integers(1, 9)) / 8})
                if rng.random() < 0.2:
                    results[-1]["category_id"] = int(rng.choice(CATEGORIES))
    truth = {
        "info": {"year": 2026},
        "annotations": objects,
        "images": [
            {"id": i, "height": HEIGHT, "width": WIDTH, "file_name": f"{i}.png"} for i in image_ids
        ],
        "categories": [
            {"id": i, "name": f"c{i}", "supercategory": f"s{i % 2}"} for i in CATEGORIES
        ],
    }
    return truth, [results[i] for i in rng.permutation(len(results))]


def save(folder, truth, results):
    paths = folder / "gt.json", folder / "dt.json"
    for path, content in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(content))
    return tuple(map(str, paths))


def in_memory(library, dataset):
    coco = library.COCO()
    coco.dataset = copy.deepcopy(dataset)
    coco.createIndex()
    return coco


def load(library, truth, results, folder=None):
    """From files in `folder`, or else from memory."""
    if folder is None:
        coco = in_memory(library, truth)
        return coco, coco.loadRes(copy.deepcopy(results))
    paths = save(folder, truth, results)
    coco = library.COCO(paths[0])
    return coco, coco.loadRes(paths[1])


def finish(evaluator, **params):
    vars(evaluator.params).update(copy.deepcopy(params))
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def score_both(truth, results, iou_type="bbox", folder=None, **params):
    return [
        finish(library.COCOeval(*load(library, truth, results, folder), iou_type), **params)
        for library in LIBRARIES
    ]


def assert_same_numbers(expected, actual):
    for name in ("precision", "recall", "scores"):
        np.testing.assert_array_equal(actual.eval[name], expected.eval[name], name, strict=True)
    assert actual.eval["counts"] == expected.eval["counts"]
    np.testing.assert_array_equal(actual.stats, expected.stats, strict=True)


def assert_same_intermediates(expected, actual):
    assert type(actual.ious) is dict
    assert list(actual.ious) == list(expected.ious)
    np.testing.assert_equal(actual.ious, expected.ious)
    np.testing.assert_equal(actual.evalImgs, expected.evalImgs)
    for theirs, ours in zip(expected.evalImgs, actual.evalImgs, strict=True):
        for key in ("dtMatches", "gtMatches", "dtIgnore") if ours else ():
            assert (ours[key].shape, ours[key].dtype) == (theirs[key].shape, theirs[key].dtype)
