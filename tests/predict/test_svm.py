"""Our support vector machine against scikit-learn's."""

import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC, LinearSVR

from bids_myelin.predict.models import svm
from bids_myelin.predict.models.fitting import Training


@pytest.mark.parametrize(("n", "p", "signal"), [(50, 120, 0.5), (150, 8, 0.3), (90, 3, 4)])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_it_chooses_the_cost_and_the_weights_that_scikit_learn_does(rng, n, p, signal, n_classes):
    y = (np.arange(n) % 3 == 0) * 1.0 if n_classes else rng.normal(size=n)
    Z = rng.normal(size=(n, p)) + signal * y[:, None]
    weights, folds = rng.uniform(0.3, 1, n), np.arange(n) % 5
    ours = svm.fit_svm(Training(Z, y, weights, folds, n_classes, p, 0.5))

    target = 2 * y - 1 if n_classes else (y - y.mean()) / y.std()
    tried = []
    for cost in np.array(svm.COSTS) / p:
        theirs = LinearSVC(C=cost, dual=False, tol=1e-8)
        if not n_classes:
            loss = "squared_epsilon_insensitive"
            theirs = LinearSVR(C=cost, dual=False, tol=1e-8, epsilon=svm.TUBE, loss=loss)
        margins = cross_val_predict(
            theirs,
            Z,
            target,
            cv=PredefinedSplit(folds),
            method="decision_function" if n_classes else "predict",
            params={"sample_weight": weights},
        )
        slack = 1 - target * margins if n_classes else np.abs(target - margins) - svm.TUBE
        tried.append((slack.clip(0) ** 2 @ weights, theirs))
    theirs = min(tried, key=lambda each: each[0])[1].fit(Z, target, sample_weight=weights)

    assert ours.converged
    assert ours.penalty == pytest.approx(1 / theirs.C)
    coef, expected = ours.coef[:, -1], theirs.coef_.ravel()
    if n_classes:  # our evidence is a multiple of their margin
        expected = expected * np.linalg.norm(coef) / np.linalg.norm(expected)
    else:
        expected = expected * y.std()
        np.testing.assert_allclose(
            ours.intercept, y.mean() + y.std() * theirs.intercept_, atol=1e-3
        )
    np.testing.assert_allclose(coef, expected, atol=0.01 * np.abs(expected).max())
