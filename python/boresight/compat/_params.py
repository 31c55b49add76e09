"""`Params`, and copying and comparing them."""

import copy
from typing import Any

import numpy as np

from boresight._errors import InvalidInput

_SIGMAS_IN_THOUSANDTHS = (26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89)


def shape_of(iou_type: str) -> str:
    """What is compared: faster-coco-eval's two further types are variants of pycocotools'."""
    return {"boundary": "segm", "keypoints_crowd": "keypoints"}.get(iou_type, iou_type)


class Params:
    """What to score. COCOeval fills in `imgIds` and `catIds` from the ground truth."""

    def __init__(self, iouType: str = "segm") -> None:
        if iouType not in ("bbox", "segm", "keypoints"):
            raise InvalidInput(f"iouType not supported: {iouType!r}; use bbox, segm or keypoints")
        (self.setKpParams if iouType == "keypoints" else self.setDetParams)()
        self.iouType = iouType
        self.useSegm: Any = None

    def setDetParams(self) -> None:
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.linspace(0.5, 0.95, 10)
        self.recThrs: Any = np.linspace(0.0, 1.0, 101)
        self.maxDets: Any = [1, 10, 100]
        self.areaRng: Any = [[0, 1e10], [0, 1024], [1024, 9216], [9216, 1e10]]
        self.areaRngLbl: Any = ["all", "small", "medium", "large"]
        self.useCats: Any = 1

    def setKpParams(self) -> None:
        Params.setDetParams(self)
        del self.areaRng[1], self.areaRngLbl[1]
        self.maxDets = [20]
        # In two steps, to round as the reference does.
        self.kpt_oks_sigmas: Any = np.array(_SIGMAS_IN_THOUSANDTHS) / 100 / 10


def sorted_unique(ids: Any) -> Any:
    """`numpy.unique`, without the import of `numpy.ma` that its first call costs."""
    if isinstance(ids, set | frozenset) or not hasattr(ids, "__getitem__"):
        ids = list(ids) if hasattr(ids, "__iter__") else [ids]
    ordered = np.sort(np.asarray(ids), axis=None)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def frozen(params: Any) -> Any:
    """A deep copy that does not visit each id."""
    lists = [ids for ids in (params.imgIds, params.catIds) if isinstance(ids, list)]
    return copy.deepcopy(params, {id(ids): list(ids) for ids in lists})


def same_axes(a: Any, b: Any) -> bool:
    """Whether both lay the matches out alike."""

    def axes(p: Any) -> list[Any]:
        categories = list(p.catIds) if p.useCats else None
        ranges = [list(ends) for ends in p.areaRng]
        return [list(p.imgIds), categories, ranges, list(p.maxDets), len(p.iouThrs)]

    return axes(a) == axes(b)
