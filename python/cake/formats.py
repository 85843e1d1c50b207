"""The formats of what CAKE stores, with the version of each that this release writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cake.errors import UsageError


@dataclass(frozen=True)
class Format:
    name: str
    version: int = 1

    @property
    def header(self) -> dict[str, Any]:
        """The first members of a JSON object in this format."""
        return {"format": self.name, "version": self.version}

    def check_version(self, version: object, subject: object) -> None:
        """`subject` is the file, or whatever else states the version."""
        if type(version) is not int or version < 1:
            raise UsageError(f"{subject} needs a version of {self.name}, but has {version!r:.40}")
        if version > self.version:
            raise UsageError(
                f"{subject} has version {version} of {self.name}, but this CAKE reads up to "
                f"version {self.version}; upgrade CAKE"
            )

    def check(self, record: object, subject: object) -> None:
        """Refuses JSON that is in another format, or in a later version of this one."""
        if not isinstance(record, Mapping) or record.get("format") != self.name:
            raise UsageError(f"{subject} is not in the format `{self.name}`")
        self.check_version(record.get("version"), subject)


# The C++ library reads or writes these too, and tests hold both to the same versions.
IR = Format("cake-ir")
CALIBRATION = Format("cake-calibration")
PLAN = Format("cake-plan")
COST = Format("cake-cost")

CONTRACT = Format("cake-contract")
EVOLVE = Format("cake-evolve")
EXPERIMENT = Format("cake-experiment")
EXPORT = Format("cake-export")
MANIFEST = Format("cake-manifest")
MUTANTS = Format("cake-mutants")
PORTFOLIO = Format("cake-portfolio")
PORTFOLIO_JOURNAL = Format("cake-portfolio-journal")
PROFILE = Format("cake-profile")
PROPOSAL = Format("cake-proposal")
RUN = Format("cake-run")
TRACE = Format("cake-trace")

# These have no header. Their member `format` is the version.
ROW = Format("cake-row")
TACTIC = Format("cake-tactic")
