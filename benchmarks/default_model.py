"""Score the default model beside ridge and the elastic net, on the same folds.

    python -m benchmarks.default_model DATA design|final [--models NAME ...]

The tasks were fixed before the default was designed. The `design` half guided it, and the `final`
half is kept for the published figure. A planted task gives random labels to real or simulated
people, shifts a few regions with them, and is the mean of several such studies.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.simulated_studies import MEAN, SD, noise
from bids_myelin.predict import PredictSettings, Study, Variable, analyze

N_PLANTED_STUDIES = 8
RIVALS = ("ridge", "net", "net-lda")


class Real(NamedTuple):
    """A column to predict. Sites are always allowed for."""

    data: str
    target: str
    people: str = ""
    confounds: tuple[str, ...] = ()


class Planted(NamedTuple):
    """So many regions move by `size` SD between two classes, or for each 2 SD of a number."""

    data: str
    n_people: int
    n_regions: int
    size: float
    is_number: bool = False


TASKS: dict[str, list[Real | Planted]] = {
    "design": [
        Real("baranger2021", "group"),
        Real("baranger2021", "age"),
        Real("baranger2021", "iq"),
        Real("nspn", "sex"),
        Real("nspn", "age", "cohort == 'discovery'"),
        Real("abide", "sex"),
        Real("abide", "age", "group != 'autism'"),
        Real("abide", "fiq"),
        Real("abide", "group", "site == 'NYU'"),
        Planted("baranger2021", 86, 5, 1.0),
        Planted("baranger2021", 86, 10, 0.6),
        Planted("simulated", 86, 10, 0.7),
        Planted("nspn", 200, 3, 0.8, is_number=True),
        Planted("abide", 300, 1, 0.8),
        Planted("simulated", 60, 2, 1.4, is_number=True),
    ],
    "final": [
        Real("baranger2021", "sex"),
        Real("baranger2021", "HRSD25_baseline"),
        Real("baranger2021", "group", confounds=("age", "sex", "iq")),
        Real("nspn", "age"),
        Real("nspn", "sex", "cohort == 'validation'", ("age",)),
        Real("abide", "group"),
        Real("abide", "age", "group == 'autism'", ("sex",)),
        Real("abide", "age", "site == 'NYU'"),
        Real("abide", "fiq", "group != 'autism'", ("age", "sex")),
        Planted("baranger2021", 86, 2, 1.2),
        Planted("baranger2021", 86, 5, 1.0, is_number=True),
        Planted("nspn", 120, 10, 0.6),
        Planted("simulated", 150, 5, 0.7),
        Planted("abide", 100, 5, 0.8),
        Planted("abide", 500, 10, 0.4, is_number=True),
    ],
}


def read(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give a data set's regions, and what is known of the same people."""
    options = {"sep": "\t", "index_col": "participant_id", "na_values": [-9999]}
    regions = pd.read_csv(data / name / "parcels.tsv", **options)
    paths = [data / name / "bids" / "participants.tsv", *(data / name).glob("bids/phenotype/*.tsv")]
    people = pd.concat([pd.read_csv(path, **options) for path in paths], axis=1)
    return regions, people.loc[regions.index]


def variable(column: pd.Series) -> Variable:
    make = Variable.numeric if pd.api.types.is_numeric_dtype(column) else Variable.categorical
    return make(str(column.name), column.to_numpy())


def studies(data: Path, task: Real | Planted) -> Iterator[Study]:
    if isinstance(task, Real):
        regions, people = read(data, task.data)
        people = (people.query(task.people) if task.people else people).dropna(subset=task.target)
        has_sites = "site" in people and people["site"].nunique() > 1
        yield Study(
            X=regions.loc[people.index].to_numpy(),
            targets=(variable(people[task.target]),),
            confounds=tuple(variable(people[name]) for name in task.confounds),
            site=people["site"].to_numpy(str) if has_sites else None,
        )
        return
    n = task.n_people
    real = None if task.data == "simulated" else read(data, task.data)[0].to_numpy()
    for number in range(N_PLANTED_STUDIES):
        rng = np.random.default_rng([number, n, task.n_regions])
        X = MEAN + SD * noise(rng, (1.0, np.arange(n))) if real is None else rng.permutation(real)
        X, y = X[:n], rng.normal(scale=0.5, size=n) if task.is_number else np.arange(n) % 2
        planted = rng.choice(X.shape[1], task.n_regions, replace=False)
        X[:, planted] += task.size * np.nanstd(X[:, planted], axis=0) * y[:, None]
        yield Study(
            X=X, targets=((Variable.numeric if task.is_number else Variable.categorical)("y", y),)
        )


def score(study: Study, model: str, repeats: int) -> float:
    if model == "net-lda" and not study.targets[0].levels:
        return np.nan
    settings = PredictSettings(
        models=(model,), repeats=repeats, permutations=0, bootstraps=0, learning_curve=False
    )
    summary = analyze(study, settings, keep_wild=True)[0].summary
    return summary["scores"][summary["main_score"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("half", choices=TASKS)
    parser.add_argument("--models", nargs="+", default=["blend"])
    args = parser.parse_args()
    names = [*args.models, *RIVALS]
    print(f"| Task | {' | '.join(names)} | First less best rival |\n{'|---' * (len(names) + 2)}|")
    for task in TASKS[args.half]:
        repeats = 5 if isinstance(task, Real) else 1
        scores = np.mean(
            [[score(each, name, repeats) for name in names] for each in studies(args.data, task)], 0
        )
        lead = scores[0] - np.nanmax(scores[-len(RIVALS) :])
        print(f"| {task} | {' | '.join(f'{s:.3f}' for s in scores)} | {lead:+.3f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
