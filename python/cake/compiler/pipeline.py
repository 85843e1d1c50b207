"""`compile` and `emit`: gates, lowering, the assembler and the cache, put together."""

from __future__ import annotations

import functools
import json
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from cake import _cake
from cake.compiler import cache
from cake.compiler.compiled import Compiled
from cake.compiler.gates import run_gates
from cake.compiler.ptxas import (
    AssemblyError,
    Ptxas,
    find_ptxas,
    read_findings,
    read_refusal,
    read_resources,
)
from cake.compiler.source import Source, source_of
from cake.errors import CompileError, DeviceError, InternalError, UndecidedWarning, UsageError
from cake.findings import Location, Report

if TYPE_CHECKING:
    from cake.lang import Definition

TextKind = Literal["mlir", "derived", "nvvm", "llvm", "ptx"]
KINDS = ("mlir", "derived", "nvvm", "llvm", "ptx", "cubin")

Record = dict[str, Any]


def _internal_error(source: Source, cause: str, ptx: str | None = None) -> InternalError:
    """Leaves what repeats the failure in `cake-repro/`."""
    path = Path("cake-repro", cache.make_key(source.text)[:12] + ".mlir")
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(source.text, encoding="utf-8")
        advice = f"repeat with: cake-opt {path} --cake-lower-to-ptx"
        if ptx is not None:
            path.with_suffix(".ptx").write_text(ptx, encoding="utf-8")
            advice = f"the PTX is {path.with_suffix('.ptx')}; repeat with: cake build {path}"
            advice += " --emit cubin -o /dev/null"
    except OSError as error:
        advice = f"could not write the reproducer {path}: {error.strerror}"
    return InternalError(f"CAKE failed, through no fault of the kernel: {cause}\n{advice}")


def _options(
    watchdog: bool, watchdog_ms: int | None, line_info: bool, profile: Record | None = None
) -> Record:
    options: Record = {"watchdog": bool(watchdog), "line_info": bool(line_info)}
    if profile is not None:
        options["profile"] = profile
    if watchdog_ms is not None:
        if not isinstance(watchdog_ms, int):
            raise UsageError(f"`watchdog_ms` needs an integer, but got {watchdog_ms!r}")
        options["watchdog_ms"] = watchdog_ms
    return options


def _lower(source: Source, kind: str, options: Record) -> Record:
    result: Record = json.loads(
        _cake.lower(source.text, source.name, json.dumps({"emit": kind, **options}))
    )
    if result["text"] is not None:
        return result
    report = Report.from_json({"verdict": "fail", **result})
    if not report.errors:
        raise _internal_error(source, "lowering gave neither code nor an error")
    first = report.errors[0]
    if kind not in ("mlir", "derived") and first.rule == "invalid-ir" and not first.help:
        # The author can do nothing about it, unless the derived IR is already invalid.
        _lower(source, "derived", options)
        raise _internal_error(source, first.message)
    raise CompileError(report.findings)


def _forward(lowered: Record, target: str | None) -> Record:
    """Hands PTX to a newer architecture, whose cubin and plan are then that architecture's."""
    kernels = lowered["plan"]["kernels"]
    own = kernels[0]["target"]
    if target is None or target == own:
        return lowered
    portable, newer = re.fullmatch(r"sm_(\d+)", own), re.fullmatch(r"sm_(\d+)a?", str(target))
    if not portable:
        raise UsageError(f"PTX for {own} runs on no other architecture")
    if not newer or int(newer[1]) < int(portable[1]):
        raise UsageError(f"PTX for {own} needs that or a newer architecture, but got {target}")
    for kernel in kernels:
        kernel["target"] = target
    _cake.normalize_plan(json.dumps(lowered["plan"]))
    return lowered


def _assemble(source: Source, lowered: Record, ptxas: Ptxas) -> tuple[Record, bytes]:
    kernels = lowered["plan"]["kernels"]
    places = {name: Location.from_json(at) for name, at in lowered["locations"].items()}
    try:
        cubin, report = ptxas.assemble(lowered["text"], kernels[0]["target"])
        resources = {
            kernel["name"]: read_resources(report, kernel["name"], kernel.get("shared", 0))
            for kernel in kernels
        }
    except AssemblyError as error:
        cause = re.sub(r"\s+", " ", str(error))[:500]
        if refusal := read_refusal(cause, places):
            raise CompileError([refusal]) from None
        raise _internal_error(source, cause, lowered["text"]) from None
    hints = [finding.to_json() for finding in read_findings(report, resources, places)]
    record = {
        "plan": lowered["plan"],
        "ptx": lowered["text"],
        "watchdog_sites": lowered["watchdog_sites"],
        "profile": lowered["profile"],
        "findings": lowered["findings"] + hints,
        "resources": {name: asdict(used) for name, used in resources.items()},
    }
    return record, cubin


def plan_of(source: Source) -> Record:
    """The launch plan, which says what a kernel or a program accepts. It runs no gates."""
    return dict(_lower(source, "derived", {})["plan"])


# A kernel's watchdog build and its real one share a verdict.
@functools.lru_cache(maxsize=4)
def assemble_unchecked(source: Source) -> Record:
    """The `resources` and `findings` of ptxas, for a kernel that has not been through the gates."""
    ptxas = find_ptxas()
    key = cache.make_key("report", source.text, _cake.version, _cake.build_id, ptxas.version)
    if _cake.build_id and (entry := cache.load(key)):
        return entry[0]
    record = _assemble(source, _lower(source, "ptx", {}), ptxas)[0]
    report = {name: record[name] for name in ("resources", "findings")}
    cache.store(key, report, b"")
    return report


def _build(
    source: Source, options: Record, ptxas: Ptxas, forward_to: str | None
) -> tuple[Record, bytes]:
    """Lowers and assembles while another thread runs the gates, whose errors come first."""
    with ThreadPoolExecutor(1) as pool:
        gates = pool.submit(run_gates, source)

        def pass_gates() -> Report:
            if (report := gates.result()).errors:
                raise CompileError(report.findings) from None
            return report

        try:
            lowered = _forward(_lower(source, "ptx", options), forward_to)
            record, cubin = _assemble(source, lowered, ptxas)
        except (CompileError, InternalError):
            pass_gates()
            raise
        findings = [finding.to_json() for finding in pass_gates().findings]
    record["findings"] = findings + [f for f in record["findings"] if f not in findings]
    return record, cubin


def compile(
    source: Definition | Source | str,
    /,
    *,
    watchdog: bool = False,
    watchdog_ms: int | None = None,
    line_info: bool = False,
    forward_to: str | None = None,
    profile: Record | None = None,
    **parameters: Any,
) -> Compiled:
    """Checks a kernel or a program and compiles it. It needs ptxas, but no GPU.

    An error of the gates raises `CompileError`. A `watchdog` build traps when a wait or a loop
    outlasts `watchdog_ms`, and reports its line. `line_info` lets profilers show source lines.
    `forward_to` names a newer architecture to assemble the target's PTX for, and to run on.
    `profile` has the options of an instrumented build, which `cake.profile.build` makes.
    `parameters` are the definition's compile-time parameters, and `target`.
    """
    ir = source_of(source, parameters)
    options = _options(watchdog, watchdog_ms, line_info, profile)
    try:
        ptxas = find_ptxas()
    except DeviceError:
        if (report := run_gates(ir)).errors:
            raise CompileError(report.findings) from None
        raise
    key = cache.make_key(
        ir.text, ir.name, options, _cake.version, _cake.build_id, ptxas.version, forward_to
    )
    entry = cache.load(key) if _cake.build_id else None
    cached = entry is not None
    if entry is None:
        entry = _build(ir, options, ptxas, forward_to)
        cache.store(key, *entry)
    compiled = Compiled(*entry, cached=cached)
    for finding in compiled.findings:
        if finding.rule == "undecided":
            warnings.warn(finding.render(source=False), UndecidedWarning, stacklevel=2)
    return compiled


@overload
def emit(source: Definition | Source | str, kind: TextKind, /, **parameters: Any) -> str: ...
@overload
def emit(
    source: Definition | Source | str, kind: Literal["cubin"], /, **parameters: Any
) -> bytes: ...
@overload
def emit(source: Definition | Source | str, kind: str, /, **parameters: Any) -> str | bytes: ...
def emit(
    source: Definition | Source | str,
    kind: str,
    /,
    *,
    watchdog: bool = False,
    watchdog_ms: int | None = None,
    line_info: bool = False,
    **parameters: Any,
) -> str | bytes:
    """One form of a kernel: `mlir`, `derived`, `nvvm`, `llvm`, `ptx` or `cubin`.

    It verifies the ops but does not run the gates, so it can show the code of a faulty kernel.
    The options are those of `compile`.
    """
    if kind not in KINDS:
        raise UsageError(f"can emit {', '.join(KINDS)}, but not {kind!r}")
    ir = source_of(source, parameters)
    options = _options(watchdog, watchdog_ms, line_info)
    if kind == "cubin":
        return _assemble(ir, _lower(ir, "ptx", options), find_ptxas())[1]
    return str(_lower(ir, kind, options)["text"])
