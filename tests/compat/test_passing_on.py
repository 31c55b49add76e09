"""install() keeps the rest of faster-coco-eval working, and reaches child processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import faster_coco_eval
import pytest
from compat import scenes

from boresight import compat

REST = """
import json, pickle, sys
if sys.argv[1] == "late":
    import faster_coco_eval
if sys.argv[1] != "real":
    import boresight.compat
    boresight.compat.install()
import faster_coco_eval
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core.mask import decode, segmToRle
from faster_coco_eval.extra import Curves
faster_coco_eval.init_as_pycocotools()
import pycocotools.coco, pycocotools.cocoeval

assert COCO.__module__.startswith("boresight") == (sys.argv[1] != "real")
assert pycocotools.coco.COCO is COCO and issubclass(pycocotools.cocoeval.COCOeval, COCOeval_faster)
truth = pickle.loads(pickle.dumps(COCO("gt.json")))
found = truth.loadRes("dt.json", min_score=0.3)
plain = COCOeval_faster(truth, found, "bbox")
plain.run()
extra = COCOeval_faster(truth, found, "bbox", extra_calc=True)
extra.run()
assert pickle.loads(pickle.dumps(type(extra))) is type(extra)
print(json.dumps([
    int(decode(segmToRle([[2, 2, 8, 2, 8, 8, 2, 8]], 10, 10)).sum()),
    len(found.anns), truth.get_cat_ids(), truth.get_ann_ids(), truth.get_img_ids(),
    sorted(truth.cat_img_map), sorted(dict(truth)),
    len(COCO.load_json("dt.json")), faster_coco_eval.__author__,
    plain.extended_metrics["precision"], plain.compute_mIoU(), extra.stats_as_dict,
    Curves(truth, found, iou_tresh=0.5, iouType="bbox").eval["precision"].mean(),
]))
"""

D_FINE = """
import json, sys, torch
if sys.argv[1] != "real":
    import boresight.compat
    boresight.compat.install()
from faster_coco_eval import COCO
from faster_coco_eval.utils.pytorch import FasterCocoEvaluator

evaluator = FasterCocoEvaluator(COCO("gt.json"), ["bbox"])
results = json.load(open("dt.json"))
for image in sorted({one["image_id"] for one in results}):
    rows = [one for one in results if one["image_id"] == image]
    boxes = torch.tensor([one["bbox"] for one in rows])
    boxes[:, 2:] += boxes[:, :2]
    scores, labels = (torch.tensor([one[key] for one in rows]) for key in ("score", "category_id"))
    evaluator.update({image: {"boxes": boxes, "scores": scores, "labels": labels}})
evaluator.synchronize_between_processes()
evaluator.accumulate()
evaluator.summarize()
print(json.dumps(evaluator.stats_as_dict["bbox"]))
"""

CHILDREN = """
import multiprocessing, os, subprocess, sys

def work(_):
    import importlib.metadata
    from pycocotools import mask
    from faster_coco_eval.core.mask import segmToRle
    import faster_coco_eval
    return mask.__name__, faster_coco_eval.COCO.__module__, faster_coco_eval.COCO().get_img_ids()

def child(code, **changes):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | changes, check=True)

if __name__ == "__main__":
    import boresight.compat
    boresight.compat.install(faster_coco_eval=False)
    child("import faster_coco_eval as f; assert f.COCO.__module__.startswith('faster')")
    boresight.compat.install()
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            got = pool.map(work, [0])
        assert got == [("boresight.compat.mask", "boresight.compat._faster", [])], got
    child("import sys, sitecustomize; assert sitecustomize.OWN and 'boresight' not in sys.modules")
    child("import pycocotools.mask as m; assert 'boresight' not in m.__name__", BORESIGHT_COMPAT="")
"""


def output_of(script, mode, folder):
    printed = subprocess.check_output([sys.executable, "-c", script, mode], cwd=folder, text=True)
    return json.loads(printed.splitlines()[-1])


def test_what_is_not_replaced_works_as_before(tmp_path):
    scenes.save(tmp_path, *scenes.scene(0))
    expected = output_of(REST, "real", tmp_path)
    assert expected[0] == 36 and expected[-1] > 0
    assert output_of(REST, "ours", tmp_path) == expected
    assert output_of(REST, "late", tmp_path) == expected


@pytest.mark.heavy
def test_the_evaluator_that_d_fine_uses_gives_the_same_scores(tmp_path):
    scenes.save(tmp_path, *scenes.scene(0))
    expected = output_of(D_FINE, "real", tmp_path)
    assert output_of(D_FINE, "ours", tmp_path) == expected and expected["AP_all"] > 0


def test_child_processes_get_the_drop_in_and_keep_their_own_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWN = True")
    (tmp_path / "main.py").write_text(CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, tmp_path / "main.py"], env=environment, check=True)


def test_a_python_without_boresight_is_left_alone(tmp_path):
    (tmp_path / "pycocotools.py").write_text("print('its own')")
    startup = Path(compat.__file__).with_name("_startup")
    environment = os.environ | {"PYTHONPATH": str(startup), "BORESIGHT_COMPAT": "pycocotools"}
    code = "import sys; sys.path[:] = ['.']; import pycocotools"
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=tmp_path)
    assert printed == b"its own\n"


@pytest.mark.parametrize(
    ("iou_type", "options"),
    [
        ("bbox", {"ranges": {"tiny": [0, 300], "rest": [300, 1e10]}}),
        ("segm", {"ranges": {"a": [0, 100], "b": [100, 900], "c": [900, 2000], "d": [2000, 1e10]}}),
        ("keypoints", {"use_area": False}),
        ("keypoints", {"use_area": False, "ranges": {"tiny": [0, 300]}}),
    ],
)
def test_ranges_and_use_area_give_faster_coco_evals_summary(iou_type, options, tmp_path):
    scenes.save(tmp_path, *scenes.scene(1, iou_type, images=12))

    def summary(library, **options):
        truth = library.COCO(tmp_path / "gt.json")
        found = truth.loadRes(tmp_path / "dt.json")
        evaluator = library.COCOeval_faster(truth, found, iou_type, **options)
        evaluator.run()
        return evaluator.stats_as_dict | dict(enumerate(evaluator.stats))

    expected = summary(faster_coco_eval, **options)
    assert summary(compat, **options) == pytest.approx(expected, abs=1e-12)
    assert summary(compat) != pytest.approx(expected, abs=1e-6)
