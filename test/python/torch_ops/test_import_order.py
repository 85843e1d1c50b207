"""CAKE's LLVM shares a process with PyTorch's and Triton's, whichever is loaded first."""

import importlib.util
import subprocess
import sys

import pytest

USES = {
    "cake": """
import cake
assert ".entry empty" in cake.emit('cake.kernel @empty() target "sm_90a" warps 1 {}', "ptx")
""",
    "others": """
import torch, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 32), 1.0)

source = triton.compiler.ASTSource(fill, {"out": "*fp32"})
assert ".entry fill" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]
assert torch.ones(3).sum() == 3
""",
}


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "triton"))), reason="needs PyTorch and Triton"
)
@pytest.mark.parametrize("order", ["cake others cake", "others cake others"])
def test_both_compile(tmp_path, monkeypatch, order):
    monkeypatch.setenv("CAKE_CACHE_DIR", "")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    (script := tmp_path / "both.py").write_text("".join(USES[name] for name in order.split()))
    subprocess.run([sys.executable, script], check=True)
