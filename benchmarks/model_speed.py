"""Time the shuffles of the default model beside those of the SVM, of net-lda and of the vertices.

    python -m benchmarks.model_speed [--people 86 300 1000] [--shuffles 4]

The studies are simulated noise in two classes, with 360 parcels and 59,412 vertices. A time is
the CPU milliseconds for one tuned model, with its steps and its predictions. The vertices'
components are found once for each training set, and are timed apart.
"""

import argparse
from dataclasses import replace
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.simulated_studies import noise, study
from bids_myelin.predict import Analysis, PredictSettings, Study, Variable
from bids_myelin.predict.analysis import Piece

N_VERTICES = 59_412
MODELS = ("blend", "net-lda", "svm")


def timed(of: Study, model: str, n_shuffles: int) -> tuple[float, float]:
    """Give the milliseconds for each model of the later shuffles, and of the first."""
    analysis = Analysis(of, PredictSettings(models=(model,), repeats=1))
    times = []
    for start, stop in ((0, 1), (1, 1 + n_shuffles)):
        began = process_time()
        analysis.run(Piece(0, "null", start, stop, 0))
        times.append(1000 * (process_time() - began) / (stop - start) / len(analysis.folds.tests))
    return times[1], times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[86, 300, 1000])
    parser.add_argument("--shuffles", type=int, default=4)
    args = parser.parse_args()
    print(f"| People | {' | '.join(MODELS)} | Vertices | Their components |\n{'|---' * 6}|")
    for n in args.people:
        rng = np.random.default_rng(n)
        parcels = noise(rng, (1.0, np.arange(n)))
        plain = study(parcels, Variable.categorical("group", np.arange(n) % 2))
        times = [timed(plain, model, args.shuffles)[0] for model in MODELS]
        vertices = rng.standard_normal((n, N_VERTICES), np.float32)
        vertices += parcels.astype(np.float32)[:, np.arange(N_VERTICES) % parcels.shape[1]]
        later, first = timed(replace(plain, vertices=vertices), MODELS[0], args.shuffles)
        cells = (f"{each:.3g}" for each in (*times, later, first - later))
        print(f"| {n} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
