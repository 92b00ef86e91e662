"""Curves and interactions of the confounds and sites, as far as the sample bears them.

A term is a product of up to three *atoms*: a standardised column, or a bend or a step in a number.
Terms are admitted one by one while they explain the regions or the target. One that explains
neither cannot tie them together (the double selection of Belloni, Chernozhukov and Hansen 2014).
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations_with_replacement, islice, product
from math import prod
from typing import NamedTuple, Self

import numpy as np

from bids_myelin.stats.kernels.columns import subtract_product
from bids_myelin.stats.kernels.selection import admit_terms, step_evidence
from bids_myelin.stats.regressors import Factors, Regressors, regress
from bids_myelin.study.design import Design

N_DECILES = 9  # or knots between all values, if there are no more than ten
N_KNOTS = N_DECILES + 1  # the last is where the regions jump most
CROSSED_KNOTS = (2, 6)  # the bends that may differ with another variable
PEOPLE_PER_TERM = 4
# So many squares and pairs cost almost no power, and are admitted without evidence.
PEOPLE_PER_FREE_TERM = 50
FEWEST_FOR_OWN_SLOPE = 10  # people of one level
MOST_OF_A_KIND = 150  # candidates; this bounds the time with hundreds of sites
FENCE_IQRS = 3  # Tukey's far fence; a curve through the few values past it would swing widely
LIMITS_PER_SD = 8  # limits are rounded outwards to this, so that they give nobody's value away
MOST_SDS_BEYOND = 3  # how far a straight line is followed beyond the training set's range
# A direction with less than this share of the largest one's variance is collinear.
_COLLINEAR = 1e-10

Groups = tuple[tuple[int, ...], ...]  # the atoms of each variable


class Terms(NamedTuple):
    """Further columns to remove beside the plain ones, to which they are orthogonal in training.

    So a row that lacks a term, such as one from an unseen site, gets the plain effects alone.
    """

    regressors: Regressors
    limits: np.ndarray  # (2, columns), the range in SDs; beyond it only straight lines go on
    fences: np.ndarray  # likewise; beyond them the terms' atoms stay level
    knots: np.ndarray  # (numeric columns, N_KNOTS), in SDs
    atoms: np.ndarray  # (terms, 3); atom 0 is the constant
    projection: np.ndarray  # (1 + columns, terms)

    @classmethod
    def fit(
        cls,
        nuisance: np.ndarray,
        factors: Factors,
        regions: np.ndarray,
        target: np.ndarray,
        design: Design,
    ) -> Self | None:
        """Choose terms for (rows, columns) of nuisance, regions and target. NaN is missing.

        Parameters
        ----------
        nuisance : (rows, columns)
            The variables' indicators and numbers, in any unit.
        factors
            The columns that each categorical variable takes.
        regions, target : (rows, responses)
            In SDs.
        design
            The rows' people.

        Returns
        -------
        Terms or None
            None if the variables allow no curve or product.
        """
        numeric, weights = _numeric(nuisance.shape[1], factors), design.weights()
        n_people = design.n_people
        most = min(n_people // PEOPLE_PER_TERM, n_people // 2 - nuisance.shape[1])
        sizes = weights @ (nuisance == 1)
        groups = tuple(_level_atoms(levels, sizes) for levels in factors)
        candidates, n_simple = _candidates(numeric, groups, nuisance.shape[1])
        if not len(candidates):
            return None
        regressors = Regressors.fit(nuisance, weights, factors)
        plain = regressors.encode(nuisance, factors)
        root = np.sqrt(weights)[:, None]
        basis = root * np.column_stack([np.ones(len(plain)), plain])
        variances, directions = np.linalg.eigh(basis.T @ basis)
        is_real = variances > _COLLINEAR * variances[-1]
        whitening = directions[:, is_real] / np.sqrt(variances[is_real])
        basis, responses = basis @ whitening, np.hstack([regions, target])
        left = root * responses
        left = subtract_product(left, basis, basis.T @ left)
        if (gappy := np.isnan(left[0])).any():
            fit = regress(plain, responses[:, gappy], weights)
            left[:, gappy] = root * _filled(responses[:, gappy] - fit[0] - plain @ fit[1:])
        squares = np.einsum("ij,ij->j", left, left)

        limits, fences = _limits(plain)
        knots = [_knots(plain[:, each], root[:, 0], basis, left, squares) for each in numeric]
        terms = cls(
            regressors, limits, fences, np.reshape(knots, (-1, N_KNOTS)), candidates, np.empty(0)
        )
        products = terms._products(regressors.encode(nuisance, factors, np.nan), numeric)
        products = root * _filled(products)
        shared = basis.T @ products
        own = products.T - shared.T @ basis.T
        chosen = admit_terms(
            own,
            left,
            own @ left,
            regions.shape[1],
            design.person,
            np.bincount(design.person, np.einsum("ij,ij->i", basis, basis)),
            float(n_people - basis.shape[1]),
            min(n_people // PEOPLE_PER_FREE_TERM, n_simple),
            max(most, 0),
        )
        return terms._replace(atoms=candidates[chosen], projection=whitening @ shared[:, chosen])

    def encode(self, nuisance: np.ndarray, factors: Factors) -> np.ndarray:
        """Give (rows, terms), with NaN where a row lacks a variable of the term."""
        own = np.ascontiguousarray(nuisance[:, : len(self.projection) - 1])
        plain = self.regressors.encode(own, factors, np.nan)
        products = self._products(plain, _numeric(plain.shape[1], factors))
        return (
            products - self.projection[0] - _filled(plain.clip(*self.limits)) @ self.projection[1:]
        )

    def hold(self, nuisance: np.ndarray, factors: Factors) -> np.ndarray:
        """Bring numbers that lie far outside the training set's range back towards it."""
        center, factor, _ = self.regressors
        columns = [column for column in _numeric(len(center), factors) if factor[column]]
        reach = self.limits[:, columns] + [[-MOST_SDS_BEYOND], [MOST_SDS_BEYOND]]
        held = nuisance.copy()
        held[:, columns] = held[:, columns].clip(*center[columns] + reach / factor[columns])
        return held

    def columns(self, factors: Factors) -> list[list[int]]:
        """List the nuisance columns that each term is made of."""
        width = self.limits.shape[1]
        of_knots = np.repeat(_numeric(width, factors), N_KNOTS).tolist()
        source = [-1, *range(width), *of_knots, *of_knots]
        return [sorted({source[atom] for atom in term if atom}) for term in self.atoms]

    def _products(self, plain: np.ndarray, numeric: tuple[int, ...]) -> np.ndarray:
        held = plain.clip(*self.fences)
        past = (held[:, list(numeric), None] - self.knots).reshape(len(plain), -1)
        atoms = np.hstack([np.ones((len(plain), 1)), held, np.maximum(past, 0), np.sign(past)])
        first, second, third = self.atoms.T
        return atoms[:, first] * atoms[:, second] * atoms[:, third]


def _filled(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def _numeric(width: int, factors: Factors) -> tuple[int, ...]:
    levels = {column for each in factors for column in range(width)[each]}
    return tuple(column for column in range(width) if column not in levels)


def _level_atoms(levels: slice, sizes: np.ndarray) -> tuple[int, ...]:
    """Give the atoms of the levels that are large enough for a slope of their own."""
    columns = range(len(sizes))[levels]
    large = tuple(1 + column for column in columns if sizes[column] > FEWEST_FOR_OWN_SLOPE - 1e-9)
    return large[1:] if len(large) == len(columns) else large


def _limits(plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns' ranges, and their fences within those."""
    least, lower, upper, most = np.sort(plain, axis=0)[
        [0, len(plain) // 4, -1 - len(plain) // 4, -1]
    ]
    reach = np.where(upper > lower, FENCE_IQRS * (upper - lower), np.inf)
    low = np.floor(np.array([least, np.maximum(least, lower - reach)]) * LIMITS_PER_SD)
    high = np.ceil(np.array([most, np.minimum(most, upper + reach)]) * LIMITS_PER_SD)
    limits, fences = np.stack([low, high], axis=1) / LIMITS_PER_SD
    return limits, fences


def _knots(
    values: np.ndarray, root: np.ndarray, basis: np.ndarray, left: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """Place knots halfway between neighbouring values. Some may repeat."""
    order = values.argsort(kind="stable")
    ordered = values[order]
    above = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    if not len(above):
        return np.zeros(N_KNOTS)
    if len(above) <= N_DECILES:
        spaced = np.arange(N_DECILES) * len(above) // N_DECILES
    else:
        deciles = np.arange(1, N_DECILES + 1) * len(values) / (N_DECILES + 1)
        spaced = np.minimum(above.searchsorted(deciles), len(above) - 1)
    jump = step_evidence(order, root, basis, left, squares)[above - 1].argmax()
    above = above[np.append(spaced, jump)]
    return (ordered[above - 1] + ordered[above]) / 2


@lru_cache(maxsize=64)
def _candidates(numeric: tuple[int, ...], levels: Groups, width: int) -> tuple[np.ndarray, int]:
    """List (candidates, 3) atoms, and say how many at the start are squares and pairs."""
    lines = [(1 + column,) for column in numeric]
    variables = [*lines, *filter(None, levels)]
    bends = [1 + width + N_KNOTS * place for place in range(len(numeric))]

    def products(degree: int) -> Iterator[Groups]:
        for groups in combinations_with_replacement(variables, degree):
            if all(group in lines or groups.count(group) == 1 for group in groups):
                yield groups

    crossed = [
        (tuple(first + knot for knot in CROSSED_KNOTS), other)
        for first, line in zip(bends, lines, strict=True)
        for other in variables
        if other != line
    ]
    pairs, triples = _expand(list(products(2))), _expand([*crossed, *products(3)])
    knots = [(1 + width + atom, 0, 0) for atom in range(2 * N_KNOTS * len(numeric))]
    return np.array([*pairs, *knots, *triples], dtype=int).reshape(-1, 3), len(pairs)


def _expand(blocks: list[Groups]) -> list[tuple[int, ...]]:
    """Multiply groups of atoms out, beginning with those that give the fewest terms."""
    ordered = sorted(blocks, key=lambda groups: prod(map(len, groups)))
    terms = ((*atoms, 0)[:3] for groups in ordered for atoms in product(*groups))
    return list(islice(terms, MOST_OF_A_KIND))
