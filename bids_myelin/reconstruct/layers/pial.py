"""From the fitted layers to the pial surface, and the cortex's thickness."""

import numpy as np

from bids_myelin.jit import kernel
from bids_myelin.reconstruct.layers.fit import Layers
from bids_myelin.reconstruct.layers.model import FLUID, GAP, GREY, THICKNESS
from bids_myelin.reconstruct.layers.priors import Priors
from bids_myelin.reconstruct.mesh import Mesh
from bids_myelin.reconstruct.volume.tissue import Tissue

_SLIT_MM = 0.3  # a narrower sulcus is closed, and its banks meet in the middle
_ONWARDS_MM = np.arange(0, 3.1, 0.25, dtype=np.float32)  # past the fitted cortex
_DURA_LEVEL = 0.7  # of the cortex's T2w; dura and vessels are darker
_LONGEST_MM = 5.5  # along a normal, which crosses the cortex aslant where it bends


def pial_depths(
    mesh: Mesh,
    white: np.ndarray,
    normals: np.ndarray,
    layers: Layers,
    tissue: Tissue,
    usual: Priors,
) -> np.ndarray:
    """Find how far the cortex reaches along each normal.

    Where the fit saw a sulcus, it has allowed for the blur and is right. Where it saw next to no
    fluid, either the sulcus is closed or the fit stopped short in thick cortex. The cortex is then
    followed on to its edge, or to the wettest place if the facing bank comes first.

    Parameters
    ----------
    mesh : Mesh
        The connections of the person's mesh, of n vertices.
    white, normals : ndarray of shape (n, 3)
        The final white surface in mm, and its unit normals.
    layers : Layers
        The final fit.
    tissue : Tissue
        The classified scans.
    usual : Priors
        The usual brightness of cortex and of sulci.

    Returns
    -------
    ndarray of shape (n,)
        The distance in mm.
    """
    fitted, gap = layers.found[:, [THICKNESS, GAP]].T.astype(np.float32)
    outer, scans = white + fitted[:, None] * normals, (tissue.t1w, tissue.t2w)
    seen = np.stack([mesh.smooth(a.spline().along(outer, normals, _ONWARDS_MM)) for a in scans])
    grey, fluid = (usual.means[places, None, None].astype(np.float32) for places in (GREY, FLUID))
    wetness = ((seen - grey) / (fluid - grey)).max(axis=0)
    has_ended = (wetness > 0.5) | (seen[1] < _DURA_LEVEL * grey[1])
    has_ended[:, :-1] |= np.diff(wetness) < 0
    has_ended[:, -1] = True
    onwards = _ONWARDS_MM[has_ended.argmax(axis=1)] * np.clip(2 - gap / _SLIT_MM, 0, 1)
    return mesh.smooth(np.minimum(fitted + onwards, _LONGEST_MM))


def thickness_between(mesh: Mesh, white: np.ndarray, pial: np.ndarray) -> np.ndarray:
    """Average the shortest distances from each surface to the other (Fischl and Dale, 2000).

    A normal is longer than that wherever the two surfaces are not parallel.

    Parameters
    ----------
    mesh : Mesh
        The connections that both surfaces share, of n vertices.
    white, pial : ndarray of shape (n, 3)
        The vertices in mm.

    Returns
    -------
    ndarray of shape (n,)
        The thickness in mm.
    """
    links = mesh.links.indptr, mesh.links.indices
    return (_nearest(*links, white, pial) + _nearest(*links, pial, white)) / 2


@kernel
def _nearest(
    starts: np.ndarray, links: np.ndarray, points: np.ndarray, surface: np.ndarray
) -> np.ndarray:
    """Walk from each point's own vertex to the nearest, and so never onto the facing bank."""
    distances = np.empty(len(points))
    for vertex in range(len(points)):
        x, y, z = points[vertex, 0], points[vertex, 1], points[vertex, 2]
        least, best, before = np.inf, np.int64(vertex), np.int64(-1)
        while best != before:
            before = best
            # Two links at a time, to get past the surface's own roughness.
            for first in range(starts[before], starts[before + 1]):
                for second in range(starts[links[first]], starts[links[first] + 1]):
                    near = np.int64(links[second])
                    squared = (surface[near, 0] - x) ** 2 + (surface[near, 1] - y) ** 2
                    squared += (surface[near, 2] - z) ** 2
                    if squared < least:
                        least, best = squared, near
        distances[vertex] = np.sqrt(least)
    return distances
