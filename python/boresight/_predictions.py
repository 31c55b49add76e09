"""What a `predict` function may return, into evaluators, and from all ranks' into scores."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from boresight._batch_contents import fields_of
from boresight._core import Detections
from boresight._errors import InvalidInput
from boresight._mmdet import from_mmdet

_ID_KEYS = ("image_id", "image_ids", "img_id", "img_ids", "ids")
_ADD_KEYS = {"image_id", "sample_ids", "joints"}


def by_name(evaluators: Any) -> dict[str, Any]:
    return dict(evaluators) if isinstance(evaluators, Mapping) else {"": evaluators}


def add_predictions(
    evaluators: Any, predictions: Any, batch: Any = None, category_ids: Sequence[Any] | None = None
) -> None:
    """`predictions` is in one of the forms that Evaluation describes, or is a dict of those with
    the evaluators' names. `batch` and `category_ids` serve MMDetection's, which have no ids."""
    named = by_name(evaluators)
    if not isinstance(predictions, Mapping):
        shared = _additions(predictions, batch, category_ids)
        additions = dict.fromkeys(named, shared)
    elif predictions.keys() == named.keys():
        additions = {name: _additions(predictions[name], batch, category_ids) for name in named}
    else:
        raise InvalidInput(
            "give Detections, or a list with a dict of Evaluator.add's arguments for each image"
            + (f", or one of those for each of {list(named)}" if "" not in named else "")
        )
    for name, evaluator in named.items():
        for one in additions[name]:
            if isinstance(one, Detections):
                evaluator.add(one)
            else:
                (evaluator.add_joints if "joints" in one else evaluator.add)(**one)


def _has_own_ids(item: Any) -> bool:
    return isinstance(item, Detections) or (
        isinstance(item, Mapping) and not _ADD_KEYS.isdisjoint(item)
    )


def _additions(predictions: Any, batch: Any, category_ids: Sequence[Any] | None) -> list[Any]:
    if isinstance(predictions, Detections):
        return [predictions]
    items = [] if predictions is None else list(predictions)
    if all(map(_has_own_ids, items)):
        return items
    if any(isinstance(item, Mapping) and "scores" in item for item in items):
        raise InvalidInput("give each image's dict its image_id, among Evaluator.add's arguments")
    image_ids = _image_ids(batch, len(items))
    if image_ids is None:
        raise InvalidInput(
            "these results have no image ids, and the batch does not tell them. Put them in the "
            'batch as "image_id", or return boresight.from_mmdet(results, image_ids, category_ids)'
        )
    return [from_mmdet(items, image_ids, category_ids)]


def _image_ids(batch: Any, count: int) -> list[Any] | None:
    """Under a usual key, or in a list of `count` records, such as MMDetection's data samples."""

    def id_in(record: Any) -> Any:
        fields = fields_of(record)
        found = (getattr(record, k, None) if fields is None else fields.get(k) for k in _ID_KEYS)
        return next((one for one in found if one is not None), None)

    if (ids := id_in(batch)) is not None:
        return [ids] if isinstance(ids, int | str) else list(ids)
    items = list(batch if isinstance(batch, list | tuple) else (fields_of(batch) or {}).values())
    if len(items) == count and all(id_in(item) is not None for item in items):
        return list(map(id_in, items))
    return next((ids for item in items if (ids := _image_ids(item, count)) is not None), None)


def merge_ranks(evaluators: Any, communicator: Any) -> None:
    """Give an Evaluator, or each in a dict, what all ranks have matched, in one gather."""
    if communicator.size == 1:
        return
    named = by_name(evaluators)
    states = {name: evaluator.to_bytes() for name, evaluator in named.items()}
    index = json.dumps({name: len(state) for name, state in states.items()}).encode()
    for rank, message in enumerate(
        communicator.all_gather(b"".join([index, b"\n", *states.values()]))
    ):
        start = message.index(b"\n") + 1
        sizes = json.loads(message[:start])
        if sizes.keys() != named.keys():
            raise InvalidInput(f"rank {rank} evaluates {list(sizes)}, not {list(named)}")
        for name, size in sizes.items():
            if rank != communicator.rank:
                named[name].merge(message[start : start + size])
            start += size


def compute(evaluators: Any, communicator: Any, missing: str) -> Any:
    merge_ranks(evaluators, communicator)
    scores = {name: one.compute(missing=missing) for name, one in by_name(evaluators).items()}
    return scores if isinstance(evaluators, Mapping) else scores[""]
