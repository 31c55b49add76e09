"""Each rank's own untrained tensors, such as BatchNorm's, which DataParallel never makes equal."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import paddle

from boresight.paddle._ema import Ema
from boresight.paddle._weights import unwrap


def _untrained(parts: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, part in parts.items():
        layer = part._source if isinstance(part, Ema) else unwrap(part)
        if isinstance(layer, paddle.nn.Layer):
            state = unwrap(part).state_dict()
            keys = (key for key, one in layer.state_dict().items() if one.stop_gradient)
            found |= {f"{name}/{key}": state[key] for key in keys}
    return found


def own_statistics(parts: Mapping[str, Any], communicator: Any) -> dict[str, str]:
    """Those that differ from rank 0's, as JSON can hold them. All ranks must call it."""
    if communicator.size == 1:
        return {}
    data = {key: one.numpy().tobytes() for key, one in _untrained(parts).items()}
    digests = {key: hashlib.sha256(one).hexdigest() for key, one in data.items()}
    first = json.loads(communicator.all_gather(json.dumps(digests).encode())[0])
    return {k: base64.b64encode(one).decode() for k, one in data.items() if digests[k] != first[k]}


def set_own_statistics(parts: Mapping[str, Any], saved: Mapping[str, str]) -> None:
    for key, tensor in _untrained(parts).items() if saved else ():
        if key in saved:
            values = np.frombuffer(base64.b64decode(saved[key]), tensor.numpy().dtype)
            tensor.set_value(values.reshape(tensor.shape))
    for part in parts.values():
        if saved and isinstance(part, Ema):
            part.set_state_dict(part.state_dict())  # Rounds the float32 averages into its module.
