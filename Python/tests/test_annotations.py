import importlib
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from host import CallFailed, call

MODELS = """
from dataclasses import dataclass

@dataclass
class Note:
    title: str
"""
PRELUDE = """
import dataclasses, functools, typing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    import heavy
    from absent import Absent
    from .models import Note
    Notes = Sequence[Note]
"""


class AnnotationTests(unittest.TestCase):
    def call(
        self, source: str, argument: object = None, first_line: str = "from __future__ import annotations"
    ) -> object:
        """Calls `handler` in a module that has this source."""
        with tempfile.TemporaryDirectory() as folder:
            package = Path(tempfile.mkdtemp(dir=folder))
            Path(folder, "heavy.py").touch()
            (package / "models.py").write_text(MODELS)
            (package / "script.py").write_text(first_line + PRELUDE + textwrap.dedent(source))
            sys.path.append(folder)
            self.addCleanup(sys.path.remove, folder)
            return call(importlib.import_module(f"{package.name}.script").handler, argument)

    def test_a_return_annotation_never_fails_a_call(self) -> None:
        for annotation in ("Sequence[int]", "Absent", "list[Absent]", "typing.Nothing", "'a list of ids'", "int[1]"):
            with self.subTest(annotation):
                self.assertEqual(self.call(f"def handler() -> {annotation}: return [{{}}]"), [{}])

    def test_names_under_type_checking_are_understood(self) -> None:
        for annotation in ("Sequence[Note]", "Notes", "list['Note']", "Notes | None"):
            with self.subTest(annotation):
                source = f"def handler(notes: {annotation}): return notes[0].title"
                self.assertEqual(self.call(source, [{"title": "a"}]), "a")
        self.assertEqual(self.call("def handler() -> Mapping[bool, int]: return {}"), [])
        self.assertNotIn("heavy", sys.modules)

    def test_annotations_that_take_no_argument_are_ignored(self) -> None:
        source = """
            @dataclasses.dataclass
            class Job:
                shared: typing.ClassVar[Absent]
                note: typing.Final[Note]
                model: Absent = None
                cache: Absent = dataclasses.field(init=False, default=None)

            def handler(job: Job, *, model: Absent = None) -> Job:
                job.cache = job.note.title
                return job
        """
        expected = {"note": {"title": "a"}, "model": None, "cache": "a"}
        self.assertEqual(self.call(source, {"note": {"title": "a"}}), expected)

    def test_a_typed_dict_may_lack_what_is_not_required(self) -> None:
        source = """
            class Job(typing.TypedDict):
                note: Note
                page: typing.NotRequired[int]

            def handler(job: Job): return [job["note"].title, "page" in job]
        """
        self.assertEqual(self.call(source, {"note": {"title": "a"}}), ["a", False])

    def test_a_type_may_refer_to_itself(self) -> None:
        source = """
            Tree = typing.Union[list["Tree"], "Note"]
            def handler(tree: Tree): return tree[0][0].title
        """
        self.assertEqual(self.call(source, [[{"title": "a"}]]), "a")

    def test_a_handler_may_be_any_callable(self) -> None:
        source = """
            def title(prefix: Absent, note: Note) -> Absent: return prefix + note.title

            class Reader:
                def __call__(self, note: Note) -> Absent: return note.title

            handler = {}
        """
        for handler in ("Reader()", "Reader().__call__", "functools.partial(functools.singledispatch(title), '')"):
            with self.subTest(handler):
                self.assertEqual(self.call(source.format(handler), {"title": "a"}), "a")

    def test_an_argument_whose_type_is_unknown_is_refused(self) -> None:
        cases = [("Absent", "No module named 'absent'"), ("Misspelt", "name 'Misspelt' is not defined")]
        for annotation, cause in cases:
            message = f"^value is annotated with '{annotation}', which can't be evaluated: {cause}"
            with self.subTest(annotation), self.assertRaisesRegex(CallFailed, message):
                self.call(f"def handler(value: {annotation}): ...", {})

    @unittest.skipIf(sys.version_info < (3, 12), "the type statement needs Python 3.12")
    def test_a_type_statement_is_understood(self) -> None:
        source = """
            type Many[T] = list[T]
            type Shelf = Many[Note]
            def handler(notes: Shelf): return notes[0].title
        """
        self.assertEqual(self.call(source, [{"title": "a"}]), "a")

    @unittest.skipIf(sys.version_info < (3, 14), "annotations are evaluated lazily from Python 3.14")
    def test_lazy_annotations_are_understood(self) -> None:
        source = """
            class Job(typing.TypedDict):
                notes: Sequence[Note] | None

            @dataclasses.dataclass
            class Batch:
                job: Job
                last: list[Note] | Note

            def handler(batch: Batch | Note) -> Absent: return batch.job["notes"][0].title + batch.last.title
        """
        batch = {"job": {"notes": [{"title": "a"}]}, "last": {"title": "b"}}
        self.assertEqual(self.call(source, batch, first_line=""), "ab")
