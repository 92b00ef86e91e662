"""Finding the brain in the T1w image, and laying the T2w image over it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation
from skimage.filters import threshold_otsu

from bids_myelin.reconstruct.volume import linear
from bids_myelin.reconstruct.volume.image import COARSE_MM, COARSEST_MM, Volume
from bids_myelin.reconstruct.volume.interpolation import Spline
from bids_myelin.reconstruct.volume.linear import AFFINE, RIGID, SCALED, Fit, fit_transform, scatter
from bids_myelin.reconstruct.volume.masks import grown, largest_part
from bids_myelin.reconstruct.volume.shading import BROAD_MM, shading
from bids_myelin.reconstruct.volume.template import BRAIN_OUTLINE, icbm

_PITCHES_DEGREES = (0, -20, 20, -40, 40)  # the nods of the head from which the search starts
_CROWN_MM = 110  # less than any brain's height, so that no neck is in it
_TOP_PERCENTILE = 99.9  # of the head's heights, so that a few stray voxels are not its top
POOR_FIT = 0.3  # the share of variance below which the template has not found the brain
_GHOST_LEVEL = 0.7  # of the head's brightness; ghosts in the air are dimmer
_FAT_LEVEL = 1.8  # of the same; brighter voxels are dimmed to it
_AIR_LEVEL = 0.04  # of a bright voxel; added before the log, which the air's zeros would break
BRIGHT_PERCENTILE = 97  # of an image, as its scale, which the few brightest voxels must not set
_BONE_LEVEL = 0.6  # of the brain's brightness in the T2w; bone is darker
_ROUGH_MM = 3  # the SD of the blur for a first fit, which may start far from its goal
_USUAL_SIZE = 0.88  # of a brain, against the template
_RIGID_STRIDE = 5  # of the points, since six parameters need fewer than the local shifts do
_DISTORTION_MM = 15  # the SD over which shifts are pooled, since an uneven field is smooth
_N_SHIFT_ROUNDS, _PROBE_MM = 5, 0.5  # slopes are taken between points this far to either side
_DAMPING = 0.05  # of the steepest place, so that flat places hardly shift
_SHIFT_ERROR_MM = 0.15  # shifts of this size are found in undistorted phantoms too


class Overlay(NamedTuple):
    """The way from T1w to T2w positions, and the share of the T2w's variance that it explains."""

    transform: np.ndarray
    shifts: Volume
    explained: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return apply_affine(self.transform, points + self.shifts.vectors_at(points))

    def resample(self, t2w: Spline, grid: Volume) -> Volume:
        """Bring the T2w image onto a grid that `shifts` is a coarse form of."""
        shifts = [self.shifts.like(a).refined(grid) for a in self.shifts.data]
        t2w = t2w._replace(affine=np.linalg.inv(self.transform) @ t2w.affine)
        first = grid.positions(np.ones((1, *grid.data.shape[1:]), bool))
        values = np.empty_like(grid.data, np.float32)
        for i, plane in enumerate(values):
            shifted = first + np.column_stack([a[i].ravel() for a in shifts])
            plane.flat = t2w.along(shifted, grid.affine[:3, 0], np.array([i]))
        return grid.like(values)


def find_brain(t1w: Volume) -> Fit:
    """Fit the affine matrix from the template to a head, with or without its skull."""
    head, template = _evened(t1w), icbm("t1").coarse(COARSE_MM)
    # The rim is dark both as skull and as background.
    with_rim = template.like(grown(template.data > BRAIN_OUTLINE, n_voxels=2))
    points, soft = scatter(with_rim, n_points=3000), head.blurred(_ROUGH_MM)
    misfit = linear.same_contrast(template.blurred(_ROUGH_MM).at(points))
    fits = []
    # Ghosts in the air can pass for the head, so a poor fit starts again from bright tissue alone.
    for seen in (head, head.like(head.data * (head.data > _GHOST_LEVEL))):
        for start in _pitched(_crown(template), _crown(seen), _USUAL_SIZE):
            for n_parameters in (RIGID, SCALED):
                start, explained = fit_transform(points, soft, misfit, start, n_parameters)
            fits.append(Fit(start, explained))
        best = max(fits, key=lambda fit: fit.explained)
        if best.explained > POOR_FIT:
            break
    points = scatter(with_rim, n_points=15_000)
    misfit = linear.same_contrast(template.blurred(sigma_mm=1).at(points))
    return fit_transform(points, head.blurred(sigma_mm=1.5), misfit, best.transform, AFFINE)


def align_heads(t1w: Volume, t2w: Volume, from_template: np.ndarray) -> np.ndarray:
    """Fit the rigid matrix from T1w to T2w positions; the scalp keeps it from going astray."""
    fixed, moving, template = _evened(t1w), _evened(t2w), icbm("t1").coarse(COARSEST_MM)
    head = template.like(grown(template.data > BRAIN_OUTLINE, n_voxels=5)).moved(from_template)
    points = scatter(head, n_points=15_000)
    starts = [np.eye(4), *_pitched(_crown(fixed), _crown(moving), scale=1)[:3]]
    for sigma_mm in (_ROUGH_MM, 1):
        reference, soft = fixed.blurred(sigma_mm).at(points), moving.blurred(sigma_mm)
        starts = [linear.fit_by_information(points, reference, soft, starts)]
    return starts[0]


def align_brains(t1w: Volume, t2w: Volume, brain: np.ndarray, start: np.ndarray) -> Overlay:
    """Refine that matrix inside the brain (a mask on the grid of `t1w`), and add smooth shifts.

    The two scans are read out at different bandwidths, so an uneven field distorts them unequally.
    Half a millimetre of that is enough to mix fluid into one scan's cortex and not the other's.
    """
    points = scatter(t1w.like(grown(brain, n_voxels=-4)), n_points=200_000)
    small = t1w.like(brain).coarse(COARSE_MM)
    # Shading is taken out at the points, so that the T2w image is not resampled.
    rough = t2w.coarse(COARSE_MM).moved(np.linalg.inv(start)).on(small)
    t2_level = small.like(shading(rough, small.data > 0.5, BROAD_MM))
    # Bone that strays into the mask is dark on both images, against the rule within the brain.
    is_brain = rough.blurred(sigma_mm=1).at(points) > _BONE_LEVEL * t2_level.at(points)
    points = points[is_brain] if is_brain.mean() > 0.5 else points
    fixed = t1w.like(t1w.data / shading(t1w, brain, BROAD_MM)).denoised().at(points)
    moving, level = t2w.denoised(), t2_level.at(points)
    few = slice(None, None, _RIGID_STRIDE)
    misfit = linear.any_contrast(fixed[few])
    rigid, _ = fit_transform(points[few], moving, lambda v: misfit(v / level[few]), start, RIGID)
    moving, grid = moving.moved(np.linalg.inv(rigid)), small.coarse(COARSEST_MM)
    return Overlay(rigid, *_local_shifts(points, fixed, lambda p: moving.at(p) / level, grid))


def _local_shifts(
    points: np.ndarray, fixed: np.ndarray, moving: Callable[[np.ndarray], np.ndarray], grid: Volume
) -> tuple[Volume, float]:
    cells = grid.cells(points)

    def pooled(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, values, grid.data.size).reshape(grid.data.shape)
        return grid.like(sums).blurred(_DISTORTION_MM).data

    misfit, shifts = linear.any_contrast(fixed), np.zeros((3, *grid.data.shape), np.float32)
    for _ in range(_N_SHIFT_ROUNDS):
        here = points + grid.like(shifts).vectors_at(points)
        seen = moving(here)
        errors = misfit(seen)
        for axis, step in enumerate(np.eye(3) * _PROBE_MM):
            slopes = (moving(here + step) - moving(here - step)) / (seen.std() + 1e-9)
            steepness = pooled(slopes**2)
            damped = steepness + _DAMPING * steepness.max() + 1e-9
            shifts[axis] -= pooled(errors * slopes) / damped
    shifts *= np.maximum(1 - _SHIFT_ERROR_MM / (np.linalg.norm(shifts, axis=0) + 1e-9), 0)
    return grid.like(shifts), 1 - float(np.mean(errors**2))


def _pitched(source: np.ndarray, target: np.ndarray, scale: float) -> list[np.ndarray]:
    """List matrices that take one point to another, with the head nodded by several angles."""
    turns = [Rotation.from_euler("x", a, degrees=True).as_matrix() for a in _PITCHES_DEGREES]
    return [from_matvec(scale * turn, target - scale * turn @ source) for turn in turns]


def _evened(image: Volume) -> Volume:
    """Shrink an image to 2 mm, take out its shading and dim its fat."""
    small = image.coarse(COARSE_MM)
    level = shading(small, _tissue(small), sigma_mm=25)
    return small.like(np.clip(small.data / level, 0, _FAT_LEVEL))


def _tissue(image: Volume) -> np.ndarray:
    """Tell the head from the air, on a log scale, where a coil's shading matters little."""
    bright = np.percentile(image.data, BRIGHT_PERCENTILE)
    logs = np.log(np.clip(image.data / bright, 0, 1) + _AIR_LEVEL)
    return logs > threshold_otsu(logs)


def _crown(image: Volume) -> np.ndarray:
    """Locate the centre of the top of a head."""
    points = image.positions(largest_part(_tissue(image.blurred(_ROUGH_MM))))
    heights = points[:, 2]
    return points[heights > np.percentile(heights, _TOP_PERCENTILE) - _CROWN_MM].mean(axis=0)
