"""Check norms on the healthy people of real studies.

    python benchmarks/norms_real.py STUDY ... [--splits 100]

Each STUDY holds parcels.tsv, and bids/participants.tsv with age, sex and perhaps group and site.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from bids_myelin.stats.norms.deviations import apply_norms, fit_deviations, fit_to
from bids_myelin.stats.norms.extremes import EXTREME_Z, find_excess
from bids_myelin.study import Study, Variable

N_ADDED = 10  # controls from whom a new site is estimated
N_SPLIT = 100  # controls who are split into two groups at random


def healthy_people(folder: Path) -> Study:
    values = pd.read_csv(folder / "parcels.tsv", sep="\t", index_col=0)
    people = pd.read_csv(folder / "bids/participants.tsv", sep="\t", index_col=0).loc[values.index]
    if "group" in people:
        people = people[people.group.isin(["control", "HC"])]
    confounds = Variable.numeric("age", people.age), Variable.categorical("sex", people.sex)
    study = Study(X=values.loc[people.index], confounds=confounds, site=people.get("site"))
    return study if "site" in people else replace(study, site=["one"] * len(people))


def tails(z: np.ndarray) -> str:
    size = np.abs(z[~np.isnan(z)])
    return ", ".join(f"{np.mean(size > limit):.2%} beyond {limit}" for limit in (EXTREME_Z, 3, 4))


def held_out(study: Study) -> None:
    z = fit_deviations(study, np.ones(len(study.X), dtype=bool)).z
    print(f"  held out, {len(z)} people: {tails(z)}")
    people = pd.DataFrame(
        {"mean z": z.mean(axis=1), "extreme": (np.abs(z) > EXTREME_Z).mean(axis=1)}
    )
    for name, labels in (
        ("fifth of age", pd.qcut(study.confounds[0].values, 5)),
        ("site", study.site),
    ):
        for column, groups in (
            (each, people[each].groupby(labels, observed=True)) for each in people
        ):
            if len(groups) > 1:
                p = stats.f_oneway(*(own.dropna() for _, own in groups)).pvalue
                low, high = groups.mean().min(), groups.mean().max()
                print(f"  {column} by {name}: {low:.3f} to {high:.3f}, p {p:.2f}")


def new_sites(study: Study, rng: np.random.Generator) -> None:
    controls, others = [], []
    for site in np.unique(study.site):
        new = study.take(study.site == site)
        is_added = rng.permutation(len(new.X)) < N_ADDED
        z = apply_norms(fit_to(study, study.site != site), new, is_added).z
        controls.append(z[is_added])
        others.append(z[~is_added])
    print(f"  each site as a new one, its {N_ADDED} controls: {tails(np.vstack(controls))}")
    print(f"  each site as a new one, its other people: {tails(np.vstack(others))}")


def false_findings(study: Study, n_splits: int, rng: np.random.Generator) -> None:
    found = []
    for seed in range(n_splits):
        # Sites come whole and in a random order, and the "patients" are the older on average.
        sites = rng.permutation(np.unique(study.site)).argsort()[
            np.unique(study.site, return_inverse=True)[1]
        ]
        some = study.take(np.lexsort((rng.random(len(sites)), sites))[:N_SPLIT])
        ranks = stats.rankdata(some.confounds[0].values) / len(some.X)
        is_reference = rng.random(len(ranks)) < 0.8 - 0.5 * ranks
        scored = fit_deviations(some, is_reference)
        rows = scored.withheld == ""
        test = find_excess(scored.blind[rows], some.take(rows), ~is_reference[rows], 99, seed)
        found.append([test.p <= 0.05, test.p_fwer.min() <= 0.05])
    print("  false findings: {:.1%} overall, {:.1%} in any region".format(*np.mean(found, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, nargs="+")
    parser.add_argument("--splits", type=int, default=100)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    for folder in args.studies:
        print(folder.name, flush=True)
        held_out(study := healthy_people(folder))
        if len(set(study.site)) > 1:
            new_sites(study, rng)
        if args.splits and len(study.X) > N_SPLIT:
            false_findings(study, args.splits, rng)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
