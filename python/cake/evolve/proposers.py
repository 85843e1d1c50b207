"""The proposers that `cake evolve --proposer` knows.

Each is a module with `configure(parser)`, which adds its own options, and `make(args) -> Proposer`.
"""

PROPOSERS = {
    "search": "cake.evolve.tuner",
    "command": "cake.agents.command",
    "model": "cake.agents.builtin",
}
