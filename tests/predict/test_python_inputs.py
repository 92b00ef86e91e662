"""Values as NumPy and pandas hand them over."""

import numpy as np
import pandas as pd
import pytest

from bids_myelin.errors import DataError, UsageError
from bids_myelin.predict import MyelinClassifier, PredictSettings, Study, Variable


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
