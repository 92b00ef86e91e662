"""Measure how often the 95% interval for AUC holds the truth, under the default folds.

    python benchmarks/interval_coverage.py [--studies 200]

The truth is the mean AUC of the cross-validated models on 1,000 new people.
"""

import argparse

import numpy as np
from simulated_studies import N_PEOPLE, noise, plant, study
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Analysis, PredictSettings, Variable
from bids_myelin.predict.crossval import fit_best
from bids_myelin.predict.predictions import Predictions
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.scores import Scorer

N_NEW = 1000


def covers(number: int, size: float) -> tuple[float, bool]:
    rng, rows = np.random.default_rng(number), np.arange(N_PEOPLE + N_NEW)
    everyone = plant(study(noise(rng, (1.0, rows)), Variable.categorical("group", rows % 2)), size)
    settings = PredictSettings(permutations=0, bootstraps=500, learning_curve=False)
    analysis = Analysis(everyone.take(rows[:N_PEOPLE]), settings)
    [arm], new = analysis.arms, build_sample(everyone, everyone.targets[0]).take(rows[N_PEOPLE:])
    outputs, truths = [], []
    for test in analysis.folds.tests:
        fitted = fit_best(arm.sample.take(arm.sample.design.unrelated_to(test)), arm.settings, rng)
        outputs.append(fitted.predict(arm.sample.take(test)))
        held = Predictions.gather([rows[:N_NEW]], [0], [fitted.predict(new)], [fitted.baseline])
        truths.append(Scorer(new).main_score(held))
    folds = range(len(outputs))
    held = Predictions.gather(analysis.folds.tests, folds, outputs, [fitted.baseline] * len(folds))
    low, high = arm.scorer.score(held, settings.bootstraps).interval("auc")
    return np.mean(truths), low <= np.mean(truths) <= high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    numbers = range(parser.parse_args().studies)
    print("| Shift of 10 parcels | Mean true AUC | Intervals that hold it |\n|---|---|---|")
    for size in (0, 0.6):
        truth, share = np.mean([covers(number, size) for number in numbers], axis=0)
        print(f"| {size} SD | {truth:.2f} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
