"""Measure how often the default analysis finds something in noise, and how often in signal.

    python benchmarks/false_positives.py [--studies 200] [--first 0] [--permutations 19]
        [--designs NAME ...] [--model NAME] [--log FILE]

simulated_studies.py and simulated_files.py define the designs. A name such as independent+0.6
plants an effect of 0.6 SD, and sites@vertices predicts from the parcels as if they were vertices.
Each study runs at one repeat, and is seeded by its number. With --log, a stopped run resumes. An
exact test without ties has a mean p of (m + 2) / (2m + 2) for m permutations.
"""

import argparse
import io
import json
from contextlib import chdir, redirect_stderr
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from simulated_files import FILE_DESIGNS
from simulated_studies import DESIGNS, N_PLANTED, plant
from threadpoolctl import threadpool_limits

from bids_myelin.cli.main import main as command_line
from bids_myelin.predict import PredictSettings, analyze

LEVEL = 0.05
PLANTED, AS_VERTICES = "+", "@vertices"


def run_study(design: str, number: int, permutations: int, model: str) -> dict:
    name, _, size = design.removesuffix(AS_VERTICES).partition(PLANTED)
    rng = np.random.default_rng([number, *name.encode()])
    if name in FILE_DESIGNS:
        with TemporaryDirectory() as folder, chdir(folder):
            commands = FILE_DESIGNS[name](rng, Path(folder))
            return run_commands(commands, number, permutations, model)
    study = DESIGNS[name](rng)
    settings = PredictSettings(
        models=(model,),
        repeats=1,
        permutations=permutations,
        bootstraps=0,
        learning_curve=False,
        seed=number,
    )
    study = plant(study, float(size)) if size else study
    if design.endswith(AS_VERTICES):
        study = replace(study, vertices=study.X)
    [result] = analyze(study, settings, keep_wild=True)
    return findings(result.summary, result.tables["features"], N_PLANTED if size else 0)


def run_commands(commands: list[list[str]], number: int, permutations: int, model: str) -> dict:
    for level, *options in commands:
        quick = ["--no-reports", "--nprocs", "1"]
        if level == "group":
            quick += [
                "--permutations",
                str(permutations),
                "--bootstraps",
                "0",
                "--seed",
                str(number),
            ]
            if "--apply-model" not in options:
                quick += ["--model", model, "--repeats", "1", "--no-learning-curve"]
        with redirect_stderr(io.StringIO()) as log:
            if command_line(["bids", "out", level, *quick, *options]):
                return {"stopped": log.getvalue().rpartition("ERROR")[2].strip(": \n")}
    summary, table = Path("out/group/main/summary.json"), Path("out/group/main/features.tsv")
    features = pd.read_csv(table, sep="\t") if table.exists() else {"p_fwer": [], "p_fdr": []}
    return findings(json.loads(summary.read_text()), features, 0)


def findings(summary: dict, features: dict, n_planted: int) -> dict:
    if "main_score" not in summary:
        return {"stopped": " ".join(summary["notes"])}
    found, by_fdr = (np.asarray(features[column]) <= LEVEL for column in ("p_fwer", "p_fdr"))
    return {
        "score": summary["scores"][summary["main_score"]],
        "p_value": summary["p_value"],
        "false_parcel": bool(found[n_planted:].any()),
        "false_share": by_fdr[n_planted:].sum() / max(by_fdr.sum(), 1),
        "planted_found": found[:n_planted].sum() / N_PLANTED,
    }


def rate(hits: list[float]) -> str:
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci()
    return f"{np.mean(hits):.1%} ({100 * low:.1f}-{100 * high:.1f})"


def describe(design: str, studies: list[dict]) -> list[str]:
    """Give a design's cells. Rates are of the studies that gave a score."""
    rows = [row for row in studies if "stopped" not in row]
    causes = [row["stopped"] for row in studies if "stopped" in row]
    stopped = f"{len(causes)}: {causes[0][:70]}..." if causes else ""
    if not rows:
        return [design, "0", *[""] * 6, stopped]
    column = {name: [row[name] for row in rows] for name in rows[0]}
    return [
        design,
        str(len(rows)),
        f"{np.mean(column['score']):.3f}",
        f"{np.mean(column['p_value']):.3f}",
        rate([p_value <= LEVEL for p_value in column["p_value"]]),
        rate(column["false_parcel"]),
        f"{np.mean(column['false_share']):.1%}",
        f"{np.mean(column['planted_found']):.1%}" if PLANTED in design else "",
        stopped,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first study's number")
    parser.add_argument("--permutations", type=int, default=19)
    parser.add_argument("--designs", nargs="+", default=[*DESIGNS, *FILE_DESIGNS])
    parser.add_argument("--model", default="blend")
    parser.add_argument("--log", type=Path, help="a file that keeps each finished study")
    args = parser.parse_args()
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    done = {tuple(key): row for *key, row in map(json.loads, lines)}
    numbers = range(args.first, args.first + args.studies)
    titles = ["Design", "Scored", "Mean score", "Mean p", "p <= 0.05", "Any false parcel", "FDR"]
    print(f"| {' | '.join(titles)} | Found | Not scored |\n{'|---' * 9}|")
    for design in args.designs:
        keys = [(design, number, args.permutations, args.model) for number in numbers]
        for key in keys:
            if key not in done:
                done[key] = run_study(*key)
                if args.log:
                    with args.log.open("a") as log:
                        print(json.dumps([*key, done[key]]), file=log)
        print(f"| {' | '.join(describe(design, [done[key] for key in keys]))} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
