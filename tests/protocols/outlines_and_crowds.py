"""Seeded scenes for Boundary AP and CrowdPose, and faster-coco-eval as their oracle.

`PYTHONPATH=tests python -m protocols.outlines_and_crowds` writes their fixtures from seed 0.
"""

import json

import numpy as np
from coco_reference import random_scene, write_pair
from support import FIXTURES

SIGMAS = np.repeat([0.79, 0.72, 0.62, 1.07, 0.87, 0.89, 0.79], 2) / 10
CROWDPOSE = {"iouType": "keypoints_crowd", "kpt_oks_sigmas": SIGMAS, "use_area": False}


def without(records, *keys):
    return [{key: one[key] for key in one if key not in keys} for one in records]


def mask_scene(seed):
    """It serves LVIS too."""
    truth, results = random_scene(seed)
    for image in truth["images"]:
        image.update(neg_category_ids=[40], not_exhaustive_category_ids=[2] * (image["id"] % 2))
    for category, frequency in zip(truth["categories"], "rcff", strict=True):
        category["frequency"] = frequency
    truth["annotations"] = without(truth["annotations"], "keypoints", "num_keypoints")
    return truth, without(results, "keypoints")


def crowd_scene(seed):
    truth, results = random_scene(seed, points=14)
    for place, image in enumerate(truth["images"]):
        image["crowdIndex"] = [0, 0.2, 0.8, 0.19, 0.79, 1, 0.1, 0.5][place]
    truth["categories"] = [{"id": 1, "name": "person"}]
    truth["annotations"] = without(truth["annotations"], "segmentation", "area")
    for record in (*truth["annotations"], *results):
        record["category_id"] = 1
    for record in truth["annotations"][::7]:
        record["num_keypoints"] = 0  # As in the real file, though joints are labelled.
    return truth, without(results, "segmentation", "bbox")


def run(module, truth, results, caps=None, **options):
    """`module` is faster_coco_eval, or the drop-in for it."""
    coco = module.COCO(str(truth))
    evaluation = module.COCOeval_faster(coco, coco.loadRes(str(results)), **options)
    evaluation.params.maxDets = caps or evaluation.params.maxDets
    evaluation.run()
    return evaluation


if __name__ == "__main__":
    import faster_coco_eval

    scenes = {
        "boundary": (mask_scene, {"iouType": "boundary"}),
        "crowdpose": (crowd_scene, CROWDPOSE),
    }
    for name, (scene, options) in scenes.items():
        (folder := FIXTURES / "protocols" / name).mkdir(exist_ok=True)
        stats = run(faster_coco_eval, *write_pair(folder, *scene(0)), **options).stats
        (folder / "expected.json").write_text(json.dumps({"stats": stats.tolist()}) + "\n")
