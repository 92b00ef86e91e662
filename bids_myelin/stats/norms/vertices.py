"""Everyone's z score at each vertex, in pieces."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bids_myelin.stats.norms.deviations import fit_deviations
from bids_myelin.study import Study
from bids_myelin.study.arrays import Arrays

# Each piece takes every so-manyth vertex, so the vertices that borrow from each other span the
# whole cortex, as parcels do.
_N_PIECES = 100


class Block(NamedTuple):
    """Every `_N_PIECES`th vertex from the `first`, which makes `n_models` of them."""

    first: int
    n_models: int

    @property
    def key(self) -> str:
        return f"norms-{self.first}"


class VertexNorms:
    """Fits the norms of `study` to (scans, vertices) of `values` in place of its regions."""

    def __init__(self, study: Study, is_reference: np.ndarray, values: np.ndarray):
        self.study, self.settings = study, (is_reference, values)
        vertices = range(values.shape[1])
        self.pieces = [Block(n, len(vertices[n::_N_PIECES])) for n in vertices[:_N_PIECES]]

    def run(self, piece: Block) -> Arrays:
        is_reference, values = self.settings
        own = replace(self.study, X=values[:, piece.first :: _N_PIECES], feature_names=())
        return {"z": fit_deviations(own, is_reference).z.astype(np.float32)}

    def finish(self, done: Mapping[str, Arrays]) -> np.ndarray:
        """Give (scans, vertices) of z scores, from the arrays of all pieces."""
        z = np.empty(self.settings[1].shape, np.float32)
        for piece in self.pieces:
            z[:, piece.first :: _N_PIECES] = done[piece.key]["z"]
        return z
