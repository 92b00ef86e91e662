"""The tables of a normative analysis: people, groups, how well the norms fit, and centiles."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bids_myelin.results import tables
from bids_myelin.results.findings import EXTREME_Z, NormsGroup
from bids_myelin.stats.effects.sizes import LEVEL
from bids_myelin.stats.norms.basis import FEWEST_ALIKE
from bids_myelin.stats.norms.deviations import Deviations
from bids_myelin.stats.norms.extremes import extreme_shares, find_excess
from bids_myelin.stats.norms.model import Expectation, Norms
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design

CENTILES = (2.5, 10, 25, 50, 75, 90, 97.5)
FAR_Z = 3.0  # 0.27% of reference values lie beyond it
_N_POINTS = 25  # of a centile curve
_N_SHOWN = 6  # regions whose people are drawn on their curves


def mean_of(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give each column's weighted mean over its known rows, or NaN if it has none."""
    known = weights @ ~np.isnan(cells)
    return weights @ np.nan_to_num(cells) / np.where(known > 0, known, np.nan)


def people_table(study: Study, found: Deviations, groups: Variable) -> tables.DeviatingPeople:
    """Count each scan's extreme regions, and name its most extreme one."""
    z, is_scored = found.z, found.withheld == ""
    farthest, blank = (
        np.nan_to_num(np.abs(z), nan=-1).argmax(axis=1),
        np.where(is_scored, 0, np.nan),
    )
    return tables.DeviatingPeople(
        participant_id=study.person,
        session_id=study.visit,
        group=groups.labels(),
        is_reference=found.is_reference,
        n_regions=(~np.isnan(z)).sum(axis=1),
        n_low=(z < -EXTREME_Z).sum(axis=1) + blank,
        n_high=(z > EXTREME_Z).sum(axis=1) + blank,
        mean_z=mean_of(z.T, np.ones(z.shape[1])),
        farthest=np.where(is_scored, np.array(study.feature_names)[farthest], ""),
        farthest_z=z[np.arange(len(z)), farthest],
        withheld=found.withheld,
    )


def fit_table(study: Study, found: Deviations) -> tables.NormsFit:
    """Say how well each region's norms describe the reference people who were held out."""
    rows = found.is_reference
    z, weights = found.z[rows], Design.of(study).take(rows).weights()
    values = np.where(np.isnan(z), np.nan, study.X[rows])
    variance = mean_of((values - mean_of(values, weights)) ** 2, weights)
    variance[variance == 0] = np.nan
    errors = mean_of((values - found.expected[rows]) ** 2, weights)
    mean = mean_of(z, weights)
    second, third, fourth = (mean_of((z - mean) ** power, weights) for power in (2, 3, 4))
    second[second == 0] = np.nan
    trivial = -(np.log(2 * np.pi * variance) + 1) / 2
    return tables.NormsFit(
        name=study.feature_names,
        n=(~np.isnan(z)).sum(axis=0),
        r2=1 - errors / variance,
        msll=trivial - mean_of(found.log_density[rows], weights),
        mean_z=mean,
        sd_z=np.sqrt(second),
        skewness=third / second**1.5,
        excess_kurtosis=fourth / second**2 - 3,
        share_extreme=extreme_shares(z, weights).sum(axis=0),
    )


def quantile_table(found: Deviations) -> tables.NormsQuantiles:
    """Set the held-out z scores against the normal distribution, as far out as they reach."""
    z = found.z[found.is_reference]
    z, expected = z[~np.isnan(z)], np.arange(-4, 4.1, 0.25)
    expected = expected[ndtr(-np.abs(expected)) * z.size >= 1]
    observed = np.quantile(z, ndtr(expected)) if z.size else expected
    return tables.NormsQuantiles(expected=expected, observed=observed)


def compare_groups(
    study: Study, found: Deviations, groups: Variable, permutations: int, seed: int
) -> tuple[list[NormsGroup], tables.Extremes]:
    """Describe each group's extremes, and test the others against the reference people.

    Parameters
    ----------
    study, found
        The scans and their scores.
    groups
        Each scan's group. Any reference people are all of one.
    permutations, seed
        How many shuffles, and their chance.

    Returns
    -------
    summaries : list of NormsGroup
        One for each group that has z scores. P values are corrected for the groups that are tested.
    table : Extremes
        A row for each of those groups and each region.
    """
    design, is_scored = Design.of(study), found.withheld == ""
    members = {name: is_scored & (groups.labels() == name) for name in groups.levels}
    is_blind = ~np.isnan(found.blind).all(axis=1)
    tested = [
        name
        for name, own in members.items()
        if design.take(own & is_blind).n_families >= FEWEST_ALIKE
        and not found.is_reference[own].any()
    ]
    summaries, parts = [], []
    for name, own in members.items():
        if not own.any():
            continue
        z, weights = found.z[own], design.take(own).weights()
        p, p_fwer = np.nan, np.full((2, z.shape[1]), np.nan)
        if name in tested:
            rows = (own | found.is_reference) & is_blind
            test = find_excess(found.blind[rows], study.take(rows), own[rows], permutations, seed)
            p, p_fwer = (np.minimum(each * len(tested), 1) for each in test)
        shares, n_known = extreme_shares(z, weights), weights @ ~np.isnan(z)
        low, high = np.nan_to_num(shares) @ n_known / n_known.sum()
        summaries.append(
            NormsGroup(
                name=name,
                is_reference=bool(found.is_reference[own].any()),
                n_people=design.take(own).n_people,
                share_low=low,
                share_high=high,
                share_far=(weights @ (np.abs(z) > FAR_Z)).sum() / n_known.sum(),
                p_value=p,
                n_regions=int((p_fwer <= LEVEL).any(axis=0).sum()),
            )
        )
        parts.append(
            tables.Extremes(
                name=study.feature_names,
                group=name,
                n=(~np.isnan(z)).sum(axis=0),
                mean_z=mean_of(z, weights),
                share_low=shares[0],
                share_high=shares[1],
                p_low=p_fwer[0],
                p_high=p_fwer[1],
            )
        )
    return summaries, tables.Extremes.stack(parts) if parts else tables.Extremes.empty()


class Profile(NamedTuple):
    """Whom the centile curves are for: one site, and usual values of all confounds but one."""

    norms: Norms
    site: str
    along: int | None  # the confound that varies, which is the first that has a curve

    @classmethod
    def of(cls, norms: Norms, sites: np.ndarray) -> "Profile":
        """Take the site that has the most reference people, among these."""
        own = [site for site in norms.sites if site.name in sites] or list(norms.sites)
        along = next(
            (place for place, each in enumerate(norms.basis.confounds) if each.knots), None
        )
        return cls(norms, max(own, key=lambda site: site.n_people).name, along)

    @property
    def fixed(self) -> dict[str, str | float]:
        """The value of each confound that does not vary."""
        return {
            each.name: each.levels[0]
            if each.levels
            else float(np.median(each.knots or each.limits or ()))
            for place, each in enumerate(self.norms.basis.confounds)
            if place != self.along
        }

    def expect(self, x: np.ndarray) -> Expectation:
        """Give what is expected of such a person at each of these values."""
        basis, fixed = self.norms.basis, self.fixed
        variables = [
            Variable.categorical(each.name, [fixed[each.name]] * len(x))
            if each.levels
            else Variable(each.name, np.broadcast_to(fixed.get(each.name, x), x.shape))
            for each in basis.confounds
        ]
        return self.norms.expect(basis.columns(variables, len(x)), np.full(len(x), self.site))

    def centiles(self) -> tables.Centiles:
        """Give points of each region's curves, or one point if no confound has a curve."""
        limits = self.along is not None and self.norms.basis.confounds[self.along].limits
        x = np.linspace(*limits, _N_POINTS) if limits else np.full(1, np.nan)
        expected, regions = self.expect(x), self.norms.regions
        curves = {f"centile_{c:g}": expected.value_at(ndtri(c / 100)).T.ravel() for c in CENTILES}
        return tables.Centiles(name=np.repeat(regions, len(x)), x=np.tile(x, len(regions))) | curves

    def people(self, study: Study, z: np.ndarray, regions: list[str]) -> tables.CentilePeople:
        """Put everyone on the curves of the first few of these regions, each at their own z."""
        rows = np.flatnonzero(~np.isnan(z).all(axis=1))
        x = np.full(len(z), np.nan) if self.along is None else study.confounds[self.along].values
        values = self.expect(x[rows]).value_at(z[rows])
        ids = {"participant_id": study.person[rows]}
        ids |= {} if study.visit is None else {"session_id": study.visit[rows]}
        return tables.CentilePeople.stack(
            ids | {"name": name, "x": x[rows], "value": values[:, study.feature_names.index(name)]}
            for name in regions[:_N_SHOWN]
        )
