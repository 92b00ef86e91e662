"""Values as NumPy and pandas hand them over."""

import numpy as np
import pandas as pd
import pytest

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import MyelinClassifier, PredictSettings, Study, StudySplit, Variable


def test_a_whole_number_is_one_label_as_an_int_or_a_float():
    y, site = np.arange(60) % 2, np.arange(60) // 20
    X = np.random.default_rng(0).normal(size=(60, 5)) + (2 * y + 5 * site)[:, None]
    fitted = MyelinClassifier(site_reference=0).fit(X, y * 1.0, site=site)
    np.testing.assert_array_equal(
        fitted.predict_proba(X, site=site * 1.0), fitted.predict_proba(X, site=site)
    )
    with_gap = Variable.categorical("group", pd.Series([1, 0, None]), levels=[0, 1])
    np.testing.assert_array_equal(with_gap.values, [1, 0, np.nan])


def test_what_is_no_number_is_named():
    with pytest.raises(DataError, match=r"X must hold only numbers.*sub-01"):
        Study(X=pd.DataFrame({"id": ["sub-01"], "parcel": [1.5]}))
    with pytest.raises(DataError, match="age must hold only numbers"):
        Variable.numeric("age", ["89+", 30])


def test_one_model_needs_a_tuple():
    with pytest.raises(UsageError, match="Give a tuple"):
        PredictSettings(models="net")


@pytest.fixture(params=["named", "counted"])
def frames(request, rng):
    index = [f"sub-{k}" for k in range(40)] if request.param == "named" else range(40)
    columns = {"age": rng.normal(size=40), "ill": np.arange(40) % 2, "site": np.arange(40) // 15}
    people = pd.DataFrame(columns, index)
    return pd.DataFrame(rng.normal(size=(40, 5)), index).add(people["ill"], axis=0), people


def test_pandas_rows_are_joined_by_label(frames):
    X, people = frames
    mixed = people.sample(frac=1, random_state=0)
    study = Study(
        X=X,
        targets=[Variable.categorical("ill", mixed["ill"])],
        confounds=[Variable.numeric("age", mixed["age"][::-1])],
        site=mixed["site"],
    )
    assert study.targets[0].values.tolist() == people["ill"].tolist()
    assert study.confounds[0].values.tolist() == people["age"].tolist()
    assert study.site.tolist() == people["site"].astype(str).tolist()

    def probabilities(table):
        given = {"site": table["site"], "confounds": table[["age"]]}
        return MyelinClassifier().fit(X, table["ill"], **given).predict_proba(X, **given)

    def folds(table):
        return [test.tolist() for _, test in StudySplit(folds=4).split(X, table["ill"])]

    np.testing.assert_array_equal(probabilities(mixed), probabilities(people))
    assert folds(mixed) == folds(people)


def test_rows_that_cannot_be_joined_are_refused(frames):
    X, people = frames
    with pytest.raises(DataError, match=r"site lacks the rows (sub-)?0"):
        Study(X=X[:-1], site=people["site"][1:])
    with pytest.raises(DataError, match="different orders, and X has no row labels"):
        Study(X=X.to_numpy(), site=people["site"], family=people["site"][::-1])


def test_a_counted_series_beside_named_rows_goes_by_position():
    X = pd.DataFrame(np.eye(3), list("cab"))
    assert Study(X=X, site=pd.Series(list("xyz"))).site.tolist() == list("xyz")


@pytest.mark.parametrize(("top", "continuous"), [(10, None), (5, True)])
def test_a_rating_with_a_rare_value_is_split_as_a_number(top, continuous):
    rating = np.append(np.resize(np.arange(1, top), 59), top)
    splitter = StudySplit(repeats=1, continuous=continuous)
    assert [len(test) for _, test in splitter.split(np.eye(60), rating)] == [6] * 10


def test_an_estimator_refuses_a_row_that_it_cannot_adjust(frames):
    X, people = frames
    age = people["age"].mask(np.arange(40) == 3)
    with pytest.raises(DataError, match="missing in the rows 3"):
        MyelinClassifier().fit(X, people["ill"], confounds=age)


def test_vertices_in_a_dataframe_are_joined_by_their_index():
    X = pd.DataFrame(np.eye(3), list("abc"))
    np.testing.assert_array_equal(Study(X=X, vertices=X[::-1]).vertices, X)
