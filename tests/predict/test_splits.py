from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_myelin.errors import DataError
from bids_myelin.predict import PredictSettings, Variable
from bids_myelin.predict.resampling.crossval import thin
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.settings import CHOICES
from bids_myelin.predict.splits import inner_folds, outer_folds
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.shuffles import Shuffler
from bids_myelin.study.design import Design, Labels
from tests.predict.studies import designs, simple


def shuffler_of(study):
    adjust = RegionModel(study, study.targets[0]).adjustment.columns
    return Shuffler(Design.of(study), study.targets[0], study.confounds, adjust)


def goes_whole(unit, to):
    """Whether all rows of each unit have one value of `to`."""
    return len(set(zip(unit, to, strict=True))) == len(set(unit))


@pytest.mark.parametrize("cv", CHOICES["cv"])
@given(designs())
def test_no_splitter_divides_a_family(cv, study):
    design, settings = Design.of(study), PredictSettings(cv=cv)
    folds = outer_folds(design, [Labels.of(study.targets[0])], settings, np.random.default_rng(0))
    for test in folds.tests[:100]:
        assert not set(study.family[test]) & set(study.family[design.unrelated_to(test)])
    times_tested = np.bincount(np.concatenate(folds.tests), minlength=len(study.X))
    assert times_tested.min() >= 1 if cv == "pairs" else (times_tested == 1).all()


@given(designs(), st.integers(2, 12))
def test_inner_folds_keep_families_whole_and_both_classes_in_training(study, n_folds):
    y = study.targets[0].values
    folds = inner_folds(Design.of(study), Labels(y, 2), n_folds, np.random.default_rng(0))
    assert goes_whole(study.family, folds)
    assert all(set(y[folds != fold]) == {0, 1} for fold in range(n_folds))


@given(designs(), st.integers(1, 3))
def test_the_learning_curve_drops_whole_families(study, steps):
    sample = build_sample(study, study.targets[0])
    kept = thin(sample, steps, np.random.default_rng(0)).design
    assert len(kept.family) == np.isin(sample.design.family, kept.family).sum()
    assert abs(kept.n_families - sample.design.n_families * steps / 4) <= 1


@given(designs())
def test_shuffles_move_whole_families_and_people_within_site(study):
    shuffler = shuffler_of(study)
    source = shuffler.draw(np.random.default_rng(0))
    assert sorted(source) == list(range(len(source)))
    assert (study.site[source] == study.site).all()
    for unit in (study.family, study.person):
        assert goes_whole(unit, unit[source])
        assert goes_whole(unit[source], unit)
    assert all((np.diff(source[study.person == each]) > 0).all() for each in set(study.person))


def test_every_allowed_shuffle_is_as_likely(rng):
    study = simple(n=4, family=["a", "a", "b", "b"])
    shuffler = shuffler_of(study)
    counts = np.unique([shuffler.draw(rng) for _ in range(1600)], axis=0, return_counts=True)[1]
    assert len(counts) == 8
    assert counts == pytest.approx(200, abs=45)


@pytest.mark.parametrize("n_others", [0, 2])
def test_shuffled_labels_still_follow_a_curved_confound(rng, n_others):
    age = rng.normal(size=200)
    target = Variable.categorical("group", age**2 + 0.3 * rng.normal(size=200) > 0.5)
    others = [Variable.numeric(f"other{k}", rng.normal(size=200)) for k in range(n_others)]
    shuffler = shuffler_of(
        replace(simple(n=200), targets=[target], confounds=[Variable.numeric("age", age), *others])
    )
    shuffled = np.array([target.values[shuffler.draw(rng)] for _ in range(50)])
    ties = np.corrcoef(np.abs(age), np.vstack([target.values, shuffled]))[0, 1:]
    assert ties[1:].mean() == pytest.approx(ties[0], abs=0.05)
    assert (shuffled != target.values).mean() > 0.1


def test_folds_are_balanced_on_class_and_site(rng):
    study = simple(n=120, share=0.25, site=np.arange(120) % 3)
    y, settings = study.targets[0].values, PredictSettings(folds=10, repeats=3)
    folds = outer_folds(Design.of(study), [Labels(y, 2)], settings, rng)
    assert [(len(test), y[test].sum()) for test in folds.tests] == [(12, 3)] * 30
    assert all(len(set(study.site[test])) == 3 for test in folds.tests)
    assert len({tuple(test) for test in folds.tests}) == 30


def test_a_missing_family_is_a_family_of_one():
    study = simple(n=6, person=list("aabcde"), family=["x", None, "x", "", np.nan, None])
    family = Design.of(study).family
    assert len(set(family[:3])) == 1
    assert len(set(family)) == 4
    with pytest.raises(DataError, match="a is in two families"):
        Design.of(replace(study, family=list("xyxzzz")))
