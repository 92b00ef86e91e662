"""Linear models that explain a result: the authors' follow-ups, and checks on confounds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bids_myelin.predict.design import Design
from bids_myelin.predict.kernels import column_moments
from bids_myelin.predict.linear import LinearTest, linear_test
from bids_myelin.predict.significance import fdr
from bids_myelin.predict.study import Study, Variable, indicator_matrix
from bids_myelin.predict.tables import Table, from_rows, stack


def group_differences(study: Study, target: Variable, parcels: np.ndarray) -> Table:
    """Regress each parcel on the target and the background, with FDR over all these parcels.

    `difference` is in the parcel's units per unit of the target; `beta` is in SDs of both.
    """
    Y, terms = study.X.take(parcels, axis=1), _terms(target)
    adjust = indicator_matrix(study.background, len(Y))
    test = linear_test(Y, terms, adjust, Design.of(study).family)
    complete = ~np.isnan(np.hstack([terms, adjust])).any(axis=1)
    sd = column_moments(np.hstack([Y, terms])[complete])[2]
    standard = sd[-1] / np.where(sd[: len(parcels)] > 0, sd[: len(parcels)], np.nan)
    return {
        "name": np.array(study.feature_names)[parcels],
        "difference": test.slope,
        "se": test.se,
        "beta": test.slope * standard,
        "beta_se": test.se * standard,
        "t": test.slope / test.se,
        **_f_columns(test),
        "p_fdr": fdr(test.p),
    }


def clinical_table(study: Study, target: Variable, parcels: np.ndarray) -> Table:
    """Relate each parcel to each clinical variable, with FDR over parcels for each model."""
    Y, names = study.X.take(parcels, axis=1), np.array(study.feature_names)[parcels]
    return stack(
        {**model, "name": names, "slope": test.slope, **_f_columns(test), "p_fdr": fdr(test.p)}
        for model, test in _clinical_tests(Y, study, target, study.background)
    )


def performance_table(study: Study, target: Variable, performance: np.ndarray) -> Table:
    """Relate each scan's accuracy, or error, to each clinical variable, with FDR over the rows."""
    table = stack(
        {**model, "slope": test.slope, **_f_columns(test)}
        for model, test in _clinical_tests(performance[:, None], study, target, ())
    )
    return table | {"p_fdr": fdr(table["p"])}


def _clinical_tests(
    Y: np.ndarray, study: Study, target: Variable, background: Sequence[Variable]
) -> Iterator[tuple[dict[str, str], LinearTest]]:
    """Test each variable within each class that it varies in, and across them if several."""
    family, group = Design.of(study).family, _terms(target)
    for variable in study.clinical:
        terms = _terms(variable)
        adjust = indicator_matrix(
            [each for each in background if each.name != variable.name], len(Y)
        )
        within = {level: target.values == code for code, level in enumerate(target.levels)}
        within = {level: rows for level, rows in within.items() if _varies(variable.take(rows))}
        across = [("variable", terms, np.hstack([adjust, group]) if target.levels else adjust)]
        if len(within) > 1:
            interaction = (terms[:, :, None] * group[:, None]).reshape(len(Y), -1)
            across += [
                ("variable x group", interaction, np.hstack([adjust, group, terms])),
                # The authors' model. It is also significant where only the groups differ.
                (
                    "variable + group + variable x group",
                    np.hstack([terms, group, interaction]),
                    adjust,
                ),
            ]
        for name, tested, beside in across if len(within) != 1 else ():
            model = {"sample": "all", "variable": variable.name, "terms": name}
            yield model, linear_test(Y, tested, beside, family)
        for level, rows in within.items():
            model = {"sample": f"{level} only", "variable": variable.name, "terms": "variable"}
            yield model, linear_test(Y[rows], terms[rows], adjust[rows], family[rows])


def confound_table(
    study: Study, target: Variable, predicted: np.ndarray, parcels: np.ndarray
) -> Table:
    """Give each background variable's tie to the target, the predictions and the parcels.

    `predicted` is (scans, columns), each scan's mean held-out ranking. `r` is a correlation, or for
    several levels a multiple correlation.
    """
    family, nothing = Design.of(study).family, np.empty((len(predicted), 0))
    observed = target.indicators()[:, -predicted.shape[1] :]
    roles = {"covariate": study.covariates, "confound": study.confounds, "site": study.sites}
    rows = []
    for role, variable in ((role, each) for role, variables in roles.items() for each in variables):
        terms = _terms(variable)
        explained = linear_test(
            study.X.take(parcels, axis=1), terms, nothing, np.arange(len(family))
        )
        tests = {
            "target": linear_test(observed, terms, nothing, family),
            "prediction": linear_test(predicted, terms, nothing, family),
            "prediction_given_target": linear_test(predicted, terms, _terms(target), family),
        }
        for column, level in enumerate(target.levels[-predicted.shape[1] :] or ("",)):
            row: dict[str, Any] = {"variable": variable.name, "role": role, "level": level}
            for name, test in tests.items():
                sign = -1 if test.slope[column] < 0 else 1
                row |= {
                    f"r_{name}": sign * test.partial_r2[column] ** 0.5,
                    f"p_{name}": test.p[column],
                }
            rows.append(
                row | {"mean_parcel_r2": column_moments(explained.partial_r2[:, None].copy())[1, 0]}
            )
    return from_rows(rows)


def _terms(variable: Variable) -> np.ndarray:
    return variable.indicators()[:, 1:] if len(variable.levels) > 1 else variable.indicators()


def _varies(variable: Variable) -> bool:
    return len(np.unique(variable.values[variable.known])) > 1


def _f_columns(test: LinearTest) -> Table:
    return {name: getattr(test, name) for name in ("n", "df", "df_residual", "f", "p")}
