"""Builds a portfolio's variants, prunes and times them at the tuning shapes, and stores routes."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cake
from cake.compiler import Compiled, Source
from cake.compiler.gates import check_kernel, check_programs, split_kernels
from cake.errors import CompileError, InternalError, UsageError
from cake.findings import Report
from cake.harness.contract import Shape, format_entries
from cake.harness.cost import integer_inputs
from cake.harness.prepare import make_instance
from cake.harness.problem import Instance
from cake.harness.worker import KernelFailure, progress
from cake.portfolio import routing, selection
from cake.portfolio.declaration import Padding, Settings, Variant, digest
from cake.portfolio.dispatcher import Dispatcher, Route
from cake.portfolio.files import Declared
from cake.portfolio.gpu import Gpu
from cake.portfolio.journal import Journal
from cake.portfolio.pool import Pool, Steps

COST_MODEL = "the cost model"
# A variant is timed unless its estimate is above the best by this factor and this much more.
_PRUNE_FACTOR, _PRUNE_SLACK_US = 1.3, 5
# The loss of a variant at a shape that it cannot take.
_UNUSABLE = 1.5


@dataclass(frozen=True)
class Session:
    """What the portfolios of one command share. Without a GPU, estimates stand for times."""

    pool: Pool
    gpu: Gpu | None
    device: str
    seed: int


def translate(path: Path, settings: Settings) -> tuple[Source, list[Source]]:
    source = Declared(path).kernel.named_ir({}, settings)
    return source, split_kernels(source) or [source]


def estimate(instance: Instance, sources: Mapping[str, Source]) -> dict[str, float | str | None]:
    """Each source's time, or why it refuses the shape, or None if it is not calibrated."""
    data = integer_inputs(instance)
    times: dict[str, float | str | None] = {}
    for key, source in sources.items():
        try:
            result = cake.cost(source, shape=instance.shape, data=data, hints=False)
            times[key] = round(result.time_us, 2) if result.calibrated else None
        except (CompileError, UsageError) as error:
            times[key] = str(error)
    return times


def compile_quietly(source: Source) -> Compiled:
    with warnings.catch_warnings(action="ignore"):
        return cake.compile(source)


def prove(path: Path, routes: Sequence[Route] | None = None) -> tuple[Source, Report]:
    """The IR of a dispatcher, by default the stored one, and the proofs of its guards."""
    declared = Declared(path)
    if routes is None:
        dispatcher = declared.dispatcher()
    else:
        dispatcher = Dispatcher(declared.definition, declared.portfolio.accepted, routes)
    source = Source(dispatcher.ir(), f"{declared.name}.mlir")
    return source, check_programs(source, cases=False)


def _identify(source: Source) -> str:
    """The same for the same code, wherever its files lie."""
    return digest(re.sub(r"^#loc.*\n| loc\([^\n)]*\)", "", source.text, flags=re.M))[:16]


class Tuning:
    def __init__(self, declared: Declared, journal: Journal, session: Session, rank: int) -> None:
        self.declared, self.journal, self.session, self.rank = declared, journal, session, rank
        portfolio = declared.portfolio
        self.paddings = portfolio.paddings(portfolio.domain)
        self.shapes = [sample.shape for sample in declared.samples if not sample.held_out]
        # The key of the code of each set of settings, while it is known to have no fault.
        self.keys: dict[str, str] = {}
        self.sources: dict[str, Source] = {}
        self.faults: dict[str, str] = {}

    def _say(self, text: str) -> None:
        progress(f"{self.declared.name}: {text}")

    def _key(self, variant: Variant, padding: Padding) -> str | None:
        return self.keys.get(format_entries(variant.settings | padding.settings))

    def _candidates(self, shape: Shape) -> dict[int, str]:
        """The key of each variant that can take `shape`, by its position."""
        padding = next(padding for padding in self.paddings if shape in padding)
        return {
            position: key
            for position, variant in enumerate(self.declared.variants)
            if (key := self._key(variant, padding)) and routing.suits(variant, padding, shape)
        }

    def _instance(self, shape: Shape) -> Instance:
        return make_instance(self.declared.contract_path, shape, {}, self.session.seed)

    def _drop(self, names: Sequence[str], error: BaseException) -> None:
        if not isinstance(error, CompileError | InternalError | KernelFailure):
            raise error
        for name in names:
            self.keys.pop(name, None)
            self.faults[name] = reason = str(error).partition("\n")[0]
            self._say(f"dropped {name}: {reason}")

    def _drop_code(self, key: str, error: BaseException) -> None:
        self._drop([name for name, other in self.keys.items() if other == key], error)

    def _translate(self) -> Steps[dict[str, list[Future[Report]]]]:
        """Also starts the gates, once for each kernel however many variants share it."""
        pool, path = self.session.pool, self.declared.path
        wanted = []
        for padding in self.paddings:
            shapes = [shape for shape in self.shapes if shape in padding]
            wanted += [
                variant.settings | padding.settings
                for variant in self.declared.variants
                if not shapes or any(routing.suits(variant, padding, shape) for shape in shapes)
            ]
        futures = {format_entries(s): pool.submit(self.rank, translate, path, s) for s in wanted}
        yield list(futures.values())
        checks: dict[Source, Future[Report]] = {}
        gates = {}
        for name, future in futures.items():
            if error := future.exception():
                self._drop([name], error)
                continue
            source, kernels = future.result()
            key = self.keys[name] = _identify(source)
            self.sources[key] = source
            for kernel in kernels:
                if kernel not in checks:
                    checks[kernel] = pool.submit(self.rank, check_kernel, kernel)
            gates[key] = [checks[kernel] for kernel in kernels]
        self._say(f"checking the {len(checks)} kernels of {len(futures)} sets of settings")
        return gates

    def _estimate(self, gates: Mapping[str, Sequence[Future[Report]]]) -> Steps[None]:
        futures = []
        for shape in self.shapes:
            known = self.journal.get("estimates", shape) or {}
            if keys := [key for key in self._candidates(shape).values() if key not in known]:
                call = estimate, self._instance(shape), {key: self.sources[key] for key in keys}
                futures.append((shape, known, self.session.pool.submit(self.rank, *call)))
        yield [future for checks in gates.values() for future in checks]
        for key, checks in gates.items():
            if errors := [error for future in checks for error in future.result().errors]:
                self._drop_code(key, CompileError(errors))
        for shape, known, future in futures:
            yield [future]
            self.journal.put("estimates", shape, value=known | future.result())

    def _estimates(self, shape: Shape) -> dict[str, float]:
        """Of the candidates that the model is calibrated for."""
        known, times = self.journal.get("estimates", shape), {}
        if not (candidates := self._candidates(shape)):
            reason = "".join(f"; {k} has a fault: {v}" for k, v in list(self.faults.items())[:1])
            raise UsageError(f"no variant can take {format_entries(shape)}{reason}")
        for position, key in candidates.items():
            if isinstance(known[key], str):
                raise UsageError(
                    f"the variant {self.declared.variants[position]} does not take "
                    f"{format_entries(shape)}, so needs a `where`: {known[key]}"
                )
            if known[key] is not None:
                times[key] = max(known[key], 0.01)
            elif self.session.gpu is None:
                raise UsageError(
                    f"the cost model is not calibrated for {self.declared.variants[position]}, so "
                    "tuning needs a GPU; `cake cost` says why"
                )
        return times

    def _times(self, shape: Shape) -> dict[str, float]:
        if self.session.gpu is None:
            return self._estimates(shape)
        known = self.journal.get("times", shape, self.session.device) or {}
        return {key: known[key] for key in self._candidates(shape).values() if key in known}

    def _untimed(self, shape: Shape) -> list[str]:
        """The variants that pruning leaves, less those that have a time."""
        estimates, times = self._estimates(shape), self._times(shape)
        limit = _PRUNE_FACTOR * min(estimates.values(), default=0) + _PRUNE_SLACK_US
        keys = dict.fromkeys(self._candidates(shape).values())
        return [key for key in keys if estimates.get(key, 0) <= limit and key not in times]

    def _race(self, gpu: Gpu, shape: Shape, programs: Mapping[str, Compiled]) -> None:
        try:
            times = self._times(shape) | gpu.race(self._instance(shape), programs)
            self.journal.put("times", shape, self.session.device, value=times)
        except KernelFailure as error:
            if len(programs) == 1:
                return self._drop_code(next(iter(programs)), error)
            for key, program in programs.items():
                self._race(gpu, shape, {key: program})

    def _measure(self, gpu: Gpu) -> Steps[None]:
        builds: dict[str, Future[Compiled]] = {}

        def build(key: str) -> Future[Compiled]:
            if key not in builds:
                call = compile_quietly, self.sources[key]
                builds[key] = self.session.pool.submit(self.rank, *call)
            return builds[key]

        left = [shape for shape in self.shapes if [build(key) for key in self._untimed(shape)]]
        self._say(f"timing {len(builds)} builds at {len(left)} of {len(self.shapes)} tuning shapes")
        # A variant that is dropped can make others worth timing, at earlier shapes too.
        while left:
            for shape in left:
                keys = self._untimed(shape)
                yield [build(key) for key in keys]
                for key in keys:
                    if error := builds[key].exception():
                        self._drop_code(key, error)
                if programs := {k: builds[k].result() for k in keys if k in self.keys.values()}:
                    self._race(gpu, shape, programs)
            left = [shape for shape in self.shapes if self._untimed(shape)]

    def _losses(self) -> selection.Losses:
        """A variant that was pruned loses what the model says."""
        losses = np.full((len(self.shapes), len(self.declared.variants)), _UNUSABLE)
        for row, shape in zip(losses, self.shapes, strict=True):
            times, estimates = self._times(shape), self._estimates(shape)
            for position, key in self._candidates(shape).items():
                known = times if key in times else estimates
                row[position] = math.log(known[key] / min(known.values()))
        return losses

    def _choose(self, losses: selection.Losses) -> list[Route]:
        portfolio, variants = self.declared.portfolio, self.declared.variants
        chosen = selection.choose_variants(losses, portfolio.most_variants)
        measures = [*portfolio.domain.sizes, *portfolio.measures]
        most = portfolio.most_regions
        # What a variant cannot take goes to another, for which the best all-rounder stands.
        losses = np.where(losses == _UNUSABLE, losses[:, [losses.sum(axis=0).argmin()]], losses)
        preferences = []
        for region in selection.cut_regions(self.shapes, measures, losses[:, chosen], most):
            totals = losses[region.members].sum(axis=0)
            order = sorted(range(len(variants)), key=lambda v: (v not in chosen, totals[v]))
            preferences.append(routing.Preference(region, [variants[v] for v in order]))
        return routing.make_routes(self.declared, preferences, lambda v, p: bool(self._key(v, p)))

    def _summarize(self, routes: Sequence[Route], losses: selection.Losses) -> dict[str, Any]:
        dispatcher = Dispatcher(self.declared.definition, self.declared.portfolio.accepted, routes)
        taken = []
        for row, shape in zip(losses, self.shapes, strict=True):
            key = self.keys[format_entries(dispatcher.route(shape).settings)]
            taken.append(min(row[v] for v, k in self._candidates(shape).items() if k == key))
        return {
            "device": self.session.device,
            "variants": len(self.declared.variants),
            "candidates": sum(len(set(self._candidates(shape).values())) for shape in self.shapes),
            "timed": sum(len(self._times(shape)) for shape in self.shapes if self.session.gpu),
            "time_over_best": round(math.exp(np.mean(taken)), 4),
            "dropped": sorted(self.faults),
        }

    def run(self) -> Steps[tuple[Source, Report]]:
        """Stores the routes only if their proofs find no fault."""
        routing.fallback_routes(self.declared)
        yield from self._estimate((yield from self._translate()))
        if self.session.gpu:
            yield from self._measure(self.session.gpu)
        losses = self._losses()
        routes = self._choose(losses)
        proof = self.session.pool.submit(0, prove, self.declared.path, routes)
        yield [proof]
        source, report = proof.result()
        if report.errors:
            raise CompileError(report.findings)
        self.declared.write(routes, self._summarize(routes, losses))
        self._say(f"wrote {len(routes)} routes to {self.declared.stored_path}")
        return source, report
