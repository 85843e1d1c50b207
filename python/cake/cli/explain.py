"""Show a rule's page, or list all rules."""

import argparse
from dataclasses import asdict, astuple

from cake.cli.options import Status, add_json, print_json
from cake.cli.table import print_table
from cake.rules import all_rules, find_rule


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", nargs="?", help="a name, such as early-release")
    add_json(parser)


def main(args: argparse.Namespace) -> Status:
    if args.rule is not None:
        rule = find_rule(args.rule)
        if args.json:
            print_json({**asdict(rule), "page": rule.page()})
        else:
            print(rule.page(), end="")
    elif args.json:
        print_json([asdict(rule) for rule in all_rules()])
    else:
        print_table([("RULE", "GATE", "SEVERITY", "SUMMARY"), *map(astuple, all_rules())])
    return Status.OK
