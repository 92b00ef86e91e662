"""The linear model under shuffles of its target, fast enough for every vertex."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bids_myelin.jit.lanes import WIDTH
from bids_myelin.stats.kernels.sandwich import TILE, OwnScales, Weights, robust_tests
from bids_myelin.stats.linear import (
    COLLINEAR,
    Families,
    Sandwich,
    Spread,
    directions,
    residuals,
    span,
)

LEAST_SCALE = 0.1  # of a class that hardly varies, relative to everyone
# A shuffle with this share of the true labels' evidence may differ from them only by rounding.
TIED = 1 - 1e-4
# So many shuffles share one pass through the responses, unless their weights exceed this many.
_MOST_SHUFFLES, _MOST_WEIGHTS = 25, 1 << 21
_NUMBERS_PER_BLOCK = 1 << 20


class Scales(NamedTuple):
    """The size of deviations that each row's label implies: in all responses, times in each."""

    shared: np.ndarray  # (rows,)
    labels: np.ndarray  # (rows, labels), centred
    slopes: np.ndarray  # (labels, responses), and 0 for most responses

    def of(self, columns: np.ndarray) -> np.ndarray:
        """Give (rows, columns) scales."""
        own = np.maximum(1 + self.labels @ self.slopes[:, columns], LEAST_SCALE)
        return self.shared[:, None] * own

    @property
    def unequal(self) -> np.ndarray:
        """The responses whose scale differs between rows."""
        return np.flatnonzero(self.slopes.any(axis=0) | (np.ptp(self.shared) > 0))


def lost_share(
    tested: np.ndarray, base: np.ndarray, scales: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """Give the share of an effect's chance variance that rescaled residuals lack.

    Residuals have nothing along `base`, though errors do. A tested direction is blind to that part
    until the rows are rescaled. Left alone, shuffles would stray less than noise does.

    Parameters
    ----------
    tested : (shuffles, rows, terms)
        Orthonormal, and orthogonal to `base`.
    base : (rows, columns)
        An orthonormal basis of the background.
    scales : (rows,), moved : (shuffles, rows)
        The size of each row's errors, and the size that each shuffle gives them.

    Returns
    -------
    (shuffles,)
        From 0 to below 1, and 0 where no row is rescaled.
    """
    felt = tested * (moved / scales)[:, :, None]
    whole, kept = ((each**2).sum(axis=2) @ scales**2 for each in (felt, residuals(felt, base)))
    return (1 - kept / np.where(kept > 0, np.maximum(whole, kept), 1)) * (kept > 0)


def column_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Cut columns into whole tiles, few enough at a time for their copies to take little memory."""
    step = TILE * max(_NUMBERS_PER_BLOCK // (TILE * n_rows), 1)
    return [slice(start, min(start + step, n_columns)) for start in range(0, n_columns, step)]


class ShuffledTest:
    """Tests a target as `stats.linear` does, when each row takes the target of another.

    What moves is the target less its fit to the background (Smith's method in Winkler et al.
    2014). Sums are taken in float32, so statistics are right to about five digits.

    Parameters
    ----------
    left : iterable of (rows, columns)
        The weighted responses less their fit to `base`, in the blocks of `column_blocks`.
    n_responses
        Their number.
    base : (rows, columns)
        An orthonormal basis of the weighted background.
    target : (rows, terms)
        The weighted terms, less their fit to `base`.
    spread
        The rows' families, classes and weights.
    """

    def __init__(
        self,
        left: Iterable[np.ndarray],
        n_responses: int,
        base: np.ndarray,
        target: np.ndarray,
        spread: Spread,
    ):
        self.base, self.target, self.spread, self.n_responses = base, target, spread, n_responses
        self.df, self._families = span(target).shape[1], Families.of(spread.family)
        self._tiles = _on_cache_line((-(-n_responses // TILE), len(base), TILE))
        self.varies = np.empty(n_responses, bool)  # beyond the background
        for columns, block in zip(column_blocks(len(base), n_responses), left, strict=True):
            lengths = np.linalg.norm(block, axis=0)
            self.varies[columns] = lengths > 0
            tiles = _tiled(block[self._families.order] / np.where(lengths > 0, lengths, 1))
            self._tiles[columns.start // TILE :][: len(tiles)] = tiles

    def left(self) -> Iterator[np.ndarray]:
        """Give back the blocks of responses, each column scaled to a length of 1."""
        rows = self._families.order.argsort()
        for columns in column_blocks(len(rows), self.n_responses):
            tiles = self._tiles[columns.start // TILE : -(-columns.stop // TILE)]
            yield np.hstack(list(tiles), dtype=float)[rows, : columns.stop - columns.start]

    def statistics(self, sources: np.ndarray, scales: Scales | None = None) -> Iterator[np.ndarray]:
        """Test every response under each shuffle.

        Parameters
        ----------
        sources : (shuffles, rows)
            The row whose target each row takes.
        scales
            If given, each row's deviations also take the size of that other row's.

        Yields
        ------
        root, df_residual : (responses,)
            For one term t, and else the root of F on `df` and `df_residual` degrees of freedom.
            The root is 0 where there is no test. Later shuffles overwrite both arrays.
        """
        (n_rows, n_base), df = self.base.shape, self.df
        if not df or n_rows - n_base - df < 1 or len(self._families.sizes) <= df + 1:
            yield from [_floats(np.tile([[0], [1]], self.n_responses))] * len(sources)
            return
        scales = scales or Scales(
            np.ones(n_rows), self.base[:, :0], np.empty((0, self.n_responses))
        )
        order, labels = self._families.order, scales.labels.astype(np.float32)
        slopes = _tiled(scales.slopes)
        in_tile = np.count_nonzero(slopes, axis=(1, 2)) > 0
        step = np.clip(_MOST_WEIGHTS // (n_rows * (n_base + df)), 1, _MOST_SHUFFLES)
        found = _on_cache_line((step, 2, len(self._tiles) * TILE))
        for start in range(0, len(sources), step):
            some = sources[start : start + step]
            moved = np.ascontiguousarray(labels[some[:, order]])
            own = OwnScales(labels[order], moved, slopes, in_tile, LEAST_SCALE)
            tested = self.directions(some)
            robust_tests(self._tiles, self._weights(some, tested, scales.shared), own, found)
            if np.ptp(scales.shared):
                lost = lost_share(tested, self.base, scales.shared, scales.shared[some])
                found[: len(some), 0] /= _floats(np.sqrt(1 - lost)[:, None])
            yield from found[: len(some), :, : self.n_responses]

    def directions(self, sources: np.ndarray) -> np.ndarray:
        """Give each shuffle's tested terms, (shuffles, rows, df), orthonormal beyond `base`."""
        df, moved = self.df, self.target[sources]
        tested, lengths = directions(moved, beyond=self.base)
        tested = tested[:, :, :df] * (lengths[:, None, :df] > COLLINEAR)
        if df == 1:
            tested *= np.sign((tested * moved).sum(axis=(1, 2), keepdims=True))
        return tested

    def _weights(self, sources: np.ndarray, tested: np.ndarray, shared: np.ndarray) -> Weights:
        df, (order, starts, _) = self.df, self._families
        sandwich = Sandwich.of(tested, self.base, self._families, self.spread.classes[sources])
        # Rescaling the rows of every response is the same as rescaling their weights.
        factors = (shared[sources] / shared)[:, None, :]
        counts = (sandwich.kinds[:, :, None] == np.arange(sandwich.part_df.shape[1])).sum(axis=1)
        return Weights(
            starts=np.append(starts, len(order)).astype(np.uint32),
            project=_floats((sandwich.basis.mT * factors)[:, :, order]),
            across=_floats((sandwich.across * factors)[:, :, order]),
            basis=_floats((sandwich.basis / factors.mT)[:, order]),
            by_kind=sandwich.kinds.argsort(axis=1, kind="stable").astype(np.uint32),
            kind_starts=np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.uint32),
            part_df=_floats(sandwich.part_df * (counts > 0)),
            n_refitted=sandwich.basis.shape[2] if np.ptp(shared) else df,
        )


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, dtype=np.float32)


def _tiled(matrix: np.ndarray) -> np.ndarray:
    """Turn (rows, columns) into (tiles, rows, TILE), with zeros after the last column."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % TILE)))
    return _floats(padded.reshape(len(matrix), padded.shape[1] // TILE, TILE).transpose(1, 0, 2))


def _on_cache_line(shape: tuple[int, int, int]) -> np.ndarray:
    """Make an empty array none of whose vectors lies across two cache lines."""
    memory = np.empty(np.prod(shape) + WIDTH, np.float32)
    return memory[-(memory.ctypes.data // 4) % WIDTH :][: np.prod(shape)].reshape(shape)
