import numpy as np
import pandas as pd
import pytest


def with_two_visits(study, labels=("ses-2", "ses-10")):
    """Leave the groups alike at first; the later visit adds the study's differences."""
    rng = np.random.default_rng(1)
    first = study.parcels.set_index("participant_id")
    effect = first - 1.5
    first = first * 0 + rng.normal(1.5, 0.3, first.shape).round(5)
    visits = [first.assign(session_id=labels[0]), (first + effect).assign(session_id=labels[1])]
    study.parcels = pd.concat(visits).reset_index()
    return study


def test_several_visits_need_a_choice(study):
    assert "Choose with --visits" in with_two_visits(study).refusal(code=64)


@pytest.mark.parametrize(
    ("options", "session"),
    [("--visits first", "ses-2"), ("--visits last", "ses-10"), ("--session-label 02", "ses-2")],
)
def test_one_visit_each(study, options, session):
    cohort = with_two_visits(study).run(*options.split()).table("cohort")
    assert cohort["session_id"].tolist() == [session] * 40


def test_all_visits_count_people_and_keep_them_whole(study):
    results = with_two_visits(study).run("--visits", "all")
    predictions = results.table("predictions")
    assert (results.summary["n_people"], len(predictions)) == (40, 80)
    assert (predictions.groupby("participant_id")["fold"].nunique() == 1).all()


def test_the_change_shows_what_no_single_visit_does(study):
    study = with_two_visits(study)
    study.parcels = study.parcels[1:]
    results = study.run("--visits", "change")
    assert results.summary["scores"]["auc"] > 0.9
    assert results.table("features").set_index("name").loc["r-0", "pattern"] > 0
    assert results.table("left_out")["reason"].tolist() == ["one visit gives no change"]
    assert set(results.table("cohort")["baseline_session_id"]) == {"ses-2"}
    assert study.run("--visits", "last", name="last").summary["scores"]["auc"] < 0.8


def test_a_score_that_moves_is_predicted_as_its_change(study):
    study = with_two_visits(study)
    scores = study.parcels[["participant_id", "session_id"]]
    scores = scores.assign(mood=[*range(40), *(np.arange(40) + study.people["age"])])
    (study.root / "bids/phenotype").mkdir(parents=True)
    scores.to_csv(study.root / "bids/phenotype/mood.tsv", sep="\t", index=False)
    results = study.run("--visits", "change", "--target", "mood")
    np.testing.assert_allclose(results.table("cohort")["mood"], study.people["age"])
    assert results.summary["scores"]["r2"] > 0.7
    assert "the target is its change" in study.log


def test_a_mistyped_value_does_not_make_a_fixed_score_a_change(study):
    parcels = with_two_visits(study).parcels
    parcels["iq"] = np.tile(np.arange(80, 120), 2)
    options = ("--visits", "change", "--target", "iq")
    assert study.run(*options).table("cohort")["iq"].tolist() == list(range(80, 120))
    parcels.loc[42, "iq"] = 28
    assert "iq differs between visits for only 1 of 40 people (sub-003)" in study.refusal(
        *options, code=65
    )


def test_a_wild_change_is_decided_at_either_of_its_visits(study, tmp_path):
    with_two_visits(study).parcels.loc[3, "r-2"] *= 10
    options, decisions = ("--visits", "change", "--target", "age"), tmp_path / "decisions.tsv"
    assert "This row is a change from ses-2." in study.refusal(*options, code=64)
    decisions.write_text("participant_id\tsession_id\tdecision\treason\n004\t2\tkeep\tseen\n")
    assert len(study.run(*options, "--exclude", decisions).table("cohort")) == 40


def test_named_sessions_are_never_ordered_by_letter(study):
    study = with_two_visits(study, ("ses-pre", "ses-post"))
    assert "needs the order of" in study.refusal("--visits", "first", code=64)
    listed = study.run("--visits", "first", "--session-label", "pre", "post")
    assert set(listed.table("cohort")["session_id"]) == {"ses-pre"}


def with_dates(study, pre, post):
    for person in study.people["participant_id"]:
        (study.root / "bids" / person).mkdir(parents=True)
        (study.root / "bids" / person / f"{person}_sessions.tsv").write_text(
            f"session_id\tacq_time\nses-post\t{post}\nses-pre\t{pre}\n"
        )
    return with_two_visits(study, ("ses-pre", "ses-post"))


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-03-11T10:30:00", "2020-11-03T09:00:00.25Z"),
        ("25/11/2020", "03/02/2021"),
        ("11/25/20 10:30", "2/3/21 09:00"),
        ("5 Nov 2020", "1 Mar 2021"),
        ("44160", "44270.5"),
        ("25112019", "15012020"),
        ("25112019", "1022020"),
        ("20191125", "20200115"),
        ("12.2019", "01.2020"),
        ("12.2019", "1.202"),
    ],
)
def test_dates_order_the_visits_however_they_are_spelt(study, dates):
    cohort = with_dates(study, *dates).run("--visits", "first").table("cohort")
    assert set(cohort["session_id"]) == {"ses-pre"}


@pytest.mark.parametrize(
    "dates", [("03/11/2020", "11/03/2020"), ("09:00", "10:30"), ("03112020", "11032020")]
)
def test_dates_that_leave_the_order_open_are_named(study, dates):
    assert f"{dates[0]}) does not settle" in with_dates(study, *dates).refusal(
        "--visits", "last", code=64
    )


def test_dates_overrule_the_order_of_session_labels(study):
    study = with_dates(study, "2020-01-01", "2020-06-01")
    options = ("--visits", "change", "--session-label", "post", "pre")
    assert set(study.run(*options).table("cohort")["baseline_session_id"]) == {"ses-pre"}
    assert "The order of acq_time is used" in study.log
    (study.root / "bids/sub-007/sub-007_sessions.tsv").unlink()
    assert "does not order those of sub-007" in study.refusal(*options, code=64)


def test_session_labels_that_are_dates_are_ordered_in_time(study):
    study = with_two_visits(study, ("ses-25112019", "ses-15012020"))
    assert set(study.run("--visits", "first").table("cohort")["session_id"]) == {"ses-25112019"}


def test_visits_named_in_the_id_column_are_one_person(study):
    parcels = with_two_visits(study).parcels
    parcels["participant_id"] += "_" + parcels.pop("session_id")
    assert study.run("--visits", "all").summary["n_people"] == 40


def test_a_model_of_a_score_s_change_is_scored_on_the_change_even_if_there_is_none(study):
    parcels = with_two_visits(study).parcels
    parcels["mood"] = [*range(40), *(np.arange(40) + study.people["age"])]
    model = study.run("--visits", "change", "--target", "mood").folder / "model.json"
    parcels["mood"] = 17
    options = ("--apply-model", model, "--participant-label", "001")
    applied = study.run(*options, name="applied", quick=False)
    assert applied.table("predictions")["observed"].tolist() == [0]
