"""Turns the trap of a watchdog build into a finding at the line that timed out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from cake import _cake
from cake.errors import CompileError, DeviceError
from cake.findings import Finding, Location, Note

Sites = Sequence[Mapping[str, Any]]

# Programs with the same cubin share one report, so the last one launched answers for it.
_watched: dict[bytes, tuple[_cake.Program, Sites]] = {}


def watch(cubin: bytes, program: _cake.Program, sites: Sites) -> None:
    _watched[cubin] = (program, sites)


def _describe(site: Mapping[str, Any], cta: int, thread: int) -> Finding:
    return Finding(
        "endless-loop" if site["kind"] == "loop" else "deadlock",
        "safety",
        "error",
        f"the watchdog stopped `{site['kernel']}`: "
        f"thread {thread} of CTA {cta} ran out of time in this {site['kind']}",
        Location.from_json(site["location"]),
        tuple(Note.from_json(note) for note in site["notes"]),
        "simulate the kernel on the same arguments to see what every warp waits for",
    )


def raise_timeouts() -> None:
    """Raises `CompileError` if a watchdog build has timed out."""
    findings = []
    for program, sites in list(_watched.values()):
        number, cta, thread = program.timeout() or (0, 0, 0)
        if 1 <= number <= len(sites):
            findings.append(_describe(sites[number - 1], cta, thread))
    if findings:
        raise CompileError(findings) from None


@contextmanager
def explaining_timeouts() -> Iterator[None]:
    """Replaces the driver's error by the watchdog's report, where there is one."""
    try:
        yield
    except DeviceError:
        raise_timeouts()
        raise
