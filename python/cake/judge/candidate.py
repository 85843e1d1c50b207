"""What is proposed to the judge, and what it finds."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from cake.errors import CakeError, UsageError
from cake.findings import Finding
from cake.harness.contract import format_entries
from cake.harness.loading import read_imports, read_text
from cake.harness.prepare import Build

# Cheapest first. Those up to `compile` need no GPU.
STAGES = ("translate", "gates", "simulate", "cost", "compile", "validate", "time", "profile")
SUFFIXES = {"python": ".py", "mlir": ".mlir", "cuda": ".cu"}
# What findings call the IR that was judged.
JUDGED = "judged.mlir"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Refusal(CakeError):
    """A fault of the candidate that is no finding. Each argument is one fault."""

    exit_status = 1


@dataclass(frozen=True)
class Candidate:
    text: str
    language: str = "python"
    # Compile-time parameters.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Such as `pipeline-depth=4`, applied in order.
    tactics: Sequence[str] = ()
    # Python files that the text imports, by name.
    files: Mapping[str, str] = field(default_factory=dict)
    # The kernel or program to judge, where the text defines several.
    entry: str | None = None
    # The ids of the candidates that it was made from.
    parents: Sequence[str] = ()
    note: str = ""

    def __post_init__(self) -> None:
        if self.language not in SUFFIXES:
            raise UsageError(f"a language is one of {', '.join(SUFFIXES)}, not `{self.language}`")
        for name in self.files:
            if not re.fullmatch(r"\w{1,100}\.py", name, re.ASCII) or name == self.file_name:
                raise UsageError(f"a candidate cannot have a helper file named `{name}`")
        if not all(isinstance(v, int | float | str | None) for v in self.settings.values()):
            raise UsageError(f"settings are numbers, flags or strings, but got {self.settings}")
        # Half of a surrogate pair, which JSON from a model can hold, fits in no file.
        object.__setattr__(self, "text", self.text.encode(errors="replace").decode())
        object.__setattr__(self, "tactics", tuple(self.tactics))
        object.__setattr__(self, "parents", tuple(self.parents))

    @classmethod
    def from_file(cls, path: Path, entry: str | None = None, **others: Any) -> Self:
        """Reads `path` and the files beside it that it imports, and runs none of them."""
        languages = {suffix: language for language, suffix in SUFFIXES.items()}
        if (ending := path.suffix.lower()) not in languages:
            raise UsageError(f"a candidate is a .py, .mlir or .cu file, but got {path}")
        text, python = read_text(path), ending == ".py"
        if python and entry is None and re.search(rf"^def {re.escape(path.stem)}\(", text, re.M):
            entry = path.stem
        files = read_imports(path) if python else {}
        return cls(text, languages[ending], files=files, entry=entry, **others)

    @property
    def file_name(self) -> str:
        return "kernel" + SUFFIXES[self.language]

    @property
    def texts(self) -> dict[str, str]:
        return {self.file_name: self.text, **self.files}

    @property
    def key(self) -> str:
        """Equal for candidates that differ only in where they came from."""
        return digest(self.texts, dict(self.settings), self.tactics, self.entry)

    @property
    def label(self) -> str:
        return " ".join(filter(None, [format_entries(self.settings), *self.tactics]))


@dataclass
class Evaluation:
    candidate: Candidate
    id: str = ""
    # The last stage that ran. If `refused`, it is the one that refused.
    stage: str | None = None
    refused: bool = False
    # The gates'. Later stages never turn `undecided` into `pass`.
    verdict: str | None = None
    findings: list[Finding] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # Checks that were left out, and why.
    remarks: list[str] = field(default_factory=list)
    # The text that is judged: IR after the tactics, or for CUDA its PTX.
    ir: str = ""
    confinement: str = ""
    # The declared search space, with each parameter's default first.
    space: dict[str, list[Any]] = field(default_factory=dict)
    # Sizes that the candidate is specialised to, which keep their timed values in every case.
    fixed: list[str] = field(default_factory=list)
    # The names of the cases that it got right, under `simulator` and `gpu`.
    cases: dict[str, list[str]] = field(default_factory=dict)
    estimate: dict[str, Any] | None = None
    ptx_sha256: str | None = None
    # Of the PTX and the launch plan. Candidates that share it share their measurement.
    code_sha256: str | None = None
    resources: dict[str, dict[str, int]] = field(default_factory=dict)
    # For each kernel, the registers a thread that its roles ask for once they have started.
    budgets: dict[str, dict[str, int]] = field(default_factory=dict)
    # What nvcc and ptxas said. Every arm is told these.
    warnings: list[str] = field(default_factory=list)
    device: str | None = None
    # Shared by measurements that one process made within minutes, whose times compare directly.
    series: str | None = None
    time_us: float | None = None
    times_us: list[float] = field(default_factory=list)
    # Its name, and the configuration that was fastest.
    baseline: str | None = None
    baseline_us: float | None = None
    speedup: float | None = None
    ci95: list[float] | None = None
    profile: dict[str, Any] | None = None
    seed: int | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    gpu_runs: int = 0
    # The id of an earlier candidate with the same code, whose results stand for this one's.
    same_as: str | None = None
    # Never stored: it is made again from `ir`.
    build: Build | None = field(default=None, repr=False, compare=False)

    def passed(self, stage: str) -> bool:
        reached = -1 if self.stage is None else STAGES.index(self.stage) - self.refused
        return reached >= STAGES.index(stage)

    @property
    def estimate_us(self) -> float | None:
        """None unless the cost model is calibrated for this kernel."""
        calibrated = self.estimate is not None and self.estimate.get("calibrated")
        return float(self.estimate["time_us"]) if self.estimate and calibrated else None

    def add_findings(self, findings: Sequence[Finding]) -> None:
        self.findings += [finding for finding in findings if finding not in self.findings]

    def to_json(self) -> dict[str, Any]:
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "build"}
        findings = [finding.to_json() for finding in self.findings]
        return data | {"candidate": asdict(self.candidate), "findings": findings}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        known = {f.name: data[f.name] for f in fields(cls) if f.name in data}
        known["candidate"] = Candidate(**data["candidate"])
        known["findings"] = [Finding.from_json(finding) for finding in data["findings"]]
        return cls(**known)
