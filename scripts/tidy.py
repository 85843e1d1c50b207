"""Runs clang-tidy on the files that have changed since it last passed them on this machine.

A file has changed if it, a project header that it includes, or `.clang-tidy` has. The most recently
committed go first, and what does not fit in the time allowed is reported as skipped.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUDGET_S = float(os.environ.get("CAKE_TIDY_BUDGET_S", 15 * 60))
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cake-tidy-1")


@functools.cache
def included(path: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    found = (folder / name for name in names for folder in (path.parent, Path("include")))
    return [Path(os.path.normpath(header)) for header in found if header.is_file()]


def stamp(source: Path) -> Path:
    files = [source]
    for file in files:
        files += [header for header in included(file) if header not in files]
    digest = hashlib.sha256()
    for file in (Path(".clang-tidy"), *files):
        digest.update(f"{file}\n{file.read_text()}".encode())
    return PASSED / digest.hexdigest()


def newest_first(names: list[str]) -> list[str]:
    command = ["git", "log", "--name-only", "--format="]
    log = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    age = {name: position for position, name in enumerate(dict.fromkeys(log))}
    return sorted(names, key=lambda name: age.get(name, -1))


def check(names: list[str], jobs: int) -> Counter[str]:
    database = json.loads(Path("build/compile_commands.json").read_text())
    compiled = {Path(entry["file"]).resolve() for entry in database}
    # The few sources that the main build leaves out still compile with its headers.
    llvm = subprocess.check_output(["llvm-config", "--includedir"], text=True).strip()
    folders = (Path("build/include").resolve(), Path("build/example").resolve(), llvm)
    flags = (f"-I{Path('include').resolve()}", *(f"-isystem{folder}" for folder in folders))
    deadline = time.monotonic() + BUDGET_S
    PASSED.mkdir(parents=True, exist_ok=True)

    def check_one(name: str) -> str:
        passed = stamp(Path(name))
        if passed.exists():
            return "passed"
        if time.monotonic() > deadline:
            print(f"{name}: skipped, for lack of time", flush=True)
            return "skipped"
        start = time.monotonic()
        command = ["clang-tidy", "--quiet", name]
        if Path(name).resolve() in compiled:
            command += ["-p", "build"]
        else:
            command += ["--", "-std=c11" if name.endswith(".c") else "-std=c++17", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        print(f"{name}: {time.monotonic() - start:.0f} s", flush=True)
        if result.returncode:
            print(result.stdout or result.stderr, flush=True)
            return "failed"
        passed.touch()
        return "passed"

    with ThreadPoolExecutor(jobs) as threads:
        return Counter(threads.map(check_one, newest_first(names)))
