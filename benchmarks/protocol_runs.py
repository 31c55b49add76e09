"""The protocols' workloads, and one timed run: `protocol_runs.py ENGINE NAME THREADS`."""

import contextlib
import importlib
import io
import json
import lzma
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, WORKLOADS, report

DATA = SHARED / "data"


@dataclass
class Case:
    """Real data. A file inside an archive is ARCHIVE:MEMBER."""

    truth: str
    results: str
    expected: str  # The keys, in the set's expected.json, of the reference's first metric.
    target: str = "-"
    tolerance: float = 1e-12
    paths: dict[str, str] = field(default_factory=dict)  # Settings that name files.
    unit: float = 1

    def headline(self) -> float:
        value = json.loads((DATA / self.truth.split("/")[0] / "expected.json").read_bytes())
        for key in self.expected.split():
            value = value[int(key) if isinstance(value, list) else key]
        return float(value) * self.unit


AVA = "ava/minival_groundtruth.csv.xz", "ava/minival_detections_unique.csv.xz"
AVA_MAP = {"label_map": "ava/ava_action_list_v2.2_for_activitynet_2019.pbtxt"}
UCF = "ucf24/frames.tar.xz:groundtruths", "ucf24/frames.tar.xz:detections"
VOC = "voc/voc2012.tar.xz:voc2012/Annotations", "voc/voc2012.tar.xz:voc2012/results"
CASES = {
    "widerface": Case(
        "widerface/ground_truth", "widerface/predictions.tar.xz:predictions", "ap easy", "300 ms"
    ),
    "ava": Case(*AVA, "minival_unique activitynet unmodified mAP", "200 ms", paths=AVA_MAP),
    "ava-slowfast": Case(
        *AVA,
        "minival_unique slowfast_yowov2 unmodified mAP",
        "200 ms",
        paths=AVA_MAP | {"exclude": "ava/ava_val_excluded_timestamps_v2.2.csv"},
    ),
    "frames": Case(*UCF, "frame_map_annotated_frames mAP", "2x"),
    "frames-act": Case(*UCF, "act_frame_map_all_frames mAP_percent_float32", "2x", 1e-5, unit=0.01),
    "tubes": Case(
        "ucf24/finalAnnots.mat",
        UCF[1],
        "video_map 0.05 mAP_unrounded",
        "2x",
        1e-6,
        {"videos": "ucf24/videos.txt"},
    ),
    "recall": Case("recall/instances.json", "recall/proposals.json.xz", "current AR 0"),
    "pose3d": Case("pose3d/gt.npy", "pose3d/pred.npy", "all_valid_float64 mpjpe", tolerance=1e-9),
    "voc": Case(*VOC, "voc2012 all_points mAP"),
}


def made(name: str, make: Callable[[Path], object]) -> Path:
    folder = WORKLOADS / "protocols" / name
    if not folder.exists():
        if not DATA.exists():
            raise SystemExit(f"The workloads are made from real data, in {DATA}.")
        print(f"Making the {name} workload", file=sys.stderr)
        (draft := folder.with_name(folder.name + ".draft")).mkdir(parents=True, exist_ok=True)
        make(draft)
        draft.rename(folder)
    return folder


def unpacked(name: str) -> Path:
    archive, _, member = name.partition(":")
    source = DATA / archive
    if member:
        command = ["tar", "-xf", str(source), "-C"]
        return made(archive, lambda to: subprocess.run([*command, str(to)], check=True)) / member
    if source.suffix != ".xz":
        return source

    def unpack(to: Path) -> None:
        (to / source.stem).write_bytes(lzma.decompress(source.read_bytes()))

    return made(archive, unpack) / source.stem


def make_lvis(folder: Path, copies: int = 200, classes: int = 1203, per_image: int = 300) -> None:
    """100 real images with their polygons, copied with the classes shifted. A third of the
    detections are near an object, and the rest are of any class."""
    source = json.loads((DATA / "lvis-val100/gt.json").read_bytes())
    random = np.random.default_rng(0)
    outlines = {a["id"]: json.dumps(a["segmentation"]) for a in source["annotations"]}
    record = '{"image_id": %d, "category_id": %d, "bbox": [%.2f, %.2f, %.2f, %.2f], "score": %.6f}'
    images: list[dict[str, Any]] = []
    annotations: list[str] = []
    with open(folder / "dt.json", "w") as results:
        for image in source["images"]:
            own = [a for a in source["annotations"] if a["image_id"] == image["id"]]
            real = np.array([[a["category_id"], *a["bbox"]] for a in own] or [[1, 9, 9, 50, 50]])
            for shift in range(0, 7 * copies, 7):
                entry = {"id": len(images) + 1, "width": image["width"], "height": image["height"]}
                for key in ("neg_category_ids", "not_exhaustive_category_ids"):
                    entry[key] = [(c + shift) % classes + 1 for c in image[key]]
                images.append(entry)
                for a in own:
                    label = (a["category_id"] + shift) % classes + 1
                    annotations.append(
                        f'{{"id": {len(annotations) + 1}, "image_id": {entry["id"]}, '
                        f'"category_id": {label}, "area": {a["area"]}, "bbox": {a["bbox"]}, '
                        f'"segmentation": {outlines[a["id"]]}}}'
                    )
                picks = real[random.integers(len(real), size=per_image)]
                near = random.random(per_image) < 1 / 3
                labels = np.where(
                    near, picks[:, 0] + shift, random.integers(classes, size=per_image)
                )
                noise = random.normal(0, 0.1, (per_image, 4)) * picks[:, [3, 4, 3, 4]]
                boxes = np.abs(picks[:, 1:] + noise) + 0.01
                scores = np.sort(random.random(per_image) ** 3)[::-1]
                ids = np.full(per_image, entry["id"])
                rows = np.column_stack([ids, labels % classes + 1, boxes, scores])
                text = ", ".join([record] * per_image) % tuple(rows.ravel().tolist())
                results.write(("[" if len(images) == 1 else ", ") + text)
        results.write("]")
    categories = [{"id": c + 1, "name": str(c), "frequency": "rcf"[c % 3]} for c in range(classes)]
    head = json.dumps({"images": images, "categories": categories})[:-1]
    (folder / "gt.json").write_text(f'{head}, "annotations": [{", ".join(annotations)}]}}')


def files_of(name: str) -> tuple[Path, Path]:
    if name == "lvis":
        folder = made(name, make_lvis)
        return folder / "gt.json", folder / "dt.json"
    return unpacked(CASES[name].truth), unpacked(CASES[name].results)


def read_all(path: Path) -> int:
    """On one thread, in the fewest system calls, keeping nothing."""
    buffer = [bytearray(size := 1 << 18)]
    total = 0
    walk = os.walk(path) if path.is_dir() else [(str(path.parent), [], [path.name])]
    for folder, _, names in walk:
        parent = os.open(folder, os.O_RDONLY)
        for name in names:
            file = os.open(name, os.O_RDONLY, dir_fd=parent)
            while (count := os.readv(file, buffer)) == size:
                total += count
            total += count
            os.close(file)
        os.close(parent)
    return total


def work_of(engine: str, name: str, threads: int) -> Callable[[], Any]:
    truth, results = files_of(name)
    if engine == "read":
        return lambda: [read_all(truth), read_all(results)]
    module = importlib.import_module("vernier._core" if engine == "vernier" else engine)
    if engine == "boresight":
        paths = {key: DATA / p for key, p in CASES[name].paths.items()} if name in CASES else {}
        settings = {"protocol": name, "threads": threads, **paths}
        return lambda: module.evaluate(truth, results, **settings).metrics.values()

    def vernier() -> Any:
        dataset = module.CocoDataset.from_lvis_json(truth.read_bytes())
        options = {"parity_mode": "strict", "max_dets_per_image": 300, "use_cats": True}
        grid = module.evaluate_bbox_grid(
            dataset, results.read_bytes(), num_threads=threads, **options
        )
        return grid.accumulate([300]).summarize_lvis(dataset, [300]).stats

    def five_calls() -> Any:
        with contextlib.redirect_stdout(io.StringIO()):
            loaded = module.COCO(str(truth))
            done = module.COCOeval(loaded, loaded.loadRes(str(results)), "bbox", lvis_style=True)
            done.evaluate()
            done.accumulate()
            done.summarize()
        return done.stats

    return vernier if engine == "vernier" else five_calls


if __name__ == "__main__":
    timed = work_of(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    report(lambda: [float(value) for value in timed()])
