"""The gates of a build. Each kernel of a program has a verdict of its own in the disk cache."""

from __future__ import annotations

import json
import os
from concurrent.futures import ThreadPoolExecutor

from cake import _cake
from cake.compiler import cache
from cake.compiler.check import check_ir
from cake.compiler.source import Source
from cake.findings import Finding, Report


def split_kernels(source: Source) -> list[Source]:
    """The different kernels of a program, each as a module. Any other source has none."""
    texts = json.loads(_cake.split_kernels(source.text, source.name))
    return [Source(text) for text in dict.fromkeys(texts)]


def check_kernel(kernel: Source) -> Report:
    """The verdict and the findings, without the coverage."""
    key = cache.make_key("gates", kernel.text, _cake.version, _cake.build_id)
    if _cake.build_id and (entry := cache.load(key)):
        return Report.from_json(entry[0])
    report = check_ir(kernel.text, kernel.name, {}, None)
    record = {"verdict": report.verdict, "findings": [f.to_json() for f in report.findings]}
    cache.store(key, record, b"")
    return Report.from_json(record)


def check_programs(source: Source, *, cases: bool = True) -> Report:
    """The gates that concern no kernel alone. Only with `cases` does anything run."""
    options = json.dumps({"cases": cases})
    return Report.from_json(json.loads(_cake.check_programs(source.text, source.name, options)))


def run_gates(source: Source) -> Report:
    """All gates, over the whole domain."""
    if not (kernels := split_kernels(source)):
        return check_ir(source.text, source.name, {}, None)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        programs = threads.submit(check_programs, source)
        reports = list(threads.map(check_kernel, kernels))
    # A fault of a kernel shows again in its program, in other words.
    if not any(report.errors for report in reports):
        reports.append(programs.result())
    verdict = min((r.verdict for r in reports), key=("fail", "undecided", "pass").index)
    findings: list[Finding] = []
    for report in reports:
        findings += [finding for finding in report.findings if finding not in findings]
    return Report(verdict, tuple(findings))
