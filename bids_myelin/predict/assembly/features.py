"""The table of variables: how models used each, and whether it is tied to the target."""

import numpy as np

from bids_myelin.predict.arms.arm import Arm
from bids_myelin.predict.scoring.scores import ratio
from bids_myelin.results.tables import Features, GroupDifferences
from bids_myelin.study.arrays import Arrays


def features_table(arm: Arm, observed: Arrays) -> Features:
    """Average each variable's use over the models of all folds."""
    names, n_models = np.array(arm.sample.layout.names), len(observed["number"])
    n_linear = np.array(n_models - is_opaque(observed).sum())
    is_parcel = np.arange(len(names)) < arm.sample.layout.n_parcels
    table = Features(
        name=names,
        kind=np.where(is_parcel, "parcel", "covariate"),
        selection_frequency=ratio(observed["sum_selected"], n_linear),
        contrast=np.full(len(names), arm.target.direction) if arm.target.direction else None,
    )
    for column, suffix in enumerate(_suffixes(arm)):
        weight, sign = observed["sum_weight"][:, column], observed["sum_sign"][:, column]
        table[f"weight{suffix}"] = ratio(weight, n_linear)
        table[f"direction{suffix}"] = ratio(sign, observed["sum_selected"])
        table[f"pattern{suffix}"] = observed["sum_pattern"][:, column] / n_models
    return table


def vertex_maps(arm: Arm, observed: Arrays) -> Arrays:
    """Average each vertex's weight and pattern likewise. One that no model used has NaN."""
    is_used, n_models = observed["sum_vertex_weight"].any(axis=1), len(observed["number"])
    return {
        name + suffix: np.where(is_used, observed[f"sum_vertex_{name}"][:, k] / n_models, np.nan)
        for k, suffix in enumerate(_suffixes(arm))
        for name in ("pattern", "weight")
    }


def _suffixes(arm: Arm) -> list[str]:
    levels = arm.target.levels
    return [f"_{level}" for level in levels] if len(levels) > 2 else [""]


def parcel_tests(names: np.ndarray, differences: GroupDifferences, n_classes: int) -> Arrays:
    """Copy the tests of group_differences to the rows of all variables."""
    row_of = {name: row for row, name in enumerate(differences.name)}
    rows = [row_of.get(name, -1) for name in names]
    columns = ("f" if n_classes > 2 else "t", "p", "p_fwer", "p_fdr")
    return {column: np.append(differences[column], np.nan)[rows] for column in columns}


def is_opaque(observed: Arrays) -> np.ndarray:
    """Which models predict without weights that we can read."""
    return (observed["n_selected"] == 0) & ~observed["empty"]
