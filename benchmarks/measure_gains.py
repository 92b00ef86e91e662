"""Measure how often myelin seems to add to thickness when it adds nothing, and when it does.

    python benchmarks/measure_gains.py [--studies 100] [--designs NAME ...] [--log FILE]

The target follows thickness, and each parcel's myelin is correlated with its thickness. Only in
the designs whose names start with "adds" does the target also follow what is myelin's own. Even
studies have two classes, and odd ones a number. The method is the default, with 400 resamples.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from false_positives import LEVEL, rate
from simulated_studies import diagnosis, footprint, noise
from threadpoolctl import threadpool_limits

from bids_myelin.predict import PredictSettings, Study, Variable, analyze
from bids_myelin.predict.assembly.comparison import gain

LOG_ODDS_PER_SD = 1.7


class Design(NamedTuple):
    """`thickness` and `myelin` are the SDs of their parts of the target, beside noise of SD 1."""

    correlation: float = 0.6
    thickness: float = 1.0
    myelin: float = 0.0
    n_people: int = 120
    n_parcels: int = 40
    n_involved: int = 10
    has_structure: bool = False  # sibling pairs at three sites, and a confound


DESIGNS = {
    "correlated": Design(),
    "nearly-a-copy": Design(correlation=0.95),
    "nearly-a-copy-of-360": Design(correlation=0.95, n_people=86, n_parcels=360, n_involved=90),
    "siblings-sites-confound": Design(correlation=0.8, has_structure=True),
    "neither-predicts": Design(thickness=0),
    "adds": Design(myelin=1),
    "adds-in-300": Design(myelin=1, n_people=300),
}


def simulate(design: Design, rng: np.random.Generator, is_number: bool) -> tuple[Study, Study]:
    """Give a study of both measures, and the same study of thickness alone."""
    people, n_parcels, r = np.arange(design.n_people), design.n_parcels, design.correlation
    units = [(0.5, people // 2), (0.5, people)] if design.has_structure else [(1.0, people)]
    thickness, own = (noise(rng, *units)[:, :n_parcels] for _ in range(2))
    causes = thickness[:, : design.n_involved].sum(1), own[:, -design.n_involved :].sum(1)
    risk = np.dot([design.thickness, design.myelin], [each / each.std() for each in causes])
    X, declared = np.hstack([r * thickness + (1 - r**2) ** 0.5 * own, thickness]), {}
    if design.has_structure:
        age, site = rng.normal(size=len(people)), people // 2 % 3
        risk += 0.5 * (age + site - 1 + rng.normal(size=len(people))[people // 2])
        X += footprint(rng, age)[:, : 2 * n_parcels] + rng.normal(size=(3, 2 * n_parcels))[site]
        confounds = (Variable.numeric("age", age),)
        declared = {"confounds": confounds, "site": site, "family": people // 2}
    target = diagnosis(rng, LOG_ODDS_PER_SD * risk)
    if is_number:
        target = Variable.numeric("score", risk + rng.normal(size=len(people)))
    both = Study(X=X, targets=(target,), measure_starts=(n_parcels,), **declared)
    return both, replace(both, X=X[:, n_parcels:], feature_names=(), measure_starts=())


def run_study(name: str, number: int) -> dict:
    studies = simulate(DESIGNS[name], np.random.default_rng([number, *name.encode()]), number % 2)
    settings = PredictSettings(permutations=0, bootstraps=400, learning_curve=False, seed=number)
    [both], [without] = (analyze(study, settings) for study in studies)
    return gain(both.scored, without.scored, both.summary["main_score"])


def describe(name: str, rows: list[dict]) -> list[str]:
    """Give the cells of one design and kind of target. Coverage is of the studies' mean gain."""
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    mean = column["difference"].mean()
    covers = (column["difference_low"] <= mean) & (mean <= column["difference_high"])
    scores = f"{column['without'].mean():.2f}", f"{mean:+.3f}"
    rates = rate(column["p_value"] <= LEVEL), f"{covers.mean():.0%}"
    return [name, rows[0]["main_score"], str(len(rows)), *scores, *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS))
    parser.add_argument("--log", type=Path, help="a file that keeps each finished study")
    args = parser.parse_args()
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    done = {tuple(key): row for *key, row in map(json.loads, lines)}
    print("| Design | Score | Studies | Thickness | Mean gain | p <= 0.05 | Covered |")
    print("|---" * 7 + "|")
    for name in args.designs:
        keys = [(name, number) for number in range(args.studies)]
        for key in (key for key in keys if key not in done):
            done[key] = run_study(*key)
            if args.log:
                with args.log.open("a") as log:
                    print(json.dumps([*key, done[key]]), file=log)
        for own in (keys[::2], keys[1::2]):
            print(f"| {' | '.join(describe(name, [done[key] for key in own]))} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
