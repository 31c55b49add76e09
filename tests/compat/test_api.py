"""What real code does to COCO and COCOeval besides the five calls."""

import copy
import json
import multiprocessing
import pickle
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from compat import scenes
from compat.scenes import (
    LIBRARIES,
    REFERENCE,
    assert_same_intermediates,
    assert_same_numbers,
    finish,
    load,
    scene,
    score_both,
)

from boresight import compat

RECORDS = ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")


@pytest.fixture
def pairs(tmp_path):
    """The reference's ground truth and results, then ours."""
    return [load(library, *scene(0), tmp_path) for library in LIBRARIES]


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_records_equal_the_references_though_the_files_are_gone(iou_type, tmp_path):
    theirs, ours = (load(library, *scene(0, iou_type), tmp_path) for library in LIBRARIES)
    (tmp_path / "gt.json").write_text("[]")
    (tmp_path / "dt.json").unlink()
    for expected, actual in zip(theirs[::-1], ours[::-1], strict=True):
        for name in RECORDS:
            np.testing.assert_equal(getattr(actual, name), getattr(expected, name))
        assert actual.imgToAnns[12345] == []
        first = actual.dataset["annotations"][0]
        assert actual.loadAnns(np.int64(first["id"]))[0] is first
    assert ours[0].imgs[1] is ours[1].imgs[1]


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_large_results_outlive_their_file_too(iou_type, tmp_path):
    truth, results = scene(0, iou_type)
    expected = load(REFERENCE, truth, results)[1].anns
    results[0]["padding"] = " " * 9_000_000

    deleted = load(compat, truth, results, tmp_path)[1]
    (tmp_path / "dt.json").unlink()
    assert deleted.anns[1].pop("padding")
    np.testing.assert_equal(deleted.anns, expected)

    overwritten = load(compat, truth, results, tmp_path)[1]
    scenes.save(tmp_path, truth, results[::2])
    with pytest.warns(compat.MisleadingResultWarning, match="overwritten"):
        np.testing.assert_equal(overwritten.anns, expected)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("getImgIds", {}),
        ("getImgIds", {"catIds": [2, 7]}),
        ("getImgIds", {"imgIds": [4, 7, 10, 99], "catIds": 5}),
        ("getCatIds", {}),
        ("getCatIds", {"catNms": ["c5", "c7"]}),
        ("getCatIds", {"catNms": "c5 and more"}),
        ("getCatIds", {"supNms": ["s1"], "catIds": 7}),
        ("getAnnIds", {}),
        ("getAnnIds", {"imgIds": [10, 4, 99], "catIds": np.array([2, 5]), "iscrowd": False}),
        ("getAnnIds", {"imgIds": 7, "iscrowd": None}),
        ("getAnnIds", {"areaRng": [1024, 9216], "iscrowd": True}),
        ("loadAnns", {"ids": [3, 1]}),
        ("loadCats", {"ids": 5}),
        ("loadImgs", {"ids": (4, 1)}),
    ],
)
def test_queries_give_the_same_answers_in_the_same_order(pairs, method, arguments):
    expected, actual = (getattr(truth, method)(**arguments) for truth, _ in pairs)
    assert actual == expected


def test_annotations_become_the_same_masks(pairs):
    (theirs, _), (ours, _) = pairs
    for annotation in theirs.dataset["annotations"]:
        assert ours.annToRLE(annotation) == theirs.annToRLE(annotation)
        assert np.array_equal(ours.annToMask(annotation), theirs.annToMask(annotation))


def test_loadres_completes_the_callers_dicts_and_takes_arrays_paths_and_captions(pairs, tmp_path):
    (theirs, expected), (ours, _) = pairs
    results = scene(0)[1]
    rows = [[one["image_id"], *one["bbox"], one["score"], one["category_id"]] for one in results]
    for given in (np.array(rows), np.float32(rows), [{"image_id": 4, "caption": "a disc"}]):
        assert ours.loadRes(copy.deepcopy(given)).dataset == theirs.loadRes(given).dataset
    assert compat.COCO.loadRes(ours, results).anns[1] is results[0]
    assert results == expected.dataset["annotations"]
    assert ours.loadRes(Path(tmp_path, "dt.json")).anns == expected.anns
    with pytest.raises(AssertionError, match="image_id 99 is not in the ground truth"):
        ours.loadRes([results[0] | {"image_id": 99}])
    with pytest.raises(FileNotFoundError, match="absent"):
        ours.loadRes(str(tmp_path / "absent.json"))


def test_a_file_without_annotations_loads_by_keyword(tmp_path):
    truth = scene(0)[0]
    del truth["annotations"]
    coco = compat.COCO(annotation_file=scenes.save(tmp_path, truth, [])[0])
    assert (coco.dataset, coco.anns, len(coco.imgs)) == (truth, {}, 6)


def shrink_areas(truth, found):
    for annotation in found.dataset["annotations"]:
        annotation["area"] /= 9


def drop_objects(truth, found):
    truth.dataset = truth.dataset | {"annotations": truth.dataset["annotations"][::2]}
    truth.createIndex()


def assign_dataset_without_indexing(truth, found):
    truth.dataset = {"categories": [{"id": 5}]}


def assign_index(truth, found):
    found.imgToAnns = defaultdict(list, {7: found.imgToAnns[7]})


def move_without_indexing(truth, found):
    truth.anns[1]["image_id"] = truth.dataset["annotations"][-1]["image_id"]


def replace_record(truth, found):
    truth.anns[2] = truth.anns[2] | {"bbox": [0, 0, 1, 1]}


def empty_an_image(truth, found):
    truth.imgToAnns[truth.getImgIds()[1]].clear()


@pytest.mark.parametrize(
    "edit",
    [
        shrink_areas,
        drop_objects,
        assign_dataset_without_indexing,
        assign_index,
        move_without_indexing,
        replace_record,
        empty_an_image,
    ],
)
def test_edits_reach_the_evaluator(pairs, edit):
    unedited = score_both(*scene(0))[0]
    for pair in pairs:
        edit(*pair)
    expected, actual = (
        finish(library.COCOeval(*pair, "bbox"))
        for library, pair in zip(LIBRARIES, pairs, strict=True)
    )
    assert_same_numbers(expected, actual)
    assert not np.array_equal(actual.eval["precision"], unedited.eval["precision"])


class Aliased(compat.COCO):
    def __init__(self, annotation_file=None):
        super().__init__(annotation_file=annotation_file)
        self.img_ann_map = self.imgToAnns
        self.cat_img_map = self.catToImgs


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [lambda value: value, copy.copy, copy.deepcopy, through_pickle])
@pytest.mark.parametrize("use", [json.dumps, dict, len, list, lambda index: index.get(5), repr])
def test_an_aliased_index_stays_unparsed_until_it_is_used(pairs, tmp_path, clone, use):
    coco = Aliased(tmp_path / "gt.json")
    assert coco._unseen()
    coco = clone(coco)
    expected = use(pairs[0][0].catToImgs)
    assert use(coco.cat_img_map) == (
        expected.replace("defaultdict", "Index") if use is repr else expected
    )
    assert coco.img_ann_map is coco.imgToAnns
    assert coco.img_ann_map[coco.anns[1]["image_id"]][0] is coco.anns[1]


@pytest.mark.parametrize("clone", [copy.deepcopy, through_pickle])
def test_copies_are_independent_at_every_stage(pairs, clone):
    expected = finish(REFERENCE.COCOeval(*pairs[0], "bbox"))
    evaluator = compat.COCOeval(*pairs[1], "bbox")
    for step in ("evaluate", "accumulate", "summarize"):
        original, evaluator = evaluator, clone(evaluator)
        original.cocoGt.anns[1]["bbox"][2] = 0
        original.cocoGt.imgs[1]["width"] = 0
        getattr(evaluator, step)()
    assert_same_numbers(expected, evaluator)
    assert_same_intermediates(expected, evaluator)
    assert evaluator.cocoDt.imgs == expected.cocoDt.imgs


def test_ground_truth_is_parsed_once_before_a_fork(pairs):
    truth = pairs[1][0]
    child = multiprocessing.get_context("fork").Process(target=truth.loadAnns, args=[1])
    child.start()
    child.join()
    assert child.exitcode == 0
    assert truth._unseen() is None


def test_printing_goes_through_sys_stdout_and_is_the_references(tmp_path, capsys):
    printed = []
    for library in LIBRARIES:
        for iou_type, folder in (("bbox", tmp_path), ("keypoints", None)):
            truth, found = load(library, *scene(0, iou_type), folder)
            finish(library.COCOeval(truth, found, iouType=iou_type))
        truth.info()
        truth.showAnns([{"caption": "a disc"}])
        printed.append(re.sub(r"t=[\d.]+", "", capsys.readouterr().out))
    assert printed[1] == printed[0]


def test_default_parameters_are_the_references():
    for iou_type in ("bbox", "keypoints"):
        np.testing.assert_equal(
            *(vars(library.COCOeval(iouType=iou_type).params) for library in LIBRARIES)
        )


def rotated(base):
    class Rotated(base):
        def computeIoU(self, imgId, catId):
            found = sorted(self._dts[imgId, catId], key=lambda one: -one["score"])
            objects = self._gts[imgId, catId]
            return np.float32([[d["bbox"][4] / g["id"] for g in objects] for d in found])

    return Rotated


def own_prepare(base):
    class OnlyLarge(base):
        def _prepare(self):
            super()._prepare()
            large = {key: [a for a in held if a["area"] > 999] for key, held in self._gts.items()}
            self._gts = defaultdict(list, large)

    return OnlyLarge


def own_matching(base):
    class Tagged(base):
        def evaluateImg(self, imgId, catId, aRng, maxDet):
            return super().evaluateImg(imgId, catId, aRng, 1) if imgId != 7 else None

    return Tagged


def own_loop(base):
    class Private(base):
        def evaluate(self):
            p = self.params
            self._prepare()
            self.ious = {(i, k): self.computeIoU(i, k) for i in p.imgIds for k in p.catIds}
            self.evalImgs = [
                self.evaluateImg(i, k, a, 2) for k in p.catIds for a in p.areaRng for i in p.imgIds
            ]
            self._paramsEval = copy.deepcopy(p)

    return Private


def own_accumulate(base):
    class Halved(base):
        def accumulate(self):
            super().accumulate()
            self.eval["precision"][self.eval["precision"] > 0] /= 2

    return Halved


def patched_instance(base):
    def make(*arguments):
        evaluator = base(*arguments)
        evaluator.computeIoU = lambda *key: np.multiply(base.computeIoU(evaluator, *key), 0.8)
        return evaluator

    return make


@pytest.mark.parametrize(
    "derive", [rotated, own_prepare, own_matching, own_loop, own_accumulate, patched_instance]
)
def test_overridden_steps_are_called(derive, tmp_path):
    truth, results = scene(0)
    plain = score_both(truth, results)[0]
    for number, result in enumerate(results if derive is rotated else ()):
        result["bbox"].append(number)
    expected, actual = (
        finish(derive(library.COCOeval)(*load(library, truth, results, tmp_path), "bbox"))
        for library in LIBRARIES
    )
    assert_same_numbers(expected, actual)
    assert_same_intermediates(expected, actual)
    assert actual.stats[0] != plain.stats[0]


def test_a_patched_class_and_a_foreign_coco_are_honoured(pairs, monkeypatch):
    expected = finish(REFERENCE.COCOeval(*pairs[0], "bbox"))
    assert_same_numbers(expected, finish(compat.COCOeval(*pairs[0], "bbox")))
    monkeypatch.setattr(compat.COCOeval, "computeIoU", lambda *_: [])
    assert finish(compat.COCOeval(*pairs[1], "bbox")).stats[0] == 0


def test_intermediates_are_those_of_the_last_evaluate(pairs):
    both = [
        finish(library.COCOeval(*pair, "bbox"))
        for library, pair in zip(LIBRARIES, pairs, strict=True)
    ]
    for evaluator in both:
        evaluator.cocoDt, evaluator.ious = None, {}
        evaluator.params.catIds = [2]
    assert_same_intermediates(*both)
    assert both[1]._dts == {key: held for key, held in both[0]._dts.items() if held}


def test_edited_records_of_evalimgs_are_accumulated(pairs):
    both = []
    for library, pair in zip(LIBRARIES, pairs, strict=True):
        both.append(evaluator := library.COCOeval(*pair, "bbox"))
        evaluator.evaluate()
        for record in filter(None, evaluator.evalImgs):
            record["dtMatches"][:, ::2] = 0
        evaluator.accumulate()
        evaluator.summarize()
    assert_same_numbers(*both)


def test_download_fetches_into_the_folder_and_nowhere_else(tmp_path):
    source = tmp_path / "source.png"
    source.write_bytes(b"pixels")
    names = ["a/1.png", "../2.png"]
    images = [
        {"id": i, "file_name": name, "coco_url": source.as_uri()} for i, name in enumerate(names)
    ]
    with pytest.raises(ValueError, match="leads out of"):
        scenes.in_memory(compat, {"images": images}).download(tmp_path / "out")
    assert (tmp_path / "out/a/1.png").read_bytes() == b"pixels"
    assert not (tmp_path / "2.png").exists()


def test_showanns_draws_each_shape(pairs):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    truth = pairs[1][0]
    truth.cats[5]["skeleton"] = [[1, 2]]
    polygon = truth.anns[1] | {"segmentation": scenes.outline([1, 1, 9, 9]), "category_id": 5}
    crowd = {"image_id": 1, "segmentation": scenes.rle([1, 1, 9, 9]), "bbox": [1, 1, 9, 9]}
    axes = pyplot.figure().gca()
    truth.showAnns([polygon | {"keypoints": [1, 1, 2, 5, 5, 1]}, crowd], draw_bbox=True)
    assert (len(axes.patches), len(axes.images), len(axes.lines)) == (3, 1, 3)
    pyplot.close()
