"""Boundary AP, for COCO and LVIS and in the drop-in."""

import json

import faster_coco_eval
import numpy as np
import pytest
from coco_reference import assert_same_bits, write_pair
from protocols.outlines_and_crowds import mask_scene, run
from support import FIXTURES, cli_json, shared

import boresight
from boresight.compat import _faster

pytestmark = pytest.mark.filterwarnings("ignore::boresight.compat.MisleadingResultWarning")
FOLDER = FIXTURES / "protocols" / "boundary"
FILES = FOLDER / "gt.json", FOLDER / "dt.json"
BOUNDARY = {"protocol": "coco", "iou_type": "boundary"}


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", ["val2017-yolact", "val2014-100"])
@pytest.mark.parametrize("ratio", [0.02, 0.005])
def test_real_masks_get_the_official_numbers(name, ratio):
    folder = shared("data/boundary")
    case = json.loads((folder / "expected.json").read_text())[f"{name}@{ratio}"]
    files = folder / case["gt"], folder / case["dt"]
    assert_close(boresight.evaluate(*files, dilation_ratio=ratio, **BOUNDARY).stats, case["stats"])
    dropped_in = run(_faster, *files, iouType="boundary", boundary_dilation_ratio=ratio)
    assert_close(dropped_in.stats, case["stats"])


def test_the_command_scores_the_stored_fixture():
    printed = cli_json("eval", *FILES, "--protocol", "coco", "--iou-type", "boundary")
    assert_close(printed["stats"], json.loads((FOLDER / "expected.json").read_text())["stats"])
    assert (
        0 < printed["stats"][0] < boresight.evaluate(*FILES, protocol="coco", iou_type="segm")["AP"]
    )


class StepByStep(_faster.COCOeval_faster):
    """With a step of its own, it cannot use the engine."""

    def computeIoU(self, imgId, catId):
        return super().computeIoU(imgId, catId)


@pytest.mark.parametrize("seed", range(6))
def test_random_masks_score_as_in_faster_coco_eval(seed, tmp_path, monkeypatch):
    truth, results = mask_scene(seed)
    files = write_pair(tmp_path, truth, results)
    ratio = [0.02, 0.005, 0.05][seed % 3]
    options = {"iouType": "boundary", "boundary_dilation_ratio": ratio}
    theirs = run(faster_coco_eval, *files, **options)
    scores = boresight.evaluate(*files, dilation_ratio=ratio, **BOUNDARY)
    assert_close(scores.precision, theirs.eval["precision"])
    assert run(_faster, *files, **options).stats_as_dict == pytest.approx(theirs.stats_as_dict)

    for record in truth["annotations"]:
        record["iscrowd"] = 0  # LVIS has none.
    files = write_pair(tmp_path, truth, [one for one in results if min(one["bbox"][2:]) > 0])
    theirs = run(faster_coco_eval, *files, lvis_style=True, **options)
    scores = boresight.evaluate(*files, protocol="lvis", iou_type="boundary", dilation_ratio=ratio)
    assert_close(scores.precision, theirs.eval["precision"][..., -1])
    for evaluator in (_faster.COCOeval_faster, StepByStep):
        monkeypatch.setattr(_faster, "COCOeval_faster", evaluator)
        ours = run(_faster, *files, lvis_style=True, **options)
        assert isinstance(ours, evaluator)
        assert_close(ours.eval["precision"], theirs.eval["precision"])


def test_arrays_on_two_ranks_give_the_files_bits():
    truth, results = (json.loads(path.read_text()) for path in FILES)
    ranks = [boresight.Evaluator(FILES[0], **BOUNDARY) for _ in range(2)]
    for place, image in enumerate(truth["images"]):
        own = [one for one in results if one["image_id"] == image["id"]]
        keys = {"boxes_xywh": "bbox", "scores": "score", "category_ids": "category_id"}
        keys["masks"] = "segmentation"
        ranks[place % 2].add(image["id"], **{k: [one[v] for one in own] for k, v in keys.items()})
    ranks[0].merge(ranks[1].to_bytes())
    assert_same_bits(ranks[0].compute(), boresight.evaluate(*FILES, **BOUNDARY))


@pytest.mark.parametrize("ratio", [0, 2])
def test_a_ratio_out_of_range_is_refused(ratio):
    with pytest.raises(boresight.InvalidInput, match="dilation_ratio"):
        boresight.evaluate(*FILES, dilation_ratio=ratio, **BOUNDARY)
