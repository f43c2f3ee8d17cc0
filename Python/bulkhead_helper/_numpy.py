"""Converts numpy's arrays and scalars. This never imports numpy: a helper that has such values has done so."""

import sys
from typing import Any

from ._annotations import Annotation, is_subclass


def is_numpy_type(kind: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and is_subclass(kind, (numpy.ndarray, numpy.generic))


def from_numpy(value: Any) -> object:
    """Python's own form of an array or a scalar. A structured element becomes a dict, and a masked one None."""
    dtype = value.dtype
    if dtype.names:
        return list(value) if value.ndim else {name: value[name] for name in dtype.names}
    # `tolist` would turn a time into a bare count of its unit.
    if dtype.kind in "mMc":
        raise TypeError(f"cannot send numpy's {dtype} (convert it to real numbers or text)")
    if dtype.char == "g":
        doubles = value.astype(float)
        if ((doubles != value) & ~sys.modules["numpy"].isnan(value)).any():
            raise TypeError("cannot send a longdouble that a Double can't hold (round it with astype(float))")
        return doubles.tolist()
    return value.tolist()


def with_bytes_as_arrays(value: object) -> object:
    """Swift sends [UInt8] as bytes."""
    if isinstance(value, bytes):
        return sys.modules["numpy"].frombuffer(value, "uint8")
    if isinstance(value, list) and value and isinstance(value[0], list | bytes):
        return [with_bytes_as_arrays(item) for item in value]
    return value


def to_numpy(value: object, annotation: Annotation) -> object:
    """Raises ValueError if that would change an element, other than by rounding a float."""
    numpy = sys.modules["numpy"]
    is_array = issubclass(annotation.origin, numpy.ndarray)
    if is_array != isinstance(value, list | bytes):
        raise ValueError(f"it is a {type(value).__name__}")
    # NDArray[T] is ndarray[Shape, dtype[T]].
    element = annotation.part(1).part(0).origin if is_array else annotation.origin
    if not is_subclass(element, numpy.generic):
        element = numpy.generic
    # An abstract type, such as `floating`, leaves the choice to numpy.
    is_concrete = element in numpy.sctypeDict.values()
    value = with_bytes_as_arrays(value)
    try:
        with numpy.errstate(over="raise"):
            array = numpy.array(value, element if is_concrete else None)
    except (TypeError, ArithmeticError) as error:
        raise ValueError(error) from None
    if array.size and not issubclass(array.dtype.type, element):
        raise ValueError(f"its elements are {array.dtype}, not {element.__name__}")
    # Bytes need no comparison, which takes many times their memory.
    if isinstance(value, numpy.ndarray) and array.dtype == value.dtype:
        return array
    originals = numpy.array(value, object)
    is_rounded = array.dtype.kind == "f" and set(map(type, originals.flat)) == {float}
    if not is_rounded and (array.astype(object) != originals).any():
        raise ValueError(f"{array.dtype} can't hold its elements exactly")
    return array if is_array else array[()]
