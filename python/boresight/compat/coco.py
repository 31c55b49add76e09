"""`pycocotools.coco`.

A file stays in the engine's columns until someone asks for a record. From then on the Python dicts
are the truth, as they are in pycocotools.
"""

import copy
import os
import threading
import time
import weakref
from collections import defaultdict
from typing import Any

import numpy as np

from boresight import _core
from boresight.compat import _drawing, _results
from boresight.compat import mask as maskUtils
from boresight.compat._files import PendingResults, PendingTruth, parse
from boresight.compat._lazy import OnDemand, UnfilledIndex, untouched
from boresight.compat._results import UnfitInput
from boresight.compat._warnings import warn

__all__ = ["COCO", "maskUtils"]

_RECORDS = ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")


def _isArrayLike(obj: Any) -> bool:
    return hasattr(obj, "__iter__") and hasattr(obj, "__len__")


def _listed(ids: Any) -> Any:
    """One id, which may be a string, or many."""
    return ids if _isArrayLike(ids) and not isinstance(ids, str) else [ids] if ids != "" else []


def _indexes(dataset: dict[str, Any]) -> dict[str, Any]:
    annotations = dataset.get("annotations", ())
    if unnumbered := [annotation for annotation in annotations if "id" not in annotation]:
        warn(f"{len(unnumbered)} annotations have a missing id, so they are given new ones.")
        taken = [one["id"] for one in annotations if isinstance(one.get("id"), int | np.integer)]
        for number, annotation in enumerate(unnumbered, start=max([0, *taken]) + 1):
            annotation["id"] = number
    by_image, by_category = defaultdict(list), defaultdict(list)
    for annotation in annotations:
        by_image[annotation["image_id"]].append(annotation)
    for annotation in annotations if "categories" in dataset else ():
        by_category[annotation["category_id"]].append(annotation["image_id"])
    return {
        "anns": {annotation["id"]: annotation for annotation in annotations},
        "imgs": {image["id"]: image for image in dataset.get("images", ())},
        "cats": {category["id"]: category for category in dataset.get("categories", ())},
        "imgToAnns": by_image,
        "catToImgs": by_category,
    }


class COCO:
    """A set of annotations or of results, with indexes by id."""

    dataset: Any = OnDemand()
    anns: Any = OnDemand()
    imgs: Any = OnDemand()
    cats: Any = OnDemand()
    imgToAnns: Any = OnDemand()
    catToImgs: Any = OnDemand()
    _pending: PendingTruth | PendingResults | None = None

    def __init__(self, annotation_file: Any = None) -> None:
        if annotation_file is None:
            vars(self).update(_indexes({}), dataset={})
            return
        self._say("loading annotations into memory...")
        start = time.time()
        if not isinstance(annotation_file, dict):
            file = _core.CocoFile(annotation_file, truth=True)
            if file.regular and untouched(self, _METHODS, ["createIndex"]):
                self._say(f"Done (t={time.time() - start:0.2f}s)")
                self._defer(PendingTruth(file))
                return
            annotation_file = parse(file)
        if not isinstance(annotation_file, dict):
            raise UnfitInput(f"annotation file format {type(annotation_file)} not supported")
        self._say(f"Done (t={time.time() - start:0.2f}s)")
        vars(self).update(_indexes({}), dataset=annotation_file)
        self.createIndex()

    def _say(self, line: object) -> None:
        print(line)

    def _defer(self, pending: PendingTruth | PendingResults) -> None:
        self._say("creating index...")
        for name in _RECORDS:
            vars(self).pop(name, None)
        self._pending = pending
        if isinstance(pending, PendingTruth):
            _UNPARSED[id(self)] = self
        self._say("index created!")

    def _supply(self, name: str) -> None:
        if self._pending and name in ("imgToAnns", "catToImgs"):
            vars(self)[name] = self._unfilled.setdefault(name, UnfilledIndex(self))
        else:
            self._load()

    @property
    def _unfilled(self) -> dict[str, UnfilledIndex]:
        """The indexes that were handed out before they had content."""
        handed_out: dict[str, UnfilledIndex] = vars(self).setdefault("_handed_out", {})
        return handed_out

    def _load(self) -> None:
        """Makes the Python records. An attribute that was assigned meanwhile stays."""
        with _PARSING:
            pending = self._pending
            if pending is None:
                return
            dataset = parse(pending.file)
            if isinstance(pending, PendingTruth):
                dataset["images"] = pending.images()
            else:
                dataset = _results.complete(dataset, pending.header())
            records = {"dataset": dataset, **_indexes(dataset)}
            for name, index in vars(self).pop("_handed_out", {}).items():
                records[name] = index.fill(records[name])
            for name, value in records.items():
                vars(self).setdefault(name, value)
            self._pending = None

    def _unseen(self) -> PendingTruth | PendingResults | None:
        """The file, while it is still the whole truth about this object."""
        own, handed_out = vars(self), vars(self).get("_handed_out", {})
        intact = all(name not in own or own[name] is handed_out.get(name, own) for name in _RECORDS)
        return self._pending if intact else None

    def __copy__(self) -> "COCO":
        self._load()  # A shallow copy shares the records.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def createIndex(self) -> None:
        """Build the indexes afresh from `dataset`."""
        self._say("creating index...")
        self._load()
        for name, index in _indexes(self.dataset).items():
            setattr(self, name, index)
        self._say("index created!")

    def info(self) -> None:
        for key, value in self.dataset.get("info", {}).items():
            print(f"{key}: {value}")

    def getAnnIds(
        self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None
    ) -> list[Any]:
        """An empty filter passes everything. `areaRng` leaves out both of its ends."""
        imgIds, catIds = _listed(imgIds), _listed(catIds)
        if len(imgIds) > 0:
            by_image = self.imgToAnns
            chosen = [one for image in imgIds if image in by_image for one in by_image[image]]
        else:
            chosen = self.dataset["annotations"]
        if len(catIds) > 0:
            # A set is faster, but a tensor equals a number without sharing its hash.
            plain = all(isinstance(one, int | str | np.generic) for one in catIds)
            wanted = set(catIds) if plain else ()
            chosen = [
                one
                for one in chosen
                if one["category_id"]
                in (wanted if plain and isinstance(one["category_id"], int | str) else catIds)
            ]
        if len(areaRng) > 0:
            chosen = [one for one in chosen if areaRng[0] < one["area"] < areaRng[1]]
        return [one["id"] for one in chosen if iscrowd is None or one.get("iscrowd", 0) == iscrowd]

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        """In the file's order."""
        unseen = self._unseen()
        if isinstance(unseen, PendingTruth):
            chosen = unseen.member("categories")
        else:
            chosen = self.dataset["categories"]
        for key, given in (("name", catNms), ("supercategory", supNms), ("id", catIds)):
            # As in pycocotools, one string passes every name that is a part of it.
            wanted = given if _isArrayLike(given) else [given]
            if len(wanted) > 0:
                chosen = [category for category in chosen if category[key] in wanted]
        return [category["id"] for category in chosen]

    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        """The images, among `imgIds`, that have every one of `catIds`."""
        imgIds, catIds = _listed(imgIds), _listed(catIds)
        if len(imgIds) + len(catIds) == 0:
            unseen = self._unseen()
            return unseen.file.image_ids() if isinstance(unseen, PendingTruth) else list(self.imgs)
        groups = [self.catToImgs[category] for category in catIds]
        chosen = set(imgIds if len(imgIds) > 0 else groups.pop(0))
        for group in groups:
            chosen &= set(group)
        return list(chosen)

    def loadAnns(self, ids: Any = ()) -> list[Any]:
        return [self.anns[one] for one in _listed(ids)]

    def loadCats(self, ids: Any = ()) -> list[Any]:
        return [self.cats[one] for one in _listed(ids)]

    def loadImgs(self, ids: Any = ()) -> list[Any]:
        return [self.imgs[one] for one in _listed(ids)]

    def showAnns(self, anns: Any, draw_bbox: bool = False) -> int | None:
        """Print captions, or draw shapes with matplotlib."""
        if len(anns) == 0:
            return 0
        if "caption" in anns[0] and not {"segmentation", "keypoints"} & anns[0].keys():
            print(*(annotation["caption"] for annotation in anns), sep="\n")
        else:
            _drawing.show(self, anns, draw_bbox)
        return None

    def loadRes(self, resFile: Any) -> "COCO":
        """Results from a path, an N x 7 array, or a list of dicts, which it completes in place."""
        # Callers also use this unbound, on objects that only look like a COCO.
        ours = isinstance(self, COCO)
        results = self._blank() if ours else COCO()
        unseen = self._unseen() if ours else None
        truth = unseen if isinstance(unseen, PendingTruth) else _header_of(self.dataset)
        results._say("Loading and preparing results...")
        start = time.time()
        file = None
        if isinstance(resFile, str | os.PathLike):
            file = _core.CocoFile(resFile, truth=False)
            resFile = [] if file.regular else parse(file)
        elif isinstance(resFile, np.ndarray):
            resFile = self.loadNumpyAnnotations(resFile)
        if not isinstance(resFile, list):
            raise UnfitInput(f"results must be a list of dicts, not {type(resFile).__name__}")
        pending = PendingResults(file, truth) if file and file.regular else None
        images = pending.file.image_ids() if pending else [one["image_id"] for one in resFile]
        _results.check_images(images, self.getImgIds())
        if not pending:
            header = truth if isinstance(truth, dict) else truth.header()
            results.dataset = _results.complete(resFile, header)
        results._say(f"DONE (t={time.time() - start:0.2f}s)")
        if pending:
            results._defer(pending)
        else:
            results.createIndex()
        return results

    def _blank(self) -> "COCO":
        return COCO()

    def download(self, tarDir: Any = None, imgIds: Any = ()) -> int | None:
        """Fetch each image's `coco_url` into a folder, unless it is there."""
        from urllib.request import urlretrieve

        if tarDir is None:
            print("Please specify target directory")
            return -1
        images = self.loadImgs(imgIds) if len(imgIds) > 0 else list(self.imgs.values())
        folder = os.path.abspath(tarDir)
        for done, image in enumerate(images):
            start = time.time()
            path = os.path.abspath(os.path.join(folder, image["file_name"]))
            if os.path.commonpath([folder, path]) != folder:
                raise UnfitInput(f"the file_name {image['file_name']!r} leads out of {folder}")
            if not os.path.exists(path):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(urlretrieve(image["coco_url"], path + ".part")[0], path)
            print(f"downloaded {done}/{len(images)} images (t={time.time() - start:0.1f}s)")
        return None

    def loadNumpyAnnotations(self, data: Any) -> list[dict[str, Any]]:
        """From rows of image id, x, y, width, height, score and category id."""
        self._say("Converting ndarray to lists...")
        if not isinstance(data, np.ndarray) or data.shape[1:] != (7,):
            raise UnfitInput("results must be N x 7: image id, x, y, w, h, score, category id")
        self._say(data.shape)
        for done in range(0, len(data), 1_000_000):
            self._say(f"{done}/{len(data)}")
        return [
            {"image_id": int(image), "bbox": box, "score": score, "category_id": int(category)}
            for image, *box, score, category in zip(*data.T, strict=True)
        ]

    def annToRLE(self, ann: dict[str, Any]) -> Any:
        return _results.to_rle(ann["segmentation"], self.imgs[ann["image_id"]])

    def annToMask(self, ann: dict[str, Any]) -> Any:
        return maskUtils.decode(self.annToRLE(ann))


def _header_of(dataset: dict[str, Any]) -> dict[str, Any]:
    return {
        "info": copy.deepcopy(dataset.get("info", {})),
        "images": list(dataset["images"]),
        "categories": copy.deepcopy(dataset.get("categories", [])),
    }


def _load_before_fork() -> None:
    """Or else every worker of a DataLoader would parse the file for itself, in every epoch."""
    _PARSING.acquire()
    for coco in list(_UNPARSED.values()):
        coco._load()


def _unlock_in_child() -> None:
    global _PARSING
    _PARSING = threading.RLock()


_METHODS = dict(vars(COCO))
_PARSING = threading.RLock()
_UNPARSED: "weakref.WeakValueDictionary[int, COCO]" = weakref.WeakValueDictionary()
os.register_at_fork(
    before=_load_before_fork,
    after_in_parent=lambda: _PARSING.release(),
    after_in_child=_unlock_in_child,
)
