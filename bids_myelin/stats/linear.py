"""Linear models of many responses at once, valid under unequal spread and for relatives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from bids_myelin.stats.kernels.freedom import part_moments
from bids_myelin.study.design import Design, rows_by_code

# As in R's lm: a column with less than this share of its length left is collinear.
COLLINEAR = 1e-7
# A sum of squares below this share of another is rounding error.
ROUNDING = 1e-24
# Numbers held at once while the responses' variances are summed.
BLOCK = 1 << 22
# The share of an effect's variance that may show in no residual, which is well above rounding.
_MOST_UNSEEN = 0.01


class LinearTest(NamedTuple):
    """One value per response. Those from `slope` on are NaN unless a single column is tested.

    `residual_sd` and `term_sd` are what the model leaves of the response, and of that column.
    """

    n: np.ndarray
    df: np.ndarray
    df_residual: np.ndarray
    f: np.ndarray
    p: np.ndarray
    partial_r2: np.ndarray
    slope: np.ndarray
    se: np.ndarray
    residual_sd: np.ndarray
    term_sd: np.ndarray


class Spread(NamedTuple):
    """What each row's error may share with others.

    Errors may correlate within a family, and may have any variance. Each class's variance is
    estimated only as well as its size allows, which sets the degrees of freedom.
    """

    family: np.ndarray
    classes: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, design: Design, classes: np.ndarray | None = None) -> "Spread":
        """Count each person once. Without `classes`, all rows are of one."""
        codes = np.zeros(len(design.family)) if classes is None else np.nan_to_num(classes, nan=-1)
        return cls(design.family, codes.astype(int), design.weights())

    def take(self, rows: np.ndarray) -> "Spread":
        """Keep some rows."""
        return Spread(*(column[rows] for column in self))


def span(columns: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """Give an orthonormal basis of the columns, less what the basis `beyond` already spans."""
    left, singular = directions(columns, beyond)
    return left[:, singular > COLLINEAR]


def directions(columns: np.ndarray, beyond: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Give `span`'s basis for each of (..., rows, columns), and the length along each direction."""
    lengths = np.linalg.norm(columns, axis=-2, keepdims=True)
    unit = columns / np.where(lengths > 0, lengths, 1)
    return np.linalg.svd(unit if beyond is None else residuals(unit, beyond), full_matrices=False)[
        :2
    ]


def residuals(Y: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Take away what an orthonormal basis explains."""
    return Y - basis @ (basis.T @ Y)


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Multiply each of some columns with each of some others."""
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


class Adjusted(NamedTuple):
    """Weighted responses less an intercept and some columns, each fitted on its known rows."""

    base: np.ndarray
    left: np.ndarray  # 0 where a response is missing
    spread: Spread | None

    def test(self, terms: np.ndarray, *, lone_is_exact: bool = False) -> tuple:
        """Test weighted terms. Give the leading fields of a `LinearTest`, as many as there are."""
        (n, n_responses), tested = self.left.shape, span(terms, beyond=self.base)
        df = tested.shape[1]
        n_free = df_residual = n - round((self.base**2).sum()) - df
        n_families = n if self.spread is None else len(np.unique(self.spread.family))
        if not df or df_residual < 1 or n_families <= df + 1:
            return (np.full(n_responses, n),)
        effects = tested.T @ self.left
        errors = self.left - tested @ effects
        explained, unexplained = _squares(effects), _squares(errors)
        total = np.where(explained + unexplained > 0, explained + unexplained, np.nan)
        if self.spread is None:
            variance = np.maximum(unexplained, ROUNDING * total) / df_residual
            f = explained / df / variance
        else:
            parts, part_df, rests_on_one = _sandwich(tested, self.base, errors, self.spread)
            if rests_on_one and not lone_is_exact:
                return (np.full(n_responses, n),)
            f, df_residual, variance = _wald(effects.T, parts, part_df, total)
        found = (n, df, df_residual, f, fdtrc(df, df_residual, f), explained / total)
        if terms.shape[1] > 1:
            return found
        length = tested[:, 0] @ terms[:, 0]
        root = np.sqrt(n_free * (1 if self.spread is None else self.spread.weights.mean()))
        sds = np.sqrt(np.maximum(unexplained, ROUNDING * total)) / root, abs(length) / root
        return (*found, effects[0] / length, np.sqrt(variance) / abs(length), *sds)


def linear_test(
    Y: np.ndarray,
    terms: np.ndarray,
    adjust: np.ndarray,
    spread: Spread | None,
    *,
    lone_is_exact: bool = False,
) -> LinearTest:
    """Test `terms` beside an intercept and `adjust`, for each column of Y on its complete rows.

    Without `spread` this is R's ``anova`` of two ``lm`` fits. With it, variances are Bell and
    McCaffrey's (2002) and degrees of freedom Satterthwaite's, which for two groups of unrelated
    people is Welch's test. There is no test if one family alone fixes some of the effect, as a
    class of one does, since the fit then hides that family's error.

    Parameters
    ----------
    Y : (rows, responses)
        NaN is missing.
    terms, adjust : (rows, columns)
        What is tested, and what is allowed for. A row with NaN in either is left out.
    spread
        The rows' families, classes and weights, or None for one variance.
    lone_is_exact
        Whether such a lone family is made up and has no error, so that the test stands.

    Returns
    -------
    LinearTest
        Slopes are in a response's units per unit of the term.
    """
    complete = ~np.isnan(np.hstack([terms, adjust])).any(axis=1)
    spread = spread and spread.take(complete)
    weighted = terms[complete] * _root(spread)
    found = LinearTest(*np.full((len(LinearTest._fields), Y.shape[1]), np.nan))
    for rows, columns, adjusted in adjust_by_gaps(Y[complete], adjust[complete], spread):
        values = adjusted.test(weighted[rows], lone_is_exact=lone_is_exact)
        for field, value in zip(found, values, strict=False):
            field[columns] = value
    return found


def weighted_base(adjust: np.ndarray, spread: Spread | None) -> np.ndarray:
    """Give an orthonormal basis of the weighted intercept and columns."""
    return span(np.column_stack([np.ones(len(adjust)), adjust]) * _root(spread))


def adjust_by_gaps(
    Y: np.ndarray, adjust: np.ndarray, spread: Spread | None
) -> Iterator[tuple[np.ndarray, np.ndarray, Adjusted]]:
    """Yield the known rows, the columns and the fit of each set of responses with the same gaps."""
    known, base, weighted = ~np.isnan(Y), weighted_base(adjust, spread), Y * _root(spread)
    is_whole, alike = known.all(axis=0), dict[bytes, list[int]]()
    for column in np.flatnonzero(~is_whole).tolist():
        alike.setdefault(known[:, column].tobytes(), []).append(column)
    for columns in filter(len, [np.flatnonzero(is_whole), *map(np.array, alike.values())]):
        rows = known[:, columns[0]]
        # Restoring the lengths that the lost rows took is far cheaper than a new basis.
        _, singular, lost = np.linalg.svd(base[~rows], full_matrices=False)
        own = base[rows] + (base[rows] @ lost.T * (_inflation(singular) - 1)) @ lost
        values = weighted if len(columns) == Y.shape[1] else weighted.take(columns, axis=1)
        values = values if rows.all() else values[rows]
        left = residuals(values, own)
        left[:, _squares(left) <= ROUNDING * _squares(values)] = 0
        yield rows, columns, Adjusted(own, left, spread and spread.take(rows))


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def _root(spread: Spread | None) -> np.ndarray:
    return np.ones((1, 1)) if spread is None else np.sqrt(spread.weights)[:, None]


def _inflation(singular: np.ndarray) -> np.ndarray:
    """Give 1 / sqrt(1 - s²), or 0 for a direction that some rows fix alone."""
    free = 1 - singular**2
    return np.where(free > COLLINEAR, free, np.inf) ** -0.5


class Families(NamedTuple):
    """The rows in the order of their families, and each family's first place and size."""

    order: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, family: np.ndarray) -> "Families":
        order = np.argsort(family, kind="stable")
        return cls(order, *np.unique(family[order], return_index=True, return_counts=True)[1:])

    def rows(self, alike: np.ndarray) -> np.ndarray:
        """Give the (families, members) rows of some families of one size."""
        return self.order[self.starts[alike, None] + np.arange(self.sizes[alike[0]])]


class Sandwich(NamedTuple):
    """The part of the robust variance that no response has a say in, for each of several designs.

    A family's kind is its members' class. Families of several classes make a kind of their own.
    """

    basis: np.ndarray  # (designs, rows, columns): the tested directions, and then the base
    across: np.ndarray  # (designs, effects, rows): a residual's part in its family's change
    kinds: np.ndarray  # (designs, families)
    part_df: np.ndarray  # (designs, kinds)
    unseen: np.ndarray  # (designs,): how much of the effects' variance shows in no residual

    @classmethod
    def of(
        cls, tested: np.ndarray, base: np.ndarray, families: Families, classes: np.ndarray
    ) -> "Sandwich":
        """Take orthonormal (designs, rows, effects), and (designs, rows) classes."""
        (n_designs, n_rows, df), (order, starts, sizes) = tested.shape, families
        basis = np.concatenate([tested, np.broadcast_to(base, (n_designs, *base.shape))], axis=2)
        least, most = (
            each.reduceat(classes[:, order], starts, axis=1) for each in (np.minimum, np.maximum)
        )
        codes, kinds = np.unique(np.where(least == most, least, -2), return_inverse=True)
        kinds, across = (
            np.ascontiguousarray(kinds).reshape(least.shape),
            np.empty((n_designs, df, n_rows)),
        )
        for alike in rows_by_code(sizes):
            rows = families.rows(alike)
            own, plain = basis[:, rows], tested[:, rows].mT
            # Residuals are smaller than errors, the more so the more a family sways the fit.
            if rows.shape[1] == 1:
                inflated = plain * _inflation(np.linalg.norm(own, axis=3, keepdims=True))
            else:
                swayed, singular, _ = np.linalg.svd(own, full_matrices=False)
                growth = _inflation(singular)[:, :, None] - 1
                inflated = plain + (plain @ swayed * growth) @ swayed.mT
            across[:, :, rows] = inflated.transpose(0, 2, 1, 3)
        in_order = basis.take(order, axis=1), across.take(order, axis=2)
        means, variances = part_moments(*in_order, np.append(starts, n_rows), kinds, len(codes))
        variance = variances.sum(axis=2)
        part_df = (means**2).sum(axis=2) / np.where(variance > ROUNDING, variance, np.inf)
        # Under equal errors of variance 1, the parts are expected to add up to 1 for each effect.
        return cls(basis, across, kinds, np.maximum(part_df, 1), df - means.sum(axis=(1, 2)))


def _sandwich(
    tested: np.ndarray, base: np.ndarray, errors: np.ndarray, spread: Spread
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Give each kind's part of the effects' covariance, (kinds, responses, df, df), and its df.

    The last says whether some of the covariance is beyond the residuals' reach.
    """
    families, df = Families.of(spread.family), tested.shape[1]
    _, [across], [kinds], [part_df], [unseen] = Sandwich.of(
        tested[None], base, families, spread.classes[None]
    )
    parts = np.zeros((len(part_df), errors.shape[1], df, df))
    step = max(BLOCK // (df * errors.shape[1]), 1)
    for alike in rows_by_code(families.sizes * len(parts) + kinds):
        for start in range(0, len(alike), step):
            rows = families.rows(alike[start : start + step])
            changes = (across[:, rows].transpose(1, 0, 2) @ errors[rows]).transpose(2, 1, 0)
            parts[kinds[alike[0]]] += changes @ changes.mT
    return parts, part_df, bool(unseen > _MOST_UNSEEN)


def _wald(
    effects: np.ndarray, parts: np.ndarray, part_df: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give F and its residual df (Krishnamoorthy and Yu 2004), and the first effect's variance."""
    df, covariance = effects.shape[1], parts.sum(axis=0)
    floor = ROUNDING * np.nan_to_num(total, nan=1) + COLLINEAR**2 * np.einsum("pii->p", covariance)
    precision = np.linalg.inv(covariance + floor[:, None, None] * np.eye(df))
    shares = parts @ precision
    noise = np.einsum("kpij,kpji->kp", shares, shares) + np.einsum("kpii->kp", shares) ** 2
    wishart_df = df * (df + 1) / np.maximum(1 / part_df @ noise, df * (df + 1) / part_df.sum())
    df_residual = np.where((wishart_df > df - 1) & (total > 0), wishart_df - df + 1, np.nan)
    f = np.einsum("pi,pij,pj->p", effects, precision, effects) / df * df_residual / wishart_df
    return f, df_residual, covariance[:, 0, 0] + floor + 0 * total
