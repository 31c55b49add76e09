"""Finds a PyTorch model's layers, and what can fuse with each, by watching it run.

Nothing is traced or exported, so the model keeps its class, its branches and its free sizes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from boresight._errors import InvalidInput
from boresight._quantize.torch_int8 import CONV_ACTIVATIONS, LINEAR_ACTIVATIONS

LAYER_TYPES = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Linear)
NORM_TYPES = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


class Block(NamedTuple):
    """A layer's companions, by name. Each reads what the one before it gives, and it alone does."""

    norm: str | None
    activation: str | None
    feeds: str | None  # Another layer.


def named_in(model: nn.Module, chosen: Iterable[Any]) -> set[str]:
    """The names of submodules that are given as themselves, by name or by type."""
    modules = dict(model.named_modules())
    names = set()
    for one in [chosen] if isinstance(chosen, str | type | nn.Module) else chosen:
        found = {
            name
            for name, module in modules.items()
            if one in (name, module) or (isinstance(one, type) and isinstance(module, one))
        }
        if not found:
            raise InvalidInput(
                f"keep_float has {one!r}, which matches no module; "
                f"the model's children are {', '.join(dict(model.named_children()))}"
            )
        names |= found
    return names


class _Flow(TorchFunctionMode):
    """Notes who reads what the watched modules give. None stands for any other code."""

    def __init__(self, watched: Collection[nn.Module]) -> None:
        super().__init__()
        self.sources: dict[nn.Module, set[Any]] = defaultdict(set)  # In the order of the calls.
        self.readers: dict[nn.Module, set[Any]] = defaultdict(set)
        self.exposed: set[nn.Module] = set()  # Other code reads their weights.
        self.fed: set[nn.Module] = set()  # The head of a second stage may get no boxes.
        self._owners = {id(p): module for module in watched for p in module.parameters()}
        self._made: dict[int, tuple[nn.Module, Any]] = {}  # The tensor keeps its id in use.
        self._running: nn.Module | None = None
        self._in_model = False

    def enter(self, module: nn.Module, arguments: tuple[Any, ...]) -> None:
        self._running = module
        made = self._made.get(id(arguments[0])) if arguments else None
        self.sources[module].add(made and made[0])
        if not arguments:
            self.exposed.add(module)
        elif arguments[0].numel() > 0:
            self.fed.add(module)

    def leave(self, module: nn.Module, _: Any, output: Any) -> None:
        self._running = None
        self._made[id(output)] = module, output

    def read(self, values: Any) -> None:
        for value in tree_leaves(values):
            if id(value) in self._made:
                self.readers[self._made[id(value)][0]].add(self._running)
            if self._owners.get(id(value), self._running) is not self._running:
                self.exposed.add(self._owners[id(value)])

    def start(self, *_: Any) -> None:
        self._in_model = True

    def finish(self, _model: nn.Module, _: Any, outputs: Any) -> None:
        self.read(outputs)
        self._made.clear()
        self._in_model = False

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._in_model:  # Its caller looks at a weight, to learn the device.
            self.read((args, kwargs))
        return function(*args, **(kwargs or {}))

    def after(self, module: nn.Module) -> Any:
        """The only reader of a module's outputs, if it reads nothing else."""
        reader = next(iter(self.readers[module])) if len(self.readers[module]) == 1 else None
        alone = reader is not None and self.sources[reader] == {module}
        return reader if alone and reader not in self.exposed else None


def _is_norm(module: Any) -> bool:
    """torchvision and each detector of transformers have a frozen batch norm of their own."""
    kind = type(module)
    known = kind.__module__.startswith(("torchvision.", "transformers."))
    return kind in NORM_TYPES or (known and kind.__name__.endswith("FrozenBatchNorm2d"))


def _can_replace(module: Any) -> bool:
    if module._forward_hooks or module._forward_pre_hooks:
        return False
    if _is_norm(module):
        return module.running_mean is not None
    if type(module) in LAYER_TYPES:
        zeros = getattr(module, "padding_mode", "zeros") == "zeros"
        return zeros and not isinstance(getattr(module, "padding", 0), str)
    return type(module) in CONV_ACTIVATIONS


def find_blocks(
    model: nn.Module, runs: Iterable[Callable[[], Any]], keep_float: Collection[str]
) -> dict[str, Block]:
    """By the layer's name, in the order in which they run. Each of `runs` calls the model once.

    A model may take other branches for other images, so one run is not enough.
    """
    names = {module: name for name, module in model.named_modules()}
    # An encoder layer's fast path, which being watched turns off, reads its parts' weights.
    kept = [m for m in names if names[m] in keep_float or isinstance(m, nn.TransformerEncoderLayer)]
    watched = set(filter(_can_replace, names)) - {part for m in kept for part in m.modules()}
    flow = _Flow(watched)
    hooks = [module.register_forward_pre_hook(flow.enter) for module in watched]
    hooks += [module.register_forward_hook(flow.leave) for module in watched]
    hooks += [model.register_forward_pre_hook(flow.start), model.register_forward_hook(flow.finish)]
    with flow:
        for run in runs:
            run()
    for hook in hooks:
        hook.remove()

    blocks, norms = {}, {type(module) for module in watched if _is_norm(module)}
    for layer in list(flow.sources):
        if type(layer) not in LAYER_TYPES or layer in flow.exposed or layer not in flow.fed:
            continue
        linear = isinstance(layer, nn.Linear)
        steps = (() if linear else norms), LINEAR_ACTIVATIONS if linear else CONV_ACTIVATIONS
        last, companions = layer, []
        for types in (*steps, LAYER_TYPES):
            following = flow.after(last)
            companions.append(names[following] if type(following) in types else None)
            last = following if companions[-1] else last
        blocks[names[layer]] = Block(*companions)
    return blocks
