import shutil

import pytest

from bids_myelin.demo.study import simulate_study
from tests.report.pages import QUICK, TableStudy, run


@pytest.fixture
def study(tmp_path):
    return TableStudy.simulate(tmp_path)


@pytest.fixture(scope="session")
def one_sided(tmp_path_factory):
    """Both levels' outputs for a study whose patients lose myelin on the left only."""
    root = tmp_path_factory.mktemp("one_sided")
    maps = ("smoothed", "smoothedbc")
    study = simulate_study(root, n_per_group=16, side="left", effect_sd=4, maps=maps)
    places = (study.bids_dir, root / "out")
    assert run(*places, "participant", "--derivatives", f"hcp={study.hcp_dir}") == 0
    options = ("--positive", "patient", "--permutations", 19, "--parcel-qa", "none")
    assert run(*places, "group", *QUICK, *options) == 0
    return root / "out"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Open pages offline. The test fails if one logs anything or asks for any other file."""
    viewport = {"width": 1280, "height": 900}
    context, problems = browser.new_context(offline=True, viewport=viewport, has_touch=True), []

    def open_page(path, width=viewport["width"]):
        def note(request):
            if request.url != path.as_uri() and not request.url.startswith(("data:", "blob:")):
                problems.append(request.url)

        page = context.new_page()
        page.set_viewport_size(viewport | {"width": width})
        page.on("request", note)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map((each) => each.id)")
        assert len(ids) == len(set(ids))
        return page

    yield open_page
    context.close()
    assert not problems
