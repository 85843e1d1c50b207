"""The variants that the cost model is scored on, and the file that keeps their times."""

import functools
import hashlib
import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cake.compiler import Source
from cake.errors import UsageError
from cake.harness import corpus
from cake.harness.contract import format_entries
from cake.harness.kernel import Kernel, find_kernel
from cake.harness.prepare import find_contract, make_instance
from cake.harness.problem import Instance

HERE = Path(__file__).resolve().parent
SETS = ("development", "held_out", "spoiled")
FORMAT = {"format": "cake-variants", "version": 1}
TARGET = "sm_90a"

Row = dict[str, Any]


@functools.cache
def _kernel(name: str) -> Kernel:
    """One of `kernels/`, or a file of the corpus."""
    (path,) = [*HERE.glob(f"kernels/{name}.py"), *corpus.root().glob(f"*/{name}.py")]
    return find_kernel(str(path), TARGET)


@functools.cache
def _source(name: str, parameters: str) -> Source:
    return _kernel(name).named_ir({}, json.loads(parameters))


@dataclass(frozen=True)
class Variant:
    name: str
    shape: dict[str, int]
    settings: dict[str, Any]

    @property
    def kernel(self) -> Kernel:
        return _kernel(self.name)

    @property
    def source(self) -> Source:
        fixed = {k: size for k, size in self.shape.items() if k in self.kernel.parameters}
        return _source(self.name, json.dumps(fixed | self.settings, sort_keys=True))

    @property
    def instance(self) -> Instance:
        """Its inputs are the same in every run."""
        return make_instance(find_contract(self.kernel), self.shape, {}, seed=0)

    @property
    def problem(self) -> str:
        return f"{self.name} {format_entries(self.shape)}"

    def __str__(self) -> str:
        return f"{self.problem} {format_entries(self.settings)}".strip()


def read_set(name: str) -> dict[str, Any]:
    return tomllib.loads((HERE / f"{name}.toml").read_text())


def _expand(entry: dict[str, Any]) -> Iterator[Variant]:
    """Each of an entry's shapes with each of its settings."""
    for sizes in entry["shapes"]:
        shape = dict(zip(entry["sizes"], sizes, strict=True))
        for values in entry.get("settings", [[]]):
            settings = dict(zip(entry.get("parameters", []), values, strict=True))
            yield Variant(entry["kernel"], shape, settings)


def declared(name: str) -> list[Variant]:
    return [variant for entry in read_set(name)["variants"] for variant in _expand(entry)]


def ptx_hash(ptx: str) -> str:
    return hashlib.sha256(ptx.encode()).hexdigest()


def times_path(name: str) -> Path:
    return HERE / "times" / f"{name}.json"


def read_times(path: Path, form: dict[str, Any] = FORMAT) -> dict[str, Any]:
    times: dict[str, Any] = json.loads(path.read_text())
    if {key: times.get(key) for key in form} != form:
        raise UsageError(f"{path} needs {format_entries(form)}")
    return times


def write_times(path: Path, header: dict[str, Any], rows: list[Row]) -> None:
    """One line for each row."""
    lines = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{json.dumps(FORMAT | header)[:-1]}, "rows": [\n{lines}\n]}}\n')


def variant_of(row: Row) -> Variant:
    return Variant(row["kernel"], row["shape"], row["settings"])
