"""Measure how often the 95% interval of a cross-validated score holds the truth.

    python benchmarks/interval_coverage.py [--studies 100]

The truth is the score of the cross-validated models on 600 new people. The plain bootstrap, which
resamples people and nothing else, is there for comparison.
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

N_NEW = 600


def covers(number: int, score: str, size: float, repeats: int) -> list[float]:
    rng, rows = np.random.default_rng(number), np.arange(N_PEOPLE + N_NEW)
    target = Variable.categorical("group", rng.permutation(rows) % 2)
    if score == "r2":
        target = Variable.numeric("score", rng.normal(scale=0.5, size=len(rows)))
    everyone = plant(study(noise(rng, (1.0, rows)), target), size)
    settings = PredictSettings(repeats=repeats, permutations=0)
    analysis = Analysis(everyone.take(rows[:N_PEOPLE]), settings)
    [arm], tests = analysis.arms, analysis.folds.tests
    fitted = [
        fit_best(arm.sample.take(arm.sample.design.unrelated_to(test)), arm.settings, rng)
        for test in tests
    ]

    def predictions(sample, tests):
        outputs = [
            each.predict(sample.take(test)) for each, test in zip(fitted, tests, strict=True)
        ]
        baselines = [each.baseline for each in fitted]
        return Predictions.gather(tests, range(len(tests)), outputs, baselines)

    whole = build_sample(everyone, target)
    truth = Scorer(whole).main_score(predictions(whole, [rows[N_PEOPLE:]] * len(tests)))
    held = predictions(arm.sample, tests)
    intervals = [each.score(held, 500).interval(score) for each in (arm.scorer, Scorer(arm.sample))]
    return [truth, *(low - 1e-9 <= truth <= high + 1e-9 for low, high in intervals)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    numbers = range(1000, 1000 + parser.parse_args().studies)
    print("| Score | True value | Repeats | Ours | Plain bootstrap |\n|---|---|---|---|---|")
    for score in ("auc", "r2"):
        for size in (0, 0.6):
            for repeats in (5, 1):
                found = [covers(number, score, size, repeats) for number in numbers]
                truth, ours, plain = np.mean(found, axis=0)
                print(
                    f"| {score} | {truth:.2f} | {repeats} | {ours:.0%} | {plain:.0%} |", flush=True
                )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
