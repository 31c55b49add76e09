"""The benchmarks' rules, said again slowly and plainly.

An object is (image, class, corners, ...) and a detection is (image, class, corners, score).
"""

import heapq

import numpy as np


def iou(a, b, extra=1):
    w = min(a[2], b[2]) - max(a[0], b[0]) + extra
    h = min(a[3], b[3]) - max(a[1], b[1]) + extra
    areas = sum((c[2] - c[0] + extra) * (c[3] - c[1] + extra) for c in (a, b))
    return w * h / (areas - w * h) if w > 0 and h > 0 else 0


def all_points(recall, precision):
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(np.sum(np.diff(recall, prepend=0) * envelope))


def eleven_points(recall, precision):
    return np.mean([precision[recall >= i * 0.1].max(initial=0) for i in range(11)])


def trapezoids(recall, precision):
    precision = np.concatenate([[1], precision])
    return float(np.sum(np.diff(recall, prepend=0) * (precision[1:] + precision[:-1]) / 2))


def match(objects, found, extra=1, strict=False, second_choice=False):
    """(class, score, hit) for each detection that counts. Objects end in `difficult`."""
    taken, outcomes = set(), []
    for image, label, box, score in found:
        own = [i for i, o in enumerate(objects) if o[:2] == (image, label)]
        own = [i for i in own if not (second_choice and i in taken)]
        best = max(own, key=lambda i: iou(box, objects[i][2], extra), default=None)
        overlap = 0 if best is None else iou(box, objects[best][2], extra)
        reached = overlap > 0.5 if strict else overlap >= 0.5
        if not (reached and objects[best][3]):
            outcomes.append((label, score, reached and best not in taken))
            taken |= {best} if reached else set()
    return outcomes


def by_score(rows, score=-1):
    return sorted(rows, key=lambda row: -row[score])


def mean_ap(objects, outcomes, area=all_points):
    counted = [label for _, label, _, difficult in objects if not difficult]
    aps = []
    for label in set(counted):
        hits = np.cumsum([hit for own, _, hit in by_score(outcomes, 1) if own == label])
        aps.append(area(hits / counted.count(label), hits / np.arange(1, len(hits) + 1)))
    return {"mAP": float(np.mean(aps))}


def activitynet_rows(found):
    kept = []
    for frame in sorted({row[0] for row in found}):
        heap = []
        for _, label, (x1, y1, x2, y2), score in (row for row in found if row[0] == frame):
            if len(heap) < 50:
                heapq.heappush(heap, (score, label, y1, x1, y2, x2))
            elif score > heap[0][0]:
                heapq.heapreplace(heap, (score, label, y1, x1, y2, x2))
        kept += [(frame, c, (x1, y1, x2, y2), s) for s, c, y1, x1, y2, x2 in by_score(heap, 0)]
    return kept


def ava(objects, found, slowfast):
    if not slowfast:
        found = activitynet_rows(found)
        rows = activitynet_rows([(*o[:3], 1) for o in objects])
        objects = [(*row[:3], False) for row in rows]
    return mean_ap(objects, match(objects, found, extra=0)[::-1])


def widerface(objects, found):
    """Objects end in their difficulty."""
    low, high = min(1, *(row[3] for row in found)), max(0, *(row[3] for row in found))
    thresholds = 1 - np.arange(1, 1001) / 1000
    metrics = {}
    for level, name in enumerate(["easy", "medium", "hard"]):
        proposed, recalled = np.zeros(1000), np.zeros(1000)
        for image in {o[0] for o in objects}:
            faces = [o for o in objects if o[0] == image]
            seen, count = set(), 0
            counts = np.zeros((2, 1000))
            for _, _, box, score in (row for row in found if row[0] == image):
                best = max(range(len(faces)), key=lambda i: iou(box, faces[i][2]))
                reached = iou(box, faces[best][2]) >= 0.5
                count += not reached or faces[best][3] <= level
                seen |= {best} if reached and faces[best][3] <= level else set()
                counts[:, (score - low) / (high - low) >= thresholds] = [[count], [len(seen)]]
            proposed, recalled = proposed + counts[0], recalled + counts[1]
        total = sum(o[3] <= level for o in objects)
        metrics[name] = all_points(recalled / total, recalled / np.maximum(proposed, 1))
    return metrics


def recall(objects, found, counts, extra):
    objects = [o for o in objects if not o[3]]
    metrics = {}
    for count in counts:
        best = []
        for image in {o[0] for o in objects}:
            boxes = [row[2] for row in by_score(found[::-1]) if row[0] == image][:count]
            own = [o[2] for o in objects if o[0] == image]
            left = np.array([[iou(a, b, extra) for b in boxes] for a in own], np.float32)
            for _ in range(min(left.shape)):
                row, column = np.unravel_index(left.argmax(), left.shape)
                best.append(float(left[row, column]))
                left[row] = left[:, column] = -1
        reached = np.array(best)[:, None] >= np.linspace(0.5, 0.95, 10)
        metrics[f"AR{count}"] = float(reached.sum() / 10 / len(objects))
    return metrics


def tube_iou(a, b):
    """A tube is {frame: (corners, score)}."""
    both = a.keys() & b.keys()
    total = sum(iou(a[frame][0], b[frame][0]) for frame in both)
    return total / len(a.keys() | b.keys()) if len(both) > 1 else 0


def tube_score(tube):
    return np.mean([score for _, score in tube.values()])


def link(frames):
    """From each frame's list of (corners, score)."""
    filled = [t for t, boxes in enumerate(frames) if boxes]
    if not filled:
        return []
    frames = [list(frames[min(filled, key=lambda f: abs(f - t))]) for t in range(len(frames))]

    def weight(a, b):
        s, t = np.float32(a[1]), np.float32(b[1])
        return np.float32(iou(a[0], b[0], 0)) + (s + t) + 0.5 * (s * t)

    tubes = []
    while all(frames) and len(tubes) < 3:
        paths = [(np.float32(0), [box]) for box in frames[-1]]
        for boxes in frames[-2::-1]:
            onward = [[(weight(a, p[0]) + w, [a, *p]) for w, p in paths] for a in boxes]
            paths = [max(choices, key=lambda c: c[0]) for choices in onward]
        tubes.append(dict(enumerate(max(paths, key=lambda c: c[0])[1], 1)))
        for frame, box in tubes[-1].items():
            frames[frame - 1].remove(box)
    kept = []
    for tube in sorted(tubes, key=tube_score)[::-1]:
        kept += [tube] if all(tube_iou(tube, other) <= 0.3 for other in kept) else []
    return kept


def video_map(truth, found):
    """Both are lists of (video, class, tube)."""
    metrics = {}
    for threshold in (0.05, 0.1, 0.2, 0.3, 0.5, 0.75):
        aps = []
        for label in {row[1] for row in truth}:
            free = [row for row in truth if row[1] == label]
            total, hits = len(free), []
            for video, own, tube in sorted(found, key=lambda row: -tube_score(row[2])):
                near = [g for g in free if g[0] == video and tube_iou(g[2], tube) >= threshold]
                hits += [bool(near)] if own == label else []
                if near and own == label:
                    free.remove(max(near, key=lambda g: tube_iou(g[2], tube)))
            hits = np.cumsum(hits)
            aps.append(all_points(hits / (total + 1e-5), hits / np.arange(1, len(hits) + 1)))
        metrics[f"mAP@{threshold}"] = float(np.mean(aps))
    return metrics


def pose_errors(truth, found):
    """Of [N, J, 3] arrays in metres, by SVD."""
    if truth.shape[1] == 24:
        truth, found = (poses[:, [*range(13), 18]] for poses in (truth, found))
    plain, aligned = [], []
    for y, x in zip(truth.astype(float), found.astype(float), strict=True):
        plain.append(np.linalg.norm((x - x[2:4].mean(0)) - (y - y[2:4].mean(0)), axis=1).mean())
        x, y = x - x.mean(0), y - y.mean(0)
        u, s, vt = np.linalg.svd(x.T @ y)
        signs = np.array([1, 1, np.sign(np.linalg.det(u @ vt))])
        fitted = (s @ signs) / (x**2).sum() * x @ (u * signs) @ vt
        aligned.append(np.linalg.norm(fitted - y, axis=1).mean())
    return {"MPJPE": 1000 * float(np.mean(plain)), "PA-MPJPE": 1000 * float(np.mean(aligned))}
