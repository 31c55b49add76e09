"""Turning a float detector into int8. The search is C++; here are the runtimes' quantizers."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from boresight import _core
from boresight._backends import StrPath, require
from boresight._detector import Decoder, native_decoder
from boresight._errors import Error, InvalidInput
from boresight._files import require_readable
from boresight._quantize.base import Quantizer
from boresight._quantize.batches import images_in
from boresight._video import Video


class AccuracyLost(Error):
    """Every candidate lost more than `max_drop`. `report` is what `quantize` returns otherwise."""

    report: dict[str, Any]


def _import_torchao() -> None:
    """PyTorch logs that torchao registers its types in an old way, which our users cannot help."""
    log = logging.getLogger("torch.utils._pytree")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        require("torchao", "int8 PyTorch models")
    finally:
        log.setLevel(level)


def make_quantizer(backend: str, model: Any, threads: int, **options: Any) -> Quantizer:
    if backend == "onnxruntime":
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        for package in ("onnxruntime", "onnx"):
            require(package, "ONNX models")
        from boresight._quantize.onnx_quantizer import OnnxQuantizer

        return OnnxQuantizer(Path(model), threads)
    if backend == "mnn":
        from boresight._quantize.mnn_quantizer import MnnQuantizer

        return MnnQuantizer(Path(model), threads)
    require("torch", "PyTorch models")
    _import_torchao()
    from boresight._quantize.torch_quantizer import TorchQuantizer

    return TorchQuantizer(model, threads, **options)


def quantize(
    model: Any,
    out: StrPath,
    *,
    preset: str | None = None,
    decoder: Decoder | None = None,
    calibrate: StrPath | Iterable[Any],
    images: StrPath | None = None,
    gt: StrPath | None = None,
    categories: Iterable[int | str] = (),
    max_drop: float = _core.DEFAULT_MAX_DROP,
    backend: str | None = None,
    device: str | None = None,
    calibration_images: int = _core.DEFAULT_CALIBRATION_IMAGES,
    allow_slower: bool = False,
    time_limit: float | None = None,
    replace: Mapping[type, Callable[..., Any]] | None = None,
    keep_float: Iterable[Any] = (),
    threads: int = 0,
    progress: Callable[[str], object] | None = None,
    split: str | None = None,
    names: StrPath | Iterable[str] | None = None,
    iou_type: str | None = None,
    keypoint_sigmas: Iterable[float] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """What `boresight quantize` does. Returns what it prints with --json.

    `model` is an ONNX or MNN file, or a `torch.nn.Module`, which is left as it is. For a module,
    `replace` is as for `replace_modules`, and `keep_float` has submodules, their names or their
    types. `calibrate` is a folder, a data.yaml, a video, or any iterable of batches, such as a
    DataLoader: uint8 RGB, or floats as the network takes them. `time_limit` is in seconds.
    `progress` gets a line for each step. `split`, `names`, `iou_type` and `keypoint_sigmas` are
    as for `Detector.predict`, and the other settings are those of `Detector`.
    Raises `AccuracyLost`, and writes nothing, if no candidate stays within `max_drop`.
    """
    path = model if isinstance(model, str | os.PathLike) else None
    if path is not None and (replace or keep_float):
        raise InvalidInput("replace and keep_float are for PyTorch modules; leave them out")

    def make(backend: str) -> Quantizer:
        return make_quantizer(backend, model, threads, replace=replace, keep_float=keep_float)

    if isinstance(calibrate, Video):  # Its first frames would all show one moment.
        calibrate = calibrate.path
    if isinstance(calibrate, str | os.PathLike):
        source, stream = calibrate, None
    else:
        source, stream = "", images_in(calibrate)
    scoring = {"split": split, "names": names, "iou_type": iou_type}
    values, failure = _core.quantize(
        make,
        model=path or "",
        out=out,
        backend=backend or "",
        device=device or "",
        settings=settings if preset is None else {"preset": preset, **settings},
        decoder=native_decoder(decoder),
        calibrate=source,
        stream=stream,
        calibration_images=calibration_images,
        images=images or "",
        gt=gt or "",
        category_ids=list(categories),
        max_drop=max_drop,
        allow_slower=allow_slower,
        time_limit=math.inf if time_limit is None else time_limit,
        threads=threads,
        progress=progress,
        scoring={key: value for key, value in scoring.items() if value}
        | {"keypoint_sigmas": keypoint_sigmas},
    )
    report = cast(dict[str, Any], values)
    if failure:
        error = AccuracyLost(failure)
        error.report = report
        raise error
    return report


def load_int8(model: Any, path: StrPath) -> Any:
    """The int8 module in a file that `quantize` wrote for PyTorch. It runs no code from the file.

    `model` must be built like the one that was quantized, with the same modules replaced. Its
    weights do not matter, and it is left as it is.
    """
    require("torch", "PyTorch models")
    require_readable(path)
    from boresight._quantize.torch_file import rebuild

    return rebuild(model, Path(path).read_bytes(), os.fspath(path))


def replace_modules(model: Any, replacements: Mapping[type, Callable[..., Any]]) -> Any:
    """Replace a PyTorch model's modules by type, in place and at any depth. Returns the model.

    A class, as in `{nn.SiLU: nn.ReLU}`, is made with no arguments. A function gets the old module
    and returns the new one, which is not searched in turn. A shared module stays shared.
    """
    made: dict[Any, Any] = {}

    def visit(module: Any) -> Any:
        if module in made:
            return made[module]
        make = next((replacements[t] for t in type(module).__mro__ if t in replacements), None)
        if make is None:
            made[module] = module
            # named_children() would skip a child that is there twice.
            for name, child in list(module._modules.items()):
                if child is not None:
                    setattr(module, name, visit(child))
            return module
        new = make() if isinstance(make, type) else make(module)
        if not isinstance(new, require("torch", "PyTorch models").nn.Module):
            raise InvalidInput(f"the replacement for {type(module).__name__} is {new!r}, no module")
        made[module] = new.train(module.training)
        return new

    return visit(model)
