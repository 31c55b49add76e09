"""Seeded scenes in which every object has a box, a mask, a pose and a rotated box."""

import numpy as np

import boresight

KINDS = ["bbox", "segm", "keypoints", "obb"]
METRICS = ["mAP50-95", "mAP50", "mAP75", "precision", "recall"]
SIDE = 64


def make_scene(seed, images=8, classes=4, points=17):
    """For each image, `truth` and `found` rows: class, score, cx, cy, w, h, angle, keypoints."""
    random = np.random.default_rng(seed)
    scene = []
    for _ in range(images):
        count = random.integers(0, 6)
        truth = np.zeros((count, 7 + 3 * points))
        # The last class is only ever predicted. Objects crowd, so that second choices matter.
        truth[:, 0] = random.integers(0, classes - 1, count)
        truth[:, 2:4] = random.uniform(26, 38, (count, 2))
        truth[:, 4:6] = random.uniform(14, 30, (count, 2))
        truth[:, 6] = random.uniform(-1.5, 1.5, count)
        for axis in range(2):
            truth[:, 7 + axis :: 3] = truth[:, [2 + axis]] + random.normal(0, 2, (count, points))
        truth[:, 9::3] = random.integers(0, 3, (count, points))
        found = np.repeat(truth, random.integers(0, 4, count), axis=0)
        noise = random.normal(0, 1, found.shape) * random.uniform(0, 1.5, (len(found), 1))
        noise[:, 6] /= 10
        found[:, 2:] += noise[:, 2:]
        found[random.random(len(found)) < 0.15, 0] = random.integers(classes)
        found[:, 1] = random.uniform(0.01, 1, len(found)).round(6)
        found = found[np.argsort(-found[:, 1])]
        found[:, 2:], truth[:, 2:] = found[:, 2:].round(2), truth[:, 2:].round(2)
        scene.append({"truth": truth.tolist(), "found": found.tolist()})
    return scene


def shapes_of(rows):
    """As keywords of `add`, in single precision."""
    rows = np.array(rows, np.float32).reshape(len(rows), -1 if rows else 7)
    centres, sizes = rows[:, 2:4], rows[:, 4:6]
    y, x = np.mgrid[:SIDE, :SIDE]
    ellipses = [((x - cx) / w) ** 2 + ((y - cy) / h) ** 2 < 0.25 for cx, cy, w, h in rows[:, 2:6]]
    return {
        "category_ids": rows[:, 0].astype(int),
        "scores": rows[:, 1],
        "boxes_xyxy": np.hstack([centres - sizes / 2, centres + sizes / 2]),
        "rotated_boxes": rows[:, 2:7],
        "keypoints": rows[:, 7:].reshape(len(rows), (rows.shape[1] - 7) // 3, 3),
        "masks": np.array(ellipses, bool).reshape(-1, SIDE, SIDE),
    }


def evaluator_of(images, kind, protocol="ultralytics"):
    """From a pair of keywords for each image. Returns it empty, and what to add to it."""
    column = {"segm": "masks", "keypoints": "keypoints", "obb": "rotated_boxes"}.get(kind)
    names = {"category_ids", column, "boxes_xyxy" if kind != "obb" else None}
    truth = boresight.GroundTruth(range(4))
    found = {}
    for image, (objects, detections) in enumerate(images):
        truth.add(image, **{k: v for k, v in objects.items() if k in names})
        found[image] = {k: v for k, v in detections.items() if k in {*names, "scores"}}
    return boresight.Evaluator(truth, protocol=protocol, iou_type=kind), found


def our_metrics(images, kind, protocol="ultralytics"):
    evaluator, found = evaluator_of(images, kind, protocol)
    for image, keywords in found.items():
        evaluator.add(image, **keywords)
    return [evaluator.compute()[name] for name in METRICS]


def images_of(scene):
    return [(shapes_of(image["truth"]), shapes_of(image["found"])) for image in scene]
