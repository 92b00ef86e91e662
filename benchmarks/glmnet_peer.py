"""Give one problem to R's cv.glmnet and to our solver, for the benchmarks and the tests."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_myelin.predict.net import NetFit, tune_net, tune_net_loo

# glmnet's `thresh` at which it has converged; at its default, 1e-7, it stops a little short.
CONVERGED = 1e-13


@dataclass(frozen=True)
class Job:
    """A tuning problem. Without `folds` it is tuned by the paper's rule."""

    X: np.ndarray
    y: np.ndarray
    folds: np.ndarray | None = None
    family: str = "binomial"
    l1_ratio: float = 0.5
    weights: np.ndarray | None = None

    def ours(self) -> NetFit:
        if self.folds is None:
            return tune_net_loo(self.X, self.y, l1_ratio=self.l1_ratio)
        options = {"family": self.family, "l1_ratio": self.l1_ratio, "weights": self.weights}
        return tune_net(self.X, self.y, self.folds, **options)


@dataclass(frozen=True)
class GlmnetFit:
    """R's answer. Its path may stop before the hundredth penalty."""

    index: int
    cpu_seconds: float
    penalties: np.ndarray
    inner_loss: np.ndarray
    intercepts: np.ndarray
    coefs: np.ndarray


def cv_glmnet(jobs: Sequence[Job], thresh: float = 1e-7) -> list[GlmnetFit]:
    """Run the jobs in one R process on one core. `thresh` is glmnet's, with its default."""
    with tempfile.TemporaryDirectory() as folder:
        lines = ["n\tp\trule\tfamily\tl1_ratio\tthresh"]
        for k, job in enumerate(jobs, 1):
            n, p = job.X.shape
            folds = np.arange(n) if job.folds is None else job.folds
            weights = np.ones(n) if job.weights is None else job.weights
            np.column_stack([job.y, folds, weights, job.X]).tofile(Path(folder, str(k)))
            rule = "one_se" if job.folds is None else "least"
            lines.append(f"{n}\t{p}\t{rule}\t{job.family}\t{job.l1_ratio}\t{thresh}")
        Path(folder, "jobs.tsv").write_text("\n".join(lines) + "\n")
        command = ["Rscript", Path(__file__).with_name("glmnet.R"), folder]
        one_core = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(command, check=True, env=os.environ | one_core)
        return [_read(Path(folder, f"{k}.fit"), job) for k, job in enumerate(jobs, 1)]


def _read(path: Path, job: Job) -> GlmnetFit:
    numbers = np.fromfile(path)
    table = numbers[2:].reshape(-1, job.X.shape[1] + 3)
    return GlmnetFit(int(numbers[0]), numbers[1], *table[:, :3].T, table[:, 3:])
