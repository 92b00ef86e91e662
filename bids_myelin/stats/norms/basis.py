"""The confounds as columns: straight lines and levels first, and then curves and interactions."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from bids_myelin.stats.linear import COLLINEAR, products
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL
from bids_myelin.stats.terms import LIMITS_PER_SD, PEOPLE_PER_TERM
from bids_myelin.study import Variable
from bids_myelin.study.design import Design, rows_by_code

# Reference people of one site or level. Holding some out must still leave enough for a mean.
FEWEST_ALIKE = 5
_MOST_KNOTS = 10
_MOST_BENDS = 24  # columns; the time and the saved file grow with their square
_SPREAD_REACH_SDS = 2.5  # the spread stays level beyond this, where few people inform it


class Confound(Struct, frozen=True):
    """What the reference people cover of one variable: some `levels`, or numbers within `limits`.

    Limits and knots lie on a coarse grid, so that they give nobody's value away.
    """

    name: str
    levels: tuple[str, ...] = ()  # the most common one first
    limits: tuple[float, float] | None = None
    knots: tuple[float, ...] = ()

    @classmethod
    def of(cls, variable: Variable, design: Design) -> Self:
        """Describe a variable without gaps among the reference people."""
        if variable.levels:
            sizes = design.weights() @ variable.indicators()
            common = (c for c in np.argsort(-sizes, kind="stable") if sizes[c] > FEWEST_ALIKE - 0.5)
            return cls(variable.name, tuple(variable.levels[code] for code in common))
        values = np.sort(variable.values)
        # A curve would run through one or two people who lie far from all the others.
        low, high = values[FEWEST_PER_LEVEL - 1], values[-FEWEST_PER_LEVEL]
        values = values[np.abs(values - (low + high) / 2) <= high - low]
        if low == high:
            return cls(variable.name, limits=(float(low), float(high)))
        step = float(f"{values.std() / LIMITS_PER_SD:.0e}")
        n_knots = min(max(round(design.n_people ** (1 / 3)), 3), _MOST_KNOTS)
        outer = max(FEWEST_PER_LEVEL / len(values), 0.01)
        knots = np.unique(
            np.round(np.quantile(values, np.linspace(outer, 1 - outer, n_knots)) / step)
        )
        ends = np.floor(values[0] / step) - 1, np.ceil(values[-1] / step) + 1
        first, last, *inner = (float(f"{each * step:.12g}") for each in (*ends, *knots))
        return cls(variable.name, limits=(first, last), knots=tuple(inner))

    def objections(self, variable: Variable) -> np.ndarray:
        """Say for each row why the norms do not cover it, or nothing if they do."""
        if self.limits:
            low, high = self.limits
            is_covered = (variable.values >= low) & (variable.values <= high)
            why = f"{self.name} is outside {low:g} to {high:g}, which the norms cover"
        else:
            is_covered = np.isin(variable.labels(), self.levels)
            why = f"under {FEWEST_ALIKE} reference people have this {self.name}"
        return np.where(is_covered, "", np.where(variable.known, why, f"no value of {self.name}"))

    def lines(self, variable: Variable) -> np.ndarray:
        """Give the number itself, or an indicator of each level but the first."""
        if self.limits:
            return variable.values[:, None] - self.limits[0]
        return (variable.labels()[:, None] == np.array(self.levels[1:], dtype=str)).astype(float)

    def bends(self, variable: Variable) -> np.ndarray:
        """Give the columns that make a natural cubic spline of the straight line."""
        if len(self.knots) < 3:
            return np.empty((len(variable.values), 0))
        knots = np.array(self.knots)
        cubes = (np.maximum(variable.values[:, None] - knots, 0) / np.ptp(knots)) ** 3
        rises = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1]) * np.ptp(knots)
        return rises[:, :-1] - rises[:, -1:]


class Basis(Struct, frozen=True):
    """Turns confounds into columns of unit variance.

    The first `n_lines` are always fitted. The others are unrelated to those, and are shrunk. The
    spread may vary with the columns `of_spread`: the lines, and the broadest bend of each curve.
    """

    confounds: tuple[Confound, ...]
    center: np.ndarray
    rotation: np.ndarray
    n_lines: int
    of_spread: tuple[int, ...]

    @classmethod
    def fit(
        cls, confounds: tuple[Confound, ...], variables: Sequence[Variable], design: Design
    ) -> Self:
        """Lay out the columns for reference people whom the `confounds` all cover."""
        blocks = _blocks(confounds, variables, len(design.person))
        raw, widths = np.hstack(blocks), [block.shape[1] for block in blocks]
        center, sd = raw.mean(axis=0), raw.std(axis=0)
        for rows in rows_by_code(design.site):
            raw[rows] -= raw[rows].mean(axis=0)
        lines, *others = np.split(np.eye(len(sd)), np.cumsum(widths)[:-1], axis=1)
        rotation = lines / np.where(sd > 0, sd, 1)[:, None]
        of_spread = list(range(widths[0]))
        most = min(design.n_people // PEOPLE_PER_TERM, _MOST_BENDS)
        share = max(most // max(sum(map(bool, widths[1:])), 1), 1)
        for number, own in enumerate(others):
            if not own.size or rotation.shape[1] >= widths[0] + most:
                continue
            own = own - rotation @ np.linalg.lstsq(raw @ rotation, raw @ own, rcond=COLLINEAR)[0]
            _, lengths, directions = np.linalg.svd(raw @ own / len(raw) ** 0.5, full_matrices=False)
            kept = np.flatnonzero(lengths > COLLINEAR)[:share]
            if kept.size and number < len(confounds):
                of_spread.append(rotation.shape[1])
            rotation = np.hstack([rotation, own @ directions[kept].T / lengths[kept]])
        return cls(confounds, center, rotation, widths[0], tuple(of_spread))

    def columns(self, variables: Sequence[Variable], n_rows: int) -> np.ndarray:
        """Give (rows, columns) for the variables, which come in the order of `confounds`."""
        raw = np.hstack(_blocks(self.confounds, variables, n_rows))
        return (raw - self.center) @ self.rotation if raw.size else raw

    def spread_columns(self, columns: np.ndarray) -> np.ndarray:
        """Keep those of the `columns` with which the spread may vary."""
        return columns[:, list(self.of_spread)].clip(-_SPREAD_REACH_SDS, _SPREAD_REACH_SDS)


def first_objections(objections: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Keep each row's first objection that is not empty."""
    found = np.full(n_rows, "", dtype=object)
    for each in objections:
        found = np.where(found == "", each, found)
    return found


def _blocks(
    confounds: Sequence[Confound], variables: Sequence[Variable], n_rows: int
) -> list[np.ndarray]:
    """Give all lines, each confound's bends, and how the first curve differs between levels."""
    pairs, nothing = list(zip(confounds, variables, strict=True)), np.empty((n_rows, 0))
    lines = [confound.lines(variable) for confound, variable in pairs]
    bends = [confound.bends(variable) for confound, variable in pairs]
    crossed = []
    if curves := [place for place, each in enumerate(confounds) if each.knots]:
        first = curves[0]
        curve = np.hstack(
            [lines[first] / np.ptp(confounds[first].limits or ()), bends[first][:, :1]]
        )
        crossed = [products(curve, lines[p]) for p, each in enumerate(confounds) if each.levels[1:]]
    return [np.hstack([nothing, *lines]), *bends, *crossed]
