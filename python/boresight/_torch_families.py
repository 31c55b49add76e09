"""What a live module of Ultralytics, Hugging Face or torchvision says of itself, as metadata."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from boresight._errors import InvalidInput


class Family(NamedTuple):
    network: Any
    metadata: dict[str, Any]
    input_name: str = ""
    # From all that the module returns to the outputs that its export would have.
    outputs: Callable[[Any], Any] = lambda everything: everything


def _classes_from(package: str, value: Any) -> set[str]:
    """The names of the package's classes that the value is an instance of."""
    kinds = type(value).__mro__
    return {kind.__name__ for kind in kinds if kind.__module__.startswith(package + ".")}


def _ultralytics(network: Any) -> Family:
    head = network.model[-1]
    kinds = " ".join(_classes_from("ultralytics", head))
    tasks = {"SemanticSegment": "semantic", "Segment": "segment", "Pose": "pose", "OBB": "obb"}
    tasks |= {"Detect": "detect", "RTDETRDecoder": "detect"}
    name = type(head).__name__
    metadata: dict[str, Any] = {
        "task": next((task for kind, task in tasks.items() if kind in kinds), name.lower()),
        "head": name,
        "names": getattr(network, "names", {}),
        "stride": int(max(network.stride)),
        "end2end": bool(getattr(head, "end2end", False)),
    }
    # A module that is given its classes after it was built has stale names until it is trained.
    if len(metadata["names"]) != getattr(head, "nc", None):
        metadata["names"] = {}
    if hasattr(head, "kpt_shape"):
        metadata["kpt_shape"] = list(head.kpt_shape)
    arguments = getattr(network, "args", {})
    if size := (arguments if isinstance(arguments, dict) else vars(arguments)).get("imgsz"):
        metadata["imgsz"] = size
    return Family(network, metadata, outputs=lambda everything: everything[0])


def _torchvision(network: Any) -> Family:
    heads = getattr(network, "roi_heads", None)
    task = "detect"
    if heads is not None:
        task = "segment" if heads.has_mask() else "pose" if heads.has_keypoint() else task
    size = max(2048, network.transform.max_size)
    return Family(network, {"preset": "torchvision", "task": task, "imgsz": size})


def _hugging_face(network: Any) -> Family:
    """Its preprocessing is in the folder that it was loaded from, or in the hub's local cache."""
    from huggingface_hub import try_to_load_from_cache

    metadata = {"config.json": network.config.to_json_string(use_diff=False)}
    name, origin = "preprocessor_config.json", network.name_or_path
    file = os.path.join(origin, name) if os.path.isdir(origin) else None
    if file is None:
        with contextlib.suppress(ValueError):  # It was built in code, or its folder is gone.
            file = try_to_load_from_cache(origin, name)
    if isinstance(file, str) and os.path.isfile(file):
        metadata[name] = Path(file).read_text(encoding="utf-8")
    return Family(network, metadata, "pixel_values", _logits_and_boxes)


def family_of(module: Any) -> Family:
    if "Model" in _classes_from("ultralytics", module):  # Calling it would run its own `predict`.
        if not _classes_from("ultralytics", module.model):
            raise InvalidInput("this Ultralytics model wraps an export; give that file's path")
        module = module.model
    if "BaseModel" in _classes_from("ultralytics", module):
        return _ultralytics(module)
    if "PreTrainedModel" in _classes_from("transformers", module):
        return _hugging_face(module)
    if _classes_from("torchvision.models.detection", module) and hasattr(module, "transform"):
        return _torchvision(module)
    if hasattr(module, "stride") and isinstance(getattr(module, "names", None), dict | list):
        return Family(module, {"names": module.names})  # Classic YOLOv5.
    return Family(module, {})


def _logits_and_boxes(everything: Any) -> Any:
    if not hasattr(everything, "pred_boxes"):
        return everything
    return {"logits": everything.logits, "pred_boxes": everything.pred_boxes}
