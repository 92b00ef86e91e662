"""A simulated study of patients and controls, written as the HCP pipelines would leave it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_myelin.atomic import write_json, write_text
from bids_myelin.dataset.names import MAPS
from bids_myelin.demo.cortex import parcel_sds, simulate_maps
from bids_myelin.participant.hcp.outputs import HCP_MAPS, MAP_FOLDER, SURFACE_FOLDER
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import write_dscalar
from bids_myelin.surface.gifti import write_surface
from bids_myelin.surface.mesh import HEMISPHERES, Surface
from bids_myelin.surface.template import template_surface

SIDES = {"both": "LR", "left": "L", "right": "R"}
EFFECT_SD = 1.3
_AFFECTED_AREAS = ("46", "9-46d", "PGi", "TE1p", "7m")


@dataclass(frozen=True)
class Study:
    """Where a simulated study lies, and the parcels in which its patients have less myelin."""

    bids_dir: Path
    hcp_dir: Path
    planted: tuple[str, ...]


def simulate_study(
    folder: Path,
    *,
    n_per_group: int = 30,
    side: str = "both",
    effect_sd: float = EFFECT_SD,
    seed: int = 0,
    maps: Collection[str] = MAPS,
) -> Study:
    """Write ``folder/bids``, with participants.tsv, and ``folder/hcp``.

    Patients' values in five areas of the chosen `side` are lower by `effect_sd` standard
    deviations between people. The column ``group`` holds patient or control, ``score`` rises with
    the loss, and ``age`` and ``sex`` are noise.
    """
    rng = np.random.default_rng(seed)
    planted = tuple(f"{h}_{area}_ROI" for h in SIDES[side] for area in _AFFECTED_AREAS)
    study = Study(folder / "bids", folder / "hcp", planted)
    loss = effect_sd * parcel_sds() * np.isin(glasser().names, planted)
    rows = ["participant_id\tgroup\tage\tsex\tscore"]
    for index in range(2 * n_per_group):
        person, is_patient = f"sub-{index + 1:03}", index % 2
        severity = is_patient * rng.uniform(0.7, 1.3)
        simulated = simulate_maps(rng, -severity * loss)
        write_hcp_folder(study.hcp_dir / person, {name: simulated[name] for name in maps}, rng)
        group = "patient" if is_patient else "control"
        age, sex, score = (
            rng.integers(18, 66),
            rng.choice(["F", "M"]),
            rng.normal(8 + 14 * severity, 3),
        )
        rows.append(f"{person}\t{group}\t{age}\t{sex}\t{score:.1f}")
    write_text(study.bids_dir / "participants.tsv", "\n".join([*rows, ""]))
    description = {"Name": "A simulated myelin study", "BIDSVersion": "1.10.0"}
    write_json(study.bids_dir / "dataset_description.json", description)
    return study


def write_hcp_folder(
    folder: Path, maps: Mapping[str, np.ndarray], rng: np.random.Generator
) -> None:
    """Write dense maps, and midthickness surfaces of a random build, under HCP's names."""
    for name, dense in maps.items():
        path = folder / MAP_FOLDER / f"{folder.name}.{HCP_MAPS[name]}.32k_fs_LR.dscalar.nii"
        write_dscalar(path, {HCP_MAPS[name]: dense})
    build = rng.normal(0.95, 0.04, 3)
    for side in HEMISPHERES:
        coordinates, triangles = template_surface("midthickness", side)
        path = folder / SURFACE_FOLDER / f"{folder.name}.{side}.midthickness.32k_fs_LR.surf.gii"
        write_surface(path, Surface(coordinates * build, triangles), side)
