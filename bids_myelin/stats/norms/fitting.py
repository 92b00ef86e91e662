"""Estimating norms for all regions at once, and adding a site to them.

The mean and the spread are fitted in turn. What a small sample cannot tell of one region, such as a
bend or one site's spread, is shrunk by as much as the regions together show it to be noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bids_myelin.stats.linear import products
from bids_myelin.stats.norms.basis import Basis
from bids_myelin.stats.norms.model import (
    Curves,
    Norms,
    Site,
    Spreads,
    degrees_of_freedom,
    t_to_normal,
)
from bids_myelin.stats.norms.shape import Shape
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL

_N_PASSES = 3
_CLIP_SDS = 3.0  # a value further from the mean moves it, and the spread, no more than this one
_FENCE_RANGES = 2.0  # the first clip, in ranges of a site's central three quarters
# Prior variances, in units of a region's own. A line is all but free, and no bend is quite fixed.
_LINE_PRIOR, _LEAST_BEND_PRIOR = 1e4, 1e-4
_OWN_BEND_ERRORS = 2.0  # a bend of so many standard errors needs no support from other regions
_SPREAD_SLOPE_PRIOR = 0.05  # of the log variance per SD of a confound
# So many imagined regions, whose log variances differ between sites by this variance, steady the
# estimate of how much the real ones do.
_IMAGINED_REGIONS, _IMAGINED_DIFFERENCE = 10, 0.1
_NORMAL_NOISE = 2.0  # the variance of a squared normal deviate
_TINY = 1e-12


class Reference(NamedTuple):
    """The rows to fit: values (rows, regions), the basis's columns, and who each row is.

    `weights` make each person count once. `levels` has an indicator of every confound's levels.
    """

    values: np.ndarray
    columns: np.ndarray
    levels: np.ndarray
    sites: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Reference":
        """Keep some rows."""
        return Reference(*(each[rows] for each in self))


def fit_norms(reference: Reference, basis: Basis, regions: Sequence[str]) -> Norms:
    """Fit every region's mean, spread and shape.

    Parameters
    ----------
    reference
        The reference people. NaN is a missing value.
    basis, regions
        What made their columns, and the names of their values.

    Returns
    -------
    Norms
        With NaN for a region that does not vary, or that too few people have.
    """
    fit = _Fit(reference._replace(values=_without_rare_levels(reference)), basis)
    largest = int(np.argmax(fit.sizes))
    fit.set_gains(fit.level_ratios(fit.site_means(fit.values)[largest]))
    fit.fit_mean()
    for number in range(_N_PASSES):
        if not number and len(fit.sizes) > 1:
            fit.fit_gains(fit.offset[largest], fit.typical_variance, largest)
        else:
            fit.fit_spread()
        fit.fit_mean()
    fit.fit_spread()
    fit.fit_mean()
    spreads = Spreads(
        fit.spread_slopes,
        fit.noise * fit.slope_pull[0] + fit.shared_noise * fit.slope_pull[1],
        np.where(fit.has[largest], fit.offset[largest], np.nan),
        fit.typical_variance,
        fit.typical_df,
        fit.noise,
        fit.shared_noise,
    )
    shape = Shape.fit(fit.left_out_residuals(), fit.counts)
    n_people = round(fit.sizes.sum())
    return Norms(tuple(regions), n_people, basis, fit.curves, spreads, shape, fit.sites())


def with_sites(norms: Norms, reference: Reference) -> Norms:
    """Estimate the gain, offsets and spreads of these people's sites, and keep all else.

    Parameters
    ----------
    norms
        Fitted norms.
    reference
        Reference people of other sites, or of sites that are to be estimated afresh.

    Returns
    -------
    Norms
    """
    fit, spreads = _Fit(reference, norms.basis), norms.spreads
    fit.curves, fit.spread_slopes = norms.curves, spreads.slopes
    fit.noise, fit.shared_noise = spreads.noise, spreads.shared_noise
    fit.fit_gains(spreads.level, spreads.variance)
    for _ in range(_N_PASSES):
        fit.fit_offsets()
        fit.fit_site_spreads(spreads)
    fit.fit_offsets()
    kept = (site for site in norms.sites if site.name not in fit.names)
    return replace(norms, sites=(*kept, *fit.sites()))


def _without_rare_levels(reference: Reference) -> np.ndarray:
    """Blank a level in the regions where so few have it that the norms would show their values."""
    known = ~np.isnan(reference.values)
    is_rare = (reference.levels.T * reference.weights) @ known < FEWEST_PER_LEVEL - 0.5
    return np.where(reference.levels @ is_rare > 0, np.nan, reference.values)


class _Fit:
    """The state of a fit, with the rows in order of site. A gap is a 0 that has no weight."""

    def __init__(self, reference: Reference, basis: Basis):
        self.names, site = np.unique(reference.sites, return_inverse=True)
        order = np.argsort(site, kind="stable")
        values, self.columns, _, _, self.weights = reference.take(order)
        self.site, self.basis = site[order], basis
        edges = self.site.searchsorted(np.arange(len(self.names) + 1))
        self.rows = list(map(slice, edges[:-1], edges[1:]))
        self.sizes = np.bincount(self.site, self.weights)
        self.of_spread = basis.spread_columns(self.columns)

        self.counts = self.weights[:, None] * ~np.isnan(values)
        fenced = np.nan_to_num(np.vstack([_fenced(values[rows]) for rows in self.rows]))
        means = self.site_means(fenced)
        variances = self.site_means((fenced - means[self.site]) ** 2)
        self.has = self.site_sums(self.counts) > FEWEST_PER_LEVEL - 0.5
        self.has &= variances > (_TINY * means) ** 2
        self.counts *= self.has[self.site]
        self.values, self.raw, self.clipped = fenced, np.nan_to_num(values), fenced
        self.gains, self.variance = np.ones(len(self.names)), np.ones_like(fenced)

        n_regions, width = values.shape[1], self.columns.shape[1]
        self.curves = Curves(np.zeros((width, n_regions)), np.zeros((n_regions, width**2)))
        self.spread_slopes = np.zeros((self.of_spread.shape[1], n_regions))
        self.prior = np.full((width, n_regions), _LINE_PRIOR)
        self.noise = self.shared_noise = _NORMAL_NOISE

    def site_sums(self, cells: np.ndarray) -> np.ndarray:
        return np.array([cells[rows].sum(axis=0) for rows in self.rows])

    def site_means(self, cells: np.ndarray) -> np.ndarray:
        return _ratio(self.site_sums(self.counts * cells), self.site_sums(self.counts))

    def level_ratios(self, expected: np.ndarray) -> np.ndarray:
        """Give each site's level over the expected one, or 1 unless both are positive."""
        found = self.site_means(self.values)
        expected = np.broadcast_to(expected, found.shape)
        ratios = np.ones(len(found))
        for site, has in enumerate(self.has & (np.nan_to_num(expected) != 0)):
            if has.any() and min(found[site, has].min(), expected[site, has].min()) > 0:
                ratios[site] = np.median(found[site, has] / expected[site, has])
        return ratios

    def set_gains(self, gains: np.ndarray) -> None:
        """Divide by the gains, and start from each region's variance about its sites' means."""
        self.gains, self.clipped = gains, self.values / gains[self.site, None]
        squares = self.counts * (self.clipped - self.site_means(self.clipped)[self.site]) ** 2
        self.typical_variance = _ratio(squares.sum(axis=0), self.counts.sum(axis=0), 1)
        self.variance = np.broadcast_to(self.typical_variance, self.values.shape)

    def fit_gains(self, level: np.ndarray, variance: np.ndarray, anchor: int | None = None) -> None:
        """Tell a scanner that multiplies the values, as with T1w/T2w, from one that adds to them.

        The gain is the one under which the site best follows the curves with the usual spread. It
        is kept between 1 and the ratio of the levels.
        """
        curve = self.columns @ self.curves.slopes
        ratios = self.level_ratios(level + self.site_means(curve))
        values = self.values - self.site_means(self.values)[self.site]
        squares, shared = (self.site_sums(self.counts * values * each) for each in (values, curve))
        expected = np.maximum(self.site_sums(self.counts) - 1, 0) * variance
        each = _ratio(2 * squares, shared + np.sqrt(shared**2 + 4 * squares * expected))
        likeliest = np.array([np.median(own[own > 0]) if own.any() else 1 for own in each])
        if anchor is not None:
            likeliest /= likeliest[anchor]
        self.set_gains(np.median([np.ones(len(ratios)), ratios, likeliest], axis=0))

    def fit_mean(self) -> None:
        """Fit the curves within sites by penalised least squares, and then the offsets."""
        (n_regions, _), width = self.curves.covariance.shape, self.columns.shape[1]
        weights, totals = self._centre()
        within = weights * (
            self.clipped - _ratio(self.site_sums(weights * self.clipped), totals)[self.site]
        )
        gram = (weights.T @ products(self.columns, self.columns)).reshape(n_regions, width, width)
        gram -= (self.center * totals[:, None]).transpose(2, 1, 0) @ self.center.transpose(2, 0, 1)
        penalty = 1 / (self.prior * self.typical_variance)
        covariance = np.linalg.inv(gram + penalty.T[:, None] * np.eye(width))
        slopes = np.einsum("rjk,kr->jr", covariance, self.columns.T @ within)
        variances = np.einsum("rjj->jr", covariance)  # a view
        variances[self.basis.n_lines :] += self._learn_bends(slopes, variances, penalty)
        self.curves = Curves(slopes, covariance.reshape(n_regions, -1))
        self.fit_offsets(self.curves)

    def _centre(self) -> tuple[np.ndarray, np.ndarray]:
        """Find each site's weighted mean of the columns. Give the weights, and their sums."""
        weights = self.counts / self.variance
        totals = self.site_sums(weights)
        sums = np.array([self.columns[rows].T @ weights[rows] for rows in self.rows])
        self.center = _ratio(sums, totals[:, None])
        return weights, totals

    def _learn_bends(
        self, slopes: np.ndarray, variances: np.ndarray, penalty: np.ndarray
    ) -> np.ndarray:
        """Set each bend's prior to the size that it has in the regions, beyond its noise.

        A prior that follows the data lets a bend follow their noise. Give the variance that this
        adds to each bend (Morris 1983), up to that of a bend without a prior. It is less the more
        independent regions have a say in the prior.
        """
        bends, fitted = slice(self.basis.n_lines, None), self.has.any(axis=0)
        kept = np.maximum(1 - penalty * variances, _TINY)[bends]
        size = (slopes[bends] / kept) ** 2 / self.typical_variance
        noise = variances[bends] / kept / self.typical_variance
        trust = fitted / noise**2
        usual = _ratio((trust * (size - noise)).sum(axis=1), trust.sum(axis=1))[:, None]
        own = size - _OWN_BEND_ERRORS**2 * noise
        self.prior[bends] = prior = np.maximum(usual, own).clip(_LEAST_BEND_PRIOR, _LINE_PRIOR)
        say = np.where(own >= prior, 1, self.shared_noise / self.noise * (usual >= prior))
        added = 2 * say * (noise / (noise + prior)) ** 2 * size
        return np.minimum(added, noise) * self.typical_variance

    def fit_offsets(self, fitted_here: Curves | None = None) -> None:
        """Fit the sites' offsets, and find each row's residual and leverage."""
        weights, totals = self._centre()
        curve = self.columns @ self.curves.slopes
        self.offset = _ratio(self.site_sums(weights * (self.clipped - curve)), totals)
        self.offset_variance = _ratio(np.ones(1), totals)
        self.mean = self.offset[self.site] + curve
        unsure = self.offset_variance[self.site]
        if fitted_here:
            for rows, center in zip(self.rows, self.center, strict=True):
                unsure[rows] += fitted_here.variance_at(self.columns[rows], center)
        self.free = np.maximum(1 - unsure / self.variance, 0.05)

    def _squares(self) -> np.ndarray:
        """Give each clipped residual's square over its expected one, and 1 for a gap."""
        return np.where(
            self.counts > 0, (self.clipped - self.mean) ** 2 / (self.variance * self.free), 1
        )

    def _scan_means(self, cells: np.ndarray) -> np.ndarray:
        return _ratio((self.counts * cells).sum(axis=1), self.counts.sum(axis=1), 1)

    def fit_spread(self) -> None:
        """Take a step of Fisher scoring in the log variance's slopes, and refit the sites'."""
        self.fit_site_spreads()
        excess, fitted = self._squares() - 1, self.has.any(axis=0)
        self.noise = max(
            float(_ratio((self.counts * excess**2).sum(), self.counts.sum())), _NORMAL_NOISE
        )
        shared = np.average((self._scan_means(excess + 1) - 1) ** 2, weights=self.weights)
        self.shared_noise = float(np.clip(shared, self.noise / max(fitted.sum(), 1), self.noise))

        means = self.site_sums(self.weights[:, None] * self.of_spread) / self.sizes[:, None]
        within = self.of_spread - means[self.site]
        gram = (within.T * self.weights) @ within
        inverse = np.linalg.inv(gram + self.shared_noise / _SPREAD_SLOPE_PRIOR * np.eye(len(gram)))
        slopes = inverse @ (gram @ self.spread_slopes + within.T @ (self.counts * excess))
        usual = slopes @ fitted / max(fitted.sum(), 1)
        apart, leverage = slopes - usual[:, None], np.diag(inverse)
        seen = apart**2 @ fitted / max(fitted.sum(), 1)
        own = np.maximum(1 - _ratio((self.noise - self.shared_noise) * leverage, seen, 1), 0)
        self.spread_slopes = usual[:, None] + own[:, None] * apart
        self.slope_pull = own * leverage, (1 - own) * leverage
        self.fit_site_spreads()

    def fit_site_spreads(self, known: Spreads | None = None) -> None:
        """Fit a variance for each region, a factor for each site, and a shrunk one for both."""
        trend = np.exp(self.of_spread @ self.spread_slopes)
        squares = self.site_sums(self.counts * (self.clipped - self.mean) ** 2 / trend)
        df = self.site_sums(self.counts * self.free)
        typical, all_df = self.typical_variance, df.sum(axis=0)
        if known:
            typical, all_df = known.variance, known.df + df
        for _ in range(_N_PASSES):
            factor = _ratio((squares / typical).sum(axis=1), df.sum(axis=1), 1)[:, None]
            if not known:
                factor /= np.exp(np.average(np.log(factor[:, 0]), weights=self.sizes))
                typical = _ratio((squares / factor).sum(axis=0), all_df, 1)
        apart = _ratio(squares, df * typical * factor, 1) - 1
        others = 1 - _ratio(df, all_df)
        noise = _ratio(np.full(1, self.noise - self.shared_noise), df)
        real = np.maximum((apart**2 - noise * others).sum(axis=1), 0)
        imagined = _IMAGINED_REGIONS * _IMAGINED_DIFFERENCE
        real = ((real + imagined) / (self.has.sum(axis=1) + _IMAGINED_REGIONS))[:, None]
        own = real / (real + noise)
        self.typical_variance, self.typical_df = typical, df.sum(axis=0)
        shrunk = typical * factor * (1 + own * apart)
        # A t's scale is the harmonic mean of the likely variances, which is under their mean.
        harmonic = _ratio((squares / shrunk).sum(axis=1), df.sum(axis=1), 1)
        self.site_variance = shrunk * harmonic[:, None]
        # How far one scan pulls its own log variance: by one region, and by its mean over all.
        self.site_pull = (_ratio(own, df) + _ratio(1 - own, all_df), _ratio((1 - own) * others, df))
        self.variance = self.site_variance[self.site] * trend
        reach = _CLIP_SDS * np.sqrt(self.variance)
        self.clipped = (self.values / self.gains[self.site, None]).clip(
            self.mean - reach, self.mean + reach
        )

    def left_out_residuals(self) -> np.ndarray:
        """Give each value's normal deviate as if its person had been left out of the fit."""
        own, shared = (
            of_site[self.site] + (self.of_spread**2 @ of_slopes)[:, None]
            for of_site, of_slopes in zip(self.site_pull, self.slope_pull, strict=True)
        )
        squares = self._squares()
        pull = own * (squares - 1) + shared * (self._scan_means(squares)[:, None] - 1)
        without = np.maximum(1 - pull / np.maximum(1 - own - shared, 0.1), 0.1)
        residuals = self.raw / self.gains[self.site, None] - self.mean
        t = residuals / np.sqrt(self.variance * self.free * without)
        doubt = np.maximum(self.noise * own + self.shared_noise * shared, _TINY)
        return t_to_normal(t, degrees_of_freedom(doubt))

    def sites(self) -> tuple[Site, ...]:
        doubt = self.noise * self.site_pull[0] + self.shared_noise * self.site_pull[1]
        blank = np.where(self.has, 0, np.nan)
        arrays = (self.offset, self.offset_variance, self.center, np.log(self.site_variance), doubt)
        return tuple(
            Site(
                str(name),
                round(self.sizes[s]),
                float(self.gains[s]),
                *(a[s] + blank[s] for a in arrays),
            )
            for s, name in enumerate(self.names)
        )


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0) -> np.ndarray:
    """Divide wherever there is something to divide by."""
    blank = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), float(otherwise))
    return np.divide(top, bottom, out=blank, where=bottom > 0)


def _fenced(values: np.ndarray) -> np.ndarray:
    """Bring in one site's wild values, by which no later clip could be judged."""
    ordered, n = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    regions = np.arange(values.shape[1])
    low, high = ordered[n // 8, regions], ordered[n - 1 - n // 8, regions]
    return values.clip(low - _FENCE_RANGES * (high - low), high + _FENCE_RANGES * (high - low))
