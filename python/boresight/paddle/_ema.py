"""An exponential moving average of a layer's weights."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import paddle

from boresight._ema import BaseEma
from boresight.paddle._weights import load_into, unwrap


class Ema(BaseEma):
    """`module` is the averaged copy of `model`.

    After n updates the decay is `decay * (1 - exp(-n / warmup))`, or with no `warmup`, `decay`.
    Weights of 16 bits are averaged and saved in float32, and `module` has them rounded.
    """

    def __init__(self, model: Any, decay: float = 0.9998, warmup: float = 2000) -> None:
        super().__init__(model, decay, warmup)
        self._source = unwrap(model)
        self.module = copy.deepcopy(self._source)
        self.module.eval()
        for parameter in self.module.parameters():
            parameter.stop_gradient = True
        self._fine = {  # The float32 averages, by the id of the tensor in `module`.
            id(mine): mine.astype("float32")
            for mine in self.module.state_dict().values()
            if mine.dtype in (paddle.float16, paddle.bfloat16)
        }

    def _pairs(self, model: Any) -> list[tuple[Any, Any]]:
        """Tied weights come once."""
        theirs = (self._source if model is None else unwrap(model)).state_dict()
        pairs = {id(mine): (mine, theirs[key]) for key, mine in self.module.state_dict().items()}
        return list(pairs.values())

    def update(self, model: Any = None) -> None:
        """Move towards `model`: by default, the one that this was made from."""
        decay = self._next_decay()
        with paddle.no_grad(), paddle.amp.auto_cast(enable=False):
            for mine, theirs in self._pairs(model):
                average = self._fine.get(id(mine), mine)
                target = theirs.astype(average.dtype)
                if mine.is_floating_point() and decay:
                    target = average * decay + target * (1 - decay)
                paddle.assign(target, average)
                if average is not mine:
                    paddle.assign(average.astype(mine.dtype), mine)

    @contextlib.contextmanager
    def applied(self, model: Any) -> Iterator[Any]:
        """`model` with the averaged weights. Its own return afterwards, whatever happens."""
        pairs = self._pairs(model)
        raw = [theirs.detach().clone() for _, theirs in pairs]
        try:
            with paddle.no_grad():
                for mine, theirs in pairs:
                    paddle.assign(mine.astype(theirs.dtype), theirs)
            yield model
        finally:
            with paddle.no_grad():
                for (_, theirs), saved in zip(pairs, raw, strict=True):
                    paddle.assign(saved, theirs)

    def state_dict(self) -> dict[str, Any]:
        """Flat, so that the saved part loads as plain weights too."""
        weights = self.module.state_dict().items()
        return {key: self._fine.get(id(one), one) for key, one in weights} | {
            "_updates": self.updates
        }

    def set_state_dict(self, state: Mapping[str, Any]) -> None:
        weights = dict(state)
        updates = weights.pop("_updates")
        load_into(self.module, weights, "the EMA's state", strict=True)
        self.updates = int(updates)
        for key, mine in self.module.state_dict().items():
            if id(mine) in self._fine:
                self._fine[id(mine)].set_value(weights[key].astype("float32").numpy())
