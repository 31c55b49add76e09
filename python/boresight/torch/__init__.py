"""Training with PyTorch: `fit`, and each of its parts for loops of your own."""

from boresight._predictions import merge_ranks
from boresight._saved.weights import LoadReport
from boresight.torch._batches import Batches
from boresight.torch._carry_on import CarriedOn, carry_on
from boresight.torch._distributed import RankFailure, World, init_distributed
from boresight.torch._ema import Ema
from boresight.torch._evaluation import Evaluation
from boresight.torch._fit import empty_cuda_cache, fit
from boresight.torch._modules import data_parallel, unwrap
from boresight.torch._scheduler import Scheduler
from boresight.torch._state import restore_state, save_state
from boresight.torch._weights import export, load_weights

__all__ = [
    "Batches",
    "CarriedOn",
    "Ema",
    "Evaluation",
    "LoadReport",
    "RankFailure",
    "Scheduler",
    "World",
    "carry_on",
    "data_parallel",
    "empty_cuda_cache",
    "export",
    "fit",
    "init_distributed",
    "load_weights",
    "merge_ranks",
    "restore_state",
    "save_state",
    "unwrap",
]
