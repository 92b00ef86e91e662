"""Shuffles that keep each class's spread."""

import numpy as np
import pytest

from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.spreads import Spreads
from bids_myelin.study import Study, Variable


@pytest.mark.parametrize("spread", [1, 3])
def test_only_rescaled_shuffles_are_held_to_uniform_p_values(spread):
    rng, is_patient = np.random.default_rng(0), np.arange(60) < 15
    X = rng.normal(size=(60, 50)) * np.where(is_patient, spread, 1)[:, None]
    regions = RegionModel(Study(X=X), Variable.categorical("group", is_patient))
    too_few_small = 0.5 * rng.exponential(size=(40, 50))
    null = Spreads.fit(regions).null(regions, too_few_small)
    share = np.mean(np.exp(-null) <= 0.05)
    assert share == pytest.approx(0.05 if spread > 1 else 0.05**2, abs=0.004)
