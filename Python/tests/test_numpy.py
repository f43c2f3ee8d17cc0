import subprocess
import sys
import unittest

import numpy as np  # type: ignore[import-not-found]
from host import CallFailed, received, sent
from numpy.typing import ArrayLike, NDArray  # type: ignore[import-not-found]

from bulkhead_helper import SharedBuffer
from bulkhead_helper._shared import reserve


class NumpyTests(unittest.TestCase):
    def test_scalars_and_arrays_of_each_type_are_results(self) -> None:
        cases: list[tuple[str, object]] = [
            ("bool", True),
            *((f"int{bits}", -(2 ** (bits - 1))) for bits in (8, 16, 32, 64)),
            *((f"uint{bits}", 2**bits - 1) for bits in (8, 16, 32, 64)),
            *((kind, 0.5) for kind in ("float16", "float32", "float64", ">f8", "longdouble")),
            ("U4", "café"),
            ("S1", b"a"),
            ("object", {"a": 1}),
        ]
        for kind, item in cases:
            with self.subTest(kind):
                array = np.array([item], kind)
                self.assertEqual(repr(sent([array[0], array])), repr([item, [item]]))

    def test_an_array_keeps_its_shape_and_order(self) -> None:
        grid = np.arange(4).reshape(2, 2)
        cases: list[tuple[object, object]] = [
            (grid.mean() > 1, True),
            (np.array(7), 7),
            (grid.T, [[0, 2], [1, 3]]),
            (grid[::-1, 0], [2, 0]),
            (grid.reshape(1, 2, 2), [[[0, 1], [2, 3]]]),
            (np.zeros((2, 0)), [[], []]),
            (np.ma.masked_equal(grid, 1), [[0, None], [2, 3]]),
            (np.ma.masked, None),
            (np.array([(1, [2, 3])], [("id", "i4"), ("box", "i2", 2)]), [{"id": 1, "box": [2, 3]}]),
            (np.array((1,), [("id", "i4")]), {"id": 1}),
            (dict(zip(*np.unique([5, 5], return_counts=True), strict=True)), {"5": 2}),
            ({np.str_("a"): np.float32(1)}, {"a": 1.0}),
            ({np.True_: 1}, [True, 1]),
        ]
        for value, form in cases:
            with self.subTest(form):
                self.assertEqual(repr(sent(value)), repr(form))

    def test_what_would_lose_its_meaning_is_refused(self) -> None:
        cases: list[tuple[object, str]] = [
            (np.datetime64(1, "ns"), r"datetime64\[ns\]"),
            (np.array([1], "timedelta64[ns]"), r"timedelta64\[ns\]"),
            ({np.timedelta64(1, "ns"): 1}, r"timedelta64\[ns\]"),
            (np.zeros(1, [("when", "datetime64[ns]")]), r"datetime64\[ns\].*\[0\]\['when'\]"),
            (np.array([1j]), "complex128"),
            (np.longdouble(1) / 3, "longdouble.*astype"),
        ]
        for value, message in cases:
            with self.subTest(message), self.assertRaisesRegex(CallFailed, f"cannot send .*{message}"):
                sent(value)

    def test_arrays_and_scalars_are_arguments(self) -> None:
        cases: list[tuple[object, object, object]] = [
            ([[1.5], [2.5]], np.ndarray, np.array([[1.5], [2.5]])),
            ([1, 2], NDArray[np.float32], np.array([1, 2], "float32")),
            ([], NDArray[np.int32], np.array([], "int32")),
            ([True], NDArray[np.bool_], np.array([True])),
            ([2**64 - 1, 1], NDArray[np.uint64], np.array([2**64 - 1, 1], "uint64")),
            (b"\1\2", np.ndarray, np.array([1, 2], "uint8")),
            ([b"\1", b"\0"], NDArray[np.uint8], np.array([[1], [0]], "uint8")),
            ([0.5], NDArray[np.floating], np.array([0.5])),
            (["a"], NDArray[np.str_], np.array(["a"])),
            ([0.5], ArrayLike, [0.5]),
            (3, np.int16, np.int16(3)),
        ]
        for value, annotation, expected in cases:
            with self.subTest(annotation):
                self.assertEqual(repr(received(value, annotation)), repr(expected))

    def test_an_argument_that_an_array_would_change_is_refused(self) -> None:
        cases: list[tuple[object, object]] = [
            ([1.5], NDArray[np.int64]),
            ([256], NDArray[np.uint8]),
            ([2], NDArray[np.bool_]),
            ([1e300], NDArray[np.float32]),
            ([2**24 + 1], NDArray[np.float32]),
            (["1"], NDArray[np.float64]),
            ([None], NDArray[np.float64]),
            ([1, "a"], np.ndarray),
            ([[1], [1, 2]], np.ndarray),
            (["a"], NDArray[np.floating]),
            (1, np.ndarray),
            ([1], np.int64),
        ]
        for value, annotation in cases:
            with self.subTest(value), self.assertRaisesRegex(CallFailed, "^value doesn't fit"):
                received(value, annotation)

    def test_all_of_an_array_in_a_buffer_counts_towards_the_memory_limit(self) -> None:
        self.assertEqual(len(reserve(SharedBuffer(np.zeros((2, 3))))), 48)

    def test_the_package_does_not_import_numpy(self) -> None:
        code = "import sys, host; host.sent(range(1)); assert 'numpy' not in sys.modules"
        subprocess.run([sys.executable, "-Bc", code], cwd=__file__.rpartition("/")[0], check=True)
