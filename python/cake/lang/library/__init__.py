"""Helpers written in the language. Their ops carry the line that calls them."""

from cake.lang.library.packed import PackedTiles
from cake.lang.library.reductions import team_reduce, team_scan, warp_reduce
from cake.lang.library.schedulers import DynamicTiles, StolenTiles, persistent_tiles
from cake.lang.library.softmax import OnlineSoftmax, mask_columns
from cake.lang.library.turns import Turns

__all__ = [
    "DynamicTiles",
    "OnlineSoftmax",
    "PackedTiles",
    "StolenTiles",
    "Turns",
    "mask_columns",
    "persistent_tiles",
    "team_reduce",
    "team_scan",
    "warp_reduce",
]
