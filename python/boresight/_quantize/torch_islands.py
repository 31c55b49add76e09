"""Finds the parts of a PyTorch model that FX can trace, and so quantize.

The model comes in a holder, nn.Sequential(model), so that it can be swapped like any other module.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import nn

from boresight._errors import InvalidInput

LAYER_TYPES = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Linear)


class Island(NamedTuple):
    """The names are within the holder."""

    name: str
    opaque: list[str]  # Submodules that stay in float.
    layers: list[str]  # In the order in which they run.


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


class _Tracer(torch.fx.Tracer):
    """Remembers the innermost module that it could not trace."""

    def __init__(self, opaque: set[nn.Module]) -> None:
        super().__init__()
        self.opaque = opaque
        self.culprit: nn.Module | None = None

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return module in self.opaque or bool(super().is_leaf_module(module, name))

    def call_module(self, module: nn.Module, *rest: Any) -> Any:
        try:
            return super().call_module(module, *rest)
        except Exception:
            self.culprit = module if self.culprit is None else self.culprit
            raise


def _is_layer(module: nn.Module) -> bool:
    return type(module) in LAYER_TYPES and not isinstance(getattr(module, "padding", 0), str)


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _called(model: nn.Module, batch: torch.Tensor) -> list[nn.Module]:
    called: dict[nn.Module, None] = {}
    hooks = [
        m.register_forward_pre_hook(lambda m, _: called.setdefault(m)) for m in model.modules()
    ]
    model(batch)
    for hook in hooks:
        hook.remove()
    return list(called)


def find_islands(holder: nn.Module, batch: torch.Tensor, keep_float: set[str]) -> list[Island]:
    """An untraceable module stays in float, but if it is most of the model its parts count."""
    called = _called(holder, batch)
    names = {module: name for name, module in holder.named_modules()}
    opaque = {module for module, name in names.items() if name in keep_float}

    def traced_layers(root: nn.Module) -> list[str] | None:
        while root not in opaque:
            tracer, wrapped = _Tracer(opaque), nn.Sequential(root)
            try:
                nodes = tracer.trace(wrapped if isinstance(root, LAYER_TYPES) else root).nodes
            except Exception:
                culprit = root if tracer.culprit is None else tracer.culprit
                if culprit in opaque or 2 * _size(culprit) > _size(holder):
                    return None
                opaque.add(culprit)
                continue
            parts = [tracer.root.get_submodule(n.target) for n in nodes if n.op == "call_module"]
            return [names[m] for m in dict.fromkeys(parts) if _is_layer(m) and m not in opaque]
        return []

    def within(root: nn.Module) -> list[Island]:
        if root in opaque or not any(map(_is_layer, root.modules())):
            return []
        layers = traced_layers(root) if root in called else None
        if layers is None:
            return [island for child in root.children() for island in within(child)]
        kept = [names[module] for module in root.modules() if module in opaque]
        return [Island(names[root], kept, layers)] if layers else []

    return list({island.name: island for island in within(holder[0])}.values())
