"""Unfolding a hemisphere onto the sphere."""

import numpy as np

from bids_myelin.jit import inner_loop, kernel
from bids_myelin.reconstruct.mesh import Mesh, Rings, dot, ring_sums, unit

_MOMENTUM = 0.93  # the share of each move that is kept in the next, to settle sooner
_N_ROUNDS, _N_PULLS = 30, 20  # of setting the springs, and of following them in each round
_STIFFENING_ROUNDS = range(2, 27)  # the springs stay as they are in the first and last rounds
_MOST_AREA_RATIO, _STIFFENING = 4, 0.12  # springs follow this power of the bounded ratio, gently
_UNFOLDED_MM, _N_STAGES = 14, 12  # the SD of the smoothing that takes the folds away, in stages


def unfold(mesh: Mesh, white: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Spread a rough guess over the unit sphere, untangled and with each vertex's share of area.

    Every edge is a spring, which stiffens wherever the sphere gives more area than is due.
    """
    due = mesh.smooth(mesh.areas(white), n_steps=6)
    due *= 4 * np.pi / due.sum()
    points = unit(mesh.smooth(guess, n_steps=40))
    before = points.copy()
    stiffness = np.ones(mesh.n_vertices, np.float32)
    for round_ in range(_N_ROUNDS):
        points, before = _pulled(mesh.rings, stiffness, points, before)
        if round_ in _STIFFENING_ROUNDS:
            given = mesh.smooth(np.abs(dot(mesh.area_vectors(points), points)), n_steps=6)
            stiffness *= np.clip(given / due, 1 / _MOST_AREA_RATIO, _MOST_AREA_RATIO) ** _STIFFENING
            stiffness = np.exp(mesh.smooth(np.log(stiffness), n_steps=2))
    return points


@kernel
def _pulled(
    rings: Rings, stiffness: np.ndarray, points: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each vertex to its neighbours' weighted mean, `_N_PULLS` times. Both arrays change."""
    now, later = np.empty((2, len(points), 4), np.float32)
    for vertex in range(len(points)):
        _weigh(
            now, vertex, stiffness[vertex], points[vertex, 0], points[vertex, 1], points[vertex, 2]
        )
    momentum = np.float32(_MOMENTUM)
    for _ in range(_N_PULLS):
        for row, vertex in enumerate(rings.vertices):
            x, y, z, total = ring_sums(rings, row, now, 0, 4)[0]
            own, here, there = now[vertex], points[vertex], before[vertex]
            share = np.float32(1) / (total - own[3])
            x = (x - own[0]) * share + momentum * (here[0] - there[0])
            y = (y - own[1]) * share + momentum * (here[1] - there[1])
            z = (z - own[2]) * share + momentum * (here[2] - there[2])
            scale = np.float32(1) / np.sqrt(x * x + y * y + z * z + np.float32(1e-20))
            there[0], there[1], there[2] = x * scale, y * scale, z * scale
            _weigh(later, vertex, own[3], there[0], there[1], there[2])
        points, before, now, later = before, points, later, now
    return points, before


@inner_loop
def _weigh(rows: np.ndarray, vertex: int, weight: float, x: float, y: float, z: float) -> None:
    row = rows[vertex]
    row[0], row[1], row[2], row[3] = weight * x, weight * y, weight * z, weight


def folded_share(mesh: Mesh, sphere: np.ndarray) -> float:
    """Return the share of triangles that face into the sphere."""
    a, b, c = sphere.take(mesh.triangles.T, axis=0)
    return float(np.mean(dot(np.cross(b - a, c - a), a) < 0))


def sulcal_depth(mesh: Mesh, white: np.ndarray) -> np.ndarray:
    """Add up how far each vertex sinks along its normal as the folds are smoothed away."""
    points, height = white, np.zeros(mesh.n_vertices, np.float32)
    widths = np.linspace(0, mesh.steps_for(white, _UNFOLDED_MM) ** 0.5, _N_STAGES + 1)
    for n_steps in np.diff(widths**2):
        smoother = mesh.smooth(points, round(n_steps))
        sunk = dot(points - smoother, unit(mesh.area_vectors((points + smoother) / 2)))
        height += sunk - sunk.mean()
        points = smoother
    return height
