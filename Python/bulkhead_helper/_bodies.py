"""Converts between bodies and Python values. A record is a dict, and a stream is an iterator."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from enum import Enum

from ._shared import SharedBuffer, SharedFile, map_buffer, reserve, seal_buffer
from .wire_pb2 import Body, Record, Value

SCALARS: frozenset[str] = frozenset({"boolean", "integer", "unsigned_integer", "float64", "float32", "data"})


def encode_integer(value: int, into: Value) -> None:
    if -(2**63) <= value < 2**63:
        into.integer = value
    elif 0 <= value < 2**64:
        into.unsigned_integer = value
    elif value < 2**127:
        into.integer128 = value.to_bytes(16, "little", signed=True)
    else:
        into.unsigned_integer128 = value.to_bytes(16, "little")


@functools.cache
def field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


class Decoded:
    def __init__(self, data: bytes, files: list[SharedFile]) -> None:
        body = Body.FromString(data)
        self.names = [name.decode() for name in body.names]
        self.unused = dict(enumerate(files))
        self.values = [self.decode(value) for value in body.values]
        if self.unused:
            raise ValueError("nothing refers to one of the descriptors")

    def decode(self, value: Value) -> object:
        kind = value.WhichOneof("kind")
        if kind is None or kind == "wrapped_nil":
            return None
        content = getattr(value, kind)
        if kind in SCALARS:
            return content
        match kind:
            case "integer128" | "unsigned_integer128":
                return int.from_bytes(content, "little", signed=kind == "integer128")
            case "text":
                return content.decode()
            case "integers" | "float64s" | "float32s":
                return list(content.values)
            case "list":
                return [self.decode(item) for item in content.values]
            case "record":
                return {self.names[k]: self.decode(v) for k, v in zip(content.keys, content.values, strict=True)}
            case "file" | "buffer":
                if content not in self.unused:
                    raise ValueError(f"descriptor {content} is missing, or is used twice")
                file = self.unused.pop(content)
                return file if kind == "file" else map_buffer(file)
        raise ValueError(f"this helper takes no {kind} arguments")


class Encoded:
    def __init__(self, value: object) -> None:
        self.names: dict[str, int] = {}
        self.files: list[SharedFile] = []
        self.streams: list[Iterator[object]] = []
        self.reservations: list[object] = []
        body = Body()
        self.encode(value, body.values.add())
        body.names.extend(name.encode() for name in self.names)
        self.data = body.SerializeToString()

    def encode(self, value: object, into: Value) -> None:
        """It fills a message in place, since protobuf copies one that is made apart, at each level of nesting."""
        # Asking about Enum is slow, so the plain types come first.
        if type(value) not in (str, int, float, bool) and isinstance(value, Enum):
            return self.encode(value.value, into)
        match value:
            case str():
                into.text = value.encode()
            case bool():
                into.boolean = value
            case int():
                encode_integer(value, into)
            case float():
                into.float64 = value
            case None:
                pass
            case bytes() | bytearray() | memoryview():
                into.data = bytes(value)
            case list() | tuple() | set() | frozenset():
                into.list.SetInParent()
                add = into.list.values.add
                for item in value:
                    self.encode(item, add())
            case dict():
                names = [key.value if isinstance(key, Enum) else key for key in value]
                if not all(type(name) in (str, int) for name in names):
                    raise TypeError("cannot send a dict whose keys are neither str nor int")
                self.encode_record(map(str, names), value.values(), into.record)
            case SharedFile():
                self.files.append(value)
                into.file = len(self.files) - 1
            case SharedBuffer():
                self.reservations.append(reserve(value))
                self.files.append(seal_buffer(value))
                into.buffer = len(self.files) - 1
            case Iterator():
                self.streams.append(value)
                into.stream = len(self.streams) - 1
            case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
                kind: type = type(value)
                fields = field_names(kind)
                self.encode_record(fields, [getattr(value, name) for name in fields], into.record)
            case _:
                raise TypeError(f"cannot send a {type(value).__name__}")

    def encode_record(self, names: Iterable[str], values: Iterable[object], into: Record) -> None:
        into.SetInParent()
        into.keys.extend([self.names.setdefault(name, len(self.names)) for name in names])
        add = into.values.add
        for value in values:
            self.encode(value, add())
