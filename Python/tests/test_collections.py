import array
import unittest
from collections import ChainMap, Counter, OrderedDict, UserList, UserString, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, MutableSequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple, NewType, TypedDict
from uuid import UUID

from host import CallFailed, received, sent


class Colour(StrEnum):
    RED = "red"


class Level(IntEnum):
    HIGH = 2


class Side(Enum):
    """Swift's enum has no raw values."""

    LEFT = {"left": dict[str, object]()}  # noqa: RUF012 (it is a case)


@dataclass(frozen=True)
class Point:
    x: int


@dataclass
class Chart:
    counts: dict[Colour, int]


class Legend(TypedDict):
    counts: dict[Colour, int]


class Entry(NamedTuple):
    counts: dict[Colour, int]
    page: int = 1


class Lines:
    def __iter__(self) -> Iterator[int]:
        return iter([1, 2])


class Batch(Lines):
    def __len__(self) -> int:
        return 2


class Table(Batch):
    """Like a data frame, it iterates over its keys alone."""

    def keys(self) -> list[int]:
        return [1, 2]


Int64 = NewType("Int64", int)
IDENTIFIER = "E621E1F8-C36C-495A-93FC-0C247A3E6E5F"
# A key, its annotation and its form on the wire.
LISTED_KEYS: list[tuple[object, Any, object]] = [
    (Colour.RED, Colour, "red"),
    (Level.HIGH, Level, 2),
    (Side.LEFT, Side, {"left": {}}),
    (Point(1), Point, {"x": 1}),
    (UUID(IDENTIFIER), UUID, IDENTIFIER),
    (True, bool, True),
    (0.5, float, 0.5),
    (b"a", bytes, b"a"),
    ((1, 2), tuple[int, ...], [1, 2]),
    (frozenset("a"), frozenset[str], ["a"]),
    (None, int | None, None),
]


def dictionary(key: Any) -> object:
    return dict[key, str]


class CollectionTests(unittest.TestCase):
    def test_any_collection_is_a_result(self) -> None:
        numbers = {1: 1, 2: 2}
        cases = (range(1, 3), numbers.keys(), numbers.values(), deque([1, 2]), UserList([1, 2]), Batch())
        for value in (*cases, array.array("h", [1, 2])):
            with self.subTest(value):
                self.assertEqual(sent(value), [1, 2])
        self.assertEqual(sent({"a": 1}.items()), [["a", 1]])
        self.assertEqual(sent(range(0)), [])
        self.assertEqual(sent(UserString("ab")), "ab")

    def test_any_mapping_is_a_result(self) -> None:
        for value in (MappingProxyType({"a": 1}), ChainMap({"a": 1}, {"a": 2}), Counter("a")):
            with self.subTest(value):
                self.assertEqual(sent(value), {"a": 1})

    def test_numbers_in_a_list_keep_their_types(self) -> None:
        for value in ([1, 2], [0.5, 1.0], [1, 2.0], [True, False], [1, True], [1, 2**63], [-(2**63) - 1, 1], [1, None]):
            self.assertEqual(repr(sent(value)), repr(value))

    def test_a_refusal_names_the_type_and_its_place(self) -> None:
        cases: list[tuple[object, str]] = [
            ([{"price": [1, Decimal(1)]}], r"cannot send a decimal.Decimal, at \[0\]\['price'\]\[1\]"),
            (Chart({Colour.RED: 1j}), r"cannot send a complex, at \.counts\[<Colour.RED"),  # type: ignore[dict-item]
            (Lines(), r"cannot send a test_collections.Lines.*list\(\).*iter\(\)"),
            (Table(), "cannot send a test_collections.Table"),
            ({1: "a", "1": "b"}, "two keys that are both '1'"),
        ]
        for value, message in cases:
            with self.subTest(message), self.assertRaisesRegex(CallFailed, message):
                sent(value)

    def test_any_collection_is_an_argument(self) -> None:
        cases: list[tuple[object, object, object]] = [
            *(([1], kind, [1]) for kind in (Iterable[int], Collection[int], MutableSequence[int])),
            ([1], AbstractSet[int], {1}),
            ([1], deque[int], deque([1])),
            ({"a": 1}, MutableMapping[str, int], {"a": 1}),
            ({"a": 1}, OrderedDict[str, int], OrderedDict(a=1)),
            ({"a": 1}, Counter[str], Counter("a")),
            ([["red", 1], 2], Entry, Entry({Colour.RED: 1}, 2)),
            ({"counts": []}, Entry, Entry({})),
        ]
        for value, annotation, expected in cases:
            with self.subTest(annotation):
                self.assertEqual(repr(received(value, annotation)), repr(expected))


class KeyTests(unittest.TestCase):
    def test_other_keys_than_str_and_int_alternate_with_their_values(self) -> None:
        for key, annotation, form in LISTED_KEYS:
            with self.subTest(annotation, way="in"):
                self.assertEqual(repr(received([form, "a"], dictionary(annotation))), repr({key: "a"}))
            with self.subTest(annotation, way="out"):
                self.assertEqual(sent({key: "a"}), [form, "a"])
                self.assertEqual(sent({}, dictionary(annotation)), [])

    def test_an_empty_dictionary_takes_its_form_from_the_annotation(self) -> None:
        cases: list[tuple[object, object, object]] = [
            ({}, Mapping[Colour, int] | None, []),
            (Counter(), Counter[Colour], []),
            ({}, Annotated[dict[Colour, int], "counts"], []),
            ([{}], list[dict[Colour, int]], [[]]),
            (({}, {}), tuple[dict[str, int], dict[Colour, int]], [{}, []]),
            ({"a": {}}, dict[str, dict[Colour, int]], {"a": []}),
            (Chart({}), object, {"counts": []}),
            ({"counts": {}}, Legend, {"counts": []}),
            (Entry({}), object, [[], 1]),
        ]
        for value, annotation, form in cases:
            with self.subTest(annotation):
                self.assertEqual(sent(value, annotation), form)

    def test_str_and_int_keys_are_names(self) -> None:
        self.assertEqual(sent({}), {})
        self.assertEqual(sent({-1: "a"}), {"-1": "a"})
        self.assertEqual(sent({"a": "b"}, dict[Literal["a"], str]), {"a": "b"})

    def test_a_new_type_stands_for_swifts_other_integers(self) -> None:
        self.assertEqual(received([1, "a"], dict[Int64, str]), {1: "a"})
        self.assertEqual(sent({1: "a"}, dict[Int64, str]), [1, "a"])

    def test_an_enum_may_be_coding_key_representable(self) -> None:
        self.assertEqual(received({"red": "a"}, dict[Colour, str]), {Colour.RED: "a"})
        self.assertEqual(received({"2": "a"}, dict[Level, str]), {Level.HIGH: "a"})
        self.assertEqual(sent({Colour.RED: "a"}, dict[str, str]), {"red": "a"})
        self.assertEqual(sent({Level.HIGH: "a"}, dict[int, str]), {"2": "a"})

    def test_keys_that_do_not_fit_are_refused(self) -> None:
        cases: list[tuple[object, object, str]] = [
            (["red"], dict[Colour, str], "value has a key with no value"),
            (["blue", "a"], dict[Colour, str], "a key of value is not a case of Colour"),
            ([1, 2], dict[int, int], "value must be dict, not list.*NewType"),
            ([{"x": 1, "y": 1}, "a", {"x": 1, "y": 2}, "b"], dict[Point, str], r"two keys .* Point\(x=1\)"),
            ([{"counts": []}, "a"], dict[Chart, str], "a key of value must be hashable.*frozen"),
            ([{"counts": []}], set[Chart], "an item of value must be hashable.*frozen"),
            (["1", "a"], dict[UUID, str], "a key of value is not a UUID"),
        ]
        for value, annotation, message in cases:
            with self.subTest(message), self.assertRaisesRegex(CallFailed, message):
                received(value, annotation)
        with self.assertRaisesRegex(CallFailed, "cannot send the key 0.5 where the annotation has str"):
            sent({0.5: "a"}, dict[str, str])
