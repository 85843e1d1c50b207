"""Finds and runs NVIDIA's assembler, and reads its report."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cake.errors import DeviceError
from cake.findings import Finding, Location
from cake.runtime import toolkit

# The first release that reads the PTX that CAKE emits.
_OLDEST = (12, 8)


class AssemblyError(Exception):
    """ptxas refused the PTX."""


@dataclass(frozen=True)
class Resources:
    """What one kernel uses. `shared_bytes` are those of a launch."""

    registers: int
    barriers: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int
    shared_bytes: int


@dataclass(frozen=True)
class Ptxas:
    path: Path
    version: str

    def assemble(self, ptx: str, target: str) -> tuple[bytes, str]:
        """The cubin, and the assembler's report. The files are in memory, so need no disk."""
        with (
            os.fdopen(_memory_file("ptx"), "wb") as source,
            os.fdopen(_memory_file("cubin"), "rb") as output,
        ):
            source.write(ptx.encode())
            source.flush()
            files = (source.fileno(), output.fileno())
            paths = [f"/proc/self/fd/{file}" for file in files]
            done = _run(self.path, "-v", f"-arch={target}", paths[0], "-o", paths[1], files=files)
            report = done.stdout.replace(paths[0], "ptx")
            if "Unsupported .version" in report or "is not defined for option" in report:
                raise DeviceError(f"{self.path} ({self.version}) is too old for {target}")
            if done.returncode != 0:
                raise AssemblyError(report.strip() or f"ptxas ended with status {done.returncode}")
            return output.read(), report


def _memory_file(name: str) -> int:
    """Through the C library, since conda's builds of Python lack `os.memfd_create`."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _run(
    path: Path, *arguments: str, files: tuple[int, ...] = ()
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=files,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise DeviceError(f"could not run {path}: {error.strerror}") from None


@functools.cache
def _probe(path: Path) -> Ptxas:
    found = re.search(r"\bV((\d+)\.(\d+)\.\d+)", _run(path, "--version").stdout)
    if not found:
        raise DeviceError(f"{path} does not give the version of a ptxas")
    if (int(found[2]), int(found[3])) < _OLDEST:
        raise DeviceError(f"{path} is version {found[1]}")
    return Ptxas(path, found[1])


def find_ptxas() -> Ptxas:
    """`$CAKE_PTXAS`, else the first usable one of `$CUDA_HOME`, `$PATH` and NVIDIA's wheel."""
    if chosen := os.environ.get("CAKE_PTXAS"):
        candidates = [Path(chosen).absolute()]
    else:
        folders = [
            *(root / "bin" for root in toolkit.named_roots()),
            *(Path(folder) for folder in os.get_exec_path() if folder),
            *(root / "bin" for root in toolkit.usual_roots()),
        ]
        paths = dict.fromkeys(folder.absolute() / "ptxas" for folder in folders)
        candidates = [path for path in paths if os.access(path, os.X_OK)]
    refusals = []
    for path in candidates:
        try:
            return _probe(path)
        except DeviceError as error:
            refusals.append(str(error))
    raise DeviceError(
        f"needs ptxas {_OLDEST[0]}.{_OLDEST[1]} or later, "
        f"but {' and '.join(refusals) or 'found none'}; install nvidia-cuda-nvcc or set CUDA_HOME"
    )


def read_resources(report: str, kernel: str, shared_bytes: int) -> Resources:
    section = report.partition(f"Function properties for {kernel}\n")[2]
    section = section.partition("Compiling entry function")[0]

    def number(pattern: str) -> int:
        found = re.search(pattern, section)
        return int(found[1]) if found else 0

    if "registers" not in section:
        raise AssemblyError(f"ptxas did not report on `{kernel}`: {report.strip()}")
    return Resources(
        registers=number(r"Used (\d+) registers"),
        barriers=number(r"used (\d+) barriers"),
        stack_bytes=number(r"(\d+) bytes stack frame"),
        spill_store_bytes=number(r"(\d+) bytes spill stores"),
        spill_load_bytes=number(r"(\d+) bytes spill loads"),
        shared_bytes=shared_bytes + number(r"(\d+) bytes smem"),
    )


_SERIALIZED = re.compile(r"wgmma\.mma_async instructions are serialized(?: due to (.*?))?$")
_CROWDED = re.compile(r"registers \((\d+)\) to compile .* function (\w+)\..* target of (\d+)")
_INJECTED = re.compile(r"warpgroup\.wait is injected in around line (\d+)")
_IGNORED = re.compile(r"'setmaxnreg' ignored[;,]? ?(.*?)$")
# The rules of `read_findings`.
RULES = ("register-spill", "serialized-wgmma", "ignored-budget")
_FUNCTION = re.compile(r" (?:in|for) (?:the )?function '([^']*)'")


def read_refusal(report: str, locations: Mapping[str, Location]) -> Finding | None:
    """Why ptxas gave up, if the kernel is at fault and not the compiler."""
    if not (found := _CROWDED.search(report)):
        return None
    has, kernel, needs = found.groups()
    return Finding(
        "register-budget",
        "conformance",
        "error",
        f"an instruction of `{kernel}` needs {needs} registers a thread, but has {has}",
        locations.get(kernel, Location()),
        help="narrow the accumulator, or use fewer warps or a lower occupancy",
    )


def read_warnings(report: str) -> list[str]:
    """The lines of the report that are warnings, or that tell of a loss of speed."""
    patterns = (re.compile(r"\bwarning\b"), _SERIALIZED, _INJECTED, _IGNORED)
    lines = (line for line in report.splitlines() if any(p.search(line) for p in patterns))
    return list(dict.fromkeys(re.sub(r"\s+", " ", line).strip() for line in lines))


def read_findings(
    report: str, resources: Mapping[str, Resources], locations: Mapping[str, Location]
) -> list[Finding]:
    """The losses of speed that ptxas mentions only as information."""
    findings: list[Finding] = []

    def add(rule: str, kernel: str, message: str, help: str) -> None:
        place = locations.get(kernel, Location())
        finding = Finding(rule, "hint", "warning", message, place, help=help)
        if finding not in findings:
            findings.append(finding)

    for kernel, used in resources.items():
        if used.spill_store_bytes or used.spill_load_bytes:
            add(
                "register-spill",
                kernel,
                f"`{kernel}` spills registers: {used.spill_store_bytes} bytes of stores and "
                f"{used.spill_load_bytes} of loads, with {used.registers} registers a thread",
                f"about {max(used.stack_bytes // 4, 1)} values a thread do not fit: hold fewer at "
                "once, or raise the role's register budget; `cake explain register-spill` says "
                "how to find them",
            )
        elif used.stack_bytes:
            add(
                "register-spill",
                kernel,
                f"`{kernel}` keeps {used.stack_bytes} bytes a thread in local memory",
                "index register arrays with constants, by unrolling the loops over them",
            )
    for line in report.splitlines():
        named = _FUNCTION.search(line)
        # Some lines name no function, which leaves no doubt only when there is one.
        kernel = named[1] if named else next(iter(resources)) if len(resources) == 1 else ""
        subject = f"`{kernel}`" if kernel else "a kernel"
        text = _FUNCTION.sub("", line).rstrip(". ")
        if found := _SERIALIZED.search(text):
            add(
                "serialized-wgmma",
                kernel,
                f"ptxas runs the wgmma instructions of {subject} one at a time"
                + (f", due to {found[1]}" if found[1] else ""),
                "leave an accumulator alone between its first wgmma and the wait, "
                "and keep it within the role's registers",
            )
        elif found := _INJECTED.search(text):
            add(
                "serialized-wgmma",
                kernel,
                f"ptxas adds a wait for the wgmma instructions of {subject}, "
                f"near line {found[1]} of the PTX",
                "set an accumulator's first value before any product is in flight, and `pin()` it",
            )
        elif found := _IGNORED.search(text):
            add(
                "ignored-budget",
                kernel,
                f"ptxas dropped the register budgets of {subject}"
                + (f": {found[1]}" if found[1] else ""),
                "give each role at least the registers that its code needs",
            )
    return findings
