"""The disk cache of compiled programs. No failure of it is an error: the entry is just missed.

An entry is a line that names the format, the SHA-256 of the key and the rest, a line of JSON, and
the cubin.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any

_FORMAT = b"cake-cache 1"


def cache_dir() -> Path | None:
    """`$CAKE_CACHE_DIR`, else `cake` in the user's cache folder. None if the former is empty."""
    if (chosen := os.environ.get("CAKE_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cake")
    except RuntimeError:
        return None


def make_key(*parts: object) -> str:
    return hashlib.sha256(_FORMAT + json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _path(key: str) -> Path | None:
    folder = cache_dir()
    return folder and folder / "compiled" / key


def _digest(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def load(key: str) -> tuple[dict[str, Any], bytes] | None:
    if (path := _path(key)) is None:
        return None
    try:
        form, digest, body = path.read_bytes().split(b"\n", 2)
    except (OSError, ValueError):
        return None
    if form != _FORMAT or digest != _digest(key, body):
        return None
    record, _, cubin = body.partition(b"\n")
    return json.loads(record), cubin


def store(key: str, record: dict[str, Any], cubin: bytes) -> None:
    """Readers see the whole entry or none of it, whoever else is writing."""
    if (path := _path(key)) is None:
        return
    body = json.dumps(record).encode() + b"\n" + cubin
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(b"\n".join([_FORMAT, _digest(key, body), body]))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
