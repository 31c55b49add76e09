"""Datasets of images, for training and evaluating detectors."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boresight import _core
from boresight._arrays import to_host
from boresight._changes import Change, ChangeLog
from boresight._dataset import Dataset, Sample, Target, set_option
from boresight._errors import InvalidInput
from boresight._samplers import natural

_StrPath = str | os.PathLike[str]
_ASSIGNED = -1  # In place of a change's first epoch.


class Augmentation(TypedDict, total=False):
    mosaic: float
    mixup: float
    scale: float
    shift: float
    rotation: float
    mirror: float
    hue: float
    saturation: float
    exposure: float
    min_visible: float


class ImageOptions(Augmentation, total=False):
    size: int | tuple[int, int]
    dtype: DTypeLike
    fit: str
    pad: int
    shapes: str
    flip_idx: Sequence[int]
    image_dir: _StrPath
    image_ids: Sequence[int | str] | None
    names: _StrPath | Sequence[str]
    augment: bool | None


_CHANGEABLE = list(Augmentation.__annotations__)
_EXAMPLES = {"flip_idx": [0, 2, 1], "image_ids": [139, 285], "augment": True}


class _Recipe(NamedTuple):
    source: Path | _core.GroundTruth
    settings: dict[str, Any]
    options: dict[str, Any]


def _require_known(names: Iterable[str], known: Iterable[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise InvalidInput(f"there is no {kind} {name!r}. Choose from: {', '.join(known)}")


def _augmentation(values: Mapping[str, Any]) -> _core.ImageAugmentation:
    native = _core.ImageAugmentation()
    for name, value in values.items():
        if name in _CHANGEABLE:
            is_half = name == "mirror" and (value is True or value is np.True_)
            set_option(native, name, 0.5 if is_half else value)
    return native


def _open(recipe: _Recipe) -> _core.ImageDataset:
    source, settings, options = recipe
    native = _core.ImageOptions()
    native.augmentation = _augmentation(options)
    for name, value in options.items():
        if name not in _CHANGEABLE:
            set_option(native, name, value, _EXAMPLES.get(name))
    if isinstance(source, Path):
        return _core.ImageDataset.open(source, settings, native)
    if settings:
        raise InvalidInput(f"{', '.join(settings)} is for reading; give it to GroundTruth.read")
    return _core.ImageDataset(source, native)


class ImageDataset(Dataset):
    """The images of any dataset that `GroundTruth.read` takes, or of a GroundTruth.

    A sample is (image id, image, target). The image is RGB from 0 to 255 as [3, H, W]. The target
    has `boxes` (corners, as fractions of the input), `labels` (places in `category_ids`), and the
    image's `width` and `height` on disk. `shapes` adds `masks`, `keypoints` or `rotated_boxes`.

    The training split, which is the default, is augmented. Each option of the augmentation is also
    an attribute that may be set between epochs. docs/image-datasets.md lists the options.
    """

    def __init__(
        self,
        source: _StrPath | _core.GroundTruth,
        split: str | None = None,
        **options: Unpack[ImageOptions],
    ) -> None:
        _require_known(options, ImageOptions.__annotations__, "image option")
        given: dict[str, Any] = dict(options)
        settings: dict[str, Any] = {} if split is None else {"split": split}
        if (names := given.pop("names", None)) is not None:
            is_text = isinstance(names, str | os.PathLike)
            settings["names"] = os.fspath(names) if is_text else ",".join(names)
        if (folder := given.pop("image_dir", None)) is not None:
            given["image_dir"] = Path(folder).absolute()
        if split is None and given.get("augment") is None and given.keys() & _CHANGEABLE:
            given["augment"] = True
        place = source if isinstance(source, _core.GroundTruth) else Path(source).absolute()
        self.__setstate__((_Recipe(place, settings, given), ChangeLog()))
        for message in self._opened.warnings:
            warnings.warn(message, stacklevel=2)

    # A spawned worker reads the annotations again; they are far smaller on disk than in memory.
    def __getstate__(self) -> tuple[_Recipe, ChangeLog]:
        if not isinstance(self._recipe.source, Path):
            raise InvalidInput(
                "a dataset made from a GroundTruth cannot be pickled, as for a spawned worker. "
                "Make it from a path, with `image_ids` for a part, or use Boresight's Loader"
            )
        return self._recipe, self._log

    def __setstate__(self, state: tuple[_Recipe, ChangeLog]) -> None:
        self._recipe, self._log = state
        self._native = self._opened = _open(self._recipe)
        self._samples = self._opened.samples
        self._changes: list[Change] = []  # Those that still have an effect.
        self._seen = 0
        self._catch_up()

    def __copy__(self) -> Self:
        """A change to the copy leaves the original alone."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _log=copy.copy(self._log))
        return twin

    def _catch_up(self) -> None:
        """Follow the log, which another process may have added to."""
        if (epoch := self._log.epoch) is not None:
            self._epoch = epoch
        if not (news := self._log.since(self._seen)):
            return
        self._seen += len(news)
        for change in news:
            first, option, _ = change
            kept = [
                old for old in self._changes if old[1] != option or first not in (_ASSIGNED, old[0])
            ]
            self._changes = sorted([*kept, change])
        native = self._opened
        for start in sorted({max(first, 0) for first, _, _ in self._changes}):
            native = native.changed(self._augmentation_in(start), start)
        self._native, self._samples = native, native.samples

    def _augmentation_in(self, epoch: int) -> _core.ImageAugmentation:
        changed = {_CHANGEABLE[n]: value for first, n, value in self._changes if first <= epoch}
        return _augmentation(self._recipe.options | changed)

    def _record(self, first: int, values: Mapping[str, Any]) -> None:
        _require_known(values, _CHANGEABLE, "changeable option")
        checked = _augmentation(values)
        self._opened.changed(checked, 0)  # It refuses bad values before they are kept.
        self._log.extend([(first, _CHANGEABLE.index(n), getattr(checked, n)) for n in values])
        self._catch_up()

    def change(self, *, from_epoch: int, **options: Unpack[Augmentation]) -> None:
        """Use these values from an epoch on, counted from 0: `change(from_epoch=90, mosaic=0)`."""
        self._record(natural(from_epoch, "from_epoch", 0, 2**53), options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _CHANGEABLE:
            self._record(_ASSIGNED, {name: value})
        elif name in ImageOptions.__annotations__:
            raise InvalidInput(f"{name} cannot be changed; make a new ImageDataset")
        else:
            super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        if name in _CHANGEABLE:
            return getattr(self._augmentation_in(self._epoch), name)
        if name in ("size", "fit", "pad", "shapes", "flip_idx", "augment"):
            return getattr(self._opened.options, name)
        raise AttributeError(f"'ImageDataset' object has no attribute {name!r}")

    def set_epoch(self, epoch: int) -> None:
        """Say which epoch it is. Loader, `fit` and Boresight's samplers make this needless."""
        self._epoch = self._log.epoch = natural(epoch, "epoch")

    def __getitems__(self, indices: Sequence[int]) -> list[Sample]:
        self._catch_up()
        knows_epoch = self._log.epoch is not None or all(hasattr(i, "_epoch") for i in indices)
        if not knows_epoch and any(first > 0 for first, _, _ in self._changes):
            warnings.warn(
                "This dataset has changes for later epochs, but is not told the epoch. Use one of "
                "Boresight's samplers, or call the dataset's set_epoch before each pass.",
                stacklevel=2,
            )
        return super().__getitems__(indices)

    @property
    def ground_truth(self) -> _core.GroundTruth:
        return self._opened.ground_truth

    @property
    def notes(self) -> list[str]:
        """What was chosen or passed over."""
        return self.ground_truth.notes

    @property
    def category_ids(self) -> list[int | str]:
        """The dataset's own id for each label."""
        return [category for category, _ in self._opened.classes]

    @property
    def class_names(self) -> list[str]:
        """The name for each label. A class without one goes by its id."""
        return [str(name or category) for category, name in self._opened.classes]

    @property
    def num_classes(self) -> int:
        return len(self._opened.classes)

    @property
    def image_ids(self) -> list[int | str]:
        """Each sample's id, without decoding anything."""
        return [self._samples.id(index) for index in range(len(self))]

    def evaluator(self, *, threads: int = 0, **settings: object) -> _core.Evaluator:
        """An Evaluator of these images' `shapes`. `prediction` makes the arguments of its `add`."""
        if self.shapes != "bbox" and not str(settings.get("protocol")).startswith("dota"):
            settings.setdefault("iou_type", self.shapes)
        return _core.Evaluator(self.ground_truth, threads=threads, **settings)

    def prediction(
        self,
        image_id: int | str,
        target: Target,
        boxes: Any,
        scores: Any,
        labels: Any,
        *,
        masks: Any = None,
        keypoints: Any = None,
        rotated_boxes: Any = None,
    ) -> dict[str, Any]:
        """The arguments of `Evaluator.add` and `Detections.add`, in the image's own pixels, from
        one image's detections in the targets' form. `boxes` may be None beside another shape.

        `masks` is [N, h, w] or [N, 1, h, w] of 0 and 1, at any size that covers the whole input.
        """
        if getattr(masks, "ndim", 0) == 4 and masks.shape[1] == 1:
            masks = masks[:, 0]
        size = int(target["width"]), int(target["height"])
        if rotated_boxes is not None and to_host(rotated_boxes, "rotated_boxes").shape[1:] == (5,):
            raise InvalidInput("give each rotated box as four corners, as the targets have them")
        shapes = {"masks": masks, "keypoints": keypoints, "rotated_boxes": rotated_boxes}
        found = self._opened.prediction(image_id, *size, boxes, scores, labels, *shapes.values())
        for message in found.warnings:
            warnings.warn(message, stacklevel=2)
        rows = found[image_id]
        given = shapes | {"boxes_xyxy": boxes, "scores": scores, "category_ids": labels}
        columns = {name: getattr(rows, name) for name, one in given.items() if one is not None}
        return {"image_id": image_id, **columns}

    def sheet(
        self,
        path: _StrPath | None = None,
        count: int = 16,
        *,
        seed: int = 0,
        epoch: int | None = None,
    ) -> NDArray[np.uint8]:
        """A grid of samples with their targets drawn, as RGB [H, W, 3]. It is written to `path`
        too, as PNG or JPEG."""
        if path is not None and Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise InvalidInput(
                f"{os.fspath(path)}: give the sheet a name that ends in .png or .jpg"
            )
        keys = natural(seed, "seed"), natural(self._epoch if epoch is None else epoch, "epoch")
        return np.asarray(self._native.sheet(path, natural(count, "count", 1), *keys))


def assignments_of(loader: Any) -> dict[str, Any]:
    """For a checkpoint: the options that have been assigned to a loader's ImageDataset, and the
    changes that were planned for those since."""
    images = getattr(loader, "dataset", None)
    changes = images._changes if isinstance(images, ImageDataset) else []
    assigned = {n for first, n, _ in changes if first == _ASSIGNED}
    kept = [[first, _CHANGEABLE[n], value] for first, n, value in changes if n in assigned]
    return {"assigned": kept} if kept else {}


def restore_assignments(loader: Any, state: Mapping[str, Any]) -> None:
    if isinstance(images := getattr(loader, "dataset", None), ImageDataset):
        for first, name, value in state.get("assigned", []):
            images._record(first, {name: value})
