import fcntl
import os
import resource
import tempfile
import unittest
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal, NewType, TypedDict

from bulkhead_helper import Helper, SharedBuffer, SharedFile
from bulkhead_helper._annotations import Annotation, Signature
from bulkhead_helper._arguments import Mismatch, arguments, convert
from bulkhead_helper._bodies import Decoded, Encoded
from bulkhead_helper._connection import Violation, check_versions
from bulkhead_helper._scopes import Scope
from bulkhead_helper._shared import SEALS, adopt, map_buffer
from bulkhead_helper.wire_pb2 import Envelope


class Colour(Enum):
    RED = "red"


@dataclass
class Note:
    title: str
    colour: Colour | None
    scores: dict[int, list[float]] = field(default_factory=dict)


class Size(TypedDict):
    width: int


Identifier = NewType("Identifier", int)


def crossed(value: object, annotation: Any) -> object:
    body = Encoded(value)
    return convert(Decoded(body.data, body.files).values[0], Annotation(annotation, Scope({})), "value")


class ValueTests(unittest.TestCase):
    def test_a_value_comes_back_as_its_annotation(self) -> None:
        cases: list[tuple[object, Any]] = [
            ([Note("a", Colour.RED, {-1: [0.5]}), Note("b", None)], list[Note]),
            ((1, "a"), tuple[int, str]),
            ((1, 2, 3), tuple[int, ...]),
            ({"a"}, set[str]),
            ({"a": [None]}, Any),
            (None, int | None),
            ({Colour.RED: 1}, dict[Colour, int]),
            ({"width": 1}, Size),
            (1, Identifier),
            ("a", Literal["a", "b"]),
            *((number, int) for number in (-(2**127), -(2**63) - 1, -(2**63), 2**63, 2**64, 2**128 - 1)),
        ]
        for value, annotation in cases:
            self.assertEqual(crossed(value, annotation), value)

    def test_swifts_forms_are_understood(self) -> None:
        self.assertEqual(crossed({"title": "a", "later": 1}, Note), Note("a", None))
        self.assertEqual(crossed(b"\1\2", list[int]), [1, 2])
        self.assertIs(type(crossed(1, float)), float)

    def test_an_integer_is_a_float_only_if_nothing_is_lost(self) -> None:
        self.assertEqual(crossed([2**53, 2**100], list[float]), [2.0**53, 2.0**100])
        self.assertEqual(crossed(2**53 + 1, float | int), 2**53 + 1)
        with self.assertRaisesRegex(Mismatch, "can't hold 9007199254740993 exactly"):
            crossed(2**53 + 1, float)

    def test_a_buffer_with_holes_is_refused(self) -> None:
        file = adopt(os.memfd_create("sparse", os.MFD_ALLOW_SEALING))
        os.pwrite(file.fileno(), b"x", 1 << 20)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, SEALS)
        with self.assertRaisesRegex(ValueError, "holes"):
            map_buffer(file)

    def test_buffers_count_towards_the_memory_limit(self) -> None:
        buffer = SharedBuffer(bytes(16 << 20))
        limits = resource.getrlimit(resource.RLIMIT_DATA)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_DATA, limits)
        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + (128 << 20), limits[1]))
        self.assertEqual(len(Encoded([buffer] * 2).files), 2)
        with self.assertRaisesRegex(ValueError, "MemoryLimit"):
            Encoded([buffer] * 16)

    def test_a_host_must_speak_this_version(self) -> None:
        check_versions(Envelope(version=1))
        check_versions(Envelope(version=2, oldest_version=1))
        for version in (0, 2):
            with self.assertRaisesRegex(Violation, f"it speaks version {version}, and this side speaks version 1"):
                check_versions(Envelope(version=version))

    def test_a_mismatch_names_its_place(self) -> None:
        cases: list[tuple[object, Any, str]] = [
            ([{"title": 1}], list[Note], "value[0].title must be str, not int"),
            ({"title": "a", "colour": "blue"}, Note, "value.colour is not a case of Colour"),
            ({"a": 1}, dict[int, int], "a key of value must be int"),
            ("c", Literal["a", "b"], "value must be one of 'a', 'b'"),
            ({}, Size, "value.width must be int, not NoneType"),
            (True, int, "value must be int, not bool"),
            ([1], tuple[int, int], "value must have 2 items, not 1"),
            (1, complex, "value is annotated with <class 'complex'>, which no value can be converted to"),
        ]
        for value, annotation, message in cases:
            with self.assertRaises(Mismatch) as caught:
                crossed(value, annotation)
            self.assertEqual(str(caught.exception), message)

    def test_arguments_go_by_position(self) -> None:
        def handler(first: int, second: "str | None") -> None: ...

        self.assertEqual(arguments(Signature(handler), [1]), [1, None])
        self.assertEqual(arguments(Signature(handler), [1, "a", 2]), [1, "a"])

    def test_defaults_and_starred_parameters_work_as_in_python(self) -> None:
        def handler(first: int = 5, *rest: int, verbose: bool = False) -> None: ...

        self.assertEqual(arguments(Signature(handler), []), [])
        self.assertEqual(arguments(Signature(handler), [1, 2, 3]), [1, 2, 3])

    def test_a_file_outlives_the_one_that_it_was_made_from(self) -> None:
        with tempfile.TemporaryFile() as original:
            original.write(b"abc")
            shared = SharedFile(original)
        self.assertEqual(os.pread(shared.fileno(), 9, 0), b"abc")

    def test_files_and_buffers_cross(self) -> None:
        reading, writing = map(adopt, os.pipe())
        with writing.open() as file:
            file.write(b"abc")
        del writing
        self.assertIs(crossed(reading, SharedFile), reading)
        self.assertEqual(list(Helper().read(reading)), [b"abc"])
        buffer = crossed(SharedBuffer(b"xyz"), SharedBuffer)
        self.assertEqual(buffer.data[:] if isinstance(buffer, SharedBuffer) else buffer, b"xyz")

    def test_a_handler_that_could_never_be_called_is_refused(self) -> None:
        async def later() -> None: ...

        helper = Helper()
        helper.method("a()")(print)
        for name, handler in (("a()", print), ("wordCount", print), ("b(in)", print), ("c()", later)):
            with self.assertRaises(ValueError):
                helper.method(name)(handler)
