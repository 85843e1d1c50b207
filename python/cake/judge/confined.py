"""The script that turns a candidate's Python into IR, inside the sandbox.

It reads `request.json` and prints one JSON object. The candidate runs in this process, so the judge
trusts nothing in the answer: the IR is then judged like any other text.
"""

import json
import os
from pathlib import Path
from typing import Any

from cake.errors import CakeError, CompileError, UsageError
from cake.harness.kernel import Kernel
from cake.harness.loading import load_module
from cake.lang import Definition


def _choose(path: Path, entry: str | None, workload: str) -> Definition:
    found = {k: v for k, v in vars(load_module(path)).items() if isinstance(v, Definition)}
    if not found:
        raise UsageError(f"{path} defines no `cake.kernel` and no `cake.program`")
    if entry is not None and entry not in found:
        raise UsageError(f"{path} has no kernel `{entry}`; it has {', '.join(found)}")
    # A program comes after the kernels that it launches.
    last = max(reversed(found.values()), key=lambda definition: definition.is_program)
    return found.get(entry or workload, last)


def _translate(request: dict[str, Any]) -> dict[str, Any]:
    path = Path("kernel.py")
    definition = _choose(path, request["entry"], request["workload"])
    kernel = Kernel(definition.name, path, definition, request["target"])
    defaults = definition.parameters
    types = {name: value for name, value in request["types"].items() if name in defaults}
    given = {*request["shape"], *types}
    space = {
        name: list(dict.fromkeys([_plain(defaults[name]), *values]))
        for name, values in definition.space.items()
        if name not in given
    }
    answer = {"space": space, "fixed": [name for name in request["shape"] if name in defaults]}
    try:
        return answer | {"ir": kernel.ir(request["shape"], request["settings"] | types)}
    except CompileError as error:
        return answer | {"findings": [finding.to_json() for finding in error.findings]}


def _plain(value: Any) -> Any:
    """An element type goes by its name."""
    return value if isinstance(value, int | float | str | None) else str(value)


def main() -> None:
    # What the candidate prints must not end up in the answer.
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)
        try:
            answer = _translate(json.loads(Path("request.json").read_text()))
        except CakeError as error:
            answer = {"fault": str(error)}
        json.dump(answer, output)


if __name__ == "__main__":
    main()
