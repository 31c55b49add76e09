"""What `loadRes` checks in results, and adds to them."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from boresight._errors import InvalidInput
from boresight.compat import mask


class UnfitInput(InvalidInput, AssertionError):
    """Where pycocotools fails an assertion."""


def check_images(image_ids: Iterable[Any], known: Collection[Any]) -> None:
    listed = set(known)
    unknown = [image_id for image_id in dict.fromkeys(image_ids) if image_id not in listed]
    if not unknown:
        return
    advice = "check that both are of the same split"
    text = isinstance(unknown[0], str)
    if listed and all(isinstance(image_id, str) != text for image_id in listed):
        theirs, ours = ("string", "number") if text else ("number", "string")
        advice = f"it is a {theirs}, but there each is a {ours}, so write both with the same type"
    raise UnfitInput(
        f"Results do not correspond to current coco set: image_id {unknown[0]!r} is not in the "
        f"ground truth ({len(unknown)} in all); {advice}"
    )


def _complete_box(result: dict[str, Any]) -> None:
    box = result["bbox"]
    if "segmentation" not in result:
        left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
        result["segmentation"] = [[left, top, left, bottom, right, bottom, right, top]]
    result["area"] = box[2] * box[3]


def _complete_pose(result: dict[str, Any]) -> None:
    xs, ys = np.asarray(result["keypoints"][0::3]), np.asarray(result["keypoints"][1::3])
    left, top = xs.min(), ys.min()
    width, height = xs.max() - left, ys.max() - top
    result.update(area=width * height, bbox=[left, top, width, height])


def complete(results: list[dict[str, Any]], header: dict[str, Any]) -> dict[str, Any]:
    """A dataset. Ids, areas and missing shapes are added in place, as the first result decides."""
    dataset = {**header, "annotations": results}
    first = results[0] if results else {}
    if "caption" in first:
        captioned = {result["image_id"] for result in results}
        dataset["images"] = [image for image in header["images"] if image["id"] in captioned]
        del dataset["categories"]
        kind = "caption"
    elif first.get("bbox") is not None and len(first["bbox"]) > 0:
        kind = "bbox"
    elif "segmentation" in first or "keypoints" in first:
        kind = "segmentation" if "segmentation" in first else "keypoints"
    else:
        return dataset
    images = {image["id"]: image for image in header["images"]} if kind == "segmentation" else {}
    for number, result in enumerate(results, start=1):
        if kind != "caption" and kind not in result:
            raise KeyError(f"result {number} has no {kind!r}, though the first has; give each one")
        if kind == "bbox":
            _complete_box(result)
        elif kind == "keypoints":
            _complete_pose(result)
        elif kind == "segmentation":
            rle = to_rle(result["segmentation"], images[result["image_id"]])
            result["area"] = mask.area(rle)
            if "bbox" not in result:
                result["bbox"] = mask.toBbox(rle)
        result["id"] = number
        if kind in ("bbox", "segmentation"):
            result["iscrowd"] = 0
    return dataset


def to_rle(segmentation: Any, image: dict[str, Any]) -> Any:
    """Compressed RLE is returned as it is."""
    if isinstance(segmentation, dict):
        compressed = isinstance(segmentation["counts"], str | bytes)
        return segmentation if compressed else mask.frPyObjects(segmentation, 0, 0)
    rings = mask.frPyObjects(segmentation or [[]], image["height"], image["width"])
    return rings if isinstance(rings, dict) else mask.merge(rings)
