"""The exceptions that CAKE raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cake.findings import Finding


class CakeError(Exception):
    """The base of CAKE's exceptions. The command line exits with `exit_status`."""

    exit_status = 2


class CompileError(CakeError):
    """The kernel is at fault; `findings` say where and why."""

    exit_status = 1

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(finding.render() for finding in self.findings)


class UsageError(CakeError):
    """An argument, an option or a file is not what the call needs."""


class DeviceError(CakeError):
    """The driver, the GPU or one of NVIDIA's tools is missing, unsuitable or has failed."""


class KernelFaultError(DeviceError):
    """A kernel faulted or trapped on the GPU, which this process cannot use again."""

    exit_status = 1


class InternalError(CakeError):
    """CAKE itself is at fault. The message says how to repeat the failure."""


class UndecidedWarning(UserWarning):
    """A kernel was compiled although the checker could not follow it."""
