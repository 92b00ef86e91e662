"""Compare our choices with cv.glmnet's, model by model.

Usage: python -m benchmarks.glmnet_agreement DATA, where DATA holds baranger2021, nspn and abide.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.glmnet_peer import CONVERGED, Job, cv_glmnet
from benchmarks.paper_study import ReferenceModel, reference_models
from bids_myelin.predict.models.lda import plain_lda


def one_se_choice(errors: np.ndarray, n: int) -> int:
    least = errors.min()
    return int((errors <= least + np.sqrt(least * (n - least) / (n - 1))).argmax())


def is_near_tie(errors: np.ndarray, n: int, ours: int) -> bool:
    """Tell whether R would choose as we did, had one person fallen the other way here and there."""
    for least in (errors.min() - 1, errors.min(), errors.min() + 1):
        nudged = np.maximum(errors + 1, least)
        lowered = [errors.argmin(), ours]
        nudged[lowered] = np.maximum(errors[lowered] - 1, least)
        if one_se_choice(nudged, n) == ours:
            return True
    return False


def posterior_error(model: ReferenceModel) -> float:
    """Fit LDA to the variables that R selected, and compare the held-out pair's posteriors."""
    coef, intercept = plain_lda(model.X[:, model.selected], model.y, 2)
    evidence = model.held_out[:, model.selected] @ coef[:, 1] + intercept[1]
    theirs = [model.answer.p_ud_for_hc, model.answer.p_ud_for_ud]
    return float(np.abs(expit(evidence + logit(model.y.mean())) - theirs).max())


def against_stored_answers(data: Path, labels: str) -> None:
    others, odd_variables, errors, n_models = [], [], {True: [], False: []}, 0
    for model in reference_models(data, labels):
        job = Job(model.X, model.y)
        fit, n_models = job.ours(), n_models + 1
        if fit.index + 1 != model.answer.index_1se:
            others.append((job, fit.index, np.array(model.answer.errors_path.split(","), int)))
        elif (odd := (fit.coef != 0) != model.selected).any():
            odd_variables.append(odd.sum())
        if model.selected.any():
            errors[model.selected.sum() <= len(model.y) - 2].append(posterior_error(model))
    converged = cv_glmnet([job for job, *_ in others], CONVERGED)
    print(f"{labels} labels: the same penalty in {n_models - len(others)} of {n_models} models")
    ties = sum(is_near_tie(counts, len(job.y), ours) for job, ours, counts in others)
    print(f"  of the other {len(others)}, {ties} turn on one person's prediction;")
    mended = sum(fit.index == other[1] for fit, other in zip(converged, others, strict=True))
    print(f"  glmnet at thresh = {CONVERGED} chooses ours in {mended}")
    most = max(odd_variables, default=0)
    print(f"  same penalty but other variables in {len(odd_variables)}, by at most {most}")
    for full_rank, found in errors.items():
        if found:
            rank = "full rank" if full_rank else "deficient rank"
            print(f"  LDA posteriors, {rank}: within {max(found):.1e} in {len(found)} models")


def draw_jobs(
    data: Path, name: str, target: str, n: int, count: int, paper_rule: bool
) -> list[Job]:
    """Draw subsamples of a data set; every other one has its labels shuffled."""
    rng = np.random.default_rng(2027)
    X = pd.read_csv(data / name / "parcels.tsv", sep="\t", index_col=0).dropna(axis=1)
    people = pd.read_csv(data / name / "bids" / "participants.tsv", sep="\t", index_col=0)
    y = people.loc[X.index, target]
    family = "gaussian" if target == "age" else "binomial"
    y = (y if target == "age" else y == y.iloc[0]).to_numpy(float)
    jobs = []
    for k in range(count):
        rows = rng.choice(len(y), n, replace=False)
        labels = rng.permutation(y[rows]) if k % 2 else y[rows]
        folds = None if paper_rule else labels.argsort(kind="stable").argsort() % 10
        jobs.append(Job(X.to_numpy()[rows], labels, folds, family))
    return jobs


def against_live_glmnet(data: Path) -> None:
    print("data\ttarget\tpeople\trule\tmodels\tsame penalty\tor as converged\tworst excess loss")
    for name, target, n, count, paper_rule in [
        ("nspn", "sex", 70, 60, True),
        ("abide", "group", 60, 60, True),
        ("baranger2021", "group", 77, 200, False),
        ("nspn", "sex", 237, 30, False),
        ("nspn", "age", 70, 100, False),
        ("nspn", "age", 237, 30, False),
        ("abide", "group", 400, 20, False),
        ("abide", "group", 1000, 10, False),
        ("abide", "age", 800, 30, False),
    ]:
        jobs = draw_jobs(data, name, target, n, count, paper_rule)
        pairs = list(zip([job.ours() for job in jobs], cv_glmnet(jobs), strict=True))
        same = sum(ours.index == theirs.index for ours, theirs in pairs)
        others = [k for k, (ours, theirs) in enumerate(pairs) if ours.index != theirs.index]
        for k, converged in zip(
            others, cv_glmnet([jobs[k] for k in others], CONVERGED), strict=True
        ):
            pairs[k] = pairs[k][0], converged
        row = [name, target, n, "1-SE" if paper_rule else "least loss", count, same]
        row.append(sum(ours.index == theirs.index for ours, theirs in pairs))
        if not paper_rule:
            losses = [(theirs.inner_loss, ours.index) for ours, theirs in pairs]
            excess = np.array([loss[min(k, len(loss) - 1)] / loss.min() - 1 for loss, k in losses])
            row.append(f"{excess.max():.2%}")
        print(*row, sep="\t", flush=True)


if __name__ == "__main__":
    for kind in ("true", "permuted"):
        against_stored_answers(Path(sys.argv[1]), kind)
    against_live_glmnet(Path(sys.argv[1]))
