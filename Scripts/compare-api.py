#!/usr/bin/python3
"""Prints what an import no longer shows, given two folders of the compiler's symbol graphs. Scripts/check-api runs it.

Declarations are matched by their names and their text, so one may move to any module that the import re-exports.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Interface:
    """What one import shows."""

    names: set[str] = field(default_factory=set)
    offers: set[str] = field(default_factory=set)
    """Declarations and conformances. Removing one breaks the code that uses it."""
    demands: set[tuple[str, str]] = field(default_factory=set)
    """Each enum's cases and each protocol's requirements. Adding one breaks a switch or a conforming type."""


def declaration(symbol: dict[str, Any]) -> str:
    """Returns the declaration's text, without the parameter names that only its body sees."""
    text = "".join(part["spelling"] for part in symbol["declarationFragments"] if part["kind"] != "internalParam")
    conditions = symbol.get("swiftExtension", {}).get("constraints", [])
    where = "".join(f", if {each['lhs']} {each['kind']} {each['rhs']}" for each in conditions)
    return text.replace(" :", ":").replace(" = ", "=").replace("{ get set }", "").strip() + where


def read(folder: Path) -> Interface:
    graphs = [json.loads(path.read_bytes()) for path in folder.glob("*.symbols.json")]
    symbols = {symbol["identifier"]["precise"]: symbol for graph in graphs for symbol in graph["symbols"]}
    links = [link for graph in graphs for link in graph["relationships"] if link["source"] in symbols]
    names = {key: ".".join(symbol["pathComponents"]) for key, symbol in symbols.items()}
    defaulted = {link["target"] for link in links if link["kind"] == "defaultImplementationOf"}
    required = {link["source"] for link in links if link["kind"] == "requirementOf"} - defaulted

    interface = Interface(names=set(names.values()))
    for key, symbol in symbols.items():
        text = f"{names[key]}: {declaration(symbol)}"
        interface.offers.add(text)
        if key in required or symbol["kind"]["identifier"] == "swift.enum.case":
            interface.demands.add((names[key].rpartition(".")[0], text))
    for link in links:
        if link["kind"] in ("conformsTo", "inheritsFrom"):
            parent = names.get(link["target"]) or link.get("targetFallback", link["target"]).partition(".")[2]
            if not parent.startswith("_"):
                interface.offers.add(f"{names[link['source']]}: {link['kind']} {parent}")
    return interface


def main() -> None:
    old, new = (read(Path(folder)) for folder in sys.argv[1:])
    if not old.offers:
        sys.exit(f"{sys.argv[1]} holds no symbols")
    for text in sorted(old.offers - new.offers):
        print(f"removed or changed: {text}")
    for owner, text in sorted(new.demands - old.demands):
        if owner in old.names:
            print(f"new case or requirement: {text}")


main()
