import json

import numpy as np
import pandas as pd
import pytest

DESIGN = ("--covariates", "sex", "--confounds", "age", "--site", "site")


@pytest.fixture
def model(study):
    return study.run(*DESIGN).folder / "model.json"


def apply(study, model, *options, name="main"):
    return study.run("--apply-model", model, *options, name=name, quick=False)


def test_a_model_is_versioned_text_with_nothing_of_the_participants(model):
    text = model.read_text()
    assert json.loads(text)["format_version"] == 3
    assert "sub-0" not in text

    def lengths(item):
        children = item.values() if isinstance(item, dict) else item
        if isinstance(item, dict | list):
            yield len(item)
            for child in children:
                yield from lengths(child)

    document = json.loads(text)
    assert all(int(each, 16) for each in document["pipeline"].pop("fingerprints")["scans"])
    assert 40 not in set(lengths(document))


def test_a_model_predicts_a_new_cohort_however_its_tables_are_spelt(make_study, model):
    new = make_study(seed=5, folder="new")
    results = apply(new, model)
    assert (results.summary["kind"], results.summary["n_people"]) == ("applied", 40)
    assert results.summary["scores"]["auc"] > 0.8
    assert not (results.folder / "model.json").exists()
    new.parcels = new.parcels.iloc[:, ::-1].rename(columns=lambda name: name.replace("r-", "R."))
    new.parcels["extra"] = 1.5
    for column in ("group", "site"):
        new.people[column] = new.people[column].str.upper()
    respelt = apply(new, model, name="respelt")
    assert respelt.contents()["predictions.tsv"] == results.contents()["predictions.tsv"]


def test_one_person_without_a_diagnosis_gets_the_same_prediction(make_study, model):
    new = make_study(seed=5, folder="new")
    among_all = apply(new, model).table("predictions").iloc[[3]]
    new.people, new.parcels = new.people[3:4].drop(columns="group"), new.parcels[3:4]
    alone = apply(new, model, name="alone").table("predictions")
    columns = ["participant_id", "predicted", "probability"]
    pd.testing.assert_frame_equal(alone[columns], among_all[columns].reset_index(drop=True))


def test_a_model_that_cannot_apply_is_refused(study, make_study, model):
    def refusal(study, *options, code):
        return study.refusal("--apply-model", model, *options, code=code, quick=False)

    assert "would replace" in refusal(study, "--overwrite", code=64)
    new = make_study(seed=5, folder="new")
    assert "Leave out --covariates." in refusal(new, "--covariates", "age", code=64)
    assert "fits nothing" in refusal(new, "--cv", "loo", code=64)
    assert "predicts from single visits" in refusal(new, "--visits", "change", code=64)
    new.parcels = new.parcels.drop(columns="r-0")
    assert "r-0" in refusal(new, code=65)
    new.people = new.people.drop(columns="age")
    assert "No table has age" in refusal(new, code=65)
    document = json.loads(model.read_text())
    for change, message in [
        ({"format_version": 4}, "Upgrade bids-myelin"),
        ({"format": "other"}, "is not a model"),
        ({"pipeline": {}}, "is damaged"),
        ({"site_column": 3}, "is damaged"),
        ({"format_version": "1"}, "is damaged"),
        ({"checksum": None}, "is damaged"),
        ({"pipeline": document["pipeline"] | {"intercept": [0, 0.5]}}, "is damaged"),
    ]:
        model.write_text(json.dumps(document | change))
        assert message in refusal(new, code=65)


def test_a_reformatted_model_is_the_same_model(make_study, model):
    new = make_study(seed=5, folder="new")
    before = apply(new, model, "--permutations", 0).contents()["predictions.tsv"]
    as_javascript = json.loads(
        model.read_text(),
        parse_float=lambda text: float(text) if float(text) % 1 else int(float(text)),
    )
    model.write_text(json.dumps(as_javascript, indent="\t", sort_keys=True), newline="\r\n")
    assert apply(new, model, "--permutations", 0).contents()["predictions.tsv"] == before


def test_a_model_reads_its_columns_as_they_were_read_in_training(study):
    study.people["hand"] = np.resize([-1.0, 1.0, 1.0], 40)
    study.people["smoker"] = np.resize([0, 0, 1, 1, 999], 40)
    options = ("--covariates", "hand", "smoker", "--confounds", "participants:sex")
    fitted = study.run("--target", "participants:age", *options)
    applied = apply(study, fitted.folder / "model.json", "--permutations", 0, name="applied")
    pd.testing.assert_frame_equal(
        applied.table("cohort").dropna(subset="smoker").reset_index(drop=True),
        fitted.table("cohort"),
        check_dtype=False,
    )
    assert applied.summary["n_in_training"] == 32


def test_a_new_cohort_s_families_count_if_the_model_s_did(study):
    study.people["family"] = np.arange(40) // 2
    model = study.run("--family", "family").folder / "model.json"
    assert apply(study, model, "--permutations", 0, name="new").summary["n_families"] == 20
    study.people.pop("family")
    assert apply(study, model, "--permutations", 0, name="none").summary["n_families"] == 40


def test_several_targets_and_models_get_a_folder_each(study):
    study.people = study.people.rename(columns={"age": "age/years"})
    options = ("--model", "net", "ridge", "--compare-models", "--permutations", 9)
    results = study.run("--target", "group", "age/years", *options)
    assert results.summary["kind"] == "comparison"
    table = results.table("comparison").set_index("folder")
    assert list(table.index) == ["group_net", "group_ridge", "age_years_net", "age_years_ridge"]
    assert (table["p_corrected"] >= table["p_value"]).all()
    assert table.loc["group_ridge", "score"] > 0.85
    own = study.results("main/age_years_net")
    assert own.summary["scores"]["r2"] == pytest.approx(table.loc["age_years_net", "score"])
    assert (own.folder / "model.json").exists()


def test_families_stay_whole_and_a_missing_family_is_one_of_its_own(study):
    study.people["family"] = [f"F{index // 3}" if index < 30 else None for index in range(40)]
    predictions = study.run("--family", "family").table("predictions")
    assert "10 families of up to 3 people" in study.log
    joined = predictions.merge(study.people[["participant_id", "family"]], on="participant_id")
    assert (joined.groupby("family")["fold"].nunique() == 1).all()
    assert joined[joined["family"].isna()]["fold"].nunique() > 1


def test_confounds_are_removed_and_subgroups_scored(study):
    study.people["birth_order"] = study.people["age"] + np.random.default_rng(0).normal(0, 0.5, 40)
    plain = study.run("--target", "age", "--subgroups", "sex", "birth_order")
    assert plain.summary["scores"]["r2"] > 0.7
    median = study.people["birth_order"].median()
    assert {"F", "M", f"above {median:g}"} <= set(plain.table("subgroups")["level"])
    removed = study.run("--target", "age", "--confounds", "birth_order", name="removed")
    assert removed.summary["scores"]["r2"] < 0.2


@pytest.mark.parametrize(
    "option",
    [
        "--cv split-half",
        "--folds 3",
        "--repeats 2",
        "--inner-folds 3",
        "--model svm",
        "--l1-ratio 1",
        "--balance undersample",
        "--parcel-qa none",
        "--harmonize combat",
        "--site-reference CONTROL",
        "--seed 3",
    ],
)
def test_each_option_of_the_method_changes_the_predictions(study, option):
    study.people.loc[:5, "group"] = "case"
    study.parcels["r-7"] += np.where(study.people["group"] == "case", 0.3, -0.3)
    study.parcels["r-7"] += np.tile([0.2, 0.2, -0.2, -0.2, 0], 8)
    is_of_net = option.startswith(("--inner-folds", "--l1-ratio"))
    shared = ("--site", "site", *(("--model", "net-lda") if is_of_net else ()))
    usual = study.run(*shared).contents()["predictions.tsv"]
    changed = study.run(*shared, *option.split(), name="changed")
    assert changed.contents()["predictions.tsv"] != usual


def test_a_later_visit_or_a_relative_of_a_training_person_is_not_scored(study, make_study):
    later = make_study(seed=5, folder="later").parcels
    visits = [study.parcels.assign(session_id="1"), later.assign(session_id="2")]
    study.parcels = pd.concat(visits)
    study.people["family"] = (np.arange(40) + 1) // 2 + 1
    study.people["wave"] = np.where(np.arange(40) < 24, "early", "late")
    model = study.run("--session-label", 1, "--select", "wave=early").folder / "model.json"
    applied = apply(study, model, "--session-label", 2, "--permutations", 0, name="later")
    assert applied.table("predictions")["in_training"].tolist() == [True] * 25 + [False] * 15
    applied = apply(study, model, "--select", "wave=late", "--permutations", 0, name="others")
    assert (applied.summary["n_in_training"], applied.summary["n_scored"]) == (1, 15)


@pytest.mark.parametrize(
    "option",
    [("--clinical", "age"), ("--positive", "patient"), ("--model", "ridge"), ("--no-prediction",)],
)
def test_an_option_that_a_stored_model_would_ignore_is_refused(study, option):
    said = study.refusal("--apply-model", "model.json", *option, code=64, quick=False)
    assert f"Leave out {option[0]}." in said


def test_probabilities_need_a_sign_that_the_scanner_is_the_models(study, make_study):
    new = make_study(seed=5, folder="new")
    study.people["site"] = "north"
    model = study.run().folder / "model.json"

    def is_told(name, *options):
        table = apply(new, model, "--permutations", 0, *options, name=name).table("predictions")
        assert table["predicted"].notna().all()
        return set(table["probability"].notna())

    new.people["site"] = "North"
    assert is_told("named") == {True}
    del new.people["site"]
    assert is_told("unnamed") == {False}
    assert "--same scanner" in new.log
    assert is_told("vouched", "--same", "scanner") == {True}
    assert "Add --apply-model" in study.refusal("--same", "scanner", code=64)


def test_the_user_decides_on_a_wild_value_that_would_decide_the_score(study, tmp_path):
    study.parcels.loc[3, "r-2"] *= 10
    person, decisions = study.people.participant_id[3], tmp_path / "decisions.tsv"
    said = study.refusal("--target", "age", code=64)
    assert "parcels.tsv: r-2 is 1" in said and f"give {person} the decision" in said
    for decision, is_wrecked in (("keep", True), ("exclude", False)):
        decisions.write_text(f"participant_id\tdecision\treason\n{person}\t{decision}\tseen\n")
        results = study.run("--target", "age", "--exclude", decisions, name=decision)
        assert (results.summary["scores"]["r2"] < 0.5) == is_wrecked
