"""Datasets of video clips."""

import os
import warnings
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from boresight import _core
from boresight._arrays import to_host
from boresight._dataset import Dataset, Target, set_option
from boresight._errors import InvalidInput


class ClipOptions(TypedDict, total=False):
    clip_length: int
    sampling_rate: int
    size: int | tuple[int, int]
    dtype: DTypeLike
    all_frames: bool
    num_classes: int
    augment: bool | None
    jitter: float
    mirror: bool
    hue: float
    saturation: float
    exposure: float
    random_stride: bool
    videos: str | os.PathLike[str] | None
    skip_unusable: bool
    fold: int
    first_second: float | None
    frame_rate: float | None


_EXAMPLES = {"videos": "a path", "first_second": 900, "frame_rate": 30}


def _native_options(options: ClipOptions) -> _core.ClipOptions:
    native = _core.ClipOptions()
    for name, value in options.items():
        if name not in ClipOptions.__annotations__:
            known = ", ".join(ClipOptions.__annotations__)
            raise InvalidInput(f"there is no clip option {name!r}. Choose from: {known}")
        if name != "videos" or value is not None:
            set_option(native, name, value, _EXAMPLES.get(name))
    return native


class ClipDataset(Dataset):
    """Clips of "ucf24", "jhmdb" or "ava", from the video files or frames under `root`.

    A sample is (frame id, clip, target). The clip is RGB from 0 to 255 as [3, T, H, W], and ends at
    its key frame. The target has that frame's `boxes` (corners, as fractions of the clip), `labels`
    (counting from 0; multi-hot for AVA), and its `width` and `height` on disk.
    """

    def __init__(
        self,
        name: str,
        root: str | os.PathLike[str],
        split: str = "train",
        **options: Unpack[ClipOptions],
    ) -> None:
        if isinstance(videos := options.get("videos"), str | os.PathLike):
            options["videos"] = Path(videos).absolute()
        self.__setstate__((name, Path(root).absolute(), split, options))
        for message in self._native.warnings:
            warnings.warn(message, stacklevel=2)

    # A spawned worker reads the annotations again; they are far smaller on disk than in memory.
    def __getstate__(self) -> tuple[str, Path, str, ClipOptions]:
        return self._recipe

    def __setstate__(self, recipe: tuple[str, Path, str, ClipOptions]) -> None:
        name, root, split, options = self._recipe = recipe
        self._native = _core.ClipDataset(name, root, split, _native_options(options))
        self._samples = self._native.samples

    @classmethod
    def ucf24(
        cls, root: str | os.PathLike[str], split: str = "train", **options: Unpack[ClipOptions]
    ) -> Self:
        """UCF101-24."""
        return cls("ucf24", root, split, **options)

    @classmethod
    def jhmdb(
        cls, root: str | os.PathLike[str], split: str = "train", **options: Unpack[ClipOptions]
    ) -> Self:
        """JHMDB-21."""
        return cls("jhmdb", root, split, **options)

    @classmethod
    def ava(
        cls, root: str | os.PathLike[str], split: str = "train", **options: Unpack[ClipOptions]
    ) -> Self:
        """AVA v2.2."""
        return cls("ava", root, split, **options)

    @property
    def num_classes(self) -> int:
        return self._native.options.num_classes

    @property
    def notes(self) -> list[str]:
        """What was chosen or passed over."""
        return self._native.notes

    @property
    def frame_ids(self) -> list[str]:
        """Each sample's id, without decoding anything."""
        return [str(self._samples.id(index)) for index in range(len(self))]

    def evaluator(
        self, protocol: str | None = None, *, threads: int = 0, **settings: object
    ) -> _core.Evaluator:
        """An Evaluator of this split: "frames" (the default), "frames-act" or "tubes"; or for AVA,
        "ava-slowfast" (the default) or "ava". `prediction` makes the arguments of its `add`."""
        if protocol is not None:
            settings["protocol"] = protocol
        return self._native.evaluator(threads, **settings)

    def prediction(
        self, frame_id: str, target: Target, boxes: Any, scores: Any, labels: Any = None
    ) -> dict[str, Any]:
        """`Evaluator.add`'s arguments, from one clip's detections in the targets' own form.

        `boxes` is [N, 4], as fractions. Give `scores` and `labels` as [N], or `scores` alone as
        [N, num_classes].
        """
        if self._native.options.augment:
            raise InvalidInput(
                "augmented clips cannot be scored; make the dataset with augment=False"
            )
        boxes, scores = to_host(boxes, "boxes"), to_host(scores, "scores")
        boxes = boxes.reshape(0, 4) if boxes.size == 0 else boxes
        if boxes.shape[1:] != (4,):
            raise InvalidInput(f"boxes is {list(boxes.shape)}; give [N, 4]")
        if labels is None:
            if scores.shape != (len(boxes), self.num_classes) and (scores.size or len(boxes)):
                wanted = [len(boxes), self.num_classes]
                raise InvalidInput(f"scores is {list(scores.shape)}; give {wanted}, or labels too")
            labels = np.tile(np.arange(self.num_classes), len(boxes))
            boxes, scores = boxes.repeat(self.num_classes, axis=0), scores.ravel()
        if not self._native.is_multi_label:  # AVA is scored in fractions.
            boxes = boxes * ([target["width"], target["height"]] * 2)
        return {
            "image_id": frame_id,
            "boxes_xyxy": boxes,
            "scores": scores,
            "category_ids": to_host(labels, "labels") + np.int64(1),
        }


def open_clips(
    name: str,
    root: str | os.PathLike[str],
    split: str = "test",
    *,
    protocol: str | None = None,
    **options: Unpack[ClipOptions],
) -> tuple[ClipDataset, _core.Evaluator]:
    """A dataset ("ucf24", "jhmdb" or "ava") and the Evaluator that scores detections on it."""
    options.setdefault("all_frames", protocol in ("tubes", "frames-act"))
    clips = ClipDataset(name, root, split, **options)
    return clips, clips.evaluator(protocol)
