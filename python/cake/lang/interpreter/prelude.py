"""Python's built-in functions that need control flow, written in the language."""

from collections.abc import Iterator
from typing import Any


def enumerate(iterable: Any, start: Any = 0) -> Iterator[tuple[Any, Any]]:
    for item in iterable:
        yield start, item
        start += 1
