"""Everyone's predictions from some people's models, and the gap between prediction and truth."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_myelin.predict import Analysis, PredictSettings, Study, Variable
from bids_myelin.predict.transfer import Transfer
from bids_myelin.stats.gaps import GapMethod, Gaps, Pull, compare_groups

QUICK = PredictSettings(permutations=0, bootstraps=0, learning_curve=False)
GROUP = np.arange(60) % 2


def aged(rng, **design):
    age = rng.uniform(20, 70, 60)
    X = rng.normal(10, 1, (60, 8)) + np.outer(age, rng.normal(0, 0.05, 8))
    return Study(X=X, targets=(Variable.numeric("age", age),), **design)


def entries(study, **method):
    """Give each prediction that any fold's model made."""
    analysis = Analysis(study.take(GROUP == 0), replace(QUICK, **method))
    work = Transfer(analysis, study, GROUP == 0, Variable.categorical("group", GROUP))
    done = [work.run(piece) for piece in work.pieces if piece.kind == "everyone"]
    return pd.DataFrame({k: np.concatenate([d[k] for d in done]).ravel() for k in done[0]})


@pytest.mark.parametrize("method", [{"folds": 3, "repeats": 2}, {"cv": "loo"}])
def test_everyone_is_predicted_once_a_repeat_and_with_their_relatives(rng, method):
    family = rng.permutation(60) // 2
    made = entries(aged(rng, family=family), **method)
    n_repeats = method.get("repeats", 1)
    assert (np.bincount(made.row) == n_repeats).all()
    assert (made.groupby(family[made.row]).fold.nunique() == n_repeats).all()


def test_others_are_held_out_with_their_site(rng):
    site = np.arange(60) // 20
    made = entries(aged(rng, site=site), cv="leave-site-out")
    assert (made.fold == site[made.row]).all()


def test_no_prediction_depends_on_another_person_outside_training(rng):
    study = aged(rng)
    before = entries(study, repeats=1)
    study.X[1] += 3
    is_changed = entries(study, repeats=1).output != before.output
    assert before.row[is_changed].tolist() == [1]


def gains(rng, n, curve, n_groups=2):
    age, group = rng.uniform(8, 60, n), np.arange(n) % n_groups
    gain, target = curve(age) + rng.normal(size=n), Variable.numeric("age", age)
    return Study(X=gain[:, None]), target, gain, Variable.categorical("group", group)


def test_the_correction_follows_a_curve_and_holds_nobodys_age(rng):
    study, age, gain, _ = gains(rng, 1001, lambda age: 10 * np.log(age))
    pull = Pull.fit(study, age, gain)
    assert np.abs(pull.gain([age]) - 10 * np.log(age.values)).mean() < 0.15
    assert np.isnan(pull.gain([Variable.numeric("age", [0, 70, np.nan])])).all()
    assert not (np.r_[pull.knots, pull.limits] * 8 % 1).any()


def test_of_three_groups_only_the_one_that_differs_is_found(rng):
    study, age, gain, groups = gains(rng, 300, lambda age: age / 5, 3)
    gaps = Gaps.of(study, age, gain + 2 * (groups.values == 2), groups, groups.values == 0)
    table = compare_groups(gaps, GapMethod(99, 0))
    assert list(zip(table.group, table.reference, strict=True)) == [
        ("1", "0"),
        ("2", "0"),
        ("2", "1"),
    ]
    assert table.difference == pytest.approx([0, 2, 2], abs=0.4)
    assert table.p_fwer == pytest.approx([table.p[0], 0.03, 0.03])


def test_the_error_is_wider_against_one_end_of_the_training_range(rng):
    study, age, gain, groups = gains(rng, 400, np.zeros_like)
    rows = (groups.values == 0) | (age.values > 48)
    trained, untrained = (
        compare_groups(Gaps.of(study, age, gain, groups, side).take(rows), GapMethod(0, 0))
        for side in (groups.values == 0, ~rows)
    )
    assert trained.range_low[0] > 48
    assert 1.05 < trained.se[0] / untrained.se[0] < 2**0.5


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_difference_is_that_of_a_natural_spline_in_r(rng, tmp_path):
    study, age, gain, groups = gains(rng, 40, lambda age: age / 5)
    table = compare_groups(Gaps.of(study, age, gain, groups, groups.values == 0), GapMethod(0, 0))
    frame = pd.DataFrame({"gain": gain, "age": age.values, "group": groups.values})
    frame[frame.age.between(table.range_low[0], table.range_high[0])].to_csv(tmp_path / "d.csv")
    script = """d <- read.csv("d.csv"); k <- quantile(d$age, c(0.1, 0.5, 0.9))
    fit <- lm(gain ~ group + splines::ns(age, knots = k[2], Boundary.knots = k[-2]), d)
    cat(coef(fit)["group"])"""
    said = subprocess.check_output(["Rscript", "-e", script], cwd=tmp_path, text=True)
    assert table.difference[0] == pytest.approx(float(said), rel=1e-5)
