"""The Metric: its state, and how torchmetrics copies, moves and gathers it."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.detection import helpers
from torchmetrics.utilities.distributed import gather_all_tensors

from boresight._core import TorchmetricsEngine
from boresight._errors import InvalidInput
from boresight._torchmetrics import arguments
from boresight._torchmetrics.coco import Images, read_coco
from boresight._torchmetrics.inputs import columns_of
from boresight.compat import MisleadingResultWarning

# Lists of tensors of bytes, on the CPU. A tensor never changes once it is in a list.
_STATES = ("_matches", "_shapes")


def _tensor(chunk: bytearray) -> Tensor:
    return torch.frombuffer(chunk, dtype=torch.uint8)


def _arrays(state: list[Tensor]) -> list[NDArray[Any]]:
    return [chunk.numpy(force=True) for chunk in state]


def _floats(values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


class MeanAveragePrecision(Metric):
    """COCO's AP and AR for boxes and masks, as `torchmetrics.detection.MeanAveragePrecision`.

    `update` matches its batch at once, and keeps no mask. With `keep_masks=True` it keeps their
    RLE, which only `tm_to_coco` needs. `backend` chooses whose numbers to give; neither package is
    used. The manual's page on torchmetrics lists where the two classes differ.
    """

    is_differentiable: bool = False
    higher_is_better: bool | None = True
    full_state_update: bool = False
    plot_lower_bound: float = 0.0
    plot_upper_bound: float = 1.0
    warn_on_many_detections: bool = True

    __jit_unused_properties__: ClassVar[list[str]] = Metric.__jit_unused_properties__

    def __init__(
        self,
        box_format: str = "xyxy",
        iou_type: str | Sequence[str] = "bbox",
        iou_thresholds: list[float] | None = None,
        rec_thresholds: list[float] | None = None,
        max_detection_thresholds: list[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: str = "macro",
        backend: str = "pycocotools",
        *,
        keep_masks: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.box_format = arguments.choice("box_format", box_format, "xyxy", "xywh", "cxcywh")
        self.iou_type = arguments.iou_types(iou_type)
        self.iou_thresholds = arguments.thresholds("iou_thresholds", iou_thresholds, 0.5, 0.95, 10)
        self.rec_thresholds = arguments.thresholds("rec_thresholds", rec_thresholds, 0, 1, 101)
        self.max_detection_thresholds = caps = arguments.caps(max_detection_thresholds)
        self.class_metrics = arguments.choice("class_metrics", class_metrics, True, False)
        self.extended_summary = arguments.choice("extended_summary", extended_summary, True, False)
        self.average = arguments.choice("average", average, "macro", "micro")
        self._backend = arguments.choice("backend", backend, "pycocotools", "faster_coco_eval")
        self._keep_masks = bool(keep_masks)
        self._warned_of_boxes = False
        self._matches: list[Tensor]
        self._shapes: list[Tensor]
        for name in _STATES:
            self.add_state(name, default=[], dist_reduce_fx=None)
        if backend == "pycocotools" and caps[-1] != 100:
            warnings.warn(
                f"map and map_per_class will be {'at 100 detections' if 100 in caps else -1}, as "
                f'with pycocotools. For those at {caps[-1]}, pass backend="faster_coco_eval".',
                MisleadingResultWarning,
                stacklevel=2,
            )

    def update(
        self, preds: Sequence[Mapping[str, Tensor]], target: Sequence[Mapping[str, Tensor]]
    ) -> None:
        """Match a batch: a dict for each image, with `labels`, and `boxes` or `masks` or both.

        `preds` also have `scores`, and `target` may have `iscrowd` and `area`. A batch that is
        refused leaves the state as it was.
        """
        found, objects = columns_of(preds, target, self.iou_type)
        matches, shapes, warning = self._engine().update(found, objects, torch.get_num_threads())
        if warning and not self._warned_of_boxes:
            self._warned_of_boxes = True
            warnings.warn(warning, MisleadingResultWarning, stacklevel=3)
        pairs = zip(found.counts, objects.counts, strict=True)
        if "bbox" not in self.iou_type and any(own and not true for own, true in pairs):
            warnings.warn(  # Python shows it once for each place that calls.
                "Masks detected in an image without objects count as false positives. "
                "torchmetrics' own class leaves such images out, so its mAP can be higher.",
                stacklevel=3,
            )
        cap = self.max_detection_thresholds[-1]
        if self.warn_on_many_detections and max(found.counts, default=0) > cap:
            helpers._warning_on_too_many_detections(cap)  # Users filter it by its text.
        self._matches.append(_tensor(matches))
        if shapes:
            self._shapes.append(_tensor(shapes))

    def compute(self) -> dict[str, Any]:
        """torchmetrics' dict of `map`, `map_50`, `mar_100` and the rest; -1 where undefined."""
        computed = self._engine().compute(_arrays(self._matches), torch.get_num_threads())
        results: dict[str, Any] = {}
        for kind in self.iou_type:
            prefix = f"{kind}_" if len(self.iou_type) > 1 else ""
            for name, value in self._results_of(computed, kind).items():
                results[prefix + name] = value
        results["classes"] = torch.tensor(computed["labels"], dtype=torch.int32)
        return results

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot one result or a list of them, or else that of `compute`. Returns figure and axes."""
        return self._plot(val, ax)

    def tm_to_coco(self, name: str | os.PathLike[str] = "tm_map_input") -> None:
        """Write this process's input as COCO files, NAME_preds.json and NAME_target.json."""
        if "segm" in self.iou_type and not self._keep_masks:
            raise InvalidInput(
                "tm_to_coco needs the masks, which update() has dropped; make the metric with "
                "keep_masks=True"
            )
        if len(self._shapes) != len(self._matches):
            raise InvalidInput(
                "tm_to_coco writes one rank's images, and this state was synced; call unsync() "
                "first, and give each rank a name of its own"
            )
        files = (f"{os.fspath(name)}_{side}.json" for side in ("preds", "target"))
        TorchmetricsEngine.write_coco(_arrays(self._shapes), *files)

    @staticmethod
    def coco_to_tm(
        coco_preds: str | os.PathLike[str],
        coco_target: str | os.PathLike[str],
        iou_type: str | Sequence[str] = ("bbox",),
        backend: str = "pycocotools",
    ) -> tuple[Images, Images]:
        """Read COCO results and ground truth as `preds` and `target`. The boxes are "xywh"."""
        arguments.choice("backend", backend, "pycocotools", "faster_coco_eval")
        return read_coco(coco_preds, coco_target, arguments.iou_types(iou_type))

    @torch.jit.unused  # type: ignore[untyped-decorator]
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Update, and return the results of this batch alone."""
        # Metric empties the state while it scores the batch, and would lose it to an error.
        before = self.__dict__ | {name: list(getattr(self, name)) for name in _STATES}
        try:
            return super().forward(*args, **kwargs)
        except BaseException:
            self.__dict__.update(before)
            raise

    def merge_state(self, incoming_state: Any) -> None:
        """Add the images of a metric with the same arguments, ahead of this one's."""
        super().merge_state(incoming_state)
        self._computed = None

    def _engine(self) -> TorchmetricsEngine:
        """Made afresh, for users set the attributes."""
        return TorchmetricsEngine(
            self.iou_thresholds,
            self.rec_thresholds,
            sorted(self.max_detection_thresholds),
            self.box_format,
            "bbox" in self.iou_type,
            "segm" in self.iou_type,
            self.average == "micro",
            self.class_metrics,
            self.extended_summary,
            self._keep_masks,
            self._backend == "faster_coco_eval",
        )

    def _results_of(self, computed: dict[str, Any], kind: str) -> dict[str, Any]:
        own = computed[kind]
        results: dict[str, Any] = {name: _floats(value) for name, value in own["metrics"].items()}
        if computed["blank"]:
            return results
        if self.extended_summary:
            labels = [0] if self.average == "micro" else computed["labels"]
            ious: dict[tuple[int, int], Any] = {
                (image, label): [] for image in range(computed["images"]) for label in labels
            }
            results["ious"] = ious | {cell: _floats(iou) for cell, iou in own["ious"].items()}
            results |= {name: torch.tensor(own[name]) for name in ("precision", "recall", "scores")}
        cap = max(self.max_detection_thresholds)
        for name, key in (("map", "class_ap"), (f"mar_{cap}", "class_ar")):
            results[f"{name}_per_class"] = _floats(own[key] if self.class_metrics else -1)
        return results

    def _apply(self, fn: Callable[..., Any], exclude_state: Sequence[str] = ()) -> Any:
        return super()._apply(fn, exclude_state=(*exclude_state, *_STATES))

    def _copy_state_dict(self) -> dict[str, Any]:
        """Shares the tensors, for `forward` would otherwise copy all of them for every batch."""
        own = {name: getattr(self, name) for name in _STATES}
        self.__dict__.update({name: [] for name in _STATES})
        try:
            return {**super()._copy_state_dict(), **{name: list(own[name]) for name in own}}
        finally:
            self.__dict__.update(own)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        """Each rank sends exactly one tensor, however many batches it has had."""
        device, distributed = self.device, torch.distributed
        if device.type == "cpu" and distributed.is_available() and distributed.is_initialized():
            backend = str(distributed.get_backend(process_group or self.process_group))
            if "nccl" in backend and "gloo" not in backend:
                device = torch.device("cuda", torch.cuda.current_device())
        own = {name: getattr(self, name) for name in _STATES}
        # An empty chunk comes first, so that a rank without images has its arguments checked too.
        chunks = [_tensor(self._engine().interleave([])), *self._matches]
        self._matches, self._shapes = [torch.cat([c.cpu() for c in chunks]).to(device)], []
        try:
            super()._sync_dist(dist_sync_fn, process_group=process_group)
            self._matches = [_tensor(self._engine().interleave(_arrays(self._matches)))]
        except BaseException:
            self.__dict__.update(own)
            raise
