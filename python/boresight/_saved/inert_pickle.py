"""Reads a pickle as a description. Nothing is imported, called or hashed on the file's behalf."""

import pickletools
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Node:
    """What unpickling would have built: the global `name`, called with `arguments` if any."""

    name: str
    arguments: tuple[Any, ...] | None = None
    state: Any = None
    items: list[Any] = field(default_factory=list)
    pairs: list[tuple[Any, Any]] = field(default_factory=list)


# These push their own argument.
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


def _global(module: Any, name: Any) -> Node:
    if not isinstance(module, str) or not isinstance(name, str):
        raise ValueError("a global's name is not text")
    module = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module)
    return Node(f"{module.replace('numpy._core', 'numpy.core')}.{name}")


def _node(value: Any) -> Node:
    if not isinstance(value, Node):
        raise ValueError(f"an object was expected, not a {type(value).__name__}")
    return value


def _call(function: Any, arguments: Any) -> Node:
    if not isinstance(arguments, tuple):
        raise ValueError("a call's arguments are not a tuple")
    return Node(_node(function).name, arguments)


class Reader:
    """Reads pickles from a binary stream, one after another."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.persistent_ids: list[Any] = []
        self.operations = 0

    def read(self) -> Any:
        """The next pickle. A malformed one raises ValueError or LookupError."""
        self._stack: list[Any] = []
        self._outer: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        for opcode, argument, _ in pickletools.genops(self._stream):
            self.operations += 1
            if not self._move(opcode.name, argument) and not self._fill(opcode.name):
                made = self._make(opcode.name, argument)
                self._stack.append(made)
        return self._stack.pop()

    def _marked(self) -> list[Any]:
        items, self._stack = self._stack, self._outer.pop()
        return items

    def _last(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _move(self, code: str, argument: Any) -> bool:
        if code == "MARK":
            self._outer.append(self._stack)
            self._stack = []
        elif code in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self._memo[len(self._memo) if code == "MEMOIZE" else argument] = self._stack[-1]
        elif code == "POP" and self._stack:
            self._stack.pop()
        elif code in ("POP", "POP_MARK"):
            self._marked()
        else:
            return code in ("PROTO", "FRAME", "STOP")
        return True

    def _fill(self, code: str) -> bool:
        if code in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._last(1) if code == "APPEND" else self._marked()
            target = self._stack[-1]
            (target if isinstance(target, list) else _node(target).items).extend(items)
        elif code in ("SETITEM", "SETITEMS"):
            items = self._last(2) if code == "SETITEM" else self._marked()
            _node(self._stack[-1]).pairs.extend(zip(items[::2], items[1::2], strict=True))
        elif code == "BUILD":
            state = self._stack.pop()
            _node(self._stack[-1]).state = state
        else:
            return False
        return True

    def _make(self, code: str, argument: Any) -> Any:
        if code in _LITERALS:
            return argument
        if code in _CONSTANTS:
            return _CONSTANTS[code]
        match code:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "DUP":
                return self._stack[-1]
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._marked() if code == "TUPLE" else self._last(int(code[-1])))
            case "EMPTY_LIST" | "LIST":
                return self._marked() if code == "LIST" else []
            case "EMPTY_DICT" | "DICT":
                items = self._marked() if code == "DICT" else []
                pairs = list(zip(items[::2], items[1::2], strict=True))
                return Node("builtins.dict", (), pairs=pairs)
            case "EMPTY_SET" | "FROZENSET":
                return Node("builtins.set", (), items=self._marked() if code[0] == "F" else [])
            case "GLOBAL":
                return _global(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return _global(*self._last(2))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                return _call(*self._last(3 if code == "NEWOBJ_EX" else 2)[:2])
            case "INST":
                return _call(_global(*argument.split(" ", 1)), tuple(self._marked()))
            case "OBJ":
                function, *arguments = self._marked()
                return _call(function, tuple(arguments))
            case "BINPERSID":
                self.persistent_ids.append(self._stack.pop())
                return Node("persistent id", (self.persistent_ids[-1],))
        raise ValueError(f"the pickle opcode {code} is not supported")
