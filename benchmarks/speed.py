"""Time us beside R's cv.glmnet, in CPU time per tuned model. Run it on an idle machine.

python -m benchmarks.speed protocol DATA [--permutations N]   the paper's protocol, by command line
python -m benchmarks.speed untuned DATA [--permutations N]    the same on 81 people of NSPN, by sex
python -m benchmarks.speed models                             the elastic net, at many shapes
python -m benchmarks.speed default DATA --against CHECKOUT    the default analysis, beside another's

R is given cv.glmnet alone: no start-up, in-fold steps, LDA, scores or files. We pay for them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from benchmarks import paper_study
from benchmarks.glmnet_peer import Job, cv_glmnet
from benchmarks.shapes import Shape
from bids_myelin.predict.analysis import Analysis, Piece

MODEL_SHAPES = [
    Shape(40, 68),
    Shape(40, 1000, continuous=True),
    Shape(86, 68, continuous=True),
    Shape(86, 360),
    Shape(86, 360, full=True),
    Shape(300, 68),
    Shape(300, 360, continuous=True),
    Shape(300, 360, full=True),
    Shape(300, 1000),
    Shape(1000, 68, continuous=True),
    Shape(1000, 360),
    Shape(1000, 360, continuous=True, full=True),
    Shape(1000, 1000),
    Shape(10_000, 68),
    Shape(10_000, 68, continuous=True),
    Shape(10_000, 360, full=True),
    Shape(10_000, 360, continuous=True),
    Shape(10_000, 1000, continuous=True),
]
LEAST_SECONDS = 0.25
THIS_CHECKOUT = Path(__file__).parents[1]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s\t{self.cpu:.1f} CPU s\t{self.megabytes:.0f} MB"


def run_group(bids: Path, out: Path, options: list[str], checkout: Path = THIS_CHECKOUT) -> Cost:
    """Run the command. Memory is the peak over all its processes, shared pages counted once."""
    command = [Path(sys.executable).with_name("bids-myelin"), bids, out, "group", *options]
    before, peak = os.times(), 0
    variables = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    process = psutil.Popen(command, stderr=subprocess.DEVNULL, env=variables)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
            process.wait(0.2)
        except psutil.Error:
            continue
    if not (out / "group" / "main" / "summary.json").exists():
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    spent = np.subtract(os.times(), before)
    return Cost(spent[4], spent[2] + spent[3], peak / 1e6)


def paper_options(data: Path) -> tuple[Path, list[str]]:
    study = data / "baranger2021"
    return study / "bids", ["--features", str(study / "parcels.tsv"), *paper_study.ARGUMENTS]


def time_protocol(data: Path, permutations: int, scratch: Path) -> None:
    true, permuted = (
        [
            Job(*model[:2])
            for model in islice(paper_study.reference_models(data, kind), 0, None, step)
        ]
        for kind, step in [("true", 180), ("permuted", 3)]
    )
    race(*paper_options(data), true, permuted, 1833, permutations, scratch)
    if permutations:
        paper_study.compare_with_published(data, scratch / "out" / "group" / "main")


def time_untuned(data: Path, permutations: int, scratch: Path) -> None:
    """Time the protocol on real data that had no part in setting the solver's steps."""
    rng, study = np.random.default_rng(0), data / "nspn"
    people = pd.read_csv(study / "bids" / "participants.tsv", sep="\t", index_col=0)
    X = pd.read_csv(study / "parcels.tsv", sep="\t", index_col=0).sample(81, random_state=rng)
    X.to_csv(table := scratch / "parcels.tsv", sep="\t")
    X, y = X.dropna(axis=1).to_numpy(), (people.sex[X.index] == "Male").to_numpy(float)
    true = [Job(X[rows], y[rows]) for rows in (rng.permutation(81)[2:] for _ in range(10))]
    permuted = [Job(job.X, rng.permutation(job.y)) for job in true * 10]
    options = ["--features", str(table), "--target", "sex", "--positive", "Male", "--site", "none"]
    n_pairs = int(y.sum() * (1 - y).sum())
    race(study / "bids", options, true, permuted, n_pairs, permutations, scratch)


def time_default(data: Path, against: Path, scratch: Path) -> None:
    """Let two checkouts take turns at the paper's data. The first round may include compiling."""
    study = data / "baranger2021"
    options = ["--features", str(study / "parcels.tsv"), "--target", "group", "--positive", "UD"]
    for number, checkout in enumerate([against, THIS_CHECKOUT] * 3):
        cost = run_group(study / "bids", scratch / str(number), [*options, "--nprocs=1"], checkout)
        print(f"{checkout}\t{cost}")


def race(
    bids: Path,
    options: list[str],
    true: list[Job],
    permuted: list[Job],
    n_pairs: int,
    permutations: int,
    scratch: Path,
) -> None:
    """Run the whole protocol, and R on half of a sample of its models before and half after."""
    options += ["--protocol", "baranger2021", "--permutations", str(permutations)]
    true[0].ours()  # compiles, if this machine has not yet
    before = [r_seconds(jobs[::2]) for jobs in (true, permuted)]
    cost = run_group(bids, scratch / "out", options)
    theirs = np.mean([before, [r_seconds(jobs[1::2]) for jobs in (true, permuted)]], axis=0)
    n_models, each = n_pairs * (1 + permutations), np.average(theirs, weights=[1, permutations])
    print(f"{n_models:,} models\t{cost}")
    print(f"per model: R {each * 1e3:.0f} ms, we {cost.cpu / n_models * 1e3:.2f} ms")
    print(f"ratio {each * n_models / cost.cpu:.0f}")


def time_models() -> None:
    print("study\tlabels\tR, ms\twe, ms\tratio")
    for shape in MODEL_SHAPES:
        model = "net" if shape.continuous else "net-lda"
        study, settings = shape.for_python(repeats=1, models=(model,))
        analysis = Analysis(study, settings)
        train = np.delete(np.arange(shape.n_people), analysis.folds.tests[0])
        X, y = study.X[train], study.targets[0].values[train]
        family = "gaussian" if shape.continuous else "binomial"
        rng, (n_turns, n_jobs) = np.random.default_rng(0), (3, 4) if X.size < 100_000 else (1, 1)
        for kind, relabel in [("observed", np.copy), ("null", rng.permutation)]:
            piece = next(piece for piece in analysis.pieces if piece.kind == kind)
            analysis.run(piece._replace(stop=piece.start + 1))  # loads the kernels
            # The two take turns, since a shared machine's speed drifts.
            ours, theirs = [seconds_per_model(analysis, piece)], []
            for _ in range(n_turns):
                folds = [rng.permutation(len(y)) % 10 for _ in range(n_jobs)]
                theirs.append(r_seconds([Job(X, relabel(y), each, family) for each in folds]))
                ours.append(seconds_per_model(analysis, piece))
            r, we = 1e3 * np.mean(theirs), 1e3 * np.mean(ours)
            labels = "true" if kind == "observed" else "shuffled"
            print(f"{shape}\t{labels}\t{r:.0f}\t{we:.2f}\t{r / we:.0f}")


def seconds_per_model(analysis: Analysis, piece: Piece) -> float:
    start, n_models = time.process_time(), 0
    while time.process_time() < start + LEAST_SECONDS:
        analysis.run(piece)
        n_models += piece.n_models
    return (time.process_time() - start) / n_models


def r_seconds(jobs: list[Job]) -> float:
    return float(np.mean([fit.cpu_seconds for fit in cv_glmnet(jobs)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=("protocol", "untuned", "models", "default"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--permutations", type=int, default=100)
    parser.add_argument("--against", type=Path, default=THIS_CHECKOUT)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        if args.what == "protocol":
            time_protocol(args.data, args.permutations, Path(folder))
        elif args.what == "untuned":
            time_untuned(args.data, args.permutations, Path(folder))
        elif args.what == "default":
            time_default(args.data, args.against, Path(folder))
        else:
            time_models()
