"""A folder with a small kernel, its contract, and the manual's own portfolio for it."""

import json
import re
from pathlib import Path

import pytest

from cake.cli.main import main

PAGE = (Path(__file__).parents[3] / "docs/portfolios.md").read_text()
KERNEL, DECLARATION, *_ = re.findall(r"```python\n(.*?)```", PAGE, re.S)


class Project:
    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.path = folder / "row_sums_portfolio.py"
        self.stored = folder / "row_sums_portfolio.json"
        self.path.write_text(DECLARATION)
        (folder / "row_sums.py").write_text(KERNEL)

    def edit(self, old, new, name="row_sums_portfolio.py"):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def cake(self, *words, status=0):
        self.capsys.readouterr()
        found = main([*map(str, words)])
        printed = self.capsys.readouterr()
        assert found == status, printed.out + printed.err
        return printed

    def portfolio(self, *words, status=0):
        return json.loads(self.cake("portfolio", self.path, "--json", *words, status=status).out)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, capsys)
