"""Kimi Delta Attention for a few new tokens of each sequence, over a pool of states."""

from decode_workload import decode_contract, sizes
from delta_rule_baselines import FLA_KDA_DECODE
from delta_rule_oracle import D

contract = decode_contract(
    channels=[D],
    gate="bounded",
    other_gate="softplus",
    shapes=[
        sizes(B, T, 16, 32 if T % 2 else 16) for T in range(1, 7) for B in (8, 16, 32, 64, 128)
    ],
    baseline=FLA_KDA_DECODE,
)
