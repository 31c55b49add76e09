"""faster-coco-eval's two classes. What they lack is passed on to that package, if installed."""

import copy
import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from boresight import _core
from boresight._errors import Error, InvalidInput
from boresight.compat import _general, coco, cocoeval
from boresight.compat._files import PendingTruth, parse
from boresight.compat._installed import installed_class, installed_member
from boresight.compat._params import frozen, shape_of
from boresight.compat._summary import Statistic, at_one_cap

_LOG = logging.getLogger("boresight.compat")
_IOU_TYPES = ("bbox", "segm", "keypoints", "boundary", "keypoints_crowd")
_CROWD_BANDS = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}


class _PassingOn(type):
    def __getattr__(cls, name: str) -> Any:
        return installed_member("coco", "COCO", name).__get__(None, cls)


def _taking_none(method: Callable[..., Any]) -> Any:
    """In faster-coco-eval None stands for no filter. In pycocotools it matches nothing."""

    @functools.wraps(method)
    def lenient(self: Any, *arguments: Any, **keywords: Any) -> Any:
        # The fourth is `iscrowd`, whose None means the same in both.
        filters = (() if one is None else one for one in arguments[:3])
        given = {name: one for name, one in keywords.items() if one is not None}
        return method(self, *filters, *arguments[3:], **given)

    lenient._same_as = method  # type: ignore[attr-defined]
    return lenient


class COCO(coco.COCO, metaclass=_PassingOn):
    """Logs where pycocotools prints."""

    getAnnIds = _taking_none(coco.COCO.getAnnIds)
    getCatIds = _taking_none(coco.COCO.getCatIds)
    getImgIds = _taking_none(coco.COCO.getImgIds)
    loadAnns = _taking_none(coco.COCO.loadAnns)
    loadCats = _taking_none(coco.COCO.loadCats)
    loadImgs = _taking_none(coco.COCO.loadImgs)

    def __init__(
        self,
        annotation_file: Any = None,
        use_deepcopy: bool = False,
        print_function: Callable[[Any], object] = _LOG.debug,
    ) -> None:
        self.print_function = print_function
        self.use_deepcopy = use_deepcopy
        self.annotation_file = annotation_file
        super().__init__(copy.deepcopy(annotation_file) if use_deepcopy else annotation_file)

    def __getattr__(self, name: str) -> Any:
        return installed_member("coco", "COCO", name).__get__(self, type(self))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        yield from self.to_dict().items()

    def _say(self, line: object) -> None:
        self.print_function(line)

    def _blank(self) -> "COCO":
        return COCO(print_function=self.print_function)

    def loadRes(self, resFile: Any, min_score: float = 0.0) -> coco.COCO:
        """A `min_score` other than 0 leaves out the results below it."""
        if min_score and isinstance(resFile, str | os.PathLike):
            resFile = parse(_core.CocoFile(resFile, truth=False))
        elif min_score and isinstance(resFile, np.ndarray):
            resFile = self.loadNumpyAnnotations(resFile)
        elif getattr(self, "use_deepcopy", False):
            resFile = copy.deepcopy(resFile)
        if min_score:
            resFile = [one for one in resFile if one.get("score", 1) >= min_score]
        return coco.COCO.loadRes(self, resFile)  # `self` may be of any class.


class COCOeval_faster(cocoeval.COCOeval):
    """A COCOeval whose summary is at the largest cap, and is in `stats_as_dict` too.

    `ranges` names the area ranges, for boxes and masks. Without `use_area`, keypoint similarity
    takes 0.53 of the box as an object's area. `lvis_style` applies LVIS's negative and
    non-exhaustive categories, and adds APr, APc and APf. The caps stay COCO's. The `iouType`
    "boundary" is Boundary AP, and "keypoints_crowd" adds CrowdPose's easy, medium and hard.

    With `extra_calc`, `separate_eval` or another `iouType`, the result is an evaluator of the
    installed faster-coco-eval, since callers then read that package's own records.
    """

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        names = ("cocoGt", "cocoDt", "iouType", "ranges", "print_function", "extra_calc")
        given = dict(zip(names, arguments, strict=False)) | keywords
        ours = given.get("iouType", "segm") in _IOU_TYPES
        ours = ours and not given.get("extra_calc") and not given.get("separate_eval")
        if not ours and cls.__module__ == __name__:  # A subclass would lose its own methods.
            theirs = installed_class("faster_eval_api", cls.__name__)
            if theirs:
                return theirs(*arguments, **keywords)
        return super().__new__(cls)

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "segm",
        ranges: Mapping[str, Sequence[float]] | None = None,
        print_function: Callable[[str], object] = _LOG.info,
        extra_calc: bool = False,
        kpt_oks_sigmas: Any = None,
        use_area: bool | None = True,
        lvis_style: bool = False,
        separate_eval: bool = False,
        boundary_dilation_ratio: float = 0.02,
        boundary_cpu_count: int = 4,
        rle_iou_max_workers: int = 8,
    ) -> None:
        if extra_calc:
            raise InvalidInput(
                "extra_calc is left to faster-coco-eval: install it, and use this class directly. "
                "For a subclass, call install(faster_coco_eval=False)."
            )
        super().__init__(cocoGt, cocoDt, shape_of(iouType))
        self.params.iouType = iouType
        self.print_function = print_function
        self.use_area = use_area
        self.lvis_style = lvis_style
        self.boundary_dilation_ratio = boundary_dilation_ratio
        self.stats_as_dict: dict[str, float] = {}
        if kpt_oks_sigmas is not None:
            self.params.kpt_oks_sigmas = np.array(kpt_oks_sigmas)
        if ranges is not None and "keypoints" not in iouType:
            self.params.areaRng[1:] = [list(ends) for ends in ranges.values()]
            self.params.areaRngLbl[1:] = ranges

    def __getattr__(self, name: str) -> Any:
        """Such as `extended_metrics`: from the installed evaluator, run on the same input."""
        member = installed_member("faster_eval_api", "COCOeval_faster", name)
        if isinstance(member, staticmethod):
            return member.__func__
        last, given = self._last, vars(self).get("evalImgs")
        if self.eval and (last is None or given is not last.made.get("evalImgs")):
            raise Error(f"{name} needs all the results in cocoDt, but evalImgs was assigned")
        twin = installed_class("faster_eval_api", "COCOeval_faster")(
            self.cocoGt,
            self.cocoDt,
            self.params.iouType,
            print_function=_LOG.debug,
            use_area=self.use_area,
            lvis_style=self.lvis_style,
            boundary_dilation_ratio=self.boundary_dilation_ratio,
        )
        vars(twin.params).update(copy.deepcopy(vars(self.params)))
        if self.eval:
            twin.run()
        return getattr(twin, name)

    @property
    def _scale_from_box(self) -> bool:  # type: ignore[override]
        return not self.use_area and shape_of(self.params.iouType) == "keypoints"

    @property
    def _dilation_ratio(self) -> float | None:  # type: ignore[override]
        if self.params.iouType != "boundary":
            return None
        if not 0 < (ratio := float(self.boundary_dilation_ratio)) <= 1:
            raise InvalidInput(f"boundary_dilation_ratio is {ratio}; give a share such as 0.02")
        return ratio

    @property
    def _lvis(self) -> bool:  # type: ignore[override]
        return bool(self.lvis_style) and shape_of(self.params.iouType) != "keypoints"

    def _say(self, line: str) -> None:
        self.print_function(line)

    def _listed(self, key: str, field: str) -> dict[Any, Any]:
        """A field of each of the ground truth's "images" or "categories", by id."""
        unseen = self.cocoGt._unseen() if isinstance(self.cocoGt, coco.COCO) else None
        if isinstance(unseen, PendingTruth):
            records = unseen.member(key)
        else:
            records = (self.cocoGt.imgs if key == "images" else self.cocoGt.cats).values()
        return {record["id"]: record.get(field) for record in records}

    def evaluate(self) -> None:
        """Match detections to objects, in every image, category and area range of `params`."""
        truth = self.cocoGt
        if self._scale_from_box and not (isinstance(truth, coco.COCO) and truth._unseen()):
            _general.fill_areas(truth.anns.values(), truth)  # CrowdPose's objects have none.
        super().evaluate()

    def _crowd_bands(self) -> dict[str, float]:
        """AP on each band's images, rounded as in the reference. It leaves `eval` as it is."""
        indices = self._listed("images", "crowdIndex")
        if unknown := [image for image in self.params.imgIds if indices.get(image) is None]:
            raise InvalidInput(f"image {unknown[0]} has no crowdIndex, which keypoints_crowd needs")
        overall, values = Statistic("precision", self.params.maxDets[-1]), {}
        for band, (low, high) in _CROWD_BANDS.items():
            part = object.__new__(type(self))
            vars(part).update(vars(self), params=frozen(self.params), _say=_LOG.debug)
            part.params.imgIds = [one for one in self.params.imgIds if low <= indices[one] < high]
            value = -1.0
            if part.params.imgIds:
                part.evaluate()
                part.accumulate()
                value = float(np.round(overall.value(part.eval, part.params), 4))
            values[f"AP_{band}"] = value
            self._say(overall.line(value, self.params, band=band))
        return values

    def _statistics(self) -> tuple[dict[str, Statistic | None], int]:
        """By name, and how many of them are `stats`."""
        p = self.params
        cap, sizes = p.maxDets[-1], [] if p.iouType == "keypoints_crowd" else list(p.areaRngLbl[1:])

        def named(prefix: str, array: str) -> dict[str, Statistic | None]:
            names = [f"{prefix}_{suffix}" for suffix in ("all", "50", "75", *sizes)]
            return dict(zip(names, at_one_cap(array, cap, sizes), strict=True))

        chosen, recalls = named("AP", "precision"), named("AR", "recall")
        if shape_of(p.iouType) == "keypoints":
            return chosen | recalls, len(chosen) + len(recalls)
        names = [f"AR_{one}" for one in p.maxDets]
        if self._lvis or list(p.maxDets) == [1, 10, 100]:
            names[:3] = "AR_all", "AR_second", "AR_third"
        for place, name in enumerate(names):
            chosen[name] = Statistic("recall", p.maxDets[place]) if p.maxDets[place:] else None
        chosen |= {f"AR_{size}": recalls[f"AR_{size}"] for size in sizes}
        in_stats = len(chosen)
        # A cap of 50 or 75 keeps its place in `stats`, and loses its name.
        chosen |= {f"AR_{one} ": recalls[f"AR_{one}"] for one in ("50", "75")}
        frequencies = self._listed("categories", "frequency") if self._lvis else {}
        for group in "rcf" if self._lvis else "":
            places = [place for place, one in enumerate(p.catIds) if frequencies.get(one) == group]
            chosen[f"AP{group}"] = Statistic("precision", cap, categories=places)
        return chosen, in_stats

    def summarize(self) -> None:
        if not self.eval:
            raise Error("Please run accumulate() first")
        statistics, in_stats = self._statistics()
        values = dict.fromkeys(statistics, 0.0)
        for name, statistic in statistics.items():
            if statistic is None:
                continue
            values[name] = statistic.value(self.eval, self.params)
            group = "all" if statistic.categories is None else name[-1]
            extra = f"catIds={group:>3}" if self._lvis else ""
            self._say(statistic.line(values[name], self.params, extra))
        if self.params.iouType == "keypoints_crowd":
            values |= self._crowd_bands()
            in_stats = len(values)
        self.all_stats = np.array(list(values.values()))
        self.stats = self.all_stats[:in_stats]
        self.stats_as_dict = {name.strip(): value for name, value in values.items()}

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()


class COCOeval(COCOeval_faster):
    """Prints. It is what `init_as_pycocotools` puts in the place of pycocotools' class."""

    def _say(self, line: str) -> None:
        print(line)
