"""What PyTorch's and Paddle's Ema share: the decay of each update."""

import math
from typing import Any, Self

from boresight._core import mean_teacher_decay
from boresight._errors import InvalidInput


class BaseEma:
    def __init__(self, model: Any, decay: float, warmup: float) -> None:
        if not (0 <= decay <= 1 and warmup >= 0):
            raise InvalidInput(f"decay is {decay} and warmup {warmup}; give 0 to 1, and 0 up")
        self.decay, self.warmup, self.updates = decay, warmup, 0
        self._is_mean_teacher = False

    @classmethod
    def mean_teacher(cls, model: Any, decay: float = 0.99) -> Self:
        """An Ema whose decay after t earlier updates is `min(1 - 1 / (t + 1), decay)`."""
        teacher = cls(model, decay, warmup=0)
        teacher._is_mean_teacher = True
        return teacher

    def _next_decay(self) -> float:
        """Counts an update, and returns its decay."""
        self.updates += 1
        if self._is_mean_teacher:
            return mean_teacher_decay(self.updates - 1, self.decay)
        return self.decay * (1 - math.exp(-self.updates / self.warmup) if self.warmup else 1)
