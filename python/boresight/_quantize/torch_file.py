"""The file of an int8 module: a state dict, with the recipe that rebuilds the module."""

import io
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from boresight._errors import InvalidInput
from boresight._quantize.torch_blocks import Block
from boresight._quantize.torch_int8 import CONV_ACTIVATIONS, Int8Layer, Scale
from boresight._torch_families import family_of

FORMAT = "boresight int8 module"
VERSION = 2

Recipe = Mapping[str, tuple[Block, Scale]]  # For each int8 layer, with the scale of its input.


def saved(content: Any) -> bytes:
    file = io.BytesIO()
    torch.save(content, file)
    return file.getvalue()


def float_copy(model: nn.Module) -> Any:
    """Each use of an activation gets a module of its own, so that one can fuse and another not."""
    model = deepcopy(model).float().cpu().eval()
    for parent in list(model.modules()):
        for name, child in list(parent._modules.items()):
            if type(child) in CONV_ACTIVATIONS:
                setattr(parent, name, deepcopy(child))
    return model


def _kinds(model: nn.Module, version: int = VERSION) -> dict[str, str]:
    """Activations have no weights, so a state dict alone would load into the wrong ones."""
    modules = model.named_modules(remove_duplicate=version == 1)
    leaves = ((name, m) for name, m in modules if not list(m.children()))
    return {name: type(m).__name__ for name, m in leaves if m.__module__.startswith("torch.")}


def with_int8_layers(model: nn.Module, recipe: Recipe) -> Any:
    """A copy in which they replace the float ones. Their weights are yet to be loaded."""
    holder = nn.Sequential(float_copy(model))  # The model may itself be a layer.
    part = holder[0].get_submodule
    swaps: dict[nn.Module, nn.Module] = {}
    for name, (block, takes) in recipe.items():
        fused = [part(companion) for companion in (block.norm, block.activation) if companion]
        swaps |= {module: nn.Identity() for module in fused}
        swaps[part(name)] = Int8Layer(
            part(name),
            type(part(block.activation)) if block.activation else None,
            takes,
            recipe[block.feeds][1] if block.feeds and block.feeds in recipe else None,
            # Bare layers end heads, whose `view` may need the channels first in memory.
            planar=not fused and block.feeds not in recipe,
        )
    for parent in list(holder.modules()):
        for name, child in list(parent._modules.items()):
            if child in swaps:
                setattr(parent, name, swaps[child])
    return holder[0].eval()


def to_file(model: nn.Module, recipe: Recipe, int8: nn.Module) -> bytes:
    layers = {name: (tuple(block), tuple(takes)) for name, (block, takes) in recipe.items()}
    kinds = _kinds(model)
    content = {"format": FORMAT, "version": VERSION, "kinds": kinds, "layers": layers}
    return saved(content | {"state": int8.state_dict()})


def rebuild(model: nn.Module, file: bytes, name: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of the quantized tensors in version 1.
            content = torch.load(io.BytesIO(file), weights_only=True)
        ours, version = content["format"] == FORMAT, int(content["version"])
    except Exception:
        ours = False
    if not ours:
        raise InvalidInput(f"{name}: this is no whole file of boresight.quantize for PyTorch")
    if version > VERSION:
        raise InvalidInput(f"{name}: its version is {version}; upgrade Boresight to read it")
    model = family_of(model).network
    if version == 1:
        from boresight._quantize.torch_file_v1 import rebuild_v1
    try:
        if changed := _kinds(model, version).items() ^ content["kinds"].items():
            raise ValueError(f"they differ at {min(changed)[0]}")
        if version == 1:
            return rebuild_v1(model, content)
        recipe = {n: (Block(*block), Scale(*s)) for n, (block, s) in content["layers"].items()}
        int8 = with_int8_layers(model, recipe)
        int8.load_state_dict(content["state"])
    except Exception as error:
        raise InvalidInput(
            f"{name}: this {type(model).__name__} is not built like the model that was quantized. "
            f"If modules were replaced then, replace them first. ({error})"
        ) from error
    return int8
