"""Each rule has a page, and the page's two examples are the rule's tests."""

import difflib
import os
import re
from pathlib import Path

import pytest

import cake
from cake.compiler import find_ptxas
from cake.harness.kernel import load_kernel
from cake.rules import all_rules, pages_folder

ROOT = Path(__file__).parents[3]
RULES = all_rules()
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.rule)


def examples(rule):
    """The file suffix, the bad example and the good one."""
    blocks = re.findall(r"^```(python|mlir)\n(.*?)^```", rule.page(), flags=re.M | re.S)
    assert len(blocks) == 2, "a page needs a bad example and then a good one"
    (language, bad), (_, good) = blocks
    return ".py" if language == "python" else ".mlir", bad, good


def findings_of(rule, path, text):
    path.write_text(text)
    try:
        source = load_kernel(path).named_ir({}, {})
    except cake.CompileError as error:
        return error.findings
    if rule.gate != "hint":
        return cake.check(source).findings
    if rule.severity == "hint":
        return (*cake.check(source).findings, *cake.cost(source, calibration="h100").hints)
    try:
        find_ptxas()
    except cake.DeviceError as error:
        pytest.skip(str(error))
    return cake.compile(source).findings


@each_rule
def test_the_bad_example_breaks_exactly_this_rule(rule, tmp_path):
    suffix, bad, _ = examples(rule)
    path = tmp_path / f"bad{suffix}"
    marked = [n for n, line in enumerate(bad.splitlines(), 1) if line.endswith(f"<- {rule.rule}")]
    assert len(marked) == 1
    findings = findings_of(rule, path, bad)
    if rule.gate == "hint":
        # A shortage of registers shows in more than one way.
        findings = [f for f in findings if f.gate != "hint" or f.rule == rule.rule]
    found = [(f.rule, f.location.file, f.location.line) for f in findings]
    assert found == [(rule.rule, str(path), marked[0])], "\n".join(map(str, findings))


@each_rule
def test_the_good_example_passes(rule, tmp_path):
    suffix, _, good = examples(rule)
    findings = findings_of(rule, tmp_path / f"good{suffix}", good)
    assert not findings, "\n".join(map(str, findings))


@each_rule
def test_the_examples_differ_by_one_edit(rule):
    def lines(text):
        code = re.sub(r"\A(import|from) .*?\n\n\n", "", text, flags=re.S)
        return re.sub(r" +(#|//) <- .*", "", code).splitlines()

    _, bad, good = examples(rule)
    marks = [line[0] for line in difflib.ndiff(lines(bad), lines(good))]
    assert (marks.count("-"), marks.count("+")) in [(0, 1), (1, 0), (1, 1)]


@pytest.fixture(scope="module")
def sources():
    paths = [*(ROOT / "lib").rglob("*.cpp"), *(ROOT / "python" / "cake").rglob("*.py")]
    return "\n".join(path.read_text() for path in paths)


@each_rule
def test_something_emits_the_rule(rule, sources):
    catalogue = (ROOT / "include" / "cake" / "Findings" / "Rules.def").read_text()
    identifier = re.search(rf'CAKE_RULE\((\w+),\s*"{rule.rule}"', catalogue)[1]
    assert re.search(rf'Rule::{identifier}\b|"{rule.rule}"', sources)


def test_each_page_belongs_to_a_rule():
    pages = {path.stem: path for path in pages_folder().glob("*.md") if path.name != "README.md"}
    assert sorted(pages) == sorted(rule.rule for rule in RULES)
    for name, path in pages.items():
        assert path.read_text().startswith(f"# {name}\n")


def test_the_index_lists_the_catalogue():
    path = ROOT / "docs" / "rules" / "README.md"
    heading = "| Rule | Gate | Severity | Summary |\n|---|---|---|---|\n"
    rows = [f"| [{r.rule}]({r.rule}.md) | {r.gate} | {r.severity} | {r.summary} |\n" for r in RULES]
    expected = path.read_text().partition(heading)[0] + heading + "".join(rows)
    if os.environ.get("CAKE_UPDATE_DOCS"):
        path.write_text(expected)
    assert path.read_text() == expected, "run this test with CAKE_UPDATE_DOCS=1"
