"""Running a model on images and videos."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from boresight import _core
from boresight._backends import StrPath, open_backend
from boresight._communicator import Communicator
from boresight._errors import InvalidInput
from boresight._video import Video
from boresight.boxes import Boxes

Decoder: TypeAlias = Callable[[list[NDArray[np.float32]], int, int], Any]


def _pixels(image: Any) -> NDArray[np.uint8]:
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise InvalidInput(
            "an image must be a path, or uint8 RGB of the shape [height, width, 3], "
            f"not {pixels.dtype} of the shape {list(pixels.shape)}"
        )
    return np.ascontiguousarray(pixels)


def _is_path(image: Any) -> bool:
    return isinstance(image, str | os.PathLike)


def _images(images: Iterable[Any], method: str) -> list[Any]:
    if _is_path(images) or getattr(images, "ndim", 4) != 4:
        raise InvalidInput(
            f"{method} takes many images; for one, pass a list, or call detector(image)"
        )
    return [image if _is_path(image) else _pixels(image) for image in images]


def _source_paths(given: Any) -> list[str]:
    """The sources of `predict`."""
    if given is None:
        return []
    one = str, bytes, os.PathLike, Video
    paths = []
    for source in given if isinstance(given, Iterable) and not isinstance(given, one) else [given]:
        if not isinstance(source, one):
            raise InvalidInput(
                f"predict takes paths and Videos, not {type(source).__name__}; for images in "
                "memory, call detect or detections"
            )
        paths.append(os.fsdecode(source.path if isinstance(source, Video) else source))
    return paths


def _decoded_parts(decoder: Decoder, *arguments: Any) -> tuple[Any, ...]:
    """What a user's decoder gives, as the bindings take it."""
    found = decoder(*arguments)
    shapes = "masks", "keypoints", "rotated_boxes"
    if isinstance(found, tuple | list):
        return found, None, None, None
    if isinstance(found, Mapping) and "rotated_boxes" in found:
        found = {"boxes_xyxy": np.zeros((len(found["rotated_boxes"]), 4)), **found}
    if not isinstance(found, Mapping) or found.keys() - shapes != set(Boxes._fields):
        raise InvalidInput(
            "a decoder must return (boxes_xyxy, scores, labels), or a dict with those keys and "
            f"any of {', '.join(shapes)}; not "
            f"{list(found) if isinstance(found, Mapping) else type(found).__name__}"
        )
    arrays = (found.get(name) for name in shapes)
    stacked = (np.asarray(array) if isinstance(array, list | tuple) else array for array in arrays)
    return [found[name] for name in Boxes._fields], *stacked


def native_decoder(decoder: Decoder | None) -> Callable[..., Any] | None:
    if decoder is not None and not callable(decoder):
        raise TypeError(f"decoder must be a function, not {type(decoder).__name__}")
    return None if decoder is None else functools.partial(_decoded_parts, decoder)


class Detector:
    """A model with its preprocessing, its output decoding and NMS.

    `model` is an ONNX, MNN or PyTorch file, a `torch.nn.Module`, or any object with `run(batch)`.
    The settings are the flags of `boresight predict`, such as min_score=0.3 or tile=640.
    `preset` is needed only if the model does not tell what it is. For a model that no preset reads,
    `decoder(outputs, width, height)` turns one image's outputs into (boxes_xyxy, scores, labels) in
    the pixels of the input, or a dict of those and `masks`, `keypoints` or `rotated_boxes`.
    """

    def __init__(
        self,
        model: Any,
        preset: str | None = None,
        *,
        decoder: Decoder | None = None,
        backend: str | None = None,
        provider: str | None = None,
        threads: int = 0,
        **settings: Any,
    ) -> None:
        runner = open_backend(model, backend=backend, provider=provider, threads=threads)
        parts = native_decoder(decoder)
        self._native = _core.Detector(runner, {"preset": preset, **settings}, threads, parts)

    @property
    def description(self) -> str:
        """One line: the preset, why it was chosen, and the preprocessing."""
        return self._native.description

    def __repr__(self) -> str:
        return f"<Detector: {self.description}>"

    def __call__(self, image: Any) -> Boxes:
        """The boxes in one image, best first. It is a path, or uint8 RGB, [height, width, 3]."""
        return self.detect([image])[0]

    def detect(self, images: Iterable[Any]) -> list[Boxes]:
        """The boxes in each image. The work around the network overlaps it."""
        return [Boxes(*arrays) for arrays in self._native.detect(_images(images, "detect"))]

    def detections(self, images: Iterable[Any]) -> _core.Detections:
        """Likewise, with masks, keypoints or rotated boxes where the model has them.

        An image's id is its place in `images`, and a category's id is the class's index.
        """
        return self._native.detections(_images(images, "detections"))

    def predict(
        self,
        images: StrPath | Video | Iterable[StrPath | Video] | None = None,
        *,
        gt: StrPath | None = None,
        categories: Mapping[Any, str] | Iterable[int | str] = (),
        draw: StrPath | None = None,
        draw_min_score: float = 0.3,
        skip_unreadable: bool = False,
        progress: Callable[[int, int], object] | None = None,
        communicator: Any = None,
        every: int = 1,
        on_image: Callable[[_core.Detections], object] | None = None,
        **scoring: Any,
    ) -> _core.Prediction:
        """What `boresight predict` does, for pictures, videos and folders, or the pictures of `gt`.

        `categories` has an id for each of the model's classes, or maps them to names. With
        `names` in its place, they pair with the classes of `gt` by name. `progress`
        gets the number of images done and their total. With a `communicator`, all ranks call this,
        share the images, and get the whole result. `every` takes every Nth frame of a video.
        `on_image` gets each image's detections in order, and then none are kept. The rest are
        settings of `Evaluator`.
        """
        names = categories if isinstance(categories, Mapping) else {}
        named = [(category, names.get(category, "")) for category in categories]
        ranks = communicator or Communicator()
        with getattr(ranks, "watch", contextlib.nullcontext)():
            return self._native.predict(
                _source_paths(images),
                gt,
                scoring,
                named,
                draw,
                draw_min_score,
                skip_unreadable,
                progress,
                ranks,
                every,
                on_image,
            )

    def preprocess(self, image: Any) -> NDArray[np.float32]:
        """What the network is given for a whole image: [1, 3, height, width]."""
        pixels = _core.read_image(image) if _is_path(image) else _pixels(image)
        return self._native.preprocess(pixels)

    def postprocess(self, outputs: Any, width: int, height: int) -> Boxes:
        """The boxes in the network's outputs for `preprocess` of an image of this size."""
        return Boxes(*self._native.postprocess(outputs, width, height))
