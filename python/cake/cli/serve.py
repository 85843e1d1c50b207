"""Serve check, simulate, cost, bench, explain and the manual over MCP, on stdin and stdout."""

import argparse

from cake.cli.options import Status
from cake.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--contract",
        metavar="FILE",
        help="a contract's file or a corpus workload, for the calls that name none",
    )


def main(args: argparse.Namespace) -> Status:
    from cake.agents.kit import Kit
    from cake.agents.toolbox import Toolbox
    from cake.judge import Task

    try:
        from cake.agents.server import serve
    except ImportError as error:
        raise UsageError(f"needs the MCP SDK ({error}): pip install 'cake-ir[mcp]'") from None
    if args.contract is not None:
        # A mistake here is better told now than at the first call.
        Task.of(args.contract)
    with Toolbox(Kit.whole(), contract=args.contract) as toolbox:
        serve(toolbox)
    return Status.OK
