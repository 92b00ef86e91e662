"""The font of the figures' PDFs.

Journals ask for TrueType, and matplotlib takes 0.3 s for each file to pick its letters out of the
whole of DejaVu Sans. So it is given a cut of that font, and turns to the whole for other letters.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools.subset import Options, Subsetter, load_font
from matplotlib.font_manager import FontEntry, fontManager

WHOLE = "DejaVu Sans"
_CUT = "DejaVu Sans, cut for bids-myelin"
_FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}  # by weight
_LETTERS = "".join(map(chr, range(32, 127))) + "²±×·–−…“”≤≥"  # noqa: RUF001
_SLOW_TABLES = ["GSUB", "GPOS", "GDEF", "MATH", "kern", "FFTM"]


def cut_font() -> str:
    """Give the name by which matplotlib knows the cut."""
    _cut_into_folder()
    return _CUT


@cache
def _cut_into_folder() -> TemporaryDirectory:
    """Write and register the files, which last for as long as the cache holds their folder."""
    folder = TemporaryDirectory()
    options = Options(drop_tables=_SLOW_TABLES, hinting=False, notdef_outline=True)
    for weight, name in _FILES.items():
        path, subsetter = str(Path(folder.name, name)), Subsetter(options)
        subsetter.populate(text=_LETTERS)
        whole = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
        with load_font(whole, options) as font:
            # Working out the glyphs' true names would take as long as all the rest.
            font.setGlyphOrder([f"glyph{number}" for number in range(font["maxp"].numGlyphs)])
            subsetter.subset(font)
            font.save(path)
        fontManager.ttflist.append(FontEntry(path, name=_CUT, weight=weight, size="scalable"))
    return folder
