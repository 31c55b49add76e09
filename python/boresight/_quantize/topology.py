"""Which of a network's operators run in int8, given which of its layers do."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple


class Operator(NamedTuple):
    inputs: Collection[object]
    outputs: Collection[object]
    int8: bool | None  # None for one that is no layer.


def int8_operators(operators: Sequence[Operator], inputs: Iterable[object] = ()) -> list[int]:
    """The indices of the int8 layers, and of what lies between two of them or after `inputs`.

    So whatever follows the last layers stays in float. That is where boxes and scores are joined
    into one tensor, whose single scale would round every score to zero.
    """
    fed = set(inputs)
    for operator in operators:
        if operator.int8 or (operator.int8 is None and not fed.isdisjoint(operator.inputs)):
            fed.update(operator.outputs)
    wanted: set[object] = set()
    indices = []
    for index, operator in reversed(list(enumerate(operators))):
        between = any(tensor in fed and tensor in wanted for tensor in operator.outputs)
        if operator.int8 or (operator.int8 is None and between):
            wanted.update(operator.inputs)
            indices.append(index)
    return indices
