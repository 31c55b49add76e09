"""Small COCO datasets with their pictures."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 200, 100
NAMES = {7: 'bolt: "é" & <nut>', 3: "yes"}  # Each needs quoting or escaping.


def box(category, bbox, **more):
    return {"image_id": 11, "category_id": category, "bbox": bbox} | more


def rle(pixels):
    encoded = coco_mask.encode(np.asfortranarray(pixels))
    return encoded | {"counts": encoded["counts"].decode()}


def write_coco(folder, objects, images=1, name="gt.json", names=NAMES, **category):
    """The images are p1.png and on, with the ids 11 and on."""
    (folder / "images").mkdir(parents=True)
    listed = []
    for i in range(1, images + 1):
        Image.new("RGB", (WIDTH, HEIGHT), (i, 0, 0)).save(folder / "images" / f"p{i}.png")
        listed.append({"id": 10 + i, "file_name": f"p{i}.png", "width": WIDTH, "height": HEIGHT})
    truth = {
        "images": listed,
        "categories": [{"id": i, "name": text} | category for i, text in names.items()],
        "annotations": [{"id": i + 1} | record for i, record in enumerate(objects)],
    }
    (folder / name).write_text(json.dumps(truth))
    return folder / name
