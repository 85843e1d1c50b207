"""Reads, writes and finds calibration files."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

from cake import formats
from cake.errors import UsageError

Calibration = dict[str, Any]

SHIPPED = Path(__file__).parents[1] / "calibration/cards"
_MEMBERS = {
    "device": str,
    "target": str,
    "multiprocessors": int,
    "l2_bytes": int,
    "constants": dict,
}


def card_name(device: str) -> str:
    """`h100` for `NVIDIA H100 80GB HBM3`, but `h100-pcie` for `NVIDIA H100 PCIe`."""
    words = re.findall(r"[a-z0-9]+", device.lower())
    kept = [word for word in words if not re.fullmatch(r"nvidia|geforce|\d+gb|hbm\w*", word)]
    return "-".join(kept) or "gpu"


def user_folder() -> Path | None:
    """`$CAKE_CALIBRATIONS`, else a folder among the user's data. None if the former is empty."""
    if (chosen := os.environ.get("CAKE_CALIBRATIONS")) is not None:
        return Path(chosen) if chosen else None
    try:
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    except RuntimeError:
        return None
    return Path(data, "cake", "calibrations")


def read(path: Path) -> Calibration:
    try:
        found: Calibration = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read the calibration {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the calibration {path} is not JSON: {error}") from None
    formats.CALIBRATION.check(found, f"the calibration {path}")
    for name, kind in _MEMBERS.items():
        if type(found.get(name)) is not kind:
            raise UsageError(f"the calibration {path} needs `{name}`, of type {kind.__name__}")
    counts = {name: found[name] for name in ("multiprocessors", "l2_bytes")}
    for name, value in (counts | found["constants"]).items():
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise UsageError(
                f"the calibration {path} needs a positive number for `{name}`, but has {value!r}"
            )
    return found


def write(path: Path, calibration: Calibration) -> None:
    """Replaces the file at once. Each constant and each measurement has a line."""
    head: Calibration = formats.CALIBRATION.header | calibration
    rows = ",\n".join(f"    {json.dumps(row)}" for row in head.pop("measurements"))
    text = f'{json.dumps(head, indent=2)[:-2]},\n  "measurements": [\n{rows}\n  ]\n}}\n'
    partial = path.parent / f".{path.name}.{os.getpid()}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def available() -> dict[str, Path]:
    """By name, in order of preference: the user's own, newest first, and then the shipped ones."""
    folder = user_folder()
    own = [path for path in folder.glob("*.json") if path.is_file()] if folder else []
    own.sort(key=lambda path: -path.stat().st_mtime)
    paths: dict[str, Path] = {}
    for path in (*own, *sorted(SHIPPED.glob("*.json"))):
        paths.setdefault(path.stem, path)
    return paths


def locate(choice: str | os.PathLike[str]) -> Path:
    """The file that a card's name or a path stands for."""
    if not isinstance(choice, str | os.PathLike):
        raise UsageError(f"a calibration is a card's name or a path, but got {choice!r}")
    if not isinstance(choice, str) or choice.lower().endswith(".json") or os.sep in choice:
        return Path(choice)
    if choice.lower() not in (paths := available()):
        raise UsageError(
            f"there is no calibration `{choice}`; there are {', '.join(sorted(paths))}, "
            "and `cake calibrate` makes one for this machine's GPU"
        )
    return paths[choice.lower()]


def find(choice: str | os.PathLike[str] | None, target: str) -> Calibration | None:
    """The chosen calibration, or else the preferred one for `target`, if it has any."""
    if choice is not None:
        return read(locate(choice))
    return next((c for c in map(read, available().values()) if c["target"] == target), None)
