import textwrap

import pytest

from cake.harness.loading import load_module

PRELUDE = "import cake\nfrom cake.lang import *\n"
HEAD = """\
@cake.kernel(warps=4)
def k(x: In[f32, "M", "N"], y: Out[f32, "N"], n: i32, *, stages=2):
"""


@pytest.fixture
def define(tmp_path):
    """Writes a module, and returns its `k`."""
    count = 0

    def define(text, *, encode=lambda text: text.encode()):
        nonlocal count
        count += 1
        path = tmp_path / f"kernel_{count}.py"
        path.write_bytes(encode(PRELUDE + textwrap.dedent(text)))
        return load_module(path).k

    return define


@pytest.fixture
def with_body(define):
    """A kernel with `body`, after the module-level code `before`."""

    def with_body(body, before=""):
        return define(
            textwrap.dedent(before) + HEAD + textwrap.indent(textwrap.dedent(body), "    ")
        )

    return with_body
