"""The pages in headless Chromium, offline."""

import numpy as np

from bids_myelin.surface.atlas import glasser
from bids_myelin.tables.table import read_table
from tests.quality.simulated import (
    at_iqrs,
    record,
    records,
    write_reference,
    write_scan,
    write_study_scans,
)
from tests.report.pages import QUICK, TableStudy, labels_of, squeezed, summary_of

MARKUP = "</script><b id=x>$a_{$ & 'é病"


def row(page, name):
    return page.locator("#visits tbody", has_text=name)


def names(page):
    return page.locator("#visits td.name").all_inner_texts()


def download(page, path):
    with page.expect_download() as event:
        page.click("#download")
    event.value.save_as(path)
    return path


def left_out(folder):
    table = read_table(folder / "left_out.tsv")
    ids, steps, reasons = map(table.text, ("participant_id", "step", "reason"))
    return dict(zip(ids, zip(steps, reasons, strict=True), strict=True))


def test_tables_sort_as_numbers(one_sided, open_page):
    page = open_page(one_sided / "group/main/report.html")
    listing = page.locator("details", has=page.locator("summary", has_text="Each variable"))
    listing.locator("summary").click()
    column = listing.locator("th").all_inner_texts().index("t") + 1
    for direction in (1, -1):
        listing.locator(f"th:nth-child({column}) button").click()
        values = list(map(float, listing.locator(f"td:nth-child({column})").all_inner_texts()))
        assert len(values) == 360
        assert values == sorted(values)[::direction]


def test_the_gallery_starts_worst_first_sorts_and_leads_to_each_visit(one_sided, open_page):
    page = open_page(one_sided / "group/main/qa.html")
    visits = read_table(one_sided / "group/main/qa/visits.tsv")
    ids = np.array(visits.text("participant_id"))
    assert names(page) == list(ids)
    page.click("th[data-field=similarity] button")
    assert names(page) == list(ids[visits.numbers("similarity").argsort()])
    page.click("th[data-field=name] button")
    page.click("th[data-field=name] button")
    assert names(page) == sorted(ids, reverse=True)
    link = row(page, "sub-002").locator("a").get_attribute("href")
    visit = open_page((one_sided / "group/main" / link).resolve())
    assert visit.inner_text("h1") == "sub-002"
    visit.click("#difference th:nth-child(4) button")
    values = list(map(float, visit.locator("#difference td:nth-child(4)").all_inner_texts()))
    assert values == sorted(values)


def test_a_large_gallery_pages_and_draws_a_fault_on_its_own_side(tmp_path, open_page):
    study = TableStudy.simulate(tmp_path, n=1000, names=glasser().names)
    for name in ("R_46_ROI", "R_PGi_ROI", "R_TE1p_ROI"):
        study.regions[name][776] -= 0.5
    page = open_page(study.run() / "qa.html")
    assert names(page)[0] == "sub-777"
    assert len(names(page)) == 50
    row(page, "sub-777").locator("canvas").first.click()
    blue_per_view = page.evaluate(
        """() => {
          const canvas = document.querySelectorAll("dialog canvas")[1], counts = [0, 0, 0, 0];
          const sideViews = [0, 0, canvas.width, 0.6 * canvas.height];
          const { data } = canvas.getContext("2d").getImageData(...sideViews);
          for (let at = 0; at < data.length; at += 4)
            counts[Math.floor(((at / 4) % canvas.width) * 4 / canvas.width)] +=
              data[at + 2] > 4 * data[at];
          return counts;
        }"""
    )
    assert blue_per_view[:3] == [0, 0, 0]
    assert blue_per_view[3] > 300
    page.keyboard.press("Escape")
    row(page, "sub-777").get_by_label("Exclude").check()
    page.click("#next")
    assert page.inner_text("#range") == "51 to 100 of 1000"
    page.select_option("#filter", "excluded")
    assert names(page) == ["sub-777"]
    assert "R_46_ROI" in row(page, "sub-777").locator("input[type=text]").input_value()
    page.select_option("#filter", "all")
    page.fill("#search", "sub-100")
    assert sorted(names(page)) == ["sub-100", "sub-1000"]


def test_downloaded_decisions_feed_back_into_a_run(study, open_page, tmp_path):
    write_study_scans(tmp_path / "mriqc", n=40)
    for name in ("sub-05_T1w", "sub-06_T1w"):
        write_scan(tmp_path / "mriqc", name, record(md5=name, **at_iqrs("efc", 9)))
    reference = write_reference(tmp_path / "ref.json", records(30) + records(30, "T2w"))
    options = ("--derivatives", f"mriqc={tmp_path / 'mriqc'}", "--mriqc-reference", reference)
    page = open_page(study.run(*options) / "qa.html")
    untouched = download(page, tmp_path / "none.tsv")
    assert set(left_out(study.run(*options, "--exclude", untouched, "--no-reports", name="a"))) == {
        *("sub-05", "sub-06")
    }

    reasons = {"sub-03": '=1+1, "ringing"; <b>é</b>', "sub-20": "motion"}
    for name, reason in reasons.items():
        row(page, name).get_by_label("Exclude").check()
        row(page, name).locator("input[type=text]").fill(reason)
    row(page, "sub-05").get_by_label("Exclude").uncheck()
    page.click("#download")
    assert page.inner_text("#message") == "Give a reason for sub-05."
    page.keyboard.type("looks sound")
    decisions = download(page, tmp_path / "decisions.tsv")
    assert "\t\"'=1+1" in decisions.read_text()

    folder = study.run(*options, "--exclude", decisions, "--overwrite")
    gone = left_out(folder)
    assert gone.pop("sub-06")[0] == "scan_qa"
    assert gone.keys() == reasons.keys()
    assert all(step == "user" and reasons[name] in why for name, (step, why) in gone.items())
    again = download(open_page(folder / "qa.html"), tmp_path / "again.tsv")
    assert again.read_bytes() == decisions.read_bytes()
    assert "sub-03" in open_page(folder / "report.html").inner_text("#cohort")


def test_decisions_name_the_session(study, open_page, tmp_path):
    study.regions["participant_id"] = [f"sub-{row // 2 + 1:02}" for row in range(40)]
    study.regions["session_id"] = ["ses-1", "ses-2"] * 20
    page = open_page(study.run() / "qa.html")
    row(page, "sub-04_ses-2").get_by_label("Exclude").check()
    page.keyboard.type("blurred")
    folder = study.run("--exclude", download(page, tmp_path / "d.tsv"), "--no-reports")
    visits = read_table(folder / "qa/visits.tsv")
    excluded = visits.take([cell == "true" for cell in visits.text("excluded")])
    assert (excluded.participants(), excluded.sessions()) == (["04"], ["2"])


def test_markup_in_names_stays_text(tmp_path, open_page):
    regions = [f"{MARKUP}{number}" for number in range(12)]
    study = TableStudy.simulate(tmp_path, names=regions)
    study.regions[regions[5]][::3] += 0.9
    target, level, site = (f"{letter}{MARKUP}" for letter in "t_s")
    study.people[target] = np.where(study.people.pop("diagnosis") == "unwell", level, "$b$")
    study.people["site"] = np.where(study.people["site"] == "north", site, "south")
    options = ("--target", target, "--positive", level, "--site", "site", "--permutations", 19)
    folder = study.run(*QUICK, *options)
    assert summary_of(folder)["excluded_parcels"] == [regions[5]]
    report, qa = open_page(folder / "report.html"), open_page(folder / "qa.html")
    assert report.inner_text("h1").startswith(f"Prediction of {target}")
    assert level in report.inner_text("#answer")
    assert site in qa.inner_text("#sites")
    assert MARKUP in qa.inner_text("#visits")
    for page in (report, qa):
        assert page.locator("#x, #warnings li:has-text('drawn')").count() == 0
    lines = labels_of(folder / "figures/confusion.svg")
    assert "$b$" in lines
    assert squeezed(level) in squeezed("".join(lines))
    assert regions[0] in labels_of(folder / "figures/patterns.svg")
    assert regions[5] in labels_of(folder / "figures/qa_variation.svg")


def test_an_overview_leads_to_each_result(study, open_page):
    folder = study.run(*QUICK, "--target", "age", "noise", "--permutations", 39)
    page = open_page(folder / "report.html")
    assert page.inner_text(".headline") == "1 of 2 results beat chance, after correction."
    age = open_page(folder / page.locator("#answer a").first.get_attribute("href"))
    assert "predict age better than chance" in age.inner_text(".headline")
    assert "corrected p = 0.05" in age.inner_text(".headline")
    assert "Holm" in age.inner_text("#methods")
    assert open_page(folder / "noise/report.html").inner_text(".headline").startswith("No evidence")
