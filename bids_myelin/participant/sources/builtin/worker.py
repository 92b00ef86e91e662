"""The engine's process: ``python -m ...worker T1W T2W FOLDER N_THREADS``."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from bids_myelin.atomic import write_json
from bids_myelin.dataset.raw.scans import Scan
from bids_myelin.errors import DataError
from bids_myelin.participant.sources.builtin import files
from bids_myelin.reconstruct.given import Given
from bids_myelin.reconstruct.pipeline import Result, map_myelin
from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.volume.masks import grown, without_holes
from bids_myelin.surface.gifti import write_surface
from bids_myelin.surface.mesh import HEMISPHERES

_N_PARTS = 64  # of the brain, whose positions would take 400 MB at once at 0.7 mm
_LEAST_T2W = 0.01  # of its mean; a darker voxel gets no ratio


def main(
    t1w: str,
    t2w: str,
    folder: str,
    n_threads: str,
    *,
    read_given: Callable[[], Given] | None = None,
) -> None:
    """Write the results into a folder, and last a record of the checks or of the refusal."""
    record = Path(folder, files.RECORD)
    try:
        given = read_given() if read_given else None
        result = map_myelin(
            read_volume(Path(t1w)), read_volume(Path(t2w)), given, n_threads=int(n_threads)
        )
    except DataError as error:
        print(error)
        write_json(record, {"Refusal": str(error)})
        return
    for kind, endings in files.SURFACES.items():
        for ending, surface, side in zip(endings, result.surfaces[kind], HEMISPHERES, strict=True):
            write_surface(Path(folder, ending), surface, side)
    maps: dict[str, Any] = result.maps()
    np.savez(Path(folder, files.MAPS), areas=result.areas, **maps)
    checks, (brain, volumes) = result.checks, _within_brain(result)
    del result  # to make room for a whole image
    scan = Scan(Path(t1w), {}, {}).open()
    for ending, values in volumes.items():
        _write_volume(Path(folder, ending), brain, values, scan)
    write_json(record, {"Checks": checks.measures, "Warnings": checks.warnings})


def read_volume(path: Path) -> Volume:
    """Read a scan, taking what is not a number as empty."""
    scan = Scan(path, {}, {})
    values = scan.values()
    values = np.array(values.reshape(values.shape[:3]), order="C")
    values[~np.isfinite(values)] = 0
    return Volume(values, scan.open().affine)


def _within_brain(result: Result) -> tuple[Volume, dict[str, np.ndarray]]:
    """Mark the brain, so that no derivative shows a face, and give each one's values there."""
    head, t1w = result.head, result.head.t1w
    ribbon = result.ribbon(t1w)
    brain = without_holes((head.brain.on(t1w, order=0).data > 0) | grown(ribbon, 2))

    def t2w_at(voxels: np.ndarray) -> np.ndarray:
        points = apply_affine(t1w.affine, np.column_stack(np.unravel_index(voxels, brain.shape)))
        return np.maximum(head.splines[1].at(head.overlay(points)), 0, dtype=np.float32)

    first = t1w.data[brain]
    second = np.concatenate([*map(t2w_at, np.array_split(np.flatnonzero(brain), _N_PARTS))])
    has_ratio = second > _LEAST_T2W * second.mean()
    return t1w.like(brain), {
        files.SCANS["T1w"]: first,
        files.SCANS["T2w"]: second,
        files.RATIO: np.divide(first, second, out=np.zeros_like(second), where=has_ratio),
        files.RIBBON: ribbon[brain].astype(np.uint8),
    }


def _write_volume(path: Path, mask: Volume, values: np.ndarray, scan: nib.Nifti1Image) -> None:
    """Write the marked voxels' values on the scan's whole grid, of which the mask is a box."""
    corner = np.round(np.linalg.solve(scan.affine, mask.affine[:, 3])[:3]).astype(int)
    whole = np.zeros(scan.shape[:3], values.dtype, order="F")
    whole[tuple(map(slice, corner, corner + mask.data.shape))][mask.data] = values
    image = nib.Nifti1Image(whole, scan.affine)
    image.set_qform(scan.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
