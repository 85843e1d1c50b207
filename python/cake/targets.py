"""The compiler's table of targets."""

import json
from dataclasses import dataclass

from cake import _cake


@dataclass(frozen=True)
class Target:
    name: str
    # 10 * major + minor.
    capability: int
    # The most that one CTA can ask for.
    shared_bytes: int
    max_cluster_size: int


_TABLE = json.loads(_cake.targets())

WARP_SIZE: int = _TABLE["warp_size"]
TARGETS = {row["name"]: Target(**row) for row in _TABLE["targets"]}
DEFAULT_TARGET: str = next(iter(TARGETS))
