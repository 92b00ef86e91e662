"""Published studies through the real command line."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from bids_myelin.tables.spelling import name_key

SCORES_ONLY = ("--permutations", 0, "--no-learning-curve")
PROTOCOL_ONCE = ("--protocol", "baranger2021", "--permutations", 0, "--bootstraps", 0)
ONE_SPLIT = (*SCORES_ONLY, "--folds", 2, "--repeats", 1)
EVERYONE = {
    "Age at the time of scan": "age",
    "Biological Sex (0 = M, 1 = F)": "sex",
    "IQ (NART)": "iq",
    "HRSD-25 score": "HRSD25_baseline",
    "MOODS-SR lifetime score": "MOODStotal_baseline_lifetime",
}
AUTHORS_MODEL = "variable + group + variable x group"
AUTHORS_NAMES = {"IQ": "iq", "Age_Visit2": "age", "Sex": "sex"}


@pytest.fixture
def run_study(shared_data, run_group):
    def run(study, *options, **keywords):
        features = (
            () if "--features" in options else ("--features", shared_data / study / "parcels.tsv")
        )
        return run_group(shared_data / study / "bids", *features, *options, **keywords)

    return run


@pytest.fixture
def published(shared_data):
    return lambda name: pd.read_csv(shared_data / "baranger2021/published" / f"{name}.csv")


def test_the_protocol_gives_the_papers_results(run_study, published):
    options = ("--target", "group", "--positive", "UD", "--covariates", "iq", "age", "sex")
    results = run_study("baranger2021", *options, "--protocol", "baranger2021", "--permutations", 0)
    summary = results.summary
    assert (summary["n_people"], summary["p_value"]) == (86, None)
    assert results.table("left_out")["participant_id"].tolist() == ["sub-719313"]
    for score, value in {"accuracy": 0.7018, "sensitivity": 0.6574, "specificity": 0.7387}.items():
        assert summary["scores"][score] == pytest.approx(value, abs=0.005)

    theirs = published("outlier.results")[:20]
    ours = results.table("parcel_qa").sort_values("step")[:20]
    assert list(map(name_key, ours["name"])) == list(map(name_key, theirs["region"]))
    np.testing.assert_allclose(ours["statistic"], theirs["R.i+1"], rtol=1e-6)
    np.testing.assert_allclose(ours["critical_value"], theirs["lambda.i+1"], rtol=1e-6)
    assert set(summary["excluded_parcels"]) == set(theirs["region"][:11])

    theirs = published("glmnet_variable_selection").replace({"Variable": AUTHORS_NAMES})
    ours = results.table("features")
    frequency = dict(zip(map(name_key, ours["name"]), ours["selection_frequency"], strict=True))
    assert len(frequency) == len(theirs) == 352
    np.testing.assert_allclose(
        [100 * frequency[name_key(name)] for name in theirs["Variable"]],
        theirs["Variable selection frequency"],
        atol=2,
    )


def test_the_authors_own_table_is_usable_and_leaks_nothing(run_study, shared_data):
    table = shared_data / "baranger2021/published/ElasticNet_variables.csv"
    results = run_study("baranger2021", "--features", table, "--covariates", "IQ", *ONE_SPLIT)
    summary = results.summary
    assert (summary["n_people"], summary["features"]["n"]) == (86, 349)
    assert summary["features"]["other_columns"] == ["IQ", "Age_Visit2", "Sex", "Group"]
    assert any("not features: Age_Visit2, Sex." in text for text in summary["warnings"])
    assert "R_p9-46v_ROI" in set(results.table("features")["name"])


def test_the_protocol_gives_the_authors_clinical_table(run_study, published):
    options = ("--covariates", "iq", "age", "sex", "--clinical", *EVERYONE.values())
    ours = run_study("baranger2021", *options, *PROTOCOL_ONCE).table("clinical")
    ours = ours[(ours["sample"] == "all") & (ours["terms"] == AUTHORS_MODEL)]
    theirs = published("regression_demo_clin_myelin")
    theirs = theirs.assign(variable=theirs["X"].map(EVERYONE), name=theirs["Y"])
    both = theirs.merge(ours, on=["variable", "name"])
    assert len(both) == 33 * len(EVERYONE)
    np.testing.assert_allclose(both["f"], both["F"], rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(both["p"], both["P"], atol=1e-6)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_protocol_s_group_differences_match_lm(run_study, shared_data):
    options = ("--positive", "UD", "--covariates", "iq", "age", "sex")
    ours = run_study("baranger2021", *options, *PROTOCOL_ONCE).table("group_differences")
    program = """
        files <- commandArgs(TRUE)
        d <- merge(read.delim(files[1]), read.delim(files[2], check.names = FALSE))
        for (name in readLines("stdin"))
          cat(coef(summary(lm(d[[name]] ~ group + iq + age + sex, d)))["groupUD", ], "\\n")
    """
    files = [
        shared_data / "baranger2021" / name for name in ("bids/participants.tsv", "parcels.tsv")
    ]
    names = "\n".join(ours["name"]) + "\n"
    command = ["Rscript", "-e", program, *files]
    printed = subprocess.run(
        command, input=names, capture_output=True, text=True, check=True
    ).stdout
    theirs = np.loadtxt(printed.splitlines())
    assert len(theirs) == 349
    np.testing.assert_allclose(ours[["difference", "se", "t", "p"]], theirs, rtol=1e-5)


def test_age_in_nspn_is_predicted_as_well_as_by_glmnet(run_study):
    results = run_study("nspn", "--target", "age", "--site", "none", "--folds", 10, *SCORES_ONLY)
    assert results.summary["n_people"] == 297
    assert 0.26 < results.summary["scores"]["r2"] < 0.34


def test_a_model_of_the_nspn_discovery_cohort_holds_in_the_validation_one(run_study):
    fitted = run_study("nspn", "--target", "age", "--select", "cohort=discovery", *ONE_SPLIT)
    options = ("--select", "cohort=validation", "--apply-model", fitted.folder / "model.json")
    summary = run_study("nspn", *options, name="validation").summary
    assert (summary["n_training_people"], summary["n_people"]) == (100, 197)
    assert 0.2 < summary["scores"]["r2"] < 0.3
    assert summary["p_value"] < 0.01


def test_autism_in_abide_is_predicted_at_unseen_sites(run_study):
    options = ("--site", "site", "--cv", "leave-site-out", "--subgroups", "fiq")
    results = run_study("abide", *options, *SCORES_ONLY)
    assert (results.summary["n_people"], len(results.table("folds"))) == (1035, 20)
    assert 0.56 < results.summary["scores"]["auc"] < 0.63
    assert results.table("cohort")["fiq"].isna().sum() >= 35
