"""Rotated boxes: DOTA's rules and COCO's, from each kind of file and from arrays."""

import contextlib
import io
import json
import tarfile

import numpy as np
import pytest
import shapely
from coco_reference import write_pair
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import FIXTURES, cli, cli_json, shared

import boresight

NAMES = ["boat", "car", "shed"]
SQUARE = "0 0 10 0 10 10 0 10"
SIDE = 256


def corners(cx, cy, w, h, angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.array([[-w, -h], [w, -h], [w, h], [-w, h]]) / 2 @ turn + [cx, cy]


def make_scene(seed):
    """Rows of image, class, corners, and difficult or a score. Some are concave, some reversed."""
    random = np.random.default_rng(seed)
    truth, found = [], []
    for image in range(6):
        for index in range(random.integers(3, 9)):
            label = index if index < 3 else int(random.integers(3))
            sides = random.uniform(8, 120, 2)
            shape = corners(*random.uniform(100, 150, 2), *sides, random.uniform(0, 3))
            if random.random() < 0.2:
                shape[0] += 0.6 * (shape[2] - shape[0])
            truth.append((image, label, shape.round(1), int(random.random() < 0.2)))
            for _ in range(random.integers(4)):
                near = (shape + random.normal(0, sides.min() / 12, (4, 2))).round(1)
                if shapely.Polygon(near).is_valid:
                    guess = label if random.random() < 0.9 else int(random.integers(3))
                    found.append((image, guess, near[:: random.choice([-1, 1])], random.random()))
    return truth, found


def iou(a, b):
    a, b = shapely.Polygon(a), shapely.Polygon(b)
    return a.intersection(b).area / a.union(b).area


def dota_map(truth, found, ignore_difficult):
    """The devkit's rules, with GEOS's overlaps."""
    areas = []
    for label in range(len(NAMES)):
        objects = [row for row in truth if row[1] == label]
        counted = [not (ignore_difficult and row[3]) for row in objects]
        taken, hits = set(), []
        for image, _, shape, _ in sorted((r for r in found if r[1] == label), key=lambda r: -r[3]):
            overlaps = [iou(shape, row[2]) if row[0] == image else 0 for row in objects]
            best = int(np.argmax(overlaps))
            if overlaps[best] <= 0.5:
                hits.append(False)
            elif counted[best]:
                hits.append(best not in taken)
                taken.add(best)
        recall = np.cumsum(hits) / sum(counted)
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        areas.append(np.mean([precision[recall >= i * 0.1].max(initial=0) for i in range(11)]))
    return np.mean(areas)


def coco_records(rows, last):
    return [
        {"id": i + 1, "image_id": image, "category_id": label, "poly": shape.ravel().tolist()}
        | {last: value}
        for i, (image, label, shape, value) in enumerate(rows)
    ]


def coco_truth(truth):
    return {
        "images": [
            {"id": i, "width": SIDE, "height": SIDE, "file_name": f"P{i}.png"} for i in range(6)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(NAMES)],
        "annotations": coco_records(truth, "ignore"),
    }


def coco_stats(truth, found):
    """pycocotools, with GEOS's overlaps and areas."""

    def ious(image, label):
        detections = sorted(run._dts[image, label], key=lambda record: -record["score"])
        return np.array(
            [[iou(d["shape"], g["shape"]) for g in run._gts[image, label]] for d in detections]
        )

    sides = []
    with contextlib.redirect_stdout(io.StringIO()):
        for records in (coco_records(truth, "ignore"), coco_records(found, "score")):
            for record in records:
                shape = np.reshape(record["poly"], (4, 2))
                record.update(shape=shape, area=shapely.Polygon(shape).area, iscrowd=0)
            sides.append(COCO())
            sides[-1].dataset = coco_truth([]) | {"annotations": records}
            sides[-1].createIndex()
        run = COCOeval(*sides, "bbox")
        run.computeIoU = ious
        run.evaluate()
        run.accumulate()
        run.summarize()
    return run.stats


def write_folder(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text)
    return folder


def text_of(shape):
    return " ".join(map(str, shape.ravel()))


def write_dota(folder, truth, found):
    labels = {f"P{image}": "imagesource:GoogleEarth\ngsd:0.14\n" for image in range(6)}
    results = {f"Task1_{name}": "" for name in NAMES}
    for image, label, shape, difficult in truth:
        labels[f"P{image}"] += f"{text_of(shape)} {NAMES[label]} {difficult}\n"
    for image, label, shape, score in found:
        results[f"Task1_{NAMES[label]}"] += f"P{image} {score} {text_of(shape)}\n"
    return write_folder(folder / "labelTxt", labels), write_folder(folder / "results", results)


def write_yolo(folder, truth, found):
    for name, rows in (("labels", truth), ("predictions", found)):
        files = {f"P{image}": "" for image in range(6)}
        for image, label, shape, value in rows:
            score = f" {value}" if rows is found else ""
            files[f"P{image}"] += f"{label} {text_of(shape / SIDE)}{score}\n"
        write_folder(folder / name, files)
    (folder / "classes.txt").write_text("\n".join(NAMES))
    (folder / "images").mkdir()
    for image in range(6):
        Image.new("RGB", (SIDE, SIDE)).save(folder / f"images/P{image}.png")
    return folder / "labels", folder / "predictions"


def write_json(folder, truth, found):
    (folder / "gt.json").write_text(json.dumps(coco_truth(truth)))
    (folder / "dt.json").write_text(json.dumps(coco_records(found, "score")))
    return folder / "gt.json", folder / "dt.json"


def as_arrays(truth, found):
    objects, detections = boresight.GroundTruth(dict(enumerate(NAMES))), {}
    for image in range(6):
        _, labels, shapes, hard = zip(*(row for row in truth if row[0] == image), strict=True)
        objects.add(image, rotated_boxes=np.array(shapes), category_ids=labels, ignore=hard)
        rows = [row for row in found if row[0] == image]
        detections[image] = {
            "rotated_boxes": np.reshape([row[2] for row in rows], (-1, 8)),
            "category_ids": [row[1] for row in rows],
            "scores": [row[3] for row in rows],
        }
    return objects, detections


def tiny(folder, labels, results, **settings):
    files = write_folder(folder / "labelTxt", labels), write_folder(folder / "results", results)
    return boresight.evaluate(*files, **{"protocol": "dota"} | settings)


@pytest.mark.parametrize("seed", range(8))
def test_every_format_arrays_and_ranks_follow_the_rules(seed, tmp_path):
    truth, found = make_scene(seed)
    dota, yolo, coco = (
        write(tmp_path, truth, found) for write in (write_dota, write_yolo, write_json)
    )
    objects, detections = as_arrays(truth, found)
    cases = [
        ({"protocol": "dota"}, [dota_map(truth, found, True)]),
        ({"protocol": "dota-1.5"}, [dota_map(truth, found, False)]),
        ({"iou_type": "obb"}, coco_stats(truth, found)),
    ]
    for settings, wanted in cases:
        pairs = [dota, coco, (coco[0], dota[1]), (coco[0], yolo[1])]
        # YOLO's labels cannot say "difficult".
        for files in pairs + [yolo, (yolo[0], dota[1])] * (settings != {"protocol": "dota"}):
            scores = boresight.evaluate(*files, **settings)
            values = [-1 if value is None else value for value in scores.metrics.values()]
            assert values == pytest.approx(list(wanted), abs=1e-12), files
        ranks = [boresight.Evaluator(objects, **settings) for _ in range(2)]
        for image, keywords in detections.items():
            ranks[image % 2].add(image, **keywords)
        ranks[1].merge(ranks[0].to_bytes())
        assert ranks[1].compute().metrics == boresight.evaluate(*dota, **settings).metrics


def test_the_command_scores_the_stored_fixture():
    folder = FIXTURES / "dota"
    for protocol, wanted in json.loads((folder / "expected.json").read_text()).items():
        printed = cli_json("eval", folder / "labelTxt", folder / "results", "--protocol", protocol)
        assert printed["metrics"]["mAP"] == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("name", ["obb-icdar15", "obb-coco"])
def test_the_devkits_numbers(name, tmp_path):
    with tarfile.open(shared(f"data/{name}/dota.tar.xz")) as archive:
        archive.extractall(tmp_path)
    expected = json.loads(shared(f"data/{name}/expected.json").read_text())
    versions = {"dota": "v1.0_difficult_ignored", "dota-1.5": "v1.5_difficult_counted"}
    for protocol, key in versions.items():
        for threshold in (0.5, 0.75):
            scores = boresight.evaluate(
                tmp_path / "labelTxt",
                tmp_path / "results",
                protocol=protocol,
                iou_threshold=threshold,
                image_set=tmp_path / "images.txt",
                category_ids=expected["classes"],
            )
            wanted = expected[f"{key}@{threshold}"]
            assert scores["mAP"] == pytest.approx(wanted["mAP_11_points"], abs=1e-12)
            for label, row in wanted["per_class"].items():
                assert scores.per_class[label]["AP"] == pytest.approx(
                    row["ap_11_points"], abs=1e-12
                )


def test_the_devkits_single_overlaps():
    """A pair matches just below its IoU, and not just above."""
    pairs = json.loads(shared("data/obb-icdar15/iou-pairs.json").read_text())
    for *numbers, wanted in [*pairs["real"], *pairs["hand_made"].values()]:
        truth, found = boresight.GroundTruth(), boresight.Detections()
        truth.add(1, rotated_boxes=[numbers[:8]], category_ids=[1])
        found.add(1, rotated_boxes=[numbers[8:]], category_ids=[1], scores=[1])
        wanted = 0 if wanted == "nan" else wanted
        for threshold in (wanted - 1e-9, wanted + 1e-9):
            if 0 <= threshold <= 1:
                scores = boresight.evaluate(truth, found, protocol="dota", iou_threshold=threshold)
                assert (scores["mAP"] > 0) == (threshold < wanted), numbers
        margin = 1e-8 if max(numbers) > 10000 else 1e-9
        if margin < wanted < 0.99:
            limits = [wanted - margin, wanted + margin]
            scores = boresight.evaluate(truth, found, iou_type="obb", iou_thresholds=limits)
            assert scores["AR100"] == 0.5, numbers


def test_an_overlap_of_exactly_a_half_matches_in_coco_but_not_in_dota(tmp_path):
    files = {"a": f"{SQUARE} car"}, {"Task1_car": "a 0.9 0 0 10 0 10 5 0 5"}
    assert tiny(tmp_path / "dota", *files)["mAP"] == 0
    assert tiny(tmp_path / "coco", *files, protocol="coco", iou_type="obb")[
        "AP50"
    ] == pytest.approx(1)


def test_the_devkits_rounding_decides_a_pair_on_the_threshold(tmp_path):
    """The IoU is exactly a half, and the devkit's is 0.5000000000000006."""
    labels = {"a": "1 100 37 100 36 110 0 110 car"}
    scores = tiny(tmp_path, labels, {"Task1_car": "a 0.9 31 112 1 112 1 94 31 94"})
    assert scores["mAP"] == pytest.approx(1)


def test_dotas_own_classes_are_averaged_over_the_devkits_list(tmp_path):
    labels = {"a": f"{SQUARE} plane 0\n{SQUARE} ship 0\n{SQUARE} container-crane 0"}
    results = {"Task1_plane": f"a 0.9 {SQUARE}", "Task1_harbor": ""}
    old = tiny(tmp_path / "1.0", labels, results)
    assert old["mAP"] == pytest.approx(1 / 15)
    assert any("dota-1.5" in warning for warning in old.warnings)
    assert any("13 of 15 classes" in w and "0.5000" in w for w in old.warnings)
    assert tiny(tmp_path / "1.5", labels, results, protocol="dota-1.5")["mAP"] == pytest.approx(
        1 / 16
    )
    ships = tiny(tmp_path / "ships", {"a": f"{SQUARE} ship"}, {"Task1_ship": f"a 0.9 {SQUARE}"})
    assert ships["mAP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("label", "result", "message"),
    [
        (f"{SQUARE} car 0", f"b 0.9 {SQUARE}", 'image "b"'),
        (f"{SQUARE} car 0", "a 0.9 0 0 10 10", r"Task1_car.txt: line 1.*image score x1"),
        (f"{SQUARE} car 0", "a nan " + SQUARE, "Task1_car.txt: line 1"),
        (f"{SQUARE} small car 0", "", "a.txt: line 1"),
        ("0 0 1e9 0 10 10 0 10 car", "", "a.txt: line 1.*limit"),
    ],
)
def test_bad_rows_are_refused_by_name(label, result, message, tmp_path):
    with pytest.raises(boresight.InvalidInput, match=message):
        tiny(tmp_path, {"a": label}, {"Task1_car": result})


def test_short_rows_and_crossed_edges_are_warned_of(tmp_path):
    labels = {"a": f"{SQUARE} car\n{SQUARE}\n0 0 10 10 10 0 0 6 car"}
    warnings = tiny(tmp_path, labels, {"Task1_car": "a 0.9 0 0 10 10 10 0 0 6"}).warnings
    assert any("a.txt: line 2 is too short" in warning for warning in warnings)
    assert any("a.txt: line 3" in w and "edges cross" in w for w in warnings)
    assert any("detections" in w and "edges cross" in w for w in warnings)


def test_upright_boxes_are_not_taken_for_rotated_ones_nor_the_reverse(tmp_path):
    folder = FIXTURES / "cases/baseline_bbox"
    with pytest.raises(boresight.InvalidInput, match="no rotated box"):
        boresight.evaluate(folder / "gt.json", folder / "dt.json", iou_type="obb")
    scores = boresight.evaluate(*write_dota(tmp_path, *make_scene(0)))
    assert any('iou_type="obb"' in warning for warning in scores.warnings)


def test_five_numbers_are_a_centre_a_size_and_an_angle(tmp_path):
    rbox = [50, 40, 30, 10, 0.5]
    (path := tmp_path / "predictions.json").write_text(
        json.dumps([{"image_id": 1, "category_id": 1, "score": 1, "rbox": rbox}])
    )
    found = boresight.Detections()
    found.add(1, rotated_boxes=[rbox], category_ids=[1], scores=[1])
    found.save(tmp_path / "saved.json")
    for one in (
        found,
        boresight.Detections.read(path),
        boresight.Detections.read(tmp_path / "saved.json"),
    ):
        np.testing.assert_allclose(one[1].rotated_boxes, [corners(*rbox)])
        np.testing.assert_allclose(one[1].boxes_xyxy[0, :2], corners(*rbox).min(axis=0))
        np.testing.assert_allclose(one[1].areas, [300])


def test_ultralytics_json_has_no_upright_boxes_and_counts_classes_from_1(tmp_path):
    truth, found = make_scene(4)
    labels, predictions = write_yolo(tmp_path, truth, found)
    records = [
        {
            "image_id": f"P{image}",
            "category_id": label + 1,
            "score": score,
            "poly": [*shape.ravel()],
        }
        for image, label, shape, score in found
    ]
    (tmp_path / "predictions.json").write_text(json.dumps(records))
    wanted = boresight.evaluate(labels, predictions, protocol="dota")["mAP"]
    assert (
        boresight.evaluate(labels, tmp_path / "predictions.json", protocol="dota")["mAP"] == wanted
    )


def test_converting_between_the_formats_keeps_the_score(tmp_path):
    truth, found = make_scene(1)
    wanted = pytest.approx(dota_map(truth, found, False), abs=1e-12)
    sources = {
        "dota": write_dota(tmp_path / "dota", truth, found),
        "yolo": write_yolo(tmp_path / "yolo", truth, found),
        "coco": write_json(tmp_path, truth, found),
    }
    for source, target in (("coco", "dota"), ("yolo", "dota"), ("dota", "coco"), ("coco", "yolo")):
        labels, results = sources[source]
        ending = ".json" if target == "coco" else ""
        out = [tmp_path / f"{source}-{target}-{side}{ending}" for side in ("gt", "dt")]
        cli("convert", labels, out[0], "--to", target)
        cli("convert", results, out[1], "--to", target, "--gt", labels)
        more = {"image_dir": tmp_path / "yolo/images"} if target == "yolo" else {}
        assert boresight.evaluate(*out, protocol="dota-1.5", **more)["mAP"] == wanted
    difficult = boresight.evaluate(
        tmp_path / "coco-dota-gt", tmp_path / "coco-dota-dt", protocol="dota"
    )
    assert difficult["mAP"] == pytest.approx(dota_map(truth, found, True), abs=1e-12)


def test_intervals_comparison_and_report(tmp_path):
    truth, found = make_scene(2)
    files = write_dota(tmp_path, truth, found)
    write_yolo(tmp_path / "yolo", truth, found)
    evaluator = boresight.Evaluator(files[0], protocol="dota")
    evaluator.add_file(files[1])
    drawn = ["P0", "P0", "P3", "P5"]
    fast, slow = (boresight._core.resample(evaluator, drawn, repeat)[0] for repeat in (False, True))
    assert fast == pytest.approx(slow, abs=1e-12)
    worse = boresight.compare(*files, boresight.Detections(), protocol="dota", resamples=100)
    assert worse.verdict == "worse"

    report = boresight.report(*files, protocol="dota", images=tmp_path / "yolo/images")
    assert report.error_counts["duplicate"] > 0
    assert report.html.count('"outline"') > 10


@pytest.mark.parametrize(
    "settings", [{"protocol": "dota"}, {"protocol": "ultralytics", "iou_type": "obb"}]
)
def test_a_training_loop_returns_rotated_boxes(settings):
    import torch
    from boresight.torch import Evaluation

    objects, detections = as_arrays(*make_scene(3))
    whole = boresight.Evaluator(objects, **settings)
    for image, keywords in detections.items():
        whole.add(image, **keywords)
    evaluation = Evaluation(
        [torch.tensor([image]) for image in detections],
        lambda _, batch: [{"image_id": int(batch), **detections[int(batch)]}],
        boresight.Evaluator(objects, **settings),
    )
    assert evaluation(torch.nn.Linear(1, 1)).metrics == whole.compute().metrics


def test_a_polygon_of_four_points_is_the_rotated_box_even_beside_a_bbox(tmp_path):
    def rows(ring):
        row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 20, 20], "segmentation": [ring]}
        return [row | {"image_id": i, "id": i, "area": 100, "score": 1 / i} for i in (1, 2, 3)]

    rising, falling = [0, 18, 18, 0, 20, 2, 2, 20], [2, 0, 20, 18, 18, 20, 0, 2]
    truth = {"images": [{"id": i} for i in (1, 2, 3)], "categories": [{"id": 1}]}
    for ring, expected in ((rising, 1), (falling, 0)):
        paths = write_pair(tmp_path, truth | {"annotations": rows(rising)}, rows(ring))
        assert boresight.evaluate(*paths, iou_type="obb")["AP"] == pytest.approx(expected)
