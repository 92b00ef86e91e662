"""The reports' options."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose whether reports are drawn."""
    add = parser.add_argument_group("reports").add_mutually_exclusive_group().add_argument
    add("--no-reports", action="store_true", help="write the results, but no HTML or figures")
