"""The examples of docs/cost.md."""

import re
import runpy
from pathlib import Path

import pytest

from cake.cli.main import main

PAGE = (Path(__file__).parents[3] / "docs" / "cost.md").read_text()


def test_the_python_example_holds(tmp_path):
    (code,) = re.findall(r"^```python\n(.*?)^```", PAGE, flags=re.M | re.S)
    (path := tmp_path / "example.py").write_text(code)
    assert runpy.run_path(str(path))["fast"].calibrated


@pytest.mark.parametrize("words", re.findall(r"^\$ cake (cost .*)", PAGE, flags=re.M))
def test_the_commands_run(words, capsys):
    assert main(words.split()) == 0
    assert "roofline" in capsys.readouterr().out
