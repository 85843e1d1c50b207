"""Every example of the README and the manual runs, and every link leads somewhere."""

import re

import pytest
from pages import PAGES, ROOT, Reader, examples_of

from cake.manual import Manual

HOST = {"a GPU", "PyTorch"}


def needs_of(page):
    """Each set of needs that a host could meet, and the empty one."""
    needs = {frozenset(example.needs) for example in examples_of(page) if example.needs <= HOST}
    return sorted(map(sorted, needs | {frozenset()}))


@pytest.mark.parametrize(
    ("page", "has"),
    [
        pytest.param(
            page, has, id="+".join([page.stem, *has]), marks=[pytest.mark.gpu] * ("a GPU" in has)
        )
        for page in PAGES
        if examples_of(page)
        for has in needs_of(page)
    ],
)
def test_examples(page, has, tmp_path):
    if "PyTorch" in has:
        pytest.importorskip("torch")
    Reader(tmp_path, has).follow(page)


@pytest.mark.parametrize(
    "block",
    [
        "```python\nassert 1 == 2\n```",
        "```console\n$ echo 1\n2\n```",
        "```sh\nfalse\n```",
        "```rust\nfn main() {}\n```",
        "<!-- example: needs a model -->\n```sh\ncake list --no-such-flag\n```",
        "<!-- example: from README.md -->\n```text\nnot in the README\n```",
        "<!-- example: skip -->\n```sh\ntrue\n```",
    ],
)
def test_a_wrong_example_is_noticed(block, tmp_path, monkeypatch):
    monkeypatch.setattr("pages.UPDATING", False)
    (page := tmp_path / "page.md").write_text(block + "\n")
    with pytest.raises((AssertionError, SystemExit)):
        Reader(tmp_path).follow(page)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_to_files_and_headings():
    dead = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {link}")
    assert dead == []


def test_quoted_paths_exist():
    pattern = r"`((?:benchmarks|corpus|examples|include|lib|python|scripts|test)/[\w./-]+)`"
    quoted = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    assert len(quoted) > 20
    assert [path for path in sorted(quoted) if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+)\.md\)", prose(ROOT / "README.md")))
    assert {page.stem for page in PAGES[1:]} - linked == set()


def test_the_manual_hides_the_marks():
    assert "<!-- example:" in (ROOT / "docs/tutorial.md").read_text()
    assert "<!--" not in Manual().page("tutorial")
