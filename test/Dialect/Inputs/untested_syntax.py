"""Fails if an op, a type or an attribute of the ODS occurs in no round-trip test."""

import re
import subprocess
import sys
from pathlib import Path

reference, tests = map(Path, sys.argv[1:])

printed = "".join(
    subprocess.run(
        ["cake-opt", "--mlir-print-op-generic", path], check=True, capture_output=True, text=True
    ).stdout
    for path in tests.glob("*/syntax.mlir")
)
missing = []
for page in reference.glob("cake*.md"):
    text = page.read_text()
    spellings = [f'"{op}"' for op in re.findall(r"^### `([\w.]+)`", text, re.M)]
    spellings += re.findall(r"[!#]cake\w*\.\w+", text)
    if not spellings:
        sys.exit(f"{page} lists no ops")
    # An enumeration prints as `#dialect<name case>`.
    missing += [s for s in spellings if s not in printed and s.replace(".", "<") not in printed]
if missing:
    sys.exit("no round trip holds " + ", ".join(sorted(missing)))
