"""The brightness along one normal, as blurred layers, and its fit by Gauss-Newton steps.

A BLADE of white matter, with cortex behind it, ends at INNER. Then come THICKNESS mm of cortex, and
GAP mm of fluid. What lies BEYOND may be the facing cortex, bone or more fluid. Cortex has the
brightness GREY at mid-depth, and SLOPE more at its inner boundary. Both scans share the four
lengths, and each has five brightnesses.

The kernels fit sixteen vertices at once. A block holds a row for each of their quantities.
"""

from typing import NamedTuple

import numpy as np

from bids_myelin.jit import inner_loop, kernel
from bids_myelin.jit.lanes import (
    WIDTH,
    Lanes,
    aligned,
    any_greater,
    fma,
    if_greater,
    larger,
    load,
    smaller,
    splat,
    store,
    transpose_tile,
)
from bids_myelin.reconstruct.layers.blur import REACH, STEP
from bids_myelin.reconstruct.layers.equations import log, solve

INNER, THICKNESS, GAP, BLADE = LENGTHS = list(range(4))
WHITE, GREY, SLOPE, FLUID, BEYOND = ([place, place + 5] for place in range(4, 9))
N_PARAMETERS = 14
DEPTHS_MM = np.arange(-3.5, 6.1, 0.5)  # of a profile's samples, outwards from the white surface

_LEAST_MM, _MOST_MM = np.array([[-2.5, 1.3, 0.02, 0.5], [1.5, 5, 4, 6]])  # of the LENGTHS
_DAMPING_PER_MM2 = 8.0  # shortens the steps of the lengths, in which the model is not linear
_OUTLIER_SD = 3.0  # of Student's t, since vessels and the next fold are not in the model
_LEAST_SPREAD = 0.6  # of a parallel surface, whose curvature would else grow without bound
_N_DEPTHS = len(DEPTHS_MM)
_FIRST, _LAST, _CURVATURE, _CUTOFFS = range(4)  # the columns of `Evidence.settings`


class Evidence(NamedTuple):
    """What was seen at `DEPTHS_MM`, and how the two scans show a boundary, all in float32.

    A vertex's `settings` are the first and last depth that count, its curvature, and each scan's
    cut-off.
    """

    profiles: np.ndarray  # (vertices, scans * depths)
    settings: np.ndarray  # (vertices, 5)
    responses: np.ndarray  # (scans, distances, 4)
    noise: np.ndarray  # (scans,)


@kernel
def improve(
    found: np.ndarray, evidence: Evidence, expected: np.ndarray, spreads: np.ndarray, n_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `found` (vertices, parameters) in place, under independent Gaussian priors.

    It and `expected` are float32. Returns each vertex's misfit, and its deviance with the
    parameters integrated out.
    """
    n = N_PARAMETERS
    scores, floors = np.empty((len(found), 2), np.float32), np.empty(n)
    for i in range(n):
        floors[i] = 1 / spreads[i] ** 2 + (_DAMPING_PER_MM2 if i <= BLADE else 0.0)
    now, usual, pull = aligned(n, WIDTH), aligned(n, WIDTH), aligned(n, WIDTH)
    seen, settings = aligned(2 * _N_DEPTHS, WIDTH), aligned(5, WIDTH)
    normal, places, slopes = aligned(n * n, WIDTH), aligned(8, WIDTH), aligned(9, WIDTH)
    edges, tile, scored = aligned(16, WIDTH), aligned(WIDTH, 16), aligned(2, WIDTH)
    # As one complex number, a table's row of four is copied in a single move.
    responses, tile_rows = evidence.responses.view(np.complex128), tile.view(np.complex128)
    zero, one = splat(0.0), splat(1.0)
    for first in range(0, len(found), WIDTH):
        for rows, block in (
            (found, now),
            (expected, usual),
            (evidence.profiles, seen),
            (evidence.settings, settings),
        ):
            _into_block(rows, first, block)
        for step in range(n_steps):
            surprise, misfit = _start_from_priors(now, usual, spreads, floors, normal, pull), zero
            _place_edges(now, load(settings, _CURVATURE), places)
            for sample in range(2 * _N_DEPTHS):
                scan, depth = sample // _N_DEPTHS, splat(DEPTHS_MM[sample % _N_DEPTHS])
                inside = smaller(depth - load(settings, _FIRST), load(settings, _LAST) - depth)
                if not any_greater(inside, zero):
                    continue
                weight, cutoff = smaller(larger(inside, zero), one), load(settings, _CUTOFFS + scan)
                _look_up(places, depth, cutoff, responses[scan], edges, tile_rows)
                transpose_tile(tile, 0, 0, edges, 0, 0)
                _blur_edges(places, depth, cutoff, edges)
                error = load(seen, sample) - _brightness(now, 5 * scan, edges, slopes)
                precision = splat(1 / evidence.noise[scan] ** 2)
                oddness = fma(error * error, precision * splat(_OUTLIER_SD**-2), one)
                if step == n_steps - 1:
                    misfit = fma(weight * splat(_OUTLIER_SD**2), log(oddness), misfit)
                _add(normal, pull, scan, slopes, error, weight * precision / oddness)
            store(scored, 0, misfit)
            store(scored, 1, misfit + surprise + solve(normal, pull, floors))
            for i in range(n):
                moved = load(now, i) + load(pull, i)
                if i <= BLADE:
                    moved = smaller(larger(moved, splat(_LEAST_MM[i])), splat(_MOST_MM[i]))
                store(now, i, moved)
        _out_of_block(now, first, found)
        _out_of_block(scored, first, scores)
    return scores[:, 0], scores[:, 1]


@inner_loop
def _into_block(rows: np.ndarray, first: int, block: np.ndarray) -> None:
    """Give each lane a vertex. The last vertex fills any that are left over."""
    for lane in range(WIDTH):
        row = rows[min(first + lane, len(rows) - 1)]
        for i in range(len(block)):
            block[i, lane] = row[i]


@inner_loop
def _out_of_block(block: np.ndarray, first: int, rows: np.ndarray) -> None:
    for lane in range(min(WIDTH, len(rows) - first)):
        for i in range(len(block)):
            rows[first + lane, i] = block[i, lane]


@inner_loop
def _start_from_priors(
    now: np.ndarray,
    usual: np.ndarray,
    spreads: np.ndarray,
    floors: np.ndarray,
    normal: np.ndarray,
    pull: np.ndarray,
) -> Lanes:
    """Put the priors alone into the normal equations, and return their part of the deviance."""
    surprise = splat(0.0)
    for i in range(N_PARAMETERS):
        for j in range(i + 1):
            store(normal, i * N_PARAMETERS + j, splat(floors[i] if i == j else 0.0))
        offset = load(usual, i) - load(now, i)
        store(pull, i, offset * splat(1 / spreads[i] ** 2))
        surprise = fma(load(pull, i), offset, surprise)
    return surprise


@inner_loop
def _place_edges(now: np.ndarray, curvature: Lanes, places: np.ndarray) -> None:
    """Note the depths, then curvatures, of the inner, outer and far edges and the blade's back."""
    inner, zero = load(now, INNER), splat(0.0)
    outer = inner + load(now, THICKNESS)
    for edge, depth in enumerate((inner, outer, outer + load(now, GAP), inner - load(now, BLADE))):
        spread = fma(curvature, depth, splat(1.0))
        bounded = larger(spread, splat(_LEAST_SPREAD))
        store(places, edge, depth)
        # Where the normals cross there is no parallel surface, and the boundary is taken as flat.
        bend = if_greater(spread, zero, curvature * spread / (bounded * bounded), zero)
        store(places, 4 + edge, bend)


@inner_loop
def _look_up(
    places: np.ndarray,
    depth: Lanes,
    cutoff: Lanes,
    responses: np.ndarray,
    rows: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Copy the responses at a depth into a tile of lanes by edges. `rows` is scratch."""
    for edge in range(4):
        row = fma(depth - load(places, edge), cutoff * splat(1 / STEP), splat(REACH / STEP + 0.5))
        store(rows, edge, smaller(larger(row, splat(0.0)), splat(len(responses) - 1.0)))
    for lane in range(WIDTH):
        for edge in range(4):
            tile[lane, edge] = responses[np.uint32(rows[edge, lane]), 0]


@inner_loop
def _blur_edges(places: np.ndarray, depth: Lanes, cutoff: Lanes, edges: np.ndarray) -> None:
    """Turn each boundary's four responses into the looks of a sheet, a step and a ramp there.

    To first order, curvature tilts the blur towards the convex side, where there is more tissue.
    """
    width = splat(1.0) / cutoff
    for edge in range(4):
        distance, curvature, row = depth - load(places, edge), load(places, 4 + edge), 4 * edge
        store(edges, row, load(edges, row) * cutoff * (splat(1.0) - curvature * distance))
        store(edges, row + 1, load(edges, row + 1) - curvature * load(edges, row + 3) * width)
        store(edges, row + 2, load(edges, row + 2) * width)


@inner_loop
def _brightness(now: np.ndarray, shift: int, edges: np.ndarray, slopes: np.ndarray) -> Lanes:
    """Return one scan's brightness, and note its slope in each of the nine parameters."""
    white, grey, slope = load(now, shift + 4), load(now, shift + 5), load(now, shift + 6)
    fluid, beyond = load(now, shift + 7), load(now, shift + 8)
    inner, outer, far, back = load(edges, 1), load(edges, 5), load(edges, 9), load(edges, 13)
    per_mm, two = splat(1.0) / load(now, THICKNESS), splat(2.0)
    climbed, tilt = (load(edges, 2) - load(edges, 6)) * per_mm, two * slope * per_mm
    of_gap = (fluid - beyond) * load(edges, 8)
    of_thickness = of_gap + (grey - slope - fluid) * load(edges, 4) + tilt * (climbed - outer)
    fall = white - grey - slope
    of_blade = fall * load(edges, 12)
    of_inner = of_thickness + fall * load(edges, 0) + tilt * (inner - climbed) - of_blade
    not_white = splat(1.0) - back + inner
    shares = back - inner, not_white - outer, not_white + outer - two * climbed, outer - far, far
    for i, value in enumerate((of_inner, of_thickness, of_gap, of_blade)):
        store(slopes, i, value)
    total = splat(0.0)
    for i, share in enumerate(shares):
        store(slopes, 4 + i, share)
        total = fma(load(now, shift + 4 + i), share, total)
    return total


@inner_loop
def _add(
    normal: np.ndarray, pull: np.ndarray, scan: int, slopes: np.ndarray, error: Lanes, weight: Lanes
) -> None:
    """Add one sample to the normal equations. The scans share only the lengths."""
    shift = 5 * scan
    for i in range(9):
        row, weighted = i + shift if i > BLADE else i, weight * load(slopes, i)
        store(pull, row, fma(weighted, error, load(pull, row)))
        for j in range(i + 1):
            place = row * N_PARAMETERS + (j + shift if j > BLADE else j)
            store(normal, place, fma(weighted, load(slopes, j), load(normal, place)))
