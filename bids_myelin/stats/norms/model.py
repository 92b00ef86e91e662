"""Fitted norms, and where they put a person.

A value, over its site's gain, is the site's offset plus curves of the confounds plus an error. The
error's log variance is linear in the confounds too. What is uncertain in the mean widens the
error, and what is uncertain in the variance makes it a t. The region's shape then gives z.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bids_myelin.stats.linear import products
from bids_myelin.stats.norms.basis import Basis
from bids_myelin.stats.norms.shape import Shape
from bids_myelin.study.design import rows_by_code

# No z is given where the variance of the expected value is so many times that of people about it.
MOST_LEVERAGE = 4.0
_FEWEST_DF = 2.0


class Site(Struct, frozen=True):
    """One site's row of the norms. Arrays end in regions, and are NaN where it has too few values.

    `offset` is the expected value where all columns are 0. It is surest at the site's `center`,
    (columns, regions), where its variance is `offset_variance`. `doubt` is the variance of the
    estimate of `log_variance`.
    """

    name: str
    n_people: int
    gain: float
    offset: np.ndarray
    offset_variance: np.ndarray
    center: np.ndarray
    log_variance: np.ndarray
    doubt: np.ndarray


class Curves(Struct, frozen=True):
    """The mean's `slopes`, (columns, regions), and their `covariance`, (regions, columns²)."""

    slopes: np.ndarray
    covariance: np.ndarray

    def variance_at(self, columns: np.ndarray, center: np.ndarray) -> np.ndarray:
        """Give the (rows, regions) variance of the curves' rise from `center` to each row."""
        width, n_regions = center.shape
        pulled = np.einsum("rjk,kr->jr", self.covariance.reshape(n_regions, width, width), center)
        squares = products(columns, columns) @ self.covariance.T
        return squares - 2 * columns @ pulled + (center * pulled).sum(axis=0)


class Spreads(Struct, frozen=True):
    """The log variance's `slopes`, (columns, regions), and each column's `doubt` of them.

    The rest serves to add a site: the regions' typical `level` and `variance`, the degrees of
    freedom of that, and how much squared errors vary, singly and as a scan's mean over regions.
    """

    slopes: np.ndarray
    doubt: np.ndarray
    level: np.ndarray
    variance: np.ndarray
    df: np.ndarray
    noise: float
    shared_noise: float


class Expectation(NamedTuple):
    """What the norms expect of (rows, regions), in the values' units. NaN is unknown."""

    mean: np.ndarray
    sd: np.ndarray
    df: np.ndarray
    shape: Shape

    def score(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the z score of each value, and the log of its density."""
        t = (values - self.mean) / self.sd
        normal = t_to_normal(t, self.df)
        z, slope = self.shape.to_normal(normal)
        factor = _wallace(self.df)
        ratio = np.divide(factor * t, normal, out=np.ones_like(t), where=normal != 0)
        slope *= factor * ratio / (1 + t**2 / self.df) / self.sd
        return z, np.log(slope) - (z**2 + np.log(2 * np.pi)) / 2

    def value_at(self, z: np.ndarray | float) -> np.ndarray:
        """Give the values that have these z scores."""
        normal = self.shape.from_normal(z) / _wallace(self.df)
        t = np.sign(normal) * np.sqrt(self.df * np.expm1(np.minimum(normal**2 / self.df, 100)))
        return self.mean + self.sd * t


class Norms(Struct, frozen=True):
    """Each region's distribution in the reference people, given the confounds and the site."""

    regions: tuple[str, ...]
    n_people: int
    basis: Basis
    curves: Curves
    spreads: Spreads
    shape: Shape
    sites: tuple[Site, ...]

    def with_shapes(self) -> "Norms":
        """Give arrays without any columns their shapes again, which lists cannot hold."""
        shape = (-1, len(self.regions))
        return replace(
            self,
            curves=replace(self.curves, slopes=self.curves.slopes.reshape(shape)),
            spreads=replace(self.spreads, slopes=self.spreads.slopes.reshape(shape)),
            sites=tuple(replace(site, center=site.center.reshape(shape)) for site in self.sites),
        )

    def expect(self, columns: np.ndarray, sites: np.ndarray) -> Expectation:
        """Give what is expected of some rows.

        Parameters
        ----------
        columns : (rows, columns)
            The confounds, as `basis` gives them.
        sites : (rows,)
            The name of each row's site.

        Returns
        -------
        Expectation
            NaN at a site that the norms lack, and wherever they are too uncertain.
        """
        mean, sd, df = np.full((3, len(columns), len(self.regions)), np.nan)
        known = {site.name: site for site in self.sites}
        for rows in rows_by_code(np.unique(sites, return_inverse=True)[1]):
            if not (rows.size and (site := known.get(sites[rows[0]]))):
                continue
            own, of_spread = columns[rows], self.basis.spread_columns(columns[rows])
            variance = np.exp(site.log_variance + of_spread @ self.spreads.slopes)
            unsure = site.offset_variance + self.curves.variance_at(own, site.center)
            unsure[unsure > MOST_LEVERAGE * variance] = np.nan
            mean[rows] = site.gain * (site.offset + own @ self.curves.slopes)
            sd[rows] = site.gain * np.sqrt(variance + unsure)
            df[rows] = degrees_of_freedom(site.doubt + (of_spread**2 @ self.spreads.doubt)[:, None])
        return Expectation(mean, sd, df, self.shape)


def degrees_of_freedom(doubt: np.ndarray) -> np.ndarray:
    """Give those of a variance whose logarithm has an estimate with this variance."""
    return np.maximum(2 / doubt, _FEWEST_DF)


def t_to_normal(t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Give the normal deviate that is as unlikely as t, by Wallace's (1959) formula.

    It has an exact inverse and slope. Up to z = 4 it is right to 0.02 from 10 degrees of freedom.
    """
    return np.copysign(_wallace(df) * np.sqrt(df * np.log1p(t**2 / df)), t)


def _wallace(df: np.ndarray) -> np.ndarray:
    return (8 * df + 1) / (8 * df + 3)
