"""A run on disk. Whatever the journal names is on the disk before the journal names it.

run.json        the format, the task and the settings
task/           the contract, and the files that it imports
journal.jsonl   one event a line, only ever appended to
candidates/ID/  the text as it was proposed, and as it was judged
"""

import contextlib
import datetime
import errno
import fcntl
import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from cake import formats
from cake.errors import CakeError, UsageError
from cake.evolve.history import Event, History
from cake.harness.loading import read_json, read_text
from cake.judge import Evaluation, Task
from cake.judge.candidate import JUDGED, SUFFIXES

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# A shorter value, or a number, is a setting, and hiding it would spoil innocent text.
_SHORTEST_SECRET = 8


class StorageError(CakeError):
    """The run's folder cannot be written."""


def _judged_name(language: str) -> str:
    return "judged.ptx" if language == "cuda" else JUDGED


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[^/\0]+", name) or name.startswith("."):
        raise ValueError(f"`{name}` is not the name of a file")
    return name


def _read_exactly(path: Path) -> str:
    """Line ends stay as they are, since candidates are told apart by their text."""
    return path.read_bytes().decode()


def _load_evaluation(path: Path, event: Event) -> Evaluation:
    folder, candidate = path / "candidates" / _plain_name(event["id"]), event["candidate"]
    language = candidate["language"]
    texts = {
        "text": _read_exactly(folder / f"kernel{SUFFIXES[language]}"),
        "files": {name: _read_exactly(folder / _plain_name(name)) for name in candidate["files"]},
    }
    ir = _read_exactly(folder / _judged_name(language)) if event["ir"] else ""
    return Evaluation.from_json(event | {"candidate": candidate | texts, "ir": ir})


def _read_header(path: Path) -> History:
    file = path / "run.json"
    if not file.is_file():
        raise UsageError(f"{path} is not a run's folder: it has no run.json")
    try:
        header = read_json(file)
        formats.RUN.check(header, file)
        task, folder = header["task"], (path / "task").resolve()
        files = {name: read_text(folder / _plain_name(name)) for name in header["files"]}
        members = task["shape"], task["target"], task["types"]
        return History(
            Task(task["name"], task["contract"], files, *members, folder), header["settings"]
        )
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{file} is damaged: {error!r}") from None


def _read(path: Path) -> tuple[History, int]:
    """Also the length of the journal's whole lines. A crash may have left part of another."""
    history, journal = _read_header(path), path / "journal.jsonl"
    content = journal.read_bytes() if journal.exists() else b""
    whole = content.rfind(b"\n") + 1
    for number, line in enumerate(content[:whole].splitlines(), 1):
        try:
            event = json.loads(line)
            has_one = event["event"] in ("evaluated", "confirmed")
            history.add(event, _load_evaluation(path, event) if has_one else None)
        except (ValueError, KeyError, TypeError, OSError) as error:
            raise UsageError(f"{journal}:{number}: the run is damaged: {error}") from None
    return history, whole


def read_run(path: Path) -> History:
    """Reads a run, even one that is going on. It runs nothing that the folder holds."""
    return _read(path)[0]


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class RunFolder:
    """One process at a time has a run open. Its threads may share it."""

    history: History

    def __init__(self, path: Path) -> None:
        """Takes the lock. Use `create` or `open`."""
        self.path = path
        self._lock = threading.RLock()
        self._secrets: set[str] = set()
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name) and not value.isdecimal():
                self.hide(value)
        with self._writing():
            path.mkdir(parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            self._journal = os.open(path / "journal.jsonl", flags, 0o666)
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UsageError(f"another process is running in {path}") from None

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / "run.json").exists()

    @classmethod
    def create(cls, path: Path, task: Task, settings: Mapping[str, Any] | None = None) -> Self:
        # A start that was cut short leaves an empty journal, and perhaps the task.
        journal = path / "journal.jsonl"
        unfinished = journal.is_file() and not journal.stat().st_size and not cls.exists(path)
        if path.exists() and not unfinished and (not path.is_dir() or any(path.iterdir())):
            raise UsageError(f"a new run needs an empty folder, but {path} is not one")
        folder = cls(path)
        header = {
            **formats.RUN.header,
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "task": task.to_json(),
            "files": list(task.files),
            "settings": dict(settings or {}),
        }
        with folder._closing_on_error():
            for name, text in task.files.items():
                folder.write(f"task/{name}", text)
            folder.write_json("run.json", header)
            folder._load()
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        _read_header(path)
        folder = cls(path)
        with folder._closing_on_error():
            folder._load()
        return folder

    def _load(self) -> None:
        self.history, self._length = _read(self.path)
        self._epoch = time.monotonic() - self.history.spent.seconds

    def close(self) -> None:
        os.close(self._journal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot write to {self.path}: {error.strerror}"
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                message += "; what was recorded is safe, so make room and run the command again"
            raise StorageError(message) from None

    @property
    def elapsed_s(self) -> float:
        """Over all sittings."""
        return round(time.monotonic() - self._epoch, 3)

    def hide(self, secret: str) -> None:
        """Keeps `secret` out of all that is written from now on."""
        if len(secret.strip()) >= _SHORTEST_SECRET:
            self._secrets.add(secret.strip())

    def scrub(self, value: Any) -> Any:
        """Text or JSON data, without the secrets."""
        if isinstance(value, str):
            for secret in sorted(self._secrets, key=len, reverse=True):
                value = value.replace(secret, HIDDEN)
            return value
        if isinstance(value, Mapping):
            return {self.scrub(key): self.scrub(each) for key, each in value.items()}
        return list(map(self.scrub, value)) if isinstance(value, list | tuple) else value

    def write(self, name: str, text: str) -> None:
        """Readers, and a run that is resumed, see the whole file or the one before."""
        path = self.path / name
        partial = path.with_name(f".{path.name}.partial")
        with self._lock, self._writing():
            made = [parent for parent in path.parents if not parent.exists()]
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.write(self.scrub(text).encode(errors="replace"))
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            for each in (path, *made):
                _sync(each.parent)

    def write_json(self, name: str, data: Any) -> None:
        self.write(name, json.dumps(self.scrub(data), indent=2) + "\n")

    def _append(self, event: Event, evaluation: Evaluation | None) -> None:
        event = self.scrub(event | {"elapsed_s": self.elapsed_s})
        line = json.dumps(event).encode() + b"\n"
        with self._writing():
            # Drops what a crash or a full disk has left of a line.
            os.ftruncate(self._journal, self._length)
            written = 0
            while written < len(line):
                written += os.write(self._journal, line[written:])
            os.fsync(self._journal)
        self._length += len(line)
        self.history.add(event, evaluation)

    def note(self, event: str, /, **members: Any) -> None:
        with self._lock:
            self._append({"event": event, **members}, None)

    def record(self, e: Evaluation, event: str = "evaluated") -> None:
        """A later record of a candidate replaces the earlier."""
        with self._lock:
            earlier = self.history.by_id.get(e.id)
            texts = {} if earlier else dict(e.candidate.texts)
            if e.ir and not (earlier and earlier.ir):
                texts[_judged_name(e.candidate.language)] = e.ir
            for name, text in texts.items():
                self.write(f"candidates/{e.id}/{name}", text)
            data = e.to_json()
            del data["candidate"]["text"]
            data["candidate"]["files"] = list(e.candidate.files)
            self._append({"event": event, **data, "ir": bool(e.ir)}, e)
