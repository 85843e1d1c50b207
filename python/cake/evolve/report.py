"""A run as one HTML page. It has no script, and all that a candidate wrote stays text."""

import difflib
import html
import re
from collections import Counter
from collections.abc import Callable, Iterable

from cake.evolve import chart
from cake.evolve.history import History
from cake.evolve.summary import explain_ranking, status
from cake.harness.contract import format_entries
from cake.judge import Evaluation, feedback

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --accent: #2f6fde; --soft: #888 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2rem } a { color: var(--accent) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem }
dt, .soft { color: var(--soft) } dd { margin: 0; overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(20rem, 1fr)); gap: 1rem }
svg { max-width: 32rem } svg text { font-size: 12px; fill: currentColor; text-anchor: middle }
svg .end { text-anchor: end } svg .grid { stroke: var(--line) }
svg .best { fill: none; stroke: var(--accent); stroke-width: 2 }
circle { fill: var(--soft); opacity: .7 } circle:hover { fill: var(--accent); opacity: 1 }
details { border-top: 1px solid var(--line) } details > div { padding: .2rem 0 .8rem }
summary, .head { display: grid; gap: .6rem; padding: .25rem 0; font-variant-numeric: tabular-nums;
  grid-template-columns: 3.5rem 9rem 5.5rem 5.5rem 4.5rem minmax(0, 1fr) }
summary { cursor: pointer; overflow-wrap: anywhere } summary:hover { background: #8881 }
:is(summary, .head) > :nth-child(n+3):nth-child(-n+5) { text-align: right }
pre { font-size: 12.5px; overflow: auto; max-height: 30rem; background: #8881; padding: .6rem;
  margin: .4rem 0 }
ins, del { text-decoration: none; display: inline-block; min-width: 100% }
ins { background: #2a52 } del { background: #e442 } .refused { color: #d4453a }
@media (max-width: 40rem) { summary, .head { grid-template-columns: repeat(5, auto) }
  summary > :last-child, .head > :last-child { grid-column: 1 / -1 } }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_BUDGETS = {
    "gpu_runs": "GPU runs",
    "seconds": "seconds",
    "input_tokens": "input tokens",
    "output_tokens": "output tokens",
}
_MOST_DIFF_LINES = 600


def _shape_of(ir: str) -> str:
    """IR without locations and the numbers of values, which change wherever an op is added."""
    text = re.sub(r" ?loc\(#loc\d*\)|^#loc.*\n", "", ir, flags=re.MULTILINE)
    return re.sub(r"%\w+", "%_", text)


def _time(time_us: float | None) -> str:
    return "" if time_us is None else f"{time_us:.1f} µs"


class _Page:
    def __init__(self, history: History, scrub: Callable[[str], str]) -> None:
        self.history = history
        # Secrets go first, since escaping changes them.
        self.text: Callable[[str], str] = lambda text: html.escape(scrub(text))

    def pre(self, text: str) -> str:
        return f"<pre>{self.text(text)}</pre>"

    def link(self, name: str) -> str:
        return f'<a href="#{self.text(name)}">{self.text(name)}</a>'

    def diff(self, name: str, before: str, after: str) -> str:
        if before == after:
            return ""
        lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), lineterm=""))[2:]
        shown = [f"<b>{self.text(name)}</b>"]
        for line in lines[:_MOST_DIFF_LINES]:
            tag = {"+": "ins", "-": "del"}.get(line[:1])
            shown.append(f"<{tag}>{self.text(line)}</{tag}>" if tag else self.text(line))
        if len(lines) > _MOST_DIFF_LINES:
            shown.append(f"and {len(lines) - _MOST_DIFF_LINES} more lines")
        return "<pre>" + "\n".join(shown) + "</pre>"

    def change(self, e: Evaluation, with_ir: bool) -> str:
        """What sets `e` apart from its first parent."""
        parent = self.history.by_id.get(next(iter(e.candidate.parents), ""))
        if parent is None or parent.candidate.language != e.candidate.language:
            return "".join(self.pre(text) for text in e.candidate.texts.values())
        old, new = parent.candidate, e.candidate
        diffs = [self.diff(name, old.texts.get(name, ""), text) for name, text in new.texts.items()]
        if with_ir and old.tactics != new.tactics:
            diffs.append(self.diff("IR", _shape_of(parent.ir), _shape_of(e.ir)))
        choices = self.diff("choices", *(c.label.replace(" ", "\n") or "none" for c in (old, new)))
        return choices + "".join(diffs)

    def candidate(self, e: Evaluation, in_lineage: bool) -> str:
        state = f"refused: {e.stage}" if e.refused else status(e)
        rules = " ".join(dict.fromkeys(f"[{f.rule}]" for f in e.findings if f.severity == "error"))
        about = " ".join(filter(None, [e.candidate.label, e.candidate.note[:120], rules]))
        ratio = f"{e.speedup:.3f}×" if e.speedup else ""  # noqa: RUF001
        cells = [e.id, state, _time(e.time_us), _time(e.estimate_us), ratio, about]
        row = "".join(f"<span>{self.text(cell)}</span>" for cell in cells)
        parents = ", ".join(map(self.link, e.candidate.parents))
        said = [e.candidate.note, feedback.render(self.history.by_id[e.id], findings=True)]
        if fresh := self.history.confirmation(e):
            said.append(f"measured afresh: {feedback.render(fresh, findings=True)}")
        text = self.pre("\n".join(filter(None, said)))
        opened = " open" * bool(in_lineage and parents)
        # A link to something inside a closed `details` opens it.
        anchor = "" if in_lineage else f' id="{self.text(e.id)}"'
        return (
            f'<details{opened}><summary class="{status(e)}">{row}</summary>'
            f"<div{anchor}>{f'From {parents}' if parents else ''}"
            f"{text}{self.change(e, in_lineage)}</div></details>"
        )

    def table(self, evaluations: Iterable[Evaluation], in_lineage: bool) -> str:
        titles = ("Id", "Status", "Time", "Estimate", "Speedup", "Choices")
        head = "".join(f"<span>{title}</span>" for title in titles)
        rows = "\n".join(self.candidate(e, in_lineage) for e in evaluations)
        return f'<div class="head soft">{head}</div>{rows}'

    def charts(self) -> str:
        history = self.history
        events = [event for event in history.measurements() if event["time_us"]]
        times = [event["time_us"] for event in events]
        budgets, label = dict(_BUDGETS), "speed, relative to the first"
        if history.ranked_by == "cost model":
            first = {e["id"]: e for e in reversed(history.named("evaluated")) if e["estimate"]}
            events = [e for e in reversed(first.values()) if history.by_id[e["id"]].estimate_us]
            events = sorted(events, key=lambda event: event["elapsed_s"])
            events = [event for event in events if not history.by_id[event["id"]].refused]
            times = [event["estimate"]["time_us"] for event in events]
            label = "estimated speed, relative to the first"
        if not events:
            return "<p>Nothing was timed or estimated.</p>"
        speeds = [times[0] / time_us for time_us in times]
        if all(event["speedup"] for event in events):
            speeds, label = [e["speedup"] for e in events], "speed, relative to the baseline"
        drawn = []
        for name, title in budgets.items():
            if total := getattr(history.spent, name):
                pairs = zip(events, speeds, strict=True)
                dots = [chart.Dot(e["id"], getattr(e["spent"], name), speed) for e, speed in pairs]
                drawn.append(chart.render(dots, total, title, label))
        return f'<div class="charts">{"".join(drawn)}</div>'

    def facts(self) -> str:
        history, winner = self.history, self.history.winner
        best = "none passed"
        if winner:
            fresh = "; confirmed by a fresh measurement" * bool(history.confirmation(winner))
            best = f"{self.link(winner.id)}: {self.text(feedback.headline(winner))}{fresh}"
        spent = [f"{getattr(history.spent, k):,.0f} {title}" for k, title in _BUDGETS.items()]
        counts = Counter(map(status, history.evaluations))
        confinements = sorted({e.confinement for e in history.evaluations if e.confinement})
        facts = {
            "Ranking": explain_ranking(history),
            "Candidates": ", ".join(f"{count} {name}" for name, count in counts.most_common()),
            "Spent": ", ".join(spent),
            "Stopped": next((e["reason"] for e in reversed(history.named("stopped"))), ""),
            "Confinement": "; ".join(confinements),
        }
        rows = {"Best": best} | {name: self.text(text) for name, text in facts.items() if text}
        return "<dl>" + "".join(f"<dt>{k}</dt><dd>{v}</dd>" for k, v in rows.items()) + "</dl>"


def render(history: History, scrub: Callable[[str], str] = str) -> str:
    page, task, winner = _Page(history, scrub), history.task, history.winner
    name = page.text(task.name)
    about = page.text(f"{format_entries(task.shape)} on {task.target}")
    lineage = (
        f"<h2>Lineage of the best</h2>{page.table(history.lineage(winner), True)}" if winner else ""
    )
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{name}: cake evolve</title><style>{_STYLE}</style>",
            f'<h1>{name}</h1><div class="soft">{about}</div>{page.facts()}',
            f"<h2>Best speed against budget</h2>{page.charts()}{lineage}",
            f"<h2>All candidates</h2>{page.table(history.evaluations, False)}</html>\n",
        ]
    )
