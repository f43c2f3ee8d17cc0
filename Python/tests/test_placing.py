import os
import subprocess
import sys
import tempfile
import unittest
import venv
from pathlib import Path

import bulkhead_helper._placing

MANIFEST = '{"point": "org.example.a.b", "bundleIdentifier": "org.example.a.python"}'


class PlacingTests(unittest.TestCase):
    """Each test has an environment of its own, which is nearly empty and so is quick to copy."""

    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        (self.root / "app").mkdir()
        venv.create(self.root / "source/venv", symlinks=True)
        self.packages = "source/venv/lib/python{}.{}/site-packages".format(*sys.version_info)
        self.write({"source/job.py": "", "source/job.bulkhead.json": MANIFEST})

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def run_command(self, *command: str, status: int = 0) -> str:
        result = subprocess.run(
            command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60, check=False
        )
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def place(self, *options: str, folder: str = "app", status: int = 0) -> str:
        code = f"import runpy; runpy.run_path({bulkhead_helper._placing.__file__!r})['main']()"
        command = ("source/venv/bin/python", "-Ic", code, "source/job.py", folder, *options)
        return self.run_command(*command, status=status)

    def copied(self, folder: str = "app") -> set[str]:
        code = self.root / folder / "job.resources/code"
        files = (path for path in code.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
        return {str(path.relative_to(code)) for path in files}

    def output_of(self, script: str, *options: str) -> str:
        """Places the script, and runs it after it has been moved and its source has gone."""
        self.write({"source/job.py": script})
        self.place(*options)
        (self.root / "source").rename(self.root / "gone")
        (self.root / "app").rename(self.root / "moved app")
        return self.run_command("moved app/job")

    def test_a_package_needs_no_init_file(self) -> None:
        self.write({"source/tools/text/clean.py": "NAME = 'clean'"})
        self.assertEqual(self.output_of("from tools.text import clean; print(clean.NAME)"), "clean\n")

    def test_only_code_and_package_data_are_copied(self) -> None:
        code = {"job.py", "other.py", "fast.abi3.so", "loose/deep/part.py"}
        packages = {"kit/__init__.py", "kit/words.txt", "kit/web-pages/a.html", "loose/kit/__init__.py", "loose/kit/a"}
        data = {"key.pem", "secrets/token", "loose/key.pem", "loose/deep/key.pem", "old-copy/job.py", "venv/a.py"}
        hidden = {".env", ".a.py", ".git/a.py", "kit/.env", "kit/web-pages/.git/config", ".kit/__init__.py"}
        self.write({f"source/{name}": "" for name in code | packages | data | hidden})
        self.place()
        self.assertEqual(self.copied(), code | packages)

    def test_data_that_is_named_is_beside_the_script(self) -> None:
        self.write({"source/words.txt": "a", "source/model/v1/shape": "b", "shared/table": "c"})
        (self.root / "source/linked").symlink_to("../shared")
        (self.root / "source/empty").mkdir()
        script = """if True:
            from pathlib import Path
            here = Path(__file__).parent
            print(*((here / name).read_text() for name in ("words.txt", "model/v1/shape", "linked/table")))
            print((here / "linked").is_symlink(), (here / "empty").is_dir())
        """
        options = [f"--data=source/{name}" for name in ("words.txt", "model/v1", "linked", "empty")]
        self.assertEqual(self.output_of(script, *options), "a b c\nFalse True\n")

    def test_a_hidden_file_is_copied_only_if_it_is_named_itself(self) -> None:
        self.write({f"source/{name}": "" for name in ("model/a", "model/b.py", "model/.shape", "model/.env")})
        self.place("--data", "source/model", "--data", "source/model/.shape")
        self.assertEqual(self.copied(), {"job.py", "model/a", "model/b.py", "model/.shape"})

    def test_data_must_be_in_the_scripts_folder(self) -> None:
        self.write({"outside": ""})
        for path in ("outside", "source/../outside", "source/none"):
            self.assertIn("--data takes", self.place("--data", path, status=1))

    def test_what_is_left_out_is_named(self) -> None:
        names = (".env", "vendor/.git/config", "kit/__init__.py", "kit/.env", "words.txt", "__pycache__/old.pyc")
        self.write({f"source/{name}": "" for name in (*names, "old-kit/__init__.py")})
        record = f"{self.packages}/mine-1.dist-info"
        self.write(
            {f"{record}/METADATA": "Name: mine", f"{record}/direct_url.json": '{"dir_info": {"editable": true}}'}
        )
        output = self.place()
        left_out = ", ".join(
            f"source/{name}" for name in (".env", "kit/.env", "old-kit", "vendor", "venv", "words.txt")
        )
        self.assertIn(f"Left out: {left_out}. ", output)
        self.assertIn("Left out mine,", output)

    def test_the_script_may_be_among_the_hosts_files(self) -> None:
        self.write({"source/Package.swift": "", "source/dist/host": ""})
        for _ in range(2):
            self.place(folder="source/dist")
            self.assertEqual(self.copied("source/dist"), {"job.py"})
        self.assertIn("leads back", self.place("--data", "source/dist", folder="source/dist", status=1))

    def test_what_cannot_be_copied_is_refused_only_in_a_package(self) -> None:
        self.write({"source/kit/__init__.py": ""})
        os.mkfifo(self.root / "pipe")
        for target, message in (
            ("none", "neither a file"),
            (self.root / "pipe", "neither a file"),
            (".", "leads back"),
        ):
            with self.subTest(target):
                odd = self.root / "source/kit/odd"
                odd.symlink_to(target)
                before = set((self.root / "app").iterdir())
                self.assertRegex(self.place(status=1), f"source/kit/odd .*{message}")
                self.assertEqual(set((self.root / "app").iterdir()), before)
                odd = odd.rename(self.root / "source/odd")
                self.place()
                self.assertEqual(self.copied(), {"job.py", "kit/__init__.py"})
                odd.unlink()

    def test_a_package_that_would_run_in_place_of_the_script_is_refused(self) -> None:
        self.write({"source/job/__init__.py": ""})
        self.assertIn("another name", self.place(status=1))

    def test_a_child_has_the_same_packages(self) -> None:
        self.write({f"{self.packages}/installed.py": "", f"{self.packages}/more.pth": "more"})
        self.write({f"{self.packages}/more/added.py": "", "source/beside.py": "import installed, added; print('ok')"})
        script = """if __name__ == "__main__":
            import multiprocessing, os, subprocess, sys
            from pathlib import Path
            python = sys.executable
            subprocess.run([python, "-c", "import beside"])
            subprocess.run([python, "-m", "beside"], env={})
            subprocess.run([python, "-I", Path(__file__).with_name("beside.py")], cwd="/")
            subprocess.run([Path(os.path.abspath(python))], input=b"import beside")
            subprocess.run([python, "-c", "import subprocess, sys; subprocess.run([sys.executable, '-m', 'beside'])"])
            for method in ("spawn", "forkserver"):
                child = multiprocessing.get_context(method).Process(target=exec, args=["import beside"])
                child.start()
                child.join()
            print(subprocess.run([python, "-c", "raise SystemExit(7)"]).returncode)
            print(subprocess.run(["/usr/bin/python3", "-c", "import installed"], capture_output=True).returncode)
        """
        self.assertEqual(self.output_of(script), "ok\n" * 7 + "7\n1\n")

    def test_the_script_gets_its_arguments(self) -> None:
        self.write({"source/job.py": "import sys; print(sys.argv[1:])"})
        self.place()
        self.assertEqual(self.run_command("app/job", "-c", "a"), "['-c', 'a']\n")
