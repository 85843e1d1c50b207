"""Every corpus kernel, as it is timed, passes the gates and assembles cleanly."""

import pytest

import cake
from cake.harness import corpus
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import find_kernel


def specialisations():
    """The distinct compile-time parameters that the timed shapes set."""
    for workload in corpus.workloads():
        parameters = find_kernel(workload.name).parameters
        shapes = load_contract(workload.contract_path).shapes
        chosen = [{k: v for k, v in shape.items() if k in parameters} for shape in shapes]
        for label, settings in {format_entries(one): one for one in chosen}.items():
            yield pytest.param(workload.name, settings, id=f"{workload.name} {label}".strip())


@pytest.mark.parametrize(("name", "settings"), list(specialisations()))
def test_passes_with_symbolic_sizes_and_assembles_without_findings(name, settings):
    source = find_kernel(name).named_ir({}, settings)
    report = cake.check(source)
    assert (report.verdict, [str(finding) for finding in report.findings]) == ("pass", [])
    compiled = cake.compile(source)
    assert [str(finding) for finding in compiled.findings] == []
    assert "__local_depot" not in compiled.ptx
