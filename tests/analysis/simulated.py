"""Seeded images and detectors of them, quick enough to make by the thousand."""

import json

import numpy as np

import boresight


def objects(random, images, classes=3):
    """Columns, with an image's difficulty shared by all of its objects."""
    image = np.repeat(np.arange(images), random.integers(1, 7, images))
    sides = np.exp(random.uniform(np.log(12), np.log(160), (len(image), 1)))
    boxes = np.hstack([random.uniform(0, 400, (len(image), 2)), sides, sides * 0.8]).round(1)
    return {
        "image": image,
        "category": random.integers(1, classes + 1, len(image)),
        "box": boxes,
        "difficulty": random.uniform(0.3, 1.7, images)[image],
    }


def detect(random, truth, noise=0.08, digits=6):
    """Two guesses at each object, of which the second is often junk. Few digits give ties."""
    row = np.tile(np.arange(len(truth["image"])), 2)
    quality = np.repeat([1.0, 0.6], len(row) // 2)
    spread = noise * truth["difficulty"][row] / quality**3
    box = truth["box"][row]
    box = box + random.normal(0, 1, box.shape) * spread[:, None] * box[:, [2, 3, 2, 3]]
    confused = random.random(len(row)) < 0.1
    other = random.integers(1, truth["category"].max() + 1, len(row))
    kept = random.random(len(row)) < 0.9
    columns = {
        "image": truth["image"][row],
        "category": np.where(confused, other, truth["category"][row]),
        "box": np.abs(box).round(2),
        "score": (quality * random.uniform(0.2, 1, len(row))).round(digits),
    }
    return {name: column[kept] for name, column in columns.items()}


def ground_truth(truth):
    made = boresight.GroundTruth(range(1, truth["category"].max() + 1))
    starts = np.flatnonzero(np.diff(truth["image"], prepend=-1, append=-1))
    for image, rows in enumerate(map(slice, starts, starts[1:])):
        made.add(image, boxes_xywh=truth["box"][rows], category_ids=truth["category"][rows])
    return made


def detections(found):
    made = boresight.Detections()
    made.add(
        found["image"],
        boxes_xywh=found["box"],
        scores=found["score"],
        category_ids=found["category"],
    )
    return made


def records(columns):
    keys = {"image": "image_id", "category": "category_id", "box": "bbox", "score": "score"}
    lists = {keys[name]: column.tolist() for name, column in columns.items() if name in keys}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def coco(annotations, names, images):
    """COCO ground truth for images 0 to `images` - 1, and classes from 1."""
    return {
        "images": [
            {"id": i, "file_name": f"{i}.png", "width": 640, "height": 600} for i in range(images)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(names, 1)],
        "annotations": [
            {"id": i, "iscrowd": 0, "area": row["bbox"][2] * row["bbox"][3]} | row
            for i, row in enumerate(annotations, 1)
        ],
    }


def save(folder, **documents):
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    return [folder / f"{name}.json" for name in documents]
