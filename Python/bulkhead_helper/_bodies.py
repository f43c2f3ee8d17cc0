"""Converts between bodies and Python values. A record is a dict, and a stream is an iterator."""

import dataclasses
from collections.abc import Iterator
from enum import Enum

from ._shared import SharedBuffer, SharedFile, map_buffer, reserve, seal_buffer
from .wire_pb2 import Body, List, Record, Value


def encode_integer(value: int) -> Value:
    if -(2**63) <= value < 2**63:
        return Value(integer=value)
    if 0 <= value < 2**64:
        return Value(unsigned_integer=value)
    if value < 2**127:
        return Value(integer128=value.to_bytes(16, "little", signed=True))
    return Value(unsigned_integer128=value.to_bytes(16, "little"))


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
        match kind:
            case "boolean" | "integer" | "unsigned_integer" | "float64" | "float32" | "data":
                return content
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
        self.names: dict[bytes, int] = {}
        self.files: list[SharedFile] = []
        self.streams: list[Iterator[object]] = []
        self.reservations: list[object] = []
        encoded = self.encode(value)
        self.data = Body(names=list(self.names), values=[encoded]).SerializeToString()

    def encode(self, value: object) -> Value:
        match value:
            case None:
                return Value()
            case Enum():
                return self.encode(value.value)
            case bool():
                return Value(boolean=value)
            case int():
                return encode_integer(value)
            case float():
                return Value(float64=value)
            case str():
                return Value(text=value.encode())
            case bytes() | bytearray() | memoryview():
                return Value(data=bytes(value))
            case list() | tuple() | set() | frozenset():
                return Value(list=List(values=[self.encode(item) for item in value]))
            case dict():
                names = [key.value if isinstance(key, Enum) else key for key in value]
                if not all(type(name) in (str, int) for name in names):
                    raise TypeError("cannot send a dict whose keys are neither str nor int")
                keys = [self.names.setdefault(str(name).encode(), len(self.names)) for name in names]
                return Value(record=Record(keys=keys, values=[self.encode(item) for item in value.values()]))
            case SharedFile():
                self.files.append(value)
                return Value(file=len(self.files) - 1)
            case SharedBuffer():
                self.reservations.append(reserve(value))
                self.files.append(seal_buffer(value))
                return Value(buffer=len(self.files) - 1)
            case Iterator():
                self.streams.append(value)
                return Value(stream=len(self.streams) - 1)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self.encode({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
        raise TypeError(f"cannot send a {type(value).__name__}")
