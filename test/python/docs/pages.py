"""Reads the examples of a page, and runs them in order in one folder, as a reader would.

docs/extending.md says what each language and each mark means.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import cake
from cake.cli.main import make_parser

ROOT = Path(__file__).parents[3]
# The other pages are generated, or are the rules', whose examples analysis/test_rules.py runs.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
UPDATING = bool(os.environ.get("CAKE_UPDATE_DOCS"))

_BLOCK = re.compile(r"^(?:<!-- example: ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
_MARK = re.compile(r"(file|edit|from|needs|tested in|status) (.+)")


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    code: str
    marks: dict[str, str]

    @property
    def needs(self):
        return set(self.marks["needs"].split(" and ")) if "needs" in self.marks else set()

    def commands(self):
        """Each command, with the output that the page shows for it."""
        text = self.code.replace("\\\n", " ")
        if self.language == "sh":
            return [(line, "") for line in text.splitlines() if line.strip()]
        parts = re.split(r"^\$ (.*)\n", text, flags=re.M)
        assert not parts[0], "a console block starts with `$ `"
        return list(zip(parts[1::2], parts[2::2], strict=True))


def examples_of(page):
    text = page.read_text()
    found = []
    for block in _BLOCK.finditer(text):
        marks = [_MARK.fullmatch(mark) for mark in block[1].split("; ")] if block[1] else []
        assert all(marks), f"{page} has an unknown mark in `{block[1]}`"
        line = text.count("\n", 0, block.start()) + 1
        found.append(Example(page, line, block[2], block[3], dict(m.groups() for m in marks)))
    return found


def _words(text):
    return " ".join(text.split())


def _check_flags(command):
    """Of a command that cannot run here."""
    words = shlex.split(command, comments=True)
    if words[0].startswith("scripts/"):
        assert os.access(ROOT / words[0], os.X_OK)
    if "cake" in (names := [word.removeprefix("scripts/") for word in words]):
        make_parser().parse_args(words[names.index("cake") + 1 :])


class Reader:
    """`has` is what this host can give an example that needs something."""

    def __init__(self, folder, has=()):
        self.folder, self.has, self.names = folder, set(has), {"__name__": "example"}
        (folder / "examples").symlink_to(ROOT / "examples")
        (folder / "bin").mkdir()
        (folder / "bin/cake").write_text(f'#!/bin/sh\nexec {sys.executable} -m cake "$@"\n')
        (folder / "bin/cake").chmod(0o755)
        package = Path(cake.__file__).parent
        path = [folder / "bin", package, *os.get_exec_path(), Path(sys.executable).parent]
        self.variables = os.environ | {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": str(package.parent),
        }

    def follow(self, page):
        for example in examples_of(page):
            try:
                self._follow(example)
            except BaseException as error:
                error.add_note(f"in the example at {page}:{example.line}")
                raise
        return self.names

    def _follow(self, example):
        marks, code = example.marks, example.code
        if "tested in" in marks:
            test = (ROOT / marks["tested in"]).read_text()
            assert example.page.name in test, "that test does not name this page"
        elif "from" in marks:
            quoted = _words((ROOT / marks["from"]).read_text())
            for part in code.split("\n\n"):
                assert _words(part) in quoted, f"{marks['from']} no longer has:\n{part}"
        elif "file" in marks:
            (self.folder / marks["file"]).write_text(code)
        elif "edit" in marks:
            self._edit(self.folder / marks["edit"], code)
        elif example.language in ("sh", "console"):
            for command, shown in example.commands():
                if example.needs <= self.has:
                    self._run_command(example, command, shown)
                else:
                    _check_flags(command)
        elif example.language == "python":
            self._run_python(example)
        elif example.language == "mlir":
            assert (report := cake.check(code)).verdict == "pass", str(report)
        elif example.language == "json":
            json.loads(code)
        else:
            assert example.language == "text", "nothing runs this language; give it a mark"

    def _edit(self, path, diff):
        lines = diff.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != skip) for skip in "+-")
        assert path.read_text().count(old) == 1, "the diff needs one place in the file"
        path.write_text(path.read_text().replace(old, new))

    def _run_command(self, example, command, shown):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == int(example.marks.get("status", 0)), done.stdout + done.stderr
        if shown and UPDATING:
            old, new = (f"{command}\n{output}" for output in (shown, done.stdout))
            example.page.write_text(example.page.read_text().replace(old, new, 1))
        elif shown:
            assert done.stdout == shown, f"if this is right, set CAKE_UPDATE_DOCS=1:\n{done.stdout}"

    def _run_python(self, example):
        # The front end reads a kernel's source, so it needs a file.
        (path := self.folder / f"example_{example.line}.py").write_text(example.code)
        code = compile(example.code, str(path), "exec")
        if not example.needs <= self.has:
            return
        known = set(sys.modules)
        sys.path.insert(0, str(self.folder))
        try:
            with contextlib.chdir(self.folder):
                exec(code, self.names)
        finally:
            sys.path.remove(str(self.folder))
            for name in {path.stem for path in self.folder.glob("*.py")} - known:
                sys.modules.pop(name, None)
