"""Give one agent the same task and budget in CAKE, in CAKE without findings, and in CUDA.

The agent works in a sealed folder, without kernels or tactics of the workload's family, and a
manifest lists all that it could read. The same command resumes the experiment, or adds runs to it.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from cake.agents import builtin, command
from cake.agents.experiment import Agent, Experiment
from cake.agents.seal import Seal
from cake.arguments import parse_positive
from cake.cli import evolve, options
from cake.cli.options import Status
from cake.cli.table import print_table
from cake.errors import UsageError
from cake.evolve import Budget
from cake.harness import corpus
from cake.harness.worker import progress
from cake.judge import Task, sandbox


def _parse_arms(text: str) -> list[str]:
    arms = list(dict.fromkeys(text.split(",")))
    if not set(arms) <= set(evolve.ARMS):
        raise argparse.ArgumentTypeError(f"needs some of {','.join(evolve.ARMS)}, but got `{text}`")
    return arms


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", metavar="WORKLOAD", help="as for `cake evolve`")
    parser.add_argument("-o", "--out", required=True, type=Path, metavar="DIR", help="its folder")
    options.add_target(parser)
    options.add_shape_and_settings(parser)
    parser.add_argument(
        "--arms", type=_parse_arms, default=list(evolve.ARMS), help="(default: cake,bare,cuda)"
    )
    parser.add_argument("--runs", type=parse_positive, default=3, help="in each arm (3)")
    parser.add_argument(
        "--family",
        dest="families",
        action="append",
        default=[],
        metavar="NAME",
        help="a family of the corpus whose examples and tactics are withheld, or none; may repeat",
    )
    options.add_json(parser)

    agent = parser.add_argument_group("the agent: a command line or a model")
    command.add_option(agent)
    builtin.add_options(agent)

    seal = parser.add_argument_group("the seal round a command line")
    seal.add_argument(
        "--allow",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder that it may read, such as its own installation; may repeat",
    )
    seal.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="a variable that it gets, such as its API key; may repeat",
    )
    seal.add_argument("--network", action="store_true", help="let it reach its model, and all else")
    seal.add_argument("--unsealed", action="store_true", help="use no seal; the results say so")
    evolve.add_budgets(parser, "budgets of each run")
    evolve.add_evaluation(parser)


def _families(args: argparse.Namespace, task: Task) -> list[str]:
    workloads = corpus.contracts()
    known = sorted({workload.family for workload in workloads})
    own = [workload.family for workload in workloads if workload.name == task.name]
    if unknown := [family for family in args.families if family not in (*known, "none")]:
        raise UsageError(f"there is no family `{unknown[0]}`; there are {', '.join(known)}")
    if not own and not args.families:
        raise UsageError(
            f"needs --family, to withhold what is like `{task.name}`: {', '.join(known)} or none"
        )
    return sorted({*own, *args.families} - {"none"})


def make_agent(args: argparse.Namespace, task: Task, families: Sequence[str]) -> Agent:
    if bool(args.agent) == bool(args.model):
        raise UsageError("needs either --agent COMMAND or --model PROVIDER:NAME")
    if (args.allow or args.env or args.network) and (args.model or args.unsealed):
        raise UsageError("--allow, --env and --network are for an --agent in a seal")
    if args.model:
        if sandbox.bubblewrap() is None and not args.unsealed:
            raise UsageError(
                "without bubblewrap a kernel's Python can read the corpus: use --unsealed"
            )
        builtin.make(args)
        return Agent(args.model, lambda: builtin.make(args, families), True, not args.unsealed)
    words, files = command.split_command(args.agent)
    seal = None
    if not args.unsealed:
        seal = Seal(
            words[0],
            allowed=[*files, *args.allow],
            variables=args.env,
            network=args.network,
            private={"the other runs": args.out, "the oracle": task.contract_path},
        )
    return Agent(
        args.agent, lambda: command.CommandProposer(words, families, seal), False, bool(seal), seal
    )


def make_experiment(args: argparse.Namespace) -> Experiment:
    task = Task.of(args.workload, args.shape, args.target, args.settings)
    families = _families(args, task)
    limits = {f.name: value for f in fields(Budget) if (value := getattr(args, f.name)) is not None}
    return Experiment(args.out, task, make_agent(args, task, families), families, Budget(**limits))


def _number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def _range(bounds: Sequence[float] | None) -> str:
    return "-" if bounds is None else "{:.3f}-{:.3f}".format(*bounds)


def print_report(report: Mapping[str, Any]) -> None:
    table = [
        ["run", "correct", "us", "speedup", "95%", "tries", "GPU runs", "tokens in", "out", "s"]
    ]
    for run in report["runs"]:
        correct = {True: "yes", False: "no", None: "never run"}[run["correct"]]
        cells = [run["folder"], correct if run["finished"] else "unfinished"]
        cells += [_number(run["time_us"], ".1f"), _number(run["speedup"]), _range(run["ci95"])]
        counts = ("tries", "gpu_runs", "input_tokens", "output_tokens", "seconds")
        table.append([*cells, *(_number(run[name], "d") for name in counts)])
    print_table(table)
    print()
    table = [["arm", "correct", "95%", "median speedup", "interval", "its coverage"]]
    for name, arm in report["arms"].items():
        cells = [name, f"{arm['correct']} of {arm['runs']}", _range(arm["correct_ci95"])]
        cells += [_number(arm["median_speedup"]), _range(arm["interval"])]
        table.append([*cells, _number(arm["coverage"], ".0%")])
    print_table(table)
    if not report["plan"]["sealed"]:
        print("these runs were not sealed")
    if any(run["input_tokens"] is None for run in report["runs"]):
        print("tokens were not counted where the agent reported none")
    if any(run["device"] is None for run in report["runs"]):
        print(
            "without a GPU nothing is timed, CAKE runs in the simulator, and CUDA is only compiled"
        )


def main(args: argparse.Namespace) -> Status:
    experiment = make_experiment(args)
    for number in range(1, args.runs + 1):
        # The arms take turns to go first, so that a drift in the model or the card favours none.
        first = (number - 1) % len(args.arms)
        for arm in [*args.arms[first:], *args.arms[:first]]:
            if experiment.finished(arm, number):
                continue
            progress(f"run {number} of the arm `{arm}`")
            with evolve.make_judge(args, experiment.task, arm) as judge:
                experiment.run(arm, number, judge, evolve.show)
    report = experiment.report()
    if args.json:
        options.print_json(report)
    else:
        print_report(report)
    return Status.OK
