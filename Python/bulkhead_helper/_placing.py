"""Puts a Python helper beside its host, with a copy of the packages of the virtual environment that this runs in."""

import argparse
import ast
import compileall
import importlib.metadata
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


def reason_to_leave_out(path: Path, is_beside_script: bool) -> str | None:
    if (path / "pyvenv.cfg").exists():
        return "a virtual environment"
    if path.name == ".git" or is_beside_script and path.name.startswith("."):
        return "hidden"
    return None


def copy_code(source: Path, copy: Path, above: tuple[Path, ...] = ()) -> None:
    """A link is replaced by what it leads to, since the helper could not follow it."""
    if any(each.is_relative_to(source.resolve()) for each in (*above, copy.resolve())):
        raise Refusal(f"{source} leads back to a folder that holds the script or the host")
    copy.mkdir(parents=True)
    for path in sorted(source.iterdir()):
        if path.name == "__pycache__":
            continue
        if reason := reason_to_leave_out(path, is_beside_script=not above):
            print(f"Left out {path}, which is {reason}")
        elif path.is_dir():
            copy_code(path, copy / path.name, (*above, source.resolve()))
        elif path.is_file():
            shutil.copy(path, copy)
        else:
            raise Refusal(f"{path} is neither a file nor a folder, nor a link to one")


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


def gather(script: Path, resources: Path, final_place: Path) -> None:
    copy_code(script.parent, resources / "code")
    report_editable_installs()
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
    if folder.resolve().is_relative_to(script.parent.resolve()) or (script.parent / "Package.swift").exists():
        raise Refusal(
            f"{script} is among the host's files, and the helper gets a copy of everything beside its script. "
            "Move it and its manifest to a folder of its own"
        )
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
        gather(script, work / f"{name}.resources", folder.resolve() / f"{name}.resources")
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
    parser.add_argument(
        "script", type=Path, help="the helper's NAME.py, in a folder of its own with NAME.bulkhead.json"
    )
    parser.add_argument("folder", type=Path, help="the folder that the host is in")
    options = parser.parse_args()
    try:
        print(f"Wrote {place(options.script, options.folder)}")
    except (Refusal, OSError, SyntaxError) as error:
        sys.exit(f"bulkhead-python: {error}.")
