"""A report that is mailed alone, or printed."""

import io
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from bids_myelin.report.drawing.figures import Plot, draw, new_axes
from bids_myelin.report.page_parts import attachments
from bids_myelin.report.words import advice_folded
from tests.report.pages import sheets_of, squeezed, text_of


@pytest.fixture
def mailed(one_sided, tmp_path, open_page):
    return open_page(tmp_path / shutil.copy(one_sided / "group/main/report.html", tmp_path))


def saved(page, control):
    with page.expect_download() as event:
        control.click()
    return event.value.suggested_filename, event.value.path().read_bytes()


def test_every_download_comes_from_the_page_itself(mailed, one_sided):
    folder = one_sided / "group/main"
    assert (folder / "report.html").stat().st_size < 6e6
    mailed.locator("a[download]:not([href^='blob:'])").first.wait_for(state="detached")
    links = mailed.locator("a[href]:not([href^='blob:'], [href^='#'], [href^='https://doi.org'])")
    assert {link.get_attribute("href") for link in links.all()} == {"qa.html"}
    files = mailed.locator("#figure-cortex_effect .files")
    for label, ending in {"SVG": "svg", "PDF": "pdf", "data": "tsv"}.items():
        name, content = saved(mailed, files.get_by_text(label))
        assert name == f"cortex_effect.{ending}"
        assert content == (folder / "figures" / name).read_bytes()
    name, content = saved(mailed, files.get_by_text("PNG"))
    picture = np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).astype(int)
    assert (name, picture.shape[1]) == ("cortex_effect.png", pytest.approx(7.2 * 600, abs=3))
    assert (picture[:, :1080, 2] - picture[:, :1080, 0] > 85).sum() > 4000
    assert (
        saved(mailed, mailed.get_by_text("table1.tsv"))[1] == (folder / "table1.tsv").read_bytes()
    )
    assert "Left, from below" in sheets_of(folder / "figures/cortex_effect.pdf")[0]


def test_a_figure_names_parcels_in_words_and_embeds_truetype(one_sided):
    path = one_sided / "group/main/figures/patterns.pdf"
    assert re.search(r"left inferior parietal, area PGi \(L_PGi_ROI\)", sheets_of(path)[0])
    assert b"/FontFile2" in path.read_bytes()
    assert b"/Type3" not in path.read_bytes()


def test_a_pdf_keeps_rare_letters_and_all_of_a_long_label(tmp_path):
    label = "Übergang Δ кора " * 6 + "end"

    def plotter(_):
        axes = new_axes()
        axes.set_xlabel(label)
        return Plot("own", "", "", axes, {"x": [1]})

    draw(SimpleNamespace(folder=tmp_path), plotter)
    assert squeezed(label) in squeezed(sheets_of(tmp_path / "figures/own.pdf")[0])


def test_a_page_takes_the_smallest_files_until_it_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_PAGE_BYTES", 20_000)
    rng, sizes = np.random.default_rng(0), {"a": 9000, "b": 2000, "c": 7000, "d": 50_000}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(rng.bytes(size))
    links = "".join(f'<a href="{name}" download>' for name in sizes)
    page = attachments.with_attachments(links + attachments._PLACE, tmp_path)
    assert re.findall(r'"(\w)": "', page) == ["b", "c"]
    assert len(page) < 20_000


def test_the_first_screen_says_what_was_measured_and_names_no_option(mailed, one_sided):
    answer = mailed.inner_text("#answer")
    assert "T1w/T2w map from the HCP pipelines, averaged in 360 parcels" in answer
    assert re.search(r"The strongest is left [a-z ]+, ", answer)
    assert "sensitivity" not in answer
    assert mailed.locator("#answer").bounding_box()["height"] < 750
    mailed.get_by_text("In people held out").click()
    assert "sensitivity" in mailed.inner_text("#answer")
    targets = [link.get_attribute("href") for link in mailed.locator("#contents a").all()]
    assert targets == [f"#{each.get_attribute('id')}" for each in mailed.locator("section").all()]
    for page in ("group/main/report.html", "sub-002.html"):
        assert not re.search(r"(?<!\w)--[a-z]", text_of(one_sided / page))


def test_a_print_omits_and_cuts_nothing(mailed, tmp_path):
    listing = mailed.locator("#differences .listing")
    listing.locator("summary").click()
    listing.get_by_label("Search").fill("PGi")
    mailed.locator(".files, .hint").evaluate_all("(all) => all.forEach((each) => each.remove())")
    blocks = "main :is(h2, h3, p, dd, li, pre, summary, figcaption, .rules td)"
    texts = mailed.locator(blocks).all_text_contents()
    numbers = mailed.locator("td[data-key]:last-child").all_text_contents()
    headings = mailed.locator("main :is(h2, h3, .listing > summary)").all_text_contents()
    contents = squeezed(mailed.text_content("#contents"))
    mailed.pdf(path=tmp_path / "print.pdf", prefer_css_page_size=True)
    assert listing.count() == 1
    assert mailed.locator("#appendix, #rules details[open]").count() == 0

    sheets = sheets_of(tmp_path / "print.pdf")
    whole = squeezed("".join(sheets))
    assert [text for text in texts if squeezed(text) not in whole] == []
    assert set(numbers) <= set(" ".join(sheets).split())
    for sheet in sheets:
        assert not squeezed(sheet).removesuffix(contents).endswith(tuple(map(squeezed, headings)))
    with_rows = [sheet for sheet in sheets if len(re.findall(r"^[LR]_\S+_ROI", sheet, re.M)) > 5]
    assert sum(len(re.findall(r"^[LR]_\S+_ROI", sheet, re.M)) for sheet in with_rows) >= 700
    assert all("Family-wisep" in squeezed(sheet) for sheet in with_rows)


def test_a_table_of_any_width_is_printed_whole(mailed, tmp_path):
    mailed.evaluate(
        """() => {
          const row = document.querySelector("#sample tbody tr");
          for (let n = 0; n < 20; n++) row.insertCell().append(`number${n}`);
        }"""
    )
    mailed.pdf(path=tmp_path / "print.pdf", prefer_css_page_size=True, page_ranges="1-3")
    assert "number19" in " ".join(sheets_of(tmp_path / "print.pdf"))


def test_advice_on_options_is_folded_under_a_warning():
    folded = advice_folded("Site 1.5 differs. It is small. Use --site none. None was left out.")
    assert (folded.lead, folded.rest) == (
        "Site 1.5 differs. It is small. None was left out.",
        "Use --site none.",
    )
    assert not advice_folded("Sites a--b differ. They are small.").rest
