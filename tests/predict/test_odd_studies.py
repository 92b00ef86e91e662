"""Tiny, gappy and degenerate studies end in a result or a message, never in a warning or crash."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_myelin.errors import AppError
from bids_myelin.predict import PredictSettings, Study, Variable, analyze, apply_model
from bids_myelin.predict.settings import CHOICES


def odd_variable(rng, name, n, most_missing=1.0):
    values = [
        rng.normal(size=n),
        rng.integers(2, size=n),
        rng.integers(3, size=n),
        rng.poisson(0.3, n),
        np.exp(3 * rng.normal(size=n)).round(1) + 1,
    ][rng.integers(5)].astype(float)
    values[rng.random(n) < min(rng.choice([0] * 8 + [0.2, 1]), most_missing)] = np.nan
    is_categorical = len(np.unique(values)) < 5 and rng.random() < 0.8
    return (Variable.categorical if is_categorical else Variable.numeric)(name, values)


def odd_study(rng):
    n, p = rng.integers(6, 36), rng.choice([1, 2, 12, 50])
    X = rng.normal(rng.choice([0, 9]), size=(n, p)).round(rng.choice([0, 9]))
    X[:, rng.random(p) < 0.1] = 2
    X[rng.random((n, p)) < rng.choice([0, 0, 0.1, 0.5])] = np.nan
    roles = {
        role: [odd_variable(rng, f"{role}{k}", n) for k in range(rng.choice([0, 0, 1, 2]))]
        for role in ("covariates", "confounds", "subgroups", "clinical")
    }
    targets = [odd_variable(rng, f"y{k}", n, 0.2) for k in range(rng.choice([1, 1, 1, 2]))]
    X[:, 0] += rng.choice([0, 9]) * np.nan_to_num(targets[0].values)
    person = rng.integers(n, size=n) if rng.random() < 0.3 else np.arange(n)
    return Study(
        X=X,
        targets=targets,
        person=person,
        family=person // 2 if rng.random() < 0.3 else None,
        site=rng.integers(3, size=n) if rng.random() < 0.4 else None,
        **roles,
    )


def odd_settings(rng, study):
    common = {"permutations": 2, "bootstraps": 20}
    suits_protocol = len(study.targets[0].levels) == 2 and not (study.confounds or study.sites)
    if rng.random() < (0.8 if suits_protocol else 0.02):
        return PredictSettings(protocol="baranger2021", **common)
    chosen = {
        name: str(rng.choice(allowed))
        for name, allowed in CHOICES.items()
        if name not in ("protocol", "models") and rng.random() < 0.3
    }
    models = rng.choice(list(CHOICES["models"]), rng.choice([0, 1]), replace=False).tolist()
    return PredictSettings(repeats=1, inner_folds=2, models=tuple(models), **common, **chosen)


def outcome(seed):
    rng = np.random.default_rng(seed)
    study = odd_study(rng)
    settings = odd_settings(rng, study)
    try:
        results = analyze(study, settings)
        results.append(apply_model(results[0].model, study.take(np.arange(1 + seed % 6)), settings))
    except AppError as error:
        return str(error)
    for result in results:
        json.dumps([result.summary, result.model], allow_nan=False)
        assert all(len(pd.DataFrame(table).columns) for table in result.tables.values())
    return None


@pytest.mark.parametrize("first", [0, 30])
def test_odd_studies_give_a_result_or_a_message(first):
    refusals = [outcome(seed) for seed in range(first, first + 30)]
    assert refusals.count(None) >= 8
    assert not any("damaged" in message for message in filter(None, refusals))
