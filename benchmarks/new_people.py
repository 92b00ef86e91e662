"""Check on real studies what is said of one person: gaps, intervals, probabilities, withholding.

    python benchmarks/new_people.py DATA [--splits 20] [--parts gaps apply sites wild]

DATA holds the folders abide, nspn and baranger2021, each with parcels.tsv and
bids/participants.tsv. Each split trains on a random 70% of the people, and judges the others.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gap_errors import METHOD, transfer
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Analysis, PredictSettings, Study, Variable, analyze, apply_model
from bids_myelin.predict.result import Result

CONTROLS = {"abide": "control", "nspn": None, "baranger2021": "HC"}
ONCE = replace(METHOD, repeats=1)
UNTESTED = PredictSettings(permutations=0, bootstraps=0)
SCALE = 1.3
N_SITES = {"abide": (1, 2, 3, None), "nspn": (1, None)}  # to train on
elsewhere = partial(apply_model, settings=UNTESTED)
at_home = partial(elsewhere, same_scanner=True)


def load(folder: Path, target: str, only: str | None = None) -> Study:
    """Read a study with its sites, keeping `only` one group if that is given."""
    X = pd.read_csv(folder / "parcels.tsv", sep="\t", index_col=0)
    people = pd.read_csv(folder / "bids/participants.tsv", sep="\t", index_col=0).loc[X.index]
    people = people[people["group"] == only] if only else people
    kind = Variable.numeric if target == "age" else Variable.categorical
    targets = (kind(target, people[target]),)
    return Study(X=X.loc[people.index], targets=targets, site=people.get("site"))


def training_rows(study: Study, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(study.X)) < 0.7 * len(study.X)


def gaps(data: Path, name: str, seed: int) -> dict:
    """Correlate the gaps with age in controls who trained neither a model nor the correction."""
    study = load(data / name, "age", CONTROLS[name])
    rows = training_rows(study, seed)
    result = transfer(study, Variable.categorical("side", ~rows), rows, ONCE)
    tables = result.tables
    others = tables["groups"].take(slice(1, 2))
    found = {key: others[key][0] for key in ("n_people", "r_gap", "r_corrected_gap", "coverage")}
    saved = at_home(result.model, study.take(~rows)).tables["predictions"]
    gap = pd.Series(saved["corrected_gap"])
    found |= {"r_saved": gap.corr(pd.Series(saved["observed"])), "mean_saved": gap.mean()}
    return found | {"corrected": np.isfinite(tables["everyone"]["corrected_gap"][~rows]).mean()}


def judged(model: dict, new: Study, apply: Callable[[dict, Study], Result]) -> dict:
    plain, scaled = (apply(model, replace(new, X=new.X * scale)) for scale in (1, SCALE))
    summary = plain.summary
    found = {"n": len(new.X), "withheld": summary["n_withheld"] / len(new.X)}
    found["withheld_if_scaled"] = scaled.summary["n_withheld"] / len(new.X)
    for label, result in (("told", plain), ("told_if_scaled", scaled)):
        found[label] = np.isfinite(result.tables["predictions"].get("low", np.nan)).mean()
    return found | {"coverage": summary["scores"].get("coverage", np.nan)}


def applied(data: Path, name: str, target: str, seed: int) -> dict:
    """Apply a saved model to new people of its own sites."""
    study = load(data / name, target)
    rows = training_rows(study, seed)
    model, new = analyze(study.take(rows), ONCE, keep_wild=True)[0].model, study.take(~rows)
    found = judged(model, new, at_home)
    for label, each in (("calibrated", model), ("raw", model | {"reliability": None})):
        if new.targets[0].levels:
            p = at_home(each, new).tables["predictions"]["probability"]
            is_right = (p > 0.5) == new.targets[0].values
            found[f"sure_{label}"] = np.nanmean(np.maximum(p, 1 - p))
            found[f"right_{label}"] = is_right[~np.isnan(p)].mean()
            found[f"log_loss_{label}"] = -np.nanmean(np.log(np.abs(1 - new.targets[0].values - p)))
    return found


def sites(data: Path, name: str, n_sites: int | None, n_draws: int) -> pd.Series:
    """Apply a model of age to new sites, after training on some others or on all of them.

    Intervals are forced where the model would give none, to show whether it is right to refuse.
    """
    study, found, rng = load(data / name, "age"), [], np.random.default_rng(0)
    names = np.unique(study.site)
    draws = [np.setdiff1d(names, [each]) for each in names]
    if n_sites == 1:
        draws = [[each] for each in names if (study.site == each).sum() >= 55]
    elif n_sites:
        draws = [rng.choice(names, n_sites, replace=False) for _ in range(n_draws)]
    for chosen in draws:
        model = analyze(study.take(np.isin(study.site, chosen)), ONCE, keep_wild=True)[0].model
        model["reliability"]["n_sites"] = len(names)
        found += [
            judged(model, study.take(study.site == new), elsewhere)
            for new in np.setdiff1d(names, chosen)
        ]
    table = pd.DataFrame(found)
    weights = table.notna().mul(table.pop("n"), axis=0)[table.columns]
    return (table * weights).sum() / weights.sum()


def wild(data: Path, name: str, n_draws: int) -> pd.DataFrame:
    """Put one decimal point in the wrong place, and see what R2 loses and whether a run stops."""
    study, found, rng = load(data / name, "age"), [], np.random.default_rng(0)
    for draw in range(n_draws + 1):
        X = study.X.copy()
        X[rng.integers(len(X)), rng.integers(X.shape[1])] *= 10 if draw else 1
        slipped = replace(study, X=X)
        r2 = analyze(slipped, ONCE, keep_wild=True)[0].summary["scores"]["r2"]
        found.append({"stops": bool(Analysis(slipped, ONCE).wild_values()), "r2": r2})
    table = pd.DataFrame(found)
    print(f"{name}: as it is,", found[0])
    return (table.r2[0] - table.r2[1:]).groupby(table.stops).agg(["size", "min", "max"])


def show(title: str, rows: list[dict]) -> None:
    print(title, pd.DataFrame(rows).agg(["mean", "sem"]).round(3).to_string(), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--parts", nargs="+", default=["gaps", "apply", "sites", "wild"])
    args = parser.parse_args()
    seeds = range(args.splits)
    for name in CONTROLS:
        if "gaps" in args.parts:
            show(f"{name}: gaps", [gaps(args.data, name, seed) for seed in seeds])
        for target in ("age", "sex") if "apply" in args.parts else ():
            show(f"{name}: {target}", [applied(args.data, name, target, seed) for seed in seeds])
        for n_sites in N_SITES.get(name, ()) if "sites" in args.parts else ():
            found = sites(args.data, name, n_sites, args.splits).round(3).to_dict()
            print(f"{name}: new sites, from {n_sites or 'all others'}", found, flush=True)
        if "wild" in args.parts:
            print(wild(args.data, name, args.splits).round(3), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
