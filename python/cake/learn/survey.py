"""The script that lists what a worktree's gates say about kernels.

It reads `{name: path}` and prints `{name: [rule, ...]}`, with the corpus's kernels added. The
worktree's `cake` is the one that it imports.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cake
from cake.harness import corpus
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import load_kernel


def _rules(path: Path, shape: dict[str, int]) -> list[str]:
    try:
        findings = cake.check(load_kernel(path).named_ir(shape, {})).findings
    except cake.CompileError as error:
        findings = error.findings
    except cake.CakeError:
        return ["cannot be loaded"]
    return sorted({finding.rule for finding in findings})


def _corpus() -> Iterator[tuple[str, Path, dict[str, int]]]:
    """Each kernel as each of its timed shapes specialises it."""
    for workload in corpus.workloads():
        shapes = load_contract(workload.contract_path).shapes
        for path in workload.kernel_paths:
            parameters = load_kernel(path).parameters
            chosen = [{k: v for k, v in shape.items() if k in parameters} for shape in shapes]
            for label, shape in {format_entries(each): each for each in chosen or [{}]}.items():
                yield f"{path.name} {label}".strip(), path, shape


def main() -> None:
    rules = {name: _rules(path, shape) for name, path, shape in _corpus()}
    rules |= {name: _rules(Path(path), {}) for name, path in json.load(sys.stdin).items()}
    json.dump(rules, sys.stdout)


if __name__ == "__main__":
    main()
