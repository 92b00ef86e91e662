"""Measure how often the default analysis finds something in noise, and how often in signal.

    python benchmarks/false_positives.py [--studies 200] [--first 0] [--permutations 39]
        [--designs NAME ...] [--log FILE]

Each study runs at one repeat, and is seeded by its number. With --log, a stopped run resumes.
An exact test without ties has a mean p of (m + 2) / (2m + 2) for m permutations.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from simulated_studies import DESIGNS, N_PLANTED, plant
from threadpoolctl import threadpool_limits

from bids_myelin.predict import PredictSettings, analyze

LEVEL = 0.05
PLANTED = "+effect"


def run_study(design: str, number: int, permutations: int) -> dict[str, float]:
    name = design.removesuffix(PLANTED)
    study = DESIGNS[name](np.random.default_rng([number, *name.encode()]))
    n_planted = N_PLANTED if design.endswith(PLANTED) else 0
    settings = PredictSettings(
        repeats=1, permutations=permutations, bootstraps=0, learning_curve=False, seed=number
    )
    [result] = analyze(plant(study) if n_planted else study, settings)
    summary, features = result.summary, result.tables["features"]
    found, found_by_fdr = (features[column] <= LEVEL for column in ("p_fwer", "p_fdr"))
    return {
        "score": summary["scores"][summary["main_score"]],
        "p_value": summary["p_value"],
        "false_parcel": bool(found[n_planted:].any()),
        "false_share": found_by_fdr[n_planted:].sum() / max(found_by_fdr.sum(), 1),
        "planted_found": found[:n_planted].sum() / N_PLANTED,
    }


def rate(hits: list[float]) -> str:
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci()
    return f"{np.mean(hits):.1%} ({100 * low:.1f}-{100 * high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first study's number")
    parser.add_argument("--permutations", type=int, default=39)
    parser.add_argument("--designs", nargs="+", default=[*DESIGNS, f"independent{PLANTED}"])
    parser.add_argument("--log", type=Path, help="a file that keeps each finished study")
    args = parser.parse_args()
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    done = {tuple(key): row for *key, row in map(json.loads, lines)}
    numbers = range(args.first, args.first + args.studies)
    print("| Design | Studies | Mean score | Mean p | p <= 0.05 | Any false parcel | FDR | Found |")
    print("|---|---|---|---|---|---|---|---|")
    for design in args.designs:
        keys = [(design, number, args.permutations) for number in numbers]
        for key in keys:
            if key not in done:
                done[key] = run_study(*key)
                if args.log:
                    with args.log.open("a") as log:
                        print(json.dumps([*key, done[key]]), file=log)
        rows = [done[key] for key in keys]
        column = {name: [row[name] for row in rows] for name in rows[0]}
        cells = [
            design,
            str(len(rows)),
            f"{np.mean(column['score']):.3f}",
            f"{np.mean(column['p_value']):.3f}",
            rate([p_value <= LEVEL for p_value in column["p_value"]]),
            rate(column["false_parcel"]),
            f"{np.mean(column['false_share']):.1%}",
            f"{np.mean(column['planted_found']):.1%}" if design.endswith(PLANTED) else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
