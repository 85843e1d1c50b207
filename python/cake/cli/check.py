"""Check a kernel for hangs, races, and faults of layout and bounds, without a GPU."""

import argparse
from collections import Counter
from collections.abc import Mapping
from typing import Any

import cake
from cake.arguments import parse_budget
from cake.cli.options import Status, add_json, add_kernel, kernel_of, print_json
from cake.errors import CompileError
from cake.findings import Location, Report

STATUSES = {"pass": Status.OK, "fail": Status.FAULT, "undecided": Status.UNDECIDED}


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser)
    parser.add_argument(
        "--budget",
        type=parse_budget,
        metavar="N",
        help="the most warp instructions that one case may run",
    )
    parser.add_argument(
        "--coverage", action="store_true", help="list the cases, assumptions and proofs"
    )
    add_json(parser)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def summarize(report: Report) -> str:
    """The verdict and what it rests on, in one line."""
    coverage = report.coverage
    if report.verdict == "fail":
        return f"fail: {_count(len(report.errors), 'error')}"
    parts = [
        _count(len(coverage["cases"]), "case"),
        f"{_count(len(coverage['proved']), 'claim')} proved",
    ]
    if coverage["unproved"]:
        parts.append(f"{len(coverage['unproved'])} unproved")
    if names := Counter(assumption["name"] for assumption in coverage["assumptions"]):
        parts.append(f"assuming {', '.join(names)}")
    return f"{report.verdict}{' (bounded)' if coverage['bounded'] else ''}: {'; '.join(parts)}"


def _describe_case(case: Mapping[str, Any]) -> str:
    sizes = ", ".join(f"{name}={value}" for name, value in case["shape"].items()) or "no sizes"
    clusters = case["clusters"]
    part = "the whole grid" if clusters == "all" else f"clusters {clusters} of grid {case['grid']}"
    device = _count(case["multiprocessors"], "multiprocessor")
    return f"{case['entry']}: {sizes}; {part}; {device}: {case['purpose']}"


def print_coverage(coverage: Mapping[str, Any]) -> None:
    for case in coverage.get("cases", ()):
        print(f"case: {_describe_case(case)}")
    for loop in coverage.get("loops", ()):
        longer = " and longer" if loop["longer"] else ""
        print(f"loop: {Location.from_json(loop['location'])}: trips {loop['trips']}{longer}")
    for key, label in (("assumptions", "assumed"), ("proved", "proved"), ("unproved", "unproved")):
        for entry in coverage.get(key, ()):
            place = Location.from_json(entry["location"])
            print(f"{label}: {place}: [{entry['name']}] {entry['message']}")


def main(args: argparse.Namespace) -> Status:
    try:
        kernel = kernel_of(args)
        source = kernel.named_ir(args.shape, args.settings)
    except CompileError as error:
        report = Report("fail", error.findings)
    else:
        report = cake.check(source, shape=kernel.sizes(args.shape), budget=args.budget)
    if args.json:
        print_json(report.to_json())
    else:
        for finding in report.findings:
            print(finding)
        if args.coverage:
            print_coverage(report.coverage)
        print(summarize(report))
    return STATUSES[report.verdict]
