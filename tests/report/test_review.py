"""Reviewing in a browser loses no work, and leads to the right rerun."""

import shlex
import shutil

import pytest

from bids_myelin.dataset.visit import Visit
from bids_myelin.quality.decisions import read_decisions
from tests.report.pages import TableStudy, run, summary_of, text_of
from tests.report.test_browser import download, left_out, names, row


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    """The page of 120 people, who are numbered with three digits."""
    study = TableStudy.simulate(tmp_path_factory.mktemp("review"), n=120)
    for table in (study.people, study.regions):
        table["participant_id"] = [f"sub-{number + 1:03}" for number in range(120)]
    return study.run() / "qa.html"


def find(page, name):
    page.fill("#search", name)
    return row(page, name)


def exclude(page, name, reason):
    find(page, name).get_by_label("Exclude").check()
    row(page, name).locator("input[type=text]").fill(reason)


def load(page, path, text):
    path.write_text(text)
    page.set_input_files("#file", path)
    page.locator("#message", has_text="loaded").wait_for()
    return page.inner_text("#message")


def downloaded(page, folder):
    """Read a download as the program does."""
    visits = [Visit(f"{number + 1:03}") for number in range(121)]
    found = read_decisions(download(page, folder / "got.tsv"), visits, lambda _: False)
    return {visit.subject: reason for visit, reason in found.excluded.items()}


def test_the_page_s_command_keeps_the_settings(study, open_page):
    options = ("--target", "diagnosis", "--confounds", "age", "--no-prediction")
    folder = study.run(*options, "--permutations", 19, name="where")
    before, page = summary_of(folder), open_page(folder / "qa.html")
    exclude(page, "sub-03", "moved  a lot ")
    download(page, folder / "decisions.tsv")
    assert page.inner_text("#message") == "1 ticked, downloaded but not yet rerun"
    command = page.inner_text("#rerun").replace("BIDS_DIR", str(study.root / "bids"))
    _, *words = shlex.split(command.replace("OUTPUT_DIR", str(study.root / "out")))
    assert run(*words) == 0
    assert summary_of(folder)["settings"] == before["settings"] | {"exclude": "decisions.tsv"}
    assert left_out(folder) == {"sub-03": ("user", "moved a lot")}
    assert str(study.root) not in (folder / "qa.html").read_text()

    page.reload()
    assert page.inner_text("#message") == "1 ticked"
    find(page, "sub-03").get_by_label("Exclude").uncheck()
    assert "sub-03\tn/a\tkeep" in download(page, study.root / "back.tsv").read_text()


def test_decisions_outlast_a_reload_and_unticking(gallery, open_page, tmp_path):
    page, twin = open_page(gallery), open_page(gallery)
    exclude(page, "sub-003", "missing")
    exclude(page, "sub-004", "?")
    assert downloaded(page, tmp_path) == {"003": "missing", "004": "?"}
    row(page, "sub-004").get_by_label("Exclude").uncheck()
    page.reload()
    exclude(page, "sub-110", "N/A")
    page.click("#download")
    assert page.inner_text("#message") == "Give a reason for sub-110."
    page.locator(":focus").fill("-")
    assert downloaded(page, tmp_path) == {"003": "missing", "110": "-"}
    twin.locator("#message", has_text="2 ticked").wait_for()
    find(twin, "sub-004").get_by_label("Exclude").check()
    assert downloaded(twin, tmp_path) == {"003": "missing", "004": "?", "110": "-"}
    twin.once("dialog", lambda dialog: dialog.accept())
    twin.click("#discard")
    twin.reload()
    assert downloaded(twin, tmp_path) == {}


def test_another_study_in_the_same_place_inherits_nothing(study, open_page):
    page = open_page(study.run() / "qa.html")
    exclude(page, "sub-03", "motion")
    study.rescan()
    study.run()
    page.reload()
    assert page.inner_text("#message") == "0 ticked"


def test_a_browser_that_stores_nothing_still_works(gallery, open_page, tmp_path):
    page = open_page(gallery)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    exclude(page, "sub-003", "motion")
    leave = "dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert not page.evaluate(leave)
    assert downloaded(page, tmp_path) == {"003": "motion"}
    assert page.evaluate(leave)


def test_a_loaded_file_adds_to_the_decisions(gallery, open_page, tmp_path):
    page = open_page(gallery)
    exclude(page, "sub-001", '=1, "so" it is')
    table = '\ufeffID,Exclude,Reason\r\n14,yes,"blur, ""bad"""\r\n15,no,\r\nsub-121,x,cyst\r\n'
    assert load(page, tmp_path / "mine.csv", table).startswith("Loaded 1, and 1 of others")
    expected = {"001": '=1, "so" it is', "014": 'blur, "bad"', "121": "cyst"}
    assert downloaded(page, tmp_path) == expected
    page.evaluate("localStorage.clear()")
    page.reload()
    load(page, tmp_path / "again.tsv", (tmp_path / "got.tsv").read_text())
    assert downloaded(page, tmp_path) == expected


def test_a_doubtful_file_changes_nothing(gallery, open_page, tmp_path):
    page = open_page(gallery)
    for text, message in {
        "id\n1\n": "needs the columns",
        "id,decision,reason\n1,exclude,a\n2,yes,b\n": "“yes” is not exclude or keep",
        "id,include,reason\n1,yes,fine\n": "its column include",
        "id,visit,reason\n1,2,blur\n": "its column visit",
        "id,reason\n1,blur, and more\n": "more cells",
        "id,reason\n999,blur\n": "names nobody",
        "id,decision,reason\n2,exclude,a\n1,keep,a\n1,drop,b\n": "both keeps and excludes sub-001",
    }.items():
        assert message in load(page, tmp_path / "bad.csv", text)
        page.reload()
        assert page.inner_text("#message") == "0 ticked"


def test_a_search_ignores_leading_zeros(gallery, open_page):
    page = open_page(gallery)
    for text, found in {"sub-14": ["sub-014"], "SUB-0001": ["sub-001"], "120": ["sub-120"]}.items():
        page.fill("#search", text)
        assert names(page) == found


@pytest.fixture(scope="module")
def reviewed(one_sided, tmp_path_factory):
    out = shutil.copytree(one_sided, tmp_path_factory.mktemp("reviewed") / "out")
    (out / "mine.tsv").write_text("participant_id\treason\nsub-002\t<b>moved</b>\n")
    options = ("--name", "quality", "--no-prediction", "--permutations", 19)
    places = (one_sided.parent / "bids", out)
    assert run(*places, "group", *options, "--exclude", out / "mine.tsv") == 0
    return places


def test_a_visit_s_page_says_what_became_of_it_and_leads_back(reviewed, open_page):
    bids, out = reviewed
    said = "Analysis main Not excluded for its quality. Back to the gallery Analysis quality "
    assert f"{said}Excluded by the reviewer: <b>moved</b>." in text_of(out / "sub-002.html")
    assert f"{said}Not excluded" in text_of(out / "sub-003.html")
    assert run(bids, out, "participant", "--reports-only", "--participant-label", "002") == 0
    assert text_of(out / "sub-002.html").count("Excluded by the reviewer") == 1
    address = open_page(out / "sub-002.html").locator("#review a").last.get_attribute("href")
    path, _, visit = address.partition("#")
    page = open_page(out / path)
    page.evaluate("(hash) => { location.hash = hash }", visit)
    page.reload()
    assert page.inner_text(".sought .name") == "sub-002"
    assert 0 < page.locator(".sought").bounding_box()["y"] < 900


def test_a_narrow_page_shows_every_control_and_its_error(reviewed, open_page):
    page = open_page(reviewed[1] / "group/quality/qa.html")
    exclude(page, "sub-020", "")
    for width in (400, 600, 800, 1024):
        page.set_viewport_size({"width": width, "height": 700})
        page.click("#download")
        assert page.inner_text("#message") == "Give a reason for sub-020."
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        for part in (
            "#download",
            "#load",
            "#message",
            ":focus",
            "tbody:has(:focus) [type=checkbox]",
        ):
            assert page.locator(part).evaluate(
                """(part) => {
                  const { left, right, top, bottom } = part.getBoundingClientRect();
                  const seen = (x) => document.elementFromPoint(x, (top + bottom) / 2) === part;
                  return seen(left + 2) && seen(right - 2) && part.scrollWidth <= right - left + 1;
                }"""
            ), (width, part)
