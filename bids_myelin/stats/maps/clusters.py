"""The connected patches of a thresholded map."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def find_clusters(signs: np.ndarray, rings: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Number the patches of neighbours that share a sign.

    Parameters
    ----------
    signs : (vertices,)
        1 or -1 where a vertex has passed, and else 0.
    rings, areas : (vertices, 6) and (vertices,)
        The mesh, and each vertex's area.

    Returns
    -------
    (vertices,)
        0 for the patch with the largest area, 1 for the next and so on, and -1 outside them all.
    """
    passed = signs != 0
    vertex, slot = np.nonzero(passed[:, None] & (np.append(signs, 0)[rings] == signs[:, None]))
    links = sparse.coo_array((vertex + 1, (vertex, rings[vertex, slot])), shape=(len(signs),) * 2)
    _, components = connected_components(links, directed=False)
    _, patch = np.unique(components[passed], return_inverse=True)
    numbers = np.full(len(signs), -1)
    numbers[passed] = np.argsort(-np.bincount(patch, areas[passed]), kind="stable").argsort()[patch]
    return numbers
