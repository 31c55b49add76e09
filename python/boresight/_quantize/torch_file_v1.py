"""Opens files of version 1, which hold modules of torch.ao.quantization's FX graph mode."""

import platform
import warnings
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import nn
from torch.ao import quantization
from torch.ao.quantization.fx.custom_config import PrepareCustomConfig
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

from boresight._quantize.torch_blocks import LAYER_TYPES

WEIGHT_RANGE = {} if platform.machine() == "aarch64" else {"quant_min": -64, "quant_max": 63}


def _in_float(join: str, *arguments: Any, **options: Any) -> Any:
    """Hides a join from the converter, which would force all its inputs onto the first's scale."""
    return getattr(torch, join)(*arguments, **options)


def _converted(
    root: nn.Module, name: str, opaque: list[str], layers: list[str], int8: Collection[str]
) -> Any:
    """One traceable part of the model. `opaque` are its submodules that were not traced."""

    def inner(full_name: str) -> str:
        return full_name[len(name) + 1 :] or "0"  # A single layer is traced in a sequence.

    def mapping(chosen: Collection[str]) -> Any:
        weights = quantization.PerChannelMinMaxObserver.with_args(
            dtype=torch.qint8, qscheme=torch.per_channel_symmetric, **WEIGHT_RANGE
        )
        config = quantization.QConfig(activation=quantization.MinMaxObserver, weight=weights)
        configs = quantization.QConfigMapping()
        for layer in layers:
            configs.set_module_name(inner(layer), config if layer in chosen else None)
        return configs

    custom = PrepareCustomConfig().set_non_traceable_module_names(list(map(inner, opaque)))
    traced = nn.Sequential(root) if isinstance(root, LAYER_TYPES) else root
    observed = prepare_fx(traced, mapping(layers), example_inputs=(), prepare_custom_config=custom)
    for node in observed.graph.nodes:
        if node.target in (torch.cat, torch.stack):
            node.args, node.target = (node.target.__name__, *node.args), _in_float
    observed.recompile()
    return convert_fx(observed, qconfig_mapping=mapping(int8))


def rebuild_v1(model: nn.Module, content: Mapping[str, Any]) -> Any:
    holder = nn.Sequential(deepcopy(model)).float().cpu().eval()
    # PyTorch warns at every step that these interfaces are old, which our users cannot help.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        for name, opaque, layers in content["islands"]:
            part = _converted(holder.get_submodule(name), name, opaque, layers, content["int8"])
            holder.set_submodule(name, part)
        holder.load_state_dict(content["state"])
    return holder[0]
