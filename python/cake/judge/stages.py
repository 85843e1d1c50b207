"""The judge's stages. Each runs in a child process, and adds what it finds to an evaluation."""

import functools
import hashlib
import re
import secrets
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cake
from cake import profile
from cake.compiler import Source, calibrations, ptxas
from cake.compiler.pipeline import plan_of
from cake.errors import CompileError, DeviceError, InternalError, UsageError
from cake.findings import Finding, Note
from cake.harness import profile as profiling
from cake.harness import results, run
from cake.harness.arrays import NumpyArrays, TorchArrays
from cake.harness.bench import Bench
from cake.harness.contract import format_entries
from cake.harness.cost import integer_inputs
from cake.harness.prepare import Build
from cake.harness.problem import Problem
from cake.harness.worker import progress, step
from cake.judge import cuda, signature, translate
from cake.judge.candidate import JUDGED, Evaluation, Refusal, digest
from cake.judge.task import Task, Trial

_PROFILED_ROUNDS = 5
# For how long a GPU is taken to keep its pace.
_SERIES_S = 300


class BadContract(DeviceError):
    """The contract fails by itself, so no candidate can be judged."""


@dataclass(frozen=True)
class Session:
    """What all evaluations of one judge have in common."""

    task: Task
    seed: int
    rounds: int
    # The GPU's name, or None if there is none.
    device: str | None
    baseline: bool


# Problems take long to make, so a process keeps those of its latest session.
_kept: dict[str, dict[object, Any]] = {}


def _memory(session: Session) -> dict[object, Any]:
    if (key := digest(session.task.to_json(), session.task.files, session.seed)) not in _kept:
        _kept.clear()
    return _kept.setdefault(key, {})


def _problem(session: Session, e: Evaluation, trial: Trial, on_gpu: bool) -> Problem | None:
    """A case may make no sense with the sizes that the candidate fixes.

    A GPU then takes its inputs at the timed shape. If that fails too, there is no problem.
    """
    instance = session.task.instance(session.seed, trial)
    arrays = TorchArrays if on_gpu and run.is_large(instance) else NumpyArrays
    memory, key = _memory(session), (trial.case, format_entries(trial.shape), arrays)
    step("running the oracle")
    try:
        problem: Problem = memory.get(key) or Problem(instance, arrays(session.seed))
    except UsageError as error:
        if trial in session.task.trials():
            raise BadContract(f"the contract fails in its case `{trial.name}`: {error}") from None
        if on_gpu and trial.shape != session.task.shape:
            return _problem(session, e, replace(trial, shape=session.task.shape), on_gpu)
        e.remarks.append(f"left out the case `{trial.name}`, which the fixed sizes do not fit")
        return None
    if arrays is NumpyArrays:
        memory[key] = problem
    return problem


def _in_case(trial: Trial, faults: list[str]) -> Refusal:
    where = f"in the case `{trial.name}` ({format_entries(trial.shape)})"
    return Refusal(*(f"{where}, {fault}" for fault in faults))


def _translate(session: Session, e: Evaluation) -> None:
    (cuda if e.candidate.language == "cuda" else translate).translate(session.task, e)


def _gates(session: Session, e: Evaluation) -> None:
    report = translate.run_gates(e.ir)
    e.verdict = report.verdict
    if report.verdict == "fail":
        raise CompileError(report.findings)
    e.add_findings(report.findings)
    e.fixed = signature.check(session.task, plan_of(Source(e.ir, JUDGED)), e.fixed)


def _run_in_simulator(session: Session, e: Evaluation, trials: list[Trial]) -> None:
    task, done = session.task, e.cases.setdefault("simulator", [])
    for trial in trials:
        if trial.name in done:
            continue
        if not task.can_simulate(trial):
            e.remarks.append(f"the case `{trial.name}` is too large to simulate")
            continue
        if (problem := _problem(session, e, trial, on_gpu=False)) is None:
            continue
        try:
            outcome = run.simulate(Source(e.ir, JUDGED), problem)
        except UsageError as error:
            raise _in_case(trial, [f"the kernel refuses its arguments: {error}"]) from None
        e.add_findings(outcome.findings)
        if outcome.at_fault or outcome.undecided:
            raise _in_case(trial, outcome.faults or ["the simulation did not finish"])
        done.append(trial.name)


def _simulate(session: Session, e: Evaluation) -> None:
    """A kernel that the gates could not follow meets every case here, before any GPU."""
    trials = session.task.trials(e.fixed)
    _run_in_simulator(session, e, trials if e.verdict == "undecided" else trials[:1])
    if e.verdict == "undecided" and not e.cases["simulator"]:
        raise Refusal("the gates are undecided, and no case is small enough to simulate")


def _cost(session: Session, e: Evaluation) -> None:
    task, source = session.task, Source(e.ir, JUDGED)
    program, memory = plan_of(source)["program"], _memory(session)
    if "data" not in memory:
        memory["data"] = integer_inputs(task.instance(seed=0))
    pairs = zip(task.contract.arguments, program["arguments"], strict=True)
    data = {own["name"]: memory["data"][a.name] for a, own in pairs if a.name in memory["data"]}
    card = calibrations.card_name(session.device or "")
    try:
        estimate = cake.cost(
            source,
            shape=signature.timed_sizes(task, program),
            data=data,
            calibration=card if card in calibrations.available() else None,
            assemble=True,
        )
    except UsageError as error:
        e.remarks.append(f"there is no estimate: {error}")
        return
    e.estimate = estimate.to_json()
    for hint in estimate.hints:
        gain = Note(hint.location, f"predicted gain: {hint.gain:.0%}")
        e.add_findings([replace(Finding.from_json(hint.to_json()), notes=(*hint.notes, gain))])


def _budgets(e: Evaluation) -> dict[str, dict[str, int]]:
    """CUDA has no roles, so its budgets go by the direction of their `setmaxnreg`."""
    if e.candidate.language == "cuda":
        start, budget = r"\.entry (\w+)", r"setmaxnreg\.(inc|dec)\.\S+\s+(\d+)"
    else:
        start, budget = r'cake\.kernel @"?([^"(]+)', r'cake_role\.role "([^"]*)".* registers (\d+)'
    parts = re.split(start, e.ir)[1:]
    return {
        kernel: {role: int(count) for role, count in found}
        for kernel, body in zip(parts[::2], parts[1::2], strict=True)
        if (found := re.findall(budget, body))
    }


def _compile(session: Session, e: Evaluation) -> None:
    if e.candidate.language == "cuda":
        e.build = cuda.build(session.task, e)
    else:
        source = Source(e.ir, JUDGED)
        with warnings.catch_warnings(action="ignore"):
            release = cake.compile(source)
            e.build = Build(
                release, cake.compile(source, watchdog=True) if session.device else None
            )
    release = e.build.release
    e.add_findings(release.findings)
    said = [f.message for f in release.findings if f.rule in ptxas.RULES]
    said = [text if text.startswith("ptxas") else f"ptxas: {text}" for text in said]
    e.warnings, e.budgets = list(dict.fromkeys([*e.warnings, *said])), _budgets(e)
    e.resources = {name: vars(used) for name, used in release.resources.items()}
    e.ptx_sha256 = hashlib.sha256(release.ptx.encode()).hexdigest()
    e.code_sha256 = digest(release.ptx, release.plan, e.fixed)


def _validate(session: Session, e: Evaluation) -> None:
    trials = session.task.trials(e.fixed)
    if session.device is None:
        _run_in_simulator(session, e, trials)
        if not e.cases["simulator"]:
            raise Refusal("there is no GPU, and no case is small enough to simulate")
        return
    assert e.build is not None
    done = e.cases["gpu"] = []
    for trial in trials:
        if (problem := _problem(session, e, trial, on_gpu=True)) is None:
            continue
        try:
            faults = run.validate(e.build, problem)
        except UsageError as error:
            faults = [f"the kernel refuses its arguments: {error}"]
        if faults:
            raise _in_case(trial, faults)
        done.append(trial.name)


def _bench(session: Session) -> Bench:
    memory, instance = _memory(session), session.task.instance(session.seed)
    if "bench" not in memory:
        try:
            try:
                memory["bench"] = Bench(instance, None, alone=not session.baseline)
            except DeviceError as error:
                memory["bench"] = Bench(instance, None, alone=True)
                progress(f"timing without a baseline: {error}")
        except UsageError as error:
            raise BadContract(f"the contract fails at the timed shape: {error}") from None
    bench: Bench = memory["bench"]
    return bench


@functools.cache
def _first_measurement() -> tuple[str, float]:
    return secrets.token_hex(4), time.monotonic()


def _series() -> str:
    process, start = _first_measurement()
    return f"{process}-{(time.monotonic() - start) // _SERIES_S:.0f}"


def _time(session: Session, e: Evaluation) -> None:
    assert e.build is not None
    bench = _bench(session)
    measurement = bench.measure(e.build, session.rounds)
    if measurement.faults:
        raise _in_case(Trial("timed", session.task.shape), measurement.faults)
    e.times_us = [round(time_us, 3) for time_us in measurement.times_us]
    e.time_us = round(statistics.median(measurement.times_us), 3)
    e.series = _series()
    if measurement.baseline_times_us and bench.problem.baseline is not None:
        e.baseline, label = bench.problem.baseline.name, bench.setting.baseline_label
        e.baseline += f" ({label})" * (label not in (None, "default"))
        e.baseline_us = round(statistics.median(measurement.baseline_times_us), 3)
        e.speedup = round(e.baseline_us / e.time_us, 4)
        e.ci95 = results.speedup_interval(measurement.times_us, measurement.baseline_times_us)


def _profile(session: Session, e: Evaluation) -> None:
    """What goes wrong here is the instrumented build's, and refuses no candidate."""
    bench = _bench(session)
    try:
        with warnings.catch_warnings(action="ignore"):
            builds = profile.build(Source(e.ir, JUDGED))
    except (CompileError, UsageError, InternalError) as error:
        faults = [str(error).partition("\n")[0]]
    else:
        result, faults = profiling.measure(builds, bench.problem, bench.timer, _PROFILED_ROUNDS)
        e.profile = None if faults else result.to_json()
    e.remarks += [f"there is no profile: {fault}" for fault in faults]


_STAGES: dict[str, Callable[[Session, Evaluation], None]] = {
    "translate": _translate,
    "gates": _gates,
    "simulate": _simulate,
    "cost": _cost,
    "compile": _compile,
    "validate": _validate,
    "time": _time,
    "profile": _profile,
}


def run_stage(stage: str, session: Session, e: Evaluation) -> Evaluation:
    """A fault of the candidate is in the result. Only one of the host is raised."""
    start = time.monotonic()
    e.stage = stage
    try:
        _STAGES[stage](session, e)
    except CompileError as error:
        e.refused = True
        e.add_findings(error.findings)
    except Refusal as error:
        e.refused, e.faults = True, list(error.args)
    except (UsageError, InternalError) as error:
        e.refused, e.faults = True, [str(error)]
    except OSError as error:
        raise DeviceError(f"cannot judge a candidate: {error}") from None
    e.remarks = list(dict.fromkeys(e.remarks))
    e.seconds[stage] = round(time.monotonic() - start, 3)
    return e
