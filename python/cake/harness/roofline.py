"""The least time that a card's datasheet allows. A measurement below it is a faulty measurement."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Datasheet:
    # Dense 16-bit matrix operations.
    teraflops: float
    terabytes_per_s: float


# By a pattern in the name that the driver reports. The first match counts.
_DATASHEETS = {
    "H100 PCIe": Datasheet(756, 2.0),
    "H100 NVL": Datasheet(835, 3.9),
    r"\bH100": Datasheet(989, 3.35),
    "H200 NVL": Datasheet(835, 4.8),
    r"\bH200": Datasheet(989, 4.8),
}


def floor_us(device: str, l2_bytes: int, flops: float, moved_bytes: int) -> float | None:
    """None for a card whose datasheet is not known. What fits in L2 need not reach memory."""
    for pattern, sheet in _DATASHEETS.items():
        if re.search(pattern, device):
            memory_us = max(moved_bytes - l2_bytes, 0) / sheet.terabytes_per_s / 1e6
            return max(flops / sheet.teraflops / 1e6, memory_us)
    return None
