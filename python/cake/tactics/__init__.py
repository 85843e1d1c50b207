"""The catalogue of tactics: changes to a schedule that have paid before.

Each is a TOML file in this folder. One with a `flag` is a pass of `cake-opt`; the rest are advice.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cake import formats
from cake.errors import UsageError


@dataclass(frozen=True)
class Evidence:
    """Two measurements that differ only in the tactic. One that shows a loss marks its limits."""

    kernel: str
    shape: str
    device: str
    before_us: float
    after_us: float
    # What else was set.
    context: str = ""


@dataclass(frozen=True)
class Tactic:
    name: str
    summary: str
    precondition: str
    change: str
    # The corpus families that its evidence comes from.
    families: tuple[str, ...] = ()
    flag: str | None = None
    # The pass's option that `name=value` sets, and the values that a search tries.
    option: str | None = None
    options: tuple[Any, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    # The wins that it explains, as `cake learn` names them, so that they are not proposed again.
    covers: tuple[str, ...] = ()

    @property
    def spellings(self) -> list[str]:
        """The entries that a search may put among a candidate's tactics."""
        if self.option:
            return [f"{self.name}={value}" for value in self.options]
        return [self.name] if self.flag else []

    def render(self) -> str:
        lines = [f"{self.name}: {self.summary}", f"When: {self.precondition}", f"Do: {self.change}"]
        for each in self.evidence:
            what = ", ".join(filter(None, [each.kernel, each.context, each.shape, each.device]))
            lines.append(f"Measured: {each.before_us:g} us to {each.after_us:g} us ({what})")
        return "\n".join(lines)


def read_tactic(path: Path) -> Tactic:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        formats.TACTIC.check_version(data.pop("format", None), path)
        data["evidence"] = [Evidence(**each) for each in data.get("evidence", ())]
        members: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in data.items()}
        return Tactic(path.stem, **members)
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"cannot read the tactic {path}: {error}") from None


@functools.cache
def catalogue() -> list[Tactic]:
    return [read_tactic(path) for path in sorted(Path(__file__).parent.glob("*.toml"))]


def pass_flag(spelling: str) -> str:
    """The option of `cake-opt` for an entry such as `pipeline-depth=4`."""
    name, equals, value = spelling.partition("=")
    passes = {tactic.name: tactic for tactic in catalogue() if tactic.flag}
    if name not in passes:
        raise UsageError(f"no tactic `{name}` is a pass; these are: {', '.join(passes)}")
    tactic = passes[name]
    if bool(equals) != bool(tactic.option) or (equals and not value.isalnum()):
        raise UsageError(f"needs a tactic such as `{tactic.spellings[0]}`, but got `{spelling}`")
    return f"{tactic.flag}={tactic.option}={value}" if equals else str(tactic.flag)
