"""Random batches for MeanAveragePrecision, and comparison with torchmetrics' own class."""

import warnings

import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision as Theirs
from torchvision.ops import box_convert

SIDE = 120  # Room for objects that are small, medium and large.


def _shapes(corners, box_format, dtype, masks):
    boxes = box_convert(torch.tensor(corners).reshape(-1, 4), "xyxy", box_format).to(dtype)
    if not masks:
        return {"boxes": boxes}
    pixels = torch.zeros(len(corners), SIDE, SIDE + 11, dtype=torch.bool)
    for mask, (x1, y1, x2, y2) in zip(pixels, corners.astype(int), strict=True):
        mask[y1:y2, x1:x2] = True
        mask[y1 : (3 * y1 + y2) // 4, x1 : (3 * x1 + x2) // 4] = False
    return {"boxes": boxes, "masks": pixels}


def image(random, box_format="xyxy", dtype=torch.float32, masks=False, least_objects=0):
    """Detections near the objects, with tied scores, wrong labels, crowds and given areas."""

    def corners(count):
        low = random.uniform(0, 15, (count, 2))
        return np.hstack([low, low + random.choice([9, 32, 60, 100], (count, 1))])

    labels = np.array([-3, 0, 1, 7, 70000])
    objects = corners(random.integers(least_objects, 6))
    target = {"labels": torch.tensor(random.choice(labels[:4], len(objects)))}
    if random.random() < 0.5:
        target["iscrowd"] = torch.tensor(random.random(len(objects)) < 0.2).long()
    if random.random() < 0.5:
        target["area"] = torch.tensor(random.choice([0, 500, 1024, 5000, 1e4], len(objects)))
    near = random.integers(len(objects), size=random.integers(12)) if len(objects) else []
    noise = random.uniform(0, 1, (len(near), 4)) * random.choice([0, 2, 6], (len(near), 1))
    found = np.vstack([objects[near] + noise, corners(random.integers(3))])
    found_labels = random.choice(labels, len(found))
    right = np.flatnonzero(random.random(len(near)) < 0.8)
    found_labels[right] = target["labels"].numpy()[np.array(near, int)[right]]
    scores = torch.tensor(random.random(len(found)).round(1))
    preds = {
        "labels": torch.tensor(found_labels),
        "scores": scores.to(dtype if dtype.is_floating_point else torch.float32),
    }
    return (
        preds | _shapes(found, box_format, dtype, masks),
        target | _shapes(objects, box_format, dtype, masks),
    )


def batches(seed, count=3, size=None, **options):
    """A list of (preds, target)."""
    random = np.random.default_rng(seed)
    made = [[image(random, **options) for _ in range(size or 1 + i % 4)] for i in range(count)]
    return [tuple(map(list, zip(*batch, strict=True))) for batch in made]


def fed(metric, given):
    for batch in given:
        metric.update(*batch)
    return metric


def expected(given, **arguments):
    with warnings.catch_warnings(action="ignore"):
        return fed(Theirs(sync_on_compute=False, **arguments), given).compute()


def assert_same(ours, theirs, where="results"):
    """Equal keys in equal order, types, shapes and bits."""
    assert type(ours) is type(theirs), where
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key}]")
    elif isinstance(theirs, torch.Tensor):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        assert ours.numpy().tobytes() == theirs.numpy().tobytes(), (where, ours, theirs)
    else:
        assert ours == theirs, where


def one_box(box=(0, 0, 10, 10), label=1, **more):
    """An image with one row, which serves as `preds` and as `target`."""
    row = {"boxes": torch.tensor([box]).float(), "labels": torch.tensor([label])}
    return row | {"scores": torch.tensor([0.5]), "masks": torch.ones(1, 4, 6).bool()} | more


def nothing():
    return {key: torch.tensor([]) for key in ("boxes", "scores", "masks")} | {
        "labels": torch.tensor([], dtype=torch.int64)
    }
