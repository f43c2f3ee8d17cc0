"""Checks a call's decoded arguments against a handler's type annotations, and builds the types that those name."""

from collections import Counter, OrderedDict, deque
from collections.abc import (
    Collection,
    Container,
    Iterable,
    Mapping,
    MutableMapping,
    MutableSequence,
    MutableSet,
    Reversible,
    Sequence,
)
from collections.abc import Set as AbstractSet
from contextlib import suppress
from enum import Enum
from types import NoneType
from typing import Any, Literal, NewType, Union, get_args

from ._annotations import (
    Annotation,
    KeyForm,
    Signature,
    Unresolved,
    fields_of,
    is_named_tuple,
    is_subclass,
    is_uuid_type,
)
from ._numpy import is_numpy_type, to_numpy
from ._shared import SharedBuffer, SharedFile

PLAIN: tuple[type, ...] = (NoneType, bool, int, float, str, bytes, SharedFile, SharedBuffer)
# What is built for each annotation.
COLLECTIONS: dict[object, Any] = {
    **dict.fromkeys((list, Sequence, MutableSequence, Collection, Container, Iterable, Reversible), list),
    **dict.fromkeys((set, AbstractSet, MutableSet), set),
    **{kind: kind for kind in (frozenset, tuple, deque)},
}
MAPPINGS: dict[object, Any] = {
    **dict.fromkeys((dict, Mapping, MutableMapping), dict),
    **{kind: kind for kind in (OrderedDict, Counter)},
}


class Mismatch(Exception):
    pass


def arguments(signature: Signature, values: Sequence[object]) -> list[object]:
    """Values go by position, and extra ones are ignored. One that is missing gets its default, or else is nil."""
    converted: list[object] = []
    for index, (parameter, annotation) in enumerate(signature.parameters):
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            converted += [convert(value, annotation, name) for value in values[index:]]
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            if index < len(values):
                converted.append(convert(values[index], annotation, name))
            elif parameter.default is parameter.empty:
                converted.append(convert(None, annotation, name))
    return converted


def convert(value: object, annotation: Annotation, place: str) -> object:
    origin = annotation.origin
    if origin is Any or type(value) is origin and origin in PLAIN:
        return value
    if annotation.is_record:
        if isinstance(value, dict):
            return convert_record(value, origin, place)
    elif origin is Union or isinstance(origin, NewType):
        return convert_to_any(value, annotation.parts, place)
    elif origin is Literal:
        if value in get_args(annotation.value):
            return value
        raise Mismatch(f"{place} must be one of {', '.join(map(repr, get_args(annotation.value)))}")
    elif isinstance(origin, Unresolved):
        raise Mismatch(f"{place} is annotated with {origin.text!r}, which can't be evaluated: {origin.cause}")
    elif origin in PLAIN:
        if origin is float and type(value) is int:
            if float(value) != value:
                raise Mismatch(f"{place} must be float, which can't hold {value} exactly")
            return float(value)
    elif isinstance(origin, type) and origin in COLLECTIONS or is_named_tuple(origin):
        # Swift sends [UInt8] as bytes.
        if isinstance(value, list | bytes):
            return convert_items(list(value), annotation, place)
        if isinstance(value, dict) and is_named_tuple(origin):
            return convert_record(value, origin, place)
    elif isinstance(origin, type) and origin in MAPPINGS:
        if isinstance(value, dict | list):
            return MAPPINGS[origin](convert_entries(value, annotation, place))
    elif is_subclass(origin, Enum):
        try:
            return origin(value)
        except ValueError:
            raise Mismatch(f"{place} is not a case of {origin.__name__}") from None
    elif is_uuid_type(origin):
        if isinstance(value, str):
            with suppress(ValueError):
                return origin(value)
        raise Mismatch(f"{place} is not a UUID")
    elif is_numpy_type(origin):
        try:
            return to_numpy(value, annotation)
        except ValueError as error:
            raise Mismatch(f"{place} doesn't fit numpy's {origin.__name__}: {error}") from None
    else:
        # The value may satisfy a protocol as it is, such as one of those in numpy's ArrayLike.
        with suppress(TypeError):
            if isinstance(value, origin):
                return value
        raise Mismatch(f"{place} is annotated with {annotation.value}, which no value can be converted to")
    raise Mismatch(f"{place} must be {origin.__name__}, not {type(value).__name__}")


def convert_to_any(value: object, options: Sequence[Annotation], place: str) -> object:
    mismatches: list[Mismatch] = []
    for option in options:
        try:
            return convert(value, option, place)
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    raise mismatches[0]


def require_hashable(value: object, place: str) -> None:
    try:
        hash(value)
    except TypeError as error:
        raise Mismatch(f"{place} must be hashable, as a tuple or a frozen dataclass is: {error}") from None


def convert_items(items: list[object], annotation: Annotation, place: str) -> object:
    types = annotation.positions or [annotation.part(0)] * len(items)
    if len(types) != len(items):
        raise Mismatch(f"{place} must have {len(types)} items, not {len(items)}")
    converted = [convert(item, types[index], f"{place}[{index}]") for index, item in enumerate(items)]
    build = COLLECTIONS.get(annotation.origin) or annotation.origin._make
    if build in (set, frozenset):
        require_hashable(tuple(converted), f"an item of {place}")
    return build(converted)


def convert_entries(entries: dict[str, object] | list[object], annotation: Annotation, place: str) -> object:
    key_type, item_type, key_place = annotation.part(0), annotation.part(1), f"a key of {place}"
    if isinstance(entries, dict):
        pairs = [(convert_name(name, key_type, key_place), item) for name, item in entries.items()]
    elif key_type.key_form is KeyForm.NAMES or key_type.origin is Any:
        raise Mismatch(
            f"{place} must be dict, not list. If Swift's keys are neither String nor Int, "
            "annotate them with a type of their own, such as an Enum or a NewType"
        )
    elif len(entries) % 2:
        raise Mismatch(f"{place} has a key with no value")
    else:
        keys = [convert(key, key_type, key_place) for key in entries[::2]]
        require_hashable(tuple(keys), key_place)
        pairs = list(zip(keys, entries[1::2], strict=True))
    converted: dict[object, object] = {}
    for key, item in pairs:
        if key in converted:
            raise Mismatch(f"{place} has two keys that both become {key!r}")
        converted[key] = convert(item, item_type, f"{place}[{key!r}]")
    return converted


def convert_name(name: str, annotation: Annotation, place: str) -> object:
    """In a record, Swift sends an integer key as text."""
    try:
        return int(name) if annotation.origin is int else convert(name, annotation, place)
    except ValueError:
        raise Mismatch(f"{place} must be int") from None
    except Mismatch:
        with suppress(ValueError, Mismatch):
            return convert(int(name), annotation, place)
        raise


def convert_record(record: dict[str, object], kind: type, place: str) -> object:
    """Swift leaves out a field that is nil. A field that the record lacks gets its default, or else None."""
    fields = {
        name: convert(record.get(name), field.annotation, f"{place}.{name}")
        for name, field in fields_of(kind).items()
        if field.is_settable and (name in record or field.is_required)
    }
    return kind(**fields)
