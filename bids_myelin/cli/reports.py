"""The reports' options, and drawing after a level has written its results."""

import argparse
import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.visit import Visit, list_visits, name_visits
from bids_myelin.errors import AppError, DataError, MissingInputError, UsageError
from bids_myelin.settings import RunSettings

log = logging.getLogger(__name__)

Level = Callable[[argparse.Namespace, RunSettings], None]
# Figures are made of many small objects, so Python would look for garbage hundreds of times.
_OBJECTS_BETWEEN_COLLECTIONS = 400_000


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose whether reports are drawn."""
    add = parser.add_argument_group("reports").add_mutually_exclusive_group().add_argument
    add(
        "--reports-only",
        action="store_true",
        help="redraw the reports from the results in OUTPUT_DIR, and compute nothing else",
    )
    add("--no-reports", action="store_true", help="write the results, but no HTML or figures")


def run(level: Level, args: argparse.Namespace, run_settings: RunSettings) -> None:
    """Run a level, unless only reports are asked for, and then draw its reports.

    A failure to draw is logged and leaves a finished run a success, unless only reports were
    asked for.

    Parameters
    ----------
    level
        The participant or the group level.
    args, run_settings
        What the level takes.
    """
    is_group = args.analysis_level == "group"
    if args.dry_run and args.reports_only:
        raise UsageError("--dry-run writes nothing, and --reports-only writes pages. Choose one.")
    if args.reports_only:
        (_draw_group if is_group else _redraw_visits)(args, run_settings)
    elif is_group:
        level(args, run_settings)
        if not (args.no_reports or args.shard):
            with _sparing_results():
                _draw_group(args, run_settings)
    elif args.dry_run:
        level(args, run_settings)
    else:
        _run_participant(level, args, run_settings)


def _run_participant(level: Level, args: argparse.Namespace, run: RunSettings) -> None:
    before, failure = _stamps(run), None
    try:
        level(args, run)
    except AppError as error:
        failure = error  # the visits that finished still get their pages
    with _sparing_results():
        after = _stamps(run)
        pages = {visit: names.visit_report_path(run.output_dir, visit) for visit in after}
        due = [visit for visit in after if after[visit] != before.get(visit)]
        for visit in due:
            pages[visit].unlink(missing_ok=True)  # it shows maps that are gone
        if not failure:
            due = [visit for visit, page in pages.items() if not page.exists()]
        if due and not args.no_reports:
            _draw_visits(args, run, set(due))
    if failure:
        raise failure


def _stamps(run: RunSettings) -> dict[Visit, list[int]]:
    """Note when each chosen visit's maps and MRIQC results last changed."""
    roots = (run.output_dir, names.mriqc_dir(run.output_dir))
    return {
        visit: [
            folder.stat().st_mtime_ns
            for folder in (names.anat_dir(root, visit) for root in roots)
            if folder.exists()
        ]
        for visit in list_visits(run.output_dir, run.participant_labels, run.session_labels)
    }


def _redraw_visits(args: argparse.Namespace, run: RunSettings) -> None:
    if not _draw_visits(args, run, set(_stamps(run))):
        raise MissingInputError(
            f"{run.output_dir} has no maps of the chosen people. Check the labels, or run the "
            "participant level without --reports-only."
        )


def _draw_visits(args: argparse.Namespace, run: RunSettings, visits: set[Visit]) -> int:
    from bids_myelin.dataset.derivatives.collect import find_maps
    from bids_myelin.report.pages.participant import write_visit_reports
    from bids_myelin.report.pages.visit_review import note_reviews

    found = find_maps(run.output_dir, run.participant_labels, run.session_labels)
    if not (tables := {visit: pairs for visit, pairs in found.items() if visit in visits}):
        return 0
    failed = write_visit_reports(
        run.output_dir, tables, reference_map=args.reference_map, n_procs=run.n_procs
    )
    pages = [names.visit_report_path(run.output_dir, v) for v in tables if v not in failed]
    note_reviews(run.output_dir, pages)
    if failed:
        raise DataError(f"There is no new report for {name_visits(failed)}, for the reasons above.")
    log.info("Reports: %s%s.", pages[0], f" and {len(pages) - 1} more" if len(pages) > 1 else "")
    return len(tables)


def _draw_group(args: argparse.Namespace, run: RunSettings) -> None:
    from bids_myelin.group.settings import GroupSettings
    from bids_myelin.report.files import QA_PAGE, REPORT

    folder = names.group_dir(run.output_dir, GroupSettings(name=args.name).name)
    if not folder.is_dir():
        raise MissingInputError(
            f"{folder} does not exist. Check --name, or run the group level without --reports-only."
        )
    draw_results(folder)
    log.info("Reports: %s, and %s for reviewing quality.", folder / REPORT, QA_PAGE)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_seldom_collecting()
def draw_results(folder: Path) -> None:
    """Draw the pages of ``OUT/group/<name>``, and note its exclusions on the visits' pages."""
    from bids_myelin.group.folder import ResultFolder
    from bids_myelin.progress import stage
    from bids_myelin.report.pages.group import write_group_reports
    from bids_myelin.report.pages.visit_review import note_reviews

    with ResultFolder(folder).held(), stage("drawing the reports"):
        write_group_reports(folder)
    output_dir = folder.parent.parent
    note_reviews(output_dir, list(output_dir.glob("sub-*.html")))


@contextmanager
def _sparing_results() -> Iterator[None]:
    """Keep a finished run a success, whatever happens to its reports."""
    try:
        yield
    except (AppError, OSError) as error:
        log.warning(
            "The results are safe, but drawing the reports failed: %s To try again, add "
            "--reports-only.",
            f"{error}".removesuffix(".") + ".",
        )
    except Exception:
        log.exception("The results are safe, but a bug in bids-myelin stopped the reports.")
