"""A short seeded run without sanitizers, in which CAKE's own assertions are the judge."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from . import seeds, targets, tree
from .__main__ import classify, run


def test_no_mutant_crashes(tmp_path):
    command = ["-m", "fuzz", "--quick", "--seed=0", "--runs=1500", f"--output={tmp_path}"]
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    result = subprocess.run(
        [sys.executable, *command], env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE
    )
    assert result.returncode == 0, result.stdout.decode()
    counts = json.loads(result.stdout)
    # Mutants that all fail to parse would test nothing.
    assert counts["refused"] < 0.8 * counts["runs"] and counts["lowered"] > 0.05 * counts["runs"]


def test_the_tree_holds_all_of_a_module():
    texts = seeds.in_generic_form(seeds.from_lit())
    rendered = [tree.render(tree.parse(text)) for text in texts]
    assert len(texts) > 100
    assert seeds.print_each(rendered, *seeds.GENERIC) == texts


def test_a_crash_and_a_hang_are_caught(monkeypatch):
    def spin(text):
        while True:
            random.random()

    stand_ins = {"fine": lambda text: "verified", "crash": lambda text: os._exit(9), "hang": spin}
    monkeypatch.setattr(targets, "TARGETS", stand_ins)
    inputs = [(name, "") for name in ("fine", "crash", "hang")]
    outcomes, log = run(inputs, range(3), 5)
    assert (outcomes, log.strip()) == (["verified"], "status 9")
    assert classify(run(inputs, [2], 0.05)[1]).startswith("takes over")
