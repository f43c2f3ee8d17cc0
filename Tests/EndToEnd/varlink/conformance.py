"""Checks a message against a description, which neither client does in full. The rules are those of systemd's servers,
and an `int` must also fit 64 signed bits."""

import math
from typing import Any

from varlink import scanner  # type: ignore[import-not-found,import-untyped,unused-ignore]


def conforms(value: Any, kind: Any, members: dict[str, Any]) -> bool:
    """`kind` and `members` are from the parser of Python's package."""
    match kind:
        case scanner._Maybe():
            return value is None or conforms(value, kind.element_type, members)
        case scanner._CustomType():
            return conforms(value, members[kind.name].type, members)
        case scanner._Array():
            return type(value) is list and all(conforms(item, kind.element_type, members) for item in value)
        case scanner._Dict():
            return type(value) is dict and all(conforms(item, kind.element_type, members) for item in value.values())
        case scanner._Struct():
            return (
                type(value) is dict
                and value.keys() <= kind.fields.keys()
                and all(conforms(value.get(name), field, members) for name, field in kind.fields.items())
            )
        case scanner._Enum():
            return type(value) is str and value in kind.fields
        case scanner._Object():
            return type(value) is dict
        case bool() | str():
            return type(value) is type(kind)
        case int():
            return type(value) is int and -(2**63) <= value < 2**63
        case float():
            return type(value) in (int, float) and math.isfinite(value)
    raise TypeError(kind)


def is_same(got: Any, wanted: Any, tolerance: float = 0) -> bool:
    """A null field is the same as one that is left out. systemd's parser rounds, and so needs a tolerance."""
    if isinstance(wanted, dict):
        return isinstance(got, dict) and all(
            is_same(got.get(key), wanted.get(key), tolerance) for key in {*got, *wanted}
        )
    if isinstance(wanted, list):
        return (
            isinstance(got, list)
            and len(got) == len(wanted)
            and all(is_same(one, other, tolerance) for one, other in zip(got, wanted, strict=True))
        )
    if type(got) in (int, float) and type(wanted) in (int, float):
        if tolerance and float in (type(got), type(wanted)):
            return math.isclose(got, wanted, rel_tol=tolerance)
        return bool(got == wanted) and math.copysign(1, got) == math.copysign(1, wanted)
    return type(got) is type(wanted) and bool(got == wanted)
