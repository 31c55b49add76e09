"""PyTorch's FX graph mode quantizer.

PyTorch can export no module with int8 kernels, so the file is a state dict with the recipe that
rebuilds its module.
"""

import contextlib
import io
import platform
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import nn
from torch.ao import quantization
from torch.ao.quantization.fx.custom_config import PrepareCustomConfig
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

from boresight._backends import Backend, open_backend
from boresight._core import Precision, thread_count
from boresight._errors import InvalidInput
from boresight._quantize import replace_modules
from boresight._quantize.base import Floats, Layer, Quantizer
from boresight._quantize.torch_islands import LAYER_TYPES, Island, find_islands, named_in

FORMAT = "boresight int8 module"
VERSION = 1
OBSERVERS = {"min-max": quantization.MinMaxObserver, "histogram": quantization.HistogramObserver}
# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, which 7-bit weights just fit.
WEIGHT_RANGE = {} if platform.machine() == "aarch64" else {"quant_min": -64, "quant_max": 63}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch warns at every step that these interfaces are old, which our users cannot help."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        yield


def _saved(content: Any) -> bytes:
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def _held(model: nn.Module) -> nn.Module:
    return nn.Sequential(deepcopy(model)).float().cpu().eval()


def _kinds(model: nn.Module) -> dict[str, str]:
    """Activations have no weights, so a state dict alone would load into the wrong ones."""
    leaves = ((name, m) for name, m in model.named_modules() if not list(m.children()))
    return {name: type(m).__name__ for name, m in leaves if m.__module__.startswith("torch.")}


def _mapping(island: Island, int8: Collection[str], observer: Any) -> Any:
    """Only layers get a configuration, so the rest stays in float, the model's tail included."""
    weights = quantization.PerChannelMinMaxObserver.with_args(
        dtype=torch.qint8, qscheme=torch.per_channel_symmetric, **WEIGHT_RANGE
    )
    config = quantization.QConfig(activation=observer, weight=weights)
    mapping = quantization.QConfigMapping()
    for name in island.layers:
        mapping.set_module_name(_inner(island, name), config if name in int8 else None)
    return mapping


def _inner(island: Island, name: str) -> str:
    """An island that is a single layer is traced as the first of a sequence."""
    return name[len(island.name) + 1 :] or "0"


def _in_float(join: str, *arguments: Any, **options: Any) -> Any:
    """Hides a join from the converter, which would force all its inputs onto the first's scale."""
    return getattr(torch, join)(*arguments, **options)


def _add_observers(holder: nn.Module, islands: Sequence[Island], observer: Any) -> nn.Module:
    for island in islands:
        root = holder.get_submodule(island.name)
        opaque = [_inner(island, name) for name in island.opaque]
        observed = prepare_fx(
            nn.Sequential(root) if isinstance(root, LAYER_TYPES) else root,
            _mapping(island, island.layers, observer),
            example_inputs=(),
            prepare_custom_config=PrepareCustomConfig().set_non_traceable_module_names(opaque),
        )
        for node in observed.graph.nodes:
            if node.target in (torch.cat, torch.stack):
                node.args, node.target = (node.target.__name__, *node.args), _in_float
        observed.recompile()
        holder.set_submodule(island.name, observed)
    return holder


def _freeze_observers(holder: nn.Module) -> None:
    """A histogram observer searches for its range each time that it is asked."""

    def frozen(observer: Any) -> Any:
        scale, zero_point = observer.calculate_qparams()
        return quantization.FixedQParamsObserver(float(scale), int(zero_point))

    replace_modules(holder, {quantization.HistogramObserver: frozen})


def _convert(
    holder: nn.Module, islands: Sequence[Island], int8: Collection[str], observer: Any
) -> nn.Module:
    for island in islands:
        mapping = _mapping(island, int8, observer)
        converted = convert_fx(holder.get_submodule(island.name), qconfig_mapping=mapping)
        holder.set_submodule(island.name, converted)
    return holder


@_quietly()
def rebuild(model: nn.Module, file: bytes, name: str) -> nn.Module:
    try:
        saved = torch.load(io.BytesIO(file), weights_only=True)
        ours, version = saved["format"] == FORMAT, saved["version"]
    except Exception:
        ours = False
    if not ours:
        raise InvalidInput(f"{name}: this is no whole file of boresight.quantize for PyTorch")
    if version > VERSION:
        raise InvalidInput(f"{name}: its version is {version}; upgrade Boresight to read it")
    islands, observer = [Island(*island) for island in saved["islands"]], OBSERVERS["min-max"]
    try:
        if changed := _kinds(model).items() ^ saved["kinds"].items():
            raise ValueError(f"they differ at {min(changed)[0]}")
        holder = _add_observers(_held(model), islands, observer)
        _convert(holder, islands, saved["int8"], observer).load_state_dict(saved["state"])
    except Exception as error:
        raise InvalidInput(
            f"{name}: this {type(model).__name__} is not built like the model that was quantized. "
            f"If modules were replaced then, replace them first. ({error})"
        ) from error
    return holder[0]


class TorchQuantizer(Quantizer):
    backend = "torch"
    methods = tuple(OBSERVERS)

    def __init__(
        self,
        model: Any,
        threads: int,
        replace: Mapping[type, Callable[..., Any]] | None = None,
        keep_float: Iterable[Any] = (),
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(
                f"model must be a path or a torch.nn.Module, not {type(model).__name__}"
            )
        self._keep_float = {f"0.{name}".strip(".") for name in named_in(model, keep_float)}
        original = _held(model)[0]
        self._model = replace_modules(deepcopy(original), replace or {})
        super().__init__(type(model).__name__, threads)
        self.original = open_backend(original)
        self.original_bytes = len(_saved(original.state_dict()))
        self._callers_threads = torch.get_num_threads()
        torch.set_num_threads(thread_count(threads))

    def close(self) -> None:
        torch.set_num_threads(self._callers_threads)
        super().close()

    @_quietly()
    def _calibrate(self, batches: Sequence[Floats]) -> list[Layer]:
        holder = _held(self._model)
        self._islands = find_islands(holder, torch.tensor(batches[0]), self._keep_float)
        self._observed = {}
        for method, observer in OBSERVERS.items():
            self._observed[method] = _add_observers(_held(self._model), self._islands, observer)
            for batch in batches:
                self._observed[method](torch.tensor(batch))
            _freeze_observers(self._observed[method])
        offered = [name for island in self._islands for name in island.layers]
        self.always_float = [
            name.removeprefix("0.")
            for name, module in holder.named_modules()
            if isinstance(module, LAYER_TYPES) and name not in offered
        ]
        return [
            Layer(n.removeprefix("0."), holder.get_submodule(n).weight.numel()) for n in offered
        ]

    @_quietly()
    def _build(self, method: str, precisions: Mapping[str, Precision]) -> bytes:
        int8 = [
            name
            for island in self._islands
            for name in island.layers
            if precisions[name.removeprefix("0.")] == Precision.INT8
        ]
        holder = _convert(deepcopy(self._observed[method]), self._islands, int8, OBSERVERS[method])
        recipe: dict[str, Any] = {
            "islands": [tuple(island) for island in self._islands],
            "int8": int8,
        }
        recipe["kinds"] = _kinds(self._model)
        return _saved(
            {"format": FORMAT, "version": VERSION, **recipe, "state": holder.state_dict()}
        )

    def open(self, file: bytes) -> Backend:
        return open_backend(rebuild(self._model, file, "the candidate"))
