"""Filling a template, in which all text is escaped and everything is embedded."""

import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from bids_myelin import __version__
from bids_myelin.atomic import write_text
from bids_myelin.report.page_parts.attachments import with_attachments
from bids_myelin.report.page_parts.script_tags import script_tags
from bids_myelin.report.pictures.cortex import LOWER_VIEWS, VIEWS
from bids_myelin.report.words import advice_folded


def write_page(path: Path, template: str, **content: object) -> None:
    """Write one HTML file that needs no other.

    Besides what its template uses, a page may be given an ``explorer``, and ``stored``, which
    gives the address of a table's file.
    """
    page = _environment().get_template(template).render(content)
    write_text(path, with_attachments(page, path.parent))


def link(target: Path, folder: Path) -> str:
    """Give the address of a file as seen from a page in `folder`, or nothing if it is absent."""
    return quote(Path(os.path.relpath(target, folder)).as_posix()) if target.exists() else ""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bids_myelin.report.page_parts"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(advice_folded=advice_folded, unbroken=_unbroken)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        version=__version__,
        view_names=list(VIEWS),
        lower_view_names=list(LOWER_VIEWS),
        scripts=script_tags,
        explorer=None,
        stored=lambda file: "",
    )
    return environment


def _unbroken(text: str) -> Markup:
    """Keep each statement such as ``p = 0.05`` on one line."""
    statement = r"\b\w+ [=≤] [-+]?[\d.]*\d"
    return Markup(re.sub(statement, r'<span class="brief">\g<0></span>', str(escape(text))))
