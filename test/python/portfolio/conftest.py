"""A folder with a small kernel, its contract, and the manual's own portfolio for it."""

import json
import re
from pathlib import Path

import pytest

from cake.cli.main import main

PAGE = (Path(__file__).parents[3] / "docs/portfolios.md").read_text()
KERNEL = """\
from operator import add

import cake
from cake.harness import Baseline, Contract, Input, Output
from cake.lang import In, Out, align, cta_id, elect, f32, load, size, smem, team_reduce, thread_id


@cake.kernel(warps=lambda warps: warps, grid=lambda M: M)
def row_sums(x: In[f32, "M", "N"], y: Out[f32, "M", align(4)], *, warps=4, width=512):
    N, scratch, total = size("N", max=width), smem(f32, warps), 0.0
    for first in range(0, N, 32 * warps):
        i = first + thread_id()
        total += load(x, at=(cta_id(), i), mask=i < N)
    total = team_reduce(add, total, scratch)
    with elect():
        y[cta_id()] = total


contract = Contract(
    arguments=[Input("x", "f32", "M", "N"), Output("y", "f32", "M")],
    oracle=lambda x: x.sum(-1),
    small={"M": 2, "N": 100},
    baseline=Baseline("torch", lambda x: lambda: {"y": x.sum(-1)}),
)
"""


class Project:
    page = PAGE
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.S)

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.path = folder / "row_sums_portfolio.py"
        self.stored = folder / "row_sums_portfolio.json"
        self.path.write_text(self.examples[0])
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
