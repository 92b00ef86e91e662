"""Region growing that never changes topology (simple points: Bertrand and Malandain, 1994).

A voxel's 3 x 3 x 3 neighbourhood is held in 27 bits, so that a flood fill is a few shifts.
"""

import numpy as np

from bids_myelin.jit import inner_loop, kernel, subroutine

N_PRIORITIES = 64
_OFFSETS = np.argwhere(np.ones((3, 3, 3))) - 1


def _bits(chosen: np.ndarray) -> int:
    return sum(1 << int(place) for place in np.flatnonzero(chosen))


_STEPS = np.abs(_OFFSETS).sum(axis=1)
_FACES, _FACES_AND_EDGES, _ALL = (_bits((_STEPS > 0) & (n >= _STEPS)) for n in (1, 2, 3))
_NOT_FIRST_Y, _NOT_FIRST_Z = (_bits(_OFFSETS[:, axis] > -1) for axis in (1, 2))
_NOT_LAST_Y, _NOT_LAST_Z = (_bits(_OFFSETS[:, axis] < 1) for axis in (1, 2))


@kernel
def grow(seed: np.ndarray, room: np.ndarray, priority: np.ndarray, is_solid: bool) -> np.ndarray:
    """Grow `seed` into `room`, high priorities first. The array's outer layer never changes."""
    n_x, n_y, n_z = seed.shape
    region = seed.copy()
    member, rank = region.reshape(-1), priority.reshape(-1)
    free = np.zeros(seed.size, np.bool_)
    steps = _OFFSETS[:, 0] * n_y * n_z + _OFFSETS[:, 1] * n_z + _OFFSETS[:, 2]
    # One first-in, first-out list for each priority.
    first, last = np.full(N_PRIORITIES, -1), np.full(N_PRIORITIES, -1)
    following = np.empty(seed.size, np.int32)
    queues = first, last, following
    for x in range(1, n_x - 1):
        for y in range(1, n_y - 1):
            for z in range(1, n_z - 1):
                free[(x * n_y + y) * n_z + z] = room[x, y, z] and not seed[x, y, z]
    for voxel in range(seed.size):
        if free[voxel]:
            for step in steps:
                if member[voxel + step]:
                    _append(voxel, rank, free, queues)
                    break
    top = N_PRIORITIES - 1
    while top >= 0:
        voxel = first[top]
        if voxel < 0:
            top -= 1
            continue
        first[top] = following[voxel]
        around = np.int64(0)
        for place in range(27):
            around |= np.int64(member[np.uint64(voxel + steps[place])]) << place
        if not _is_simple(around if is_solid else ~around):
            free[voxel] = True  # to be tried again when a neighbour joins
            continue
        member[voxel] = True
        for step in steps:
            if free[np.uint64(voxel + step)]:
                _append(voxel + step, rank, free, queues)
                top = max(top, int(rank[voxel + step]))
    return region


@inner_loop
def _append(voxel: int, rank: np.ndarray, free: np.ndarray, queues: tuple[np.ndarray, ...]) -> None:
    level, (first, last, following) = rank[voxel], queues
    if first[level] < 0:
        first[level] = voxel
    else:
        following[last[level]] = voxel
    last[level], following[voxel], free[voxel] = voxel, -1, False


@subroutine
def _is_simple(solid: int) -> bool:
    """Say whether the solid neighbours form one piece, and the empty ones at the faces another."""
    solid &= _ALL
    empty = ~solid & _FACES_AND_EDGES
    faces = empty & _FACES
    if solid == 0 or faces == 0:
        return False
    piece, before = solid & -solid, 0
    while piece != before:
        before = piece
        piece |= (piece & _NOT_LAST_Z) << 1 | (piece & _NOT_FIRST_Z) >> 1
        piece |= (piece & _NOT_LAST_Y) << 3 | (piece & _NOT_FIRST_Y) >> 3
        piece = (piece | piece << 9 | piece >> 9) & solid
    if piece != solid:
        return False
    piece, before = faces & -faces, 0
    while piece != before:
        before = piece
        piece |= (before & _NOT_LAST_Z) << 1 | (before & _NOT_FIRST_Z) >> 1
        piece |= (before & _NOT_LAST_Y) << 3 | (before & _NOT_FIRST_Y) >> 3
        piece = (piece | before << 9 | before >> 9) & empty
    return faces & ~piece == 0
