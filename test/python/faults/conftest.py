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
    """Checks that a report has one finding, at the line that the test marks with `# <- rule`.

    Either side of a race or of a cycle of waits can come first. So `# <- party to rule` marks a
    line that the finding or one of its notes must name.
    """
    lines, first = inspect.getsourcelines(request.function)

    def check(report):
        ((line, party, rule),) = [
            (number, *match.groups())
            for number, text in enumerate(lines, first)
            if (match := re.search(r"# <- (party to )?([\w-]+)$", text))
        ]
        assert [finding.rule for finding in report.findings] == [rule], str(report)
        (finding,) = report.findings
        places = [item.location for item in (finding, *(finding.notes if party else ()))]
        assert (str(request.path), line) in [(at.file, at.line) for at in places], str(report)
        assert report.verdict == ("fail" if finding.severity == "error" else "pass")
        return finding

    return check


@pytest.fixture
def twins(passes, reports):
    """Checks a kernel with its parameter `faulty` false, then true, and returns the finding."""

    def check(kernel, **options):
        passes(kernel, faulty=False, **options)
        return reports(cake.check(kernel, faulty=True, **options))

    return check
