"""From a kernel to a cubin, and the checks on the way."""

from cake.compiler.cache import cache_dir
from cake.compiler.compiled import Compiled
from cake.compiler.pipeline import compile, emit
from cake.compiler.ptxas import Ptxas, Resources, find_ptxas
from cake.compiler.source import Source

__all__ = [
    "Compiled",
    "Ptxas",
    "Resources",
    "Source",
    "cache_dir",
    "compile",
    "emit",
    "find_ptxas",
]
