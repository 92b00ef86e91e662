"""Norms on maps from the participant level: their pages, their vertices and their kind."""

import pandas as pd
import pytest

from bids_myelin.cli.main import main
from bids_myelin.demo.study import simulate_study

NORMS = ("--norms", "group=control", "--confounds", "age", "--permutations", 39, "--nprocs", 1)


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    root = tmp_path_factory.mktemp("norms")
    study = simulate_study(root, n_per_group=22, effect_sd=4, maps=("smoothed", "smoothedbc"))
    places = (study.bids_dir, root / "out")
    assert run(*places, "participant", "--no-reports", "--derivatives", f"hcp={study.hcp_dir}") == 0
    assert run(*places, "group", *NORMS) == 0
    return places


def test_the_page_answers_and_shows_whomever_the_reader_chooses(places, open_page):
    folder = places[1] / "group/main"
    page = open_page(folder / "report.html")
    assert "Extreme values" in page.inner_text(".headline")
    assert "could not be drawn" not in page.inner_text("main")
    assert page.locator("#norms figure").count() == 5
    assert "sinh-arcsinh" in page.inner_text(".methods")
    z = pd.read_csv(folder / "deviations.tsv", sep="\t", index_col=0).select_dtypes(float)
    page.wait_for_selector("#own-farthest li")
    for place in (0, 30):
        page.select_option("#own-person", index=place)
        own = z.loc[page.input_value("#own-person").split()[0].split("_")[0]]
        first = page.locator("#own-farthest li").first.inner_text()
        assert float(first.split()[0]) == pytest.approx(own[own.abs().idxmax()], abs=0.006)
    assert (folder / "report.html").stat().st_size < 8e6


def test_another_kind_of_map_is_refused(places, capsys):
    norms = places[1] / "group/main/norms.json"
    assert run(*places, "group", "--apply-model", norms, "--map", "smoothed", "--name", "b") == 65
    assert "Map is 'smoothed' against 'smoothedbc'" in capsys.readouterr().err
