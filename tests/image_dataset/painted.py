"""Datasets whose objects are painted in colours of their own, which show where they went."""

import itertools
import json

import numpy as np
from PIL import Image

IMAGES = 12
# A class for each image. The background is black, and the padding is made so too.
COLOURS = np.array([c for c in itertools.product((0, 128, 255), repeat=3) if 255 in c][:IMAGES])
POINTS = {"nose": (255, 0, 0), "left_eye": (0, 255, 0), "right_eye": (0, 0, 255)}
PLAIN = {"hue": 0, "saturation": 1, "exposure": 1, "pad": 0, "dtype": "uint8"}


def rectangle(random, width, height, slanted):
    half = random.uniform(0.17, 0.3, 2) * min(width, height)
    corners = half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    angle = random.uniform(0, np.pi) if slanted else 0
    corners = corners @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    reach = corners.max(0)
    corners += random.uniform(reach, [width, height] - reach)
    return corners if slanted else corners.round()


def inside(corners, width, height, margin=0.0):
    """The pixels whose centres a convex ring holds, if it runs clockwise on the screen."""
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    edges = zip(corners, np.roll(corners, -1, 0) - corners, strict=True)
    depths = [((y - p[1]) * d[0] - (x - p[0]) * d[1]) / np.hypot(*d) for p, d in edges]
    return np.min(depths, 0) > -margin


def run_lengths(mask):
    changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
    counts = np.diff(changes, prepend=0, append=mask.size)
    return {"size": list(mask.shape), "counts": counts.tolist()}


def write(folder, kind="bbox"):
    """A COCO file of one object an image. `kind` is bbox, polygon, rle or keypoints."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    truth = {"images": [], "annotations": [], "categories": []}
    for number in range(IMAGES):
        width, height = random.integers(70, 230, 2).tolist()
        corners = rectangle(random, width, height, kind in ("polygon", "rle"))
        mask = inside(corners, width, height)
        record = {"id": number + 1, "image_id": 100 + number, "category_id": 10 + 3 * number}
        if kind == "rle":  # A notch makes it concave.
            mask &= ~inside((corners + corners[0]) / 2, width, height, 1)
            record["segmentation"] = run_lengths(mask)
        elif kind == "polygon":
            record["segmentation"] = [corners.ravel().tolist()]
        x1, y1, x2, y2 = extent(mask)
        record |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": int(mask.sum()), "iscrowd": 0}
        pixels = mask[..., None] * COLOURS[number]
        category = {"id": record["category_id"], "name": f"paint{number}"}
        if kind == "keypoints":
            pixels[:] = 0
            places = np.rint([[width / 2, height / 4], [width * 0.7, height / 2], [20, height / 2]])
            for (x, y), colour in zip(places.astype(int), POINTS.values(), strict=True):
                pixels[y - 7 : y + 7, x - 7 : x + 7] = colour
            record["keypoints"] = np.c_[places, [2, 2, 2]].ravel().tolist()
            record |= {"bbox": [0, 0, width, height], "num_keypoints": 3}
            category["keypoints"] = list(POINTS)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
        image = {"id": 100 + number, "file_name": f"{number}.png", "width": width, "height": height}
        for name, one in zip(truth, (image, record, category), strict=True):
            truth[name].append(one)
    (folder / "truth.json").write_text(json.dumps(truth))
    return folder / "truth.json"


def extent(mask):
    rows, columns = np.nonzero(mask)
    return [int(v) for v in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


def grown(mask, by):
    padded, (height, width) = np.pad(mask, by), mask.shape
    shifts = itertools.product(range(2 * by + 1), repeat=2)
    return np.any([padded[y : y + height, x : x + width] for y, x in shifts], 0)


def paint_of(image, label):
    """The pixels that are at least half of this class's colour, the rest being black."""
    colour, pixels = COLOURS[label].astype(np.int16), image.astype(np.int16)
    level = pixels[
        colour.argmax()
    ]  # Each colour has a channel at 255, and the others at 0 or half.
    expected = np.array([level >> {255: 0, 128: 1, 0: 8}[value] for value in colour])
    return (level >= 128) & (np.abs(pixels - expected).max(0) < 4)
