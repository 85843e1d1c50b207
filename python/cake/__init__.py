"""CAKE: write GPU kernel schedules, check them, simulate them and run them."""

from cake.compiler import Compiled, compile, emit
from cake.errors import (
    CakeError,
    CompileError,
    DeviceError,
    InternalError,
    KernelFaultError,
    UndecidedWarning,
    UsageError,
)
from cake.findings import Finding, Location, Note, Report

__all__ = [
    "CakeError",
    "CompileError",
    "Compiled",
    "DeviceError",
    "Finding",
    "InternalError",
    "KernelFaultError",
    "Location",
    "Note",
    "Report",
    "UndecidedWarning",
    "UsageError",
    "compile",
    "emit",
]
