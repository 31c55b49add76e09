"""`pycocotools.cocoeval`.

`evaluate()` runs on the engine while the input is regular and none of its steps is overridden.
`evalImgs`, `ious`, `_gts` and `_dts` are then worked out only if someone reads them.
"""

import contextlib
import copy
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boresight import _core
from boresight._errors import Error, InvalidInput
from boresight.compat import _engine, _general, _summary
from boresight.compat import mask as maskUtils
from boresight.compat._lazy import OnDemand, untouched
from boresight.compat._params import Params, frozen, same_axes, shape_of, sorted_unique
from boresight.compat._warnings import warn

__all__ = ["COCOeval", "Params", "maskUtils"]

_STEPS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")
_INTERMEDIATES = ("_gts", "_dts", "ious", "evalImgs")


@dataclass
class _Evaluation:
    """What the last `evaluate()` was given, and what the engine made of it."""

    truth: Any
    found: Any
    params: Any
    outcome: _engine.Outcome | None
    made: dict[str, Any] = field(default_factory=dict)  # The intermediates so far.

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "outcome": None}  # The general path can do without.


class COCOeval:
    """Scores `cocoDt` against `cocoGt`: call `evaluate`, `accumulate` and `summarize`."""

    _gts: Any = OnDemand()
    _dts: Any = OnDemand()
    ious: Any = OnDemand()
    evalImgs: Any = OnDemand()
    _last: _Evaluation | None = None
    _lvis = False
    _scale_from_box = False  # Whether keypoint similarity ignores `area`.
    _dilation_ratio: float | None = None  # If set, masks are compared by Boundary IoU.

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt = cocoGt
        self.cocoDt = cocoDt
        self.params: Any = Params(iouType=iouType)
        self._paramsEval: Any = {}
        self._gts, self._dts, self.evalImgs = (defaultdict(list) for _ in range(3))
        self.ious = {}
        self.eval: Any = {}
        self.stats: Any = []
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    def _say(self, line: str) -> None:
        print(line)

    def evaluate(self) -> None:
        """Match detections to objects, in every image, category and area range of `params`."""
        start = time.time()
        self._say("Running per image evaluation...")
        p = self.params
        if p.useSegm is not None:
            p.iouType = "segm" if p.useSegm == 1 else "bbox"
            self._say(f"useSegm (deprecated) is not None. Running {p.iouType} evaluation")
        self._say(f"Evaluate annotation type *{p.iouType}*")
        p.imgIds = list(sorted_unique(p.imgIds))
        p.catIds = list(sorted_unique(p.catIds)) if p.useCats else p.catIds
        p.maxDets = sorted(p.maxDets)
        if not p.useCats and shape_of(p.iouType) == "keypoints":
            warn("With useCats = 0, keypoints score 0, as in pycocotools. Leave useCats at 1.")
        elif not p.useCats and list(p.catIds) == [-1]:
            warn("As in pycocotools, accumulate() has set params.catIds to [-1]. Set them again.")

        variant = self._lvis, self._dilation_ratio, self._scale_from_box
        outcome = _engine.compare(self.cocoGt, self.cocoDt, p, *variant)
        self._last = last = _Evaluation(self.cocoGt, self.cocoDt, frozen(p), outcome)
        own_steps = untouched(self, _METHODS, _STEPS) and maskUtils.iou is _IOU
        if outcome and outcome.exact and own_steps:
            for name in _INTERMEDIATES:
                vars(self).pop(name, None)
            self.eval = {}
        else:
            self._prepare()
            self._compute_overlaps()
            self._match()
            last.made["evalImgs"] = self.evalImgs
        self._paramsEval = frozen(self.params)
        self._say(f"DONE (t={time.time() - start:0.2f}s).")

    def _supply(self, name: str) -> None:
        """Takes the steps that the engine made needless, as far as `name`, with their inputs."""
        last = self._last
        if last is None:
            return
        replay = copy.copy(self)
        vars(replay).update(cocoGt=last.truth, cocoDt=last.found, params=last.params)
        vars(replay).update(last.made)
        for step, outputs in (
            (replay._prepare, ("_gts", "_dts")),
            (replay._compute_overlaps, ("ious",)),
            (replay._match, ("evalImgs",)),
        ):
            if name not in last.made and outputs[0] not in last.made:
                step()
                last.made |= {output: vars(replay)[output] for output in outputs}
        vars(self).update(last.made | vars(self))

    def _prepare(self) -> None:
        """Group the annotations by image and category, into `_gts` and `_dts`."""
        p = self.params
        chosen = {"imgIds": p.imgIds, "catIds": p.catIds} if p.useCats else {"imgIds": p.imgIds}
        sides = self.cocoGt, self.cocoDt
        objects, found = (side.loadAnns(side.getAnnIds(**chosen)) for side in sides)
        if self._lvis:
            checked = {(one["image_id"], one["category_id"]) for one in objects}
            for image in self.cocoGt.loadImgs(p.imgIds):
                checked.update((image["id"], one) for one in image.get("neg_category_ids", ()))
            found = [one for one in found if (one["image_id"], one["category_id"]) in checked]
        self._gts, self._dts = defaultdict(list), defaultdict(list)
        for side, records, cells in zip(
            sides, (objects, found), (self._gts, self._dts), strict=True
        ):
            for record in records:
                if shape_of(p.iouType) == "segm":
                    record["segmentation"] = side.annToRLE(record)
                cells[record["image_id"], record["category_id"]].append(record)
        _general.mark_ignored(objects, self.cocoGt, shape_of(p.iouType) == "keypoints")
        with contextlib.suppress(*_engine.REFUSALS):  # A subclass may give the fields other forms.
            for hazard in _general.hazards(objects, found, shape_of(p.iouType)):
                warn(hazard)
        self.evalImgs = defaultdict(list)
        self.eval = {}

    def _occupied(self) -> Any:
        """The keys that our own steps have any work for."""
        cells = {key for side in (self._gts, self._dts) for key, held in side.items() if held}
        return cells if self.params.useCats else {(image, -1) for image, _ in cells}

    def _compute_overlaps(self) -> None:
        p = self.params
        name = "computeOks" if shape_of(p.iouType) == "keypoints" else "computeIoU"
        compute = getattr(self, name)
        occupied = self._occupied() if untouched(self, _METHODS, [name]) else None
        categories = p.catIds if p.useCats else [-1]
        keys = ((image, category) for image in p.imgIds for category in categories)
        self.ious = {k: compute(*k) if occupied is None or k in occupied else [] for k in keys}

    def _match(self) -> None:
        p, match = self.params, self.evaluateImg
        occupied = self._occupied() if untouched(self, _METHODS, ["evaluateImg"]) else None
        records: list[Any] = []
        for category in p.catIds if p.useCats else [-1]:
            busy = [occupied is None or (image, category) in occupied for image in p.imgIds]
            for ends in p.areaRng:
                records += [
                    match(image, category, ends, p.maxDets[-1]) if has_work else None
                    for image, has_work in zip(p.imgIds, busy, strict=True)
                ]
        self.evalImgs = records

    def _cell(self, imgId: Any, catId: Any) -> tuple[list[Any], list[Any]]:
        categories = [catId] if self.params.useCats else self.params.catIds
        objects: list[Any] = []
        found: list[Any] = []
        for category in categories:
            objects += self._gts.get((imgId, category), ())
            found += self._dts.get((imgId, category), ())
        return objects, found

    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """A row for each detection, best score first, and a column for each object; or []."""
        key = {"bbox": "bbox", "segm": "segmentation"}.get(shape_of(self.params.iouType))
        if key is None:
            raise InvalidInput(f"unknown iouType for iou computation: {self.params.iouType!r}")
        objects, found = self._cell(imgId, catId)
        if not objects or not found:
            return []
        best = _general.best_first(found, self.params.maxDets[-1])
        shapes = [one[key] for one in best], [one[key] for one in objects]
        crowd = [int(one.get("iscrowd", 0)) for one in objects]
        ious = maskUtils.iou(*shapes, crowd)
        if self._dilation_ratio is None:
            return ious
        bands = [_core.rle_boundaries(side, self._dilation_ratio) for side in shapes]
        return np.where(crowd, ious, np.minimum(ious, maskUtils.iou(bands[0], bands[1], crowd)))

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """As `computeIoU`, for keypoints."""
        objects = self._gts.get((imgId, catId))
        found = _general.best_first(self._dts.get((imgId, catId), []), self.params.maxDets[-1])
        if not objects or not found:
            return []
        if self._scale_from_box:
            objects = [one | {"area": one["bbox"][3] * one["bbox"][2] * 0.53} for one in objects]
        return _general.keypoint_similarity(found, objects, self.params.kpt_oks_sigmas)

    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Any:
        """One record of `evalImgs`, from `ious`. None if there is neither object nor detection."""
        objects, found = self._cell(imgId, catId)
        if not objects and not found:
            return None
        ious = self.ious[imgId, catId]
        image = self.cocoGt.imgs[imgId] if self._lvis else {}
        record = {"image_id": imgId, "category_id": catId, "aRng": aRng, "maxDet": maxDet}
        _core.evaluate_cell(
            record,
            objects,
            found,
            np.ascontiguousarray(ious, dtype=np.float64) if len(ious) > 0 else None,
            np.ascontiguousarray(self.params.iouThrs, dtype=np.float64),
            float(aRng[0]),
            float(aRng[1]),
            int(maxDet),
            catId in image.get("not_exhaustive_category_ids", ()),
        )
        return record

    def accumulate(self, p: Any = None) -> None:
        """Draw the curves, into `eval`."""
        self._say("Accumulating evaluation results...")
        start = time.time()
        if not self._paramsEval:
            raise Error("Please run evaluate() first")
        p = self.params if p is None else p
        if p.useCats != 1:
            p.catIds = [-1]
        last, given = self._last, vars(self).get("evalImgs")
        # Matches that were assigned have nothing to do with the last evaluate().
        outcome = last.outcome if last and given is last.made.get("evalImgs") else None
        if (
            last
            and outcome
            and given is None
            and all(same_axes(last.params, other) for other in (p, self._paramsEval))
            and np.isfinite(p.recThrs).all()
        ):
            arrays = outcome.comparison.curves([float(threshold) for threshold in p.recThrs])
        else:
            arrays = _general.accumulate(self.evalImgs, p, self._paramsEval)
        precision, recall, scores = arrays
        self.eval = {
            "params": p,
            "counts": list(precision.shape),
            "date": time.strftime("%Y-%m-%d %H:%M:%S"),
            "precision": precision,
            "recall": recall,
            "scores": scores,
        }
        if outcome:
            # Only an AP that is 0 or undefined needs explaining, and not for one class of many.
            best = recall.max(initial=-1) if outcome.all_categories else 1
            for message in outcome.comparison.warnings(None if best < 0 else float(best)):
                warn(message)
        self._say(f"DONE (t={time.time() - start:0.2f}s).")

    def summarize(self) -> None:
        """Print the summary, and keep its numbers in `stats`."""
        if not self.eval:
            raise Error("Please run accumulate() first")
        values = []
        for statistic in _summary.reference_statistics(self.params):
            values.append(statistic.value(self.eval, self.params))
            self._say(statistic.line(values[-1], self.params))
        self.stats = np.array(values)

    def __str__(self) -> str:
        if self.eval:
            self.summarize()
        return repr(self)


_METHODS = dict(vars(COCOeval))
_IOU = maskUtils.iou
