"""CAKE: write GPU kernel schedules, check them, simulate them and run them."""

from cake import _cake
from cake.compiler import Compiled, compile, emit
from cake.compiler.check import check
from cake.compiler.cost import Estimate, Hint, cost
from cake.compiler.simulate import simulate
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
from cake.lang import bf16, f16, f32, i32, i64, kernel, program

__version__: str = _cake.version

__all__ = [
    "CakeError",
    "CompileError",
    "Compiled",
    "DeviceError",
    "Estimate",
    "Finding",
    "Hint",
    "InternalError",
    "KernelFaultError",
    "Location",
    "Note",
    "Report",
    "UndecidedWarning",
    "UsageError",
    "bf16",
    "check",
    "compile",
    "cost",
    "emit",
    "f16",
    "f32",
    "i32",
    "i64",
    "kernel",
    "program",
    "simulate",
]
