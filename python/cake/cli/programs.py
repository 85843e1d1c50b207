"""The commands of a wheel that are native programs, which it keeps beside the library."""

import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).resolve().parents[1] / name, [name, *sys.argv[1:]])


def opt() -> None:
    _become("cake-opt")


def lsp_server() -> None:
    _become("cake-lsp-server")
