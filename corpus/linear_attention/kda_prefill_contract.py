"""Kimi Delta Attention over packed sequences, from optional initial states to final ones."""

from importlib.util import find_spec

from delta_rule_baselines import FLA_PREFILL, FLASH_KDA
from delta_rule_oracle import D
from prefill_workload import prefill_contract, sizes

contract = prefill_contract(
    channels=[D],
    gate="bounded",
    other_gate="softplus",
    shapes=[sizes(8192, N, H) for H in (96, 64) for N in (1, 6, 8)],
    baseline=FLASH_KDA if find_spec("flash_kda") else FLA_PREFILL,
)
