"""Contracts, and running and timing kernels against them."""

from cake.harness.contract import (
    Bandwidth,
    Baseline,
    Case,
    Contract,
    InOutput,
    Input,
    Output,
    Rate,
    Scalar,
    Tolerance,
)
from cake.harness.kernel import load

__all__ = [
    "Bandwidth",
    "Baseline",
    "Case",
    "Contract",
    "InOutput",
    "Input",
    "Output",
    "Rate",
    "Scalar",
    "Tolerance",
    "load",
]
