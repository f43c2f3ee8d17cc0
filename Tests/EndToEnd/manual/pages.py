"""Checks the manual's links, and that each paragraph of its examples is in the package that compiles them.

    pages.py PACKAGE MANIFESTS PAGE...

White space and comments don't count, and an ellipsis stands for anything. An example that is a whole manifest is
written to a folder of its own in MANIFESTS instead. The tutorial and the recipes are run whole by tutorial.test, so
only their links are checked here.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def squeezed(code: str) -> str:
    return re.sub(r"(^|\s)//.*|\s", "", code).replace(",]", "]")


def missing_examples(page: Path, compiled: str, manifests: Path) -> Iterator[str]:
    if page.stem == "tutorial" or page.parent.name == "recipes":
        return
    for number, (language, code) in enumerate(FENCED.findall(page.read_text())):
        if code.startswith("// swift-tools-version"):
            folder = manifests / f"{page.stem}-{number}"
            folder.mkdir(parents=True)
            (folder / "Package.swift").write_text(code)
        elif language in ("swift", "c"):
            for paragraph in code.split("\n\n"):
                parts = squeezed(paragraph).rstrip(",").split("…")
                if not re.search(".{0,200}".join(map(re.escape, parts)), compiled):
                    yield f"this is not compiled:\n{paragraph}"


def broken_links(page: Path) -> Iterator[str]:
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists():
            yield f"there is no {path}"
        elif anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            if anchor not in (re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings):
                yield f"{target.name} has no heading for #{anchor}"


def main() -> int:
    package, manifests, *pages = map(Path, sys.argv[1:])
    sources = [package / "Package.swift", *package.glob("Sources/*/*")]
    compiled = "\n".join(squeezed(source.read_text()) for source in sources)
    faults = [
        f"{page}: {fault}"
        for page in pages
        for fault in (*missing_examples(page, compiled, manifests), *broken_links(page))
    ]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


sys.exit(main())
