"""The results equal torchmetrics', bit for bit, except where the manual says otherwise."""

import json

import numpy as np
import pytest
import torch
from boresight.torchmetrics import MeanAveragePrecision
from metric.batches import Theirs, assert_same, batches, expected, fed, nothing, one_box
from support import shared

from boresight import InvalidInput
from boresight.compat import MisleadingResultWarning

pytestmark = pytest.mark.filterwarnings("ignore:Encountered more", "ignore:map and map_per_class")
BOTH = ("bbox", "segm")


@pytest.mark.parametrize("seed", range(40))
def test_any_arguments_give_torchmetrics_results(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    kind = pick("bbox", "bbox", "segm", BOTH, BOTH[::-1])
    arguments = {
        "iou_type": kind,
        "box_format": pick("xyxy", "xywh", "cxcywh"),
        "iou_thresholds": pick(None, None, [0.75, 0.3], [0, 0.5, 1], [i / 20 for i in range(20)]),
        "rec_thresholds": pick(None, None, [0.1, 0.5, 1.0]),
        "max_detection_thresholds": pick(None, None, [3, 1, 2], [1, 100, 300], [2, 2, 100]),
        "class_metrics": pick(False, True),
        "extended_summary": pick(False, True),
        "average": pick("macro", "macro", "micro"),
        "backend": pick("pycocotools", "faster_coco_eval"),
    }
    if isinstance(kind, tuple) and arguments["average"] == "micro":
        arguments["class_metrics"] = False  # A difference, which has its own test.
    given = batches(
        seed,
        box_format=arguments["box_format"],
        masks=kind != "bbox",
        least_objects=int(kind == "segm"),  # Likewise.
    )
    assert_same(
        fed(MeanAveragePrecision(**arguments), given).compute(), expected(given, **arguments)
    )


@pytest.mark.parametrize("box_format", ["xyxy", "cxcywh"])
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.double, torch.int32, None])
def test_boxes_are_converted_in_their_own_type(box_format, dtype):
    dtypes = [dtype] if dtype else [torch.half, torch.int64, torch.bfloat16, torch.float32]
    parts = [batches(1, 1, 4, box_format=box_format, dtype=one)[0] for one in dtypes]
    given = [tuple([image for part in parts for image in part[side]] for side in (0, 1))]
    arguments = {"box_format": box_format, "extended_summary": True}
    assert_same(
        fed(MeanAveragePrecision(**arguments), given).compute(), expected(given, **arguments)
    )


@pytest.mark.parametrize("kind", ["bbox", "segm", BOTH])
@pytest.mark.parametrize("sides", [(), (nothing, nothing), (nothing, one_box), (one_box, nothing)])
def test_empty_input_gives_torchmetrics_results(kind, sides):
    given = [tuple([side()] for side in sides) or ([], [])]
    arguments = {"iou_type": kind, "class_metrics": True, "extended_summary": True}
    assert_same(
        fed(MeanAveragePrecision(**arguments), given).compute(), expected(given, **arguments)
    )


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_real_files_are_read_and_scored_as_by_torchmetrics(kind):
    files = [str(shared(f"data/val2017-yolact/{name}.json")) for name in (f"dt-{kind}", "gt")]
    ours, theirs = (cls().coco_to_tm(*files, kind) for cls in (MeanAveragePrecision, Theirs))
    for side in (0, 1):
        assert_same(dict(enumerate(ours[side])), dict(enumerate(theirs[side])))
    arguments = {"iou_type": kind, "box_format": "xywh", "class_metrics": True}
    results = fed(MeanAveragePrecision(**arguments), [ours]).compute()
    assert_same(results, expected([ours], **arguments))
    assert results["map"] > 0.2


def test_masks_of_any_type_and_layout_score_alike():
    given = batches(2, masks=True, least_objects=1)
    reference = expected(given, iou_type="segm")
    for change in (
        lambda masks: masks.to(torch.uint8) * 255,
        lambda masks: masks.to(torch.bfloat16).requires_grad_(),
        lambda masks: masks.long(),
        lambda masks: masks.mT.contiguous().mT,
        lambda masks: masks.permute(1, 2, 0).contiguous().permute(2, 0, 1),
    ):
        changed = [([p | {"masks": change(p["masks"])} for p in ps], ts) for ps, ts in given]
        assert_same(fed(MeanAveragePrecision(iou_type="segm"), changed).compute(), reference)


def test_threads_change_nothing(monkeypatch):
    masks = torch.rand(40, 30, 40).repeat_interleave(10, 1).repeat_interleave(10, 2) > 0.3
    image = {"masks": masks, "labels": torch.arange(40) % 3, "scores": torch.rand(40)}
    given = [([image], [image | {"masks": masks.roll(3, 2)}])]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    results = fed(MeanAveragePrecision(iou_type="segm"), given).compute()
    assert_same(results, expected(given, iou_type="segm"))
    assert 0 < results["map"] < 1


def test_masks_on_an_image_without_objects_are_false_positives():
    given = [([one_box(), one_box(scores=torch.tensor([0.9]))], [one_box(), nothing()])]
    assert expected(given, iou_type="segm")["map"] == 1
    with pytest.warns(UserWarning, match="image without objects count as false positives"):
        ours = fed(MeanAveragePrecision(iou_type="segm"), given).compute()
    assert ours["map"] == expected(given, iou_type=BOTH)["segm_map"] == 0.5


def test_micro_averages_both_kinds_beside_class_metrics():
    given = batches(3, masks=True)
    arguments = {"iou_type": BOTH, "average": "micro"}
    ours = fed(MeanAveragePrecision(class_metrics=True, **arguments), given).compute()
    theirs = expected(given, class_metrics=True, **arguments)
    assert ours["segm_map"] == expected(given, **arguments)["segm_map"] != theirs["segm_map"]
    assert_same(ours["segm_map_per_class"], theirs["segm_map_per_class"])


@pytest.mark.parametrize("kind", ["bbox", "segm", BOTH])
def test_coco_files_keep_the_input_even_of_images_without_objects(kind, tmp_path):
    given = [*batches(4, masks=True), ([one_box(label=99)], [nothing()])]
    metric = fed(MeanAveragePrecision(iou_type=kind, average="micro", keep_masks=True), given)
    metric.tm_to_coco(tmp_path / "a")
    files = tmp_path / "a_preds.json", tmp_path / "a_target.json"
    back = MeanAveragePrecision.coco_to_tm(*files, kind)
    for side in (0, 1):
        sent = [image for batch in given for image in batch[side]]
        for key in ["labels"] + (["masks"] if kind != "bbox" else []):
            before, after = (
                sorted(image[key].int().tolist() for image in images if len(image[key]))
                for images in (sent, back[side])
            )
            assert before == after
    truth = json.loads(files[1].read_text())
    assert [one["id"] for one in truth["images"]] == list(range(7))
    assert sorted(one["id"] for one in truth["categories"]) == metric.compute()["classes"].tolist()
    again = MeanAveragePrecision("xywh", kind, average="micro")
    recalls = [key for key in metric.compute() if "mar" in key]  # AP depends on the images' order.
    results = fed(again, [back]).compute()
    assert all(results[key] == metric.compute()[key] for key in recalls)
    theirs = Theirs().coco_to_tm(*map(str, files), kind)
    assert_same(dict(enumerate(back[0][: len(theirs[0])])), dict(enumerate(theirs[0])))
    assert back[0][-1]["labels"] == 99


def test_tm_to_coco_says_that_masks_were_dropped(tmp_path):
    metric = fed(MeanAveragePrecision(iou_type=BOTH), batches(0, masks=True))
    with pytest.raises(InvalidInput, match="keep_masks=True"):
        metric.tm_to_coco(tmp_path / "a")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("side", "change", "message"),
    [
        (0, {"scores": torch.tensor([np.nan])}, r'preds\[1\]\["scores"\]\[0\] holds nan'),
        (1, {"boxes": torch.tensor([[0, 0, np.inf, 1]])}, r'target\[1\]\["boxes"\]\[0\] holds inf'),
        (0, {"labels": torch.tensor([0.5])}, r'preds\[1\]\["labels"\]\[0\] is 0.5; .* whole'),
        (0, {"labels": torch.tensor([2**31])}, "fits 32 bits"),
        (0, {"labels": torch.tensor([[1]])}, r"shape \[1, 1\]; give \[1\]"),
        (0, {"boxes": torch.ones(1, 5)}, r'preds\[1\]\["boxes"\] .* give \[1, 4\]'),
        (0, {"boxes": [[0, 0, 1, 1]]}, r'preds\[1\]\["boxes"\] is a list.*torchmetrics. words'),
        (1, {"area": torch.ones(2)}, r'target\[1\]\["area"\] has the shape \[2\]'),
        (0, {"masks": torch.ones(1, 1, 4, 6)}, r"give \[1, H, W\]"),
        (0, {"masks": torch.full((1, 4, 6), 0.7)}, r"preds\[1\]: .*threshold it"),
        (0, {"masks": torch.ones(1, 6, 4).bool()}, r"are 6 by 4 pixels, but target\[1\]"),
        (0, {"scores": None}, r'preds\[1\] has no "scores"'),
    ],
)
def test_bad_input_is_named_and_changes_nothing(side, change, message):
    good = [([one_box()], [one_box((0, 0, 10, 8))])]
    metric = fed(MeanAveragePrecision(iou_type=BOTH), good)
    bad = [one_box(), one_box()], [one_box(), one_box()]
    bad[side][1] = {key: value for key, value in one_box(**change).items() if value is not None}
    for call in (metric.update, metric):
        with pytest.raises(InvalidInput, match=message):
            call(*bad)
    assert_same(metric.compute(), expected(good, iou_type=BOTH))


@pytest.mark.parametrize(
    "arguments",
    [
        {"box_format": "yxyx"},
        {"iou_type": "keypoints"},
        {"iou_type": ()},
        {"iou_thresholds": [50, 75]},
        {"rec_thresholds": 0.5},
        {"max_detection_thresholds": [1, 10]},
        {"max_detection_thresholds": [0, 10, 100]},
        {"class_metrics": 1},
        {"average": "weighted"},
        {"backend": "other"},
    ],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InvalidInput, match=f"^{next(iter(arguments))} is .*; give"):
        MeanAveragePrecision(**arguments)


def test_misleading_input_is_warned_of():
    with pytest.warns(MisleadingResultWarning, match="will be -1.*faster_coco_eval"):
        MeanAveragePrecision(max_detection_thresholds=[1, 10, 300])
    given = [([one_box((20, 5, 10, 10)), one_box()], [one_box(), one_box()])] * 2
    with pytest.warns(MisleadingResultWarning, match=r"preds\[0\].*box_format") as caught:
        metric = fed(MeanAveragePrecision(), given)
    assert [warning.filename.endswith("batches.py") for warning in caught] == [True]
    assert_same(metric.compute(), expected(given))
    many = {key: value.repeat_interleave(101, 0) for key, value in one_box().items()}
    with pytest.warns(UserWarning, match="more than 100 detections"):
        metric.update([many], [one_box()])
