"""Whether extreme z scores gather in a group: over all regions, and in each one.

The z scores themselves cannot be shuffled. Norms follow the chance quirks of the reference people,
so everyone else shares their errors. Each shuffle therefore draws the limits afresh, from the mean
and SD of its own reference people.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.results.findings import EXTREME_Z
from bids_myelin.stats.shuffles import Shuffler, shuffle_rng
from bids_myelin.stats.significance import permutation_p, step_down_p
from bids_myelin.study import Study, Variable, indicator_matrix
from bids_myelin.study.design import Design


class Excess(NamedTuple):
    """One-sided p values for more extremes in a group than in the reference people.

    `p_fwer` is (2, regions), for low and for high values, and is corrected for all of those.
    """

    p: float
    p_fwer: np.ndarray


def extreme_shares(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the (2, regions) shares of weighted rows whose z is extremely low, and high."""
    counts = np.array([weights @ (z < -EXTREME_Z), weights @ (z > EXTREME_Z)])
    known = weights @ ~np.isnan(z)
    return counts / np.where(known > 0, known, np.nan)


def find_excess(
    z: np.ndarray, study: Study, is_member: np.ndarray, permutations: int, seed: int
) -> Excess:
    """Shuffle who is in the group, among whole families of one site and of like confounds.

    Parameters
    ----------
    z : (scans, regions)
        `Deviations.blind` of the group and of the reference people.
    study
        The same scans.
    is_member : (scans,) of bool
        Which are in the group.
    permutations, seed
        How many shuffles, and their chance.

    Returns
    -------
    Excess
        NaN without shuffles, or if none can move anybody.
    """
    design, n_regions = Design.of(study), z.shape[1]
    group = Variable("group", is_member.astype(float), ("reference", "group"))
    adjust = indicator_matrix(study.background, len(z))
    shuffler = Shuffler(design, group, study.confounds, adjust)
    if not (permutations and shuffler.movable_share(group.values)):
        return Excess(np.nan, np.full((2, n_regions), np.nan))
    weights, cells = design.weights().astype(np.float32), z.astype(np.float32)
    known, filled = (~np.isnan(cells)).astype(np.float32), np.nan_to_num(cells)
    squares = filled**2

    def shares(in_group: np.ndarray) -> np.ndarray:
        """Give the group's share of low values in each region, of high ones, and of all."""
        theirs, members, own = weights * ~in_group, cells[in_group], weights[in_group]
        n = np.maximum(theirs @ known, 1)
        mean = theirs @ filled / n
        reach = EXTREME_Z * np.sqrt(np.maximum(theirs @ squares / n - mean**2, 0))
        counts = np.array([own @ (members < mean - reach), own @ (members > mean + reach)])
        sizes = np.maximum((weights - theirs) @ known, 1)
        return np.append(counts / sizes, counts.sum() / sizes.sum())

    shuffled = (is_member[shuffler.draw(shuffle_rng(seed, n))] for n in range(permutations))
    found = np.array([shares(is_member), *map(shares, shuffled)], dtype=float).round(6)
    excess = (found - found.mean(axis=0)) / np.maximum(found.std(axis=0), 1e-9)
    p_fwer = step_down_p(excess[0, :-1], excess[1:, :-1]).reshape(2, n_regions)
    return Excess(permutation_p(excess[0, -1], excess[1:, -1]), p_fwer)
