"""What a run may spend, over all its sittings."""

from dataclasses import dataclass

# A smaller gain is within the noise of one measurement, and does not end a plateau.
LEAST_GAIN = 0.01


class Stop(Exception):
    """The run is over. The argument says why."""


@dataclass
class Spent:
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    gpu_runs: int = 0
    candidates: int = 0


@dataclass(frozen=True)
class Budget:
    """None is no limit. The winner's confirmation is one of the `gpu_runs`.

    A run has reached a plateau when `patience` measurements in a row have not beaten the best time
    before them by 1%.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    gpu_runs: int | None = None
    candidates: int | None = None
    patience: int | None = 20

    def less(self, spent: Spent) -> "Budget":
        limits = {name: getattr(self, name) for name in vars(spent)}
        left = {k: max(v - getattr(spent, k), 0) for k, v in limits.items() if v is not None}
        return Budget(**left, patience=self.patience)
