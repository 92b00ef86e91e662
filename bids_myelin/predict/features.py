"""The table of variables: how models used each, and whether it is tied to the target."""

import numpy as np

from bids_myelin.predict.arm import Arm
from bids_myelin.predict.scores import ratio
from bids_myelin.predict.significance import fdr, pooled_p, step_down_p
from bids_myelin.predict.tables import Arrays, Table


def features_table(arm: Arm, observed: Arrays) -> Table:
    """Average each variable's use over the models of all folds."""
    names, n_models = np.array(arm.sample.layout.names), len(observed["number"])
    n_linear = np.array(n_models - is_opaque(observed).sum())
    is_parcel = np.arange(len(names)) < arm.sample.layout.n_parcels
    table = {
        "name": names,
        "kind": np.where(is_parcel, "parcel", "covariate"),
        "selection_frequency": ratio(observed["sum_selected"], n_linear),
    }
    levels = arm.target.levels
    for column, suffix in enumerate([f"_{level}" for level in levels] if len(levels) > 2 else [""]):
        weight, sign = observed["sum_weight"][:, column], observed["sum_sign"][:, column]
        table[f"weight{suffix}"] = ratio(weight, n_linear)
        table[f"direction{suffix}"] = ratio(sign, observed["sum_selected"])
        table[f"pattern{suffix}"] = observed["sum_pattern"][:, column] / n_models
    return table


def parcel_tests(arm: Arm, null: np.ndarray | None, excluded: np.ndarray) -> Table:
    """Give the statistics and, from (shuffles, parcels), the p values of parcels that passed QA."""
    test, several = arm.parcel_test, len(arm.target.levels) > 2
    statistic = test.statistic()
    columns = {"f": statistic} if several else {"t": test.signed()}
    if null is not None:
        uncorrected = pooled_p(statistic, null)
        columns |= {
            "p": uncorrected,
            "p_fwer": step_down_p(statistic, null),
            "p_fdr": fdr(uncorrected),
        }
    table = {}
    for name in (*columns, "p", "p_fwer", "p_fdr"):
        table[name] = np.full(len(arm.sample.layout.names), np.nan)
        table[name][test.parcels] = columns.get(name, np.nan)
        table[name][np.flatnonzero(excluded)] = np.nan
    return table


def is_opaque(observed: Arrays) -> np.ndarray:
    """Which models predict without weights that we can read."""
    return (observed["n_selected"] == 0) & ~observed["empty"]
