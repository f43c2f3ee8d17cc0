"""Converts between bodies and Python values. A record is a dict, and a stream is an iterator."""

from collections import Counter, UserString
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from enum import Enum
from itertools import chain, repeat
from mmap import mmap
from typing import Any

from ._annotations import ANY, Annotation, KeyForm, fields_of, is_named_tuple, is_uuid_type
from ._numpy import from_numpy, is_numpy_type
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


def simplified(value: object) -> object:
    """The plain value that stands for one of another type."""
    kind = type(value)
    if is_numpy_type(kind):
        return from_numpy(value)
    if is_uuid_type(kind):
        return str(value).upper()
    if isinstance(value, UserString):
        return value.data
    # Other libraries' arrays, series and tensors have this too.
    if hasattr(kind, "tolist"):
        return kind.tolist(value)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    # Iterating over what has keys, such as a data frame, would lose its values.
    if not isinstance(value, Iterable) or hasattr(value, "keys"):
        raise TypeError(f"cannot send a {name}")
    if not isinstance(value, Sized):
        raise TypeError(f"cannot send a {name} (use list() for an array, or iter() for a stream)")
    return list(value)


def record_names(keys: Iterable[object], annotation: Annotation) -> list[str] | None:
    """The names for these keys, or None if Swift would send them in a list, each before its value."""
    form = annotation.key_form
    if form is KeyForm.PAIRS:
        return None
    names: list[str] = []
    for key in keys:
        if type(key) is not str:
            if isinstance(key, Enum):
                if form is KeyForm.UNKNOWN:
                    return None
                key = key.value
            if is_numpy_type(type(key)):
                key = from_numpy(key)
            if isinstance(key, int) and not isinstance(key, bool):
                key = str(int(key))
        if isinstance(key, str):
            names.append(key)
        elif form is KeyForm.UNKNOWN:
            return None
        else:
            raise TypeError(f"cannot send the key {key!r} where the annotation has {annotation.origin.__name__}")
    if len(set(names)) < len(names):
        raise TypeError(f"cannot send two keys that are both {Counter(names).most_common(1)[0][0]!r}")
    return names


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
    """A value's own type decides its form. The annotation only says which of Swift's two forms a mapping takes."""

    def __init__(self, value: object, annotation: Annotation = ANY) -> None:
        self.names: dict[str, int] = {}
        self.files: list[SharedFile] = []
        self.streams: list[tuple[Iterator[object], Annotation]] = []
        self.reservations: list[object] = []
        # When encoding fails, each container adds its step to this, the innermost first.
        self.steps: list[str] = []
        body = Body()
        try:
            self.encode(value, annotation, body.values.add())
        except TypeError as error:
            raise TypeError(f"{error}, at {''.join(reversed(self.steps))}" if self.steps else error) from None
        body.names.extend(name.encode() for name in self.names)
        self.data = body.SerializeToString()

    def encode(self, value: object, annotation: Annotation, into: Value) -> None:
        """It fills a message in place, since protobuf copies one that is made apart, at each level of nesting."""
        # Asking about Enum is slow, so the plain types come first.
        if type(value) not in (str, int, float, bool) and isinstance(value, Enum):
            return self.encode(value.value, ANY, into)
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
            case bytes() | bytearray() | memoryview() | mmap():
                into.data = bytes(value)
            case list() | tuple():
                self.encode_list(value, annotation.as_iterable, into)
            case SharedFile():
                self.files.append(value)
                into.file = len(self.files) - 1
            case SharedBuffer():
                self.reservations.append(reserve(value))
                self.files.append(seal_buffer(value))
                into.buffer = len(self.files) - 1
            case Iterator():
                self.streams.append((value, annotation.as_iterable.part(0)))
                into.stream = len(self.streams) - 1
            case _ if hasattr(type(value), "__dataclass_fields__"):
                self.encode_fields(value, into.record)
            case Mapping():
                self.encode_mapping(value, annotation.as_mapping, into)
            case _:
                self.encode(simplified(value), annotation, into)

    def encode_list(self, items: Sequence[Any], annotation: Annotation, into: Value) -> None:
        kinds = set(map(type, items))
        if kinds == {float}:
            return into.float64s.values.extend(items)
        if kinds == {int} and min(items) >= -(2**63) and max(items) < 2**63:
            return into.integers.values.extend(items)
        positions = annotation.positions
        if type(items) not in (list, tuple) and is_named_tuple(type(items)):
            positions = [field.annotation for field in fields_of(type(items)).values()]
        types = chain(positions, repeat(ANY)) if positions else repeat(annotation.part(0))
        into.list.SetInParent()
        add = into.list.values.add
        for item, item_type in zip(items, types, strict=False):
            try:
                self.encode(item, item_type, add())
            except TypeError:
                self.steps.append(f"[{len(into.list.values) - 1}]")
                raise

    def encode_fields(self, value: object, into: Record) -> None:
        kind: type = type(value)
        fields = fields_of(kind)
        self.begin_record(fields, into)
        add = into.values.add
        for name, field in fields.items():
            try:
                self.encode(getattr(value, name), field.annotation, add())
            except TypeError:
                self.steps.append(f".{name}")
                raise

    def encode_mapping(self, mapping: Mapping[Any, object], annotation: Annotation, into: Value) -> None:
        fields = fields_of(annotation.origin) if annotation.is_record else {}
        key_type, item_type = (ANY, ANY) if annotation.is_record else (annotation.part(0), annotation.part(1))
        names = record_names(mapping, key_type)
        if names is None:
            into.list.SetInParent()
            add = into.list.values.add
        else:
            self.begin_record(names, into.record)
            add = into.record.values.add
        for key, item in mapping.items():
            try:
                if names is None:
                    self.encode(key, key_type, add())
                self.encode(item, fields[key].annotation if key in fields else item_type, add())
            except TypeError:
                self.steps.append(f"[{key!r}]")
                raise

    def begin_record(self, names: Iterable[str], into: Record) -> None:
        into.SetInParent()
        into.keys.extend([self.names.setdefault(name, len(self.names)) for name in names])
