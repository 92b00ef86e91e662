"""The engine's process: ``python -m ...worker T1W T2W FOLDER N_THREADS``."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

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
    _write_volumes(Path(folder), result, Scan(Path(t1w), {}, {}).open())
    for kind, endings in files.SURFACES.items():
        for ending, surface, side in zip(endings, result.surfaces[kind], HEMISPHERES, strict=True):
            write_surface(Path(folder, ending), surface, side)
    maps: dict[str, Any] = result.maps()
    np.savez(Path(folder, files.MAPS), areas=result.areas, **maps)
    write_json(record, {"Checks": result.checks.measures, "Warnings": result.checks.warnings})


def read_volume(path: Path) -> Volume:
    """Read a scan, taking what is not a number as empty."""
    scan = Scan(path, {}, {})
    values = scan.values()
    values = np.array(values.reshape(values.shape[:3]), order="C")
    values[~np.isfinite(values)] = 0
    return Volume(values, scan.open().affine)


def _write_volumes(folder: Path, result: Result, scan: nib.Nifti1Image) -> None:
    """Write on the T1w's own grid, and only the brain, so that no derivative shows a face."""
    head, t1w = result.head, result.head.t1w
    corner = np.round(np.linalg.solve(scan.affine, t1w.affine[:, 3])[:3]).astype(int)
    box = tuple(map(slice, corner, corner + t1w.data.shape))
    brain = head.brain.on(t1w, order=0).data > 0
    ribbon = result.ribbon(t1w)
    brain = without_holes(brain | grown(ribbon, 2))
    t2w = np.zeros_like(t1w.data)
    t2w[brain] = np.maximum(head.splines[1].at(head.overlay(t1w.positions(brain))), 0)
    ratio = np.divide(t1w.data, t2w, out=np.zeros_like(t2w), where=t2w > 0.01 * t2w[brain].mean())
    for ending, values in {
        files.SCANS["T1w"]: t1w.data * brain,
        files.SCANS["T2w"]: t2w,
        files.RATIO: ratio,
        files.RIBBON: ribbon.astype(np.uint8),
    }.items():
        whole = np.zeros(scan.shape[:3], values.dtype, order="F")
        whole[box] = values
        image = nib.Nifti1Image(whole, scan.affine)
        image.set_qform(scan.affine, "scanner")
        image.header.set_xyzt_units("mm")
        image.to_filename(folder / ending)


if __name__ == "__main__":
    main(*sys.argv[1:])
