"""Turns a page that a reader follows into two shell scripts, which do what it says and check what it shows.

    steps.py PAGE CHECKOUT PLAIN_SCRIPT UNITS_SCRIPT

A block after "Write `PATH`:" is a file. A block of `sh` is run, unless it needs sudo. Each line of a `text` block after
it must be in its output, where an ellipsis stands for anything. From the first `bulkhead install` on, the steps need
systemd, and go in the second script.
"""

import re
import shlex
import sys
from pathlib import Path

BLOCK = re.compile(r"(?:Write\s+`([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def main() -> None:
    page, checkout, *outputs = map(Path, sys.argv[1:])
    scripts: tuple[list[str], list[str]] = ([], [])
    script = scripts[0]
    for path, language, block in BLOCK.findall(page.read_text()):
        text = block.replace("../bulkhead", str(checkout))
        if path:
            script.append(f"printf %s {shlex.quote(text)} >{shlex.quote(path)}")
        elif language == "sh" and "sudo" not in text:
            script = scripts[1] if "bulkhead install" in text else script
            script.append(f'{{\n{text}}} >"$output" 2>&1')
        elif language == "text":
            for line in text.splitlines():
                pattern = ".*".join(map(re.escape, line.split("…")))
                script.append(f'grep -qP -- {shlex.quote(pattern)} "$output"')
        elif language != "sh":
            sys.exit(f"{page}: no step uses this block:\n{block}")
    for lines, output in zip(scripts, outputs, strict=True):
        output.write_text("".join(f"{line}\n" for line in lines))


main()
