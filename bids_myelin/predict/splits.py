"""Outer and inner folds. None of them divides a person or a family."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from bids_myelin.predict.settings import PredictSettings
from bids_myelin.study.design import Design, Labels, rows_by_code

N_DRAWS = 50
# Tuning holds out a family of each class, and must still have one to learn from.
FAMILIES_PER_CLASS = 2


class Folds(NamedTuple):
    """The rows that each fold holds out. It trains on everyone unrelated to them."""

    tests: list[np.ndarray]
    n_repeats: int = 1

    @property
    def per_repeat(self) -> int:
        return len(self.tests) // self.n_repeats


def deal(
    design: Design, strata: Sequence[np.ndarray], n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each row a fold, dealing like families round in turn so that folds are alike."""
    sizes = np.bincount(design.family)
    present = sizes.nonzero()[0]
    count = sizes[present]
    means = [np.bincount(design.family, key)[present] / count for key in (design.site, *strata)]
    drawn = rng.random(len(present)).argsort()
    order = drawn[np.lexsort([key[drawn] for key in (means[0], count, *means[:0:-1])])]
    fold_of = np.empty_like(sizes)
    fold_of[present[order]] = np.arange(len(present)) % n_folds
    return fold_of[design.family]


def inner_folds(
    design: Design, labels: Labels, n_folds: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Draw folds for tuning, or None if no draw leaves every class in every training set."""
    strata = [labels.strata()]
    for _ in range(N_DRAWS):
        folds = deal(design, strata, n_folds, rng)
        if _least_spread(folds, labels) >= 2:
            return folds
    return None


def family_folds(design: Design, labels: Labels) -> np.ndarray | None:
    """Make each family a fold for tuning, or give None if some class has only one."""
    family = design.family
    is_enough = _least_spread(family, labels) > 1 if labels.n_classes else design.n_families > 1
    return family if is_enough else None


def _least_spread(folds: np.ndarray, labels: Labels) -> int:
    """Count the folds that hold the class which is in fewest."""
    if not labels.n_classes:
        return int(folds.max()) + 1
    held = np.zeros((labels.n_classes, folds.max() + 1), dtype=bool)
    held[labels.y.astype(int), folds] = True
    return int(held.sum(axis=1).min())


def outer_folds(
    design: Design, targets: Sequence[Labels], settings: PredictSettings, rng: np.random.Generator
) -> Folds:
    """Draw the folds of a cross-validation scheme, the same for all targets."""
    cv, n_folds, n_repeats = settings.cv, settings.folds or 2, settings.repeats or 1
    if cv == "loo":
        return Folds(rows_by_code(design.family))
    if cv == "leave-site-out":
        return Folds(rows_by_code(design.site))
    if cv == "pairs":
        people = rows_by_code(design.person)
        sides = [[rows for rows in people if targets[0].y[rows[0]] == side] for side in (0, 1)]
        return Folds([np.concatenate(pair) for pair in product(*sides)])
    draws = [_best_deal(design, targets, n_folds, rng) for _ in range(n_repeats)]
    return Folds([rows for folds in draws for rows in rows_by_code(folds)], n_repeats)


def _best_deal(
    design: Design, targets: Sequence[Labels], n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Deal until every class is in every fold, or else as widely spread as can be found."""
    strata = [labels.strata() for labels in targets]
    classes = [
        (known := ~np.isnan(y), Labels(y[known], n_classes))
        for y, n_classes in targets
        if n_classes
    ]
    draws = []
    for _ in range(N_DRAWS):
        folds = deal(design, strata, n_folds, rng)
        spread = min(
            (_least_spread(folds[known], each) for known, each in classes), default=n_folds
        )
        if spread == n_folds:
            return folds
        draws.append((spread, folds))
    return max(draws, key=lambda draw: draw[0])[1]


def families_per_class(design: Design, labels: Labels) -> np.ndarray:
    """Count the families that have each class, or that have the target if it is a number."""
    known = ~np.isnan(labels.y)
    holds = np.zeros((labels.n_classes or 1, design.family.max(initial=0) + 1), dtype=bool)
    holds[labels.y[known].astype(int) if labels.n_classes else 0, design.family[known]] = True
    return holds.sum(axis=1)
