"""Show a page of the manual, or list the pages."""

import argparse

from cake.cli.options import Status
from cake.manual import Manual


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", metavar="PAGE", nargs="?", help="a name, such as guide")


def main(args: argparse.Namespace) -> Status:
    manual = Manual()
    print("\n".join(manual.names()) if args.page is None else manual.page(args.page).rstrip())
    return Status.OK
