"""Area-weighted means of a dense map in each parcel."""

import numpy as np

from bids_myelin.surface.atlas import Atlas


def parcel_means(
    dense: np.ndarray, atlas: Atlas, areas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average a map in each parcel, as ``wb_command -cifti-parcellate -spatial-weights`` does.

    Parameters
    ----------
    dense, areas
        Each vertex's value and area, shape (64984,). Values that are not finite are left out.

    Returns
    -------
    means, coverage
        In the order of ``atlas.names``. Coverage is the share of a parcel's area that has
        values; where it is 0, the mean is NaN.
    """
    measured = np.isfinite(dense)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(atlas.labels + 1, weights, minlength=len(atlas.names) + 1)[1:]

    covered = total(areas * measured)
    with np.errstate(invalid="ignore"):
        means = total(areas * np.where(measured, dense, 0)) / covered
        return means, np.nan_to_num(covered / total(areas))
