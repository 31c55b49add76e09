"""Errors that code written for torchmetrics still recognises."""

from collections.abc import Callable
from typing import NoReturn

from boresight._errors import InvalidInput


def refuse(problem: str, their_check: Callable[[], object]) -> NoReturn:
    """Raise `problem`, followed by the text of the ValueError that `their_check` raises, if any."""
    try:
        their_check()
    except ValueError as error:
        problem += f". In torchmetrics' words: {str(error)[:200]}"
    except Exception:  # It may trip over the same input, or lack its backend.
        pass
    raise InvalidInput(problem) from None
