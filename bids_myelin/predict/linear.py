"""Ordinary linear models of many responses at once."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from bids_myelin.predict.design import rows_by_code

# As in R's lm: a column with less than this share of its length left is collinear.
COLLINEAR = 1e-7


class LinearTest(NamedTuple):
    """One value per response. `slope` and `se` are NaN unless a single column is tested."""

    n: np.ndarray
    df: np.ndarray
    df_residual: np.ndarray
    f: np.ndarray
    p: np.ndarray
    partial_r2: np.ndarray
    slope: np.ndarray
    se: np.ndarray


def span(columns: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """Give an orthonormal basis of the columns, less what the basis `beyond` already spans."""
    lengths = np.linalg.norm(columns, axis=0)
    unit = columns / np.where(lengths > 0, lengths, 1)
    left, singular, _ = np.linalg.svd(
        unit if beyond is None else residuals(unit, beyond), full_matrices=False
    )
    return left[:, singular > COLLINEAR]


def residuals(Y: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Take away what an orthonormal basis explains."""
    return Y - basis @ (basis.T @ Y)


def linear_test(
    Y: np.ndarray, terms: np.ndarray, adjust: np.ndarray, family: np.ndarray
) -> LinearTest:
    """Test `terms` beside an intercept and `adjust`, for each column of Y on its complete rows.

    For unrelated rows this is R's ``anova`` of two ``lm`` fits. If rows share a family, the
    variance comes from leaving out one family at a time, since the usual one is too small.
    """
    complete = ~np.isnan(Y) & ~np.isnan(np.hstack([terms, adjust])).any(axis=1, keepdims=True)
    alike: dict[bytes, list[int]] = {}
    for column, known in enumerate(complete.T):
        alike.setdefault(known.tobytes(), []).append(column)
    found = LinearTest(*np.full((len(LinearTest._fields), Y.shape[1]), np.nan))
    for columns in alike.values():
        rows = complete[:, columns[0]]
        values = _test(Y[np.ix_(rows, columns)], terms[rows], adjust[rows], family[rows])
        for field, value in zip(found, values, strict=False):
            field[columns] = value
    return found


def _test(Y: np.ndarray, terms: np.ndarray, adjust: np.ndarray, family: np.ndarray) -> tuple:
    """Give the leading fields of a `LinearTest`: as many as these rows allow."""
    n = len(Y)
    if n < 3:
        return (n,)
    base = span(np.column_stack([np.ones(n), adjust]))
    tested = span(terms, beyond=base)
    df, df_residual = tested.shape[1], n - base.shape[1] - tested.shape[1]
    families = rows_by_code(family)
    if not df or df_residual < 1 or len(families) <= df + 1:
        return (n,)
    basis = np.hstack([tested, base])
    effects, errors = tested.T @ Y, residuals(Y, basis)
    explained, unexplained = (effects**2).sum(axis=0), (errors**2).sum(axis=0)
    unexplained[explained + unexplained <= 1e-24 * (Y**2).sum(axis=0)] = np.nan
    unexplained = np.maximum(unexplained, 1e-24 * explained)
    if len(families) == n:
        variance = unexplained / df_residual
        f = explained / df / variance
    else:
        covariance = _jackknife(basis, df, errors, families)
        variance, df_residual = covariance[:, 0, 0], min(df_residual, len(families) - 1)
        precision = np.linalg.pinv(covariance, hermitian=True)
        f = np.einsum("ip,pij,jp->p", effects, precision, effects) / df + 0 * unexplained
    found = (
        n,
        df,
        df_residual,
        f,
        fdtrc(df, df_residual, f),
        explained / (explained + unexplained),
    )
    if terms.shape[1] > 1:
        return found
    length = tested[:, 0] @ terms[:, 0]
    return (*found, effects[0] / length, np.sqrt(variance) / abs(length))


def _jackknife(
    basis: np.ndarray, df: int, errors: np.ndarray, families: list[np.ndarray]
) -> np.ndarray:
    """Give (responses, df, df), the covariance of the first `df` effects."""
    covariance = np.zeros((errors.shape[1], df, df))
    for size in sorted({len(rows) for rows in families}):
        rows = np.array([rows for rows in families if len(rows) == size])
        across = basis[rows].transpose(0, 2, 1)
        values, vectors = np.linalg.eigh(np.eye(size) - basis[rows] @ across)
        # A family that alone fixes some coefficient has no residual in that direction.
        inverse = vectors / np.where(values > COLLINEAR, values, np.inf)[:, None] @ vectors.mT
        changes = across[:, :df] @ inverse @ errors[rows]
        covariance += np.einsum("gip,gjp->pij", changes, changes)
    return covariance * (len(families) - 1) / len(families)
