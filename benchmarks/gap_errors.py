"""Measure how often the test of the corrected gap finds a difference where only age differs.

    python benchmarks/gap_errors.py [--studies 200] [--first 0] [--designs NAME ...]

The first group trains the models. Age acts on 40 regions in the same way in every group, unless a
design plants a gap. The plain test is Welch's of the uncorrected gaps of the first two groups.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from false_positives import LEVEL, rate
from scipy.stats import ttest_ind
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Analysis, PredictSettings, Study, Variable
from bids_myelin.predict.transfer import Transfer

N_REGIONS = 40
METHOD = PredictSettings(folds=5, repeats=2, permutations=0, bootstraps=0, learning_curve=False)
N_SHUFFLES = 99


@dataclass(frozen=True)
class Design:
    """`ages` and `sizes` are each group's range and people. `signal` is age's SD in a region."""

    ages: tuple[tuple[int, int], ...] = ((20, 60), (35, 75))
    sizes: tuple[int, ...] = (80, 60)
    signal: float = 0.3
    is_curved: bool = False
    has_sites: bool = False
    has_relatives: bool = False
    planted_years: float = 0.0


DESIGNS = {
    "same_ages": Design(ages=((20, 60), (20, 60))),
    "older": Design(),
    "older_weak_signal": Design(signal=0.1),
    "oldest_only": Design(ages=((20, 60), (50, 60)), signal=0.1),
    "curved": Design(ages=((8, 60), (8, 25)), signal=0.6, is_curved=True),
    "little_overlap": Design(ages=((10, 40), (32, 70)), signal=0.6, is_curved=True),
    "small": Design(sizes=(30, 20), ages=((20, 60), (30, 65))),
    "sites_and_sex": Design(has_sites=True),
    "relatives_and_visits": Design(has_relatives=True),
    "three_groups": Design(ages=((20, 60), (35, 75), (15, 45)), sizes=(80, 40, 40)),
    "planted_5_years": Design(planted_years=5),
}


def simulate(design: Design, rng: np.random.Generator) -> tuple[Study, Variable]:
    """Give a study of age, and its groups."""
    group = np.repeat(np.arange(len(design.sizes)), design.sizes)
    age = rng.uniform(*np.array(design.ages)[group].T)
    person = family = np.arange(len(group))
    if design.has_relatives:  # in families of two across the groups, and half with two visits
        family = rng.permutation(len(group)) // 2
        person = np.sort(np.append(person, person[::2]))
        group, family = group[person], family[person]
        age = age[person] + 2 * np.append(0, np.diff(person) == 0)
    brain_age = age + design.planted_years * (group > 0)
    course = (np.log(brain_age) - 3.2) / 0.5 if design.is_curved else (brain_age - 40) / 12
    units = (np.arange(len(age)), person, family)
    X = sum(rng.normal(size=(len(age), N_REGIONS))[unit] for unit in units) / np.sqrt(3)
    X += 0.5 * rng.normal(size=(len(age), 1))[person]
    X += np.outer(course, rng.normal(0, design.signal, N_REGIONS))
    site, confounds = None, ()
    if design.has_sites:  # both go with the group, and sites with age too
        site = np.digitize(group + age / 30 + rng.normal(size=len(age)), [1.2, 2.4])
        is_man = rng.random(len(age)) < 0.3 + 0.4 * group
        X += rng.normal(0, 0.5, (3, N_REGIONS))[site] + np.outer(
            is_man, rng.normal(0, 0.4, N_REGIONS)
        )
        confounds = (Variable.categorical("sex", is_man),)
    targets = (Variable.numeric("age", age),)
    study = Study(
        X=20 + X, targets=targets, confounds=confounds, person=person, family=family, site=site
    )
    return study, Variable.categorical("group", group)


def transfer(study: Study, groups: Variable, is_training: np.ndarray, method: PredictSettings):
    """Run the analysis without its own permutation test, but with the shuffles of the gap."""
    work = Transfer(Analysis(study.take(is_training), method), study, is_training, groups)
    work.method = work.method._replace(n_shuffles=N_SHUFFLES)
    return work.finish({piece.key: work.run(piece) for piece in work.pieces})[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    args = parser.parse_args()
    print("design\ttested\tfound\tplain test found\tmean difference")
    for name in args.designs:
        found, plain, differences = [], [], []
        for number in range(args.first, args.first + args.studies):
            rng = np.random.default_rng([number, list(DESIGNS).index(name)])
            study, groups = simulate(DESIGNS[name], rng)
            tables = transfer(study, groups, groups.values == 0, METHOD).tables
            tests, gap = tables["gap_differences"], tables["everyone"]["gap"]
            sides = (gap[groups.values == code] for code in (0, 1))
            plain.append(ttest_ind(*sides, equal_var=False, nan_policy="omit").pvalue <= LEVEL)
            if np.isfinite(tests["p"]).any():
                found.append((tests["p_fwer"] <= LEVEL).any())
                differences.append(tests["difference"][0])
        print(
            name,
            len(found),
            rate(found),
            rate(plain),
            f"{np.nanmean(differences):.2f}",
            sep="\t",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
