"""Serves the interface in Sources/values/Host.swift."""

from __future__ import annotations

import subprocess
import sys
from array import array
from dataclasses import dataclass
from enum import Enum, IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, NewType

from bulkhead_helper import Helper

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from uuid import UUID

helper = Helper()
Colour = Enum("Colour", {"RED": "red", "GREEN": "green"})
Side = Enum("Side", {"LEFT": {"left": {}}})
Level = IntEnum("Level", {"HIGH": 2})
UInt8 = NewType("UInt8", int)


@dataclass(frozen=True)
class Point:
    x: int


@dataclass
class Tables:
    colours: dict[Colour, int]
    sides: dict[Side, str]
    points: dict[Point, dict[Colour, int]]
    identifiers: dict[UUID, bool]
    bytes: dict[UInt8, int]
    fractions: dict[float, float]
    names: dict[str, int]


@helper.method("mirror(_:)")
def mirror(tables: Tables) -> Tables:
    return tables


@helper.method("mirror(levels:)")
def mirror_levels(levels: Mapping[Level, int]) -> dict[int, int]:
    return {level: count for level, count in levels.items()}


@helper.method("counts()")
def counts() -> Iterator[Mapping[Colour, int]]:
    yield {}
    yield {Colour.RED: 1}


@helper.method("numbers()")
def numbers() -> dict[str, object]:
    ranges = dict.fromkeys(("integers", "bytes", "data", "doubles", "optionals", "unique"), range(1, 3))
    return {**ranges, "levels": {2: 0}.keys(), "grid": [array("f", [0.1]), array("f")]}


@helper.method("pair()")
def pair() -> tuple[int, int]:
    return 1, 2


@helper.method("greeting(fromChild:)")
def greeting(from_child: bool) -> str:
    if from_child:
        code = "import values_python; print(values_python.greeting(False), end='')"
        return subprocess.check_output([sys.executable, "-c", code], env={}, text=True)
    return Path(__file__).with_name("greeting.txt").read_text()


if __name__ == "__main__":
    helper.serve()
