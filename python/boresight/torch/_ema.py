"""An exponential moving average of a model's weights."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from boresight._ema import BaseEma
from boresight._errors import InvalidInput
from boresight.torch._modules import plain_state, unwrap
from boresight.torch._sharded import fsdp_modules, is_spread, placed_like, reshard, whole
from boresight.torch._weights import load_whole


def _tensors(model: Any) -> list[Any]:
    """Tied weights come once."""
    return [*model.parameters(), *model.buffers()]


def _is_coarse(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() and tensor.element_size() < 4)


class Ema(BaseEma):
    """`module` is the averaged copy of `model`.

    After n updates the decay is `decay * (1 - exp(-n / warmup))`, or with no `warmup`, `decay`.
    Weights of 16 bits are averaged and saved in float32, and `module` has them rounded.
    """

    def __init__(self, model: Any, decay: float = 0.9998, warmup: float = 2000) -> None:
        super().__init__(model, decay, warmup)
        self._source = unwrap(model)
        if fsdp_modules(self._source):
            raise InvalidInput("a sharded model cannot be copied; make the Ema before fully_shard")
        self.module = copy.deepcopy(self._source).eval().requires_grad_(False)
        self._fine: dict[int, Any] = {}  # The float32 averages, by their place in _tensors.

    def update(self, model: Any = None) -> None:
        """Move towards `model`: by default, the one that this was made from."""
        decay = self._next_decay()
        for place, (mine, theirs) in enumerate(self._pairs(model)):
            theirs = placed_like(theirs if is_spread(mine) else whole(theirs), mine)
            if not mine.is_floating_point() or decay == 0:
                self._fine.pop(place, None)
                mine.copy_(theirs)
                continue
            # Not lerp, which turns the infinities of a mask into NaN.
            average = self._average(place, mine).mul_(decay).add_(theirs, alpha=1 - decay)
            if average is not mine:
                mine.copy_(average)

    def _average(self, place: int, mine: Any) -> Any:
        if not _is_coarse(mine):
            return mine
        fine = self._fine[place].to(mine.device) if place in self._fine else mine.float()
        # Where `module` has been changed from outside, its value holds.
        self._fine[place] = torch.where(fine.to(mine.dtype) == mine, fine, mine.float())
        return self._fine[place]

    def _pairs(self, model: Any) -> Iterator[tuple[Any, Any]]:
        reshard(self.module)
        source = self._source if model is None else unwrap(model)
        return zip(_tensors(self.module), (one.detach() for one in _tensors(source)), strict=True)

    @contextlib.contextmanager
    def applied(self, model: Any) -> Iterator[Any]:
        """`model` with the averaged weights. Its own return afterwards, whatever happens."""
        pairs = list(self._pairs(model))
        raw = [theirs.clone() for _, theirs in pairs]
        try:
            for mine, theirs in pairs:
                theirs.copy_(placed_like(mine, theirs))
            yield model
        finally:
            reshard(model)
            for (_, theirs), saved in zip(pairs, raw, strict=True):
                theirs.copy_(saved)

    def _coarse(self) -> Iterator[tuple[str, int, Any]]:
        """The key, the place and the tensor of each weight that has a float32 average."""
        reshard(self.module)
        places = {id(one): n for n, one in enumerate(_tensors(self.module)) if _is_coarse(one)}
        named = plain_state(self.module, keep_vars=True) if places else {}
        return ((key, places[id(one)], one) for key, one in named.items() if id(one) in places)

    def state_dict(self) -> dict[str, Any]:
        """Flat, so that the saved part loads as plain weights too."""
        fine = {key: self._average(place, mine) for key, place, mine in self._coarse()}
        return plain_state(self.module) | fine | {"_updates": self.updates}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        weights = dict(state)
        updates = weights.pop("_updates")
        load_whole(self.module, weights, "the EMA's state")
        self.updates = updates
        self._fine = {
            place: placed_like(weights[key].to(torch.float32, copy=True), mine)
            for key, place, mine in self._coarse()
            if key in weights
        }
