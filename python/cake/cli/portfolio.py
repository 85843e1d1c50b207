"""Tune a dispatcher over a domain of shapes, prove its guards, and measure it.

A portfolio that has no stored routes is tuned first. Several portfolios share the GPU's process
and the host's cores. The same command goes on where an interrupted one stopped.
"""

import argparse
import contextlib
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cake.arguments import Merge, parse_positive, parse_shape
from cake.cli import options
from cake.cli.options import Status
from cake.cli.table import print_table
from cake.errors import CakeError, CompileError, DeviceError, UsageError
from cake.findings import Report
from cake.harness import results
from cake.harness.contract import format_entries
from cake.harness.prepare import fresh_seed
from cake.harness.results import Row
from cake.harness.worker import Worker, progress
from cake.portfolio import files
from cake.portfolio.gpu import Gpu, start_warming
from cake.portfolio.journal import Journal
from cake.portfolio.pool import Pool, Steps, interleave
from cake.portfolio.scoring import Scoring, summarize
from cake.portfolio.tuning import COST_MODEL, Session, Tuning, prove

# The seconds for which a kernel may keep the GPU.
_HANG_LIMIT_S = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="+", metavar="NAME", help="a corpus name or a file NAME_portfolio.py")
    add("--tune", action="store_true", help="tune even if there are stored routes")
    add(
        "--on",
        choices=("gpu", "cost"),
        default="gpu",
        help="tune on measured times (the default), or on the cost model's estimates alone",
    )
    add("--bench", action="store_true", help="validate and time every shape beside the baseline")
    add(
        "--rounds",
        type=parse_positive,
        default=20,
        help="the most timed calls of each side; a long call gets fewer (default: 20)",
    )
    add(
        "-o",
        "--out",
        type=Path,
        default=Path("cake-portfolio"),
        metavar="DIR",
        help="for the journals, and rows that are not the corpus's (default: cake-portfolio)",
    )
    add("--shapes", action="store_true", help="only list the shapes and their split")
    add(
        "--shape",
        type=parse_shape,
        action=Merge,
        default={},
        metavar="M=128,N=256",
        help="only show the route that these sizes take",
    )
    options.add_json(parser)


@dataclass
class Outcome:
    declared: files.Declared
    tunes: bool
    report: Report | None = None
    rows: list[Row] = field(default_factory=list)
    error: CakeError | None = None

    @property
    def status(self) -> Status:
        if self.error:
            return Status(self.error.exit_status)
        assert self.report is not None
        if self.report.errors or not all(row["correct"] for row in self.rows):
            return Status.FAULT
        return Status.OK if self.report.verdict == "pass" else Status.UNDECIDED


def _work(outcome: Outcome, session: Session, rank: int, args: argparse.Namespace) -> Steps[None]:
    """One portfolio's error does not stop the others."""
    declared = outcome.declared
    try:
        with contextlib.ExitStack() as stack:
            if outcome.tunes or args.bench:
                journal = stack.enter_context(contextlib.closing(Journal(args.out, declared)))
                progress(f"{declared.name}: the shapes and their split are in {journal.path}")
            if args.bench:
                assert session.gpu is not None
                scoring = Scoring(declared, journal, session, session.gpu)
                stack.callback(scoring.cancel)
                scoring.warm(scoring.unseen())
            if outcome.tunes:
                measures = args.on == "gpu"
                own = session if measures else Session(session.pool, None, COST_MODEL, session.seed)
                source, outcome.report = yield from Tuning(declared, journal, own, rank).run()
            else:
                yield [proof := session.pool.submit(0, prove, declared.path)]
                source, outcome.report = proof.result()
            if args.bench and not outcome.report.errors:
                yield from scoring.run(source, args.rounds, outcome.rows)
                _save_rows(outcome, session.device, args.out)
    except CakeError as error:
        outcome.error = error


def _save_rows(outcome: Outcome, device: str, folder: Path) -> None:
    declared = outcome.declared
    outcome.rows.sort(key=lambda row: list(row["shape"].values()))
    path = results.default_path(device)
    path = path if declared.in_corpus else folder / path.name
    results.update(path, outcome.rows, replacing=declared.name)
    progress(f"{declared.name}: wrote {len(outcome.rows)} rows to {path}")


def _start(gpu: Gpu) -> Steps[None]:
    """PyTorch loads once the others have queued their work."""
    yield []
    gpu.start()


def _run(outcomes: list[Outcome], args: argparse.Namespace) -> None:
    on_gpu = [o for o in outcomes if args.bench or (o.tunes and args.on == "gpu")]
    with contextlib.ExitStack() as stack:
        gpu, device = None, COST_MODEL
        if on_gpu:
            lock = Path(stack.enter_context(tempfile.TemporaryDirectory()), "gpu")
            gpu = Gpu(stack.enter_context(Worker(_HANG_LIMIT_S)), lock)
            try:
                for outcome in on_gpu:
                    device = gpu.find(outcome.declared.kernel.target).name
            except DeviceError as error:
                advice = "" if args.bench else "; `--on cost` tunes without one"
                raise DeviceError(f"{error}{advice}") from None
        cores = len(os.sched_getaffinity(0))
        busy = args.bench or any(outcome.tunes for outcome in outcomes)
        count = max(cores - bool(gpu), 1) if busy else min(cores, len(outcomes))
        start = (start_warming, gpu.lock) if gpu and args.bench else None
        session = Session(stack.enter_context(Pool(count, start)), gpu, device, fresh_seed())
        works = [_work(outcome, session, rank, args) for rank, outcome in enumerate(outcomes, 1)]
        for work in works:
            stack.callback(work.close)
        interleave([*works, *([_start(gpu)] if gpu else [])])


def _describe(outcome: Outcome) -> dict[str, Any]:
    declared = outcome.declared
    record: dict[str, Any] = {
        "name": declared.name,
        "domain": str(declared.portfolio.domain),
        "split_sha256": declared.split_sha256,
        "shapes": len(declared.samples),
        "held_out": sum(sample.held_out for sample in declared.samples),
    }
    if outcome.error:
        findings = outcome.error.findings if isinstance(outcome.error, CompileError) else ()
        record |= {"error": str(outcome.error), "findings": [f.to_json() for f in findings]}
    if outcome.report is None or (stored := declared.read()) is None:
        return record
    dispatcher = declared.dispatcher()
    # Routes that fail their proofs may leave a shape without any.
    taken = [dispatcher.route(s.shape) for s in declared.samples if not outcome.report.errors]
    routes = [asdict(x) | {"name": x.name, "shapes": taken.count(x)} for x in dispatcher.routes]
    published = results.read_portfolio(declared.name) if declared.in_corpus else []
    rows = outcome.rows or ([] if outcome.tunes else published)
    return {
        **outcome.report.to_json(),
        **record,
        "tuning": stored.get("tuning"),
        "routes": routes,
        "results": summarize(rows) if rows else None,
    }


def _print(outcome: Outcome, record: dict[str, Any]) -> None:
    print(f"{record['name']}: {record['domain']}")
    print(
        f"{record['shapes']} shapes, {record['held_out']} held out, {record['split_sha256'][:16]}"
    )
    if "routes" not in record or outcome.report is None:
        return
    table = [[str(x["shapes"]), x["name"], x["guard"]] for x in record["routes"]]
    print_table([["shapes", "route", "guard"], *table])
    if tuning := record["tuning"]:
        print(
            f"tuned on {tuning['device']}: {tuning['time_over_best'] - 1:.1%} slower than the best "
            f"of {tuning['variants']} variants at each tuning shape"
        )
    if outcome.report.verdict == "pass":
        print("proved: no gap, no dead route, and each guard implies what its kernels need")
    else:
        print(outcome.report)
    if not (summary := record["results"]):
        return
    print(f"{summary['correct']} of {summary['measured']} measured shapes are correct")
    if summary["speedup"] and summary["held_out_speedup"]:
        print(
            f"{summary['speedup']:.2f}x {summary['baseline']}, {summary['held_out_speedup']:.2f}x "
            f"held out, at worst {summary['worst_speedup']:.2f}x "
            f"({format_entries(summary['worst_shape'])})"
        )


def _look_up(declared: files.Declared, args: argparse.Namespace) -> None:
    if args.shape:
        route = declared.dispatcher().route(args.shape)
        return options.print_json(asdict(route)) if args.json else print(route.name)
    if args.json:
        return options.print_json({"split_sha256": declared.split_sha256, **declared.split()})
    uses = {True: "held out", False: "tuning"}
    print_table([[format_entries(s.shape), s.kind, uses[s.held_out]] for s in declared.samples])
    return None


def main(args: argparse.Namespace) -> Status:
    portfolios = [files.find(name) for name in dict.fromkeys(args.names)]
    if args.shape or args.shapes:
        if len(portfolios) > 1 or args.tune or args.bench:
            raise UsageError("--shape and --shapes take one portfolio, and no --tune or --bench")
        _look_up(portfolios[0], args)
        return Status.OK
    outcomes = []
    for declared in portfolios:
        stored = None if args.tune else declared.read()
        if stored and stored.get("choices_sha256") != declared.choices_sha256:
            progress(
                f"{declared.name}: the routes predate the declared choices; --tune renews them"
            )
        outcomes.append(Outcome(declared, tunes=stored is None))
    _run(outcomes, args)
    if len(outcomes) == 1 and (error := outcomes[0].error) and not outcomes[0].report:
        raise error
    records = [_describe(outcome) for outcome in outcomes]
    if args.json:
        options.print_json(records if records[1:] else records[0])
    for outcome, record in zip(outcomes, records, strict=True):
        if not args.json:
            _print(outcome, record)
        if outcome.error:
            progress(f"error: {outcome.declared.name}: {outcome.error}")
    order = (Status.FAULT, Status.USAGE, Status.UNDECIDED, Status.OK)
    return min((outcome.status for outcome in outcomes), key=order.index)
