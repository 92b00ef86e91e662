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
from bids_myelin.report.pages.script_tags import script_tags
from bids_myelin.report.plots.cortex import VIEWS


def write_page(path: Path, template: str, **content: object) -> None:
    """Write one HTML file that needs no other."""
    page = _environment().get_template(template)
    write_text(path, page.render(version=__version__, view_names=list(VIEWS), **content))


def link(target: Path, folder: Path) -> str:
    """Give the address of a file as seen from a page in `folder`, or nothing if it is absent."""
    return quote(Path(os.path.relpath(target, folder)).as_posix()) if target.exists() else ""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bids_myelin.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["scripts"] = script_tags
    environment.filters["with_options"] = _with_options
    return environment


def _with_options(text: str) -> Markup:
    """Set options as code, which no line break divides."""
    return Markup(re.sub(r"(?<= )--[a-z-]+", r"<code>\g<0></code>", str(escape(text))))
