"""Rewrites docs/ops from the ODS with mlir-tblgen. With --check, only compares."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {
    "cake": "Cake",
    "cake_role": "Role",
    "cake_res": "Resource",
    "cake_bar": "Barrier",
    "cake_pipe": "Pipeline",
    "cake_hw": "Hardware",
}
HEADER = "<!-- Written by scripts/op_reference.py from the ODS in include/cake. -->\n\n"


def generate(tblgen: Path, source: str, *options: str) -> str:
    command = [
        str(tblgen),
        f"-I{ROOT / 'include'}",
        f"-I{tblgen.parents[1] / 'include'}",
        *options,
        str(ROOT / "include/cake" / source),
    ]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    text = re.sub(r"<!--.*?-->|\[TOC\]|[ \t]+$", "", text, flags=re.M)
    return HEADER + re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a page is stale")
    args = parser.parse_args()
    found = shutil.which("mlir-tblgen-22") or shutil.which("mlir-tblgen")
    if not found:
        print("needs mlir-tblgen on the PATH", file=sys.stderr)
        return 2
    tblgen = Path(found).resolve()
    stale = False
    for dialect, folder in FOLDERS.items():
        page = ROOT / "docs/ops" / f"{dialect}.md"
        fresh = generate(
            tblgen, f"Dialect/{folder}/Ops.td", "-gen-dialect-doc", f"-dialect={dialect}"
        )
        if not args.check:
            page.parent.mkdir(exist_ok=True)
            page.write_text(fresh)
        elif not page.exists() or page.read_text() != fresh:
            print(f"{page} is stale; run scripts/op_reference.py", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
