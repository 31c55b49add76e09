"""Seeded label maps, and files of them as other tools write them."""

import json

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage
from support import FIXTURES

SAMPLES = FIXTURES / "segmentation"


def blob_pair(seed, shape, labels=3, noise=0.35):
    """A true map of smooth regions, and a prediction that is somewhat like it."""
    random = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(
        random.normal(size=(2, labels, *shape)), [0, 0, *[2] * len(shape)]
    )
    return [
        field.argmax(0).astype(np.uint8) for field in (fields[0], fields[0] + noise * fields[1])
    ]


def save_png(path, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(labels).save(path)
    return path


def save_nifti(path, labels, spacing=(1, 1, 1), affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([*spacing, 1.0]) if affine is None else affine
    nibabel.save(nibabel.Nifti1Image(labels, affine, dtype=labels.dtype), path)
    return path


def read_nifti(path):
    image = nibabel.load(path)
    return np.asanyarray(image.dataobj), image.header.get_zooms()


def colours_of(ids):
    return np.stack([ids & 255, ids >> 8 & 255, ids >> 16], -1).astype(np.uint8)


def read_panoptic(path):
    """{image id: (map of ids, segments)}, and the categories."""
    document = json.loads(path.read_text())
    images = {}
    for record in document["annotations"]:
        colours = np.asarray(Image.open(path.with_suffix("") / record["file_name"]), np.int32)
        images[record["image_id"]] = colours @ [1, 256, 65536], record["segments_info"]
    return images, document.get("categories")


def save_panoptic(path, images, categories=None):
    records = []
    for image_id, (ids, segments) in images.items():
        save_png(path.with_suffix("") / f"{image_id}.png", colours_of(ids))
        records.append(
            {"image_id": image_id, "file_name": f"{image_id}.png", "segments_info": segments}
        )
    listed = {"categories": categories} if categories else {}
    path.write_text(json.dumps({"annotations": records} | listed))
    return path


def expected(folder):
    return json.loads((folder / "expected.json").read_text())
