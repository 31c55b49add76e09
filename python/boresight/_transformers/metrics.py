"""A `compute_metrics` for detection models, which scores each batch and lets go of its logits."""

import itertools
import pickle
import warnings
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from boresight._adapter import flat_scores
from boresight._arrays import to_host
from boresight._core import Evaluator, GroundTruth, Scores, truth_of
from boresight._errors import InvalidInput
from boresight._predictions import compute
from boresight._saved.checkpoint import StrPath
from boresight.torch._distributed import World, is_distributed

_USE_ADD_BATCH = "give the Trainer preprocess_logits_for_metrics=metrics.add_batch as well"


def _logits_and_boxes(outputs: Any) -> SimpleNamespace:
    """The Trainer drops the outputs' names. These two come first, and in this order."""
    for logits, boxes in itertools.pairwise(outputs if isinstance(outputs, tuple | list) else ()):
        is_pair = torch.is_tensor(logits) and torch.is_tensor(boxes) and logits.ndim == 3
        if is_pair and boxes.shape == (*logits.shape[:2], 4):
            return SimpleNamespace(logits=logits.float(), pred_boxes=boxes.float())
    raise InvalidInput(
        "the model's outputs have no logits [B, Q, C] followed by pred_boxes [B, Q, 4], "
        "as those of AutoModelForObjectDetection do"
    )


def _field(label: Any, name: str) -> Any:
    if not isinstance(label, Mapping) or name not in label:
        raise InvalidInput(
            f"an image's labels have no {name!r}; give the labels that the image processor "
            "makes, in a list with a dict for each image"
        )
    return to_host(label[name], name)


def _corners(label: Any, height: float, width: float) -> Any:
    centres, sides = np.hsplit(_field(label, "boxes").reshape(-1, 4), 2)
    return np.hstack([centres - sides / 2, centres + sides / 2]) * [width, height, width, height]


class DetectionMetrics:
    """The Trainer's `compute_metrics`. Give it `add_batch` as `preprocess_logits_for_metrics` too.

    `processor` is the model's image processor, which turns its outputs into boxes. `ground_truth`
    is a path or a GroundTruth; without it, the batches' own labels are. Label N is the category
    `category_ids[N]`, or else N. `missing` and `settings` are an Evaluator's. `scores` has the last
    evaluation in full.
    """

    def __init__(
        self,
        processor: Any,
        ground_truth: StrPath | GroundTruth | None = None,
        *,
        category_ids: Sequence[int | str] | None = None,
        missing: str = "error",
        **settings: Any,
    ) -> None:
        if not hasattr(processor, "post_process_object_detection"):
            raise InvalidInput(
                f"processor is {processor!r:.80}; give the detection model's image processor"
            )
        self.scores: Scores | None = None
        self._processor, self._category_ids = processor, category_ids
        self._missing, self._settings = missing, settings
        self._truth: GroundTruth | None = None
        if ground_truth is not None:
            self._evaluator = Evaluator(ground_truth, **settings)
            self._truth = truth_of(self._evaluator)
            self._sizes = {one["id"]: (one["height"], one["width"]) for one in self._truth.images}
            self._known = list(self._truth.categories)
        # Without ground truth: each image's id, objects and detections.
        self._images: list[tuple[int, dict[str, Any], dict[str, Any]]] = []
        self._world: World | None = None
        self._adds_batches = self._has_warned = False

    def add_batch(self, outputs: Any, labels: Any) -> Any:
        """Score this rank's batch, and leave the Trainer nothing to gather or to keep.

        It empties `labels`, which is the Trainer's copy. The Trainer's gather would hang on ranks
        with different numbers of boxes, and cuts the boxes of the last batch short.
        """
        self._adds_batches = True
        pair = _logits_and_boxes(outputs)
        self._add(pair, labels)
        labels.clear()
        return pair.logits.new_zeros(len(pair.logits))

    def __call__(self, prediction: Any, compute_result: bool | None = None) -> dict[str, float]:
        if not self._adds_batches:
            if compute_result is None or self._truth is None or is_distributed():
                raise InvalidInput(f"to score batch by batch, {_USE_ADD_BATCH}")
            self._add(_logits_and_boxes(prediction.predictions), prediction.label_ids)
        if compute_result is False:
            return {}
        self._world = self._world or World()
        try:
            if self._truth is None:
                self.scores = self._score_labels(self._world)
            else:
                self.scores = compute(self._evaluator, self._world, self._missing)
        finally:
            self._images = []
            if self._truth is not None:
                self._evaluator.reset()
        for warning in self.scores.warnings:
            warnings.warn(warning, stacklevel=2)
        return flat_scores({"": self.scores})

    def _add(self, outputs: SimpleNamespace, labels: Any) -> None:
        if not isinstance(labels, list) or len(labels) != len(outputs.logits):
            raise InvalidInput('the batch\'s "labels" must be a list with a dict for each image')
        ids = [int(_field(label, "image_id").item()) for label in labels]
        sizes = [self._size_of(*pair) for pair in zip(ids, labels, strict=True)]
        results = self._processor.post_process_object_detection(
            outputs, threshold=0.0, target_sizes=sizes
        )
        for image_id, (height, width), label, result in zip(
            ids, sizes, labels, results, strict=True
        ):
            objects = {
                "boxes_xyxy": _corners(label, height, width),
                "category_ids": self._categories(_field(label, "class_labels")),
            }
            found = {
                "boxes_xyxy": to_host(result["boxes"], "boxes"),
                "scores": to_host(result["scores"], "scores"),
                "category_ids": self._categories(to_host(result["labels"], "labels")),
            }
            if self._truth is None:
                self._images.append((image_id, objects | {"height": height, "width": width}, found))
            else:
                self._check(self._truth[image_id], image_id, objects, max(height, width))
                self._evaluator.add(image_id, **_among(found, self._known))

    def _size_of(self, image_id: int, label: Any) -> tuple[int, int]:
        if self._truth is not None:
            if image_id not in self._sizes:
                raise InvalidInput(
                    f"the image_id {image_id} is not in the ground truth; give the image processor "
                    "its ids, or leave ground_truth out to score against the batches' labels"
                )
            if all(self._sizes[image_id]):
                return self._sizes[image_id]
        size = _field(label, "orig_size")
        if size.shape != (2,):
            raise InvalidInput(
                f"the Trainer has cut the last batch's labels short; {_USE_ADD_BATCH}"
            )
        return int(size[0]), int(size[1])

    def _categories(self, labels: Any) -> Any:
        if self._category_ids is None:
            return labels
        if len(labels) and labels.max() >= len(self._category_ids):
            raise InvalidInput(
                f"category_ids has {len(self._category_ids)} ids, but there is a label "
                f"{labels.max()}; give one for each of the model's labels"
            )
        return np.asarray(self._category_ids)[labels]

    def _check(self, rows: Any, image_id: int, objects: Mapping[str, Any], side: int) -> None:
        """The model learns the labels' classes and frame, so these must be the ground truth's."""
        if strange := set(objects["category_ids"].tolist()) - set(rows.category_ids):
            raise InvalidInput(
                f"the labels of image {image_id} have the category {min(strange)}, which it lacks "
                "in the ground truth; pass category_ids, the id of each of the model's labels"
            )
        if self._has_warned or not len(objects["boxes_xyxy"]):
            return
        height, width = self._sizes[image_id]
        inside = rows.boxes_xyxy.clip(0, [width or side, height or side] * 2)
        gap = np.abs(objects["boxes_xyxy"][:, None] - inside).max(2).min(1).max()
        if gap > 0.02 * side:
            self._has_warned = True
            warnings.warn(
                f"scaled to the whole of image {image_id}, one of its labels lies {gap:.0f} pixels "
                "from the ground truth's box. A model that learns from padded or cropped images "
                "is then scored too low: leave ground_truth out, to score against the labels",
                stacklevel=2,
            )

    def _score_labels(self, world: World) -> Any:
        images: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}
        for message in world.all_gather(pickle.dumps(self._images)):
            for image_id, objects, found in pickle.loads(message):
                # Ranks repeat images to fill their last batches.
                first, _ = images.setdefault(image_id, (objects, found))
                if not np.array_equal(first["category_ids"], objects["category_ids"]) or any(
                    first[side] != objects[side] for side in ("height", "width")
                ):
                    raise InvalidInput(
                        f"two images have the image_id {image_id}; give each its own"
                    )
        truth = GroundTruth()
        for image_id, (objects, _) in images.items():
            truth.add(image_id, **objects)
        evaluator, known = Evaluator(truth, **self._settings), list(truth.categories)
        for image_id, (_, found) in images.items():
            evaluator.add(image_id, **_among(found, known))
        return evaluator.compute()


def _among(found: Mapping[str, Any], categories: Sequence[Any]) -> dict[str, Any]:
    """A model may have labels that no object has, as DETR has 91 for COCO's 80 categories."""
    chosen = np.isin(found["category_ids"], categories)
    return {name: column[chosen] for name, column in found.items()}
