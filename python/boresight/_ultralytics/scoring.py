"""What an Ultralytics validator predicts, lined up with the ground truth as Boresight reads it."""

import functools
import itertools
import json
import operator
import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from ultralytics.utils import ops

from boresight._analysis import Report, report
from boresight._core import Detections, Evaluator, GroundTruth
from boresight._errors import InvalidInput
from boresight._files import replacing
from boresight._saved.checkpoint import StrPath
from boresight.compat.mask import encode

# Each task's evaluators by name, with their iou_type. The first picks the best, and is reported on.
IOU_TYPES = {
    "detect": {"": "bbox"},
    "segment": {"mask": "segm", "box": "bbox"},
    "pose": {"keypoints": "keypoints", "box": "bbox"},
    "obb": {"": "obb"},
}
_PIXELS_AT_ONCE = 2**24


def _backwards(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.replace("\\", "/"))
    return (path.stem, *reversed(path.parent.parts))


def _in_common(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, one, other)))


def _image_ids(truth: GroundTruth, files: list[str], source: object) -> dict[str, Any]:
    """By a file's stem, and where stems repeat, by the folders before it."""
    by_stem = defaultdict(list)
    for image in truth.images:
        parts = _backwards(image["file_name"] or f"{image['id']}.jpg")
        by_stem[parts[0]].append((parts, image["id"]))
    owners: dict[Any, str] = {}
    for file in files:
        own = _backwards(file)
        fits = [(_in_common(own, parts), id) for parts, id in by_stem[own[0]]]
        best = [id for length, id in fits if length == max(length for length, _ in fits)]
        if len(best) != 1 or owners.setdefault(best[0], file) != file:
            raise InvalidInput(
                f"{source} has {'no' if not best else 'no single'} image for {file}; "
                "give ground truth with the same file names as the validation set"
            )
    return {file: id for id, file in owners.items()}


def _category_ids(truth: GroundTruth, names: Mapping[int, str], source: object) -> list[Any]:
    """Of each of the dataset's classes: by name, or else by place among the sorted ids."""
    by_name = {name: id for id, name in truth.categories.items()}
    if len(by_name) == len(truth.categories) and set(names.values()) <= by_name.keys():
        return [by_name[names[index]] for index in range(len(names))]
    in_order = list(truth.categories.values())
    if len(in_order) != len(names) or any(
        name in by_name and in_order[index] != name for index, name in names.items()
    ):
        strange = sorted(set(names.values()) - by_name.keys())[:5]
        raise InvalidInput(f"{source} lacks the dataset's classes {strange}; name them alike")
    return list(truth.categories)


class Scoring:
    """For one validator, whose `evaluators` take what `convert` gives."""

    def __init__(
        self, validator: Any, data: Mapping[str, Any], ground_truth: StrPath | GroundTruth | None
    ) -> None:
        args, self._validator = validator.args, validator
        self._files = list(validator.dataloader.dataset.im_files)
        settings: dict[str, Any] = {"class_agnostic": True} if args.single_cls else {}
        self._settings: dict[str, dict[str, Any]] = {
            name: settings | {"iou_type": iou_type}
            for name, iou_type in IOU_TYPES[args.task].items()
        }
        source = ground_truth
        if source is None:
            source = data.get("yaml_file") or args.data
            shape = next(iter(IOU_TYPES[args.task].values()))
            truth = GroundTruth.read(source, split=args.split, iou_type=shape)
        else:
            truth = source if isinstance(source, GroundTruth) else GroundTruth.read(source)
        categories = list(truth.categories)
        if ground_truth is not None and not args.single_cls:
            categories = _category_ids(truth, data["names"], source)
        # By class. A model's other classes have no objects, and so no effect on COCO's scores.
        self._category_of = dict(enumerate(categories))
        if args.classes is not None:
            classes = [args.classes] if isinstance(args.classes, int) else args.classes
            self._category_of = {k: id for k, id in self._category_of.items() if k in classes}
        chosen = list(self._category_of.values())
        if args.single_cls:
            self._category_of = {0: chosen[0]}
        self._ids = _image_ids(truth, self._files, source)
        self._mask_sources: list[tuple[Any, Any]] = []
        self.warnings = list(truth.warnings)
        if left_out := len(truth.image_ids) - len(self._ids):
            self.warnings.append(
                f"Ultralytics validates {len(self._ids)} of the images in {source}, so the other "
                f"{left_out} are left out of COCO's scores too"
            )
        self._truth = truth.select(image_ids=list(self._ids.values()), category_ids=chosen)

    @functools.cached_property
    def evaluators(self) -> dict[str, Evaluator]:
        """Late, since the validator has its keypoints' sigmas only once a validation has begun."""
        if "keypoints" in self._settings:
            self._settings["keypoints"]["keypoint_sigmas"] = self._validator.sigma.tolist()
        return {name: Evaluator(self._truth, **one) for name, one in self._settings.items()}

    def note_masks(self, prototypes: Any, coefficients: Any, *_: Any, **__: Any) -> None:
        """Keeps what an image's masks are made from. Unless it saves them, a validator makes them
        at a quarter of the input's size, which would cost much of their AP."""
        self._mask_sources.append((prototypes, coefficients))

    def convert(self, predictions: list[Any], batch: Mapping[str, Any]) -> list[dict[str, Any]]:
        """`Evaluator.add`'s arguments for each image, in its own pixels."""
        sources, self._mask_sources = self._mask_sources, []
        found = []
        for place, prediction in enumerate(predictions):
            frame = {key: batch[key][place] for key in ("ori_shape", "ratio_pad")}
            frame["imgsz"] = batch["img"].shape[2:]
            ids = [self._category_of.get(index) for index in prediction["cls"].int().tolist()]
            kept = [row for row, id in enumerate(ids) if id is not None]
            rows = {key: one[kept].float() for key, one in prediction.items() if key != "masks"}
            image = {"image_id": self._ids[batch["im_file"][place]], "scores": rows["conf"]}
            image["category_ids"] = [ids[row] for row in kept]
            if "masks" in prediction:
                prototypes, coefficients = sources[place]
                rows |= {
                    "coefficients": coefficients[kept].float(),
                    "masks": prediction["masks"][:0],
                }
                image["masks"] = _encoded(prototypes, rows, frame)
            found.append(image | self._shapes(self._validator.scale_preds(rows, frame)))
        return found

    def _shapes(self, scaled: Mapping[str, Any]) -> dict[str, Any]:
        if self._validator.args.task == "obb":
            return {"rotated_boxes": scaled["bboxes"]}
        shapes = {"boxes_xyxy": scaled["bboxes"]}
        if "keypoints" in scaled:
            points = scaled["keypoints"][..., :2]
            shapes["keypoints"] = torch.cat([points, torch.ones_like(points[..., :1])], -1)
        return shapes

    def write_report(self, found: Detections, folder: Path, communicator: Any) -> Report | None:
        """With every rank's detections. Rank 0 writes, and returns the report."""
        with tempfile.TemporaryDirectory() as scratch:
            found.save(own := Path(scratch) / "detections.json")
            shares = communicator.all_gather(own.read_bytes())
        if communicator.rank != 0:
            return None
        if len(shares) > 1:
            shares = [json.dumps([row for one in shares for row in json.loads(one)]).encode()]
        with replacing(results := folder / "detections.json") as file:
            file.write(shares[0])
        return report(
            self._truth,
            Detections.read(results) if communicator.size > 1 else found,
            folder / "report.html",
            images=os.path.commonpath([os.path.dirname(file) for file in self._files]),
            **next(iter(self._settings.values())),
        )


def _encoded(prototypes: Any, rows: Mapping[str, Any], frame: Mapping[str, Any]) -> list[Any]:
    """The masks as RLEs of the image's size. They are made a few at a time, to bound the memory."""
    height, width = frame["ori_shape"]
    count = max(1, _PIXELS_AT_ONCE // max(height * width, frame["imgsz"].numel()))
    encoded = []
    for start in range(0, len(rows["bboxes"]), count):
        some = (rows[key][start : start + count] for key in ("coefficients", "bboxes"))
        masks = ops.process_mask_native(prototypes, *some, frame["imgsz"])
        scaled = ops.scale_masks(masks[None], (height, width), ratio_pad=frame["ratio_pad"])[0]
        encoded += encode((scaled > 0.5).cpu().numpy().transpose(1, 2, 0))
    return encoded
