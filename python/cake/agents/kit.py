"""What an agent is given in each arm: its language, its tools and its pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cake.agents import tools
from cake.agents.tools import Tool
from cake.judge import Judge, cuda
from cake.manual import Manual, sections, without_dead_links
from cake.tactics import catalogue

# Every arm gets the guide's advice on the hardware, which names no language.
_HARDWARE = "What makes a Hopper kernel fast"
_ON_FINDINGS = ("The loop", "Reading findings", "Reading the estimate")


@dataclass(frozen=True)
class Kit:
    tools: Sequence[Tool]
    # By name. There is always a `guide`.
    pages: Mapping[str, str]
    language: str = "python"

    @classmethod
    def whole(cls) -> "Kit":
        return cls(tools.ALL, _pages(Manual()))

    @classmethod
    def for_judge(cls, judge: Judge, withheld: Sequence[str] | None = None) -> "Kit":
        """`withheld` are the families under test. None allows the whole manual.

        No arm has `bench`: the GPU is reached only by submitting, which the budget counts.
        """
        manual = (
            Manual() if withheld is None else Manual(("guide", "language", "rules/*"), withheld)
        )
        guide = sections(manual.page("guide"))
        chosen: Sequence[Tool]
        if judge.languages == ("cuda",):
            chosen, language = (
                (tools.CHECK_CUDA, tools.PTX.without("settings"), tools.MANUAL),
                "cuda",
            )
            pages = {"guide": f"# Writing a fast kernel\n\n{cuda.GUIDE}\n{guide[_HARDWARE]}"}
        elif judge.findings:
            chosen, language = [tool for tool in tools.ALL if tool != tools.BENCH], "python"
            pages = _pages(manual)
        else:
            chosen, language = (tools.CHECK, tools.SIMULATE, tools.PTX, tools.MANUAL), "python"
            kept = "".join(text for title, text in guide.items() if title not in _ON_FINDINGS)
            pages = {"guide": kept, "language": manual.page("language")}
        bound = [tool.without(*tools.UNBOUND) for tool in chosen]
        return cls(bound, without_dead_links(pages), language)


def _pages(manual: Manual) -> dict[str, str]:
    pages = {name: manual.page(name) for name in manual.names()}
    if allowed := [t for t in catalogue() if not set(t.families) & set(manual.withheld)]:
        pages["tactic-catalogue"] = "\n\n".join(["# Tactics", *(t.render() for t in allowed)])
    return pages
