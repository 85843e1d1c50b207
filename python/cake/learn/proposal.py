"""A proposal, and its folder.

proposal.json     what it is, and the evidence
test_NAME.py      the test that fails until it is met
SAMPLE/           one kernel that the test uses; `reproducer` is the smallest
contracts/N/      the contracts of those kernels
"""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from cake import formats
from cake.errors import UsageError
from cake.harness.loading import read_json, read_text
from cake.judge import Candidate, Task
from cake.judge.candidate import SUFFIXES

KINDS = ("rule", "primitive", "calibration", "tactic")
HEADER, REPRODUCER = "proposal.json", "reproducer"

_TEST = '''\
"""Written by `cake learn`. {header} has the evidence."""

from pathlib import Path

from cake.learn import unmet


def test_{name}():
    assert unmet(Path(__file__).parent) == []
'''


@dataclass(frozen=True)
class Sample:
    """A kernel from a run, or one that was cut down from it. A time is as the run recorded it."""

    name: str
    task: Task
    candidate: Candidate
    time_us: float | None = None
    device: str | None = None


@dataclass(frozen=True)
class Occurrence:
    run: str
    # Empty for what an agent met in its own calls, and never submitted.
    candidate: str
    detail: str


@dataclass(frozen=True)
class Proposal:
    """`signature` is what the occurrences share, and `reduction` how the reproducer was made."""

    kind: str
    signature: str
    summary: str
    occurrences: Sequence[Occurrence]
    samples: Sequence[Sample]
    reduction: str
    # What the test demands, in words.
    goal: str
    # Why the test fails today.
    failures: Sequence[str] = field(default=())

    @property
    def name(self) -> str:
        return "-".join(re.findall(r"[a-z0-9]+", f"{self.kind} {self.signature}".lower()))[:80]

    @property
    def test_name(self) -> str:
        return f"test_{self.name.replace('-', '_')}.py"

    def named(self, prefix: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.name.startswith(prefix)]

    def to_json(self, folder: Path | None = None) -> dict[str, Any]:
        """Without the samples. With `folder`, it says where the files are."""
        data = {
            "name": self.name,
            "kind": self.kind,
            "signature": self.signature,
            "summary": self.summary,
            "count": len(self.occurrences),
            "occurrences": [asdict(occurrence) for occurrence in self.occurrences],
            "reduction": self.reduction,
            "goal": self.goal,
            "failures": list(self.failures),
        }
        if folder is not None:
            reproducer = folder / REPRODUCER / self.named(REPRODUCER)[0].candidate.file_name
            data |= {"reproducer": str(reproducer), "test": str(folder / self.test_name)}
        return data

    def write(self, folder: Path) -> None:
        """Replaces `folder`, if it holds an earlier proposal."""
        texts: dict[str, str] = {}
        contracts: list[Mapping[str, str]] = []
        samples = []
        for sample in self.samples:
            if sample.task.files not in contracts:
                contracts.append(sample.task.files)
            home = f"contracts/{contracts.index(sample.task.files) + 1}"
            texts |= {f"{home}/{name}": text for name, text in sample.task.files.items()}
            texts |= {f"{sample.name}/{k}": text for k, text in sample.candidate.texts.items()}
            samples.append(_describe(sample, home))
        header = {**formats.PROPOSAL.header, **self.to_json(), "samples": samples}
        texts[self.test_name] = _TEST.format(header=HEADER, name=self.name.replace("-", "_"))
        if folder.exists() and not (folder / HEADER).is_file():
            raise UsageError(f"{folder} is in the way: it is not a proposal's folder")
        try:
            shutil.rmtree(folder, ignore_errors=True)
            for name, text in ({HEADER: json.dumps(header, indent=2) + "\n"} | texts).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write to {folder}: {error.strerror}") from None

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / HEADER
        try:
            data = read_json(path)
            formats.PROPOSAL.check(data, path)
            if data["kind"] not in KINDS:
                raise KeyError(data["kind"])
            plain = ("kind", "signature", "summary", "reduction", "goal", "failures")
            return cls(
                occurrences=[Occurrence(**each) for each in data["occurrences"]],
                samples=[_load(folder, each) for each in data["samples"]],
                **{member: data[member] for member in plain},
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged: {error!r}") from None


def _describe(sample: Sample, contracts: str) -> dict[str, Any]:
    candidate = sample.candidate
    return {
        "name": sample.name,
        "task": sample.task.to_json() | {"folder": contracts, "files": list(sample.task.files)},
        "language": candidate.language,
        "settings": dict(candidate.settings),
        "tactics": list(candidate.tactics),
        "files": list(candidate.files),
        "entry": candidate.entry,
        "time_us": sample.time_us,
        "device": sample.device,
    }


def _load(folder: Path, data: Mapping[str, Any]) -> Sample:
    described, own = data["task"], folder / data["name"]
    home = (folder / described["folder"]).resolve()
    task = Task(
        described["name"],
        described["contract"],
        {name: read_text(home / name) for name in described["files"]},
        described["shape"],
        described["target"],
        described["types"],
        home,
    )
    candidate = Candidate(
        read_text(own / f"kernel{SUFFIXES[data['language']]}"),
        data["language"],
        data["settings"],
        data["tactics"],
        {name: read_text(own / name) for name in data["files"]},
        data["entry"],
    )
    return Sample(data["name"], task, candidate, data["time_us"], data["device"])
