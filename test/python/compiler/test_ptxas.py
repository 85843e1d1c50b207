"""Finding the assembler, and reading what it reports."""

import pytest

import cake
from cake import DeviceError
from cake import lang as c
from cake.compiler import Resources, find_ptxas
from cake.compiler.ptxas import AssemblyError, read_findings, read_resources
from cake.runtime import toolkit


def install(root, version):
    path = root / "bin" / "ptxas"
    path.parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, V{version}'\n")
    path.chmod(0o755)


def test_the_search_order_passes_over_old_versions(tmp_path, monkeypatch):
    for name in ("CAKE_PTXAS", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path}/old/bin:{tmp_path}/path/bin")
    monkeypatch.syspath_prepend(tmp_path)
    roots = [root for root in toolkit.usual_roots() if root.is_relative_to(tmp_path)]
    monkeypatch.setattr(toolkit, "usual_roots", lambda: roots)
    with pytest.raises(DeviceError, match="but found none; install nvidia-cuda-nvcc"):
        find_ptxas()
    install(tmp_path / "old", "11.8.89")
    with pytest.raises(DeviceError, match=r"old/bin/ptxas is version 11\.8\.89"):
        find_ptxas()
    for folder, version in [("nvidia/cu13", "13.0.1"), ("path", "13.0.2"), ("home", "12.9.3")]:
        install(tmp_path / folder, version)
        assert find_ptxas().version == version


REPORT = """\
ptxas info    : Compiling entry function 'k2' for 'sm_90a'
ptxas info    : Function properties for k2
    64 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 30 registers, used 0 barriers, 64 bytes cumulative stack size
ptxas info    : Compiling entry function 'k' for 'sm_90a'
ptxas info    : Function properties for k
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 168 registers, used 3 barriers, 16 bytes smem
"""


def test_each_kernel_has_its_own_resources_and_a_stack_frame_is_a_finding():
    resources = {name: read_resources(REPORT, name, 1024) for name in ("k", "k2")}
    assert resources == {
        "k": Resources(168, 3, 0, 0, 0, 1040),
        "k2": Resources(30, 0, 64, 0, 0, 1024),
    }
    (finding,) = read_findings(REPORT, resources, {})
    assert finding.rule == "register-spill"
    assert "`k2` keeps 64 bytes" in finding.message


def assemble(directives, body):
    try:
        ptxas = find_ptxas()
    except DeviceError as error:
        pytest.skip(str(error))
    ptx = f""".version 8.7 .target sm_90a .address_size 64
    .visible .entry k(.param .u64 out) {directives} {{
      .reg .b64 %p; .reg .f32 %f<4>; ld.param.u64 %p, [out]; {body} ret; }}"""
    report = ptxas.assemble(ptx, "sm_90a")[1]
    return read_findings(report, {"k": read_resources(report, "k", 0)}, {})


def test_a_dropped_budget():
    body = "setmaxnreg.dec.sync.aligned.u32 40;"
    assert assemble(".maxnreg 64 .reqntid 128", body) == []
    (finding,) = assemble("", body)
    assert finding.rule == "ignored-budget"
    assert finding.message.endswith("of `k`: unable to determine register count at entry")


def test_serialized_wgmma():
    product = """wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16
        {%f0, %f1, %f2, %f3}, %p, %p, 1, 1, 1, 0, 0;"""
    store = "st.global.v4.f32 [%p], {%f0, %f1, %f2, %f3};"
    start = "ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%p]; wgmma.fence.sync.aligned;"
    end = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" + store
    assert assemble("", start + product + product + end) == []
    (finding,) = assemble("", start + product + store + product + end)
    assert finding.rule == "serialized-wgmma"
    assert "of `k` one at a time, due to" in finding.message


def test_injected_wgmma_wait():
    product = """wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16
        {%f0, %f1, %f2, %f3}, %p, %p, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"""
    (finding,) = assemble("", product + "st.global.v4.f32 [%p], {%f0, %f1, %f2, %f3};")
    assert finding.rule == "serialized-wgmma"
    assert "adds a wait for the wgmma instructions of `k`" in finding.message


def test_bad_ptx():
    with pytest.raises(AssemblyError, match="ptx, line 3"):
        assemble("", "nonsense;")


@cake.kernel(warps=16, grid=1)
def crowded(x: c.In[c.bf16, 256, 64], y: c.Out[c.f32, 64, 256]):
    tile, landed = c.smem(c.bf16, 256, 64, swizzle=128), c.mbarrier("cta")
    c.tma_load(tile, x, at=(0, 0), signal=landed)
    landed.arrive()
    landed.wait()
    if c.warp_id() < 4:
        c.store_fragment(y, c.wgmma(tile.rows(0, 64), tile.T).wait(), at=(0, 0))


def test_an_instruction_that_cannot_have_its_registers_is_the_kernels_fault():
    with pytest.raises(
        cake.CompileError, match=r"needs \d+ registers a thread, but has 128"
    ) as error:
        cake.compile(crowded)
    assert [finding.rule for finding in error.value.findings] == ["register-budget"]
