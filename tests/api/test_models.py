"""A model passes both ways between Python and the command line, and keeps its checks."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_myelin.api import load_study, open_results
from bids_myelin.cli.main import main
from bids_myelin.demo.study import simulate_study
from bids_myelin.errors import AppError, DataError, NewerFormatError
from bids_myelin.predict import MyelinRegressor, PredictSettings, Study, analyze, apply_model
from bids_myelin.surface.atlas import glasser

METHOD = PredictSettings(permutations=0, repeats=1, folds=3, bootstraps=0, learning_curve=False)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    study = simulate_study(folder, n_per_group=6, effect_sd=5, maps=("raw", "smoothedbc"))
    words = [study.bids_dir, folder / "out", "participant", "--derivatives", f"hcp={study.hcp_dir}"]
    assert main([*map(str, words), "--nprocs", "1", "--no-reports"]) == 0
    return study.bids_dir, folder / "out"


@pytest.mark.parametrize("maker", ["analyze", "estimator"])
def test_a_model_from_python_takes_its_own_map_and_refuses_another(
    folders, command, tmp_path, maker
):
    study = load_study(*folders, map="raw", target="score")
    if maker == "analyze":
        model = analyze(study.to_arrays(), METHOD)[0].model
    else:
        model = MyelinRegressor().fit(study.features, study.participants.score).to_dict()
    (path := tmp_path / "model.json").write_text(json.dumps(model))
    assert command(*folders, "--apply-model", path, "--name", maker)[0] == 0
    applied = open_results(folders[1] / "group" / maker)
    assert (applied.summary["settings"]["map"], applied.summary["target"]) == ("raw", "score")
    expected = apply_model(model, Study(X=study.features)).tables["predictions"]["predicted"]
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(applied.tables["predictions"].predicted, expected, 1e-8)
    code, log = command(*folders, "--apply-model", path, "--map", "smoothedbc")
    assert code == 65 and "Map is 'smoothedbc' against 'raw'" in log


def test_a_model_json_keeps_its_checks_in_python(folders, quick):
    study = load_study(*folders, map="raw")
    fitted = study.analyze(**quick, name="fitted")
    applied = study.analyze(apply_model=fitted.model, name="again", nprocs=1)
    result = apply_model(fitted.model, study.to_arrays())
    ours, theirs = result.tables["predictions"], applied.tables["predictions"]
    np.testing.assert_allclose(ours["probability"], theirs.probability, 1e-8)
    assert not any("how they were made" in note for note in result.summary["notes"])

    other = load_study(*folders, map="smoothedbc")
    with pytest.raises(DataError, match="map is 'smoothedbc' against 'raw'"):
        apply_model(fitted.model, Study(X=other.features))
    with pytest.raises(DataError, match="unlike those that `apply_model` was fitted to"):
        other.analyze(apply_model=fitted.model)
    with pytest.raises(DataError, match="map is 'smoothedbc' against 'raw'"):
        MyelinRegressor().fit(study.features, np.arange(12)).predict(other.features)
    bare = Study(X=other.features.to_numpy(), feature_names=tuple(other.features))
    assert any("how they were made" in n for n in apply_model(fitted.model, bare).summary["notes"])
    with pytest.raises(DataError, match="was edited"):
        apply_model(fitted.model | {"map_kind": None}, Study(X=other.features))
    with pytest.raises(NewerFormatError):
        apply_model(fitted.model["pipeline"] | {"format_version": 99}, bare)


def test_a_model_of_a_loaded_study_knows_its_sites_again(frames):
    people = frames.people.assign(centre=np.repeat(["north", "south"], 20))
    regions = frames.regions.add(0.05 * (people.centre == "north"), axis=0)
    study = load_study(participants=people, features=regions, site="centre")
    [result] = analyze(study.to_arrays(), METHOD)
    applied = load_study(participants=people, features=regions, apply_model=result.model).analyze()
    expected = apply_model(result.model, study.to_arrays()).tables["predictions"]["evidence"]
    assert applied.summary["n_sites"] == 2
    np.testing.assert_allclose(applied.tables["predictions"].evidence, expected, 1e-8)


def test_an_estimator_applies_with_its_sites_confounds_and_own_spelling_of_parcels(frames):
    rng, people = np.random.default_rng(1), frames.people
    people = people.assign(site=np.repeat(["north", "south"], 20), iq=rng.normal(100, 15, 40))
    names = [name.removesuffix("_ROI") for name in glasser().names[:12]]
    X, new = (pd.DataFrame(rng.normal(1.5, 0.05, (40, 12)), people.index, names) for _ in "ab")
    X.iloc[:, 0] += people.iq / 300
    given = {"site": people.site, "confounds": people[["age"]]}
    fitted = MyelinRegressor().fit(X, people.iq, **given)
    study = load_study(participants=people, features=new, apply_model=fitted)
    results = study.analyze(permutations=0, bootstraps=0)
    assert results.summary["n_scored"] == 40
    np.testing.assert_allclose(
        results.tables["predictions"].predicted, fitted.predict(new, **given)
    )


def test_a_model_of_one_site_gives_no_probability_at_another(rng, quick):
    X = pd.DataFrame(rng.normal(1.4, 0.03, (44, 12))).add_prefix("r").add_prefix("sub-", axis=0)
    people = pd.DataFrame({"group": ["control", "patient"] * 22, "site": "north"}, X.index)
    model = load_study(participants=people[:40], features=X[:40]).analyze(**quick).model
    untested = PredictSettings(permutations=0, bootstraps=0)
    for site, is_told in (("North", True), (None, False), ("south", False)):
        new = people[40:].assign(site=site).dropna(axis=1)
        study = load_study(participants=new, features=X[40:], apply_model=model)
        tables = study.analyze(permutations=0, bootstraps=0).tables
        arrays = apply_model(model, Study(X=X[40:], site=new.get("site")), untested).tables
        for table in (tables["predictions"], tables["people"], arrays["predictions"]):
            assert np.isfinite(table["probability"]).tolist() == [is_told] * 4
        assert tables["predictions"].predicted.notna().all()


def test_tables_without_ids_must_have_the_same_length(rng):
    X = pd.DataFrame(rng.normal(1.4, 0.03, (20, 12))).add_prefix("r")
    people = pd.DataFrame({"age": rng.uniform(20, 60, 20)}).drop(index=3)
    assert len(load_study(participants=people, features=X, target="age").features) == 19
    with pytest.raises(DataError, match="19 and 20 rows, and no IDs"):
        load_study(participants=people.reset_index(drop=True), features=X, target="age")


def test_a_level_with_a_space_is_offered_whole(rng):
    people = pd.DataFrame({"group": ["type one", "type two"] * 10})
    with pytest.raises(AppError, match="`positive='type one'` or `positive='type two'`"):
        load_study(participants=people, features=pd.DataFrame(rng.normal(9, 1, (20, 12))))
