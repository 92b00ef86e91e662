"""Measure how often z scores are extreme in healthy people, and how often the group tests err.

    python benchmarks/norms_errors.py [--studies 200] [--rows NUMBER ...]

Nobody in these studies is ill: the "patients" differ from the controls only in their confounds and
sites. So 5% of z scores should lie beyond 1.96, 0.27% beyond 3, and 5% of studies should find more
extremes in patients. A new site has its own gain, offsets and spread, and is added from controls.
"""

import argparse
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bids_myelin.stats.norms.deviations import apply_norms, fit_deviations
from bids_myelin.stats.norms.extremes import EXTREME_Z, find_excess
from bids_myelin.study import Study, Variable

N_SHUFFLES = 99
ROWS: dict[str, dict[str, Any]] = {
    "25 controls, 25 patients": {"controls": 25, "patients": 25},
    "45 controls, 45 patients": {},
    "45 controls, one region": {"regions": 1},
    "45 controls, independent regions": {"shared": 0.0, "regions": 150},
    "45 controls, skewed": {"is_skewed": True},
    "30 controls, 150 older patients": {"controls": 30, "patients": 150, "older": True},
    "150 controls at 8 unequal sites": {"controls": 150, "patients": 150, "sites": 8},
    "60 twin pairs, two visits": {"controls": 240, "patients": 120, "repeats": 2},
    "100 controls, a tenth missing": {"controls": 100, "patients": 100, "missing": 0.1},
    "a new site with 5 controls": {"controls": 200, "new": 5},
    "a new site with 20 controls": {"controls": 200, "new": 20},
}


def simulate(
    rng: np.random.Generator,
    controls: int = 45,
    patients: int = 45,
    *,
    regions: int = 60,
    sites: int = 1,
    shared: float = 0.3,
    repeats: int = 1,
    missing: float = 0,
    is_skewed: bool = False,
    older: bool = False,
) -> tuple[Study, np.ndarray]:
    """Give a study whose mean bends with age and whose spread grows, and who is a control.

    With `repeats`, people have so many visits, and families so many people.
    """
    n = controls + patients
    person, family = np.arange(n) // repeats, np.arange(n) // repeats**2
    is_control = np.arange(n) < controls
    age = 8 + 52 * np.where(older & ~is_control, rng.beta(3, 1.5, n), rng.beta(1.3, 1.7, n))[family]
    sex, lean = rng.integers(2, size=n)[person], np.linspace(1, 3, sites)
    # Patients are most common at the sites that have the fewest controls.
    among = (rng.choice(sites, n, p=each / each.sum()) for each in (lean, lean[::-1]))
    site = np.where(is_control, *among)[family]

    def noise() -> np.ndarray:
        own = rng.normal(size=(n, regions))
        return shared**0.5 * rng.normal(size=(n, 1)) + (1 - shared) ** 0.5 * own

    error = (noise() + noise()[person] + noise()[family]) / 3**0.5
    if is_skewed:
        error = np.expm1(0.35 * error) / 0.35
    spread = np.exp(0.01 * (age[:, None] - 30) + rng.normal(0, 0.15, (sites, regions))[site])
    mean = np.outer(np.log(age / 30), rng.normal(1.5, 0.7, regions)) + 0.3 * sex[:, None]
    values = 20 + mean + rng.normal(0, 0.7, (sites, regions))[site] + spread * error
    values *= rng.uniform(0.7, 1.4, sites)[site, None] / 10
    values[rng.random(values.shape) < missing] = np.nan
    confounds = Variable.numeric("age", age), Variable.categorical("sex", sex)
    return Study(X=values, confounds=confounds, site=site, person=person, family=family), is_control


def one_study(rng: np.random.Generator, new: int = 0, **design: Any) -> list[float]:
    if new:
        study, _ = simulate(rng, 2 * design["controls"], 0, sites=2)
        old, rows = study.take(study.site == "1"), np.flatnonzero(study.site == "0")[: new + 45]
        study, is_control = study.take(rows), np.arange(len(rows)) < new
        norms = fit_deviations(old, np.arange(len(old.X)) < design["controls"]).norms
        found = apply_norms(norms, study, is_control)
    else:
        study, is_control = simulate(rng, **design)
        found = fit_deviations(study, is_control)
    rows, seed = np.flatnonzero(found.withheld == ""), int(rng.integers(2**31))
    test = find_excess(found.blind[rows], study.take(rows), ~is_control[rows], N_SHUFFLES, seed)
    sizes = (np.abs(z[~np.isnan(z)]) for z in (found.z[is_control], found.z[~is_control]))
    shares = [np.mean(z > limit) if z.size else np.nan for z in sizes for limit in (EXTREME_Z, 3)]
    return [*shares, 1 - len(rows) / len(study.X), test.p <= 0.05, test.p_fwer.min() <= 0.05]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(ROWS)))
    args = parser.parse_args()
    print("| Study | Controls > 1.96 | > 3 | Others > 1.96 | > 3 | No z | Overall | Any region |")
    for number in args.rows:
        name, rng = list(ROWS)[number], np.random.default_rng(number)
        means = np.nanmean([one_study(rng, **ROWS[name]) for _ in range(args.studies)], axis=0)
        cells = (f"{v:.2%}" if place in (1, 3) else f"{v:.1%}" for place, v in enumerate(means))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
