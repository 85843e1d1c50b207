"""Runs the tools. A kernel goes through the judge, so its Python is confined and sees no key."""

import difflib
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from cake.agents import tools
from cake.agents.kit import Kit
from cake.compiler.cost import Estimate
from cake.errors import CakeError, CompileError, UsageError
from cake.harness import corpus
from cake.harness.contract import Shape, format_entries
from cake.judge import Candidate, Evaluation, Judge, LocalPool, Pool, Task, feedback, translate
from cake.judge.candidate import Refusal, digest
from cake.rules import find_rule
from cake.targets import DEFAULT_TARGET

# The most characters of a page, or of PTX, in one answer.
PAGE_LENGTH = 30_000


@dataclass(frozen=True)
class Answer:
    text: str
    # As a command's: 1 if the kernel is at fault, 2 if the call is, and 3 if undecided.
    status: int = 0
    data: Mapping[str, Any] | None = None
    # All of the PTX of which `text` is a page, for a caller that can take it.
    whole: str | None = None


def _find_kernel(spec: str) -> tuple[Path, str | None]:
    if known := [workload for workload in corpus.workloads() if workload.name == spec]:
        return known[0].kernel_paths[0], None
    path, _, entry = spec.partition("::")
    if not Path(path).suffix:
        raise UsageError(f"`{spec}` is not a corpus kernel, a .py file or a .mlir file")
    return Path(path), entry or None


def _find_contract(kernel: Path, entry: str | None) -> str | None:
    """Unlike the command line's search, it runs none of the kernel's Python."""
    names = [kernel.stem.partition("_sm_")[0], *filter(None, [entry])]
    beside = [kernel.with_name(name + corpus.CONTRACT_SUFFIX) for name in names]
    known = [workload.name for workload in corpus.contracts() if workload.name in names]
    return next(iter([*(str(path) for path in beside if path.is_file()), *known]), None)


def _check_alone(candidate: Candidate, target: str) -> Evaluation:
    """The gates, for a kernel that has no contract."""
    e = Evaluation(candidate, stage="translate")
    try:
        translate.translate(Task("", "", {}, {}, target, {}), e)
        report = translate.run_gates(e.ir)
    except CompileError as error:
        return replace(e, refused=True, findings=list(error.findings))
    except Refusal as error:
        return replace(e, refused=True, faults=list(error.args))
    e.add_findings(report.findings)
    return replace(e, stage="gates", verdict=report.verdict, refused=report.verdict == "fail")


def _only_at(task: Task, shape: Shape) -> Task:
    task = replace(task, only=shape)
    (trial,) = task.trials()
    if not task.can_simulate(trial):
        shown = format_entries(trial.shape)
        raise UsageError(f"can simulate {tools.SIMULATED}, but {shown} has more")
    return task


def _page_of(text: str, offset: int = 0) -> str:
    if not 0 <= offset < len(text):
        raise UsageError(f"needs an offset from 0 to {len(text) - 1}, but got {offset}")
    end = offset + PAGE_LENGTH
    return text[offset:end] + f"\n[continues at offset {end}]" * (end < len(text))


def _passed(e: Evaluation, findings: bool) -> str:
    if e.candidate.language == "cuda":
        return "it compiles; nothing has run it"
    verdict = f"the gates: {e.verdict}" if findings else "the gates accept it"
    cases = ", ".join(e.cases.get("simulator", ()))
    return verdict + f"; right in the simulator in these cases: {cases}" * bool(cases)


class Toolbox:
    """With `like`, the tools are bound to that judge's task, and tell no more than it does."""

    def __init__(self, kit: Kit, like: Judge | None = None, contract: str | None = None) -> None:
        self.kit, self._like, self._contract = kit, like, contract
        # The last kernel that was given for that task. A call that names none means it.
        self.draft: Candidate | None = None
        self._pools: dict[str | None, Pool] = {}
        self._judges: dict[str, Judge] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools.values():
            pool.close()

    def tool(self, name: str) -> tools.Tool:
        known = {tool.name: tool for tool in self.kit.tools}
        if name not in known:
            raise UsageError(f"there is no tool `{name}` here; there are {', '.join(known)}")
        return known[name]

    def call(self, name: str, arguments: Any, kernel: Candidate | None = None) -> Answer:
        """`kernel` takes the place of the argument `source`. A bad call is an answer too."""
        try:
            tool = self.tool(name)
            given = tool.checked(arguments)
            if tool.stage is not None:
                return self._evaluate(tool.stage, given, kernel, name == tools.PTX.name)
            if name == "explain":
                rule = find_rule(given["rule"]).rule if "rule" in given else "README"
                return self._read(f"rules/{rule}", 0)
            if "page" not in given:
                return Answer("\n".join(self.kit.pages))
            return self._read(given["page"].removesuffix(".md"), given.get("offset", 0))
        except (CakeError, OSError) as error:
            return Answer(f"error: {error}", 2)

    def _read(self, name: str, offset: int) -> Answer:
        if name not in self.kit.pages:
            close = difflib.get_close_matches(name, self.kit.pages, n=1)
            advice = f"did you mean `{close[0]}`?" if close else "`manual` lists the pages"
            raise UsageError(f"the manual has no page `{name}`; {advice}")
        return Answer(_page_of(self.kit.pages[name], offset))

    def candidate(self, given: Mapping[str, Any], kernel: Candidate | None = None) -> Candidate:
        """The kernel that a call names, which becomes the draft."""
        if {"source", "kernel"} <= given.keys():
            raise UsageError("needs either `source` or `kernel`, but got both")
        if "kernel" in given:
            kernel = Candidate.from_file(*_find_kernel(given["kernel"]))
        elif "source" in given:
            is_ir = re.search(r"^\s*cake\.(kernel|program) @", given["source"], re.MULTILINE)
            language = "mlir" if is_ir and self.kit.language == "python" else self.kit.language
            helpers = self.draft.files if self.draft and language == "python" else {}
            kernel = Candidate(given["source"], language, files=helpers)
        elif (kernel := kernel or self.draft) is None:
            raise UsageError("needs the kernel's `source`")
        if self._like is not None:
            self.draft = kernel
        return replace(kernel, settings=given.get("settings", {}))

    def _judge(self, task: Task, on_gpu: bool) -> Judge:
        """Judges are kept, since their processes hold inputs and a tuned baseline."""
        kind = task.target if on_gpu else None
        key = digest(task.to_json(), task.files, task.only, on_gpu)
        with self._lock:
            if kind not in self._pools:
                self._pools[kind] = LocalPool(task.target, on_gpu)
            if key not in self._judges:
                like = self._like
                self._judges[key] = Judge(
                    task,
                    findings=like.findings if like else True,
                    languages=like.languages if like else ("python", "mlir", "cuda"),
                    pool=self._pools[kind],
                )
            return self._judges[key]

    def _task(self, given: Mapping[str, Any], candidate: Candidate, target: str) -> Task | None:
        shape = given.get("shape", {})
        if not all(type(size) is int and size >= 0 for size in shape.values()):
            raise UsageError(f"a shape needs whole numbers, but got {shape}")
        if self._like is not None:
            task = self._like.task
            return replace(task, shape=task.contract.complete({**task.shape, **shape}))
        contract = given.get("contract") or self._contract
        if contract is None and "kernel" in given:
            contract = _find_contract(*_find_kernel(given["kernel"]))
        if contract is None:
            return None
        task = Task.of(contract, shape, target, candidate.settings)
        sizes = {name: size for name, size in candidate.settings.items() if name in task.shape}
        return replace(task, shape={**task.shape, **sizes, **shape})

    def _evaluate(
        self, stage: str, given: Mapping[str, Any], kernel: Candidate | None, show_ptx: bool
    ) -> Answer:
        candidate = self.candidate(given, kernel)
        stated = re.search(r"""target\s*=?\s*["'](sm_\w+)""", candidate.text)
        target = stated[1] if stated else DEFAULT_TARGET
        findings = self._like.findings if self._like else True
        if (task := self._task(given, candidate, target)) is not None:
            if stage == tools.SIMULATE.stage and given.get("shape"):
                task = _only_at(task, given["shape"])
            e = self._judge(task, on_gpu=stage == "time").evaluate(candidate, until=stage)
        elif stage == "gates" and candidate.language != "cuda":
            e = _check_alone(candidate, target)
        else:
            raise UsageError("needs a `contract`: a file or a corpus workload; see `contracts`")
        if show_ptx and not e.refused:
            ptx = e.ir if candidate.language == "cuda" else translate.to_ptx(e.ir)
            return Answer(_page_of(ptx, given.get("offset", 0)), whole=ptx)
        status = 1 if e.refused else 3 * (findings and e.verdict == "undecided")
        headline, _, rest = feedback.render(e, findings).partition("\n")
        if not e.refused and stage != "time":
            headline = _passed(e, findings)
            if task and task.only:
                headline += f" ({format_entries(task.trials(e.fixed)[0].shape)})"
        if findings and stage == tools.COST.stage and e.estimate and e.estimate_us:
            # The hints are among the findings.
            detail = replace(Estimate.from_json(e.estimate), hints=())
            headline += f"\n{detail.render(source=False)}"
            rest = feedback.render(replace(e, estimate=None), findings).partition("\n")[2]
        return Answer(f"{headline}\n{rest}".strip(), status, feedback.visible(e, findings))
