"""What earlier releases stored still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_myelin.dataset.derivatives.collect import collect_parcels
from tests.report.pages import QUICK, figures_of, run, summary_of, text_of

HERE = Path(__file__).parent
PEOPLE = HERE / "new_people"
RELEASES = ("0.1.0", "0.2.0", "0.3.0", "0.4.0")


def table(path):
    return pd.read_csv(path, sep="\t")


def copy(release, name, tmp_path, **changes):
    folder = shutil.copytree(HERE / release, tmp_path / "out") / "group" / name
    if changes:
        summary = summary_of(folder)
        edits = {key: summary[key] | value for key, value in changes.items()}
        (folder / "summary.json").write_text(json.dumps(summary | edits))
    return folder


def redraw(folder):
    stored = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}
    assert run(PEOPLE, folder.parents[1], "group", "--reports-only", "--name", folder.name) == 0
    assert all(path.read_bytes() == content for path, content in stored.items())
    assert not any("old place" in page.read_text() for page in folder.glob("*.html"))
    return text_of(folder / "report.html")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["main", "score"])
def test_models_give_the_same_predictions(release, name, tmp_path):
    model = HERE / release / "group" / name / "model.json"
    options = ("--features", PEOPLE / "features.tsv", "--permutations", 0, "--bootstraps", 20)
    assert run(PEOPLE, tmp_path, "group", "--apply-model", model, "--no-reports", *options) == 0
    expected = table(HERE / release / "expected" / f"{name}.tsv")
    found = table(tmp_path / "group/main/predictions.tsv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-8)
    lacks = {"main": "are not calibrated", "score": "have no intervals"}[name]
    assert (lacks in " ".join(summary_of(tmp_path / "group/main")["notes"])) == (release < "0.4")


def test_norms_give_the_same_z_scores(tmp_path):
    norms, features = HERE / "0.4.0/group/norms/norms.json", PEOPLE / "features.tsv"
    options = ("--apply-model", norms, "--features", features, "--site", "site", "--no-reports")
    assert run(PEOPLE, tmp_path, "group", *options) == 0
    expected = table(HERE / "0.4.0/expected/norms.tsv")
    pd.testing.assert_frame_equal(table(tmp_path / "group/main/deviations.tsv"), expected)


def test_an_analysis_of_0_4_0_is_run_again_with_its_options(tmp_path):
    folder, people = copy("0.4.0", "main", tmp_path), tmp_path / "people"
    people.mkdir()
    shutil.copy(folder / "cohort.tsv", people / "participants.tsv")
    shutil.copy(folder / "values.tsv", people / "features.tsv")
    before = summary_of(folder)
    assert run(people, tmp_path / "out", "group", "--rerun", "main", "--no-reports") == 0
    after = summary_of(folder)
    assert after["versions"]["bids-myelin"] != before["versions"]["bids-myelin"]
    assert before["settings"].items() <= after["settings"].items()


@pytest.mark.parametrize("release", RELEASES)
def test_parcel_tables_open(release):
    (path,) = (HERE / release).glob("sub-001/anat/*.tsv")
    cohort = collect_parcels(HERE / release)
    assert (cohort.kind.engine, cohort.kind.map) == ("hcp", "smoothedbc")
    np.testing.assert_allclose(cohort.means[0], table(path)["mean"])


def test_a_report_of_0_2_0_keeps_its_intervals(tmp_path):
    text = redraw(copy("0.2.0", "main", tmp_path))
    assert "95% CI 0.61 to 0.94" in text
    assert "withheld" not in text


@pytest.mark.parametrize("release", ["0.3.0", "0.4.0"])
def test_a_later_report_opens_whole(release, tmp_path):
    folder = copy(release, "main", tmp_path)
    low, high = summary_of(folder)["intervals"]["auc"]
    text = redraw(folder)
    assert f"95% CI {low:.2f} to {high:.2f}" in text
    assert "family-wise p" in text


def test_a_report_of_norms_opens_whole(tmp_path):
    folder = copy("0.4.0", "norms", tmp_path)
    patients = summary_of(folder)["norms"]["groups"][1]
    assert f"{patients['share_low'] + patients['share_high']:.1%}" in redraw(folder)
    assert "centiles" in figures_of(folder)


def test_a_report_of_0_1_0_withholds_the_intervals_of_smooth_scores(tmp_path):
    folder = copy("0.1.0", "score", tmp_path)
    text = redraw(folder)
    assert "0.1.0 could make them too narrow" in text
    assert "95% CI" not in text
    for name in ("baselines", "subgroups", "learning_curve"):
        drawn = table(folder / "figures" / f"{name}.tsv")
        assert drawn["score"].notna().all()
        assert drawn.filter(regex="low|high").isna().all(axis=None)


@pytest.mark.parametrize(("cv", "keeps_auc"), [("kfold", True), ("loo", False), ("pairs", False)])
def test_k_fold_intervals_of_auc_were_sound_in_0_1_0(tmp_path, cv, keeps_auc):
    folder = copy("0.2.0", "main", tmp_path, versions={"bids-myelin": "0.1.0"}, settings={"cv": cv})
    text = redraw(folder)
    assert ("0.61 to 0.94" in text) == keeps_auc
    assert table(folder / "figures/baselines.tsv")["low"].notna().any() == keeps_auc
    assert "0.29 to 0.77" not in text  # of the log loss
    assert "are withheld" in text


@pytest.mark.parametrize(
    ("release", "name"),
    [("0.1.0", "score"), ("0.2.0", "main"), ("0.3.0", "main"), ("0.4.0", "main")],
)
def test_an_earlier_analysis_is_replaced_only_on_request(release, name, tmp_path, capsys):
    folder = copy(release, name, tmp_path)
    command = (PEOPLE, tmp_path / "out", "group", "--name", name, "--no-reports", *QUICK)
    command += ("--features", PEOPLE / "features.tsv", "--target", "score", "--permutations", 0)
    assert run(*command) == 73
    assert f"another release of bids-myelin ({release})" in capsys.readouterr().err
    assert run(*command, "--overwrite") == 0
    assert summary_of(folder)["n_people"] == 12
