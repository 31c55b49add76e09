"""Real clients give the same results on the drop-in as on pycocotools and faster-coco-eval."""

import pickle
import subprocess
import sys
from pathlib import Path

import faster_coco_eval
import numpy as np
import pytest
from compat import scenes
from PIL import Image

from boresight import compat


def test_torchmetrics_a_forking_loader_and_a_batch_loop(tmp_path):
    truth, results = scenes.scene(0)
    scenes.save(tmp_path, truth, results)
    for image in truth["images"]:
        Image.new("RGB", (scenes.WIDTH, scenes.HEIGHT)).save(tmp_path / image["file_name"])
    outputs = []
    for library in ("pycocotools", "boresight"):
        script = Path(__file__).with_name("clients.py")
        subprocess.run([sys.executable, script, library, tmp_path], check=True)
        outputs.append(pickle.loads((tmp_path / f"{library}.pickle").read_bytes()))
    np.testing.assert_equal(outputs[1], outputs[0])
    whole = scenes.score_both(truth, results)[0]
    assert outputs[1]["batch_by_batch"]["bbox"][0].tolist() == whole.stats.tolist()
    assert outputs[1]["torchmetrics_map"][0]["segm_map"] > 0


def test_install_needs_neither_package_and_can_leave_faster_coco_eval_alone():
    script = """
import importlib.metadata, importlib.util, sys
from boresight import compat
sys.path[:] = [path for path in sys.path if "site-packages" not in path]
compat.install(faster_coco_eval=False)
assert importlib.util.find_spec("faster_coco_eval") is None
compat.install()
import pycocotools.mask, pycocotools.coco
from pycocotools.cocoeval import Params, maskUtils
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask
assert mask is maskUtils is pycocotools.mask is compat.mask
assert pycocotools.coco.COCO is compat.COCO and COCOeval_faster is compat.COCOeval_faster
assert importlib.util.find_spec("pycocotools")
print(*map(importlib.metadata.version, ["pycocotools", "faster-coco-eval"]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "2.0.11 1.8.1\n"


def lvis_scene(seed, iou_type):
    truth, results = scenes.scene(seed, iou_type, images=12)
    for category, frequency in zip(truth["categories"], "rcf" if seed else "ffc", strict=True):
        category["frequency"] = frequency
    for place, image in enumerate(truth["images"]):
        image["neg_category_ids"] = list(scenes.CATEGORIES[: place % 2])
        image["not_exhaustive_category_ids"] = list(scenes.CATEGORIES[: place % 3])
    return truth, results


@pytest.mark.parametrize("lvis_style", [False, True])
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_ultralytics_calls_give_faster_coco_evals_summary(iou_type, lvis_style, tmp_path):
    for seed, caps in enumerate([None, [1, 2, 300], [50]]):
        truth, results = lvis_scene(seed, iou_type)
        scenes.save(tmp_path, truth, results)

        def score(library, read_first=False, caps=caps, images=truth["images"]):
            coco, lines = library.COCO(tmp_path / "gt.json"), []
            if read_first:
                assert coco.anns
            evaluator = library.COCOeval_faster(
                coco,
                coco.loadRes(tmp_path / "dt.json"),
                iouType=iou_type,
                lvis_style=lvis_style,
                print_function=lines.append,
            )
            evaluator.params.imgIds = [image["id"] for image in images[:-1]]
            evaluator.params.maxDets = caps or evaluator.params.maxDets
            scenes.finish(evaluator)
            return evaluator, sorted(line for line in lines if "Average" in line)

        expected, table = score(faster_coco_eval)
        for actual, lines in (score(compat), score(compat, read_first=True)):
            assert actual.stats_as_dict == pytest.approx(expected.stats_as_dict, abs=1e-12)
            assert actual.stats == pytest.approx(expected.stats, abs=1e-12)
            assert lines == table
            fast = actual.eval["precision"]
            assert actual.evalImgs
            actual.accumulate()
            assert np.array_equal(actual.eval["precision"], fast)


def test_introspection_survives_replacing_a_pycocotools_that_was_imported():
    steps = [
        "import inspect, pycocotools, boresight.compat",
        "inspect.getmodule(compile('', 'first', 'exec'))",
        "boresight.compat.install()",
        "print(inspect.getmodule(compile('', 'second', 'exec')))",
    ]
    assert subprocess.check_output([sys.executable, "-c", ";".join(steps)], text=True) == "None\n"
