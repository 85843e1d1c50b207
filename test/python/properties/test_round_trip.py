"""Printing and parsing loses nothing, in any syntax, before derivation or after it."""

import re
import subprocess

import pytest
from schedules.generate import generate
from schedules.schedule import to_ir

import cake

SEPARATOR = "\n// -----\n"
GENERIC, LOCATIONS = "--mlir-print-op-generic", "--mlir-print-debuginfo"


def reprint(text, *options):
    command = ["cake-opt", "--split-input-file", "--mlir-print-local-scope", *options]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def of_ops(text):
    """Custom syntax has no room for the location of a block's argument, or of an empty yield."""
    return re.sub(r'(\^bb|"scf.yield"\(\)).*', r"\1", text).splitlines()


@pytest.fixture(scope="module", params=["mlir", "derived"])
def modules(request, straight_lines):
    """Arithmetic, and schedules with roles, rings, barriers and copies."""
    texts = [ir for _, ir in straight_lines[:5]] + [to_ir(generate(seed)) for seed in range(30)]
    return SEPARATOR.join(cake.emit(text, request.param) for text in texts)


@pytest.mark.parametrize("syntax", [(), (GENERIC,)], ids=["custom", "generic"])
def test_ops_and_their_locations_survive(modules, syntax):
    # The generic form shows all that an op holds, whatever its own printer leaves out.
    whole = reprint(modules, GENERIC, LOCATIONS)
    printed = reprint(modules, *syntax, LOCATIONS)
    assert of_ops(reprint(printed, GENERIC, LOCATIONS)) == of_ops(whole)
    assert reprint(printed, *syntax, LOCATIONS) == printed
    assert len(re.findall(r'"cake(?:_hw)?\.kernel"\(\)', whole)) == 35
    assert 'line_0.py":9:10)' in whole


@pytest.mark.parametrize("syntax", [(), (GENERIC,)], ids=["custom", "generic"])
def test_ops_survive_without_locations(modules, syntax):
    assert reprint(reprint(modules, *syntax), GENERIC) == reprint(modules, GENERIC)
