"""An exponential moving average of a model's weights."""

import contextlib
import copy
import math
from collections.abc import Iterator, Mapping
from typing import Any

from boresight._errors import InvalidInput
from boresight.torch._modules import plain_state, unwrap
from boresight.torch._weights import load_whole


class Ema:
    """`module` is the averaged copy of `model`; it serves as a mean teacher too.

    After n updates the decay is `decay * (1 - exp(-n / warmup))`, or with no `warmup`, `decay`.
    """

    def __init__(self, model: Any, decay: float = 0.9998, warmup: float = 2000) -> None:
        if not (0 <= decay <= 1 and warmup >= 0):
            raise InvalidInput(f"decay is {decay} and warmup {warmup}; give 0 to 1, and 0 up")
        self.module = copy.deepcopy(unwrap(model)).eval().requires_grad_(False)
        self.decay, self.warmup, self.updates = decay, warmup, 0

    def update(self, model: Any) -> None:
        self.updates += 1
        decay = self.decay * (1 - math.exp(-self.updates / self.warmup) if self.warmup else 1)
        for mine, theirs in self._pairs(model):
            if mine.is_floating_point():
                # Not lerp, which turns the infinities of a mask into NaN.
                mine.mul_(decay).add_(theirs, alpha=1 - decay)
            else:
                mine.copy_(theirs)

    def _pairs(self, model: Any) -> Iterator[tuple[Any, Any]]:
        """Tied weights come once."""
        source = unwrap(model)
        mine = [*self.module.parameters(), *self.module.buffers()]
        theirs = [*source.parameters(), *source.buffers()]
        return zip(mine, (tensor.detach() for tensor in theirs), strict=True)

    @contextlib.contextmanager
    def applied(self, model: Any) -> Iterator[Any]:
        """`model` with the averaged weights. Its own return afterwards, whatever happens."""
        pairs = list(self._pairs(model))
        raw = [theirs.clone() for _, theirs in pairs]
        try:
            for mine, theirs in pairs:
                theirs.copy_(mine)
            yield model
        finally:
            for (_, theirs), saved in zip(pairs, raw, strict=True):
                theirs.copy_(saved)

    def state_dict(self) -> dict[str, Any]:
        """Flat, so that the saved part loads as plain weights too."""
        return plain_state(self.module) | {"_updates": self.updates}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        weights = dict(state)
        updates = weights.pop("_updates")
        load_whole(self.module, weights, "the EMA's state")
        self.updates = updates
