"""Each region's tie to the target: one linear model, for every table and figure."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from bids_myelin.stats.kernels.columns import column_moments, standardize
from bids_myelin.stats.linear import (
    Adjusted,
    LinearTest,
    Spread,
    adjust_by_gaps,
    linear_test,
    residuals,
    weighted_base,
)
from bids_myelin.stats.parcel_qa import screen
from bids_myelin.stats.shuffled import TIED, Scales, ShuffledTest, column_blocks
from bids_myelin.stats.shuffles import Shuffler, is_clock
from bids_myelin.stats.terms import Terms
from bids_myelin.study import Study, Variable, factor_columns, indicator_matrix
from bids_myelin.study.design import Design

_LEAST_P = np.finfo(float).tiny


class Adjustment(NamedTuple):
    """The columns that a linear model allows for, and the variables of each curve or product."""

    columns: np.ndarray
    terms: list[list[str]]


def adjustment(
    variables: Sequence[Variable], Y: np.ndarray, tested: np.ndarray, design: Design
) -> Adjustment:
    """Give the variables' columns, and the curves and interactions that the data call for.

    Parameters
    ----------
    variables
        The confounds, covariates and sites.
    Y : (scans, responses)
        The regions, in any unit. NaN is missing.
    tested : (scans, columns)
        The term whose effect is wanted.
    design
        The scans' people.

    Returns
    -------
    Adjustment
        Its `columns` are (scans, columns), without an intercept.
    """
    plain, factors = indicator_matrix(variables, len(Y)), factor_columns(variables)
    responses = standardized(Y), standardized(tested)
    if not (terms := Terms.fit(plain, factors, *responses, design)):
        return Adjustment(plain, [])
    names = [each.name for each in variables for _ in range(len(each.levels) or 1)]
    named = [[names[column] for column in columns] for columns in terms.columns(factors)]
    further = np.nan_to_num(terms.encode(plain, factors))
    return Adjustment(np.hstack([plain, further]), [*map(list, dict.fromkeys(map(tuple, named)))])


def log_evidence(p: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Give -log p, which stays finite."""
    return -np.log(np.clip(p, _LEAST_P, 1))


def standardized(Y: np.ndarray) -> np.ndarray:
    """Give columns a mean of 0 and an SD of 1. A constant one becomes 0, and NaN stays."""
    Y = np.ascontiguousarray(Y)
    _, mean, sd, _ = column_moments(Y)
    return standardize(Y, np.arange(len(sd)), mean, 1 / np.where(sd > 0, sd, np.inf), np.nan)


class Term(NamedTuple):
    """What a linear model tests, and what it allows for beside the background."""

    columns: np.ndarray  # (scans, columns)
    beside: np.ndarray  # likewise
    contrast: str  # what a positive sign means
    is_difference: bool  # between classes, and so sized by Cohen's d and not by r
    classes: Variable  # each of its levels has its own spread

    @classmethod
    def of(cls, target: Variable) -> Self:
        """Test a variable itself."""
        nothing = np.empty((len(target.values), 0))
        return cls(target.contrasts(), nothing, target.direction, bool(target.levels), target)


class RegionModel:
    """Regresses each parcel on a term, beyond the study's background variables.

    Parameters
    ----------
    study
        The parcels, the background, and who belongs with whom.
    target
        The variable that shuffles move.
    term
        What is tested, which is made from the target. By default it is the target itself.
    adjusted
        The background's columns, if they are not to be chosen from these parcels.
    is_paired
        Whether shuffles also swap a person's visits. So they do, unless `adjusted` is given, for a
        target that only tells visits apart, and then only each person's own change is tested.
    as_published
        Gives the authors' plain model: straight lines, and one variance for everyone.
    """

    def __init__(
        self,
        study: Study,
        target: Variable,
        term: Term | None = None,
        adjusted: Adjustment | None = None,
        *,
        is_paired: bool = False,
        as_published: bool = False,
    ):
        self.study, self.target, self.term = study, target, term or Term.of(target)
        self.design, self.as_published = Design.of(study), as_published
        self._take(study.X, study.feature_names)
        self.adjustment, self.is_paired = adjusted or self.adjustment_of(target), is_paired
        if not (adjusted or as_published) and is_clock(target, self.design):
            # Rounding keeps equal means equal, whatever order the sums were made in.
            means = self.design.own_means(target.contrasts()).round(12)
            columns = np.hstack([self.adjustment.columns, means])
            self.adjustment, self.is_paired = self.adjustment._replace(columns=columns), True

    def on(self, X: np.ndarray, names: ArrayLike) -> Self:
        """Give the same model and shuffles for other (scans, regions), such as networks."""
        other = copy(self)
        other._take(X, names)
        return other

    def _take(self, X: np.ndarray, names: ArrayLike) -> None:
        # All that vary, so that the target has no say in which are tested.
        self._X, self.parcels = X, screen(X, X.shape[1], "none").kept.nonzero()[0]
        self._names, self.names = names, np.array(names)[self.parcels]
        for cached in ("residuals", "shuffled"):
            vars(self).pop(cached, None)

    @property
    def adjust(self) -> np.ndarray:
        """All the columns that stand beside the tested ones, without an intercept."""
        return np.hstack([self.adjustment.columns, self.term.beside])

    @property
    def spread(self) -> Spread | None:
        return self.spread_of(self.term.classes)

    @cached_property
    def shuffler(self) -> Shuffler:
        background = (*self.study.confounds, *self.study.covariates)
        adjust = self.adjustment.columns
        return Shuffler(
            self.design, self.target, background, adjust, reorders_visits=self.is_paired
        )

    def test(self) -> LinearTest:
        """Test the term in each of `parcels`."""
        return linear_test(self.values(), self.term.columns, self.adjust, self.spread)

    def observed(self) -> np.ndarray:
        """Give the evidence that stands against the shuffles'."""
        return self.evidence()

    def adjustment_of(self, tested: Variable) -> Adjustment:
        """Give what to allow for beside any variable, which may itself be of the background."""
        others = [each for each in self.study.background if each.name != tested.name]
        if self.as_published or not others:
            return Adjustment(indicator_matrix(others, len(tested.values)), [])
        return adjustment(others, self.values(), tested.contrasts(), self.design)

    def spread_of(self, tested: Variable) -> Spread | None:
        """Let each class of a variable have its own spread."""
        classes = tested.values if tested.levels else None
        return None if self.as_published else Spread.of(self.design, classes)

    def evidence(
        self, source: np.ndarray | None = None, scales: Scales | None = None
    ) -> np.ndarray:
        """Give each parcel's -log p when each row takes the target of the row that `source` names.

        Unlike t or F, p is on one scale however the spread differs between classes. With `scales`,
        the row's deviations take that other row's size too. Several shuffles may be given as rows.
        """
        if source is None:
            return self.evidence(np.arange(len(self.study.X))) * TIED
        test = self.shuffled
        p = [
            fdtrc(max(test.df, 1), df_residual.astype(float), root.astype(float) ** 2)
            for root, df_residual in test.statistics(np.atleast_2d(source), scales)
        ]
        return log_evidence(p).reshape(*source.shape[:-1], len(self.parcels))

    @cached_property
    def shuffled(self) -> ShuffledTest:
        (base, left, spread), target = self.residuals
        assert spread is not None
        blocks = (left[:, columns] for columns in column_blocks(*left.shape))
        return ShuffledTest(blocks, len(self.parcels), base, target, spread)

    def values(self) -> np.ndarray:
        """Give the (scans, parcels) that are tested."""
        return self._X.take(self.parcels, axis=1)

    @cached_property
    def residuals(self) -> tuple[Adjusted, np.ndarray]:
        """The parcels and the term less all that is allowed for. A gap is a residual of 0."""
        Y, adjust, spread = self.values(), self.adjust, self.spread
        assert spread is not None
        left, base = np.zeros_like(Y), weighted_base(adjust, spread)
        for rows, columns, adjusted in adjust_by_gaps(Y, adjust, spread):
            if adjusted.left.shape == left.shape:
                left = adjusted.left
            else:
                left[np.ix_(rows, columns)] = adjusted.left
        contrasts = self.term.columns * np.sqrt(spread.weights)[:, None]
        target = residuals(contrasts, base)
        target *= np.linalg.norm(target, axis=0) > 1e-9 * np.abs(contrasts).max()
        return Adjusted(base, left, spread), target
