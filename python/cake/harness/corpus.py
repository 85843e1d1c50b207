"""Finds the corpus's workloads.

A workload is `<family>/<name>_contract.py` with its kernels beside it: `<name>.py`, and
`<name>_<target>.py` for each further target, and perhaps `<name>_portfolio.py`.
"""

import os
from dataclasses import dataclass
from pathlib import Path

CONTRACT_SUFFIX = "_contract.py"
PORTFOLIO_SUFFIX = "_portfolio.py"
# Targets that take the variant of another where they have none of their own.
SHARED_VARIANTS = {"sm_86": "sm_80", "sm_89": "sm_80", "sm_120": "sm_80"}


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path

    @property
    def family(self) -> str:
        return self.folder.name

    @property
    def contract_path(self) -> Path:
        return self.folder / f"{self.name}{CONTRACT_SUFFIX}"

    @property
    def kernel_paths(self) -> list[Path]:
        """The default kernel comes first."""
        patterns = (f"{self.name}.py", f"{self.name}_sm_*.py")
        return [path for pattern in patterns for path in sorted(self.folder.glob(pattern))]

    def kernel_path(self, target: str | None) -> Path:
        for name in (target, SHARED_VARIANTS.get(target or "")):
            if (variant := self.folder / f"{self.name}_{name}.py") in self.kernel_paths:
                return variant
        return self.kernel_paths[0]


# Targets whose kernels have never run on hardware.
SIMULATED_ONLY = ("sm_100a",)


def root() -> Path:
    """`$CAKE_CORPUS`, or the corpus inside the installed package, or the checkout's."""
    if chosen := os.environ.get("CAKE_CORPUS"):
        return Path(chosen).resolve()
    package = Path(__file__).resolve().parents[1]
    installed = package / "corpus"
    return installed if installed.is_dir() else package.parents[1] / "corpus"


def contracts() -> list[Workload]:
    """Every workload that has a contract, whether or not it has a kernel yet."""
    paths = sorted(root().glob(f"*/*{CONTRACT_SUFFIX}"))
    return [Workload(path.name.removesuffix(CONTRACT_SUFFIX), path.parent) for path in paths]


def portfolios() -> dict[str, Path]:
    """The declaration of each portfolio, by its name."""
    paths = sorted(root().glob(f"*/*{PORTFOLIO_SUFFIX}"))
    return {path.name.removesuffix(PORTFOLIO_SUFFIX): path for path in paths}


def workloads() -> list[Workload]:
    return [workload for workload in contracts() if workload.kernel_paths]
