"""Puts a Python helper beside its host, with a copy of the packages of the virtual environment that this runs in."""

import argparse
import ast
import compileall
import json
import py_compile
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

# The sandbox lets a script's interpreter run only if it is in one of these.
INTERPRETER_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin")
INSTALLER = ("pip", "pip-*-info")
LAUNCHER = """#!{interpreter} -Iu
import os, runpy, site, sys

resources = os.path.realpath(__file__) + ".resources"
sys.path[:0] = [resources + "/code", resources + "/packages"]
site.addsitedir(resources + "/packages")
runpy.run_module({module!r}, run_name="__main__", alter_sys=True)
"""


class Refusal(Exception):
    pass


def system_interpreter() -> Path:
    if sys.prefix == sys.base_prefix:
        raise Refusal("run this from a virtual environment, since it copies all of that environment's packages")
    interpreter = Path(sys.executable).resolve()
    if str(interpreter.parent) not in INTERPRETER_FOLDERS:
        raise Refusal(
            f"this environment's Python is {interpreter}, and a sandbox runs only the system's. "
            "Make the environment with /usr/bin/python3 -m venv, without --copies"
        )
    return interpreter


def read_manifest(script: Path, resources: str) -> str:
    path = script.with_suffix(".bulkhead.json")
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError:
        example = '{"point": "org.example.notes.analyzer", "bundleIdentifier": "org.example.notes.in-python"}'
        raise Refusal(f"there is no {path} to say which point the helper serves. Write one like {example}") from None
    except ValueError as error:
        raise Refusal(f"{path} is not valid JSON: {error}") from None
    for key in ("point", "bundleIdentifier"):
        if not isinstance(manifest, dict) or not isinstance(manifest.get(key), str):
            raise Refusal(f'{path} must hold a JSON object with text under "{key}"')
    if not isinstance(manifest.get("resources", []), list):
        raise Refusal(f'"resources" in {path} must be a list')
    manifest["resources"] = sorted({*manifest.get("resources", []), resources})
    return json.dumps(manifest, indent=2) + "\n"


def gather(script: Path, resources: Path, final_place: Path) -> None:
    # The script's folder may hold much besides its modules and packages, such as the environment.
    (resources / "code").mkdir(parents=True)
    for module in script.parent.glob("*.py"):
        shutil.copy(module, resources / "code")
    for marker in script.parent.glob("*/__init__.py"):
        package = marker.parent
        shutil.copytree(package, resources / "code" / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    for packages in {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}:

        def left_out(folder: str, names: list[str], top: Path = packages) -> set[str]:
            return shutil.ignore_patterns("__pycache__", *(INSTALLER if Path(folder) == top else ()))(folder, names)

        shutil.copytree(packages, resources / "packages", ignore=left_out, dirs_exist_ok=True)
    # The helper can't write its own byte code, and copying the folder again would change the times that Python checks.
    compileall.compile_dir(
        resources, ddir=final_place, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH
    )


def place(script: Path, folder: Path) -> Path:
    if script.suffix != ".py" or "." in script.stem or not script.is_file():
        raise Refusal(f"{script} must be a file whose name ends in .py, and has no other dot")
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the one that the host is in, such as .build/debug")
    name = script.stem
    if name in sys.stdlib_module_names:
        raise Refusal(f"Python has a module of its own called {name}. Give the script another name")
    ast.parse(script.read_bytes(), script)
    executable = folder / name
    if executable.exists() and not (folder / f"{name}.resources/code/{script.name}").exists():
        raise Refusal(f"{executable} exists, and is not a Python helper. Give the script another name")
    launcher = LAUNCHER.format(interpreter=system_interpreter(), module=name)
    manifest = read_manifest(script, f"{name}.resources")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        work = Path(temporary)
        gather(script, work / f"{name}.resources", folder.resolve() / f"{name}.resources")
        (work / f"{name}.bulkhead.json").write_text(manifest)
        (work / name).write_text(launcher)
        (work / name).chmod(0o755)
        if (folder / f"{name}.resources").exists():
            (folder / f"{name}.resources").rename(work / ".old")
        for item in (f"{name}.resources", f"{name}.bulkhead.json", name):
            (work / item).replace(folder / item)
    return executable


def main() -> None:
    parser = argparse.ArgumentParser(prog="bulkhead-python", description=__doc__)
    parser.add_argument("script", type=Path, help="the helper's NAME.py, which has NAME.bulkhead.json beside it")
    parser.add_argument("folder", type=Path, help="the folder that the host is in")
    options = parser.parse_args()
    try:
        print(f"Wrote {place(options.script, options.folder)}")
    except (Refusal, OSError, SyntaxError) as error:
        sys.exit(f"bulkhead-python: {error}.")
