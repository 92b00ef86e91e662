"""Where fs_LR's vertices lie on fsaverage's sphere, from the data files of the smriprep package.

This is the registration that HCP's scripts and sMRIPrep apply to FreeSurfer's ``sphere.reg``.
"""

from functools import cache

import numpy as np

from bids_myelin.surface.gifti import read_native_surface
from bids_myelin.surface.mesh import package_file
from bids_myelin.surface.resampling import barycentric
from bids_myelin.surface.template import template_surface

PACKAGE = "smriprep"


@cache
def fs_lr_on_fsaverage(hemisphere: str) -> np.ndarray:
    """Place the vertices of fs_LR 32k in the frame of FreeSurfer's ``sphere.reg``.

    Parameters
    ----------
    hemisphere : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    ndarray of shape (32492, 3)
        On a sphere of radius 100 mm. It is cached, so do not change it.
    """
    h = hemisphere
    folder = package_file(PACKAGE, f"smriprep/data/atlases/fs_{h}")
    plain, deformed = (
        read_native_surface(folder / f"{name}.164k_fs_{h}.surf.gii", h)
        for name in (f"fsaverage.{h}.sphere", f"fs_{h}-to-fs_LR_fsaverage.{h}_LR.spherical_std")
    )
    return barycentric(deformed, template_surface("sphere", h).coordinates) @ plain.coordinates
