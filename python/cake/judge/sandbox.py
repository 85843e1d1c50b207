"""Runs a program on a candidate's text, confined as far as this host allows.

With bubblewrap, the program has no network and sees only the system's programs and libraries, the
folders that it is given, and a private folder. In every case it has limits on memory, time and
output, and an environment that is built from nothing.
"""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MEMORY_BYTES = 8 << 30
# Of any one file, the program's output included.
FILE_BYTES = 64 << 20

_PRIVATE = "/candidate"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
_LIMITS = "limits on memory, time and output, and an empty environment"


@dataclass(frozen=True)
class Result:
    # None if it ran out of time. Above 128, it was killed by that signal less 128.
    status: int | None
    stdout: str
    stderr: str


def _works(*command: str) -> bool:
    try:
        return subprocess.run(command, capture_output=True, timeout=30, check=False).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _isolation(program: str) -> list[str]:
    command = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += [
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--size",
        str(4 * FILE_BYTES),
        "--tmpfs",
        "/tmp",
    ]
    return command + [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]


@functools.cache
def bubblewrap() -> str | None:
    """Its path, if it is installed and this host lets it make namespaces."""
    program = shutil.which("bwrap")
    return program if program and _works(*_isolation(program), "/bin/true") else None


@functools.cache
def _can_unshare() -> bool:
    return _works(*_UNSHARE, "true")


def describe() -> str:
    """The confinement that `run` gives here."""
    if bubblewrap():
        return f"bubblewrap: no network, none of the user's files, {_LIMITS}"
    if _can_unshare():
        return f"no bubblewrap, so the user's files are open to it: no network, {_LIMITS}"
    return f"no bubblewrap, so the user's files and the network are open to it: only {_LIMITS}"


def _confine(folder: str, readable: Sequence[Path], hidden: Sequence[Path]) -> list[str]:
    if (program := bubblewrap()) is None:
        return [shutil.which(_UNSHARE[0]) or "", *_UNSHARE[1:]] if _can_unshare() else []
    command = _isolation(program)
    for path in readable:
        command += ["--ro-bind-try", str(path), str(path)]
    for path in hidden:
        if path.is_dir() and any(map(path.is_relative_to, readable)):
            command += ["--tmpfs", str(path), "--remount-ro", str(path)]
    command += ["--ro-bind", folder, _PRIVATE, "--chdir", _PRIVATE]
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/"]


@contextlib.contextmanager
def folder_of(files: Mapping[str, str]) -> Iterator[str]:
    """A temporary folder that holds `files`."""
    with tempfile.TemporaryDirectory(prefix="cake-", ignore_cleanup_errors=True) as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8", errors="replace")
        yield folder


def run(
    argv: Sequence[str],
    files: Mapping[str, str],
    readable: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
    timeout_s: int = 60,
) -> Result:
    """Runs `argv` in a folder that holds `files`. It may write under `$TMPDIR`.

    `hidden` are folders within the `readable` ones that it must not see. In what it prints, the
    paths of `files` become their bare names.
    """
    # The shell counts memory in KiB, and files in blocks of 512 bytes.
    limits = {"v": MEMORY_BYTES >> 10, "f": FILE_BYTES >> 9, "t": timeout_s + 1, "c": 0}
    script = " && ".join([*(f"ulimit -{flag} {n}" for flag, n in limits.items()), 'exec "$@"'])
    with (
        folder_of(files) as folder,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        inside = _PRIVATE if bubblewrap() else str(Path(folder).resolve())
        scratch = "/tmp" if bubblewrap() else inside
        environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": scratch}
        process = subprocess.Popen(
            [*_confine(folder, readable, hidden), "/bin/sh", "-c", script, "sh", *argv],
            cwd=folder,
            env={**environment, "TMPDIR": scratch, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        status: int | None = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout_s)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        texts = []
        for stream in (stdout, stderr):
            stream.seek(0)
            texts.append(stream.read().decode(errors="replace").replace(f"{inside}/", ""))
    return Result(128 - status if status and status < 0 else status, *texts)


def explain(result: Result, doing: str) -> str:
    """Why a program gave no answer."""
    if result.status is None or result.status == 128 + signal.SIGXCPU:
        return f"{doing} ran out of time"
    killed = result.status - 128 in signal.valid_signals()
    cause = signal.strsignal(result.status - 128) if killed else f"exit status {result.status}"
    return f"{doing} failed ({cause})" + f":\n{result.stderr.strip()[-4000:]}" * bool(result.stderr)
