#!/usr/bin/python3
"""Prints what an import no longer shows, given two folders of the compiler's symbol graphs. Scripts/check-api runs it.

Declarations are matched by their names and their text, so one may move to any module that the import re-exports.
"""

import json
import re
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
    """Exhaustive enums' cases, and protocols' requirements. Adding one breaks a switch or a conforming type."""


def declaration(symbol: dict[str, Any]) -> str:
    """Returns the declaration's text, without the differences that no program notices."""
    text = "".join(part["spelling"] for part in symbol["declarationFragments"] if part["kind"] != "internalParam")
    text = text.replace(" :", ":").replace("nonisolated(nonsending) ", "").replace(" { get set }", "")
    text = re.sub(r"\blet (.*)", r"var \1 { get }", text)
    # What a protocol inherits is compared as its conformances, which have no order.
    text = re.sub(r"(protocol \w+):.*?( where |$)", r"\1\2", text)
    conditions = symbol.get("swiftExtension", {}).get("constraints", [])
    return text + "".join(f", if {each['lhs']} {each['kind']} {each['rhs']}" for each in conditions)


def read(folder: Path) -> Interface:
    graphs = [json.loads(path.read_bytes()) for path in folder.glob("*.symbols.json")]
    symbols = {symbol["identifier"]["precise"]: symbol for graph in graphs for symbol in graph["symbols"]}
    links = [link for graph in graphs for link in graph["relationships"] if link["source"] in symbols]
    names = {key: ".".join(symbol["pathComponents"]) for key, symbol in symbols.items()}
    defaulted = {link["target"] for link in links if link["kind"] == "defaultImplementationOf"}
    required = {link["source"] for link in links if link["kind"] == "requirementOf"} - defaulted
    growing = {names[key] for key, symbol in symbols.items() if "@nonexhaustive" in declaration(symbol)}

    interface = Interface(names=set(names.values()))
    for key, symbol in symbols.items():
        text = f"{names[key]}: {declaration(symbol)}"
        interface.offers.add(text)
        owner = names[key].rpartition(".")[0]
        if key in required or (symbol["kind"]["identifier"] == "swift.enum.case" and owner not in growing):
            interface.demands.add((owner, text))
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
