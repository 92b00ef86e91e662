"""Time the participant level beside ``wb_command -cifti-parcellate``, and compare their means.

    python benchmarks/parcellation.py [--people 10 30]

Both run as commands on one core, and are charged their CPU time, start-up included. Ours also
writes the dense maps and sidecars. It is timed without the visits' reports, with them, and with
them once the folders hold HCP's 0.7 mm volumes, of which each report then shows slices.
"""

import argparse
import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from nilearn.datasets import load_mni152_template
from nilearn.image import resample_img

from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.dataset.measures import MEASURE_OF, UNCORRECTED
from bids_myelin.demo.study import simulate_study
from bids_myelin.participant.sources.hcp_outputs.files import (
    MAP_FOLDER,
    SURFACE_FOLDER,
    find_map_files,
)
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.atlas_files import write_atlas
from bids_myelin.surface.cifti import read_dense, write_dscalar
from bids_myelin.surface.gifti import write_surface
from bids_myelin.surface.template import template_surface

RUN_PY = Path(__file__).parents[1] / "run.py"
ONE_CORE = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
HCP_GRID, HCP_VOXEL_MM = (260, 311, 260), 0.7
MYELIN_MAPS = (*UNCORRECTED.values(), *UNCORRECTED)


def cpu_seconds(command: list[object]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([str(word) for word in command], check=True, capture_output=True, env=ONE_CORE)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def workbench(person: Path, dscalar: Path, atlas: Path) -> tuple[float, np.ndarray]:
    result = atlas.with_name("means.pscalar.nii")
    left, right = sorted((person / SURFACE_FOLDER).glob("*midthickness*"))
    weights = ["-spatial-weights", "-left-area-surf", left, "-right-area-surf", right]
    parcellate = ["wb_command", "-cifti-parcellate", dscalar, atlas, "COLUMN", result]
    seconds = cpu_seconds([*parcellate, *weights, "-method", "MEAN"])
    with result.open("rb") as file:
        return seconds, nib.Nifti2Header.from_fileobj(file, check=False).data_from_fileobj(file)


def write_anatomy(folder: Path) -> Path:
    """Write volumes as FSL does for HCP, and the surfaces that are drawn on them.

    They are float32 with noise in every voxel, so 84 MB shrink only to 74 MB, and to 20 MB within
    the brain. Those of HCP's subject 100307 take 71 MB, and 14 MB within the brain.
    """
    affine = np.diag([-HCP_VOXEL_MM, HCP_VOXEL_MM, HCP_VOXEL_MM, 1])
    affine[:3, 3] = 90, -126, -72
    brain = resample_img(load_mni152_template(), affine, HCP_GRID, "linear").get_fdata(dtype="f4")
    rng = np.random.default_rng(0)
    (folder / SURFACE_FOLDER).mkdir(parents=True)
    for name, clean in (("T1w", brain), ("T2w", np.where(brain > 0.1, 1.2 - brain, 0))):
        volume = np.hypot(1000 * clean + rng.normal(0, 20, HCP_GRID), 20).astype(np.float32)
        for ending, voxels in (("", volume), ("_brain", volume * (brain > 0.1))):
            content = gzip.compress(nib.Nifti1Image(voxels, affine).to_bytes(), compresslevel=6)
            (folder / f"T1w/{name}_acpc_dc_restore{ending}.nii.gz").write_bytes(content)
    for kind in ("white", "pial"):
        for side in "LR":
            path = folder / SURFACE_FOLDER / f"NAME.{side}.{kind}.32k_fs_LR.surf.gii"
            write_surface(path, template_surface(kind, side), side)
    return folder


def add_anatomy(person: Path, anatomy: Path) -> None:
    """Link those files into a person's folder."""
    for path in anatomy.rglob("*.*"):
        (person / str(path.relative_to(anatomy)).replace("NAME", person.name)).hardlink_to(path)


def add_thickness(person: Path) -> None:
    name = MEASURE_OF["thickness"].maps["thickness"].hcp_name
    values = 4 - read_dense(find_map_files(person)["raw"][0])
    write_dscalar(
        person / MAP_FOLDER / f"{person.name}.{name}.32k_fs_LR.dscalar.nii", {name: values}
    )


def compare(folder: Path, n_people: int, maps: tuple[str, ...], anatomy: Path) -> str:
    myelin = [name for name in maps if name in MYELIN_MAPS]
    study = simulate_study(folder, n_per_group=n_people // 2, maps=myelin)
    for person in study.hcp_dir.iterdir() if "thickness" in maps else ():
        add_thickness(person)
    atlas = folder / "glasser.dlabel.nii"
    write_atlas(atlas, glasser())

    def ours(out: Path, *options: str) -> float:
        given = ["--derivatives", f"hcp={study.hcp_dir}", "--nprocs", "1", *options]
        return cpu_seconds([sys.executable, RUN_PY, study.bids_dir, out, "participant", *given])

    our_seconds = [ours(folder / "out", "--no-reports"), ours(folder / "pages")]
    for person in study.hcp_dir.iterdir():
        add_anatomy(person, anatomy)
    our_seconds.append(ours(folder / "slices"))
    assert "<use " in (folder / "slices/sub-001.html").read_text(encoding="utf-8")
    their_seconds, gap = 0.0, 0.0
    for name in maps:
        cohort = collect_parcels(folder / "out", measure=MEASURE_OF[name], map_name=name)
        for visit, means in zip(cohort.visits, cohort.means, strict=True):
            person = study.hcp_dir / visit.name
            seconds, expected = workbench(person, find_map_files(person)[name][0], atlas)
            their_seconds += seconds
            gap = max(gap, np.abs(means - expected.ravel()).max())
    timings = [f"{t:.1f} ({their_seconds / t:.1f}x)" for t in our_seconds]
    return f"| {n_people} | {len(maps)} | {their_seconds:.1f} | {' | '.join(timings)} | {gap:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[10, 30])
    args = parser.parse_args()
    ours = "`--no-reports`, s | With reports, s | With slices too, s"
    print(f"| People | Maps | wb_command, s | {ours} | Largest gap |\n{'|---' * 7}|")
    with TemporaryDirectory() as shared:
        anatomy = write_anatomy(Path(shared))
        for n_people in args.people:
            # The HCP pipelines leave all five.
            for maps in (("smoothedbc",), (*MYELIN_MAPS, "thickness")):
                with TemporaryDirectory() as folder:
                    print(compare(Path(folder), n_people, maps, anatomy), flush=True)


if __name__ == "__main__":
    main()
