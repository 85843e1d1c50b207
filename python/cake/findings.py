"""Faults and hints as data, with their text and JSON renderings."""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Location:
    """A place in the author's source. Lines and columns count from 1; 0 is unknown."""

    file: str = ""
    line: int = 0
    column: int = 0

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Location:
        return cls(data["file"], data["line"], data["column"])

    def to_json(self) -> dict[str, Any]:
        return {"file": self.file, "line": self.line, "column": self.column}

    def __str__(self) -> str:
        """A file below the working directory is named from there."""
        file = self.file
        with contextlib.suppress(OSError):
            file = file.removeprefix(f"{Path.cwd()}/")
        return ":".join(str(part) for part in (file, self.line, self.column) if part)

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column, if the file can be read."""
        text = linecache.getline(self.file, self.line).rstrip() if self.file else ""
        if not text:
            return []
        if not 1 <= self.column <= len(text) + 1:
            return [text]
        indent = "".join(c if c == "\t" else " " for c in text[: self.column - 1])
        return [text, indent + "^"]


@dataclass(frozen=True)
class Note:
    """Another party to a finding."""

    location: Location
    message: str

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Note:
        return cls(Location.from_json(data["location"]), data["message"])

    def to_json(self) -> dict[str, Any]:
        return {"location": self.location.to_json(), "message": self.message}


@dataclass(frozen=True)
class Finding:
    """One cause of trouble. Match on `rule`, never on the text."""

    rule: str
    gate: str
    severity: str
    message: str
    location: Location = Location()
    notes: tuple[Note, ...] = ()
    help: str = ""
    role: str | None = None
    resource: str | None = None
    stage: int | None = None
    shape: Mapping[str, int] | None = field(default=None, hash=False)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Finding:
        return cls(
            data["rule"],
            data["gate"],
            data["severity"],
            data["message"],
            Location.from_json(data["location"]),
            tuple(Note.from_json(note) for note in data["notes"]),
            data["help"],
            data.get("role"),
            data.get("resource"),
            data.get("stage"),
            data.get("shape"),
        )

    def to_json(self) -> dict[str, Any]:
        optional = {
            "role": self.role,
            "resource": self.resource,
            "stage": self.stage,
            "shape": None if self.shape is None else dict(self.shape),
        }
        return {
            "rule": self.rule,
            "gate": self.gate,
            "severity": self.severity,
            "message": self.message,
            "location": self.location.to_json(),
            "notes": [note.to_json() for note in self.notes],
            "help": self.help,
            **{key: value for key, value in optional.items() if value is not None},
        }

    def render(self, *, source: bool = True) -> str:
        """Compiler-style text; with `source`, each place shows its line and a caret."""
        lines: list[str] = []

        def add(location: Location, text: str, *, excerpt: bool) -> None:
            lines.append(f"{location}: {text}" if location.file else text)
            if excerpt:
                lines.extend(location.excerpt())

        add(self.location, f"{self.severity}: [{self.rule}] {self.message}", excerpt=source)
        for note in self.notes:
            fresh = note.location != self.location
            add(note.location, f"note: {note.message}", excerpt=source and fresh)
        if self.shape:
            sizes = ", ".join(f"{name}={value}" for name, value in self.shape.items())
            add(self.location, f"note: with {sizes}", excerpt=False)
        if self.help:
            add(self.location, f"note: help: {self.help}", excerpt=False)
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


@dataclass(frozen=True)
class Report:
    """What a check or a simulation found. `verdict` is `pass`, `fail` or `undecided`."""

    verdict: str
    findings: tuple[Finding, ...] = ()
    coverage: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Report:
        findings = tuple(Finding.from_json(finding) for finding in data["findings"])
        return cls(data["verdict"], findings, data.get("coverage", {}))

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "coverage": dict(self.coverage),
        }

    def render(self, *, source: bool = True) -> str:
        """The findings, then the verdict."""
        return "\n".join([*(f.render(source=source) for f in self.findings), self.verdict])

    def __str__(self) -> str:
        return self.render()
