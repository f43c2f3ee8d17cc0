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

    def place(self, folder: str = "app", status: int = 0) -> str:
        code = f"import runpy; runpy.run_path({bulkhead_helper._placing.__file__!r})['main']()"
        return self.run_command("source/venv/bin/python", "-Ic", code, "source/job.py", folder, status=status)

    def output_of(self, script: str) -> str:
        """Places the script, and runs it after it has been moved and its source has gone."""
        self.write({"source/job.py": script})
        self.place()
        (self.root / "source").rename(self.root / "gone")
        (self.root / "app").rename(self.root / "moved app")
        return self.run_command("moved app/job")

    def test_a_package_needs_no_init_file(self) -> None:
        self.write({"source/tools/text/clean.py": "NAME = 'clean'"})
        self.assertEqual(self.output_of("from tools.text import clean; print(clean.NAME)"), "clean\n")

    def test_data_is_beside_the_script(self) -> None:
        self.write({"source/words.txt": "a", "source/model/v1/.shape": "b", "shared/table": "c"})
        (self.root / "source/linked").symlink_to("../shared")
        (self.root / "source/empty").mkdir()
        script = """if True:
            from pathlib import Path
            here = Path(__file__).parent
            print(*((here / name).read_text() for name in ("words.txt", "model/v1/.shape", "linked/table")))
            print((here / "linked").is_symlink(), (here / "empty").is_dir())
        """
        self.assertEqual(self.output_of(script), "a b c\nFalse True\n")

    def test_what_is_left_out_is_named(self) -> None:
        self.write({"source/.env": "", "source/vendor/.git/config": "", "source/__pycache__/old.pyc": ""})
        record = f"{self.packages}/mine-1.dist-info"
        self.write(
            {f"{record}/METADATA": "Name: mine", f"{record}/direct_url.json": '{"dir_info": {"editable": true}}'}
        )
        output = self.place()
        for name in ("source/.env", "source/vendor/.git", "source/venv", "mine"):
            self.assertIn(f"Left out {name},", output)
        copied = {path.name for path in (self.root / "app/job.resources/code").rglob("*")}
        self.assertEqual(copied & {".env", ".git", "venv", "old.pyc"}, set())

    def test_the_hosts_files_are_not_given_to_the_helper(self) -> None:
        (self.root / "source/.build").mkdir()
        for folder in ("source/.build", "source"):
            self.assertIn("a folder of its own", self.place(folder, status=1))
        self.write({"source/Package.swift": ""})
        self.assertIn("a folder of its own", self.place(status=1))

    def test_what_cannot_be_copied_is_refused(self) -> None:
        odd = self.root / "source/odd"
        os.mkfifo(self.root / "pipe")
        for target, message in (("none", "neither a file"), ("../pipe", "neither a file"), (".", "leads back")):
            odd.symlink_to(target)
            with self.subTest(target):
                self.assertRegex(self.place(status=1), f"source/odd .*{message}")
                self.assertEqual(list((self.root / "app").iterdir()), [])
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
