"""Runs the stages of `scripts/test` from the repository's root, and adds up their results."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import tidy

JOBS = str(len(os.sched_getaffinity(0)))
# These include headers that `cake export` writes.
NEED_AN_EXPORT = (":!examples/export", ":!*/programs/exported.c")
REPORT = Path("build/report.xml")


def sources(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    # These were written by a release, and not for it.
    command.append(":!test/python/compatibility/releases/*/stored/*")
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [name for name in listed.splitlines() if Path(name).exists()]


def checks(*commands: list[str]) -> Counter[str]:
    """Each command counts as one test."""
    return Counter("failed" if subprocess.run(c).returncode else "passed" for c in commands)


def tests(*command: str) -> Counter[str]:
    """Runs a command that writes a JUnit report."""
    REPORT.unlink(missing_ok=True)
    status = subprocess.run(command).returncode
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(REPORT).iter("testcase") if REPORT.exists() else ():
        tags = {child.tag for child in case}
        failed = tags & {"failure", "error"}
        counts["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
    if status and not counts["failed"]:
        counts["failed"] = 1
    return counts


STAGES: dict[str, Callable[[], Counter[str]]] = {
    "lit": lambda: tests("lit", "-sv", "-j", JOBS, f"--xunit-xml-output={REPORT}", "build/test"),
    "pytest": lambda: tests("pytest", "-q", "-n", JOBS, f"--junitxml={REPORT}"),
    "clang-format": lambda: checks(
        ["clang-format", "--dry-run", "--Werror", *sources("*.c", "*.cpp", "*.h")]
    ),
    "clang-tidy": lambda: tidy.check(sources("*.c", "*.cpp", *NEED_AN_EXPORT), int(JOBS)),
    "ruff": lambda: checks(["ruff", "check"], ["ruff", "format", "--check"]),
    "mypy": lambda: checks(["mypy"]),
}


def describe(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in STAGES]:
        print(f"no stage `{unknown[0]}`; there are {', '.join(STAGES)}", file=sys.stderr)
        return 2
    total: Counter[str] = Counter()
    summary = []
    for name in names or STAGES:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        counts = STAGES[name]()
        summary.append(f"{name:<14}{describe(counts)} in {time.monotonic() - start:.0f} s")
        total += counts
    print("", *summary, f"{total['passed']} passed, {total['failed']} failed", sep="\n")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
