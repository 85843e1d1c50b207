"""Names, literals and templates of generated source."""

import keyword
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

Record = dict[str, Any]

HERE = Path(__file__).parent
_WIDTH = 100

_C_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char compl concept const consteval
    constexpr constinit decltype default delete do double enum explicit export extern false float
    friend goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private
    protected public register requires restrict short signed sizeof static static_assert struct
    switch template this thread_local throw true typedef typeid typename typeof union unsigned using
    virtual void volatile xor xor_eq errno linux unix stdin stdout stderr NULL EOF BUFSIZ
"""
# Those of the generated functions, and of PyTorch's schemas.
_OWN_WORDS = """
    arguments bytes call frame grid multiprocessors parameters resident_ctas self sizes stream
    values workspace workspace_bytes cake
"""
_RESERVED = frozenset([*_C_WORDS.split(), *_OWN_WORDS.split(), *keyword.kwlist])


def is_free(name: str) -> bool:
    """Whether C, C++ and Python all take `name`, and the support code does not use it."""
    plain = re.fullmatch(r"(?!cake_|CAKE_)[A-Za-z]\w*", name, re.ASCII)
    return bool(plain) and name not in _RESERVED and not re.fullmatch(r"(u?int\d+|size)_t", name)


class Scope:
    """Gives out identifiers that differ from each other, as near to the author's as it can."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def declare(self, wanted: str) -> str:
        name = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        if not re.match(r"(?!cake_|CAKE_)[A-Za-z]", name):
            name = f"v_{name}"
        stem, count = name, 0
        while not is_free(name) or name in self.taken:
            count += 1
            name = f"{stem}_{count if count > 1 else ''}"
        self.taken.add(name)
        return name


def quote(text: str) -> str:
    """A C string literal. A second question mark is escaped, or it could start a trigraph."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode())
    return '"' + "".join(plain).replace("??", "?\\077") + '"'


def prose(text: str) -> str:
    """`text`, made safe for one line of a comment or a docstring."""
    return re.sub(r'[\\"\s]|\?(?=\?)', lambda m: "'" if m[0] == '"' else " ", text).strip()


def listed(before: str, items: Sequence[str], after: str, indent: int = 0) -> str:
    """`before`, the items and `after`, over as many lines as they need."""
    lines = [" " * indent + before]
    for position, item in enumerate(items):
        item += "," if position + 1 < len(items) else after
        if len(lines[-1]) + len(item) >= _WIDTH:
            lines.append(" " * (indent + 4) + item)
        else:
            lines[-1] += " " * (position > 0) + item
    return "\n".join(lines) + ("" if items else after)


def render(template: str, **fields: object) -> str:
    return Template((HERE / "templates" / f"{template}.in").read_text()).substitute(fields)
