"""Training on some people, from the command line to the report."""

import numpy as np
import pytest

from bids_myelin.cli.main import main
from tests.report.pages import figures_of, text_of

AGE = ("--target", "age", "--train-on", "group=control")


@pytest.fixture
def study(make_study):
    study = make_study(n=80)
    study.parcels["r-2"] += 0.004 * 8 * (study.people.group == "case")  # eight years older
    return study


def reported(study):
    assert main([each for each in study.command("--reports-only") if each != "--no-reports"]) == 0
    return study.results().folder / "report.html"


def test_a_planted_gap_is_found_and_reported(study):
    results = study.run(*AGE, "--permutations", 39, "--repeats", 2, "--confounds", "sex")
    everyone = results.table("everyone").set_index("participant_id")
    people = results.table("people").set_index("participant_id")
    assert everyone.in_training.tolist() == (study.people.group == "control").tolist()
    np.testing.assert_allclose(everyone.predicted[people.index], people.predicted, rtol=1e-6)
    np.testing.assert_allclose(everyone.gap, everyone.predicted - everyone.observed, atol=1e-5)
    # The planted gap puts too many cases outside their intervals for those to be given.
    assert ((everyone.low < everyone.predicted) == everyone.in_training).all()
    assert results.summary["others"] == {"n_people": 40, "n_withheld": 0}
    [test] = results.table("gap_differences").itertuples()
    assert (test.group, test.reference, test.p) == ("case", "control", 0.025)
    assert test.difference_low < 8 * results.summary["scores"]["r2"] < test.difference_high
    page = reported(study)
    assert "higher for case than for control" in text_of(page, "answer")
    assert "Left out" not in text_of(page, "answer")
    assert "de Lange and Cole 2020" in text_of(page, "methods")
    assert "corrected for age itself" in text_of(page, "rules")
    assert {"gaps", "by_group"} <= figures_of(page.parent)


def test_shards_and_cores_give_the_same_files(study):
    options = (*AGE, "--permutations", 5)
    whole = study.run(*options).contents()
    for shard in ("1/2", "2/2"):
        study.run(*options, "--shard", shard, "--overwrite")
    assert study.run(*options, "--overwrite").contents() == whole
    assert "Fitting" not in study.log
    assert study.run(*options, "--overwrite", "--nprocs", 2).contents() == whole


def test_a_change_in_the_others_alone_is_other_data(study):
    study.run(*AGE)
    study.parcels.loc[1, "r-3"] += 0.01
    assert "other data" in study.refusal(*AGE, code=73)


def test_a_class_that_training_lacks_is_predicted_too(study):
    study.people.loc[60:, "group"] = "bipolar"
    study.people.loc[79, "group"] = None
    results = study.run("--train-on", "group=control,case")
    assert results.summary["levels"] == ["control", "case"]
    everyone, groups = results.table("everyone"), results.table("groups")
    assert everyone.probability.between(0, 1).all()
    assert (everyone.observed[60:79] == "bipolar").all()
    assert groups.n_people.tolist() == [30, 30, 19, 1]
    assert groups.accuracy.notna().tolist() == [True, True, False, False]
    assert groups.probability[0] > 0.7 > 0.3 > groups.probability[1]
    assert "predicted 20 people besides" in text_of(reported(study), "answer")


def test_groups_whose_ages_do_not_overlap_are_not_compared(study):
    results = study.run("--target", "age", "--train-on", "age<45")
    everyone = results.table("everyone")
    assert everyone.corrected_gap[everyone.observed > 48].isna().all()
    assert everyone.corrected_gap[everyone.in_training].notna().all()
    assert results.table("gap_differences").p.isna().all()
    assert "could not be compared" in text_of(reported(study), "answer")


def test_a_site_without_training_people_gets_no_corrected_gap(study):
    study.people.loc[1:20:2, "site"] = "west"
    results = study.run(*AGE, "--site", "site")
    lacks = results.table("everyone").corrected_gap.isna()
    assert lacks[study.people.site == "west"].all()
    assert results.table("gap_differences").n_group[0] <= 30
    assert "No training person has site = west" in study.log


def test_others_on_another_scale_get_no_ages(study):
    study.parcels.iloc[1::2, 1:] *= 1.3
    results = study.run(*AGE)
    everyone = results.table("everyone")
    assert everyone.predicted.notna().equals(everyone.in_training)
    assert "No prediction is given for 40 people" in text_of(reported(study), "answer")


def test_each_target_and_model_has_its_own_training_people_and_shares_the_error_rate(study):
    study.people["score"] = (study.people.age / 3).where(study.people.index >= 10)
    study.run(*AGE, "--target", "score", "--model", "net", "ridge", "--compare-models")
    for name, n_training in (("age_net", 40), ("score_ridge", 35)):
        results = study.results(f"main/{name}")
        everyone, test = results.table("everyone"), results.table("gap_differences")
        assert (everyone.in_training.sum(), everyone.predicted.count()) == (n_training, 80)
        assert test.p_fwer[0] == pytest.approx(4 * test.p[0])


def test_models_that_use_no_region_give_no_test(study):
    study.people["score"] = np.random.default_rng(3).normal(50, 10, 80)
    results = study.run("--target", "score", "--train-on", "group=control", "--model", "cpm")
    assert results.summary["models"]["share_empty"] == 1
    assert results.table("gap_differences").p.isna().all()
    assert "not shown to predict score" in text_of(reported(study), "answer")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--train-on", "group=well"), "--train-on: nobody"),
        (("--train-on", "age>0"), "Everyone in the cohort has age>0"),
        ((*AGE, "--no-prediction"), "--train-on predicts"),
    ],
)
def test_what_cannot_be_trained_on_is_refused(study, options, message):
    assert message in study.refusal(*options, code=64)
