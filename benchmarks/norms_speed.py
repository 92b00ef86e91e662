"""Set our norms beside PCNtoolkit's warped BLR, for their fit to held-out people and their speed.

    python benchmarks/norms_speed.py PEER_PYTHON ABIDE [--folds 5] [--every 10]

PEER_PYTHON is a Python that has PCNtoolkit. ABIDE holds parcels.tsv and bids/participants.tsv. Both
programs get age, sex and site. We fit all regions at once, and the peer fits a sample of them, on
which both are scored. The peer's time is that of its solver alone.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from norms_errors import simulate
from norms_real import healthy_people
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from bids_myelin.stats.norms.deviations import apply_norms, fit_to
from bids_myelin.stats.norms.extremes import EXTREME_Z
from bids_myelin.study import Study

N_FOLDS = 5


def peer(python: str, study: Study, is_training: np.ndarray, regions: slice) -> dict:
    age, sex = study.confounds
    with tempfile.TemporaryDirectory() as folder:
        problem, answer = Path(folder, "problem.npz"), Path(folder, "answer.npz")
        batches = np.column_stack([sex.labels(), study.site])
        values = study.X[:, regions]
        np.savez(problem, age=age.values, batches=batches, values=values, is_training=is_training)
        script = Path(__file__).with_name("norms_peer.py").resolve()
        subprocess.run([python, "-W", "ignore", script, problem, answer], check=True, cwd=folder)
        return dict(np.load(answer))


def ours(study: Study, is_training: np.ndarray, regions: slice) -> dict:
    start = time.process_time()
    norms = fit_to(study, is_training)
    seconds = (time.process_time() - start) / study.X.shape[1]
    found = apply_norms(norms, study.take(~is_training))
    return {
        "z": found.z[:, regions],
        "log_density": found.log_density[:, regions],
        "seconds": seconds,
    }


def compare(name: str, study: Study, python: str, n_folds: int, regions: slice) -> None:
    order = np.lexsort((np.random.default_rng(0).random(len(study.X)), study.site))
    masks = [order.argsort() % N_FOLDS != fold for fold in range(n_folds)]
    values = study.X[:, regions]
    trivial = np.vstack(
        [norm.logpdf(values[~m], values[m].mean(0), values[m].std(0)) for m in masks]
    )
    runs = {
        "PCNtoolkit": [peer(python, study, mask, regions) for mask in masks],
        "bids-myelin": [ours(study, mask, regions) for mask in masks],
    }
    # We score nobody beyond the training ages, so neither program is judged on them.
    rows = ~np.isnan(np.vstack([fold["z"] for fold in runs["bids-myelin"]])).any(axis=1)
    print(f"{name}: {values.shape[1]} regions, {rows.sum()} of {len(rows)} held-out people")
    for program, folds in runs.items():
        z, density = (
            np.vstack([fold[key] for fold in folds])[rows] for key in ("z", "log_density")
        )
        msll, size = (trivial[rows] - density).mean(axis=0), np.abs(z)
        print(
            f"| {program} | {1000 * np.mean([fold['seconds'] for fold in folds]):.3g} ms "
            f"| {np.median(msll):.3f} | {msll.mean():.3f} "
            f"| {np.mean(size > EXTREME_Z):.1%} | {np.mean(size > 3):.2%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("abide", type=Path)
    parser.add_argument("--folds", type=int, default=N_FOLDS, help="how many of five to run")
    parser.add_argument("--every", type=int, default=10, help="the peer fits one region in so many")
    args = parser.parse_args()
    print("| Program | Fit, a region | Median MSLL | Mean MSLL | Beyond 1.96 | Beyond 3 |")
    compare("ABIDE", healthy_people(args.abide), args.python, args.folds, np.s_[:: args.every])
    large, _ = simulate(np.random.default_rng(0), 5300, 0, regions=148, sites=20, is_skewed=True)
    compare("Simulated, 5,300 people", large, args.python, 1, np.s_[:: 5 * args.every])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
