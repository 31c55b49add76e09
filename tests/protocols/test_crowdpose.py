"""CrowdPose, as a protocol and in the drop-in."""

import json

import faster_coco_eval
import numpy as np
import pytest
from coco_reference import write_pair
from protocols.outlines_and_crowds import CROWDPOSE, crowd_scene, run
from support import FIXTURES, cli_json, shared

import boresight
from boresight.compat import _faster

pytestmark = pytest.mark.filterwarnings("ignore::boresight.compat.MisleadingResultWarning")
FOLDER = FIXTURES / "protocols" / "crowdpose"
FILES = FOLDER / "gt.json", FOLDER / "dt.json"


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


def test_real_poses_get_the_official_numbers():
    folder = shared("data/crowdpose")
    expected = json.loads((folder / "expected.json").read_text())
    files = folder / "gt.json", folder / "dt.json"
    scores = boresight.evaluate(*files, protocol="crowdpose")
    assert scores.warnings == []
    assert_close(scores.stats, expected["stats"])
    assert_close(run(_faster, *files, **CROWDPOSE).stats, expected["xtcocotools_stats"])


def test_the_command_scores_the_stored_fixture():
    metrics = cli_json("eval", *FILES, "--protocol", "crowdpose")["metrics"]
    assert " ".join(metrics) == "AP AP50 AP75 AR AR50 AR75 AP_easy AP_medium AP_hard"
    assert_close([*metrics.values()], json.loads((FOLDER / "expected.json").read_text())["stats"])


@pytest.mark.parametrize("seed", range(8))
def test_random_poses_score_as_in_faster_coco_eval(seed, tmp_path):
    truth, results = crowd_scene(seed)
    for record in truth["annotations"] if seed % 2 else []:
        record["area"] = 1  # It is not used.
    files = write_pair(tmp_path, truth, results)
    theirs = run(faster_coco_eval, *files, **CROWDPOSE)
    scores = boresight.evaluate(*files, protocol="crowdpose")
    assert_close(np.delete(scores.stats, [3, 4]), theirs.stats)
    ours = run(_faster, *files, **CROWDPOSE)
    assert ours.stats_as_dict == pytest.approx(theirs.stats_as_dict, abs=1e-12)
    ours.summarize()  # The references now hold only the hard images.
    assert_close(ours.stats, theirs.stats)


def from_arrays(truth, with_index=True):
    labelled = boresight.GroundTruth()
    for image in truth["images"]:
        own = [one for one in truth["annotations"] if one["image_id"] == image["id"]]
        labelled.add(
            image["id"],
            boxes_xywh=[one["bbox"] for one in own],
            category_ids=[1] * len(own),
            keypoints=np.reshape([one["keypoints"] for one in own], (-1, 14, 3)),
            crowd=[one["iscrowd"] for one in own],
            ignore=[one["num_keypoints"] == 0 for one in own],
            crowd_index=image["crowdIndex"] if with_index else None,
        )
    return labelled


def test_arrays_on_two_ranks_give_the_files_bits():
    truth, results = (json.loads(path.read_text()) for path in FILES)
    settings = {"protocol": "crowdpose", "honour_ignore": True}
    ranks = [boresight.Evaluator(from_arrays(truth), **settings) for _ in range(2)]
    for place, image in enumerate(truth["images"]):
        own = [one for one in results if one["image_id"] == image["id"]]
        ranks[place % 2].add(
            image["id"],
            keypoints=np.reshape([one["keypoints"] for one in own], (-1, 14, 3)),
            scores=[one["score"] for one in own],
            category_ids=[1] * len(own),
        )
    merged = boresight.Evaluator.from_bytes(ranks[0].to_bytes())
    merged.merge(ranks[1].to_bytes())
    assert merged.compute().metrics == boresight.evaluate(*FILES, protocol="crowdpose").metrics


def test_images_without_a_crowd_index_are_in_no_band():
    truth = from_arrays(json.loads(FILES[0].read_text()), with_index=False)
    evaluator = boresight.Evaluator(truth, protocol="crowdpose")
    evaluator.add_file(FILES[1])
    scores = evaluator.compute()
    assert scores["AP"] > 0
    assert (scores["AP_easy"], scores.stats[-1]) == (None, -1)
    assert any("8 images have no crowdIndex" in warning for warning in scores.warnings)


def test_more_people_than_the_cap_get_a_warning():
    truth = boresight.GroundTruth()
    boxes = [[10 * i, 0, 9, 9] for i in range(21)]
    poses = np.ones((21, 14, 3))
    truth.add(1, boxes_xywh=boxes, keypoints=poses, category_ids=[1] * 21, crowd_index=0.9)
    evaluator = boresight.Evaluator(truth, protocol="crowdpose")
    evaluator.add(1, keypoints=poses, scores=[1] * 21, category_ids=[1] * 21)
    assert any("21 objects" in text and "only 20" in text for text in evaluator.compute().warnings)
