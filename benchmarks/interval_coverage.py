"""Measure how often the 95% intervals of cross-validated scores hold the truth.

    python benchmarks/interval_coverage.py [--studies 300] [--rows NUMBER ...]

The truth is the score of the cross-validated models on 50 new people for each one in the study.
The plain bootstrap, which resamples people and nothing else, is there for comparison.
"""

import argparse
from typing import Any

import numpy as np
from simulated_studies import noise, plant, study
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Analysis, PredictSettings, Variable
from bids_myelin.predict.resampling.crossval import fit_best, predict_rows
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.scoring.scores import Scorer

NEW_PER_PERSON = 50
SHOWN = {"r2": ("r2", "mae", "r"), "auc": ("auc", "balanced_accuracy", "brier")}
# The main score, the planted effect in SD, the number of people, and any settings.
ROWS: list[tuple[str, float, int, dict[str, Any]]] = [
    ("r2", 0, 86, {}),
    ("r2", 0.4, 86, {}),
    ("r2", 0.6, 86, {}),
    ("r2", 1.2, 86, {}),
    ("r2", 0.9, 40, {}),
    ("r2", 0.5, 250, {}),
    ("r2", 0.6, 86, {"repeats": 1}),
    ("r2", 0.7, 60, {"cv": "loo"}),
    ("auc", 0, 86, {}),
    ("auc", 0.6, 86, {}),
    ("auc", 0.6, 86, {"repeats": 1}),
    ("auc", 0.6, 60, {"cv": "loo"}),
    ("auc", 0.8, 30, {"cv": "pairs"}),
]


def covers(rng: np.random.Generator, score: str, size: float, n: int, options: dict) -> list[float]:
    rows = np.arange(n * (1 + NEW_PER_PERSON))
    target = Variable.categorical("group", rng.permutation(rows) % 2)
    if score == "r2":
        target = Variable.numeric("score", rng.normal(scale=0.5, size=len(rows)))
    everyone = plant(study(noise(rng, (1.0, rows)), target), size)
    settings = PredictSettings(permutations=0, seed=int(rng.integers(2**31)), **options)
    analysis = Analysis(everyone.take(rows[:n]), settings)
    [arm], folds = analysis.arms, analysis.folds
    fitted = [
        fit_best(arm.sample.take(arm.sample.design.unrelated_to(test)), arm.settings, rng)
        for test in folds.tests
    ]

    def predictions(sample, tests):
        each = enumerate(zip(fitted, tests, strict=True))
        return Predictions.join(
            [predict_rows(model, sample, test, fold, settings) for fold, (model, test) in each]
        )

    whole = build_sample(everyone, target)
    shares = np.array_split(rows[n:], folds.per_repeat) * folds.n_repeats
    truth = Scorer(whole, pooled=arm.scorer.pooled).score(predictions(whole, shares)).values
    held = predictions(arm.sample, folds.tests)
    ours, plain = (each.score(held, 500) for each in (arm.scorer, arm.scorer._replace(n_repeats=0)))
    found = [truth[score]]
    for scored, name in [*((ours, name) for name in SHOWN[score]), (plain, score)]:
        low, high = scored.interval(name)
        is_defined = not np.isnan(low + truth[name])
        found.append(low - 1e-9 <= truth[name] <= high + 1e-9 if is_defined else np.nan)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(ROWS)))
    args = parser.parse_args()
    print("| Score | People | Settings | True value | Ours | MAE or balanced accuracy", end=" ")
    print("| r or Brier | Plain bootstrap |\n|---|---|---|---|---|---|---|---|")
    for row in args.rows:
        score, _, n, options = ROWS[row]
        found = [covers(np.random.default_rng([row, k]), *ROWS[row]) for k in range(args.studies)]
        truth, *shares = np.nanmean(found, axis=0)
        cells = [score, str(n), str(options or ""), f"{truth:.2f}", *(f"{s:.1%}" for s in shares)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
