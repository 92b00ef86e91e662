"""Naming, choosing and finding parcels, in headless Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from bids_myelin.report.page_parts import explorer
from bids_myelin.report.regions import readings, regions_of
from bids_myelin.report.sections import filling
from bids_myelin.report.words import number
from bids_myelin.surface.anatomy import lobes
from bids_myelin.surface.atlas import Atlas, glasser
from bids_myelin.surface.mesh import N_VERTICES
from bids_myelin.tables.spelling import level_key
from tests.report.pages import TableStudy, place_of

PGI, PGI_WORDS = "L_PGi_ROI", "Left inferior parietal, area PGi"
ALONE = ("--no-prediction", "--permutations", 19)


def table(path, index="name"):
    return pd.read_csv(path, sep="\t", index_col=index)


def spot(picture, name):
    """Scroll to a picture, and give the point of the window at which it shows a parcel."""
    picture.evaluate("(picture) => picture.scrollIntoView({block: 'center'})")
    box, (x, y) = picture.locator(".marks").bounding_box(), place_of(name)
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def said(element):
    labels, values = (element.locator(tag).all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(labels, values, strict=True))


def card(page, title):
    page.locator("#card h3", has_text=title).wait_for()
    return page.locator("#card")


def points(card):
    titles = card.locator("circle title").all_text_contents()
    return {visit: float(value) for visit, value in (each.split(": ") for each in titles)}


def marked(picture):
    """Give the left, top, right and bottom of the chosen outline, as shares of the cortex."""
    return picture.locator(".marks").evaluate(
        """(marks) => {
          const box = marks.querySelector(".chosen").getBBox(), all = marks.viewBox.baseVal;
          const [right, bottom] = [box.x + box.width, box.y + box.height];
          return [box.x / all.width, box.y / all.height, right / all.width, bottom / all.height];
        }"""
    )


def test_parcels_have_words():
    words = {name: region.words for name, region in regions_of(glasser()).items()}
    assert words["R_PGi_ROI"] == "right inferior parietal, area PGi"
    assert words["L_V1_ROI"] == "left primary visual cortex"
    assert words["L_MST_ROI"].startswith("left MT+ complex")
    assert len(set(words.values())) == 360
    assert regions_of(lobes())["Occipital"].words.startswith("both sides, mostly ")
    labels = np.where(glasser().labels == glasser().names.index(PGI), 0, -1)
    labels[N_VERTICES:] = -1
    own = Atlas("Own", ("patch",), labels)
    assert regions_of(own)["patch"].words == "left parietal, mostly inferior parietal"
    assert readings(own, ["patch"], {"d": [0.12345], "p": [np.nan]}) == {"d": ["0.123"]}


def test_the_mouse_names_a_parcel_and_a_click_finds_its_row_and_people(one_sided, open_page):
    folder = one_sided / "group/main"
    page = open_page(folder / "report.html")
    picture = page.locator("#figure-cortex_effect .on-cortex")
    page.mouse.move(*spot(picture, "R_FFC_ROI"))
    assert picture.locator(".tip b").inner_text().startswith("Right ventral stream visual, fusi")
    page.mouse.move(*spot(picture, PGI))
    assert picture.locator(".tip b").inner_text() == PGI_WORDS
    row = table(folder / "group_differences.tsv").loc[PGI]
    assert said(picture) == {
        "Cohen's d, patient minus control": number(row.d),
        "95% interval": f"{row.low:.2f} to {row.high:.2f}",
        "Family-wise p": number(row.p_fwer),
        "FDR p": number(row.p_fdr),
    }
    page.mouse.click(*spot(picture, PGI))
    shown = card(page, PGI_WORDS)
    values = table(folder / "values.tsv", "participant_id")[PGI]
    assert points(shown) == pytest.approx(values.to_dict(), abs=1e-3)
    means = shown.locator(".mean title").all_text_contents()
    assert means[1] == f"patient: mean {row.mean_patient:.4g}"
    assert page.locator("#differences tr.chosen").is_visible()
    shown.get_by_role("button", name="Each variable").click()
    box = page.locator("#variables tr.chosen").bounding_box()
    assert 42 < box["y"] < 900
    assert page.evaluate("document.activeElement.textContent") == PGI
    page.keyboard.press("Escape")
    assert page.locator("#card, tr.chosen").count() == 0


def test_the_marks_lie_on_the_drawn_parcel(one_sided, open_page):
    """The planted parcels are deep blue, so this ties the lookup to what a reader sees."""
    page = open_page(one_sided / "group/main/report.html")
    picture = page.locator("#figure-cortex_effect .on-cortex")
    colour_at = """(picture, [x, y]) => {
      const image = picture.querySelector("img"), box = image.getBoundingClientRect();
      const context = new OffscreenCanvas(box.width, box.height).getContext("2d");
      context.drawImage(image, 0, 0, box.width, box.height);
      return [...context.getImageData(x - box.left, y - box.top, 1, 1).data];
    }"""
    for name in ("L_PGi_ROI", "L_7m_ROI", "L_TE1p_ROI", "R_PGi_ROI"):
        red, _, blue, _ = picture.evaluate(colour_at, spot(picture, name))
        assert (blue - red > 70) == name.startswith("L")


def test_the_keyboard_walks_the_cortex(one_sided, open_page):
    page = open_page(one_sided / "sub-002.html")
    picture = page.locator("#map .on-cortex[tabindex]").first
    picture.focus()
    walked = []
    for _ in range(30):
        page.keyboard.press("ArrowRight")
        walked.append(picture.locator(".tip small").inner_text())
    assert len(set(walked)) > 20
    assert (walked[0][0], walked[-1][0]) == ("L", "R")
    [path] = one_sided.glob("sub-002/anat/*Glasser_desc-smoothed_myelinw.tsv")
    assert said(picture) == {"Parcel mean (T1w/T2w)": number(table(path)["mean"][walked[-1]])}
    page.keyboard.press("Enter")
    assert walked[-1] in card(page, "Right").inner_text()
    assert page.locator("#map tr.chosen button").inner_text() == walked[-1]


def test_a_finger_chooses_on_a_phone(one_sided, open_page):
    page = open_page(one_sided / "group/main/report.html", width=400)
    page.touchscreen.tap(*spot(page.locator("#figure-cortex_t .on-cortex"), PGI))
    shown = card(page, PGI_WORDS)
    t = table(one_sided / "group/main/features.tsv").t[PGI]
    assert said(shown)["t, patient minus control"] == number(t)
    assert shown.bounding_box()["width"] == 400
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_tables_are_searched_and_filtered_and_a_row_marks_its_parcel(one_sided, open_page):
    page = open_page(one_sided / "group/main/report.html")
    stored = table(one_sided / "group/main/group_differences.tsv")
    listing = page.locator("#differences .listing")
    listing.locator("summary").click()

    def listed():
        return set(listing.locator("tr:not([hidden]) .region").all_text_contents())

    listing.get_by_label("lobe").select_option("Parietal")
    listing.get_by_label("network").select_option("Default")
    assert listed() == set(
        stored.index[(stored.lobe == "Parietal") & (stored.network == "Default")]
    )
    listing.get_by_label("Search").fill("pgi LEFT inferior")
    assert listed() == {PGI}
    assert listing.get_by_role("status").inner_text() == "1 of 360 rows"
    listing.get_by_role("button", name=PGI).click()
    assert said(card(page, PGI_WORDS))["Family-wise p"] == number(stored.p_fwer[PGI])
    left, top, right, bottom = marked(picture := page.locator("#figure-cortex_t"))
    x, y = place_of(PGI)
    assert left < x < right < 0.5
    assert top < y < bottom

    page.mouse.click(*spot(picture, "R_V1_ROI"))
    card(page, "Right primary visual").get_by_role("button", name="Each parcel").click()
    assert len(listed()) == 360

    page.locator("#networks .listing summary").click()
    page.locator("#networks").get_by_role("button", name="Limbic").click()
    assert f"{(stored.network == 'Limbic').sum()} parcels" in card(page, "Limbic").inner_text()


def test_the_gallery_names_a_parcel_with_the_visits_value(one_sided, open_page):
    page = open_page(one_sided / "group/main/qa.html")
    worst = table(one_sided / "group/main/qa/parcels.tsv", None).query("z.abs() < 5.9").iloc[0]
    thumbnail = page.locator("#visits tbody", has_text=worst.participant_id).locator(".on-cortex")
    thumbnail.first.click()
    picture = page.locator("dialog .on-cortex").last
    page.mouse.click(*spot(picture, worst["name"]))
    shown = page.locator("dialog #card", has_text=worst["name"])
    shown.wait_for()
    assert float(said(shown)["Difference from the reference (SD)"]) == pytest.approx(
        worst.z, abs=0.08
    )
    assert len(points(shown)) == 32
    assert not re.search("patient|control", shown.text_content())
    assert said(shown)["Visit"] == worst.participant_id
    page.evaluate("document.querySelector('dialog').close()")
    page.locator("#card").wait_for(state="detached")


def test_features_without_an_atlas_show_a_sample_of_their_people(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_SCANS", 25)
    study = TableStudy.simulate(tmp_path, names=[f"volume {n}" for n in range(24)])
    page = open_page(study.run("--target", "age", *ALONE) / "report.html")
    listing = page.locator("#associations .listing")
    listing.locator("summary").click()
    assert listing.locator("select").count() == page.locator(".on-cortex").count() == 0
    listing.get_by_role("button", name="volume 2", exact=True).click()
    shown = card(page, "volume 2")
    assert "A random 25 of the 40 scans." in shown.inner_text()
    rows = [study.people["participant_id"].index(visit) for visit in points(shown)]
    np.testing.assert_allclose(
        [*points(shown).values()], study.regions["volume 2"][rows], atol=1e-3
    )
    across = shown.locator("circle").evaluate_all("(all) => all.map((dot) => dot.cx.baseVal.value)")
    assert np.corrcoef(across, study.people["age"][rows])[0, 1] > 0.9999


def people_in(folder):
    source = (folder / "report.html").read_text()
    return json.loads(re.search(r'id="explorer">(.*?)</script>', source)[1])["people"]


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (("1.0", "2.50"), (*ALONE, "--categorical", "diagnosis")),
        (("TRUE", "false"), ALONE),
        (("=a  b", "-c"), ALONE),
        (("control", "case"), ("--protocol", "baranger2021", "--permutations", 1)),
    ],
)
def test_people_keep_their_classes_however_these_are_spelt(tmp_path, monkeypatch, classes, options):
    monkeypatch.setattr(filling, "draw", lambda *_: None)  # for speed
    study = TableStudy.simulate(tmp_path, n=12)
    study.people["diagnosis"] = np.array(classes * 6)
    people = people_in(study.run("--target", "diagnosis", "--positive", classes[0], *options))
    first, second = people["x"][:2]
    assert people["x"] == [first, second] * 6
    assert level_key(people["levels"][first]) == level_key(classes[0])
