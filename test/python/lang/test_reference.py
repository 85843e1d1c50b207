"""docs/language.md names the whole vocabulary, and its examples run."""

import re
import runpy
from pathlib import Path

import cake.lang

PAGE = (Path(__file__).parents[3] / "docs" / "language.md").read_text()


def test_examples_run(tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)))
    assert isinstance(runpy.run_path(str(script))["gemm"], cake.lang.Definition)


def test_every_name_is_documented():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", PAGE))
    assert set(cake.lang.__all__) - set(re.findall(r"\w+", quoted)) == set()
