"""The note under the title of a visit's page, on what each group analysis did with the visit.

Those pages are slow to draw and come before any analysis, so the note goes into the finished file.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from bids_myelin.atomic import write_text
from bids_myelin.report.files import QA_PAGE
from bids_myelin.report.page_parts.page import link
from bids_myelin.results.files import Stored
from bids_myelin.results.tables import QaVisits

_PLACE = re.compile(r'</h1>(?:\n<dl id="review".*?</dl>)?', re.DOTALL)
# By who decided, and whether the visit is excluded.
_VERDICTS = {
    ("user", True): "Excluded by the reviewer",
    ("scan_qa", True): "Excluded by the scan checks",
    ("user", False): "Kept by the reviewer",
    ("", False): "Not excluded for its quality",
}


def note_reviews(output_dir: Path, pages: Collection[Path]) -> None:
    """Bring the note on these visits' pages up to date with the analyses in the output folder."""
    if not pages:
        return
    notes: dict[str, list[Markup]] = defaultdict(list)
    for analysis, table in Stored.tables_of_all(output_dir, QaVisits).items():
        gallery = link(output_dir / "group" / analysis / QA_PAGE, output_dir)
        rows = zip(table.visit_names(), table.source, table.excluded, table.reason, strict=True)
        for name, source, is_excluded, reason in rows:
            verdict = _VERDICTS[source, is_excluded] + (f": {reason.rstrip('.')}" if reason else "")
            back = Markup(' <a href="{}#visit={}">Back to the gallery</a>')
            notes[name].append(
                Markup("<dt>Analysis {}</dt><dd>{}.{}</dd>").format(
                    analysis, verdict, gallery and back.format(gallery, quote(name))
                )
            )
    for page in pages if notes else ():
        _write_note(page, "".join(notes[page.stem]))


def _write_note(page: Path, rows: str) -> None:
    note = f'\n<dl id="review" class="answer">{rows}</dl>' if rows else ""
    before = page.read_text(encoding="utf-8")
    if (after := _PLACE.sub(lambda _: f"</h1>{note}", before, count=1)) != before:
        write_text(page, after)
