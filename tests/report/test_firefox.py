"""What depends on the browser, once more in Firefox."""

import io
import re
import shutil

import pytest
from PIL import Image

from tests.report.firefox import launched
from tests.report.pages import place_of, sheets_of, squeezed

PGI, PGI_WORDS = place_of("L_PGi_ROI"), "Left inferior parietal, area PGi"
ARROW_RIGHT, ENTER = "\ue014", "\ue007"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("Firefox is not installed")
    with launched(program, tmp_path_factory.mktemp("firefox")) as driven:
        yield driven
    assert not driven.logged


def test_a_mailed_report_is_explored_saved_from_and_printed(firefox, one_sided, tmp_path):
    folder, figure = one_sided / "group/main", "#figure-cortex_effect"
    firefox.open(tmp_path / shutil.copy(folder / "report.html", tmp_path))
    firefox.click(f"{figure} .marks", *PGI)
    assert firefox.until("$('#card h3')?.textContent") == PGI_WORDS
    assert firefox.until("$('#card').querySelectorAll('circle').length") == 32
    assert firefox.until("$('#differences [open] tr.chosen').dataset.region") == "L_PGi_ROI"
    firefox.click("#card .close")
    firefox.click("#differences input")
    firefox.type("pgi")
    assert firefox.until("$('#differences [role=status]:not(.tip)').textContent") == "2 of 360 rows"

    firefox.click(f"{figure} a[href^='blob:'][download$=tsv]")
    name = "cortex_effect.tsv"
    assert firefox.downloaded(name) == (folder / "figures" / name).read_bytes()
    firefox.click(f"{figure} .files button:nth-of-type(2)")
    picture = Image.open(io.BytesIO(firefox.downloaded("cortex_effect.png")))
    assert picture.width == pytest.approx(7.2 * 600, abs=3)
    assert picture.convert("L").getextrema()[0] < 50

    bibtex = firefox.until("$('#methods pre').textContent")
    sheets = sheets_of(firefox.print_to(tmp_path / "print.pdf"))
    assert squeezed(bibtex) in squeezed("".join(sheets))
    with_rows = [sheet for sheet in sheets if len(re.findall(r"^[LR]_\S+_ROI", sheet, re.M)) > 5]
    assert sum(len(re.findall(r"^[LR]_\S+_ROI", sheet, re.M)) for sheet in with_rows) >= 700
    assert all("Family-wisep" in squeezed(sheet) for sheet in with_rows)


def test_a_visit_s_page_follows_the_keyboard(firefox, one_sided):
    firefox.open(one_sided / "sub-002.html")
    firefox.click("#map .marks", *PGI)
    assert firefox.until("$('#card h3')?.textContent") == PGI_WORDS
    firefox.type(ARROW_RIGHT * 2 + ENTER)
    assert firefox.until("$('#card h3').textContent !== " + repr(PGI_WORDS))


def test_the_gallery_is_painted_and_gives_its_decisions(firefox, one_sided):
    firefox.open(one_sided / "group/main/qa.html")
    firefox.click("#visits td.picture")
    firefox.click("dialog .marks", *PGI)
    assert firefox.until("$('dialog #card h3')?.textContent") == PGI_WORDS
    pixel = "$('dialog .picture canvas').getContext('2d').getImageData(130, 60, 1, 1).data"
    assert len(set(firefox.until(f"[...{pixel}]"))) > 2
    firefox.click("#card .close")
    firefox.click("dialog form button")
    firefox.click("#visits input[type=checkbox]")
    firefox.type("blurred")
    firefox.click("#download")
    assert b"blurred" in firefox.downloaded("decisions.tsv")
