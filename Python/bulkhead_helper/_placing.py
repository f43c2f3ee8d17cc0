"""Puts a Python helper beside its host, with a copy of the packages of the virtual environment that this runs in."""

import argparse
import ast
import compileall
import importlib.machinery
import importlib.metadata
import json
import os
import py_compile
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

# The sandbox lets a script's interpreter run only if it is in one of these.
INTERPRETER_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin")
INSTALLER = ("pip", "pip-*-info")
MODULE_SUFFIXES = tuple(importlib.machinery.all_suffixes())
# The helper and its children both start with this. It is one line, as a .pth file needs.
SET_UP = (
    "import site, sys; "
    "sys.path[:0] = [{resources} + '/code', {resources} + '/packages']; "
    "site.addsitedir({resources} + '/packages'); "
    "sys.executable = '/' + {resources}.removesuffix('.resources')"
)
# The sandbox runs nothing in the resources, so this also serves as `sys.executable`. It knows that by the second slash
# that SET_UP puts before its path. It then runs Python under a name in the resources, which makes them Python's virtual
# environment, whatever the child's options and environment variables are.
LAUNCHER = """#!{interpreter} -Iu
import os, sys

resources = os.path.realpath(__file__) + ".resources"
if sys.argv[0].startswith("//"):
    os.execv(sys.executable, [resources + "/bin/python", *sys.argv[1:]])

import runpy
{set_up}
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


def visible_entries(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith(".") and path.name != "__pycache__" and not os.path.exists(path / "pyvenv.cfg")
    ]


def leads_back(folder: Path, above: tuple[Path, ...]) -> bool:
    return any(each.is_relative_to(folder.resolve()) for each in above)


def can_be_imported(folder: Path) -> bool:
    return folder.name.isidentifier() and os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)


def find_whole(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """A file, or a folder and all that is visible in it. `above` has the folders that a link must not lead back to."""
    if not path.is_file() and not path.is_dir():
        raise Refusal(f"{path} is neither a file nor a folder, nor a link to one")
    if leads_back(path, above):
        raise Refusal(f"{path} leads back to a folder that holds the script or the host")
    yield path
    for entry in visible_entries(path) if path.is_dir() else ():
        yield from find_whole(entry, (*above, path.resolve()))


def find_code(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Modules, and packages with their data. A folder with no __init__ can be imported too, but gives only code."""
    above = (*above, folder.resolve())
    for path in visible_entries(folder):
        if can_be_imported(path) and any(os.path.isfile(path / f"__init__{suffix}") for suffix in MODULE_SUFFIXES):
            yield from find_whole(path, above)
        elif path.name.endswith(MODULE_SUFFIXES) and os.path.isfile(path):
            yield path
        elif can_be_imported(path) and not leads_back(path, above):
            yield from find_code(path, above)


def find_data(path: Path, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    whole, top = Path(os.path.abspath(path)), os.path.abspath(folder)
    if not whole.parent.is_relative_to(top) or not whole.exists():
        raise Refusal(f"--data takes the path of a file or a folder inside {top}, and {path} is not one")
    return find_whole(folder / whole.relative_to(top), (*above, folder.resolve()))


def copy_code(script: Path, data: list[Path], copy: Path) -> None:
    """A link is replaced by what it leads to, since the helper could not follow it."""
    folder, above = script.parent, (copy.resolve(),)
    found = [script, *find_code(folder, above), *(each for path in data for each in find_data(path, folder, above))]
    names = {path.relative_to(folder) for path in found}
    names |= {parent for name in names for parent in name.parents}
    left_out: set[Path] = set()
    for name in sorted(names):
        if (folder / name).is_dir():
            (copy / name).mkdir(parents=True)
            left_out |= {name / path.name for path in (folder / name).iterdir() if path.name != "__pycache__"}
        else:
            shutil.copy(folder / name, copy / name)
    if left_out := left_out - names - {Path(f"{script.stem}.bulkhead.json")}:
        listed = ", ".join(str(folder / name) for name in sorted(left_out))
        print(f"Left out: {listed}. Name with --data any that the helper needs")


def report_editable_installs() -> None:
    for distribution in importlib.metadata.distributions(path=[sysconfig.get_path("purelib")]):
        if json.loads(distribution.read_text("direct_url.json") or "{}").get("dir_info", {}).get("editable"):
            print(f"Left out {distribution.name}, which is an editable install. If the helper needs it, drop pip's -e")


def write_environment(resources: Path, interpreter: Path) -> None:
    """Makes the resources a virtual environment, for the helper's children."""
    (resources / "pyvenv.cfg").write_text(f"home = {interpreter.parent}\ninclude-system-site-packages = true\n")
    site_packages = resources / Path(sysconfig.get_path("purelib")).relative_to(sys.prefix)
    site_packages.mkdir(parents=True)
    (site_packages / "bulkhead.pth").write_text(SET_UP.format(resources="sys.prefix") + "\n")


def gather(script: Path, data: list[Path], resources: Path, final_place: Path) -> None:
    copy_code(script, data, resources / "code")
    report_editable_installs()
    for packages in {Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")}:

        def left_out(folder: str, names: list[str], top: Path = packages) -> set[str]:
            return shutil.ignore_patterns("__pycache__", *(INSTALLER if Path(folder) == top else ()))(folder, names)

        shutil.copytree(packages, resources / "packages", ignore=left_out, dirs_exist_ok=True)
    # The helper can't write its own byte code, and copying the folder again would change the times that Python checks.
    compileall.compile_dir(
        resources, ddir=final_place, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH
    )


def place(script: Path, folder: Path, data: list[Path]) -> Path:
    if script.suffix != ".py" or "." in script.stem or not script.is_file():
        raise Refusal(f"{script} must be a file whose name ends in .py, and has no other dot")
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the host's, which `swift build --show-bin-path` prints")
    name = script.stem
    if (script.parent / name / "__init__.py").exists():
        raise Refusal(f"the package {script.parent / name} would hide {script}. Give the script another name")
    if name in sys.stdlib_module_names:
        raise Refusal(f"Python has a module of its own called {name}. Give the script another name")
    ast.parse(script.read_bytes(), script)
    executable = folder / name
    if executable.exists() and not (folder / f"{name}.resources/code/{script.name}").exists():
        raise Refusal(f"{executable} exists, and is not a Python helper. Give the script another name")
    interpreter = system_interpreter()
    launcher = LAUNCHER.format(interpreter=interpreter, set_up=SET_UP.format(resources="resources"), module=name)
    manifest = read_manifest(script, f"{name}.resources")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        work = Path(temporary)
        gather(script, data, work / f"{name}.resources", folder.resolve() / f"{name}.resources")
        write_environment(work / f"{name}.resources", interpreter)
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
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder inside the script's folder, to copy as well as the modules and packages there",
    )
    options = parser.parse_args()
    try:
        print(f"Wrote {place(options.script, options.folder, options.data)}")
    except (Refusal, OSError, SyntaxError) as error:
        sys.exit(f"bulkhead-python: {error}.")
