"""The program: parse, run one level, and turn failures into messages and exit codes."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence

from bids_myelin.cli import common, config, group, participant, reports, rerun
from bids_myelin.cli.log_lines import FlagFormatter
from bids_myelin.cli.parser import build_parser
from bids_myelin.errors import EXIT_INTERRUPTED, EXIT_IO_ERROR, AppError
from bids_myelin.messages import WarnOnce
from bids_myelin.settings import RunSettings

log = logging.getLogger("bids_myelin")


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``bids-myelin`` with these arguments and return its exit code."""
    # nipype asks a server for its newest version on import unless told not to.
    os.environ.update(NIPYPE_NO_ET="1", NO_ET="1")
    atexit.register(gc.freeze)  # or Python takes up to half a second to free what is about to go
    parser = build_parser()
    handler = logging.StreamHandler()
    handler.setFormatter(FlagFormatter(parser))
    handler.addFilter(WarnOnce())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        args = config.parse_with_config(parser, sys.argv[1:] if argv is None else argv)
        log.setLevel(logging.DEBUG if args.verbose else logging.INFO)
        log.debug("Options: %s", vars(args))
        level = participant.run if args.analysis_level == "participant" else _run_group
        reports.run(level, args, common.run_settings(args))
    except AppError as error:
        log.error("%s", error)
        return error.exit_code
    except OSError as error:
        log.error("%s. Check the path, its permissions and the free disk space.", error)
        return EXIT_IO_ERROR
    except MemoryError:
        log.error("There is not enough memory. Give the run more, or lower --nprocs.")
        return AppError.exit_code
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return EXIT_INTERRUPTED
    finally:
        log.removeHandler(handler)
    return 0


def _run_group(args: argparse.Namespace, run: RunSettings) -> None:
    options = rerun.options_to_keep(build_parser(), args)
    group.run(args, run)
    if not args.shard:
        rerun.keep(args, options)
