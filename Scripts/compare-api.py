#!/usr/bin/python3
"""Describes an API from the compiler's symbol graphs, or compares it with a description. Scripts/check-api runs it.

    compare-api.py describe GRAPHS
    compare-api.py compare GRAPHS DESCRIPTION ACCEPTED

GRAPHS has a folder for each import. Declarations are matched by their names and their text, so one may move to any
module that the import re-exports. `compare` prints each break that the file ACCEPTED doesn't list, and each line of
that file that is no break. If it prints any, its status is 1.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

REQUIRED = " [required]"
"""Marks an exhaustive enum's case or a protocol's requirement. Adding one breaks a switch or a conforming type."""

FOR_GENERATED_CODE = re.compile(r"\bBulkheadStub\b|(?<![\w(])_[A-Za-z]")

Description = dict[str, set[str]]
"""Each import's declarations and conformances, as `Name: text`."""


def declaration(symbol: dict[str, Any]) -> str:
    """Returns the declaration's text, without the differences that no program notices."""
    text = "".join(part["spelling"] for part in symbol["declarationFragments"] if part["kind"] != "internalParam")
    text = text.replace(" :", ":").replace("nonisolated(nonsending) ", "").replace(" { get set }", "")
    text = re.sub(r"\blet (.*)", r"var \1 { get }", " ".join(text.split()))
    # What a protocol inherits is compared as its conformances, which have no order.
    text = re.sub(r"(protocol \w+):.*?( where |$)", r"\1\2", text)
    conditions = symbol.get("swiftExtension", {}).get("constraints", [])
    return text + "".join(f", if {each['lhs']} {each['kind']} {each['rhs']}" for each in conditions)


def describe_import(folder: Path) -> set[str]:
    graphs = [json.loads(path.read_bytes()) for path in folder.glob("*.symbols.json")]
    symbols = {symbol["identifier"]["precise"]: symbol for graph in graphs for symbol in graph["symbols"]}
    if not symbols:
        sys.exit(f"{folder} holds no symbols")
    links = [link for graph in graphs for link in graph["relationships"] if link["source"] in symbols]
    names = {key: ".".join(symbol["pathComponents"]) for key, symbol in symbols.items()}
    defaulted = {link["target"] for link in links if link["kind"] == "defaultImplementationOf"}
    required = {link["source"] for link in links if link["kind"] == "requirementOf"} - defaulted
    growing = {names[key] for key, symbol in symbols.items() if "@nonexhaustive" in declaration(symbol)}

    lines = set()
    for key, symbol in symbols.items():
        is_fixed_case = symbol["kind"]["identifier"] == "swift.enum.case" and owner(names[key]) not in growing
        lines.add(f"{names[key]}: {declaration(symbol)}{REQUIRED if key in required or is_fixed_case else ''}")
    for link in links:
        if link["kind"] in ("conformsTo", "inheritsFrom"):
            parent = names.get(link["target"]) or link.get("targetFallback", link["target"]).partition(".")[2]
            # The compiler adds these to every type that can have them.
            if parent not in ("Copyable", "Escapable", "SendableMetatype"):
                lines.add(f"{names[link['source']]}: {link['kind']} {parent}")
    return {line for line in lines if not FOR_GENERATED_CODE.search(line)}


def owner(line: str) -> str:
    """Returns the name of the type that a declaration is a member of."""
    return re.split(r"[(:]", line)[0].rstrip(".<").rpartition(".")[0]


def meaningful_lines(path: str) -> list[str]:
    return [line for line in Path(path).read_text().splitlines() if line and not line.startswith("#")]


def parse(path: str) -> Description:
    description: Description = {}
    lines: set[str] = set()
    for line in meaningful_lines(path):
        if line.startswith("import "):
            lines = description.setdefault(line.removeprefix("import "), set())
        else:
            lines.add(line)
    if not any(description.values()):
        sys.exit(f"{path} describes nothing")
    return description


def find_breaks(old: Description, new: Description) -> set[str]:
    breaks = set()
    for module, before in old.items():
        after = new.get(module, set())
        names = {line.partition(": ")[0] for line in before}
        gone = {line.removesuffix(REQUIRED) for line in before} - {line.removesuffix(REQUIRED) for line in after}
        breaks |= {f"{module}: removed or changed: {line}" for line in gone}
        breaks |= {
            f"{module}: new case or requirement: {line.removesuffix(REQUIRED)}"
            for line in after - before
            if line.endswith(REQUIRED) and owner(line) in names
        }
    return breaks


def describe(graphs: str) -> Description:
    return {folder.name: describe_import(folder) for folder in sorted(Path(graphs).iterdir())}


def main() -> None:
    match sys.argv[1:]:
        case ["describe", graphs]:
            for module, lines in describe(graphs).items():
                print(f"\nimport {module}", *sorted(lines), sep="\n")
        case ["compare", graphs, description, accepted_path]:
            breaks = find_breaks(parse(description), describe(graphs))
            accepted = set(meaningful_lines(accepted_path))
            for line in sorted(breaks - accepted):
                print(line)
            for line in sorted(accepted - breaks):
                print(f"accepted, but not a break: {line}")
            sys.exit(breaks != accepted)
        case _:
            sys.exit(__doc__)


main()
