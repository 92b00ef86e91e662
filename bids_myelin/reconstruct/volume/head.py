"""The steps in the volume: from two scans to aligned and classified tissue."""

from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from scipy.linalg import polar

from bids_myelin.errors import DataError
from bids_myelin.reconstruct.checks import Checks
from bids_myelin.reconstruct.volume import alignment
from bids_myelin.reconstruct.volume.image import COARSE_MM, COARSEST_MM, Volume, grid_around
from bids_myelin.reconstruct.volume.interpolation import Spline
from bids_myelin.reconstruct.volume.masks import grown
from bids_myelin.reconstruct.volume.template import BRAIN_OUTLINE, BRAIN_TISSUE, icbm, icbm_surface
from bids_myelin.reconstruct.volume.tissue import Tissue, prior, segment
from bids_myelin.reconstruct.volume.warp import template_positions
from bids_myelin.surface.mesh import HEMISPHERES

_LEAST_SPAN_MM, _MOST_SPAN_MM = 90, 600  # of an image that holds a whole head
_CLEAR_FIT, _SWAPPED_LEAD = 0.45, 0.1  # under that fit, a T2w that fits this much better is a T1w
_DARK_PERCENTILE = 3  # an image that is no brighter than this at its bright percentile is blank
_NEGATIVE_LEVEL = -0.005  # of a bright voxel; interpolation leaves smaller dips in the air
_DISTORTION_PERCENTILE = 90  # of the local shifts over the cerebrum
_VERTEX_STRIDE, _VOXEL_STRIDE = 16, 7  # the checks need only a sample


class Head(NamedTuple):
    """A visit's scans, cut to the brain but not resampled, and what was found in them.

    Positions are the T1w image's mm throughout. `in_template` holds the template's, as vectors.
    `splines` are the cubic ones of the T1w and the T2w.
    """

    t1w: Volume
    splines: tuple[Spline, Spline]
    overlay: alignment.Overlay
    in_template: Volume
    brain: Volume
    tissue: Tissue


class Cropped(NamedTuple):
    """The part of each scan that holds the brain, and where that lies, in the T1w image's mm.

    `grid` is an empty one of 1 mm around the brain, and `cerebrum` holds points of its cortex.
    The matrices lead from the template to the T1w, and roughly from the T1w to the T2w.
    """

    t1w: Volume
    t2w: Volume
    grid: Volume
    cerebrum: np.ndarray
    from_template: np.ndarray
    rough: np.ndarray


def crop_to_brain(t1w: Volume, t2w: Volume, checks: Checks) -> Cropped:
    """Find the brain in a pair of scans, or refuse them with the cause.

    Parameters
    ----------
    t1w, t2w : Volume
        The scans as acquired.
    checks : Checks
        Gains the measures and warnings.

    Returns
    -------
    Cropped
        All that later steps need of the scans.
    """
    from_template = _locate(t1w, t2w, checks)
    template = icbm("t1").coarse(COARSEST_MM).moved(from_template)
    # The grid follows the brain's axes, so that a tilted head or another axis order changes little.
    axes = polar(from_template[:3, :3])[0]
    grid = grid_around(template.positions(template.data > BRAIN_OUTLINE), axes, margin_mm=10)
    corners = apply_affine(grid.affine, np.argwhere(np.ones((2, 2, 2))) * grid.data.shape)
    cerebrum = np.vstack([icbm_surface(h).coordinates[::_VERTEX_STRIDE] for h in HEMISPHERES])
    cerebrum = apply_affine(from_template, cerebrum)
    checks.require("T1wInView", t1w.holds(cerebrum).mean())
    rough = alignment.align_heads(t1w, t2w, from_template)
    checks.require("T2wInView", t2w.holds(apply_affine(rough, cerebrum)).mean())
    t1w, t2w = t1w.around(corners), t2w.around(apply_affine(rough, corners))
    return Cropped(t1w, t2w, grid, cerebrum, from_template, rough)


def prepare_head(scans: Cropped, checks: Checks) -> Head:
    """Align, register and segment a pair of scans, or refuse them with the cause.

    Parameters
    ----------
    scans : Cropped
        What `crop_to_brain` found.
    checks : Checks
        Gains the measures and warnings.

    Returns
    -------
    Head
        The scans, their alignment, and the tissue on a 1 mm grid.
    """
    t1w, t2w, grid, cerebrum, from_template, rough = scans
    t1w_spline = t1w.spline(order=3)
    upright = grid.like(t1w_spline.on(grid.data.shape, grid.affine))
    positions = template_positions(upright, t2w.moved(np.linalg.inv(rough)), from_template)
    brain = prior("t1", grid, positions) > BRAIN_TISSUE
    overlay = alignment.align_brains(upright, t2w, brain, rough)
    checks.require("T2wFit", overlay.explained)
    shifts = np.linalg.norm(overlay.shifts.vectors_at(cerebrum), axis=1)
    checks.require("DistortionMm", np.percentile(shifts, _DISTORTION_PERCENTILE))
    inner = grid.positions(grown(brain, n_voxels=-3), _VOXEL_STRIDE)
    checks.require("T1wClipped", _share_at_ceiling(t1w, inner))
    checks.require("T2wClipped", _share_at_ceiling(t2w, overlay(inner)))
    splines = t1w_spline, t2w.spline(order=3)
    tissue = segment(upright, overlay.resample(splines[1], grid), positions, brain)
    icbm.cache_clear()  # 100 MB that the surfaces do not need
    first, second = tissue.t1w_levels, tissue.t2w_levels
    checks.require("T1wGreyOverWhite", first.grey)
    checks.require("T2wGreyOverWhite", second.grey)
    checks.require("T2wFluidOverGrey", second.fluid / second.grey)
    checks.require("T1wContrastToNoise", (1 - first.grey) / first.noise)
    checks.require("UnequalShading", tissue.unequal_shading)
    in_template = grid.coarse(COARSE_MM).like(positions)
    return Head(t1w, splines, overlay, in_template, grid.like(grown(brain, n_voxels=3)), tissue)


def _share_at_ceiling(scan: Volume, points: np.ndarray) -> float:
    return float(np.mean(scan.at(points, order=0) == scan.data.max()))


def _locate(t1w: Volume, t2w: Volume, checks: Checks) -> np.ndarray:
    """Find the matrix from the template to the T1w image, if that is what the image is."""
    negative = []
    for name, scan in (("T1w", t1w), ("T2w", t2w)):
        span_mm = scan.voxel_mm * scan.data.shape
        if not _LEAST_SPAN_MM <= span_mm.min() <= span_mm.max() <= _MOST_SPAN_MM:
            raise DataError(
                f"The {name} image measures {' x '.join(f'{mm:.0f}' for mm in span_mm)} mm, which "
                "is no whole head. Check its coverage, and the voxel size in its header."
            )
        some = scan.data[::3, ::3, ::3]
        dark, bright = np.percentile(some, [_DARK_PERCENTILE, alignment.BRIGHT_PERCENTILE])
        if bright <= max(dark, 0):
            raise DataError(f"The {name} image is blank. Convert it from DICOM again.")
        negative.append(np.mean(some < _NEGATIVE_LEVEL * bright))
    checks.require("NegativeShare", max(negative))
    transform, explained = alignment.find_brain(t1w)
    to_beat = max(explained + _SWAPPED_LEAD, alignment.POOR_FIT)
    if explained < _CLEAR_FIT and alignment.find_brain(t2w).explained > to_beat:
        raise DataError(
            "The T2w image looks T1-weighted, and the T1w image does not. They seem to be "
            "swapped: exchange their names."
        )
    checks.require("TemplateFit", explained)
    size = np.count_nonzero(icbm("t1").data) * np.linalg.det(transform) / 1e6
    checks.require("BrainSizeLitres", size)
    return transform
