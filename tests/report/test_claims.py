"""Sentences that users publish, checked against what ran."""

import json
import re

import numpy as np
import pytest

from bids_myelin.report.results import Results
from bids_myelin.report.text.answer import answer
from bids_myelin.report.text.methods import methods
from bids_myelin.report.text.rules import checklist
from bids_myelin.results.tables import Predictions
from tests.quality import simulated
from tests.report.pages import QUICK, TableStudy, statuses, summary_of, text_of

UNTESTED = ("--permutations", 0, *QUICK)


def claims(folder):
    results = Results.read(folder).parts[0]
    opening = answer(results)
    return " ".join([opening.headline, *opening.points.values(), *methods(results).paragraphs])


def with_two_visits(study):
    rng = np.random.default_rng(2)
    ids = study.regions.pop("participant_id")
    study.regions = {
        "participant_id": ids * 2,
        "session_id": ["ses-1"] * 40 + ["ses-2"] * 40,
        **{name: np.r_[rng.normal(1.5, 0.05, 40), each] for name, each in study.regions.items()},
    }
    return rng


def test_a_change_is_called_a_change(study):
    rng = with_two_visits(study)
    study.regions["mood"] = rng.normal(10, 3, 80)
    options = ("--target", "mood", "--visits", "change", "--confounds", "age", "--no-reports")
    text = claims(study.run(*options, *UNTESTED))
    assert text.startswith("The model of the change in mood")
    assert "We predicted the change in mood in 40 people" in text
    assert "last eligible visit minus their first. Values of age were those of the first" in text


def test_the_methods_name_the_session_and_allow_for_repeated_visits(study):
    with_two_visits(study)
    study.regions["state"] = ["well"] * 60 + ["ill"] * 20
    options = ("--target", "state", "--no-reports", *UNTESTED)
    assert "Only visits labelled 2 " in claims(study.run(*options, "--session-label", 2))
    text = claims(study.run(*options, "--visits", "all", name="all"))
    assert "40 people (well: 40, ill: 20; some are in different classes" in text
    assert "clustered by people" in text
    text = claims(study.run(*options, "--visits", "change", name="change"))
    assert "Each class was that of the last visit" in text
    assert "For detecting “ill”" in text


@pytest.mark.parametrize(
    ("model", "tuning"),
    [
        ("net-lda", "cross-validation with up to 10 folds"),
        ("blend", "leave-one-person-out cross-validation"),
    ],
)
def test_a_tiny_cohort_claims_neither_certainty_nor_ten_inner_folds(tmp_path, model, tuning):
    study = TableStudy.simulate(tmp_path, n=8)
    study.regions["region0"] += np.resize([0, 0.5], 8)
    text = claims(study.run("--target", "diagnosis", "--model", model, "--no-reports", *UNTESTED))
    assert "balanced accuracy was 100.0% and AUC 1.00." in text
    assert f"tuned by {tuning} nested" in text


@pytest.mark.parametrize("role", ["--site", "--confounds", "--covariates"])
def test_a_column_with_one_value_is_no_adjustment(study, role):
    study.people["scanner"] = study.people["site"]
    options = ("--target", "diagnosis", role, "scanner", "--select", "site=north")
    folder = study.run(*options, "--no-reports", *UNTESTED)
    assert "No confound or site effect was removed" in claims(folder)
    assert "scanner" not in claims(folder)
    assert checklist(Results.read(folder))["Check what is being predicted"].status == "Not done"


@pytest.mark.parametrize(
    ("role", "claim", "fate"),
    [
        ("--confounds", "Effects of {},", "it was not removed."),
        ("--covariates", "predictors also included {}.", "it was not a predictor."),
    ],
)
def test_the_methods_say_where_too_few_people_differ_for_a_column_to_be_used(
    study, role, claim, fate
):
    study.people["lithium"] = ["yes"] * 2 + ["no"] * 38
    study.people["drug"] = ["a", "a", "b"] + ["none"] * 37
    study.people["smoker"] = ["yes"] * 3 + ["no"] * 37
    options = ("--target", "diagnosis", role, "age", "lithium", "drug", "smoker", "--no-reports")
    results = Results.read(study.run(*options, *UNTESTED)).parts[0]
    text = " ".join(methods(results).paragraphs)
    assert claim.format("age and smoker") in text
    assert "Models of age and smoker, of the" in text
    for name in ("lithium", "drug"):
        assert f"differed in {name} in every training set, so {fate}" in text
    predictions = results.needed(Predictions)
    is_smoker = np.isin(predictions.participant_id, study.people["participant_id"][:3])
    n_short = len(set(predictions["fold"][is_smoker]))
    assert f"in smoker in {n_short} of the 4 training sets, so there {fate}" in text

    assert (
        "lithium"
        not in " ".join(checklist(results)["Check what is being predicted"]).partition("Ties")[0]
    )

    summary = summary_of(results.folder) | {"format_version": 1}
    summary["versions"]["bids-myelin"] = "0.1.0"
    del summary["models"]["n_without"]  # as that version first stored it
    (results.folder / "summary.json").write_text(json.dumps(summary))
    assert claim.format("age and smoker").lower() in claims(results.folder).lower()


def test_a_cohort_of_one_class_is_no_validation(study):
    fitted = study.run("--target", "diagnosis", "--no-reports", *UNTESTED)
    study.rescan()
    options = ("--apply-model", fitted / "model.json", "--select", "diagnosis=unwell")
    page = study.run(*options, "--bootstraps", 20, name="patients") / "report.html"
    assert "too few people or classes to give AUC" in text_of(page, "methods")
    assert not statuses(page)


def test_parcels_are_corrected_for_targets_and_not_for_models(study):
    options = ("--no-reports", "--permutations", 19, *QUICK)
    models = ("--target", "noise", "--model", "net", "cpm", "--compare-models")
    text = claims(study.run(*models, *options))
    assert "No single feature, of 11 tested" in text
    assert "Bonferroni" not in text
    text = claims(study.run("--target", "noise", "age", *options, name="targets"))
    assert "Too few shuffles were run to single out any feature" in text
    assert "Bonferroni's correction for 2 targets" in text


def test_a_failed_scan_that_the_investigators_kept_is_declared(study):
    mriqc, reference, decisions = (study.root / name for name in ("mriqc", "ref.json", "keep.csv"))
    simulated.write_study_scans(mriqc, 40)
    for person in ("sub-03", "sub-04"):
        simulated.write_scan(mriqc, f"{person}_T2w", simulated.record("T2w", efc=0.9))
    simulated.write_reference(reference, simulated.records(41) + simulated.records(41, "T2w"))
    decisions.write_text("participant_id,decision,reason\nsub-03,keep,looks sound\n")
    options = ("--derivatives", f"mriqc={mriqc}", "--mriqc-reference", reference)
    options += ("--exclude", decisions, "--target", "diagnosis", "--no-reports")
    text = claims(study.run(*options, *UNTESTED))
    assert "were excluded (1 visit). The investigators kept 1 visit that failed" in text


def test_the_quality_page_is_the_same_whoever_has_the_diagnosis(study):
    study.regions["region5"] += np.resize([-0.4, 0.4], 40)
    options = ("--target", "diagnosis", *UNTESTED)
    folder = study.run(*options)
    page = (folder / "qa.html").read_bytes()
    assert "Excluded features" not in text_of(folder / "report.html")
    study.people["diagnosis"] = np.sort(study.people["diagnosis"])
    assert (study.run(*options, "--overwrite") / "qa.html").read_bytes() == page
    assert "region5 outlying" in text_of(folder / "report.html", "variables")


def test_a_rerun_drops_its_old_pages_and_keeps_the_user_s_copies(study):
    options = ("--target", "diagnosis", "age", "--no-reports", *UNTESTED)
    folder = study.run(*options)
    ours = ("report.html", "figures/roc.svg", "age/report.html", "age/figures/null.tsv")
    theirs = ("submitted/report.html", "submitted/figures/roc.svg")
    for name in (*ours, *theirs):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("earlier")
    study.run(*options)
    assert tuple(name for name in (*ours, *theirs) if (folder / name).exists()) == theirs


def test_a_model_on_its_own_training_data_is_no_validation(study):
    fitted = study.run("--target", "age", "--no-reports", *UNTESTED)
    options = ("--apply-model", fitted / "model.json", "--permutations", 19, "--no-reports")
    folder = study.run(*options, "--bootstraps", 20, name="again")
    assert claims(folder).startswith("These are the people that the model was fitted to")
    assert "better than chance" not in claims(folder)
    assert Results.read(folder).applied.scores == {}


def test_a_score_says_what_it_lies_beyond_and_signs_are_named(study):
    options = ("--confounds", "noise", "--site", "site", "--no-reports", "--permutations", 19)
    text = claims(study.run("--target", "age", *options, *QUICK))
    assert text.startswith("The features predict age better than chance, beyond noise and site (")
    assert "of the variance which is left after noise and site" in text
    assert "R², relative to predicting from noise and site alone" in text
    text = claims(study.run("--target", "diagnosis", *options, *QUICK, name="classes"))
    assert "Signed effects are unwell minus healthy" in text


def test_families_that_were_found_are_on_the_first_screen(study):
    study.people["family_id"] = np.arange(40) // 2 + 1
    folder = study.run("--target", "diagnosis", *UNTESTED)
    assert re.search("Found in the data.*family_id", text_of(folder / "report.html", "answer"))


def test_a_number_is_not_scored_beyond_a_site_that_training_did_not_see(study):
    study.people["site"] = np.resize(["north", "south", "east", "west"], 40)
    options = ("--site", "site", "--cv", "leave-site-out", "--permutations", 0, "--no-reports")
    options += ("--bootstraps", 20, "--no-learning-curve")
    limit = "did not see is not adjusted, so the score includes differences between sites"
    text = claims(study.run("--target", "age", "--confounds", "noise", *options))
    assert "variance which is left after noise. " in text
    assert "beyond noise," in text
    assert limit in text
    text = claims(study.run("--target", "age", *options, name="alone"))
    assert limit in text
    assert not re.search(r"\d, beyond|left after|No confound or site effect was removed", text)
    text = claims(study.run("--target", "age", "--unseen-site", "center", *options, name="centred"))
    assert "beyond site," in text
    assert limit not in text
    study.people["diagnosis"] = np.repeat(["healthy", "unwell"], 20)
    text = claims(study.run("--target", "diagnosis", *options, name="classes"))
    assert "beyond site," in text
    assert limit not in text


def test_only_effects_learnt_from_everyone_here_are_said_to_earn_no_credit(study):
    sentence, options = "take no credit", ("--site", "site", "--no-reports", *UNTESTED)
    fitted = study.run("--target", "diagnosis", *options)
    assert sentence in claims(fitted)
    reference = ("--target", "diagnosis", "--site-reference", "healthy")
    assert sentence not in claims(study.run(*reference, *options, name="reference"))
    number = study.run("--target", "age", "--confounds", "noise", *options, name="number")
    study.rescan()
    apply = ("--site", "site", "--no-reports", "--permutations", 0, "--apply-model")
    text = claims(study.run(*apply, fitted / "model.json", name="applied"))
    assert "beyond site" in text
    assert sentence not in text
    text = claims(study.run(*apply, number / "model.json", name="applied_number"))
    assert "R², relative to a fit of this cohort's own sites and confounds." in text
