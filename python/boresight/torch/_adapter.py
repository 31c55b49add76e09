"""What the adapters of PyTorch's trainers share."""

from collections.abc import Mapping, Sequence
from typing import Any

from boresight._adapter import Adapter, is_number
from boresight._batch_contents import count_samples
from boresight._run import Run
from boresight._saved.checkpoint import StrPath
from boresight.torch._distributed import World
from boresight.torch._modules import copy_from_first_rank
from boresight.torch._update import LateValues, learning_rates


class TorchAdapter(Adapter):
    def connect(self) -> Any:
        return World()

    def begin(self, folder: StrPath, state: str = "", **more: Any) -> Run:
        run = super().begin(folder, state, **more)
        self._late = LateValues(run)
        return run

    def step(self, values: Mapping[str, Any], samples: int = 1) -> bool:
        numbers = {name: one for name, one in values.items() if is_number(one)}
        return self.run is not None and super().step(self._late.hold(numbers, samples), samples)

    def _step_on(self, outputs: Any, batch: Any, optimizers: Sequence[Any]) -> bool:
        named = outputs if isinstance(outputs, Mapping) else {"loss": outputs}
        return self.step({**named, **learning_rates(optimizers)}, count_samples(batch) or 1)

    def _begin_evaluation_of(self, model: Any, samples: int, mode: str) -> None:
        if self._evaluators is not None:
            copy_from_first_rank(model)
        self.begin_evaluation(samples, mode)
