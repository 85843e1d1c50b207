"""CAKE: write GPU kernel schedules, check them, simulate them and run them."""

from cake.errors import CakeError, CompileError, DeviceError, InternalError, UsageError
from cake.findings import Finding, Location, Note, Report

__all__ = [
    "CakeError",
    "CompileError",
    "DeviceError",
    "Finding",
    "InternalError",
    "Location",
    "Note",
    "Report",
    "UsageError",
]
