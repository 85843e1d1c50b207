"""The inner loop: improves one kernel for one shape, and keeps a record of every step."""

from cake.evolve.budget import Budget, Stop
from cake.evolve.folder import RunFolder, read_run
from cake.evolve.history import History
from cake.evolve.loop import Proposer, ProposerError, evolve
from cake.evolve.search import Search

__all__ = [
    "Budget",
    "History",
    "Proposer",
    "ProposerError",
    "RunFolder",
    "Search",
    "Stop",
    "evolve",
    "read_run",
]
