"""Seeded ground truth and results of the size of a COCO val2017 submission.

`boresight.scenes` has three classes and objects that hardly touch, so it would make matching too
easy. Here classes have a long tail, objects overlap, and most detections are weak near misses.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Record = dict[str, Any]

IMAGE_SIZES = [(640, 480), (640, 427), (480, 640), (500, 375), (427, 640), (612, 612)]
CLASSES = 80
OUTLINE_POINTS = 24
# A standing person's 17 keypoints in COCO's order, as fractions of the box.
POSE = np.column_stack(
    [
        [50, 55, 45, 61, 39, 72, 28, 84, 16, 88, 12, 63, 37, 65, 35, 66, 34],
        [8, 6, 6, 8, 8, 21, 21, 36, 36, 50, 50, 53, 53, 74, 74, 95, 95],
    ]
) / 100  # fmt: skip


def _random_boxes(random: np.random.Generator, count: int, size: Floats) -> Floats:
    """x, y, w and h inside the image. About 30% are small and 30% large."""
    side = random.lognormal(np.log(55), 1.0, (count, 1))
    aspect = random.lognormal(0, 0.3, (count, 1)) ** np.array([1, -1])
    sides = np.clip(side * aspect, 4, size)
    return np.hstack([random.random((count, 2)) * (size - sides), sides])


def _random_classes(random: np.random.Generator, count: int, classes: int) -> NDArray[np.int64]:
    """Ids from 1. The nth class is 1/n as common as the first."""
    weights = 1 / np.arange(1, classes + 1)
    return random.choice(classes, count, p=weights / weights.sum()) + 1


def _random_shapes(random: np.random.Generator, count: int, kind: str) -> Floats:
    """[count, points, 2] as fractions of a box: a pose, or the outline of a blob."""
    if kind == "keypoints":
        poses: Floats = POSE + random.normal(0, 0.05, (count, *POSE.shape))
        return poses.clip(0, 1)
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    lobes = np.sin(
        random.integers(2, 6, (count, 1)) * angles + random.uniform(0, 2 * np.pi, (count, 1))
    )
    radii = 0.42 + 0.08 * lobes
    return np.dstack([0.5 + radii * np.cos(angles), 0.5 + radii * np.sin(angles)])


def _placed(shapes: Floats, boxes: Floats) -> Floats:
    points: Floats = boxes[:, None, :2] + shapes * boxes[:, None, 2:]
    return points


def _encoded(outlines: Floats, size: Floats) -> list[Record]:
    from pycocotools import mask

    rings = outlines.reshape(len(outlines), -1).tolist()
    masks = mask.frPyObjects(rings, int(size[1]), int(size[0]))
    return [{"size": one["size"], "counts": one["counts"].decode()} for one in masks]


def _objects(
    random: np.random.Generator, kind: str, size: Floats, boxes: Floats, shapes: Floats
) -> Iterator[Record]:
    """Annotations, without their ids. As in COCO's files, every one has a mask."""
    outlines = _random_shapes(random, len(boxes), "segm") if kind == "keypoints" else shapes
    outlines = _placed(outlines, boxes).round(2)
    for box, outline, points in zip(boxes, outlines, _placed(shapes, boxes), strict=True):
        crowd = random.random() < 0.012
        x, y = outline.T
        record = {
            "segmentation": _encoded(outline[None], size)[0]
            if crowd
            else [outline.ravel().tolist()],
            "area": float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2),
            "iscrowd": int(crowd),
            "bbox": box.round(2).tolist(),
        }
        if kind == "keypoints":
            labelled = not crowd and box[2] * box[3] > 32**2
            visibility = random.choice(3, len(points), p=[0.3, 0.1, 0.6]) * labelled
            rows = np.column_stack([points.round(), visibility]) * (visibility > 0)[:, None]
            record["keypoints"] = rows.astype(int).ravel().tolist()
            record["num_keypoints"] = int(np.count_nonzero(visibility))
        yield record


def _image(random: np.random.Generator, name: str, size: Floats) -> tuple[list[Record], ...]:
    """One image's annotations and results, without ids."""
    kind = "bbox" if name == "rounded" else name
    all_classes, mean_objects, count = (1, 4, 20) if kind == "keypoints" else (CLASSES, 9, 100)
    objects = int(random.geometric(1 / mean_objects))
    boxes = _random_boxes(random, objects, size)
    classes = random.choice(_random_classes(random, 4, all_classes), objects)
    shapes = _random_shapes(random, objects, kind)
    annotations = [
        record | {"category_id": int(category)}
        for record, category in zip(
            _objects(random, kind, size, boxes, shapes), classes, strict=True
        )
    ]

    # Each detection aims at an object. The first aim well, and the rest are worse and less sure.
    rank = np.arange(count)
    aim = np.where(rank < objects, rank, random.integers(0, objects, count))
    error = random.lognormal(np.where(rank < objects, np.log(0.05), np.log(0.25)), 0.6)
    found = boxes[aim] + random.normal(0, error[:, None], (count, 4)) * np.tile(boxes[aim, 2:], 2)
    stray = random.random(count) < np.where(rank < objects, 0.15, 0.4)
    found[stray] = _random_boxes(random, int(stray.sum()), size)
    found[:, :2] = np.clip(found[:, :2], 0, size - 2)
    found[:, 2:] = np.clip(found[:, 2:], 2, size - found[:, :2])
    confused = random.random(count) < np.where(rank < objects, 0.1, 0.5)
    labels = np.where(confused, _random_classes(random, count, all_classes), classes[aim])
    scores = np.exp(-8 * np.minimum(error, 0.6)) * random.uniform(0.3, 1, count)
    scores[stray] /= 3
    jitter = random.normal(0, error[:, None, None] / 4, shapes[aim].shape)
    points = _placed(shapes[aim] + jitter, found)

    def written(values: Floats, decimals: int) -> Any:
        """A model's float32 values, which have some 17 digits in JSON unless they are rounded."""
        return (values.round(decimals) if name == "rounded" else values.astype(np.float32)).tolist()

    columns = {"category_id": labels.tolist()}
    if kind == "keypoints":
        rows = np.dstack([points, random.random(points.shape[:2])])
        columns["keypoints"] = written(rows.reshape(count, -1), 2)
    else:
        columns["bbox"] = written(found, 2)
    if kind == "segm":
        columns["segmentation"] = _encoded(points, size)
    columns["score"] = written(scores, 3)
    results = [{key: values[i] for key, values in columns.items()} for i in np.argsort(-scores)]
    return annotations, results


def generate(name: str, images: int, folder: Path) -> None:
    """Writes gt.json and dt.json. `name` is bbox, rounded (boxes), segm or keypoints."""
    random = np.random.default_rng(0)
    classes = range(1, 2 if name == "keypoints" else CLASSES + 1)
    truth: Record = {"info": {}, "images": [], "annotations": []}
    truth["categories"] = [{"id": number, "name": f"class {number}"} for number in classes]
    with (folder / "dt.json").open("w") as file:
        for image_id in range(1, images + 1):
            width, height = IMAGE_SIZES[random.integers(len(IMAGE_SIZES))]
            image = {"file_name": f"{image_id:012}.jpg", "width": width, "height": height}
            truth["images"].append(image | {"id": image_id})
            annotations, results = _image(random, name, np.array([width, height], float))
            for record in annotations:
                ids = {"image_id": image_id, "id": len(truth["annotations"]) + 1}
                truth["annotations"].append(record | ids)
            file.write("[" if image_id == 1 else ", ")
            file.write(json.dumps([{"image_id": image_id} | one for one in results])[1:-1])
        file.write("]")
    (folder / "gt.json").write_text(json.dumps(truth, separators=(",", ":")))
