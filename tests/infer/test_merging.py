"""Merging beside a reference that has no index and compares each box with all the others."""

import numpy as np
import pytest
from boresight.boxes import merge_tiles


def iou(a, b):
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(1)
    areas = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1)
    return shared / np.maximum(areas - shared, 1e-30)


def matching_pairs(boxes, rects, tiles, groups):
    """Each box's matches, best first."""
    pairs = []
    for group in np.unique(groups):
        (members,) = np.nonzero(groups == group)
        x1, y1, x2, y2 = boxes[members].T.astype(np.float32, order="C")
        touch = (x1[:, None] < x2) & (y1[:, None] < y2)
        pairs.append(members[np.argwhere(touch & touch.T)])
    a, b = np.concatenate(pairs).T
    low = np.tile(np.maximum(rects[a, :2], rects[b, :2]), 2)
    high = np.tile(np.minimum(rects[a, 2:], rects[b, 2:]), 2)
    good = (iou(boxes[a].clip(low, high), boxes[b].clip(low, high)) >= 0.5) & (tiles[a] != tiles[b])
    matches = [[] for _ in boxes]
    for one, other in zip(a[good].tolist(), b[good].tolist(), strict=True):
        matches[one].append(other)
    return matches


def brute_force(grid, found, per_class):
    boxes, scores, labels = (np.concatenate(column) for column in zip(*found, strict=True))
    tiles = np.repeat(np.arange(len(grid)), [len(arrays[1]) for arrays in found])
    order = np.argsort(-scores, kind="stable")
    boxes, scores, labels, tiles = (column[order] for column in (boxes, scores, labels, tiles))
    rects = np.array(grid)[tiles]
    margin = np.maximum(2, np.float32(0.02) * np.float32(rects[:, 2:] - rects[:, :2]))
    cut = (rects[:, :2] > 0) & (boxes[:, :2] <= rects[:, :2] + margin)
    cut |= (rects[:, 2:] < rects.max()) & (boxes[:, 2:] >= rects[:, 2:] - margin)
    matches = matching_pairs(boxes, rects, tiles, labels * per_class)
    boxes, cut, taken, merged = boxes.tolist(), cut.any(1), set(), []
    for best, box in enumerate(boxes):
        if best in taken:
            continue
        taken.add(best)
        members, whole = [best], not cut[best]
        for member in members:
            for other in matches[member]:
                if other in taken or tiles[other] == tiles[best]:
                    continue
                taken.add(other)
                if not whole and scores[other] >= scores[best] / 4:
                    whole, piece = not cut[other], boxes[other]
                    union = [*map(min, box[:2], piece[:2]), *map(max, box[2:], piece[2:])]
                    box = piece if whole else union
                    members.append(other)
        merged.append([*box, scores[best], labels[best]])
    return np.array(merged)


@pytest.mark.parametrize(
    ("across", "objects", "classes", "per_class", "least"),
    [
        pytest.param(12, 56_000, 60, True, 100_000, marks=pytest.mark.heavy),
        (3, 1400, 1, True, 2000),
        (2, 4000, 4, False, 5000),
    ],
)
def test_merging_matches_brute_force(across, objects, classes, per_class, least):
    random, side = np.random.default_rng(across), 200 * across + 56
    low = random.uniform(0, side, (objects, 2))
    sizes = random.uniform(4, 40, (objects, 2)) * np.where(random.random((objects, 1)) < 0.02, 9, 1)
    truth, labels = np.hstack([low, low + sizes]), random.integers(0, classes, objects)
    grid = [(x, y, x + 256, y + 256) for y, x in 200 * np.indices((across,) * 2).reshape(2, -1).T]
    found = []
    for x1, y1, x2, y2 in grid:
        parts = truth.clip([x1, y1] * 2, [x2, y2] * 2)
        seen = (parts[:, 2:] - parts[:, :2]).min(1) > 2
        boxes = np.round(4 * (parts[seen] + random.uniform(-1, 1, (seen.sum(), 4)))) / 4
        found.append((boxes, np.float32(random.random(len(boxes)).round(3)), labels[seen]))
    count = sum(len(arrays[1]) for arrays in found)
    merged = merge_tiles(grid, found, per_class=per_class)
    assert count >= least and len(merged.scores) < 0.8 * count
    assert np.array_equal(np.column_stack(merged), brute_force(grid, found, per_class))
