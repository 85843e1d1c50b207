"""The catalogue of rules, and their pages."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path

from cake import _cake, manual
from cake.errors import UsageError


def pages_folder() -> Path:
    """The pages inside the installed package, or the checkout's."""
    return manual.folder() / "rules"


@dataclass(frozen=True)
class Rule:
    rule: str
    gate: str
    severity: str
    summary: str

    def page(self) -> str:
        """The rule's page, in Markdown."""
        return (pages_folder() / f"{self.rule}.md").read_text(encoding="utf-8")


def all_rules() -> list[Rule]:
    return [Rule(**entry) for entry in json.loads(_cake.rules())]


def find_rule(name: str) -> Rule:
    rules = {rule.rule: rule for rule in all_rules()}
    if name in rules:
        return rules[name]
    close = difflib.get_close_matches(name.lower(), rules, n=1)
    advice = f"did you mean `{close[0]}`?" if close else "`cake explain` lists them"
    raise UsageError(f"there is no rule `{name}`; {advice}")
