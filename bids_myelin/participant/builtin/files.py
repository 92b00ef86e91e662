"""The names of what the built-in engine writes; derivatives get the visit's name in front."""

from bids_myelin.surface.mesh import HEMISPHERES

RECORD, MAPS = "record.json", "maps.npz"

SCANS = {"T1w": "desc-brain_T1w.nii.gz", "T2w": "space-T1w_desc-brain_T2w.nii.gz"}
RATIO = "space-T1w_myelinw.nii.gz"
RIBBON = "desc-ribbon_mask.nii.gz"
THICKNESS = "space-fsLR_den-32k_thickness.dscalar.nii"
SURFACES = {
    kind: [f"hemi-{side}_space-fsLR_den-32k_{kind}.surf.gii" for side in HEMISPHERES]
    for kind in ("white", "midthickness", "pial")
}
DERIVATIVES = (
    *SCANS.values(),
    RATIO,
    RIBBON,
    THICKNESS,
    *(ending for endings in SURFACES.values() for ending in endings),
)
