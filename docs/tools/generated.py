"""A Sphinx extension that fills in the parts of the manual which follow from the code.

A page asks for a part with a comment, such as ``<!-- generated: options -->``, which does not show
when the page is read as plain Markdown.
"""

import argparse
import re

from bids_myelin import api as studies
from bids_myelin import predict
from bids_myelin.cli.parser import build_parser

_REQUEST = re.compile(r"^<!-- generated: (\w+) -->$", re.MULTILINE)
_LINKED_PAGE = re.compile(r"^\| \[[^]]+\]\(([\w/-]+)\.md\)", re.MULTILINE)
# What these base classes add is scikit-learn's or Python's to document.
_FOREIGN_BASES = "BaseEstimator, ClassifierMixin, RegressorMixin, _MetadataRequester, tuple, object"
_FOREIGN_METHODS = ", ".join(
    f"set_{method}_request"
    for method in ("fit", "predict", "predict_proba", "decision_function", "score", "split")
)


def options(page: str) -> str:
    """Write a section for each group of options, with a table row for each option."""
    lines = []
    for group in build_parser()._action_groups:
        title = group.title or ""
        lines += [f"## {title[:1].upper()}{title[1:]}", "", "| Option | Meaning |", "|---|---|"]
        lines += [*map(_row, group._group_actions), ""]
    return "\n".join(lines)


def _row(action: argparse.Action) -> str:
    names = ", ".join(f"`{name}{_value(action)}`" for name in action.option_strings)
    said = (action.help or "") % vars(action)
    meaning = _as_markdown(f"{said[:1].upper()}{said[1:]}.")
    if action.choices:
        meaning += f" The choices are: {', '.join(f'`{choice}`' for choice in action.choices)}."
    cells = (names or f"`{action.dest.upper()}`", meaning)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _value(action: argparse.Action) -> str:
    if action.nargs == 0:
        return ""
    name = action.metavar or ("CHOICE" if action.choices else action.dest.upper())
    return {"+": f" {name} ...", "*": f" [{name} ...]", "?": f" [{name}]"}.get(
        str(action.nargs), f" {name}"
    )


def _as_markdown(text: str) -> str:
    escaped = re.sub(r"([*<\[])", r"\\\1", text)
    return re.sub(r"--[a-z][a-z0-9-]+", r"`\g<0>`", escaped)


def api(page: str) -> str:
    """Have autodoc describe each name that the public packages export."""
    return "\n\n".join(map(_package, (studies, predict)))


def _package(package) -> str:
    title = package.__name__
    lines = [f"## {title}", "", "```{eval-rst}", f".. currentmodule:: {title}", ""]
    for name in package.__all__:
        if isinstance(getattr(package, name), type):
            lines += [
                f".. autoclass:: {name}",
                "   :members:",
                f"   :inherited-members: {_FOREIGN_BASES}",
                f"   :exclude-members: {_FOREIGN_METHODS}",
                "",
            ]
        else:
            lines += [f".. autofunction:: {name}", ""]
    return "\n".join([*lines, "```"])


def navigation(page: str) -> str:
    """Make the site's menu from the page's own headings and tables of links."""
    lines = []
    for section in page.split("\n## ")[1:]:
        if pages := _LINKED_PAGE.findall(section):
            caption = section.partition("\n")[0]
            lines += ["```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
    return "\n".join(lines)


_PARTS = {part.__name__: part for part in (options, api, navigation)}


def fill(page: str) -> str:
    """Replace each request in a page by the part that it names."""
    return _REQUEST.sub(lambda request: _PARTS[request[1]](page), page)


def setup(app):
    """Fill in each page as Sphinx reads it."""

    def fill_in_place(app, name, source):
        source[0] = fill(source[0])

    app.connect("source-read", fill_in_place)
