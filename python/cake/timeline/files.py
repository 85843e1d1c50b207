"""Writes a timeline's files."""

from pathlib import Path

from cake.errors import UsageError


def save(path: Path | str, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
