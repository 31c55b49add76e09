"""The label maps' workloads, and one timed run: `map_runs.py WORKLOAD ENGINE THREADS`."""

import importlib
import json
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import SHARED, WORKLOADS, report

IMAGES, CLASSES = 5000, 133
VOLUME = (512, 512, 300)
SEMANTIC, PANOPTIC = SHARED / "data/semantic/coco", SHARED / "data/panoptic/coco"
SIDES = "truth", "prediction"
Work = Callable[[], Any]


def semantic_maps(side: str) -> list[Any]:
    """hotcoco and torchmetrics refuse a predicted 255, so those become class 0 for everyone."""
    maps = [np.array(Image.open(path)) for path in sorted((SEMANTIC / side).iterdir())]
    return maps if side == "truth" else [labels * (labels != 255) for labels in maps]


def semantic_folders() -> list[Path]:
    """The shared set's eight pairs of files, over and over."""
    folders = [WORKLOADS / "semantic" / side for side in SIDES]
    for folder in folders:
        if not (folder / f"{IMAGES - 1}.png").exists():
            folder.mkdir(parents=True, exist_ok=True)
            maps = semantic_maps(folder.name)
            for image in range(IMAGES):
                if image < len(maps):
                    Image.fromarray(maps[image]).save(folder / f"{image}.png")
                else:
                    shutil.copyfile(folder / f"{image % len(maps)}.png", folder / f"{image}.png")
    return folders


def panoptic_files() -> list[Path]:
    """Likewise."""
    paths = [WORKLOADS / "panoptic" / name for name in ("gt.json", "pred.json")]
    for path in paths:
        if path.exists():
            continue
        path.with_suffix("").mkdir(parents=True, exist_ok=True)
        document = json.loads((PANOPTIC / path.name).read_bytes())
        given = sorted(document["annotations"], key=lambda record: record["image_id"])
        images = {image["id"]: image for image in document.get("images", [])}
        document |= {"annotations": [], "images": []}
        for image in range(IMAGES):
            record, name = given[image % len(given)], f"{image}.png"
            source = PANOPTIC / path.stem / record["file_name"]
            (path.with_suffix("") / name).write_bytes(source.read_bytes())
            document["annotations"].append(record | {"image_id": image, "file_name": name})
            if images:
                document["images"].append(images[record["image_id"]] | {"id": image})
        path.write_text(json.dumps(document))
    return paths


def volume_files(large: bool) -> list[Path]:
    """The shared CT; or it resampled to VOLUME, with each label's outline interpolated."""
    sources = [SHARED / f"data/medical-ct/{side}.nii.gz" for side in SIDES]
    paths = [WORKLOADS / "surface" / source.name for source in sources]
    for source, path in zip(sources, paths, strict=True):
        if large and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            enlarge(source, path)
    return paths if large else sources


def enlarge(source: Path, path: Path) -> None:
    nibabel, ndimage = map(importlib.import_module, ("nibabel", "scipy.ndimage"))
    image = nibabel.load(source)
    small = np.asanyarray(image.dataobj)
    steps = np.divide(small.shape, VOLUME)
    places = [(np.arange(n) + 0.5) * step - 0.5 for n, step in zip(VOLUME, steps, strict=True)]
    large = np.zeros(VOLUME, np.uint8)
    for label, box in enumerate(ndimage.find_objects(small), start=1):
        if box is None:
            continue
        share, window = (small[box] == label).astype(np.float32), []
        for side, at in zip(box, places, strict=True):
            at = np.clip(at, 0, at[-1].round())
            (near,) = np.nonzero((at > side.start - 1) & (at < side.stop))
            weights = 1 - np.abs(at[near] - np.arange(side.start, side.stop)[:, None])
            share = np.tensordot(share, np.maximum(weights, 0).astype(np.float32), (0, 0))
            window.append(slice(near[0], near[-1] + 1))
        large[tuple(window)][share > 0.5] = label
    nibabel.save(nibabel.Nifti1Image(large, image.affine @ np.diag([*steps, 1])), path)


def torchmetrics_miou(pairs: Any) -> Work:
    torch, metrics = map(importlib.import_module, ("torch", "torchmetrics.classification"))

    def work() -> float:
        counter = metrics.MulticlassConfusionMatrix(CLASSES, 255, validate_args=False)
        for truth, prediction in pairs:
            counter.update(torch.tensor(prediction), torch.tensor(truth))
        matrix = counter.compute().double()
        both = matrix.diag()
        return float((both / (matrix.sum(0) + matrix.sum(1) - both)).nanmean())

    return work


def semantic_from_files(engine: str, threads: int) -> Work:
    truth, found = semantic_folders()
    if engine == "torchmetrics":
        return torchmetrics_miou(
            [np.asarray(Image.open(folder / f"{image}.png")) for folder in (truth, found)]
            for image in range(IMAGES)
        )
    tool = importlib.import_module(engine if engine == "boresight" else f"{engine}.semantic")

    def work() -> Any:
        if engine == "boresight":
            settings = {"protocol": "semantic", "classes": CLASSES, "threads": threads}
            return tool.evaluate(truth, found, **settings)["mIoU"]
        if engine == "hotcoco":
            counter = tool.SemanticEval(CLASSES)
            counter.update_folders(truth, found)
            return counter.stats[0]
        paths = [{i: f"{folder}/{i}.png" for i in range(IMAGES)} for folder in (truth, found)]
        options = {"n_classes": CLASSES, "ignore_label": 255, "num_threads": threads}
        return tool.Evaluator().evaluate_from_pngs(*paths, **options).miou

    return work


def semantic_from_arrays(engine: str, threads: int) -> Work:
    """64 pairs in memory take turns, so that none is still in the cache when it comes again."""
    given = list(zip(*map(semantic_maps, SIDES), strict=True))
    held = [[labels.copy() for labels in pair] for pair in 8 * given]
    pairs = [held[image % len(held)] for image in range(IMAGES)]
    if engine == "torchmetrics":
        return torchmetrics_miou(pairs)
    tool = importlib.import_module(engine if engine == "boresight" else f"{engine}.semantic")
    truths, predictions = ([pair[side] for pair in pairs] for side in (0, 1))

    def work() -> Any:
        if engine == "boresight":
            counter = tool.Evaluator(protocol="semantic", classes=CLASSES, threads=threads)
            counter.add(range(IMAGES), prediction=predictions, truth=truths)
            return counter.compute()["mIoU"]
        if engine == "hotcoco":
            counter = tool.SemanticEval(CLASSES)
            for pair in pairs:
                counter.update(*pair)
            return counter.stats[0]
        truth = tool.Dataset.from_arrays(dict(enumerate(truths)), CLASSES, 255)
        found = tool.Predictions.from_arrays(dict(enumerate(predictions)))
        return tool.Evaluator().evaluate(truth, found, num_threads=threads).miou

    return work


def panoptic(engine: str, threads: int, boundary: bool = False) -> Work:
    paths = panoptic_files()
    tool = importlib.import_module(engine if engine == "boresight" else f"{engine}.panoptic")

    def work() -> Any:
        if engine == "boresight":
            kind = "boundary" if boundary else "segm"
            return tool.evaluate(*paths, iou_type=kind, threads=threads)["PQ"]
        if engine == "hotcoco":
            scorer = tool.PanopticEval(*paths)
            scorer.evaluate()
            return scorer.stats[0]
        documents = [json.loads(path.read_bytes()) for path in paths]
        categories = json.dumps(documents[0]["categories"]).encode()
        evaluator = tool.Evaluator(boundary=boundary)
        with evaluator.background(categories, num_threads=threads, worker_nice=0) as scorer:
            for records in zip(*(document["annotations"] for document in documents), strict=True):
                parts = []
                for path, record in zip(paths, records, strict=True):
                    parts.append((path.with_suffix("") / record["file_name"]).read_bytes())
                    parts.append(json.dumps(record["segments_info"]).encode())
                scorer.submit_png(records[0]["image_id"], *parts)
            return scorer.finalize().pq

    return work


def surface(engine: str, threads: int, large: bool = False) -> Work:
    """Mean Dice, HD, HD95 and ASD over the labels that are on both sides."""
    paths, names = volume_files(large), ["Dice", "HD", "HD95", "ASD"]
    if engine.startswith("boresight"):
        boresight = importlib.import_module("boresight")
        settings = {"convention": engine.split("-")[1], "empty": "skip", "threads": threads}

        def ours() -> Any:
            rows = boresight.evaluate(*paths, **settings).per_class.values()
            scored = [[row[name] for name in names] for row in rows if row["HD"] is not None]
            return np.mean(scored, 0).tolist()

        return ours
    nibabel = importlib.import_module("nibabel")
    tool = importlib.import_module("medpy.metric" if engine == "medpy" else "surface_distance")
    warnings.simplefilter("ignore", DeprecationWarning)

    def of_label(truth: Any, found: Any, spacing: list[float]) -> list[float]:
        if engine == "medpy":
            distances = tool.hd, tool.hd95, tool.asd
            return [tool.dc(found, truth), *(one(found, truth, spacing) for one in distances)]
        surfaces = tool.compute_surface_distances(truth, found, spacing)
        return [
            tool.compute_dice_coefficient(truth, found),
            *(tool.compute_robust_hausdorff(surfaces, percent) for percent in (100, 95)),
            tool.compute_average_surface_distance(surfaces)[1],
        ]

    def theirs() -> Any:
        images = [nibabel.load(path) for path in paths]
        truth, found = (np.asanyarray(image.dataobj) for image in images)
        spacing = [float(size) for size in images[0].header.get_zooms()]
        labels = np.intersect1d(np.unique_values(truth), np.unique_values(found))[1:]
        return np.mean([of_label(truth == n, found == n, spacing) for n in labels], 0).tolist()

    return theirs


WORK: dict[str, Callable[[str, int], Work]] = {
    "semantic-files": semantic_from_files,
    "semantic-arrays": semantic_from_arrays,
    "panoptic": panoptic,
    "boundary-pq": lambda engine, threads: panoptic(engine, threads, boundary=True),
    "ct": surface,
    "ct-512": lambda engine, threads: surface(engine, threads, large=True),
}

if __name__ == "__main__":
    report(WORK[sys.argv[1]](sys.argv[2], int(sys.argv[3])))
