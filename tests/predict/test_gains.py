"""What one measure adds to another."""

import numpy as np
import pytest

from bids_myelin.predict.assembly.comparison import gain
from bids_myelin.predict.scoring.scores import Scored


def scored(value, resampled):
    return Scored({"r2": value}, {"r2": np.array(resampled, dtype=float)})


def test_resamples_are_paired_and_a_tie_is_no_gain():
    without = scored(0.2, [0.1, 0.2, 0.3, 0.4, np.nan])
    found = gain(scored(0.3, [0.2, 0.3, 0.4, 0.4, 0.1]), without, "r2")
    assert (found["difference"], found["p_value"]) == pytest.approx((0.1, 2 / 5))


def test_to_be_less_far_below_chance_is_no_gain():
    assert gain(scored(-0.01, [0.0] * 99), scored(-0.3, [-0.3] * 99), "r2")["p_value"] == 1


def test_without_resamples_there_is_no_test():
    assert np.isnan(gain(scored(0.3, []), scored(0.1, []), "r2")["p_value"])
