"""Faults of the kinds that ship in real kernels, each beside the kernel that corrects it."""

import inspect
import re

import pytest

import cake


@pytest.fixture
def passes():
    """Checks that a kernel passes with its sizes left symbolic, and without a warning."""

    def check(kernel, **options):
        report = cake.check(kernel, **options)
        assert report.verdict == "pass" and not report.findings, str(report)
        return report

    return check


@pytest.fixture
def reports(request):
    """Checks that a report's findings are exactly those that the test marks with `# <- rule`."""
    lines, first = inspect.getsourcelines(request.function)
    marked = [
        (match[1], number)
        for number, line in enumerate(lines, first)
        if (match := re.search(r"# <- ([\w-]+)$", line))
    ]

    def check(report):
        print(report)
        assert marked
        assert [(finding.rule, finding.location.line) for finding in report.findings] == marked
        assert all(finding.location.file == str(request.path) for finding in report.findings)
        return report.findings[0]

    return check


@pytest.fixture
def twins(passes, reports):
    """Checks a kernel with its parameter `faulty` false, then true, and returns the finding."""

    def check(kernel, **options):
        passes(kernel, faulty=False, **options)
        return reports(cake.check(kernel, faulty=True, **options))

    return check
