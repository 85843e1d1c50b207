"""From a candidate to the IR text that is judged, and through `cake-opt`."""

import functools
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from cake.errors import CompileError, DeviceError
from cake.findings import Finding, Report
from cake.judge import sandbox
from cake.judge.candidate import JUDGED, Evaluation, Refusal
from cake.judge.task import Task
from cake.tactics import pass_flag

_PACKAGE = Path(__file__).resolve().parents[1]
# An installed package carries reference kernels and advice, which a candidate must not read.
REFERENCES = ("corpus", "docs", "tactics")
_TIME_LIMIT_S = 120


@functools.cache
def _find_cake_opt() -> str:
    beside = os.pathsep.join([str(_PACKAGE), *os.get_exec_path(), str(Path(sys.executable).parent)])
    if (found := shutil.which("cake-opt", path=beside)) is None:
        raise DeviceError("needs cake-opt, but it is neither in the package nor on the PATH")
    return str(Path(found).absolute())


def _cake_opt(name: str, text: str, *flags: str) -> sandbox.Result:
    with sandbox.folder_of({name: text}) as folder:
        try:
            done = subprocess.run(
                [_find_cake_opt(), *flags, name],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIME_LIMIT_S,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f"cake-opt gave no answer within {_TIME_LIMIT_S} s") from None
    return sandbox.Result(done.returncode, done.stdout, done.stderr)


def run_gates(text: str, name: str = JUDGED) -> Report:
    result = _cake_opt(name, text, "--cake-report")
    if result.status != 0:
        raise Refusal(f"cake-opt failed on the IR, with status {result.status}")
    return Report.from_json(json.loads(result.stdout))


def to_ptx(text: str) -> str:
    """For IR that has been through the gates."""
    passes = ("--cake-derive", "--convert-cake-to-nvvm", "--cake-nvvm-to-ptx=file=-")
    result = _cake_opt(JUDGED, text, *passes, "-o", os.devnull)
    if result.status != 0:
        raise Refusal(f"cake-opt could not lower the IR, with status {result.status}")
    return result.stdout


# Candidates that differ only in their tactics share their Python's result.
@functools.lru_cache(maxsize=64)
def _run_python(files: tuple[tuple[str, str], ...]) -> sandbox.Result:
    specs = filter(None, map(importlib.util.find_spec, ("numpy", "ml_dtypes")))
    sites = dict.fromkeys(Path(spec.origin).parents[1] for spec in specs if spec.origin)
    python = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.base_prefix).resolve()]
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [_PACKAGE.parent, *sites])),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
        "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
    }
    return sandbox.run(
        [sys.executable, "-P", "-B", str(_PACKAGE / "judge" / "confined.py")],
        dict(files),
        readable=[*dict.fromkeys(python), *sites, _PACKAGE],
        hidden=[_PACKAGE / name for name in REFERENCES],
        variables=variables,
    )


def _trace(task: Task, evaluation: Evaluation) -> str:
    """Runs the candidate's Python in the sandbox."""
    candidate = evaluation.candidate
    request = task.to_json() | {"workload": task.name, "entry": candidate.entry}
    request["settings"] = dict(candidate.settings)
    evaluation.confinement = sandbox.describe()
    result = _run_python((*candidate.texts.items(), ("request.json", json.dumps(request))))
    try:
        answer = json.loads(result.stdout)
        if "fault" in answer:
            raise Refusal(str(answer["fault"])[:4000])
        evaluation.space = {str(name): list(each) for name, each in answer["space"].items()}
        evaluation.fixed = [name for name in task.shape if name in answer["fixed"]]
        if "ir" not in answer:
            findings = [Finding.from_json(finding) for finding in answer["findings"]]
            # Rendering tries the types of their members.
            for finding in findings:
                finding.render(source=False)
            raise CompileError(findings)
        return str(answer["ir"])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise Refusal(sandbox.explain(result, "the candidate's Python")) from None


def translate(task: Task, evaluation: Evaluation) -> None:
    """Sets `evaluation.ir`, which is what `cake-opt` prints after the tactics."""
    candidate = evaluation.candidate
    flags = [pass_flag(tactic) for tactic in candidate.tactics]
    if candidate.language == "python":
        name, text = JUDGED, _trace(task, evaluation)
    else:
        name, text = candidate.file_name, candidate.text
        evaluation.fixed = [size for size in task.shape if size in candidate.settings]
    result = _cake_opt(name, text, *flags, "--mlir-print-debuginfo")
    if result.status != 0:
        # Its own messages may quote any file that a location names. The report's do not.
        evaluation.ir = text
        if errors := run_gates(text, name).errors:
            raise CompileError(errors)
        raise Refusal(f"cake-opt could not apply `{' '.join(candidate.tactics)}` to the IR")
    evaluation.ir = result.stdout
    if re.search(r"^\s*\"?cake_hw\.", evaluation.ir, re.MULTILINE):
        raise Refusal("needs authored IR, but got ops of cake_hw, whose claims no gate can check")
