"""Runs real clients in a fresh process, and pickles their results: `clients.py LIBRARY FOLDER`."""

import copy
import importlib.metadata
import json
import pickle
import sys
from pathlib import Path

import numpy as np


def torchmetrics_map(folder):
    import torch
    from pycocotools.coco import COCO
    from torchmetrics.detection import MeanAveragePrecision

    truth = COCO(folder / "gt.json")
    found = truth.loadRes(str(folder / "dt.json"))

    def tensors(coco, image_id, **extra):
        rows = coco.imgToAnns[image_id]
        masks = np.array([coco.annToMask(one) for one in rows], bool).reshape(-1, 150, 160)
        return {
            "boxes": torch.tensor([one["bbox"] for one in rows], dtype=torch.float32).reshape(
                -1, 4
            ),
            "labels": torch.tensor([one["category_id"] for one in rows], dtype=torch.int64),
            "masks": torch.from_numpy(masks),
        } | {name: torch.tensor([one[key] for one in rows]) for name, key in extra.items()}

    images = [image for image in truth.imgs if truth.imgToAnns[image]]
    computed = []
    for options in (
        {"iou_type": ("bbox", "segm"), "class_metrics": True, "extended_summary": True},
        {"max_detection_thresholds": [1, 2, 300], "average": "micro"},
    ):
        metric = MeanAveragePrecision(box_format="xywh", **options)
        metric.update(
            [tensors(found, image, scores="score") for image in images],
            [tensors(truth, image, iscrowd="iscrowd") for image in images],
        )
        computed.append(metric.compute())
    return as_numpy(computed)


def as_numpy(value):
    if isinstance(value, dict):
        return {key: as_numpy(one) for key, one in value.items()}
    return [as_numpy(one) for one in value] if isinstance(value, list) else np.asarray(value)


def targets_of(batch):
    return [target for _, target in batch]


def forking_loader(folder):
    from torch.utils.data import DataLoader
    from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2

    dataset = CocoDetection(folder, folder / "gt.json")
    wrapped = wrap_dataset_for_transforms_v2(dataset, target_keys=["image_id", "masks"])
    with_objects = [i for i, image in enumerate(dataset.ids) if dataset.coco.imgToAnns[image]]
    options = {"num_workers": 2, "multiprocessing_context": "fork", "collate_fn": targets_of}
    records = list(DataLoader(dataset, batch_size=2, **options))
    return records, as_numpy(list(DataLoader(wrapped, sampler=with_objects, **options)))


def batch_by_batch(folder):
    """As torchvision's detection reference: two ranks, a padded sampler, and an empty batch."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    results = json.loads((folder / "dt.json").read_text())
    outputs = {}
    for iou_type in ("bbox", "segm"):
        truth = copy.deepcopy(COCO(folder / "gt.json"))
        evaluator = COCOeval(truth, iouType=iou_type)
        order = truth.getImgIds()
        seen, records = [], []
        for batch in (order[:1], order[1:3], order[3:], order[1:2]):
            mine = [copy.deepcopy(one) for one in results if one["image_id"] in batch]
            evaluator.cocoDt = COCO.loadRes(truth, mine) if mine else COCO()
            evaluator.params.imgIds = list(np.unique(batch))
            evaluator.evaluate()
            seen += evaluator.params.imgIds
            cube = np.asarray(evaluator.evalImgs).reshape(-1, 4, len(batch))
            records.append(pickle.loads(pickle.dumps(cube)))
        image_ids, first = np.unique(seen, return_index=True)
        evaluator.evalImgs = list(np.concatenate(records, axis=2)[..., first].flatten())
        evaluator.params.imgIds = list(image_ids)
        evaluator._paramsEval = copy.deepcopy(evaluator.params)
        evaluator.accumulate()
        evaluator.summarize()
        outputs[iou_type] = evaluator.stats, evaluator.eval["precision"], evaluator.eval["scores"]
    return outputs


def main(library, folder):
    if library == "boresight":
        from boresight import compat

        # As where pycocotools is not installed.
        finder = importlib.metadata.MetadataPathFinder
        search = finder.find_distributions
        finder.find_distributions = lambda context: (
            iter(()) if context.name == "pycocotools" else search(context)
        )
        compat.install()
    from pycocotools.cocoeval import COCOeval

    assert COCOeval.__module__.startswith(library)
    clients = (torchmetrics_map, forking_loader, batch_by_batch)
    outputs = {client.__name__: client(folder) for client in clients}
    (folder / f"{library}.pickle").write_bytes(pickle.dumps(outputs))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
