"""The robust test of `stats.linear`, for many shuffles of a design and many responses.

The responses lie in tiles of 64, each of which stays in the processor's cache while all the
shuffles pass over it. A tile's row is four vectors, so that four sums advance side by side.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, kernel
from bids_myelin.jit.lanes import (
    WIDTH,
    Floats,
    Lanes,
    aligned,
    fma,
    if_greater,
    larger,
    load,
    smaller,
    splat,
    sqrt,
    store,
)

_VECTORS = 4
TILE = _VECTORS * WIDTH
# The least variance, as a share of the whole and of a response's sum of squares, which is 1.
_FLOOR, _LEAST_VARIANCE = 1e-7, 1e-14
_FAMILIES_AT_ONCE = 32  # whose changes to several effects stay in the cache
_ROWS_AT_ONCE = 64  # of a tile, which stay in the nearest cache

Row = tuple[Lanes, Lanes, Lanes, Lanes]


class Weights(NamedTuple):
    """What each shuffle's test makes of the rows, which lie family by family."""

    starts: np.ndarray  # (families + 1,) each family's first row
    project: Floats  # (shuffles, coefficients, rows): the effects, and then the base's columns
    basis: Floats  # (shuffles, rows, coefficients): what turns them into a row's fitted value
    across: Floats  # (shuffles, effects, rows): a residual's part in its family's change to each
    by_kind: np.ndarray  # (shuffles, families) in the order of their kinds
    kind_starts: np.ndarray  # (shuffles, kinds + 1) places in `by_kind`
    part_df: Floats  # (shuffles, kinds), 0 for a kind without families
    n_refitted: int  # the coefficients that are not zero in a tile without scales of its own


class OwnScales(NamedTuple):
    """Responses whose rows have the size ``max(1 + labels @ slopes, least)``."""

    labels: Floats  # (rows, labels)
    moved: Floats  # (shuffles, rows, labels)
    slopes: Floats  # (tiles, labels, TILE)
    in_tile: np.ndarray  # (tiles,) whether any slope is not zero
    least: float


@kernel
def robust_tests(tiles: Floats, weights: Weights, own: OwnScales, found: Floats) -> None:
    """Test (tiles, rows, TILE) responses of length 1 or 0, from which the base is taken.

    `found` is (shuffles, 2, tiles * TILE). It gets t, or the root of F for several effects, and
    the residual degrees of freedom. Where there is no test, the first is 0.
    """
    n_shuffles, n_coefficients, n_rows = weights.project.shape
    n_effects, n_kinds = weights.across.shape[1], weights.part_df.shape[1]
    memory = (
        aligned(n_rows, TILE),
        aligned(n_shuffles * n_coefficients, TILE),
        aligned(n_effects * _FAMILIES_AT_ONCE, TILE),
        aligned(n_kinds * n_effects**2, TILE),
        aligned(2 * n_effects**2, WIDTH),
    )
    _test_tiles(tiles, weights, own, found, memory)


@inner_loop
def _test_tiles(
    tiles: Floats, weights: Weights, own: OwnScales, found: Floats, memory: tuple[Floats, ...]
) -> None:
    rescaled, coefficients, changes, variances, scratch = memory
    (n_shuffles, n_coefficients, _), n = weights.project.shape, weights.across.shape[1]
    for tile in range(len(tiles)):
        values, n_used = tiles[tile], weights.n_refitted
        if own.in_tile[tile]:
            values, n_used = rescaled, n_coefficients
        else:
            _project(values, weights.project, n_used, coefficients)
        for shuffle in range(n_shuffles):
            used, part_df = coefficients[shuffle * n_used :][:n_used], weights.part_df[shuffle]
            if own.in_tile[tile]:
                _rescale(tiles[tile], own, shuffle, own.slopes[tile], rescaled)
                _project(values, weights.project[shuffle : shuffle + 1], n_used, used)
            if n == 1:
                _sum_squares(values, weights, shuffle, used, variances)
            else:
                _sum_products(values, weights, shuffle, used, changes, variances)
            for vector in range(_VECTORS):
                if n == 1:
                    root, df = _welch(load(used, vector), variances, vector, part_df)
                else:
                    root, df = _wald(used, variances, vector, n, part_df, scratch)
                store(found[shuffle, 0], tile * _VECTORS + vector, root)
                store(found[shuffle, 1], tile * _VECTORS + vector, df)


@inner_loop
def _filled(number: float) -> Row:
    return splat(number), splat(number), splat(number), splat(number)


@inner_loop
def _load_row(matrix: Floats, row: int) -> Row:
    first = _VECTORS * row
    return (
        load(matrix, first),
        load(matrix, first + 1),
        load(matrix, first + 2),
        load(matrix, first + 3),
    )


@inner_loop
def _add_product(total: Row, left: Row, right: Row) -> Row:
    return (
        fma(left[0], right[0], total[0]),
        fma(left[1], right[1], total[1]),
        fma(left[2], right[2], total[2]),
        fma(left[3], right[3], total[3]),
    )


@inner_loop
def _add_row(total: Row, weight: float, matrix: Floats, row: int) -> Row:
    return _add_product(total, _filled(weight), _load_row(matrix, row))


@inner_loop
def _store_row(matrix: Floats, row: int, values: Row) -> None:
    for vector in range(_VECTORS):
        store(matrix, _VECTORS * row + vector, values[vector])


@inner_loop
def _rescale(values: Floats, own: OwnScales, shuffle: int, slopes: Floats, out: Floats) -> None:
    least = splat(own.least)
    for row in range(len(values)):
        before, after = _filled(1.0), _filled(1.0)
        for label in range(len(slopes)):
            before = _add_row(before, own.labels[row, label], slopes, label)
            after = _add_row(after, own.moved[shuffle, row, label], slopes, label)
        for vector in range(_VECTORS):
            factor = larger(after[vector], least) / larger(before[vector], least)
            store(out, _VECTORS * row + vector, factor * load(values, _VECTORS * row + vector))


@inner_loop
def _project(values: Floats, project: Floats, n_used: int, coefficients: Floats) -> None:
    """Find the first `n_used` coefficients of each shuffle of `project`, one after the other."""
    n = len(project) * n_used
    for first in range(0, len(values), _ROWS_AT_ONCE):
        some = values[first : first + _ROWS_AT_ONCE]
        # Two coefficients share each load of a row. An odd one is its own partner.
        for i in range(0, n, 2):
            j = min(i + 1, n - 1)
            weights_i = project[i // n_used, i % n_used, first:]
            weights_j = project[j // n_used, j % n_used, first:]
            total_i = _load_row(coefficients, i) if first else _filled(0.0)
            total_j = _load_row(coefficients, j) if first else _filled(0.0)
            for row in range(len(some)):
                total_i = _add_row(total_i, weights_i[row], some, row)
                total_j = _add_row(total_j, weights_j[row], some, row)
            _store_row(coefficients, i, total_i)
            _store_row(coefficients, j, total_j)


@inner_loop
def _residual(values: Floats, row: int, basis: Floats, coefficients: Floats) -> Row:
    left = _load_row(values, row)
    for used in range(len(coefficients)):
        left = _add_row(left, -basis[row, used], coefficients, used)
    return left


@inner_loop
def _sum_squares(
    values: Floats, weights: Weights, shuffle: int, coefficients: Floats, out: Floats
) -> None:
    """Sum the squares of the families' changes to a single effect, kind by kind."""
    starts, by_kind, kind_starts = weights.starts, weights.by_kind, weights.kind_starts
    across, basis = weights.across[shuffle, 0], weights.basis[shuffle]
    is_simple = len(coefficients) == 1 and len(starts) > len(values)
    for kind in range(kind_starts.shape[1] - 1):
        total = _filled(0.0)
        for place in range(kind_starts[shuffle, kind], kind_starts[shuffle, kind + 1]):
            family, change = by_kind[shuffle, place], _filled(0.0)
            # The usual case, of unrelated people, is much faster without loops.
            if is_simple:
                left = _add_row(_load_row(values, family), -basis[family, 0], coefficients, 0)
                change = _add_product(change, _filled(across[family]), left)
            else:
                for row in range(starts[family], starts[family + 1]):
                    left = _residual(values, row, basis, coefficients)
                    change = _add_product(change, _filled(across[row]), left)
            total = _add_product(total, change, change)
        _store_row(out, kind, total)


@inner_loop
def _sum_products(
    values: Floats,
    weights: Weights,
    shuffle: int,
    coefficients: Floats,
    changes: Floats,
    out: Floats,
) -> None:
    """Sum the products of the families' changes to n effects, as an n-by-n matrix for each kind."""
    starts, kind_starts = weights.starts, weights.kind_starts[shuffle]
    across, basis, n = weights.across[shuffle], weights.basis[shuffle], weights.across.shape[1]
    out.fill(0)
    for kind in range(len(kind_starts) - 1):
        own = weights.by_kind[shuffle, kind_starts[kind] : kind_starts[kind + 1]]
        for first in range(0, len(own), _FAMILIES_AT_ONCE):
            some = own[first : first + _FAMILIES_AT_ONCE]
            for place, family in enumerate(some):
                for row in range(starts[family], starts[family + 1]):
                    left = _residual(values, row, basis, coefficients)
                    for i in range(n):
                        at, is_first = place * n + i, row == starts[family]
                        change = _filled(0.0) if is_first else _load_row(changes, at)
                        _store_row(changes, at, _add_product(change, _filled(across[i, row]), left))
            _add_products(changes[: len(some) * n], n, out[kind * n * n :])


@inner_loop
def _add_products(changes: Floats, n: int, matrix: Floats) -> None:
    for i in range(n):
        for j in range(i + 1):
            total = _load_row(matrix, i * n + j)
            for at in range(0, len(changes), n):
                total = _add_product(total, _load_row(changes, at + i), _load_row(changes, at + j))
            _store_row(matrix, i * n + j, total)
            _store_row(matrix, j * n + i, total)


@inner_loop
def _welch(effect: Lanes, variances: Floats, vector: int, part_df: Floats) -> tuple[Lanes, Lanes]:
    """Give what `_wald` comes to for one effect, with its sign."""
    variance, noise, whole_df = splat(_LEAST_VARIANCE), splat(0.0), 0.0
    for kind in range(len(part_df)):
        part = load(variances, kind * _VECTORS + vector)
        variance = variance + part
        noise = fma(part * part, splat(1 / max(part_df[kind], 1.0)), noise)
        whole_df += part_df[kind]
    return effect / sqrt(variance), smaller(variance * variance / noise, splat(whole_df))


@inner_loop
def _wald(
    effects: Floats, variances: Floats, vector: int, n: int, part_df: Floats, scratch: Floats
) -> tuple[Lanes, Lanes]:
    """Do as `stats.linear` does for one vector of a tile, and n effects.

    `scratch` holds n-by-n matrices of vectors: the precision, and a product.
    """
    zero, one, n_kinds = splat(0.0), splat(1.0), len(part_df)
    product = n * n
    _covariance(variances, vector, n, n_kinds, scratch)
    _invert(scratch, n)
    noise, whole_df = zero, 0.0
    for kind in range(n_kinds):
        trace = squares = zero
        for i in range(n):
            for j in range(n):
                store(scratch, product + i * n + j, zero)
            for k in range(n):
                part = load(variances, ((kind * n + i) * n + k) * _VECTORS + vector)
                for j in range(n):
                    share = fma(part, load(scratch, k * n + j), load(scratch, product + i * n + j))
                    store(scratch, product + i * n + j, share)
            trace = trace + load(scratch, product + i * n + i)
        for i in range(n):
            for j in range(n):
                mirrored = load(scratch, product + j * n + i)
                squares = fma(load(scratch, product + i * n + j), mirrored, squares)
        noise = fma(fma(trace, trace, squares), splat(1 / max(part_df[kind], 1.0)), noise)
        whole_df += part_df[kind]
    pairs = n * (n + 1.0)
    wishart_df = splat(pairs) / larger(noise, splat(pairs / whole_df))
    df = wishart_df - splat(n - 1.0)
    squared = zero
    for i in range(n):
        for j in range(n):
            both = load(effects, i * _VECTORS + vector) * load(effects, j * _VECTORS + vector)
            squared = fma(both, load(scratch, i * n + j), squared)
    f = squared * df / (splat(1.0 * n) * wishart_df)
    return if_greater(df, zero, sqrt(larger(f, zero)), zero), if_greater(df, zero, df, one)


@inner_loop
def _covariance(variances: Floats, vector: int, n: int, n_kinds: int, scratch: Floats) -> None:
    """Put the sum of the kinds' matrices first in `scratch`."""
    trace = splat(0.0)
    for entry in range(n * n):
        total = splat(0.0)
        for kind in range(n_kinds):
            total = total + load(variances, (kind * n * n + entry) * _VECTORS + vector)
        store(scratch, entry, total)
    for i in range(n):
        trace = trace + load(scratch, i * n + i)
    floor = fma(trace, splat(_FLOOR), splat(_LEAST_VARIANCE))
    for i in range(n):
        store(scratch, i * n + i, load(scratch, i * n + i) + floor)


@inner_loop
def _invert(matrix: Floats, n: int) -> None:
    """Invert positive definite matrices in place, by Gauss and Jordan's elimination."""
    for pivot in range(n):
        inverse = splat(1.0) / load(matrix, pivot * n + pivot)
        store(matrix, pivot * n + pivot, splat(1.0))
        for j in range(n):
            store(matrix, pivot * n + j, load(matrix, pivot * n + j) * inverse)
        for i in range(n):
            if i != pivot:
                factor = -load(matrix, i * n + pivot)
                store(matrix, i * n + pivot, splat(0.0))
                for j in range(n):
                    reduced = fma(factor, load(matrix, pivot * n + j), load(matrix, i * n + j))
                    store(matrix, i * n + j, reduced)
