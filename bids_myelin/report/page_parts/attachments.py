"""Putting the files that a page offers for download inside the page."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from bids_myelin.report.drawing.embedding import packed

# Mail servers take 10 MB, and a page grows by a third on the way.
MOST_PAGE_BYTES = 7_500_000
_PLACE = '<script type="application/json" id="attachments">'
_OFFERED = re.compile(r'<a href="([^"]+)" download>')


def with_attachments(page: str, folder: Path) -> str:
    """Attach the files of a page's download links, the smallest first, while there is room.

    Parameters
    ----------
    page
        HTML from ``base.html``. A link whose file is left out still leads to that file.
    folder
        Where the page will lie.
    """
    paths = {address: folder / unquote(address) for address in _OFFERED.findall(page)}
    room, attached = MOST_PAGE_BYTES - len(page.encode()), {}
    for size, address in sorted((path.stat().st_size, to) for to, path in paths.items()):
        if size > 2 * room:  # which no table or PDF packs into
            break
        text = packed(paths[address].read_bytes())
        if (needed := len(json.dumps({address: text}))) <= room:
            attached[address], room = text, room - needed
    return page.replace(_PLACE, _PLACE + json.dumps(attached))
