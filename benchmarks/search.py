"""Replays the default proposer's choices against a recorded exhaustive search.

python benchmarks/search.py                  the table of docs/evolve.md
python benchmarks/search.py --record DIR     keeps the times of a `cake evolve --exhaustive` run
python benchmarks/search.py --estimate       refreshes the cost model's estimates in the records
"""

import argparse
import json
import math
import random
import statistics
from pathlib import Path
from typing import Any

from cake.evolve import read_run, surrogate
from cake.evolve.tuner import point_of
from cake.judge import Candidate, Judge, Task

ROOT = Path(__file__).resolve().parents[1]
RECORDS = ROOT / "benchmarks/search"
# Of the exhaustive search's GPU runs, and of its best speed.
SHARE, GOAL = 0.2, 0.97

Record = dict[str, Any]


def read(name: str) -> Record:
    record: Record = json.loads((RECORDS / f"{name}.json").read_text())
    assert (record["format"], record["version"]) == ("cake-search", 1)
    return record


def write(record: Record) -> None:
    head = json.dumps({key: value for key, value in record.items() if key != "points"})
    rows = ",\n".join(json.dumps(point) for point in record["points"])
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f"{record['workload']}.json").write_text(f'{head[:-1]}, "points": [\n{rows}\n]}}\n')


def keep(folder: Path) -> None:
    history = read_run(folder)
    valid = [e for e in history.evaluations if not e.refused]
    if not all(e.time_us for e in valid):
        raise SystemExit(f"{folder} has valid points that were not timed")
    points = [
        {
            "settings": e.candidate.settings,
            "tactics": e.candidate.tactics,
            "time_us": e.time_us,
            "estimate_us": e.estimate_us,
        }
        for e in valid
    ]
    header = {"format": "cake-search", "version": 1, "workload": history.task.name}
    how = {"shape": history.task.shape, "device": history.device, "rounds": len(valid[0].times_us)}
    write(header | how | {"space": valid[0].space, "points": points})


def candidates(record: Record) -> list[Candidate]:
    path = ROOT / f"examples/plain/{record['workload']}.py"
    return [
        Candidate.from_file(path, settings=point["settings"], tactics=point["tactics"])
        for point in record["points"]
    ]


def estimate(record: Record) -> None:
    with Judge(Task.of(record["workload"], record["shape"]), gpu=False) as judge:
        for index, e in judge.screen(candidates(record), "cost"):
            record["points"][index]["estimate_us"] = e.estimate_us and round(e.estimate_us, 1)
    write(record)


def budget(record: Record) -> int:
    return int(SHARE * len(record["points"]))


def replay(record: Record, seed: int, how: str) -> list[float]:
    """After each GPU run, the leader's recorded speed as a fraction of the best.

    The first run is the start's, and the last is left for the confirmation. Each measurement is
    the recorded time with 0.5% of noise, so the leader need not be the best that was tried.
    """
    noise = random.Random(seed)
    truth = [point["time_us"] for point in record["points"]]
    points = [point_of(candidate, record["space"]) for candidate in candidates(record)]
    estimates = [None if how == "no cost model" else p["estimate_us"] for p in record["points"]]
    times: dict[int, float] = {}
    reached, chosen = [], 0
    while len(times) < budget(record) - 1:
        times[chosen] = truth[chosen] * math.exp(noise.gauss(0, 0.005))
        reached.append(min(truth) / truth[min(times, key=times.__getitem__)])
        left = [index for index in range(len(truth)) if index not in times]
        if how == "random":
            chosen = noise.choice(left)
        elif how == "cost model alone":
            chosen = min(left, key=lambda index: estimates[index] or math.inf)
        else:
            chosen = surrogate.rank(points, estimates, times, seed)[0]
    return reached


def table(seeds: int) -> str:
    lines = [
        "| Workload | Choice | Seeds that reach 97% | Median runs to 97% | Worst result |",
        "|---|---|--:|--:|--:|",
    ]
    for path in sorted(RECORDS.glob("*.json")):
        for how in ("default", "cost model alone", "no cost model", "random"):
            runs = [replay(read(path.stem), seed, how) for seed in range(seeds)]
            needed = [
                next((n for n, r in enumerate(run, 1) if r >= GOAL), math.inf) for run in runs
            ]
            lines.append(
                f"| `{path.stem}` | {how} | {sum(run[-1] >= GOAL for run in runs)} of {seeds} "
                f"| {statistics.median_high(needed):g} | {min(run[-1] for run in runs):.1%} |"
            )
    return "\n".join(lines).replace("| inf |", "| not reached |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--record", type=Path, metavar="DIR")
    parser.add_argument("--estimate", action="store_true")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    if args.record:
        keep(args.record)
    if args.estimate:
        for path in sorted(RECORDS.glob("*.json")):
            estimate(read(path.stem))
    print(table(args.seeds))


if __name__ == "__main__":
    main()
