"""Gated DeltaNet for a few new tokens of each sequence, over a pool of states."""

from decode_workload import decode_contract, sizes
from delta_rule_baselines import FLA_GDN_DECODE

contract = decode_contract(
    channels=[],
    gate="softplus",
    other_gate="bounded",
    shapes=[sizes(B, 1, 16, H) for H in (32, 16) for B in (8, 16, 32, 64, 128)],
    baseline=FLA_GDN_DECODE,
)
