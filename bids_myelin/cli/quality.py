"""The options of quality assurance, which the group level runs first."""

import argparse

from bids_myelin.cli.arguments import absolute_path
from bids_myelin.errors import MissingInputError, UsageError
from bids_myelin.quality.settings import QualitySettings

PUBLIC_WEBAPI = "https://mriqc.nimh.nih.gov/api/v1"


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the quality options."""
    add = parser.add_argument_group("group level: quality assurance").add_argument
    add(
        "--exclude",
        type=absolute_path,
        metavar="TABLE",
        help="your exclusions: a table of participant_id, reason and optionally session_id",
    )
    add(
        "--mriqc-reference",
        nargs="+",
        action="extend",
        type=absolute_path,
        metavar="PATH",
        help="other people's scans to judge yours against: MRIQC output folders, or Web API "
        "records as CSV, TSV or JSON",
    )
    add(
        "--mriqc-webapi",
        nargs="?",
        const=PUBLIC_WEBAPI,
        metavar="URL",
        help="fetch matched reference scans from the MRIQC Web API (the public one, without a "
        "URL) and keep them for offline reruns; sends acquisition settings only",
    )
    add(
        "--no-scan-exclusion",
        action="store_true",
        help="only flag the scans that lie beyond 5 IQR of their reference",
    )
    add(
        "--reference-map",
        type=absolute_path,
        metavar="FILE",
        help="judge maps against this dscalar, or table of name and mean (default: the cohort's "
        "median map)",
    )


def quality_settings(args: argparse.Namespace) -> QualitySettings:
    """Check the quality options and freeze them."""
    references = tuple(args.mriqc_reference or ())
    for option, path in (
        ("--exclude", args.exclude),
        ("--reference-map", args.reference_map),
        *(("--mriqc-reference", path) for path in references),
    ):
        if path is not None and not path.exists():
            fix = "Fetch it (datalad get)." if path.is_symlink() else "Check the path."
            raise MissingInputError(f"{option}: {path} does not exist. {fix}")
    url = args.mriqc_webapi
    if url is not None and not url.startswith(("https://", "http://")):
        raise UsageError(
            f"--mriqc-webapi got {url!r}. Give an address that starts with https://, or none for "
            "the public service. Files go to --mriqc-reference."
        )
    return QualitySettings(
        exclude=args.exclude,
        mriqc_references=references,
        webapi_url=url and url.rstrip("/"),
        reference_map=args.reference_map,
        scan_exclusion=not args.no_scan_exclusion,
    )
