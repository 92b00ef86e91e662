"""Compare statistics for finding parcels: how many of 10 planted ones pass a family-wise 5%.

    python benchmarks/parcel_statistics.py [--studies 40]

Each statistic is judged against its own maximum over 39 shuffles, at one repeat. The model is
net-lda, since the default selects no parcels.
"""

import argparse
from dataclasses import replace

import numpy as np
from simulated_studies import N_PARCELS, N_PLANTED, independent, plant
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Analysis, PredictSettings, Study
from bids_myelin.stats.significance import step_down_p

SETTINGS = PredictSettings(models=("net-lda",), repeats=1, permutations=0, learning_curve=False)


def statistics(study: Study) -> dict[str, np.ndarray]:
    analysis = Analysis(study, SETTINGS)
    [piece], test = analysis.pieces, analysis.arms[0].regions
    sums, f = analysis.run(piece), np.zeros(N_PARCELS)
    f[test.parcels] = test.evidence()
    return {
        "selection frequency": sums["sum_selected"],
        "mean weight": np.abs(sums["sum_weight"][:, 0]),
        "Haufe pattern": np.abs(sums["sum_pattern"][:, 0]),
        "linear model p": f,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40)
    found: dict[str, list[np.ndarray]] = {}
    for number in range(parser.parse_args().studies):
        rng = np.random.default_rng(number)
        study = plant(independent(rng))
        targets = [study.targets[0].take(rng.permutation(len(study.X))) for _ in range(39)]
        null = [statistics(replace(study, targets=(target,))) for target in targets]
        for name, observed in statistics(study).items():
            p_values = step_down_p(observed, np.array([each[name] for each in null]))
            found.setdefault(name, []).append(p_values <= 0.05)
    print("| Statistic | Planted parcels found | Studies with a false parcel |\n|---|---|---|")
    for name, hits in found.items():
        true, false = np.split(np.array(hits), [N_PLANTED], axis=1)
        print(f"| {name} | {true.mean():.0%} | {false.any(axis=1).mean():.0%} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
