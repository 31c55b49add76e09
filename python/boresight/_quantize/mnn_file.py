"""Puts chosen layers of a quantized MNN file back in float.

MNN's quantizer calibrates afresh at each call, which takes far too long for a search, and its EMA
method cannot skip layers. So it runs once, and its output is edited. The file is a FlatBuffer:
a table finds its fields through a list of offsets, its vtable, and points only forwards.
"""

import struct
from collections.abc import Collection, Mapping

from boresight._quantize.topology import Operator, int8_operators

# Field numbers from MNN's schema.
NET_CODE, NET_TENSOR_NOTES, NET_OPS, NET_TENSOR_NAMES = 0, 1, 3, 7
OP_INPUTS, OP_PARAMETER_TYPE, OP_PARAMETER, OP_NAME, OP_OUTPUTS = 0, 1, 2, 3, 4
CONV_COMMON, CONV_WEIGHTS, CONV_BIAS, CONV_INT8_WEIGHTS = 0, 1, 2, 3
NOTE_TENSOR, NOTE_SCALE = 1, 4
UNARY_TABLE = 2
CONVOLUTION, INPUT, UNARY = 9, 21, 70


class MnnFile:
    def __init__(self, content: bytes) -> None:
        self.data = bytearray(content)
        self._net = self._follow(0)
        self._ops = self._tables(self._net, NET_OPS)

    def input_name(self) -> str:
        op = next(op for op in self._ops if self._parameter_type(op) == INPUT)
        return self._text(self._tables(self._net, NET_TENSOR_NAMES)[self._outputs(op)[0]])

    def with_code(self, code: bytes) -> bytes:
        """The file with this "business code", which holds a model's metadata.

        The old root may have no room for it, so a new one goes in front and shares its fields.
        """
        root, slot, added = 4, 8, 16
        vtable = self._net - self._read("<i", self._net)
        count = self._read("<H", vtable) // 2 - 2
        fields = [at and at + added for at in (self._field(self._net, n) for n in range(count))]
        fields[NET_CODE] = slot
        copy = MnnFile(bytes(self.data))
        copy.data[:0] = struct.pack("<Ii8x", root, root - vtable - added)
        copy._set_fields(root, fields)
        copy._point(slot, copy._append(struct.pack("<I", len(code)) + code + b"\0"))
        return bytes(copy.data)

    def float_weights(self) -> dict[str, bytes]:
        """By the name of each convolution that has them."""
        return {name: weights for name, weights in self._vectors(CONV_WEIGHTS).items() if weights}

    def names_for(self, original: "MnnFile") -> dict[str, str]:
        """Our name for each of its convolutions. EMA renames some, which their biases give away."""
        ours, theirs = self._vectors(CONV_BIAS), original._vectors(CONV_BIAS)
        names = {name: name for name in ours if name in theirs}
        for name, bias in theirs.items():
            free = (new for new in ours if ours[new] == bias and new not in names.values())
            if name not in names and (new := next(free, None)) is not None:
                names[name] = new
        return names

    def int8_layers(self) -> set[str]:
        convolutions = self._convolutions().items()
        return {name for name, conv in convolutions if self._field(conv, CONV_INT8_WEIGHTS)}

    def restore(self, weights: Mapping[str, bytes]) -> None:
        """Give these layers their float weights, and unquantize the tensors that only they need."""
        convolutions = self._convolutions()
        for name, values in weights.items():
            conv = convolutions[name]
            slot = self._field(conv, CONV_INT8_WEIGHTS)  # It will point to the float weights.
            fields = [self._field(conv, CONV_COMMON), slot, self._field(conv, CONV_BIAS)]
            self._set_fields(conv, fields)
            self._point(slot, self._append(struct.pack("<I", len(values) // 4) + values))

        int8 = self.int8_layers()
        layers = {name: name in int8 for name in convolutions}
        operators = [
            Operator(self._ints(op, OP_INPUTS), self._outputs(op), layers.get(self._name(op)))
            for op in self._ops
        ]
        kept = {self._ops[index]: operators[index] for index in int8_operators(operators)}
        self._keep_scales({tensor for op in kept.values() for tensor in (*op.inputs, *op.outputs)})
        for op in self._ops:  # An activation that has a lookup table uses it, even on floats.
            if op not in kept and self._parameter_type(op) == UNARY:
                self._drop_fields(self._follow(self._field(op, OP_PARAMETER)), UNARY_TABLE)

    def _keep_scales(self, tensors: Collection[object]) -> None:
        for note in self._tables(self._net, NET_TENSOR_NOTES):
            index = self._field(note, NOTE_TENSOR)
            if (self._read("<i", index) if index else 0) not in tensors:
                self._drop_fields(note, NOTE_SCALE)

    def _vectors(self, number: int) -> dict[str, bytes]:
        places = {name: self._items(conv, number) for name, conv in self._convolutions().items()}
        return {name: bytes(self.data[at.start : at.stop]) for name, at in places.items()}

    def _convolutions(self) -> dict[str, int]:
        return {
            self._name(op): self._follow(self._field(op, OP_PARAMETER))
            for op in self._ops
            if self._parameter_type(op) == CONVOLUTION
        }

    def _parameter_type(self, op: int) -> int:
        field = self._field(op, OP_PARAMETER_TYPE)
        return field and self.data[field]

    def _name(self, op: int) -> str:
        field = self._field(op, OP_NAME)
        return self._text(self._follow(field)) if field else ""

    def _outputs(self, op: int) -> list[int]:
        return self._ints(op, OP_OUTPUTS)

    def _read(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.data, at)[0])

    def _follow(self, at: int) -> int:
        return at + self._read("<I", at)

    def _point(self, at: int, target: int) -> None:
        struct.pack_into("<I", self.data, at, target - at)

    def _text(self, at: int) -> str:
        return self.data[at + 4 : at + 4 + self._read("<I", at)].decode(errors="backslashreplace")

    def _field(self, table: int, number: int) -> int:
        """Where a field is, or 0 if it is absent."""
        vtable, entry = table - self._read("<i", table), 4 + 2 * number
        offset = self._read("<H", vtable + entry) if entry < self._read("<H", vtable) else 0
        return offset and table + offset

    def _items(self, table: int, number: int) -> range:
        """Where the four-byte items of a vector are."""
        if not (field := self._field(table, number)):
            return range(0)
        vector = self._follow(field)
        return range(vector + 4, vector + 4 + 4 * self._read("<I", vector), 4)

    def _ints(self, table: int, number: int) -> list[int]:
        return [self._read("<i", at) for at in self._items(table, number)]

    def _tables(self, table: int, number: int) -> list[int]:
        return [self._follow(at) for at in self._items(table, number)]

    def _append(self, content: bytes) -> int:
        self.data += bytes(-len(self.data) % 4)
        self.data += content
        return len(self.data) - len(content)

    def _drop_fields(self, table: int, first: int) -> None:
        if self._field(table, first):
            self._set_fields(table, [self._field(table, number) for number in range(first)])

    def _set_fields(self, table: int, fields: list[int]) -> None:
        """Tables share their vtables, so this one gets a new one."""
        size = self._read("<H", table - self._read("<i", table) + 2)
        size = max(size, max(fields, default=0) - table + 4)
        entries = [4 + 2 * len(fields), size, *(field and field - table for field in fields)]
        vtable = self._append(struct.pack(f"<{len(entries)}H", *entries))
        struct.pack_into("<i", self.data, table, table - vtable)
