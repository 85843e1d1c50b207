import os

import pytest

from cake.harness.loading import load_module

from .straight_line import Kernel


@pytest.fixture(scope="session")
def straight_lines(tmp_path_factory):
    """Each generated kernel with its IR. `CAKE_TEST_KERNELS` asks for more of them."""
    folder, pairs = tmp_path_factory.mktemp("straight_lines"), []
    for kernel in map(Kernel, range(int(os.environ.get("CAKE_TEST_KERNELS", "40")))):
        (path := folder / f"{kernel.name}.py").write_text(kernel.source())
        pairs.append((kernel, getattr(load_module(path), kernel.name).ir()))
    return pairs
