"""The gap between a predicted and a true number: its correction, and its test between groups.

A model pulls its predictions towards the training mean, so the plain gap falls as the true number
rises. docs/one-person.md explains the method.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from bids_myelin.results.tables import GapDifferences
from bids_myelin.stats.differences import RegionModel, adjustment, standardized
from bids_myelin.stats.effects import sizes
from bids_myelin.stats.effects.analysis import MOST_PAIRED_CLASSES
from bids_myelin.stats.effects.hypotheses import Spline
from bids_myelin.stats.linear import LinearTest, Spread, span, weighted_base
from bids_myelin.stats.regressors import Regressors, regress
from bids_myelin.stats.significance import holm, permutation_p
from bids_myelin.stats.spreads import Spreads
from bids_myelin.stats.terms import LIMITS_PER_SD, Terms
from bids_myelin.study import Study, Variable, factor_columns, indicator_matrix
from bids_myelin.study.design import Design

# The pull is followed this many of the target's SDs beyond the training range, and no further.
MOST_SDS_BEYOND = 0.25
# With fewer unrelated people than this in the range that two groups share, there is no test.
FEWEST_TO_COMPARE = 5
# With fewer people, a bend in the pull would be mostly noise.
FEWEST_TO_BEND = 20


class Pull(NamedTuple):
    """What a model says of a training person with a given true number, confounds and site.

    Its `limits` and `knots` are in the number's SDs, and are rounded so that they are nobody's own.
    """

    regressors: Regressors
    terms: Terms | None
    limits: np.ndarray  # (2,)
    knots: np.ndarray  # (3,), or none for a straight line
    slopes: np.ndarray  # the intercept first

    @classmethod
    def fit(cls, study: Study, target: Variable, gain: np.ndarray) -> Self | None:
        """Learn from the training people's held-out predictions.

        Parameters
        ----------
        study, target
            Their background and true number.
        gain : (scans,)
            What the regions add to each prediction, in the target's units. NaN is withheld.

        Returns
        -------
        Pull or None
            None if too few people have a prediction, or differ in their number.
        """
        rows = ~np.isnan(gain)
        design, gain = Design.of(study).take(rows), gain[rows, None]
        if design.n_families < FEWEST_TO_COMPARE:
            return None
        variables = [each.take(rows) for each in (target, *study.background)]
        plain, factors = indicator_matrix(variables, len(gain)), factor_columns(variables)
        regressors, response = Regressors.fit(plain, design.weights(), factors), standardized(gain)
        if not regressors.factor[0]:
            return None
        steps = regressors.encode(plain, factors)[:, 0] * LIMITS_PER_SD
        limits = np.array([np.floor(steps.min()), np.ceil(steps.max())]) / LIMITS_PER_SD
        limits += [-MOST_SDS_BEYOND, MOST_SDS_BEYOND]
        spline = _spline(Variable.numeric(target.name, steps.round() / LIMITS_PER_SD), design)
        terms = Terms.fit(plain, factors, response, response, design)
        pull = cls(regressors, terms, limits, spline.knots if spline else np.empty(0), np.empty(0))
        basis = pull._basis(variables)
        is_whole = ~np.isnan(basis).any(axis=1)
        slopes = regress(basis[is_whole], gain[is_whole], design.weights()[is_whole])
        return pull._replace(slopes=slopes[:, 0])

    def gain(self, variables: Sequence[Variable]) -> np.ndarray:
        """Give the expected gain, from any scans' target and background in training's levels.

        It is NaN where that would be a guess: beyond the training range, or at a site or level
        that training lacks.
        """
        basis, (low, high) = self._basis(variables), self.limits
        is_inside = (basis[:, 0] >= low) & (basis[:, 0] <= high)
        return np.where(is_inside, self.slopes[0] + basis @ self.slopes[1:], np.nan)

    def _basis(self, variables: Sequence[Variable]) -> np.ndarray:
        plain = indicator_matrix(variables, len(variables[0].values))
        factors = factor_columns(variables)
        columns = [self.regressors.encode(plain, factors, np.nan)]
        if self.knots.size:
            columns.append(Spline(self.knots, self.limits).bend(columns[0][:, 0]))
        if self.terms:
            columns.append(self.terms.encode(plain, factors))
        return np.hstack(columns)


def _spline(target: Variable, design: Design) -> Spline | None:
    """Give the curve that is allowed for without evidence."""
    return Spline.of(target) if design.n_people >= FEWEST_TO_BEND else None


class Gaps(NamedTuple):
    """What is tested. The `study`'s one feature is each scan's gain.

    `teaching` has a length of 1, and says how much each scan's noise shapes the models' weights.
    It follows the target beyond the background, and is 0 outside the training people.
    """

    study: Study
    target: Variable
    groups: Variable
    teaching: np.ndarray

    @classmethod
    def of(
        cls,
        study: Study,
        target: Variable,
        gain: np.ndarray,
        groups: Variable,
        is_training: np.ndarray,
    ) -> Self:
        """Take what `Pull.fit` does but for everyone, with their groups and who trained."""
        roles = ("covariates", "confounds", "person", "family", "site")
        alone = Study(X=gain[:, None], **{role: getattr(study, role) for role in roles})
        spread, teaching = Spread.of(Design.of(study).take(is_training)), np.zeros(len(gain))
        background = indicator_matrix(study.background, len(gain))[is_training]
        y = target.values[is_training] * np.sqrt(spread.weights)
        teaching[is_training] = span(y[:, None], weighted_base(background, spread)).sum(axis=1)
        return cls(alone, target, groups, teaching)

    def take(self, rows: np.ndarray) -> "Gaps":
        """Keep some scans."""
        study, target, groups, teaching = self
        return Gaps(study.take(rows), target.take(rows), groups.take(rows), teaching[rows])


class GapMethod(NamedTuple):
    """Shuffles can only raise a p value. Corrected ones are multiplied by the run's `n_results`."""

    n_shuffles: int
    seed: int
    n_results: int = 1


def compare_groups(gaps: Gaps, method: GapMethod) -> GapDifferences:
    """Test each two groups at equal values of the target, within the range that both have.

    Parameters
    ----------
    gaps
        With over eight groups, each is compared with the first alone.
    method
        The shuffles, and how many results share the error rate.

    Returns
    -------
    GapDifferences
        A row for each pair, which has only its names and sizes if it cannot be tested.
    """
    n_groups = len(gaps.groups.levels)
    pairs = list(combinations(range(n_groups), 2))
    pairs = pairs if n_groups <= MOST_PAIRED_CLASSES else pairs[: n_groups - 1]
    rows = [_compare(_shared_range(gaps, pair), method) for pair in pairs]
    if not rows:
        return GapDifferences.empty()
    table = GapDifferences.stack(rows)
    table.p_fwer, is_tested = table.p.copy(), ~np.isnan(table.p)
    table.p_fwer[is_tested] = np.minimum(holm(table.p[is_tested]) * method.n_results, 1)
    return table


def _shared_range(gaps: Gaps, pair: tuple[int, int]) -> Gaps:
    """Keep two groups where both have people, since elsewhere a curve looks like a difference."""
    y, levels = gaps.target.values, [gaps.groups.levels[code] for code in pair]
    sides = [gaps.groups.values == code for code in pair]
    is_kept = sides[0] | sides[1]
    for side in sides:
        is_kept &= (y >= y[side].min(initial=np.inf)) & (y <= y[side].max(initial=-np.inf))
    groups = replace(gaps.groups, values=np.where(is_kept, gaps.groups.values, np.nan))
    return gaps._replace(groups=groups.among(levels))


def _compare(pair: Gaps, method: GapMethod) -> dict[str, object]:
    groups, whole = pair.groups, Design.of(pair.study)
    first, second = sides = [whole.take(groups.values == code) for code in (0, 1)]
    row: dict[str, object] = {
        "group": groups.levels[1],
        "reference": groups.levels[0],
        "n_group": second.n_people,
        "n_reference": first.n_people,
        "p": np.nan,
    }
    if min(side.n_families for side in sides) < FEWEST_TO_COMPARE:
        return row
    pair = pair.take(np.flatnonzero(groups.known))
    model = _model(pair)
    if not model.parcels.size or np.isnan((test := model.test()).p[0]):
        return row
    test = _allow_for_shared_models(test, model, pair)
    p, size, reach = test.p[0], sizes.cohens_d(test), sizes.margin(test)
    if method.n_shuffles and model.shuffler.movable_share(pair.groups.values):
        sources = model.shuffler.numbered(method.seed, range(method.n_shuffles))
        null = Spreads.fit(model).evidence(model, sources)[:, 0]
        p = max(p, permutation_p(model.observed()[0], null))
    return row | {
        "range_low": pair.target.values.min(),
        "range_high": pair.target.values.max(),
        "difference": test.slope,
        "se": test.se,
        "difference_low": test.slope - reach,
        "difference_high": test.slope + reach,
        "d": size.size,
        "t": test.slope / test.se,
        "df_residual": test.df_residual,
        "p_model": test.p,
        "p": p,
    }


def _model(pair: Gaps) -> RegionModel:
    """Regress the gain on the group, beside curves of the target and the background."""
    study, target, groups, _ = pair
    study, design = replace(study, confounds=(target, *study.confounds)), Design.of(study)
    chosen = adjustment(study.background, study.X, groups.contrasts(), design)
    if spline := _spline(target, design):
        bend = spline.bend(target.values) / target.values.std()
        chosen = chosen._replace(columns=np.c_[chosen.columns, bend])
    return RegionModel(study, groups, adjusted=chosen)


def _allow_for_shared_models(test: LinearTest, model: RegionModel, pair: Gaps) -> LinearTest:
    """Widen a test that compares with training people from one end of their range.

    Their noise counts twice: in their own predictions, and through the models that predict each
    other. That at most doubles the variance along `teaching`, and leaves the rest as it is.
    """
    factor = 1 + (pair.teaching @ span(model.residuals[1])[:, 0]) ** 2
    f = test.f / factor
    return test._replace(se=test.se * factor**0.5, f=f, p=fdtrc(1, test.df_residual, f))
