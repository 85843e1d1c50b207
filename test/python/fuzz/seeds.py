"""The IR that fuzzing starts from: that of the lit tests, and of kernels in Python."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import cake
from cake import _cake
from cake.harness.kernel import corpus_kernels
from cake.harness.loading import load_module
from cake.lang import Definition

ROOT = Path(__file__).parents[3]
SEPARATOR = "// -----\n"
GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope")
# Larger modules take long to check, and hold no other ops.
MOST_LINES = 300


def from_lit():
    """Each part of each test, valid or not, in custom syntax."""
    paths = [path for path in ROOT.glob("test/**/*.mlir") if "python" not in path.parts]
    parts = [part for path in sorted(paths) for part in path.read_text().split(SEPARATOR)]
    return [re.sub(r"^\s*//.*\n", "", part, flags=re.MULTILINE) for part in parts]


def from_python():
    """The corpus, and the kernels of the op tests that need no parameters."""
    definitions = [kernel.source for kernel in corpus_kernels()]
    for path in sorted(ROOT.glob("test/python/ops/test_*.py")):
        definitions += [x for x in vars(load_module(path)).values() if isinstance(x, Definition)]
    texts = []
    for definition in definitions:
        with contextlib.suppress(cake.CakeError):
            texts.append(definition.ir())
    return texts


def print_each(texts, *options):
    """What `cake-opt` prints for each text, which is nothing for one that it refuses."""
    result = subprocess.run(
        ["cake-opt", "--split-input-file", *options],
        input=f"\n{SEPARATOR}".join(texts),
        capture_output=True,
        text=True,
    )
    assert result.returncode in (0, 1), result.stderr
    return [text.strip() for text in result.stdout.split(SEPARATOR)]


def in_generic_form(texts):
    """The small modules that verify, as they are and derived."""
    printed = [*print_each(texts, *GENERIC), *print_each(texts, *GENERIC, "--cake-derive")]
    return [text for text in dict.fromkeys(printed) if 2 < text.count("\n") < MOST_LINES]


def plans(texts):
    results = (json.loads(_cake.lower(text, "seed", '{"emit": "derived"}')) for text in texts)
    return [result["plan"] for result in results if result["plan"]]
