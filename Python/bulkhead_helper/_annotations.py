"""Checks a call's decoded arguments against a handler's type annotations, and builds the types that those name."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, NewType, Union, get_args, get_origin, get_type_hints, is_typeddict

from ._shared import SharedBuffer, SharedFile

PLAIN: tuple[type, ...] = (NoneType, bool, int, float, str, bytes, SharedFile, SharedBuffer)

Parameters = list[tuple[inspect.Parameter, Any]]
# By identity, since a callable need not be hashable. Keeping each one keeps its identity from being used again.
KNOWN_HANDLERS: dict[int, tuple[object, Parameters]] = {}


class Mismatch(Exception):
    pass


def parameters_of(handler: Callable[..., object]) -> Parameters:
    """Each with its annotation. Working those out takes longer than a whole call."""
    if id(handler) not in KNOWN_HANDLERS:
        hints = get_type_hints(handler)
        declared = inspect.signature(handler).parameters
        KNOWN_HANDLERS[id(handler)] = (handler, [(each, hints.get(name, Any)) for name, each in declared.items()])
    return KNOWN_HANDLERS[id(handler)][1]


@functools.cache
def fields_of(kind: type) -> list[tuple[str, Any, bool]]:
    """Each field of a dataclass that its initializer takes: its name, its annotation and whether it has a default."""
    hints = get_type_hints(kind)
    missing = (dataclasses.MISSING, dataclasses.MISSING)
    fields = [field for field in dataclasses.fields(kind) if field.init]
    return [(field.name, hints[field.name], (field.default, field.default_factory) != missing) for field in fields]


def arguments(handler: Callable[..., object], values: Sequence[object]) -> list[object]:
    """Values go by position, and extra ones are ignored. One that is missing gets its default, or else is nil."""
    converted: list[object] = []
    for index, (parameter, annotation) in enumerate(parameters_of(handler)):
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            converted += [convert(value, annotation, name) for value in values[index:]]
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            if index < len(values):
                converted.append(convert(values[index], annotation, name))
            elif parameter.default is parameter.empty:
                converted.append(convert(None, annotation, name))
    return converted


def convert(value: object, annotation: Any, place: str) -> object:
    if type(value) is annotation and annotation in PLAIN:
        return value
    if type(value) is dict and type(annotation) is type and dataclasses.is_dataclass(annotation):
        return convert_record(value, annotation, place)
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Any, object):
        return value
    if origin in (Union, UnionType):
        return convert_to_any(value, parts, place)
    if isinstance(origin, NewType):
        return convert(value, origin.__supertype__, place)
    if origin is Literal:
        if value in parts:
            return value
        raise Mismatch(f"{place} must be one of {', '.join(map(repr, parts))}")
    if is_typeddict(origin):
        if isinstance(value, dict):
            hints = get_type_hints(origin)
            present = [name for name in hints if name in value or name in origin.__required_keys__]
            return {name: convert(value.get(name), hints[name], f"{place}.{name}") for name in present}
    elif origin in PLAIN:
        if type(value) is origin:
            return value
        if origin is float and type(value) is int:
            if float(value) != value:
                raise Mismatch(f"{place} must be float, which can't hold {value} exactly")
            return float(value)
    elif origin in (list, Sequence, set, frozenset, tuple):
        # Swift sends [UInt8] as bytes.
        if isinstance(value, list | bytes):
            return convert_items(list(value), origin, parts, place)
    elif origin in (dict, Mapping):
        if isinstance(value, dict):
            key_type, item_type = parts or (Any, Any)
            return {
                convert_key(key, key_type, place): convert(item, item_type, f"{place}[{key!r}]")
                for key, item in value.items()
            }
    elif isinstance(origin, type) and issubclass(origin, Enum):
        try:
            return origin(value)
        except ValueError:
            raise Mismatch(f"{place} is not a case of {origin.__name__}") from None
    elif isinstance(origin, type) and dataclasses.is_dataclass(origin):
        if isinstance(value, dict):
            return convert_record(value, origin, place)
    else:
        raise Mismatch(f"{place} is annotated with {annotation}, which no value can be converted to")
    raise Mismatch(f"{place} must be {origin.__name__}, not {type(value).__name__}")


def convert_to_any(value: object, options: Sequence[Any], place: str) -> object:
    mismatches: list[Mismatch] = []
    for option in options:
        try:
            return convert(value, option, place)
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    raise mismatches[0]


def convert_items(items: list[object], origin: Any, parts: Sequence[Any], place: str) -> object:
    types = list(parts) if origin is tuple and parts and parts[-1] is not ... else [(parts or [Any])[0]] * len(items)
    if len(types) != len(items):
        raise Mismatch(f"{place} must have {len(types)} items, not {len(items)}")
    converted = [convert(item, types[index], f"{place}[{index}]") for index, item in enumerate(items)]
    return converted if origin is Sequence else origin(converted)


def convert_key(key: str, annotation: Any, place: str) -> object:
    """Swift sends an integer key as text."""
    try:
        return int(key) if annotation is int else convert(key, annotation, f"a key of {place}")
    except ValueError:
        raise Mismatch(f"a key of {place} must be int") from None


def convert_record(record: dict[str, object], kind: type, place: str) -> object:
    """Swift leaves out a field that is nil. A field that the record lacks gets its default, or else None."""
    fields = {
        name: convert(record.get(name), annotation, f"{place}.{name}")
        for name, annotation, has_default in fields_of(kind)
        if name in record or not has_default
    }
    return kind(**fields)
