"""Fails if an op of derived kernels occurs in none of the tests that emit PTX."""

import re
import sys
from pathlib import Path

dialects, tests = map(Path, sys.argv[1:])
spellings = {"CountLeadingZeros": "ctlz", "CountTrailingZeros": "cttz"}

upstream = (dialects / "Base" / "UpstreamOps.def").read_text()
ops = {
    f"{dialect}.{spellings.get(name, name).lower()}"
    for dialect, name in re.findall(r"^CAKE_UPSTREAM_OP\((\w+), (\w+)Op\)", upstream, re.M)
}
for path in (dialects / "Hardware").glob("*.td"):
    ops |= {f"cake_hw.{name}" for name in re.findall(r'Hardware_Op<"(\w+)"', path.read_text())}
ops.remove("cake_hw.program")

tested = set()
for path in tests.glob("*.mlir"):
    text = path.read_text()
    if "%{ptx}" in text:
        tested |= set(re.findall(r"\w+\.\w+", re.sub("//.*", "", text).replace("_", "")))

missing = sorted(op for op in ops if op.replace("_", "") not in tested)
if missing:
    sys.exit("no test lowers " + ", ".join(missing))
