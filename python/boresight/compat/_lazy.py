"""Attributes that are worked out when first read, and the means to tell that nobody has looked."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any


class OnDemand:
    """Stands in for an instance's attribute until it has one, which `_supply(name)` must set."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        instance._supply(self.name)
        try:
            return vars(instance)[self.name]
        except KeyError:
            raise AttributeError(self.name) from None


class Index(defaultdict[Any, list[Any]]):
    """What an UnfilledIndex turns into."""


class UnfilledIndex(Index):
    """A default dict that can be passed around, but has its owner fill it before any use."""

    def __init__(self, owner: Any = None) -> None:
        # Never empty: C code, such as json's, skips the methods of a dict that is.
        super().__init__(list, {None: []})
        self.owner = owner

    def __reduce_ex__(self, protocol: Any) -> Any:
        return UnfilledIndex, (), vars(self)

    def fill(self, entries: dict[Any, list[Any]]) -> Index:
        dict.clear(self)
        dict.update(self, entries)
        del self.owner
        self.__class__ = Index  # type: ignore[assignment]
        return self


def _filling_first(name: str) -> Callable[..., Any]:
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        for index in (self, *arguments):
            if owner := isinstance(index, UnfilledIndex) and vars(index).get("owner"):
                owner._load()
        return getattr(Index, name)(self, *arguments, **keywords)

    return method


for _name in (
    *("clear", "copy", "get", "items", "keys", "pop", "popitem", "setdefault", "update", "values"),
    *("__contains__", "__copy__", "__delitem__", "__eq__", "__getitem__", "__ior__", "__iter__"),
    *("__len__", "__ne__", "__or__", "__repr__", "__reversed__", "__ror__", "__setitem__"),
):
    setattr(UnfilledIndex, _name, _filling_first(_name))


def untouched(instance: object, originals: dict[str, Any], names: Iterable[str]) -> bool:
    """Whether no subclass, patch or assignment has replaced any of these methods."""
    own, kind = getattr(instance, "__dict__", ()), type(instance)

    def original(name: str) -> bool:
        # functools.wraps copies `_same_as` to a further wrapper, but not `__wrapped__`.
        method = getattr(kind, name, None)
        wrapped = getattr(method, "__wrapped__", None)
        return originals[name] is (wrapped if getattr(method, "_same_as", 0) is wrapped else method)

    return all(name not in own and original(name) for name in names)
