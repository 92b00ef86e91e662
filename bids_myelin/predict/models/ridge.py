"""Least-squares ridge at any penalty, and its errors for held-out families, from one factorisation.

Everything follows from the matrix G that turns a target into ridge's residuals. Had a family been
left out of the fit, its errors would be its residuals times the inverse of its own block of G.
Large arrays are in single precision, as the elastic net's are.
"""

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import sorghr, ssytrd

from bids_myelin.jit import inner_loop, kernel, subroutine
from bids_myelin.jit.lanes import WIDTH, Lanes, fma, load, splat, store

# A direction with less than this share of the largest one's variance is collinear.
_COLLINEAR = 1e-10
# This share is added to a diagonal, to keep it positive through single precision's rounding.
_JITTER = 1e-6
# The columns' products lose digits where a fit is nearly exact, so they need rows to spare.
_ROWS_PER_COLUMN = 1.25
_LAPACK_BLOCK = 32


class Ridge:
    """The rows' products with each other, or else the columns', whichever are fewer.

    They are reduced to a tridiagonal matrix. That serves every penalty as eigenvalues would, in
    a third of the time. A penalty is in units of the predictors' total variance.

    Parameters
    ----------
    Z : (rows, predictors)
    weights, family : (rows,)
    removed : (rows, columns) or None
        Variables that are fitted without a penalty, as the intercept is.

    Attributes
    ----------
    Z
        The predictors as `project` gives them.
    variance
        Their total variance.
    df
        The degrees of freedom that the intercept and `removed` leave.
    starts : (families + 1,)
        The projected row at which each family begins.
    """

    def __init__(
        self, Z: np.ndarray, weights: np.ndarray, family: np.ndarray, removed: np.ndarray | None
    ):
        n, total, root = len(Z), float(weights.sum()), np.sqrt(weights)[:, None]
        fixed = root / total**0.5
        if removed is not None:
            columns = np.hstack([root, root * removed])
            variances, directions = np.linalg.eigh(columns.T @ columns)
            real = variances > _COLLINEAR * variances[-1]
            fixed = columns @ (directions[:, real] / np.sqrt(variances[real]))
        self._order = order = family.argsort(kind="stable")
        self._root, self._exact = root[order, 0], fixed[order]
        self._fixed = self._exact.T.astype(np.float32, order="C")
        self.starts, self._free = _describe_rows(family[order], self._exact)
        self.df = max(min(total, n) - len(self._fixed), 1.0)
        self.Z = Z = self.project(Z)

        self._is_wide = n <= _ROWS_PER_COLUMN * Z.shape[1]
        self.variance = max(float(np.vdot(Z, Z)) / total, _COLLINEAR)
        products = ssyrk(1 / self.variance, Z.T, trans=self._is_wide, lower=True)
        if self._is_wide:  # without variance, these directions would swamp G at small penalties
            products = ssyrk(1, self._fixed.T, 1, products, lower=True, overwrite_c=True)
        self._diagonal, self._beside, self._rotation = _tridiagonal(products)
        self._diagonal += _JITTER * self._diagonal.max()
        self._basis = self._rotation
        if not self._is_wide:
            self._basis = self._rotation / self.variance**0.5 @ Z.T

    def project(self, columns: np.ndarray) -> np.ndarray:
        """Sort (rows, columns) by family, weigh them, and take out what has no penalty."""
        return _project(np.ascontiguousarray(columns), self._order, self._root, self._exact)

    def residuals(self, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """Give (rows, penalties): what the fit to all rows leaves of a projected target."""
        return _residuals(self._diagonal, self._beside, self._basis, self._is_wide, y, penalties)

    def predictor_residuals(self, penalty: np.ndarray) -> np.ndarray:
        """Give (rows, predictors): what the fit at one penalty would leave of each as a target."""
        penalties = penalty.repeat(len(self._rotation))
        part = _solve(self._diagonal, self._beside, penalties, self._rotation * penalty)
        if self._is_wide:
            return (self._basis.T @ part) @ self.Z
        return self._basis.T @ (part * self.variance**0.5)

    def inverse_blocks(self, penalties: np.ndarray) -> np.ndarray:
        """Give (penalties, rows, largest family): each row of its own family's inverse block."""
        parts = (self._diagonal, self._beside, self._basis, self._fixed)
        return _inverse_blocks(*parts, self._is_wide, penalties, self.starts)

    def losses(self, residuals: np.ndarray, inverses: np.ndarray) -> np.ndarray:
        """Sum the squared held-out errors of each column, by its own or the only `inverses`."""
        return _losses(residuals, inverses, self.starts, self._free)

    def coef(self, y: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Give the weight of each predictor, for a projected target and one penalty."""
        rotated = (self._basis @ y)[:, None]
        part = _solve(self._diagonal, self._beside, penalty, rotated)[:, 0] @ self._rotation
        return part / self.variance @ self.Z if self._is_wide else part / self.variance**0.5


def _tridiagonal(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the diagonal of R @ symmetric @ R.T, the values beside it, and the rotation R.

    Only the lower triangle is read.
    """
    if len(symmetric) == 1:
        return symmetric[0], symmetric[0, :0], np.ones_like(symmetric)
    room = {"lwork": _LAPACK_BLOCK * len(symmetric), "overwrite_a": True}
    reflectors, diagonal, beside, scales, _ = ssytrd(symmetric, lower=True, **room)
    return diagonal, beside, sorghr(reflectors, scales, **room)[0].T


@kernel
def _describe_rows(family: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give where each family starts, and 1 less each row's leverage on the unpenalised columns."""
    n, count = len(family), 0
    starts, free = np.empty(n + 1, np.int64), np.empty(n)
    for i in range(n):
        if i == 0 or family[i] != family[i - 1]:
            starts[count] = i
            count += 1
        free[i] = 1.0
        for k in range(fixed.shape[1]):
            free[i] -= fixed[i, k] * fixed[i, k]
    starts[count] = n
    return starts[: count + 1], free


@kernel
def _project(
    columns: np.ndarray, order: np.ndarray, root: np.ndarray, fixed: np.ndarray
) -> np.ndarray:
    (n, p), n_fixed = columns.shape, fixed.shape[1]
    left, shared, row = np.empty((n, p), np.float32), np.zeros((n_fixed, p)), np.empty(p)
    for i in range(n):
        for k in range(n_fixed):
            factor, source = fixed[i, k] * root[i], order[i]
            for j in range(p):
                shared[k, j] += factor * columns[source, j]
    for i in range(n):
        factor, source = root[i], order[i]
        for j in range(p):
            row[j] = factor * columns[source, j]
        for k in range(n_fixed):
            factor = fixed[i, k]
            for j in range(p):
                row[j] -= factor * shared[k, j]
        for j in range(p):
            left[i, j] = row[j]
    return left


@kernel
def _solve(
    diagonal: np.ndarray, beside: np.ndarray, penalties: np.ndarray, X: np.ndarray
) -> np.ndarray:
    """Solve for each column of X, with its own penalty added to the diagonal. X is overwritten."""
    size, width = X.shape
    pivots, row = np.empty((size, width), np.float32), np.zeros(width, np.float32)
    for j in range(width):
        pivots[0, j] = diagonal[0] + penalties[j]
    for k in range(1, size):
        on, off = diagonal[k], beside[k - 1]
        for j in range(width):
            row[j] = off / pivots[k - 1, j]
        for j in range(width):
            pivots[k, j] = on + penalties[j] - off * row[j]
            row[j] *= X[k - 1, j]
        for j in range(width):
            X[k, j] -= row[j]
    for k in range(size - 1, -1, -1):
        off = beside[k] if k + 1 < size else np.float32(0)
        for j in range(width):
            X[k, j] = row[j] = (X[k, j] - off * row[j]) / pivots[k, j]
    return X


@kernel
def _residuals(
    diagonal: np.ndarray,
    beside: np.ndarray,
    basis: np.ndarray,
    is_wide: bool,
    y: np.ndarray,
    penalties: np.ndarray,
) -> np.ndarray:
    rotated, each = np.dot(basis, y), np.empty((len(basis), len(penalties)), np.float32)
    for k in range(len(basis)):
        for j in range(len(penalties)):
            each[k, j] = rotated[k]
    left = np.dot(basis.T, _solve(diagonal, beside, penalties, each))
    for i in range(len(y)):
        for j in range(len(penalties)):
            left[i, j] = left[i, j] * penalties[j] if is_wide else y[i] - left[i, j]
    return left


@kernel
def _inverse_blocks(
    diagonal: np.ndarray,
    beside: np.ndarray,
    basis: np.ndarray,
    fixed: np.ndarray,
    is_wide: bool,
    penalties: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    n, width = basis.shape[1], 1
    for family in range(len(starts) - 1):
        width = max(width, starts[family + 1] - starts[family])
    # Elimination makes G a sum of outer products: of each row of `basis` less a multiple of the
    # row before it, and of the fixed directions.
    multipliers = np.zeros((len(penalties), len(basis) + len(fixed)), np.float32)
    factors, shares = np.empty_like(multipliers), np.empty(len(penalties))
    for place, penalty in enumerate(penalties):
        inverse, shares[place] = 1.0, penalty / (1 + penalty) if is_wide else 1.0
        for k in range(len(basis)):
            off = beside[k - 1] if k else 0.0
            multipliers[place, k] = off * inverse
            inverse = 1 / (diagonal[k] + penalty - off * off * inverse)
            factors[place, k] = (penalty if is_wide else -1.0) * inverse
        factors[place, len(basis) :] = -shares[place]
    bands = _bands(basis, fixed, multipliers, factors, width)
    inverses = np.zeros((len(penalties), n, width))
    for place in range(len(penalties)):
        added = (not is_wide) + 10 * _JITTER * shares[place]
        for family in range(len(starts) - 1):
            start, size = starts[family], starts[family + 1] - starts[family]
            if size == 1:
                inverses[place, start, 0] = 1 / (bands[place, 0, start] + added)
                continue
            for a in range(size):
                for b in range(size):
                    inverses[place, start + a, b] = bands[place, abs(a - b), start + min(a, b)]
                inverses[place, start + a, a] += added
            _invert(inverses[place], start, size)
    return inverses


@subroutine
def _bands(
    basis: np.ndarray, fixed: np.ndarray, multipliers: np.ndarray, factors: np.ndarray, width: int
) -> np.ndarray:
    """Give (penalties, width, rows) of G from its diagonal on, since relatives are neighbours."""
    n_vectors = -(-basis.shape[1] // WIDTH)
    bands = np.empty((len(factors), width, n_vectors * WIDTH), np.float32)
    # A few columns at a time stay in the processor's cache for all the penalties.
    strip = np.zeros((factors.shape[1], WIDTH + width - 1), np.float32)
    for vector in range(n_vectors):
        _copy_columns(basis, vector * WIDTH, strip)
        _copy_columns(fixed, vector * WIDTH, strip[len(basis) :])
        for place in range(len(factors)):
            for gap in range(width):
                band = _band(strip, gap, multipliers[place], factors[place])
                store(bands[place, gap], vector, band)
    return bands


@inner_loop
def _copy_columns(source: np.ndarray, first: int, target: np.ndarray) -> None:
    for k in range(len(source)):
        for i in range(min(target.shape[1], source.shape[1] - first)):
            target[k, i] = source[k, np.uint64(first + i)]


@inner_loop
def _band(strip: np.ndarray, gap: int, multipliers: np.ndarray, factors: np.ndarray) -> Lanes:
    here = there = total = splat(0.0)
    for k in range(len(strip)):
        carried = splat(-multipliers[k])
        here = fma(carried, here, load(strip[k], 0))
        there = fma(carried, there, load(strip[k, gap:], 0))
        total = fma(splat(factors[k]) * here, there, total)
    return total


@inner_loop
def _invert(blocks: np.ndarray, start: int, size: int) -> None:
    """Invert one positive definite block in place, by Gauss and Jordan's method."""
    for k in range(size):
        scale, blocks[start + k, k] = 1 / blocks[start + k, k], 1.0
        for b in range(size):
            blocks[start + k, b] *= scale
        for a in range(size):
            if a != k:
                factor, blocks[start + a, k] = blocks[start + a, k], 0.0
                for b in range(size):
                    blocks[start + a, b] -= factor * blocks[start + k, b]


@kernel
def _losses(
    residuals: np.ndarray, inverses: np.ndarray, starts: np.ndarray, free: np.ndarray
) -> np.ndarray:
    losses = np.zeros(residuals.shape[1])
    for family in range(len(starts) - 1):
        start, end = starts[family], starts[family + 1]
        for i in range(start, end):
            for column in range(len(losses)):
                error, own = 0.0, min(column, len(inverses) - 1)
                for other in range(start, end):
                    error += inverses[own, i, other - start] * residuals[other, column]
                # A row at the far end of a confound would otherwise decide the loss.
                losses[column] += (free[i] * error) * (free[i] * error)
    return losses
