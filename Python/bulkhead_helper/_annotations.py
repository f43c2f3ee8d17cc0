"""Reads the type annotations of handlers and records. Each is evaluated only when a value first needs it."""

import dataclasses
import functools
import inspect
import sys
import typing
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Final, ForwardRef, Literal, NewType, NotRequired, Required, TypeVar, Union

from ._scopes import Scope

# From Python 3.14, merely asking for annotations evaluates them, unless it is told otherwise.
UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    UNEVALUATED["annotation_format"] = Format.FORWARDREF

QUALIFIERS: tuple[object, ...] = (Annotated, Final, Required, NotRequired, getattr(typing, "ReadOnly", Final))


@dataclass(frozen=True)
class Unresolved:
    """Stands for an annotation that can't be evaluated."""

    text: str
    cause: str


class KeyForm(Enum):
    """How Swift sends a dictionary that has keys of some type."""

    NAMES = auto()  # As a record.
    PAIRS = auto()  # As a list in which keys and values alternate.
    UNKNOWN = auto()


def is_subclass(kind: object, parent: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, parent)


def is_named_tuple(kind: object) -> bool:
    return is_subclass(kind, tuple) and hasattr(kind, "_fields")


def is_uuid_type(kind: object) -> bool:
    """Importing uuid would slow the start of every helper."""
    return "uuid" in sys.modules and is_subclass(kind, sys.modules["uuid"].UUID)


class Annotation:
    """A type, such as `list[Note]`, whose `origin` is `list` and whose `parts` are an annotation for `Note`."""

    def __init__(self, written: object, scope: Scope) -> None:
        self.written = written
        self.scope = scope
        self.qualifiers: list[object] = []

    @cached_property
    def value(self) -> Any:
        try:
            return self.unwrap(self.written)
        except Exception as error:  # noqa: BLE001 (an annotation is any expression)
            return Unresolved(str(getattr(self.written, "__forward_arg__", self.written)), str(error))

    def unwrap(self, written: Any) -> Any:
        if isinstance(written, str | ForwardRef):
            # A TypedDict may have inherited this from another module.
            if module := getattr(written, "__forward_module__", None):
                self.scope = Scope(self.scope.names | Scope.of_module(module).names)
            return self.unwrap(self.scope.evaluate(written))
        origin, parts = typing.get_origin(written) or written, typing.get_args(written)
        if origin in QUALIFIERS:
            self.qualifiers.append(origin)
            return self.unwrap(parts[0]) if parts else Any
        if type(origin).__name__ == "TypeAliasType":
            self.scope = Scope(self.scope.names | Scope.of_module(origin.__module__).names)
            aliased = self.scope.value_of(origin)
            return self.unwrap(aliased[parts] if parts else aliased)
        if written is inspect.Parameter.empty:
            return Any
        return NoneType if written is None else written

    def is_qualified_by(self, qualifier: object) -> bool:
        return not isinstance(self.value, Unresolved) and qualifier in self.qualifiers

    @cached_property
    def origin(self) -> Any:
        origin = typing.get_origin(self.value) or self.value
        if origin is UnionType:
            return Union
        return Any if origin is object else origin

    @cached_property
    def parts(self) -> list["Annotation"]:
        parts = [self.value.__supertype__] if isinstance(self.value, NewType) else typing.get_args(self.value)
        return [Annotation(part, self.scope) for part in parts]

    def part(self, index: int) -> "Annotation":
        return self.parts[index] if index < len(self.parts) else ANY

    @cached_property
    def options(self) -> list["Annotation"]:
        """The types that a value may have, once unions and new types have been taken apart."""
        if self.origin is Union or isinstance(self.origin, NewType):
            return [option for part in self.parts for option in part.options]
        return [self]

    @cached_property
    def as_mapping(self) -> "Annotation":
        """The option that describes a mapping, if there is just one."""
        found = [each for each in self.options if is_subclass(each.origin, Mapping) or each.is_record]
        return found[0] if len(found) == 1 else ANY

    @cached_property
    def as_iterable(self) -> "Annotation":
        """The option that describes a list or a stream, if there is just one."""
        iterables = [each for each in self.options if is_subclass(each.origin, Iterable)]
        found = [each for each in iterables if not is_subclass(each.origin, (str, bytes, Mapping))]
        return found[0] if len(found) == 1 else ANY

    @cached_property
    def is_record(self) -> bool:
        is_typed_dict = is_subclass(self.origin, dict) and hasattr(self.origin, "__required_keys__")
        return is_typed_dict or isinstance(self.origin, type) and dataclasses.is_dataclass(self.origin)

    @cached_property
    def positions(self) -> list["Annotation"] | None:
        """For a tuple of fixed length, the annotation of each item."""
        if is_named_tuple(self.origin):
            return [field.annotation for field in fields_of(self.origin).values()]
        return self.parts if self.origin is tuple and self.parts and self.parts[-1].value is not ... else None

    @cached_property
    def key_form(self) -> KeyForm:
        if self.origin in (str, int):
            return KeyForm.NAMES
        if self.origin is Union:
            return KeyForm.PAIRS if any(part.key_form is KeyForm.PAIRS for part in self.parts) else KeyForm.UNKNOWN
        if self.origin in (Any, Hashable, Literal) or isinstance(self.origin, TypeVar | Unresolved):
            return KeyForm.UNKNOWN
        return KeyForm.PAIRS


ANY: Annotation = Annotation(Any, Scope({}))


@dataclass(frozen=True)
class Field:
    annotation: Annotation
    is_required: bool
    is_settable: bool = True


def written_in(kind: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        return inspect.get_annotations(kind, format=Format.FORWARDREF)
    return inspect.get_annotations(kind)


def annotation_of_field(kind: type, name: str) -> Annotation:
    for owner in kind.__mro__:
        if name in (written := written_in(owner)):
            nested = {key: value for key, value in vars(owner).items() if isinstance(value, type)}
            names = Scope.of_module(owner.__module__).names
            return Annotation(written[name], Scope(names | nested | {owner.__name__: owner}))
    return ANY


@functools.cache
def fields_of(kind: Any) -> dict[str, Field]:
    """The fields of a dataclass, a named tuple or a TypedDict."""
    fields: dict[str, Field] = {}
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        for each in dataclasses.fields(kind):
            is_required = each.default is dataclasses.MISSING and each.default_factory is dataclasses.MISSING
            fields[each.name] = Field(annotation_of_field(kind, each.name), is_required, is_settable=each.init)
    elif is_named_tuple(kind):
        for name in kind._fields:
            fields[name] = Field(annotation_of_field(kind, name), is_required=name not in kind._field_defaults)
    else:
        for name in written_in(kind):
            annotation = annotation_of_field(kind, name)
            # The class itself overlooks a qualifier that is written as text.
            is_optional = name in kind.__optional_keys__ or annotation.is_qualified_by(NotRequired)
            fields[name] = Field(annotation, is_required=not is_optional or annotation.is_qualified_by(Required))
    return fields


def scope_of(handler: Callable[..., object]) -> Scope:
    function = inspect.unwrap(handler)
    if isinstance(function, functools.partial):
        return scope_of(function.func)
    if hasattr(function, "__globals__"):
        return Scope(function.__globals__)
    return Scope.of_module(getattr(function, "__module__", None) or "")


class Signature:
    def __init__(self, handler: Callable[..., object]) -> None:
        signature, scope = inspect.signature(handler, **UNEVALUATED), scope_of(handler)
        self.parameters = [(each, Annotation(each.annotation, scope)) for each in signature.parameters.values()]
        self.result = Annotation(signature.return_annotation, scope)
