"""Check on real studies what is said of one person: gaps, intervals, probabilities, withholding.

    python benchmarks/new_people.py DATA [--splits 20] [--parts gaps apply sites]

DATA holds the folders abide, nspn and baranger2021, each with parcels.tsv and
bids/participants.tsv. Each split trains on a random 70% of the people, and judges the others.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from gap_errors import METHOD, transfer
from threadpoolctl import threadpool_limits

from bids_myelin.predict import PredictSettings, Study, Variable, analyze, apply_model

CONTROLS = {"abide": "control", "nspn": None, "baranger2021": "HC"}
ONCE = replace(METHOD, repeats=1)
UNTESTED = PredictSettings(permutations=0, bootstraps=0)
SCALE = 1.3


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
    tables = transfer(study, Variable.categorical("side", ~rows), rows, ONCE).tables
    others = tables["groups"].take(slice(1, 2))
    found = {key: others[key][0] for key in ("n_people", "r_gap", "r_corrected_gap", "coverage")}
    return found | {"corrected": np.isfinite(tables["everyone"]["corrected_gap"][~rows]).mean()}


def judged(model: dict, new: Study) -> dict:
    summary = apply_model(model, new, UNTESTED).summary
    scaled = apply_model(model, replace(new, X=new.X * SCALE), UNTESTED).summary
    found = {"n": len(new.X), "withheld": summary["n_withheld"] / len(new.X)}
    found["withheld_if_scaled"] = scaled["n_withheld"] / len(new.X)
    if "coverage" in summary["scores"]:
        found["coverage"] = summary["scores"]["coverage"]
    return found


def applied(data: Path, name: str, target: str, seed: int) -> dict:
    """Apply a saved model to new people of its own sites."""
    study = load(data / name, target)
    rows = training_rows(study, seed)
    model, new = analyze(study.take(rows), ONCE)[0].model, study.take(~rows)
    found = judged(model, new)
    for label, each in (("calibrated", model), ("raw", model | {"reliability": None})):
        if new.targets[0].levels:
            p = apply_model(each, new, UNTESTED).tables["predictions"]["probability"]
            is_right = (p > 0.5) == new.targets[0].values
            found[f"sure_{label}"] = np.nanmean(np.maximum(p, 1 - p))
            found[f"right_{label}"] = is_right[~np.isnan(p)].mean()
            found[f"log_loss_{label}"] = -np.nanmean(np.log(np.abs(1 - new.targets[0].values - p)))
    return found


def sites(data: Path, name: str, *, from_one: bool) -> pd.Series:
    """Apply a model of age to a new site, after training on all other sites or on one large one."""
    study, found = load(data / name, "age"), []
    for site in np.unique(study.site):
        rows = (study.site == site) == from_one
        if rows.sum() >= 55:
            model = analyze(study.take(rows), ONCE)[0].model
            new = (study.take(study.site == other) for other in np.unique(study.site[~rows]))
            found += [judged(model, each) for each in new]
    table = pd.DataFrame(found)
    weights = table.notna().mul(table.pop("n"), axis=0)[table.columns]
    return (table * weights).sum() / weights.sum()


def show(title: str, rows: list[dict]) -> None:
    print(title, pd.DataFrame(rows).agg(["mean", "sem"]).round(3).to_string(), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--parts", nargs="+", default=["gaps", "apply", "sites"])
    args = parser.parse_args()
    seeds = range(args.splits)
    for name in CONTROLS:
        if "gaps" in args.parts:
            show(f"{name}: gaps", [gaps(args.data, name, seed) for seed in seeds])
        for target in ("age", "sex") if "apply" in args.parts else ():
            show(f"{name}: {target}", [applied(args.data, name, target, seed) for seed in seeds])
        for from_one in (False, True) if "sites" in args.parts and name != "baranger2021" else ():
            found = sites(args.data, name, from_one=from_one).round(3).to_dict()
            print(f"{name}: new sites, from {'one' if from_one else 'all others'}", found)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
