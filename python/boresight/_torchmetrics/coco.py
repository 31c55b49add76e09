"""COCO files as the arguments of `update`."""

import contextlib
import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boresight._errors import InvalidInput
from boresight.compat import COCO

Images = list[dict[str, Tensor]]

_FIELDS = {
    "labels": ("category_id", torch.int32),
    "scores": ("score", torch.float32),
    "iscrowd": ("iscrowd", torch.int32),
    "area": ("area", torch.float32),
    "boxes": ("bbox", torch.float32),
}


def read_coco(preds: Any, target: Any, iou_type: Sequence[str]) -> tuple[Images, Images]:
    """The images that have objects come first, and then those that have only detections."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(os.fspath(target))
        found = truth.loadRes(preds)
    records = [*truth.dataset["annotations"], *found.dataset["annotations"]]
    image_ids = dict.fromkeys(record["image_id"] for record in records)
    boxes = ["boxes"] if "bbox" in iou_type else []

    def tensors(file: str, coco: COCO, image_id: Any, keys: list[str]) -> dict[str, Tensor]:
        own, image = coco.imgToAnns.get(image_id, []), {}
        try:
            for key in keys:
                field, dtype = _FIELDS[key]
                image[key] = torch.tensor([record[field] for record in own], dtype=dtype)
            if "segm" in iou_type:
                masks = np.array([truth.annToMask(record) for record in own], np.uint8)
                image["masks"] = torch.from_numpy(masks)
        except KeyError as error:
            raise InvalidInput(
                f"{file}: image {image_id!r}, or a record of it, has no {error}; add it, or choose "
                "another iou_type"
            ) from None
        return image

    return (
        [tensors("coco_preds", found, i, ["scores", "labels", *boxes]) for i in image_ids],
        [
            tensors("coco_target", truth, i, ["labels", "iscrowd", "area", *boxes])
            for i in image_ids
        ],
    )
