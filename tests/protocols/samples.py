"""Small random samples in each benchmark's own files, with the scores that `rules` gives them.

`PYTHONPATH=tests python -m protocols.samples` writes tests/fixtures/protocols from seed 0.
"""

import json
from dataclasses import dataclass, field

import numpy as np
import scipy.io
from protocols import rules
from support import FIXTURES

import boresight


@dataclass
class Sample:
    files: tuple  # The ground truth and the results, by their names in the sample's folder.
    cases: list  # Of (settings, metrics).
    truth: boresight.GroundTruth  # The same, from arrays,
    found: dict = field(default_factory=dict)  # and add()'s keywords for each image.


def write(path, rows, separator=" "):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def some_box(random):
    x, y, w, h = (int(value) for value in random.integers([0, 0, 4, 4], [14, 14, 10, 10]))
    return x, y, x + w, y + h


def near(random, box):
    return tuple(int(value) for value in box + random.integers(-1, 2, 4))


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def scatter(random, images, labels, each=2):
    """Small whole coordinates and coarse scores, so that ties and IoUs of exactly 0.5 abound."""
    objects, found = [], []
    for image in images:
        own = [(image, label, some_box(random), False) for label in [*labels, *labels[:2]]]
        objects += own
        for _, label, box, _ in [own[i] for i in random.integers(len(own), size=each * len(own))]:
            found.append((image, label, near(random, box), int(random.integers(1, 20)) / 20))
    return objects, found


def grouped(images, rows, last):
    """add()'s keywords for each image. `last` is the keyword for a row's last value."""
    names = ["category_ids", "boxes_xyxy", last]
    own = {image: [row[1:] for row in rows if row[0] == image] for image in images}
    return {i: {name: [r[k] for r in own[i]] for k, name in enumerate(names)} for i in images}


def sample(files, cases, objects, found, last="ignore"):
    truth = boresight.GroundTruth()
    for image, keywords in grouped(dict.fromkeys(o[0] for o in objects), objects, last).items():
        truth.add(image, **keywords)
    return Sample(files, cases, truth, grouped({row[0] for row in found}, found, "scores"))


def cells(items):
    array = np.empty((len(items), 1), object)
    for i, item in enumerate(items):
        array[i, 0] = item
    return array


def widerface(random, folder):
    events = {"0--Parade": ["0_Parade_1", "0_Parade_2"], "1--Dance": ["1_Dance_7"]}
    objects, found = scatter(random, [n for names in events.values() for n in names], [1, 1, 1])
    objects = [(*o[:3], i % 4) for i, o in enumerate(objects)]

    def nested(value):
        return cells([cells([value(name) for name in names]) for names in events.values()])

    def faces(name):
        return [o for o in objects if o[0] == name]

    (folder / "gt").mkdir()
    boxes = nested(lambda name: np.array([xywh(o[2]) for o in faces(name)], np.int16))
    main = {"event_list": cells(list(events)), "file_list": nested(str), "face_bbx_list": boxes}
    scipy.io.savemat(folder / "gt/wider_face_val.mat", main, do_compression=True)
    for level, subset in enumerate(["easy", "medium", "hard"]):
        counted = nested(
            lambda name, most=level: [[i + 1.0] for i, o in enumerate(faces(name)) if o[3] <= most]
        )
        scipy.io.savemat(folder / f"gt/wider_{subset}_val.mat", {"gt_list": counted})
    for event, names in events.items():
        for name in names:
            rows = [[*xywh(box), score] for image, _, box, score in found if image == name]
            write(folder / f"dt/{event}/{name}.txt", [[f"{event}/{name}.jpg"], [len(rows)], *rows])
    cases = [({"protocol": "widerface"}, rules.widerface(objects, found))]
    return sample(("gt", "dt"), cases, objects, found, "difficulty")


def ava(random, folder):
    objects, found = scatter(random, ["-a,0902", "-a,0904"], [1, 3, 12])
    crowded = scatter(random, ["b,1000"], [1, 3, 12], each=13)
    objects, found = (
        [(image, label, tuple(v / 32 for v in box), last) for image, label, box, last in rows]
        for rows in (objects + crowded[0], found + crowded[1])
    )
    write(folder / "gt.csv", [[image, *box, label] for image, label, box, _ in objects], ",")
    write(folder / "dt.csv", [[image, *box, c, score] for image, c, box, score in found], ",")
    fourth = [[row for row in rows if row[0] != "-a,0902"] for rows in (objects, found)]
    cases = [
        ({"protocol": "ava"}, rules.ava(objects, found, False)),
        ({"protocol": "ava-slowfast"}, rules.ava(objects, found, True)),
        ({"protocol": "ava", "every_seconds": 4}, rules.ava(*fourth, False)),
    ]
    return sample(("gt.csv", "dt.csv"), cases, objects, found)


def write_by_image(folder, images, found):
    for name in images:
        write(folder / f"{name}.txt", [[c, s, *box] for image, c, box, s in found if image == name])


def frames(random, folder):
    names = [f"Dive_v1_{frame:05}" for frame in (1, 2, 3)]
    objects, found = scatter(random, names, [1, 2, 10])
    objects = [o for o in objects if o[0] != names[0]]
    for name in names[1:]:
        write(folder / f"gt/{name}.txt", [[o[1], *o[2]] for o in objects if o[0] == name])
    write_by_image(folder / "dt", names, found)
    ranked = rules.by_score(found)
    annotated = [row for row in ranked if row[0] != names[0]]
    act = rules.mean_ap(objects, rules.match(objects, ranked, second_choice=True), rules.trapezoids)
    cases = [
        ({"protocol": "frames"}, rules.mean_ap(objects, rules.match(objects, annotated))),
        (
            {"protocol": "frames", "all_frames": True},
            rules.mean_ap(objects, rules.match(objects, ranked)),
        ),
        ({"protocol": "frames-act"}, act),
    ]
    return sample(("gt", "dt"), cases, objects, found)


def tubes(random, folder):
    videos, length = {"Dive/v1": 1, "Dive/v2": 1, "Ski/v1": 2}, 5
    true, linked, objects, found = [], [], [], []
    annot = np.empty((1, len(videos)), [(name, object) for name in ("num_imgs", "name", "tubes")])
    for place, (video, label) in enumerate(videos.items()):
        ids = [f"{video.replace('/', '_')}_{frame:05}" for frame in range(1, length + 1)]
        stored = np.empty((1, 2), [(name, object) for name in ("ef", "sf", "class", "boxes")])
        for track in range(2):
            box, first, last = some_box(random), *random.integers([1, 4], [3, 6]).tolist()
            tube = {frame: (box, 1) for frame in range(first, last + 1)}
            true.append((video, label, tube))
            stored[0, track] = (last, first, label, np.array([xywh(box)] * len(tube), np.uint8))
            objects += [(ids[frame - 1], label, box, track) for frame in tube]
            for frame in random.permutation(length)[:4]:
                found.append((ids[frame], label, near(random, box), round(random.random(), 4)))
        annot[0, place] = (length, video, stored)
        write_by_image(folder / "dt", ids, found)
        by_frame = [[row[2:] for row in found if row[0] == name] for name in ids]
        linked += [(video, label, tube) for tube in rules.link(by_frame)]
    scipy.io.savemat(folder / "finalAnnots.mat", {"annot": annot}, do_compression=True)
    cases = [({"protocol": "tubes"}, rules.video_map(true, linked))]
    made = sample(("finalAnnots.mat", "dt"), cases, objects, found, "track_ids")
    made.found = {path.stem: {} for path in (folder / "dt").iterdir()} | made.found
    return made


def write_coco(folder, images, categories, objects, found, flag):
    def record(row, last):
        return {"image_id": row[0], "category_id": row[1], "bbox": xywh(row[2]), last: row[3]}

    annotations = [record(o, flag) for o in objects]
    for number, entry in enumerate(annotations, 1):
        entry |= {"id": number, "area": entry["bbox"][2] * entry["bbox"][3]}
    truth = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "gt.json").write_text(json.dumps(truth))
    (folder / "dt.json").write_text(json.dumps([record(row, "score") for row in found]))


def recall(random, folder):
    objects, found = scatter(random, [1, 2], [1, 2])
    objects = [(*o[:3], int(i == 2)) for i, o in enumerate(objects)]
    both = [{"id": 1}, {"id": 2}]
    write_coco(folder, both, both, objects, found, "iscrowd")
    settings = {"protocol": "recall", "max_dets": "2,5,100"}
    cases = [
        (settings, rules.recall(objects, found, [2, 5, 100], 0)),
        (settings | {"plus_one": True}, rules.recall(objects, found, [2, 5, 100], 1)),
    ]
    return sample(("gt.json", "dt.json"), cases, objects, found, "crowd")


def lvis(random, folder):
    """Scored by pycocotools, on what LVIS's rules leave of the detections."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    objects, found = scatter(random, [1, 2, 3], [1, 2, 3])
    objects = [(*o[:3], 0) for o in objects if o[:2] not in [(1, 2), (2, 3)]]
    frequencies = {1: "f", 2: "c", 3: "r"}
    images = [{"id": i, "neg_category_ids": [2] if i == 1 else []} for i in (1, 2, 3)]
    categories = [{"id": label, "frequency": group} for label, group in frequencies.items()]
    capped = [row for i in (1, 2, 3) for row in rules.by_score(r for r in found if r[0] == i)[:8]]
    write_coco(
        folder, images, categories, objects, [r for r in capped if r[:2] != (2, 3)], "iscrowd"
    )
    loaded = COCO(folder / "gt.json")
    reference = COCOeval(loaded, loaded.loadRes(str(folder / "dt.json")), "bbox")
    reference.evaluate()
    reference.accumulate()
    precision = reference.eval["precision"][..., 0, -1]
    metrics = {f"AP{group}": precision[..., c - 1].mean() for c, group in frequencies.items()}
    metrics |= {"AP": precision.mean(), "AR8": reference.eval["recall"][..., 0, -1].mean()}
    write_coco(folder, images, categories, objects, found, "iscrowd")

    truth = boresight.GroundTruth(list(frequencies), frequencies=frequencies)
    for image, keywords in zip(images, grouped([1, 2, 3], objects, "crowd").values(), strict=True):
        truth.add(image["id"], neg_category_ids=image["neg_category_ids"], **keywords)
    cases = [({"protocol": "lvis", "max_dets": 8}, metrics)]
    return Sample(("gt.json", "dt.json"), cases, truth, grouped([1, 2, 3], found, "scores"))


def voc(random, folder):
    images, labels = ["2007_01", "2007_02", "2008_01"], ["dog", "hot_dog"]
    objects, found = scatter(random, images, labels)
    objects = [(*o[:3], int(i % 5 == 4)) for i, o in enumerate(objects)]
    form = (
        "<object><name>{}</name><difficult>{}</difficult><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
        "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    for name in images:
        rows = [[form.format(c, hard, *box)] for image, c, box, hard in objects if image == name]
        write(folder / f"gt/{name}.xml", [["<annotation>"], *rows, ["</annotation>"]])
    for label in labels:
        rows = [[image, score, *box] for image, c, box, score in found if c == label]
        write(folder / f"dt/comp4_det_val_{label}.txt", rows)
    strict, loose = (rules.match(objects, rules.by_score(found), strict=s) for s in (True, False))
    cases = [
        ({"protocol": "voc"}, rules.mean_ap(objects, strict)),
        ({"protocol": "voc07"}, rules.mean_ap(objects, strict, rules.eleven_points)),
        ({"protocol": "voc", "match_at_threshold": True}, rules.mean_ap(objects, loose)),
    ]
    return sample(("gt", "dt"), cases, objects, found)


def pose3d(random, folder):
    poses = random.normal(0, 0.3, (4, random.choice([17, 24]), 3)).astype(np.float32)
    turned = poses @ np.linalg.qr(random.normal(size=(4, 3, 3)))[0]  # Some are mirrored.
    found = (1.2 * turned + random.normal(0.5, 0.05, poses.shape)).astype(np.float32)
    np.save(folder / "gt.npy", poses)
    np.save(folder / "dt.npy", found)
    truth = boresight.GroundTruth()
    truth.add_joints(np.arange(4), poses)
    cases = [({"protocol": "pose3d"}, rules.pose_errors(poses, found))]
    return Sample(("gt.npy", "dt.npy"), cases, truth, {i: {"joints": found[i]} for i in range(4)})


MAKERS = {f.__name__: f for f in (widerface, ava, frames, tubes, recall, lvis, voc, pose3d)}

if __name__ == "__main__":
    for name, make in MAKERS.items():
        (target := FIXTURES / "protocols" / name).mkdir(parents=True)
        made = make(np.random.default_rng(0), target)
        expected = {"files": made.files, "cases": made.cases}
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
