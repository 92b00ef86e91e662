"""Giving a solid the topology of a ball, by the smallest cuts and patches."""

import numpy as np
from scipy import ndimage

from bids_myelin.reconstruct.white.topology.growth import N_PRIORITIES, grow

_COST_LIMITS = (0.3, 1, 3, 10, 30)  # of summed evidence, so that the cheapest changes come first
_VOXEL_COST = 0.05  # so that the size of a change counts even where there is no evidence
_BULK_WEIGHT, _EVIDENCE_WEIGHT = 0.7, 0.3  # in a voxel's priority: the thick and sure grow first


def make_ball(evidence: np.ndarray) -> np.ndarray:
    """Return a solid without handles or cavities that is close to ``evidence > 0``.

    Its voxels are joined by faces, edges or corners, and those around it by faces. Each handle
    is cut, or its hole is patched, whichever contradicts less of the evidence (about -1 to 1).
    """
    evidence = np.pad(np.clip(evidence, -1, 1), 2, constant_values=-1)
    solid = evidence > 0
    # Rings close last where the solid is thin and in doubt, so that is where they stay open.
    bulk = ndimage.uniform_filter(solid.astype(np.float32), size=5)
    inner_first, outer_first = _priorities(bulk, evidence), _priorities(1 - bulk, -evidence)
    inside = np.zeros_like(solid)
    inside.flat[np.argmax(ndimage.uniform_filter(bulk, size=9) * solid)] = True
    outside = np.pad(np.zeros(np.array(solid.shape) - 2, bool), 1, constant_values=True)
    # No cut or patch touches what has grown, so each round goes on from the last.
    for limit in _COST_LIMITS:
        inside = grow(inside, solid, inner_first, True)
        solid.flat[_cheap(solid & ~inside, evidence, limit)] = False
        outside = grow(outside, ~solid, outer_first, False)
        solid.flat[_cheap(~solid & ~outside, evidence, limit)] = True
    return grow(inside, solid, inner_first, True)[2:-2, 2:-2, 2:-2]


def _priorities(bulk: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    priority = np.clip(_BULK_WEIGHT * bulk + _EVIDENCE_WEIGHT * evidence, 0, 1)
    return (priority * (N_PRIORITIES - 1)).astype(np.uint8)


def _cheap(changes: np.ndarray, evidence: np.ndarray, limit: float) -> np.ndarray:
    """List the flat indices of those pieces of the changes that cost no more than the limit."""
    voxels = np.flatnonzero(changes)
    pieces = ndimage.label(changes, np.ones((3, 3, 3), bool))[0].take(voxels)
    costs = np.bincount(pieces, np.abs(evidence.take(voxels)) + _VOXEL_COST)
    return voxels[costs[pieces] <= limit]
