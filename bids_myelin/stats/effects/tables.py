"""The estimates and p values of a family of tests, as one table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bids_myelin.results.tables import Effects, GroupDifferences
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.effects import sizes
from bids_myelin.stats.kernels.columns import column_moments
from bids_myelin.stats.linear import LinearTest
from bids_myelin.stats.significance import fdr, share_as_small, step_down_p

Kind = TypeVar("Kind", bound=Effects)


class Shuffled(NamedTuple):
    """One model of a family.

    Attributes
    ----------
    model
        The regions and what is tested in them.
    null : (shuffles, model.parcels) or None
        The model's evidence under each shuffle, as `Spreads.null` gives it.
    kept : (regions,) or None
        Which regions to list, by default all. The others still count in the family-wise test.
    labels, more
        Columns to put first and last, each one value or one for each of ``model.parcels``.
    """

    model: RegionModel
    null: np.ndarray | None = None
    kept: np.ndarray | None = None
    labels: Mapping[str, Any] = {}
    more: Mapping[str, Any] = {}


def tabulate(kind: type[Kind], family: Sequence[Shuffled], n_targets: int = 1) -> Kind:
    """Estimate each model in each region, and correct the p values over them all.

    Parameters
    ----------
    kind
        The table to make.
    family
        The models. Any without shuffles get no family-wise p.
    n_targets
        How many targets the run has, by which corrected p values are multiplied.

    Returns
    -------
    Effects
        A row for each model and kept region. `difference` is in the region's units per unit of
        the term, and `beta` is in SDs of both.
    """
    tests = [each.model.test() for each in family]
    p_values, p_fwer, threshold = _corrected(family, tests, sizes.LEVEL / n_targets)
    parts = []
    for tested, test, p, own in zip(family, tests, p_values, p_fwer, strict=True):
        model, _, kept, labels, more = tested
        columns = {**labels, **_estimates(model, test), "p_model": test.p, "p": p}
        columns |= {"p_fwer": np.minimum(own * n_targets, 1), "p_fdr": np.nan}
        if not model.as_published:
            columns |= _sized(test, is_difference=model.term.is_difference, threshold=threshold)
            columns |= _class_moments(model) if issubclass(kind, GroupDifferences) else {}
        rows = slice(None) if kept is None else kept[model.parcels]
        parts.append(kind.stack([{**columns, **more}]).take(rows))
    table = kind.stack(parts)
    table.p_fdr = np.minimum(fdr(table.p) * n_targets, 1)
    return table


def _sized(test: LinearTest, *, is_difference: bool, threshold: float) -> dict[str, np.ndarray]:
    """Give the columns that size an effect. `threshold` is the p that a region must reach."""
    if np.isnan(test.slope).all():
        return {"partial_r2": test.partial_r2}
    reach, found = sizes.margin(test), (sizes.cohens_d if is_difference else sizes.partial_r)(test)
    return {
        "difference_low": test.slope - reach,
        "difference_high": test.slope + reach,
        "d" if is_difference else "r": found.size,
        "low": found.low,
        "high": found.high,
        "detectable": sizes.detectable(test, threshold, is_difference=is_difference),
    }


def _corrected(
    family: Sequence[Shuffled], tests: Sequence[LinearTest], level: float
) -> tuple[list[np.ndarray], list[np.ndarray], float]:
    """Give each model's p and family-wise p, and the p that one test needs to reach `level`."""
    p_values, p_fwer = [test.p for test in tests], [np.full_like(test.p, np.nan) for test in tests]
    threshold = level / max(sum(map(len, p_values)), 1)
    nulls = {index: each.null for index, each in enumerate(family) if each.null is not None}
    if not nulls:
        return p_values, p_fwer, threshold
    observed = [family[index].model.observed() for index in nulls]
    null = np.hstack(list(nulls.values()))
    ends = np.cumsum([len(each) for each in observed])
    stepped = np.split(step_down_p(np.hstack(observed), null), ends[:-1])
    for index, evidence, own in zip(nulls, observed, stepped, strict=True):
        # Skew, or a confound's remainder, can make small p values commoner than they should be.
        p_values[index] = np.maximum(p_values[index], share_as_small(evidence, nulls[index]))
        p_fwer[index] = np.maximum(own, p_values[index])
    if n_allowed := int(level * (len(null) + 1) + 1e-9):
        threshold = min(np.exp(-np.sort(null.max(axis=1))[-n_allowed]), level)
    return p_values, p_fwer, threshold


def _estimates(model: RegionModel, test: LinearTest) -> dict[str, Any]:
    Y, terms = model.values(), model.term.columns
    complete = ~np.isnan(np.hstack([terms, model.adjust])).any(axis=1)
    sd = column_moments(np.hstack([Y, terms])[complete])[2]
    standard = sd[-1] / np.where(sd[: Y.shape[1]] > 0, sd[: Y.shape[1]], np.nan)
    return {
        "name": model.names,
        "contrast": model.term.contrast,
        "difference": test.slope,
        "se": test.se,
        "beta": test.slope * standard,
        "beta_se": test.se * standard,
        "t": test.slope / test.se,
        **{name: getattr(test, name) for name in ("n", "df", "df_residual", "f")},
    }


def _class_moments(model: RegionModel) -> dict[str, np.ndarray]:
    """Give each class's mean and SD of each region, unadjusted, with each person counting once."""
    Y, columns = model.values(), {}
    for code, level in enumerate(model.target.levels):
        rows = model.target.values == code
        weights = model.design.take(rows).weights()[:, None] * ~np.isnan(Y[rows])
        n = weights.sum(axis=0)
        mean = np.nansum(weights * Y[rows], axis=0) / np.where(n > 0, n, np.nan)
        squares = np.nansum(weights * (Y[rows] - mean) ** 2, axis=0)
        columns[f"mean_{level}"] = mean
        columns[f"sd_{level}"] = np.sqrt(squares / np.where(n > 1, n - 1, np.nan))
    return columns
