"""The manual's pages, in a wheel or a checkout, and the part of them that a sealed agent gets."""

import difflib
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cake.errors import UsageError

# A passage that gives away a kernel or a tactic of some families of workloads.
_PASSAGE = re.compile(r"^<!-- families: ([\w ]+) -->\n(.*?)^<!-- end -->\n", re.M | re.S)
# Tells the tests how to run the block below it.
_MARK = re.compile(r"^<!-- example: .* -->\n", re.M)
_LINK = re.compile(r"\[([^\[\]]+)\]\(([\w./-]+\.md|\.\./[\w./-]+)(?:#[\w-]*)?\)")


def folder() -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "docs"
    return installed if installed.is_dir() else package.parents[1] / "docs"


def sections(page: str) -> dict[str, str]:
    """The page's parts by their second-level headings. What precedes the first has the key ""."""
    parts = re.split(r"^(?=## )", page, flags=re.M)
    return {"": parts[0], **{part[3:].partition("\n")[0]: part for part in parts[1:]}}


def without_dead_links(pages: Mapping[str, str]) -> dict[str, str]:
    """A link that leads out of these pages becomes its words."""

    def mend(name: str, text: str) -> str:
        def words_or_link(link: re.Match[str]) -> str:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), link[2]))
            return link[0] if path.removesuffix(".md") in pages else link[1]

        return _LINK.sub(words_or_link, text)

    return {name: mend(name, text) for name, text in pages.items()}


@dataclass(frozen=True)
class Manual:
    # Patterns of the pages' names, which are their paths without `.md`.
    patterns: Sequence[str] = ("*", "ops/*", "rules/*")
    # Families whose marked passages are left out.
    withheld: Sequence[str] = ()

    def names(self) -> list[str]:
        root = folder()
        paths = (path for pattern in self.patterns for path in sorted(root.glob(f"{pattern}.md")))
        return [path.relative_to(root).as_posix().removesuffix(".md") for path in paths]

    def page(self, name: str) -> str:
        name, names = name.removesuffix(".md"), self.names()
        if name not in names:
            close = difflib.get_close_matches(name.lower(), names, n=1)
            main = ", ".join(known for known in names if "/" not in known) or "none"
            advice = f"did you mean `{close[0]}`?" if close else f"the pages are {main}"
            raise UsageError(f"the manual has no page `{name}`; {advice}")
        text = _MARK.sub("", (folder() / f"{name}.md").read_text(encoding="utf-8"))
        return _PASSAGE.sub(
            lambda found: "" if set(found[1].split()) & set(self.withheld) else found[2], text
        )
