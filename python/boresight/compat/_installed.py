"""Passing on to an installed faster-coco-eval whatever the drop-in does not replace."""

from importlib import import_module
from types import ModuleType
from typing import Any

# A module that install() replaced is imported from its own file under this prefix.
PREFIX = "_installed_"


def original_of(module: ModuleType) -> ModuleType | None:
    """The installed module behind one that install() may have replaced."""
    if "_original" not in vars(module):
        return module
    return import_module(module._original) if module._original else None


def installed_class(module: str, name: str) -> Any:
    """A class of `faster_coco_eval.core.<module>`, or None without that package."""
    try:
        return getattr(original_of(import_module(f"faster_coco_eval.core.{module}")), name, None)
    except ModuleNotFoundError:
        return None


def installed_member(module: str, owner: str, name: str) -> Any:
    """A public member of such a class, unbound. Raises AttributeError if there is none."""
    bases = () if name.startswith("_") else getattr(installed_class(module, owner), "__mro__", ())
    for base in bases:
        if name in vars(base):
            return vars(base)[name]
    raise AttributeError(
        f"{owner} has no {name!r}, in Boresight or in an installed faster-coco-eval", name=name
    )
