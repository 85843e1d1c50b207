"""Gated DeltaNet over packed sequences: the delta rule with one decay for each head."""

from delta_rule_baselines import FLA_PREFILL
from prefill_workload import prefill_contract, sizes

contract = prefill_contract(
    channels=[],
    gate="softplus",
    other_gate="bounded",
    shapes=[sizes(8192, N, 64) for N in (1, 8)],
    baseline=FLA_PREFILL,
)
