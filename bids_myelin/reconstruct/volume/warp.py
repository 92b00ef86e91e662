"""The diffeomorphic registration to the template, by greedy."""

import io

import numpy as np
from nibabel.affines import apply_affine

from bids_myelin.reconstruct.volume.image import COARSE_MM, Volume
from bids_myelin.reconstruct.volume.masks import grown, largest_part, without_holes
from bids_myelin.reconstruct.volume.shading import BROAD_MM, shading
from bids_myelin.reconstruct.volume.template import BRAIN_OUTLINE, icbm

_OPTIONS = "-m NCC 2x2x2 -n 60x40x20 -s 2.0vox 0.7vox -e 0.5 -seed 1 -threads 1 -V 0"
_SURE_BRAIN = 0.6  # the template's T1w where the scans' own brightness is measured
# Against that brightness, bone is dark on both images and fat is bright on the T1w.
_T1W_BONE, _T2W_BONE, _T1W_FAT = 0.55, 0.5, 1.5
_T1W_CEILING = 1.4  # dims what fat is left


def template_positions(t1w: Volume, t2w: Volume, from_template: np.ndarray) -> np.ndarray:
    """Find the template's mm for each voxel of ``t1w.coarse(COARSE_MM)``, shape (3, ...).

    `t2w` lies roughly over `t1w`, on any grid.
    """
    import SimpleITK as sitk
    from picsl_greedy import GreedyFloat3D

    fixed, t2w = t1w.coarse(COARSE_MM), t2w.coarse(COARSE_MM)
    moving = icbm("t1").blurred(sigma_mm=0.7).moved(from_template).on(fixed)
    mask, sure = grown(moving.data > BRAIN_OUTLINE, n_voxels=2), moving.data > _SURE_BRAIN
    t1, t2 = (a.data / shading(a, sure, BROAD_MM) for a in (fixed, t2w.on(fixed)))
    # The template has no scalp, so its cortex would be drawn to one. The brain is nearly an island.
    tissue = (t1 > _T1W_BONE) & (t1 < _T1W_FAT) & (t2 > _T2W_BONE) & grown(mask, n_voxels=1)
    island = largest_part(grown(tissue, n_voxels=-2))
    brain = grown(island, n_voxels=4, within=tissue)
    brain = without_holes(grown(brain, n_voxels=1) & (t1 < _T1W_FAT))
    stripped = np.minimum(t1, _T1W_CEILING) * (brain | grown(mask, n_voxels=-6))
    # Both are on one grid, so greedy may work in voxels, free of any convention for axes.
    greedy = GreedyFloat3D()
    for name, image in (("fixed", stripped), ("moving", moving.data), ("mask", mask)):
        greedy[name] = sitk.GetImageFromArray(image.T.astype(np.float32))
    greedy.execute(f"-i fixed moving -gm mask {_OPTIONS} -o warp", out=io.StringIO(), warp=None)
    shifts = sitk.GetArrayFromImage(greedy["warp"]).transpose(2, 1, 0, 3)
    indices = np.moveaxis(np.indices(mask.shape), 0, -1) + shifts
    positions = apply_affine(np.linalg.inv(from_template) @ fixed.affine, indices)
    return np.ascontiguousarray(np.moveaxis(positions, -1, 0), np.float32)
