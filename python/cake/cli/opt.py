"""The `cake-opt` command of a wheel, which keeps the program beside the library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).resolve().parents[1] / "cake-opt", ["cake-opt", *sys.argv[1:]])
