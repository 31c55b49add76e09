"""A drop-in for pycocotools 2.0.11. Import its names from here, or call `install()`."""

from boresight.compat import coco, cocoeval, mask
from boresight.compat._faster import COCOeval_faster
from boresight.compat._install import install
from boresight.compat._warnings import MisleadingResultWarning
from boresight.compat.coco import COCO
from boresight.compat.cocoeval import COCOeval, Params

__all__ = [
    "COCO",
    "COCOeval",
    "COCOeval_faster",
    "MisleadingResultWarning",
    "Params",
    "coco",
    "cocoeval",
    "install",
    "mask",
]
