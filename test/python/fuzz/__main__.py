"""Runs mutated inputs in a child process, and keeps the smallest for each kind of failure."""

import argparse
import itertools
import json
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from . import seeds, targets, tree
from .mutator import Pool, mutate
from .texts import mutate_json, mutate_text


class Inputs:
    """An endless series, in which each input depends only on the seed and its position."""

    def __init__(self, seed, quick):
        self.seed, self.custom = seed, seeds.from_lit()
        generic = seeds.in_generic_form(self.custom + ([] if quick else seeds.from_python()))
        self.pool = Pool([tree.parse(text) for text in generic])
        self.plans = seeds.plans(text for text in generic if "cake_hw.kernel" in text)

    def __getitem__(self, position):
        chance = random.Random(f"{self.seed} {position}")
        luck = chance.random()
        if luck < 0.75:
            return ".mlir", mutate(self.pool, chance)
        if luck < 0.9:
            return ".mlir", mutate_text(chance, chance.choice(self.custom))
        if luck < 0.99:
            return ".plan", json.dumps(mutate_json(chance, chance.choice(self.plans)))
        return ".calibration", json.dumps(mutate_json(chance, targets.card()))


def serve(inputs, positions, limit_s, outcomes):
    """The child's life. It writes one line for each input that it survives."""
    try:
        for position in positions:
            ending, text = inputs[position]
            signal.setitimer(signal.ITIMER_PROF, limit_s)
            os.write(outcomes, f"{targets.TARGETS[ending](text)}\n".encode())
            signal.setitimer(signal.ITIMER_PROF, 0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def run(inputs, positions, limit_s):
    """The outcomes up to the first failure, and what that printed."""
    reader, writer = os.pipe()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), sys.stderr.fileno())
            serve(inputs, positions, limit_s, writer)
        os.close(writer)
        with os.fdopen(reader) as lines:
            outcomes = lines.read().split()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        cause = {0: "", -signal.SIGPROF: f"takes over {limit_s} s"}.get(status, f"status {status}")
        return outcomes, cause and f"{log.read()}\n{cause}"


def classify(log):
    """A failure's cause without its numbers, and the place in CAKE that led to it."""
    pattern = r"Assertion .*|runtime error: .*|LLVM ERROR.*|\w+Sanitizer: \S+|^\w+Error: .*|.*\Z"
    cause = re.search(pattern, log, re.MULTILINE)[0]
    place = re.search(r" /\S*/lib/([A-Z][\w/]+\.\w+:\d+)", log) or re.search(
        r" (cake::[\w:]+)\(", log
    )
    return re.sub(r"(?<![a-z])-?\d\w*", "N", cause)[:120] + (f" at {place[1]}" if place else "")


def spent_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def fuzz(args):
    inputs = Inputs(args.seed, args.quick)
    counts, kinds, position, deadline = Counter(), {}, 0, spent_s() + args.seconds
    while position < args.runs and spent_s() < deadline:
        positions = range(position, min(position + 200, args.runs))
        outcomes, log = run(inputs, positions, args.limit)
        counts.update(outcomes + ["failed"] * bool(log))
        position += len(outcomes) + bool(log)
        if not log:
            continue
        (ending, text), kind = inputs[position - 1], classify(log)
        if kind not in kinds:
            kinds[kind] = args.output / f"{args.seed}-{position - 1}{ending}"
            print(f"{kinds[kind]}: {kind}", flush=True)
        path = kinds[kind]
        if not path.exists() or len(text) < path.stat().st_size:
            args.output.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.with_suffix(".log").write_text(log)
    print(json.dumps({"seed": args.seed, "runs": position, **counts, "kinds": len(kinds)}))
    return bool(kinds)


def replay(args):
    inputs = [(path.suffix, path.read_text()) for path in args.files]
    logs = [run(inputs, [position], args.limit)[1] for position in range(len(inputs))]
    for path, log in itertools.compress(zip(args.files, logs, strict=True), logs):
        path.with_suffix(".log").write_text(log)
        print(f"{path}: {classify(log)}")
    return any(logs)


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="run these kept inputs again")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--seconds", type=int, default=300, help="of CPU time in all (300)")
    parser.add_argument("--runs", type=int, default=sys.maxsize, help="the most inputs")
    parser.add_argument("--limit", type=int, default=30, help="CPU seconds for one input (30)")
    parser.add_argument("--quick", action="store_true", help="start from the lit tests alone")
    parser.add_argument("--output", type=Path, default=Path("cake-repro"), help="for failures")
    args = parser.parse_args()
    # The library has been loaded. `cake-opt`, which prints the seeds, must not load it twice.
    os.environ.pop("LD_PRELOAD", None)
    return replay(args) if args.files else fuzz(args)


if __name__ == "__main__":
    sys.exit(main())
