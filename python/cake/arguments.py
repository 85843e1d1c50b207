"""Reads the values of command-line options, for `cake` and for the commands that agents get."""

import argparse
import ast
import re
import unicodedata
from collections.abc import Sequence
from typing import Any


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def parse_choices(text: str) -> dict[str, list[Any]]:
    """Reads `a=1,2,b=(3,4)` as `{"a": [1, 2], "b": [(3, 4)]}`."""
    choices: dict[str, list[Any]] = {}
    values: list[Any] | None = None
    for item in re.split(r",(?![^()]*\))", text):
        name, equals, value = (part.strip() for part in item.rpartition("="))
        # As Python does with the names in a kernel.
        name = unicodedata.normalize("NFKC", name)
        if name in choices:
            raise argparse.ArgumentTypeError(f"`{name}` is given twice")
        if equals:
            values = choices.setdefault(name, [])
        if values is None or not value or (equals and not name.isidentifier()):
            raise argparse.ArgumentTypeError(f"needs NAME=VALUE[,NAME=VALUE...], but got `{text}`")
        values.append(_literal(value))
    return choices


def parse_settings(text: str) -> dict[str, Any]:
    choices = parse_choices(text)
    for name, values in choices.items():
        if len(values) != 1:
            raise argparse.ArgumentTypeError(f"needs one value for `{name}`, but got {len(values)}")
    return {name: values[0] for name, values in choices.items()}


def parse_shape(text: str) -> dict[str, int]:
    shape = parse_settings(text)
    for name, size in shape.items():
        if type(size) is not int or not 0 <= size < 2**63:
            raise argparse.ArgumentTypeError(
                f"needs a whole number from 0 to 2^63 - 1 for `{name}`, but got `{size}`"
            )
    return shape


def _whole_number(text: str, allowed: range, described: str) -> int:
    if not text.isdecimal() or int(text) not in allowed:
        raise argparse.ArgumentTypeError(f"needs a whole number {described}, but got `{text}`")
    return int(text)


def parse_count(text: str) -> int:
    return _whole_number(text, range(2**31), "below 2^31")


def parse_budget(text: str) -> int:
    return _whole_number(text, range(1, 2**63), "from 1 to 2^63 - 1")


def parse_positive(text: str) -> int:
    return _whole_number(text, range(1, 10**6 + 1), "from 1 to 10^6")


class Merge(argparse.Action):
    """Gathers the dictionaries of a repeated option into one."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, dict)
        setattr(namespace, self.dest, getattr(namespace, self.dest) | values)
