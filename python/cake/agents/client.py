"""The `cake` command in an agent's folder. It sends its words and files to the harness.

The tools run there, so an agent gets those of its arm and cannot read their sources. This file is
copied on its own, and needs only the standard library.
"""

import json
import os
import socket
import sys
from pathlib import Path

SUFFIXES = (".py", ".cu", ".mlir")


def gather(words: list[str]) -> dict[str, str]:
    """The files among the words, and the Python files beside them."""
    named = [Path(word.partition("::")[0]) for word in words]
    kernels = [path for path in named if path.suffix in SUFFIXES]
    beside = [other for path in kernels for other in path.parent.glob("*.py") if other.is_file()]
    return {path.name: path.read_text(errors="replace") for path in (*beside, *kernels)}


def main() -> int:
    try:
        request = {"words": sys.argv[1:], "files": gather(sys.argv[1:])}
    except OSError as error:
        print(f"cake: error: cannot read {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            # A socket's path has at most 107 bytes.
            os.chdir(Path(__file__).resolve().parent)
            connection.connect("socket")
            connection.sendall(json.dumps(request).encode() + b"\n")
            answer = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError) as error:
        print(f"cake: error: the harness does not answer: {error}", file=sys.stderr)
        return 2
    print(answer["text"], file=sys.stderr if answer["status"] == 2 else sys.stdout)
    return int(answer["status"])


if __name__ == "__main__":
    sys.exit(main())
