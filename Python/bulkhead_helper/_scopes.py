"""Evaluates annotations that are kept as text, including those that use names from `if TYPE_CHECKING:`."""

import __future__

import ast
import functools
import sys
from typing import Any, ForwardRef


def names_defined_by(statement: ast.stmt) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(statement):
        match node:
            case ast.alias(name=name, asname=alias):
                names.add(alias or name.partition(".")[0])
            case ast.Name(id=name, ctx=ast.Store()) | ast.ClassDef(name=name):
                names.add(name)
    return names


@functools.cache
def statements_in(path: str) -> list[ast.stmt]:
    """A module's statements under `if TYPE_CHECKING:`, and its `type` statements. None if it has no source."""
    try:
        with open(path, "rb") as source:
            module = ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return []
    statements: list[ast.stmt] = []
    for node in module.body:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            statements += node.body
        elif type(node).__name__ == "TypeAlias":
            statements.append(node)
    return statements


class Scope:
    """The names that a module's annotations can use. It never changes the module."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = dict(names)

    @classmethod
    def of_module(cls, name: str) -> "Scope":
        return cls(getattr(sys.modules.get(name), "__dict__", {}))

    def evaluate(self, annotation: str | ForwardRef) -> Any:
        defined: set[str] = set()
        while True:
            try:
                if isinstance(annotation, str):
                    return eval(annotation, self.names)
                if sys.version_info >= (3, 14):
                    return annotation.evaluate(locals=self.names)
                return eval(annotation.__forward_arg__, self.names)
            except NameError as error:
                self.define(error, defined)

    def value_of(self, alias: Any) -> Any:
        """What a `type` statement stands for. It sees only its module's real names, so it may have to be run again."""
        try:
            return alias.__value__
        except NameError:
            self.names.pop(alias.__name__, None)
            return self.evaluate(f"{alias.__name__}.__value__")

    def define(self, missing: NameError, defined: set[str]) -> None:
        """Runs only the statements that define this name, since the others may import what is slow or absent."""
        path = self.names.get("__file__") or ""
        statements = [each for each in statements_in(path) if missing.name in names_defined_by(each)]
        if not statements or not missing.name or missing.name in defined:
            raise missing
        defined.add(missing.name)
        code = compile(ast.Module(statements, []), path, "exec", __future__.annotations.compiler_flag)
        while True:
            try:
                return exec(code, self.names)  # noqa: S102 (it is the module's own source)
            except NameError as error:
                self.define(error, defined)
