"""Vertices, scaled by a training set, on that set's principal axes.

Ridge sees only the scans' products with each other, and a rotation leaves those as they are. So a
few hundred components can stand in for all the vertices. The rotation never sees the target.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.preprocessing.steps import Scaling
from bids_myelin.predict.sample import Sample
from bids_myelin.predict.settings import MOST_COMPONENTS
from bids_myelin.stats.kernels.columns import standardize
from bids_myelin.stats.parcel_qa import screen

_BLOCK = 2048  # columns in double precision at a time
# Single precision cannot tell a component with less of the first one's variance from rounding.
_LEAST_VARIANCE = 1e-6


class Components(NamedTuple):
    """One training set's axes, kept as mixtures of its scaled rows."""

    train: np.ndarray  # (training rows,)
    mixtures: np.ndarray  # (training rows, components), which give axes of length 1
    unit: float  # what the scores are divided by, so that their mean variance is 1
    scores: np.ndarray  # (rows, components), of every row

    @classmethod
    def fit(cls, values: np.ndarray, train: np.ndarray) -> Self:
        """Learn from the `train` rows of (rows, vertices), and score all rows."""
        products = np.zeros((len(values), len(train)))
        for _, Z in scaled_blocks(values, train):
            single = Z.astype(np.float32)
            products += single @ single[train].T
        squares, vectors = np.linalg.eigh(products[train])
        kept = np.flatnonzero(squares > _LEAST_VARIANCE * squares[-1])[::-1][:MOST_COMPONENTS]
        mixtures = vectors[:, kept] / np.sqrt(squares[kept])
        unit = float(np.sqrt(squares[kept].mean() / len(train))) if kept.size else 1.0
        return cls(train, mixtures, unit, products @ mixtures / unit)

    def put_in(self, sample: Sample) -> Sample:
        """Give a sample of all rows the components in place of its parcels."""
        names = tuple(f"component {k}" for k in range(self.scores.shape[1]))
        return sample.with_parcels(self.scores, names, is_rotated=True)

    def unrotate(self, pipeline: Pipeline, values: np.ndarray) -> Pipeline:
        """Turn a pipeline of the components into one that predicts the same from the vertices."""
        steps, n_components = pipeline.steps, self.scores.shape[1]
        blocks = scaled_blocks(values, self.train)
        parts = [(scaling, Z[self.train].T @ self.mixtures) for scaling, Z in blocks]
        vertices = Scaling(*map(np.concatenate, zip(*(part[0] for part in parts), strict=True)))
        is_component = steps.scaling.columns < n_components
        axes = np.vstack([part[1] for part in parts])[:, steps.scaling.columns[is_component]]

        def at_vertices(rows: np.ndarray, factor: float = self.unit) -> np.ndarray:
            turned = factor * rows[..., is_component] @ axes.T
            return np.concatenate([turned, rows[..., ~is_component]], axis=-1)

        def widened(own: Scaling, first: Scaling, offset: int) -> Scaling:
            center, n = at_vertices(own.center), len(first.columns)
            center[:n] = first.center + center[:n] / first.factor
            columns = np.append(first.columns, own.columns[~is_component] + offset)
            return Scaling(columns, center, np.append(first.factor, own.factor[~is_component]))

        n_kept = len(axes)
        sites, confounds, rescaling = steps.sites, steps.confounds, steps.rescaling
        unchanged = Scaling(np.arange(n_kept), np.zeros(n_kept), np.ones(n_kept))
        steps = steps._replace(
            scaling=widened(steps.scaling, vertices, values.shape[1] - n_components),
            sites=sites
            and sites._replace(
                expected=at_vertices(sites.expected), offsets=at_vertices(sites.offsets)
            ),
            confounds=confounds and confounds._replace(slopes=at_vertices(confounds.slopes)),
            rescaling=rescaling and widened(rescaling, unchanged, n_kept - is_component.sum()),
        )
        coef = at_vertices(pipeline.model.coef.T, 1 / self.unit).T
        return pipeline._replace(steps=steps, model=pipeline.model._replace(coef=coef))


def scaled_blocks(values: np.ndarray, train: np.ndarray) -> Iterator[tuple[Scaling, np.ndarray]]:
    """Give some columns at a time of all rows, in the SDs of the `train` rows, with their scaling.

    Columns that are constant or mostly missing in training are left out, and gaps become 0.
    """
    for start in range(0, values.shape[1], _BLOCK):
        block = np.ascontiguousarray(values[:, start : start + _BLOCK], float)
        found = screen(block[train], block.shape[1], "none")
        kept = found.kept.nonzero()[0]
        center, factor = found.mean[kept], 1 / found.sd[kept]
        yield Scaling(start + kept, center, factor), standardize(block, kept, center, factor, 0.0)
