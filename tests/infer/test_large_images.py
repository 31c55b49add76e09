import json

import numpy as np
import pytest
from boresight.boxes import Sniper, merge_tiles, nms, vote
from infer import tiny
from support import shared

from boresight import Detector, InvalidInput

# Inside one tile of 128, inside an overlap, across a seam, across a corner, over many tiles, and a
# small one in the hollow of that one's class.
OBJECTS = [
    [0, 0, 20, 30, 0],
    [108, 10, 124, 30, 0],
    [180, 20, 260, 60, 1],
    [80, 80, 150, 150, 2],
    [20, 180, 390, 290, 0],
    [380, 100, 400, 140, 2],
]


def picture(objects=OBJECTS, width=400, height=300):
    pixels = np.zeros((height, width, 3), np.uint8)
    for x1, y1, x2, y2, label in objects:
        pixels[y1:y2, x1:x2, label] = 255
    return pixels


def finder(backend, **settings):
    return Detector(backend, **dict(backend.SETTINGS) | settings)


def assert_found(found, objects, tolerance):
    assert len(found.scores) == len(objects)
    rows = np.array(tiny.rows_of(found))
    for one in objects:
        errors = np.abs(rows - one)
        assert ((errors.max(1) <= tolerance) & (errors[:, 4] == 0)).sum() == 1, (one, rows)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({"tile": 128, "tiles_only": True}, 0),
        ({"tile": 128, "tiles_only": True, "tile_overlap": 0.05, "batch_size": 5}, 0),
        ({"tile": 128, "tiles_only": True, "mirror": True}, 0.01),
        ({"tile": 128}, 3),
        ({"tile": (64, 128, 256), "tiles_only": True}, 1),
    ],
)
def test_an_object_on_a_seam_appears_once_and_whole(settings, tolerance):
    assert_found(finder(tiny.Rectangles(128), **settings)(picture()), OBJECTS, tolerance)


@pytest.mark.parametrize("seed", range(20))
def test_any_scene_is_found_through_any_tiles(seed):
    random = np.random.default_rng(seed)
    objects = []
    for x, y, label in np.ndindex(3, 2, 3):  # Those of one class never touch.
        x1, x2 = sorted(130 * x + 8 * random.choice(16, 2, replace=False))
        y1, y2 = sorted(150 * y + 8 * random.choice(18, 2, replace=False))
        objects.append([x1, y1, x2, y2, label])
    side = int(random.integers(40, 200))
    made = finder(tiny.Rectangles(side), tile=side, tiles_only=True, threads=1 + seed % 3)
    assert_found(made(picture(objects)), objects, tolerance=0)


@pytest.mark.parametrize("settings", [{}, {"tiles_only": True}])
def test_one_tile_equals_untiled_inference(cells, settings):
    image = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8).repeat(9, 0).repeat(9, 1)
    plain = Detector(cells, "yolox", threads=1)(image)
    tiled = Detector(cells, "yolox", threads=1, tile=(63, 640), **settings)(image)
    assert len(plain.scores) > 10
    assert all(np.array_equal(a, b) for a, b in zip(plain, tiled, strict=True))


def test_a_small_object_inside_a_large_one_of_its_class_survives_merging():
    large, small = ([[10, 10, 95, 90]], [0.9], [0]), ([[82, 40, 92, 50]], [0.8], [0])
    assert len(merge_tiles([(0, 0, 100, 100), (80, 0, 180, 100)], [large, small]).scores) == 2


@pytest.mark.parametrize("size", [None, 128])
def test_scales_and_mirror_images_vote_for_the_same_boxes(size):
    backend = tiny.Rectangles(size)
    assert_found(finder(backend, scales=(0.5, 1, 1.5), mirror=True)(picture()), OBJECTS, 1)
    free = [(160, 224)] * 2 + [(320, 416)] * 2 + [(480, 608)] * 2
    assert size or [shape[2:] for shape in backend.shapes] == free


def test_a_batch_never_mixes_sizes():
    backend = tiny.Rectangles()
    for found in finder(backend, scales=(0.5, 1), mirror=True, batch_size=3).detect(
        [picture()] * 2
    ):
        assert_found(found, OBJECTS, 1)
    assert [shape[0] for shape in backend.shapes] == [2] * 4


def iou(box, others, extra):
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]) + extra
    shared_area = sides.clip(0).prod(1)
    areas = (others[:, 2:] - others[:, :2] + extra).prod(1) + (box[2:] - box[:2] + extra).prod()
    return shared_area / (areas - shared_area)


def crowd(seed, count, extent):
    random = np.random.default_rng(seed)
    starts = random.uniform(0, extent, (count, 2))
    boxes = np.hstack([starts, starts + random.uniform(1, 30, (count, 2))]).astype(np.float32)
    return boxes, (random.random(count) ** 3).astype(np.float32), random.integers(0, 3, count)


@pytest.mark.parametrize(("count", "extent"), [(0, 1), (1, 1), (300, 150), (6000, 700)])
def test_face_voting_follows_the_reference(count, extent):
    boxes, scores, _ = crowd(count, count, extent)
    rest, expected = np.column_stack([boxes, scores]).astype(float)[np.argsort(-scores)], []
    while len(rest):
        near = iou(rest[0, :4], rest[:, :4], 1) >= 0.3
        group, rest = rest[near], rest[~near]
        if len(group) > 1 or not len(rest):
            expected.append([*np.average(group[:, :4], 0, group[:, 4]), group[0, 4]])
    expected = np.reshape([row for row in expected[:750] if row[4] >= 0.01], (-1, 5))
    found = vote((boxes, scores, [0] * count), wider_face=True)
    np.testing.assert_allclose(np.column_stack(found[:2]), expected, atol=1e-4)
    assert count < 6000 or len(expected) == 750


@pytest.mark.parametrize("per_class", [True, False])
def test_nms_keeps_what_torchvision_keeps(per_class):
    import torch
    from torchvision.ops import nms as their_nms

    boxes, scores, labels = crowd(5, 3000, 200)
    apart = boxes.astype(float) + 1000 * per_class * labels[:, None]
    kept = their_nms(torch.tensor(apart), torch.tensor(scores).double(), 0.4).numpy()
    found = nms((boxes, scores, labels), iou=0.4, per_class=per_class)
    assert np.array_equal(found.boxes_xyxy, boxes[kept]) and len(kept) < 2500


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (([[0, 0, 1, np.nan]], [1], [0]), "box 1 .* not finite"),
        (([[0, 0, 1, 1]], [1, 1], [0]), r"\[1, 4\], with 2 scores"),
        (([[0, 0, 1, 1]], [1], [-1]), "from 0"),
    ],
)
def test_unusable_boxes_are_refused(boxes, message):
    with pytest.raises(InvalidInput, match=message):
        nms(boxes)


@pytest.mark.parametrize("cap", [-1, 20])
def test_sniper_reproduces_paddledetection_with_its_clipping(cap):
    data = json.loads(shared("data/sniper/chips.json").read_text())
    expected = json.loads(shared("data/sniper/expected.json").read_text())[f"max_per_img_{cap}"]
    sniper, proposals = Sniper(max_per_image=cap, reference_clipping=True), []
    for image in data["images"]:
        chips = [chip for chip in data["chips"] if chip["image_id"] == image["id"]]
        corners, scales = sniper.chips(image["width"], image["height"])
        assert corners.tolist() == [chip["chip"] for chip in chips]
        assert scales.tolist() == [chip["scale_index"] for chip in chips]
        rows = [np.reshape(chip["detections"], (-1, 6)) for chip in chips]
        found = [(r[:, 2:], r[:, 1], r[:, 0]) for r in (r[r[:, 0] >= 0] for r in rows)]
        merged = sniper.merge(image["width"], image["height"], found)
        for (x1, y1, x2, y2), score, label in zip(*(a.tolist() for a in merged), strict=True):
            ids = {"image_id": image["id"], "category_id": data["class_to_category"][label]}
            proposals.append(ids | {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": score})
    assert proposals == expected["proposals"]


def test_sniper_clips_boxes_to_the_image_by_default():
    found = [([[-5, -5, 120, 90]], [0.5], [200])]
    options = {"target_sizes": [100], "valid_ranges": [(-1, -1)]}
    assert tiny.rows_of(Sniper(**options).merge(100, 80, found)) == [[0, 0, 100, 80, 200]]
    as_reference = Sniper(**options, reference_clipping=True)
    assert tiny.rows_of(as_reference.merge(100, 80, found)) == [[1, 1, 120, 90, 99]]


def test_each_of_snipers_scales_finds_the_objects_in_its_range():
    small, large = [330, 232, 346, 248, 0], [40, 40, 200, 160, 1]
    chips = {"sniper": (800, 128), "chip_size": 128, "chip_stride": 64}

    def found(*ranges):
        return finder(tiny.Rectangles(128), **chips, sniper_ranges=ranges)(picture([small, large]))

    assert_found(found(0.9, -1, 0.2, -1), [large], 3)
    assert_found(found(-1, 0.05, 0.9, -1), [small], 0.5)
