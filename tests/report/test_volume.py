"""Slices of a volume, against SciPy's interpolation of what nibabel reads."""

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from bids_myelin.errors import DataError
from bids_myelin.report.pictures.volume import Volume

# It reaches past one side of the volume, and stops short of another.
GRID = {2: np.linspace(4.1, -20, 23), 0: np.array([-3.3, 0.2, 5.7]), 1: np.linspace(-20, 3.1, 17)}


@given(
    axes=st.permutations([0, 1, 2]),
    zooms=st.lists(st.sampled_from([-2.0, -1.1, 0.9, 1.5]), min_size=3, max_size=3),
    tilt=st.sampled_from([0, 0.2]),
    dtype=st.sampled_from(["<f4", ">f4", "i2"]),
    ending=st.sampled_from([".nii", ".nii.gz"]),
)
def test_any_storage_gives_the_same_samples(tmp_path_factory, axes, zooms, tilt, dtype, ending):
    voxels = np.random.default_rng(0).uniform(50, 90, (13, 15, 17))
    matrix = Rotation.from_rotvec([tilt, 0, 0]).as_matrix() @ np.diag(zooms)[axes]
    header = nib.Nifti1Header(endianness=np.dtype(dtype).str[0])
    header.set_data_dtype(dtype)
    path = tmp_path_factory.mktemp("volume") / f"scan{ending}"
    nib.Nifti1Image(voxels, from_matvec(matrix, -matrix @ [6, 7, 8]), header).to_filename(path)
    image = nib.load(path)
    z, x, y = np.meshgrid(*GRID.values(), indexing="ij")
    indexes = apply_affine(np.linalg.inv(image.affine), np.stack([x, y, z], axis=-1))
    expected = map_coordinates(image.get_fdata(), np.moveaxis(indexes, -1, 0), order=1)
    with Volume.read(path, [GRID]) as volume:
        np.testing.assert_allclose(volume.on_grid(GRID), expected, rtol=1e-5)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
@pytest.mark.parametrize("kept", [10, 600, 20_000])
def test_a_cut_file_is_refused(tmp_path, ending, kept):
    voxels = np.random.default_rng(0).random((50, 50, 50), dtype=np.float32)
    nib.Nifti1Image(voxels, np.eye(4)).to_filename(path := tmp_path / f"scan{ending}")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DataError, match="truncated"), Volume.read(path, [GRID]):
        pass
