"""A visit's surfaces drawn over slices of its own scans."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from bids_myelin.report.drawing.colours import ORANGE
from bids_myelin.report.drawing.embedding import jpeg_uri
from bids_myelin.report.pictures.volume import Grid, Volume
from bids_myelin.surface.gifti import read_any_surface
from bids_myelin.surface.mesh import HEMISPHERES, Surface

_CONTRASTS = ("T1w", "T2w")
# Unzipping is most of a visit's cost, and this copy is a fifth of the size. It shows both sides of
# the white surface, and HCP places the pial surface by the T2w, which is read whole.
_HCP_T1W_BRAIN = "T1w_acpc_dc_restore_brain.nii.gz"
_SURFACE_COLOURS = {"white": "#56b4e9", "pial": ORANGE, "midthickness": ORANGE}
# For each row: the axis that is cut, those that run across and up, and the cuts' places.
_ROWS = (
    (2, 0, 1, (0.15, 0.32, 0.5, 0.66, 0.82)),
    (1, 0, 2, (0.1, 0.3, 0.5, 0.68, 0.86)),
    (0, 1, 2, (0.16, 0.44, 0.56, 0.84)),
)
_MARGIN_MM = 6
_PIXEL_MM = 0.5
_PATH_STEPS = 5  # outlines are placed to this fraction of a pixel


class Anatomy(NamedTuple):
    """The files of a visit's volumes and of its surfaces, which share world coordinates."""

    volumes: dict[str, Path]
    surfaces: dict[str, list[Path]]


class Tile(NamedTuple):
    """One slice's place in its row, in pixels, and its labels."""

    x: int
    width: int
    place: str
    sides: str


class Row(NamedTuple):
    """Slices side by side: a picture for each contrast, and an SVG path for each surface."""

    width: int
    height: int
    tiles: list[Tile]
    pictures: dict[str, str]
    outlines: dict[str, str]


def find_anatomy(output_dir: Path, sidecar: dict[str, Any]) -> Anatomy | None:
    """Locate the volumes and surfaces that a sidecar leads to, if there are both."""
    named = sidecar.get("Anatomy", {})
    if folder := sidecar.get("HCPFolder"):
        native = output_dir / folder / "T1w"
        named = {name: native / f"{name}_acpc_dc_restore.nii.gz" for name in _CONTRASTS}
        if named["T2w"].exists() and (native / _HCP_T1W_BRAIN).exists():
            named["T1w"] = native / _HCP_T1W_BRAIN
        if not any(path.exists() for path in named.values()):
            return None
        for kind in _SURFACE_COLOURS:
            pattern = f"[!.]*.[{''.join(HEMISPHERES)}].{kind}.32k_fs_LR.surf.gii"
            named[kind] = sorted((native / "fsaverage_LR32k").glob(pattern))
    volumes = {name: output_dir / named[name] for name in _CONTRASTS if name in named}
    volumes = {name: path for name, path in volumes.items() if path.exists()}
    surfaces = {kind: [output_dir / p for p in named.get(kind, ())] for kind in _SURFACE_COLOURS}
    surfaces = {kind: paths for kind, paths in surfaces.items() if paths}
    if {"white", "pial"} <= surfaces.keys():
        surfaces.pop("midthickness", None)
    return Anatomy(volumes, surfaces) if volumes and surfaces else None


def draw_slices(anatomy: Anatomy) -> dict[str, Any]:
    """Cut axial, coronal and sagittal slices, cropped to the cortex, with the left on the left."""
    surfaces = {
        kind: [read_any_surface(path)[0] for path in paths]
        for kind, paths in anatomy.surfaces.items()
    }
    points = np.vstack([each.coordinates for meshes in surfaces.values() for each in meshes])
    points = np.asfortranarray(points)  # in which the least and the most are found far sooner
    low, high = points.min(axis=0), points.max(axis=0)
    corner = low - _MARGIN_MM
    size = np.ceil((high - low + 2 * _MARGIN_MM) / _PIXEL_MM).astype(int)
    rows, grids = [], []
    for cut, across, up, shares in _ROWS:
        places = [float(np.round(low[cut] + share * (high[cut] - low[cut]))) for share in shares]
        width, height = int(size[across]), int(size[up])
        ticks = {
            cut: np.array(places),
            across: corner[across] + (np.arange(width) + 0.5) * _PIXEL_MM,
            up: corner[up] + (np.arange(height)[::-1] + 0.5) * _PIXEL_MM,
        }
        grids.append({axis: ticks[axis] for axis in (up, cut, across)})
        outlines = dict.fromkeys(surfaces, "")
        for kind, meshes in surfaces.items():
            for mesh in meshes:
                for number, mm in enumerate(_cross_sections(mesh, cut, places)):
                    pixels = (mm - corner)[..., [across, up]] / _PIXEL_MM * (1, -1)
                    outlines[kind] += _path(pixels + np.array([number * width, height]))
        tiles = [
            Tile(number * width, width, f"{'xyz'[cut]} = {place:z.0f}", "PA" if across else "LR")
            for number, place in enumerate(places)
        ]
        rows.append(Row(width * len(places), height, tiles, {}, outlines))
    for contrast, path in anatomy.volumes.items():
        for row, picture in zip(rows, _sample(path, grids, points), strict=True):
            row.pictures[contrast] = jpeg_uri(picture)
    return {
        "contrasts": list(anatomy.volumes),
        "is_t1w_masked": any(path.name == _HCP_T1W_BRAIN for path in anatomy.volumes.values()),
        "colours": {kind: _SURFACE_COLOURS[kind] for kind in surfaces},
        "rows": rows,
        "path_scale": 1 / _PATH_STEPS,
    }


def _sample(path: Path, grids: list[Grid], cortex: np.ndarray) -> list[Image.Image]:
    """Give each grid's slices side by side, with the cortex mid-grey or lighter."""
    with Volume.read(path, grids) as volume:
        slices = [np.nan_to_num(volume.on_grid(grid), copy=False) for grid in grids]
        typical = np.median(np.nan_to_num(volume.nearest(cortex[::20])))
    white = min(2 * typical, np.quantile(slices[0][::3, :, ::3], 0.995)) or 1
    greys = ((each * float(255 / white)).clip(0, 255).astype(np.uint8) for each in slices)
    return [Image.fromarray(grey.reshape(len(grey), -1)) for grey in greys]


def _cross_sections(surface: Surface, axis: int, places: list[float]) -> Iterator[np.ndarray]:
    """Give the segments, (n, 2, 3), along which each plane cuts the triangles."""
    along = surface.coordinates[:, axis].astype(float)
    corners = along.take(np.ascontiguousarray(surface.triangles.T))
    lowest, highest = corners.min(axis=0), corners.max(axis=0)
    for place in places:
        starts = surface.triangles[np.flatnonzero((lowest <= place) & (highest > place))]
        ends = starts[:, [2, 0, 1]]
        crosses = (along[starts] > place) != (along[ends] > place)
        starts, ends = starts[crosses], ends[crosses]
        share = ((along[starts] - place) / (along[starts] - along[ends]))[:, None]
        points = (1 - share) * surface.coordinates[starts] + share * surface.coordinates[ends]
        yield points.reshape(-1, 2, 3)


def _path(segments: np.ndarray) -> str:
    steps = (segments * _PATH_STEPS).round().astype(int)
    steps[:, 1] -= steps[:, 0]
    return "M%d %dl%d %d" * len(steps) % tuple(steps.ravel().tolist())
