"""What users do most, as a program that needs only Boresight and NumPy.

Usage: installed_job.py GT DT PICTURES. It prints digests of its results, for comparing builds.
"""

import hashlib
import sys
import tempfile
from pathlib import Path

from boresight.__main__ import main

import boresight
from boresight import compat

truth, results, pictures = sys.argv[1:]
masks = Path(__file__).parent / "fixtures/cases/baseline_segm"


def show(name, data):
    print(name, hashlib.sha256(bytes(data)).hexdigest())


def drop_in(truth, results, iou_type):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    coco = COCO(str(truth))
    evaluator = COCOeval(coco, coco.loadRes(str(results)), iou_type)
    evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
    assert evaluator.stats[0] == boresight.evaluate(truth, results, iou_type=iou_type)["AP"] > 0
    for name in ("precision", "recall", "scores"):
        show(name, evaluator.eval[name].tobytes())


compat.install()
drop_in(truth, results, "bbox")
drop_in(masks / "gt.json", masks / "dt.json", "segm")

for picture in sorted(Path(pictures).iterdir()):
    show(picture.name, boresight.read_image(picture).tobytes())

with tempfile.TemporaryDirectory() as folder:
    sys.argv[1:] = ["convert", truth, f"{folder}/voc", "--to", "voc"]
    assert main() == 0
    files = sorted(Path(folder).rglob("*.xml"))
    assert files
    show("voc", b"".join(file.read_bytes() for file in files))

    # The engine's exceptions arrive as their own types.
    Path(folder, "cut.json").write_text(Path(results).read_text()[:-100])
    for name, expected in [("cut.json", boresight.InvalidInput), ("no.json", boresight.FileError)]:
        try:
            boresight.evaluate(truth, Path(folder, name))
        except expected as error:
            print(str(error).replace(folder, ""))
        else:
            sys.exit(f"{name} was accepted")
