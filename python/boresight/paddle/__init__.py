"""Training with PaddlePaddle, in a loop of your own. It needs no PyTorch."""

from boresight._predictions import merge_ranks
from boresight._saved.weights import LoadReport
from boresight.paddle._batches import Batches
from boresight.paddle._distributed import World, init_distributed
from boresight.paddle._ema import Ema
from boresight.paddle._state import restore_state, save_state
from boresight.paddle._weights import export, load, load_weights

__all__ = [
    "Batches",
    "Ema",
    "LoadReport",
    "World",
    "export",
    "init_distributed",
    "load",
    "load_weights",
    "merge_ranks",
    "restore_state",
    "save_state",
]
