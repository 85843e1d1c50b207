"""The result of a compilation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cake.compiler.ptxas import Resources
from cake.findings import Finding
from cake.runtime import Program


class Compiled(Program):
    """A checked and assembled program. Call it to launch it; it can be pickled.

    `findings` are the warnings and hints of the gates and of the assembler. `resources` has the
    assembler's account of each kernel. `cached` says whether it came from the disk cache.
    `profile` says how to read the records of an instrumented build.
    """

    def __init__(self, record: Mapping[str, Any], cubin: bytes, *, cached: bool) -> None:
        super().__init__(record["plan"], cubin, record["watchdog_sites"])
        self.target: str = self.plan["kernels"][0]["target"]
        self.ptx: str = record["ptx"]
        self.findings = tuple(Finding.from_json(finding) for finding in record["findings"])
        self.resources = {name: Resources(**used) for name, used in record["resources"].items()}
        self.profile: Mapping[str, Any] | None = record.get("profile")
        self.cached = cached

    def __repr__(self) -> str:
        return f"<Compiled {self.name} for {self.target}>"
