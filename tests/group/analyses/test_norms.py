import json

import numpy as np
import pandas as pd
import pytest

from bids_myelin.api import load_study
from bids_myelin.report.results import Results
from bids_myelin.report.text.rules import checklist

FIT = ("--norms", "group=control", "--confounds", "age", "sex")
FEW = ("--permutations", 99)


def fit(study, *options, **keywords):
    return study.run(*FIT, *FEW, *options, quick=False, **keywords)


def apply(study, fitted, *options, **keywords):
    return study.run(
        "--apply-model", fitted.folder / "norms.json", *options, quick=False, **keywords
    )


def refusal(study, fitted, *options, code=65):
    path = fitted.folder / "norms.json"
    return study.refusal("--apply-model", path, *options, code=code, quick=False)


def z_of(results):
    return results.table("deviations").set_index("participant_id")


@pytest.fixture
def study(make_study):
    return make_study(n=120)


@pytest.fixture
def new(make_study):
    return make_study(n=24, seed=1, folder="new")


def test_everyone_gets_scores_and_the_planted_regions_pass(study):
    study.parcels.loc[5, "r-7"] = np.nan
    results = fit(study)
    summary, z = results.summary, z_of(results)
    assert summary["kind"] == "norms"
    assert list(z) == list(study.parcels)[1:] and len(z) == 120
    assert z.isna().sum().sum() == 1
    assert abs(np.corrcoef(z["r-2"], study.people.age)[0, 1]) < 0.2
    control, case = summary["norms"]["groups"]
    assert (control["name"], control["is_reference"], case["n_regions"]) == ("control", True, 2)
    assert 0.03 < control["share_low"] + control["share_high"] < 0.07
    extremes = results.table("extremes").query("group == 'case'").set_index("name")
    assert extremes.p_high["r-0"] == extremes.p_low["r-1"] == case["p_value"] == 0.01
    assert extremes.share_high["r-0"] == pytest.approx((z["r-0"][1::2] > 1.96).mean())
    people = results.table("deviations_by_person")
    assert people.n_low.tolist() == (z < -1.96).sum(axis=1).tolist()
    curve = results.table("centiles").query("name == 'r-2'")
    np.testing.assert_allclose(curve.centile_50, 1.5 + (curve.x - 40) * 0.004, atol=0.02)
    assert results.table("norms_fit").set_index("name").r2["r-2"] > 0.8


def test_a_region_that_is_constant_at_one_site_is_named(study):
    study.parcels.loc[study.people.site == study.people.site[0], "r-7"] = 1.5
    assert "values in r-7, since too few" in " ".join(fit(study).summary["notes"])


def test_a_site_that_is_named_as_a_confound_is_still_a_site(study):
    named = study.run(*FIT, "site", *FEW, quick=False, name="named")
    for name in ("deviations.tsv", "norms.json"):
        assert named.contents()[name] == fit(study).contents()[name]


def test_a_target_and_shards_leave_the_scores_as_they_are(study):
    alone, with_target = fit(study), ("--target", "group", "--no-prediction")
    for shard in ("1/2", "2/2"):
        fit(study, *with_target, "--shard", shard, name="both")
    both = fit(study, *with_target, name="both")
    assert both.summary["kind"] == "differences"
    assert both.summary["norms"] == alone.summary["norms"]
    for name in ("deviations.tsv", "extremes.tsv", "norms.json"):
        assert both.contents()[name] == alone.contents()[name]


def test_people_without_the_target_stay_in_the_norms_and_the_checklist_has_both(study):
    study.people["score"] = np.where(study.people.group == "case", np.arange(120) % 17, np.nan)
    predict = ("--target", "score", "--repeats", 1, "--permutations", 0)
    both, alone = fit(study, *predict), study.run(*FIT[2:], *predict, quick=False, name="alone")
    assert both.contents()["predictions.tsv"] == alone.contents()["predictions.tsv"]
    assert both.contents()["deviations.tsv"] == fit(study, name="z").contents()["deviations.tsv"]
    check = checklist(Results.read(both.folder))["Do not expect one model to fit all"]
    assert check.did.startswith("Prediction: Scores") and "Norms: Each person" in check.did


def test_saved_norms_give_the_same_scores_and_know_their_own_people(study):
    fitted = fit(study)
    text = (fitted.folder / "norms.json").read_text()
    assert "sub-" not in text
    assert not any(f" {value}," in text for value in study.parcels["r-3"])
    again = apply(study, fitted, name="again")
    pd.testing.assert_frame_equal(z_of(again)[1::2], z_of(fitted)[1::2])
    assert again.table("deviations_by_person").in_training.tolist() == [True, False] * 60
    assert again.summary["norms"]["groups"][0]["n_people"] == 60


def test_one_new_person_is_scored_unless_the_norms_do_not_cover_them(study, new):
    fitted = fit(study)
    new.people, new.parcels = new.people[:1].copy(), new.parcels.iloc[:1, :-1]
    z = z_of(apply(new, fitted))
    assert z.iloc[0, :-1].abs().max() < 4 and z["r-11"].isna().all()
    new.people["age"] = 85.0
    assert "age is outside" in refusal(new, fitted, "--name", "old")


def test_a_new_site_needs_its_controls_and_is_then_saved(study, new):
    fitted = fit(study)
    new.people["site"], new.people["age"] = "east", new.people.age.clip(22, 58)
    new.parcels.iloc[:, 1:] *= 1.3
    assert "To add a site" in refusal(new, fitted)
    added = apply(new, fitted, "--norms", "group=control")
    assert added.summary["norms"]["estimated_sites"] == 1
    assert (z_of(added).iloc[:, 2:].abs() > 1.96).mean().mean() < 0.1
    later = apply(new, added, name="later")
    pd.testing.assert_frame_equal(z_of(later)[1::2], z_of(added)[1::2])


def test_an_unknown_scanner_is_scored_only_on_the_users_word(study, new):
    for each in (study, new):
        del each.people["site"]
    fitted = fit(study)
    for each in (new, study):  # the reference scans say nothing of the others beside them
        assert "add --same scanner" in refusal(each, fitted, "--name", "unknown")
    assert z_of(apply(new, fitted, "--same", "scanner")).notna().any().all()
    added = apply(new, fitted, "--norms", "group=control", name="added")
    assert added.summary["norms"]["n_sites"] == 2
    new.parcels.iloc[:, 1:] *= 1.3
    scaled = apply(new, fitted, "--site", "none", name="scaled")
    assert "Half of the z scores" in " ".join(scaled.summary["notes"])


@pytest.mark.parametrize("shift", [0.08, 0.5])
def test_a_known_site_whose_values_have_moved_is_scored_only_on_the_users_word(study, new, shift):
    new.parcels.iloc[:, 1:] += shift
    assert "the scanner or the map may differ" in refusal(new, fitted := fit(study))
    assert z_of(apply(new, fitted, "--same", "scanner")).mean().mean() > 1.2


def state_ages_in(study, unit):
    study.save()
    (study.root / "bids/participants.json").write_text(json.dumps({"age": {"Units": unit}}))


def test_ages_in_months_are_not_scored_as_years(study, new):
    state_ages_in(study, "years")
    state_ages_in(new, "months")
    assert "It is in months, where" in refusal(new, fitted := fit(study))
    assert z_of(apply(new, fitted, "--same", "age-unit")).notna().any().all()


def test_ages_that_fit_the_norms_in_either_unit_need_a_stated_one(study, new):
    study.people["age"], new.people["age"] = 2 * study.people.age - 38, new.people.age + 20
    state_ages_in(study, "year")
    assert "It may be in months" in refusal(new, fitted := fit(study))
    state_ages_in(new, "yrs")
    assert z_of(apply(new, fitted)).notna().any().all()


def test_the_only_site_of_the_norms_is_told_from_another(study, new):
    study.people["site"], new.people["site"] = "north", "North"
    fitted = fit(study)
    assert not any("scanner" in note for note in apply(new, fitted).summary["notes"])
    new.people["site"] = "south"
    assert "from a scanner of the norms" in refusal(new, fitted, "--name", "other")


def test_norms_without_confounds_warn_and_still_apply(study, new):
    fitted = study.run("--norms", "age<45", "--permutations", 0, quick=False)
    assert "No confound is called age" in study.log
    assert [each["name"] for each in fitted.summary["norms"]["groups"]] == ["age<45", "others"]
    assert z_of(apply(new, fitted)).notna().all().all()


def test_faults_are_refused(study, new):
    assert "nobody with parcel values" in study.refusal("--norms", "group=HC", code=64, quick=False)
    assert "need 20 unrelated" in new.refusal(*FIT, code=65, quick=False)
    fitted = fit(study)
    assert "predict nothing" in refusal(new, fitted, "--target", "group", code=64)
    path = fitted.folder / "norms.json"
    document = json.loads(path.read_text())
    for change, words in (({"reference": "x"}, "was edited"), ({"format_version": 9}, "Upgrade")):
        path.write_text(json.dumps(document | change))
        assert words in refusal(new, fitted)


def test_norms_pass_through_python(study, new):
    options = {"norms": "group=control", "confounds": ["age", "sex"], "permutations": 0}
    results = load_study(participants=study.people, features=study.parcels, **options).analyze()
    applied = load_study(participants=new.people, features=new.parcels, apply_model=results.norms)
    z = applied.analyze().tables["deviations"].set_index("participant_id")
    np.testing.assert_allclose(z, z_of(apply(new, fit(study))))
