"""What a run has learnt so far, so that it can go on after an interruption.

The first line has the domain and the split. Each other is `[kind, subject, value]`, where the
subject names all that the value depends on, so nothing stale is ever found.
"""

import fcntl
import json
from pathlib import Path
from typing import Any

from cake import formats
from cake.errors import UsageError
from cake.portfolio.files import Declared


class Journal:
    def __init__(self, folder: Path, declared: Declared) -> None:
        self.path = path = folder / f"{declared.name}-{declared.split_sha256[:12]}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b")
        self._values: dict[str, Any] = {}
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._read(declared)
        except BlockingIOError:
            self.close()
            raise UsageError(f"another run is using {path}") from None
        except (ValueError, TypeError, KeyError):
            self.close()
            raise UsageError(f"{path} is no journal of this portfolio, or is damaged") from None
        except UsageError:
            self.close()
            raise

    def _read(self, declared: Declared) -> None:
        self._file.seek(0)
        # What follows the last newline was cut short.
        *lines, torn = self._file.read().split(b"\n")
        head = {**formats.PORTFOLIO_JOURNAL.header, "split_sha256": declared.split_sha256}
        if lines:
            formats.PORTFOLIO_JOURNAL.check(stored := json.loads(lines[0]), self.path)
            if stored["split_sha256"] != declared.split_sha256:
                raise ValueError
        for kind, subject, value in map(json.loads, lines[1:]):
            self._values[json.dumps([kind, subject])] = value
        self._file.truncate(self._file.tell() - len(torn))
        if not lines:
            self._append(head | declared.split())

    def _append(self, record: object) -> None:
        self._file.write(json.dumps(record).encode() + b"\n")
        self._file.flush()

    def get(self, kind: str, *subject: object) -> Any:
        return self._values.get(json.dumps([kind, subject]))

    def put(self, kind: str, *subject: object, value: object) -> None:
        self._append([kind, subject, value])
        self._values[json.dumps([kind, subject])] = value

    def close(self) -> None:
        self._file.close()
