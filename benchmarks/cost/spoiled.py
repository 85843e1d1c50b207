"""What the model says of the kernels that are spoiled on purpose, beside what was measured."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import variants
from score import Measured
from variants import Row

from cake.compiler.cost import Estimate, Hint


@dataclass(frozen=True)
class Twins:
    # From spoiled.toml.
    entry: dict[str, Any]
    spoiled: Row
    mended: Row
    of_spoiled: Estimate
    of_mended: Estimate

    @property
    def measured_gain(self) -> float:
        return float(1 - self.mended["time_us"] / self.spoiled["time_us"])

    @property
    def hint(self) -> Hint | None:
        """The expected one, if it stands at the expected line."""
        for hint in self.of_spoiled.hints:
            lines = Path(hint.location.file).read_text().splitlines()
            if (
                hint.rule == self.entry["hint"]
                and self.entry["at"] in lines[hint.location.line - 1]
            ):
                return hint
        return None


def twins() -> list[Twins]:
    measured = Measured("spoiled")
    rows = [row for _, row in measured.rows]
    estimates = [measured.estimate(variant) for variant, _ in measured.rows]
    return [
        Twins(entry, rows[2 * n], rows[2 * n + 1], estimates[2 * n], estimates[2 * n + 1])
        for n, entry in enumerate(variants.read_set("spoiled")["variants"])
    ]
