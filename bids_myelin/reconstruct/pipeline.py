"""From a pair of scans to both hemispheres' maps, as one plain function."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from bids_myelin.reconstruct.checks import Checks
from bids_myelin.reconstruct.field import broad_field
from bids_myelin.reconstruct.given import Given, adopt, place
from bids_myelin.reconstruct.hemisphere import Measured, measure, reconstruct
from bids_myelin.reconstruct.layers.calibration import calibrate
from bids_myelin.reconstruct.volume.head import Head, crop_to_brain, prepare_head
from bids_myelin.reconstruct.volume.image import Volume, enclosed
from bids_myelin.surface.mesh import HEMISPHERES, Surface, cortex_mask, vertex_areas


class Result(NamedTuple):
    """A visit's maps and surfaces. Positions are in the T1w image's mm.

    Attributes
    ----------
    raw, smoothed : ndarray of shape (64984,)
        T1w/T2w on the scans' own scale, smoothed by 3 and 5 mm FWHM. NaN where there is no value.
    thickness, areas : ndarray of shape (64984,)
        Thickness in mm, and each midthickness vertex's area in square mm.
    surfaces : dict
        The left and right fs_LR 32k surfaces of white, midthickness and pial.
    checks : Checks
        What was measured, and the warnings.
    head : Head
        The aligned scans and their tissue.
    hemispheres : list of Measured
        The left and right results, with the person's own meshes.
    """

    raw: np.ndarray
    smoothed: np.ndarray
    thickness: np.ndarray
    areas: np.ndarray
    surfaces: dict[str, list[Surface]]
    checks: Checks
    head: Head
    hemispheres: list[Measured]

    def maps(self) -> dict[str, np.ndarray]:
        """Give every dense map, and with them the ratio without the person's broad field.

        Returns
        -------
        dict of str to ndarray of shape (64984,)
            The maps raw, smoothed, bc, smoothedbc and thickness.
        """
        white, middle = self.surfaces["white"], self.surfaces["midthickness"]
        field = broad_field(
            self.head.tissue.white_levels, white, middle, np.isfinite(self.smoothed)
        )
        return {
            "raw": self.raw,
            "smoothed": self.smoothed,
            "bc": self.raw / field,
            "smoothedbc": self.smoothed / field,
            "thickness": self.thickness,
        }

    def ribbon(self, grid: Volume) -> np.ndarray:
        """Mark the voxels between the white and pial surfaces.

        Parameters
        ----------
        grid : Volume
            Any grid in the T1w image's mm.

        Returns
        -------
        ndarray of bool
            In the shape of the grid.
        """
        left, right = self.hemispheres
        white = enclosed(left.own_white, grid) | enclosed(right.own_white, grid)
        return (enclosed(left.own_pial, grid) | enclosed(right.own_pial, grid)) & ~white


def map_myelin(
    t1w: Volume, t2w: Volume, given: Given | None = None, *, n_threads: int = 1
) -> Result:
    """Measure T1w/T2w on a person's own cortex, at the vertices of fs_LR 32k.

    Parameters
    ----------
    t1w, t2w : Volume
        One head's scans as acquired, each on its own grid, with finite float32 values.
    given : Given, optional
        Another program's surfaces and registration, to use in place of the engine's own.
    n_threads : int
        At most two are used. The result does not depend on it.

    Returns
    -------
    Result
        The maps, the surfaces and the checks.

    Raises
    ------
    DataError
        If a check fails, with the cause.
    """
    checks = Checks()
    scans = crop_to_brain(t1w, t2w, checks)
    del t1w, t2w  # 270 MB at 0.7 mm
    head = prepare_head(scans, checks)
    del scans
    find = partial(adopt, given, place(given, head, checks)) if given else reconstruct
    findings = [Checks(side) for side in HEMISPHERES]
    with ThreadPoolExecutor(n_threads) as pool:
        cortices = list(pool.map(find, repeat(head), HEMISPHERES, findings))
        left = findings[0].measures["LeftWhiteMatterMl"]
        right = findings[1].measures["RightWhiteMatterMl"]
        checks.require("WhiteMatterAsymmetry", abs(left - right) / max(left, right))
        priors = calibrate(head, [(cortex.layers, cortex.is_cortex) for cortex in cortices])
        for name, blur in zip(("T1w", "T2w"), priors.blurs, strict=True):
            checks.require(f"{name}BlurMm", blur.width_mm)
        values = list(pool.map(measure, repeat(head), cortices, repeat(priors), findings))
    for found in findings:
        checks.measures.update(found.measures)
        checks.warnings.extend(found.warnings)
    surfaces = {
        kind: [v.surface_at(depth) for v in values]
        for kind, depth in (("white", 0), ("midthickness", 0.5), ("pial", 1))
    }
    raw, smoothed, thickness = (
        np.where(cortex_mask(), np.concatenate([getattr(v, name) for v in values]), np.nan)
        for name in ("raw", "smoothed", "thickness")
    )
    areas = np.concatenate([vertex_areas(surface) for surface in surfaces["midthickness"]])
    return Result(raw, smoothed, thickness, areas, surfaces, checks, head, values)
