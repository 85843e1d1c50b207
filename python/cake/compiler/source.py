"""What the compiler, the checker and the simulator take as a kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cake.errors import UsageError

if TYPE_CHECKING:
    from cake.lang import Definition


@dataclass(frozen=True)
class Source:
    """IR text. Findings at ops that carry no location of their own name the file `name`."""

    text: str
    name: str = "<ir>"


def search_ir(pattern: str, ir: str) -> str | None:
    """Reads one name from IR that may not even parse, outside its comment lines."""
    match = re.search(pattern, re.sub(r"^[ \t]*//.*", "", ir, flags=re.MULTILINE))
    return match[1] if match else None


def target_of(ir: str) -> str | None:
    return search_ir(r'"(sm_\w+)"', ir)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def source_of(source: Definition | Source | str, parameters: Mapping[str, Any]) -> Source:
    """The IR of a definition with `parameters` applied, or IR text as it is."""
    if isinstance(source, str):
        source = Source(source)
    if isinstance(source, Source):
        if given := [name for name, value in parameters.items() if value is not None]:
            raise UsageError(f"IR text has no parameters, but got {', '.join(given)}")
        return Source(_encodable(source.text), _encodable(source.name))
    if not callable(getattr(source, "ir", None)):
        raise UsageError(f"needs a kernel, a program or IR text, but got {type(source).__name__}")
    return Source(source.ir(**parameters))
