"""Rotated boxes from files: COCO's rules beside hotcoco, the one peer that has them; and DOTA's."""

import argparse
import json
import sys
import tarfile
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, WORKLOADS, measure, print_row, race, report
from benchmarks.workloads import five_calls

IMAGES = 5000
SETS = ["obb-coco", "obb-icdar15"]


def make_workload(name: str) -> Path:
    """A shared set's rectangles, repeated with jitter, as COCO JSON and as DOTA files."""
    import cv2

    import boresight

    folder = WORKLOADS / name
    if (folder / "dt.json").exists():
        return folder
    with tarfile.open(SHARED / f"data/{name}/dota.tar.xz") as archive:
        archive.extractall(folder / "source")
    truth = boresight.GroundTruth.read(folder / "source/labelTxt")
    found = boresight.Detections.read(folder / "source/results", truth)
    names = truth.categories
    random = np.random.default_rng(0)
    sides: tuple[list[Any], list[Any]] = ([], [])
    texts = {f"labelTxt/{image}.txt": "" for image in range(IMAGES)}
    for image in range(IMAGES):
        source = truth.image_ids[image % len(truth.image_ids)]
        for records, rows in zip(sides, (truth[source], found[source]), strict=True):
            for i in range(len(rows)):
                if (category := int(rows.category_ids[i])) not in names:
                    continue
                corners = rows.rotated_boxes[i] + random.normal(0, 0.3, (4, 2))
                rect = cv2.minAreaRect(corners.astype(np.float32))
                obb = [
                    round(value, 4) for value in (*rect[0], *rect[1], float(np.radians(rect[2])))
                ]
                points = cv2.boxPoints(rect).astype(float)
                record = {"image_id": image, "category_id": category, "obb": obb}
                text = " ".join(f"{value:.1f}" for value in points.ravel())
                if records is sides[0]:
                    record |= {"id": len(records) + 1, "area": obb[2] * obb[3], "iscrowd": 0}
                    record["bbox"] = [*points.min(0).round(1), *np.ptp(points, axis=0).round(1)]
                    texts[f"labelTxt/{image}.txt"] += f"{text} {names[category]} 0\n"
                else:
                    record["score"] = round(rows.scores[i] * random.uniform(0.9, 1), 6)
                    file = f"results/Task1_{names[category]}.txt"
                    texts[file] = texts.pop(file, "") + f"{image} {record['score']} {text}\n"
                records.append(record)
    for file, text in texts.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(text)
    images = [
        {"id": i, "width": 1280, "height": 720, "file_name": f"{i}.png"} for i in range(IMAGES)
    ]
    categories = [{"id": category, "name": label} for category, label in names.items()]
    dataset = {"images": images, "categories": categories, "annotations": sides[0]}
    (folder / "gt.json").write_text(json.dumps(dataset))
    (folder / "dt.json").write_text(json.dumps(sides[1]))
    return folder


def contend(engine: str, folder: Path, threads: int) -> None:
    files = str(folder / "gt.json"), str(folder / "dt.json")
    if engine == "hotcoco":
        import hotcoco

        return report(lambda: list(five_calls(hotcoco.COCO, hotcoco.COCOeval, *files, "obb").stats))
    import boresight

    settings: dict[str, Any] = {"iou_type": "obb", "threads": threads}
    if engine == "dota":
        files = str(folder / "labelTxt"), str(folder / "results")
        settings = {"protocol": "dota", "threads": threads}
    return report(lambda: list(boresight.evaluate(*files, **settings).metrics.values()))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench rotated", description=__doc__)
    parser.add_argument("--only", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    peer = f"hotcoco {version('hotcoco')}"
    print_row(
        "Set", "Threads", "Boresight", peer, "Speed-up", "Target", "DOTA's rules", header=True
    )
    for name in options.only:
        folder = make_workload(name)
        for threads in options.threads:
            contenders = {
                engine: partial(measure, __name__, [engine, folder, threads], threads)
                for engine in ("boresight", "hotcoco", "dota")
            }
            results = list(race(contenders, options.runs).values())
            mine, theirs, _ = results
            # AP, AP50 and AP75, which no rule for sizing a detection affects.
            if not np.allclose(mine.value[:3], theirs.value[:3], rtol=0, atol=1e-9):
                raise SystemExit(f"{name}: we give {mine.value}, but hotcoco {theirs.value}")
            cells = [f"{1000 * one.seconds:.0f} ms, {one.peak_mib:.0f} MiB" for one in results]
            ratio = f"{theirs.seconds / mine.seconds:.1f}x"
            print_row(name, threads, *cells[:2], ratio, "3x", cells[2])


if __name__ == "__main__":
    contend(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
