"""pycocotools as the oracle, and seeded scenes that are hard on it: full of ties and crowds."""

import contextlib
import io
import json

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

ARRAYS = ("precision", "recall", "scores")


def reference(truth, results, iou_type="bbox", **params):
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(str(truth))
        evaluation = COCOeval(coco, coco.loadRes(str(results)), iou_type)
        for name, value in params.items():
            setattr(evaluation.params, name, value)
        evaluation.evaluate()
        evaluation.accumulate()
    with contextlib.redirect_stdout(io.StringIO()) as table:
        evaluation.summarize()
    return {**evaluation.eval, "stats": evaluation.stats, "table": table.getvalue()}


def assert_same_bits(scores, expected):
    """`expected` is from `reference`, or another Scores."""
    for name in (*ARRAYS, "stats"):
        ours = getattr(scores, name)
        theirs = expected[name] if isinstance(expected, dict) else getattr(expected, name)
        np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)
        assert ours.tobytes() == theirs.tobytes(), name


def write_pair(folder, truth, results):
    paths = folder / "gt.json", folder / "dt.json"
    for path, content in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(content))
    return paths


def run_lengths(pixels):
    flat = pixels.ravel("F")
    edges = np.flatnonzero(np.diff(flat, prepend=0))
    return np.diff(edges, prepend=0, append=flat.size).tolist()


def random_scene(seed, points=17):
    """Ground truth and results, each record with a box, a mask and keypoints."""
    rng = np.random.default_rng(seed)
    category_ids = [9, 2, 5, 40]
    images = [
        {"id": int(i), "width": int(rng.integers(100, 200)), "height": int(rng.integers(100, 200))}
        for i in rng.permutation(50)[:8]
    ]

    def box():  # On a coarse grid, so that IoUs tie and areas land on the ranges' ends.
        return np.concatenate([rng.integers(-1, 5, 2), rng.choice([1, 2, 2, 4, 6, 7], 2)]) * 16.0

    def outline(b):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
        rings = [corners if rng.random() < 0.5 else corners + rng.normal(0, 0.1, (4, 2))]
        rings += [rng.random((rng.integers(3, 8), 2)) for _ in range(rng.choice([0, 0, 1, 4]))]
        return [(ring * b[2:] + b[:2]).round(rng.integers(3)).ravel().tolist() for ring in rings]

    def rle(rings, image):
        return coco_mask.merge(coco_mask.frPyObjects(rings, image["height"], image["width"]))

    annotations, results = [], []
    for image in images:
        objects = []
        for _ in range(rng.integers(0, 9)):
            b, crowd = box(), int(rng.random() < 0.2)
            pose = np.c_[
                rng.random((points, 2)) * b[2:] + b[:2], rng.integers(0, 3, points)
            ].round()
            pose *= rng.random() > 0.2
            shape = outline(b)
            if crowd:
                size = [image["height"], image["width"]]
                shape = {"size": size, "counts": run_lengths(rle_pixels(rle(shape, image)))}
            category = int(rng.choice(category_ids[:3]))
            objects.append((b, category, pose))
            annotations.append(
                {
                    "image_id": image["id"],
                    "category_id": category,
                    "bbox": b.tolist(),
                    "area": b[2] * b[3] * rng.choice([1, 1, 0.6]),
                    "iscrowd": crowd,
                    "segmentation": shape,
                    "keypoints": pose.ravel().tolist(),
                    "num_keypoints": int((pose[:, 2] > 0).sum()),
                }
            )
        for _ in range(rng.choice([0, 5, 30, 30])):
            b, category, pose = box(), int(rng.choice(category_ids)), rng.random((points, 3)) * 99
            if objects and rng.random() < 0.8:
                near, own, near_pose = objects[rng.integers(len(objects))]
                b = near + rng.choice([0, 0, 0, 8, rng.normal(0, 3)], 4)
                category = own if rng.random() < 0.8 else category
                pose = near_pose + rng.normal(0, rng.choice([0, 1, 4]), (points, 3))
            mask = rle(outline(b), image)
            results.append(
                {
                    "image_id": image["id"],
                    "category_id": category,
                    "bbox": b.tolist(),
                    "score": rng.choice([0.0, -0.0, 0.25, 0.5, 0.5, 1.0, rng.normal()]),
                    "segmentation": {"size": mask["size"], "counts": mask["counts"].decode()},
                    "keypoints": pose.ravel().tolist(),
                }
            )
    rng.shuffle(annotations)
    rng.shuffle(results)
    for number, annotation in enumerate(annotations, 1):
        annotation["id"] = number
    categories = [{"id": i, "name": f"class {i}"} for i in category_ids]
    return {"images": images, "annotations": annotations, "categories": categories}, results


def rle_pixels(rle):
    if isinstance(rle["counts"], list):
        rle = coco_mask.frPyObjects(rle, *rle["size"])
    return coco_mask.decode(rle)
