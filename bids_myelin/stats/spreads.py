"""Unequal spread between classes, which shuffled labels must keep.

Where a small class varies more than the others, a score strays further by chance than it does
once labels are shuffled. So each shuffle rescales a person's deviations to suit their new label.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.linear import linear_test, residuals, span
from bids_myelin.stats.regressors import regress
from bids_myelin.stats.shuffled import Scales, ShuffledTest, lost_share
from bids_myelin.stats.significance import at_least_uniform
from bids_myelin.study.design import Labels

# Smaller differences than this test finds barely move a score, and shuffles then stay exact.
LEVEL = 0.01


class Spreads(NamedTuple):
    """Some parcels' deviations from the background, and the size that each row's label implies."""

    parcels: np.ndarray  # among all
    deviations: np.ndarray  # (rows, those parcels)
    scales: np.ndarray  # likewise
    model: Scales  # of the region model's parcels
    test: ShuffledTest

    @classmethod
    def fit(cls, regions: RegionModel) -> Self:
        """Find the parcels whose spread differs between classes."""
        left = regions.residuals[0].left
        model, root = fit_scales(regions, lambda: [left]), np.sqrt(regions.design.weights())
        differ = model.unequal
        deviations = left[:, differ] / root[:, None]
        return cls(regions.parcels[differ], deviations, model.of(differ), model, regions.shuffled)

    def shared_by(self, others: RegionModel) -> Self:
        """Give other responses the part of the unequal spread that all these parcels share."""
        moved = slice(None if np.ptp(self.model.shared) else 0)
        left = others.residuals[0].left[:, moved] / np.sqrt(others.design.weights())[:, None]
        scales = self.model.shared[:, None]
        return self._replace(parcels=others.parcels[moved], deviations=left, scales=scales)

    def evidence(self, regions: RegionModel, source: np.ndarray) -> np.ndarray:
        """Give the parcels' own evidence under the same shuffle as `rescale`."""
        return regions.evidence(source, self.model)

    def null(self, regions: RegionModel, evidence: np.ndarray) -> np.ndarray:
        """Make all the (shuffles, parcels) of `evidence` safe to test against.

        Shuffles that rescale people, or that leave a part of the target in place beside the term,
        are only approximate, and give too few small p values.
        """
        is_approximate = self.parcels.size or regions.term.beside.size
        return at_least_uniform(evidence) if is_approximate else evidence

    def rescale(self, X: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Give each row of (rows, parcels or more) the spread of the row that `source` names."""
        if not self.parcels.size:
            return X
        moved, X = self.deviations * self.scales[source] / self.scales, X.copy()
        tested, shared = self.test.directions(source[None]), self.model.shared
        lost = lost_share(tested, self.test.base, shared, shared[source][None])
        root = np.sqrt(self.test.spread.weights)[:, None]
        effect = tested[0] @ (tested[0].T @ (moved * root)) / root
        X[:, self.parcels] += moved - self.deviations + effect * ((1 - lost) ** -0.5 - 1)
        return X


def fit_scales(regions: RegionModel, left: Callable[[], Iterable[np.ndarray]]) -> Scales:
    """Find where the spread differs between classes within site, by Levene's test.

    Parameters
    ----------
    regions
        The model, whose own parcels need not be the responses.
    left
        Gives blocks of (rows, responses): the weighted responses less the model's background.

    Returns
    -------
    Scales
        They are 1 wherever no difference shows.
    """
    (base, _, _), target = regions.residuals
    design, known = regions.design, Labels.of(regions.target)
    root, tested = np.sqrt(design.weights())[:, None], span(target)
    free = 1 - (base**2).sum(axis=1) - (tested**2).sum(axis=1)
    strata = known.strata()
    labels = (strata[:, None] == np.unique(strata)[1:]) * 1.0
    if not known.n_classes:
        labels = np.hstack([labels, known.standardized()])
    sites = (design.site[:, None] == np.unique(design.site)[1:]) * 1.0

    def sizes() -> Iterator[np.ndarray]:
        for block in left():
            size = np.abs(residuals(block, tested)) / root / np.sqrt(free.clip(1e-6))[:, None]
            size[free < 1e-6], size[block == 0] = np.nan, np.nan
            yield _relative(size)

    total, n_varying = np.zeros((len(root), 1)), 0
    for size in sizes():
        # A response without any values has sizes of 1, which would water the others down.
        varying = size[:, np.ptp(size, axis=0) > 0]
        total, n_varying = total + varying.sum(axis=1, keepdims=True), n_varying + varying.shape[1]
    n_varying, centred = max(n_varying, 1), labels - labels.mean(axis=0)
    mean = total / n_varying
    overall = Scales(np.ones(len(mean)), centred, _slopes(mean, labels, sites, LEVEL))
    shared = overall.of(np.array([0]))
    own = [_slopes(size / shared, labels, sites, LEVEL / n_varying) for size in sizes()]
    return Scales(shared[:, 0], centred, np.hstack(own))


def _relative(sizes: np.ndarray) -> np.ndarray:
    """Divide each column by its mean, which also fills its gaps."""
    known = ~np.isnan(sizes)
    means = np.nansum(sizes, axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(known & (means > 0), sizes / np.where(means > 0, means, 1), 1)


def _slopes(sizes: np.ndarray, labels: np.ndarray, sites: np.ndarray, level: float) -> np.ndarray:
    """Give each label's effect on the sizes, or 0 in columns where the labels seem to have none."""
    p = linear_test(sizes, labels, sites, None).p
    slopes = regress(np.hstack([labels, sites]), sizes, np.ones(len(sizes)))
    return np.where(p < level, slopes[1 : 1 + labels.shape[1]], 0)
