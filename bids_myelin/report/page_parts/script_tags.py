"""Putting the JavaScript modules of ``scripts/`` inside a page.

A module imports another as ``page/<name>.js``. The page's import map gives each such name the
module's text, so that no bundler and no second file is needed.
"""

import json
import re
from functools import cache
from importlib.resources import files

from markupsafe import Markup

from bids_myelin.report.drawing.embedding import encoded

_ON_EVERY_PAGE = ("tables.js", "card.js", "downloads.js", "print.js")
_IMPORTED = re.compile(r'"page/(\w+\.js)";$', re.MULTILINE)


@cache
def script_tags(*own: str) -> Markup:
    """Give the tags that run every page's modules and then its `own`, with all that they import."""
    started = [*_ON_EVERY_PAGE, *own]
    addresses, wanted = {}, list(started)
    while wanted:
        if (name := f"page/{(file := wanted.pop())}") not in addresses:
            source = files(__package__).joinpath("scripts", file).read_bytes()
            addresses[name] = f"data:text/javascript;base64,{encoded(source)}"
            wanted += _IMPORTED.findall(source.decode())
    imports = "".join(f'import "page/{file}";' for file in started)
    return Markup(
        f'<script type="importmap">{json.dumps({"imports": addresses})}</script>\n'
        f'<script type="module">{imports}</script>'
    )
