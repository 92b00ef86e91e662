"""The whole command line, put together from each part's options."""

from bids_myelin.cli import common, config, descriptor, group, participant, quality, reports, rerun
from bids_myelin.cli.arguments import Parser


def build_parser() -> Parser:
    """Build the parser, importing nothing heavy so that ``--help`` is instant.

    ``--config``, boutiques.json and the manual's option reference all follow from it.
    """
    parser = Parser(
        prog="bids-myelin",
        usage="%(prog)s BIDS_DIR OUTPUT_DIR {participant,group} [options]",
        description="T1w/T2w cortical myelin maps, and validated prediction from them.",
        epilog="Options take hyphens or underscores.",
        allow_abbrev=False,
    )
    for part in (common, config, rerun, descriptor, participant, quality, group, reports):
        part.add_options(parser)
    return parser
