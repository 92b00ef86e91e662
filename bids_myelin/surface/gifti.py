"""GIFTI surfaces, maps and labels on the fs_LR 32k mesh."""

import re
from pathlib import Path

import numpy as np
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData

from bids_myelin.errors import DataError, refuse_larger
from bids_myelin.surface.mesh import N_VERTICES, Surface
from bids_myelin.surface.reading import DamageError, reading, require_possible_mesh

PROVENANCE_FIELDS = ("Provenance", "ParentProvenance")
_MOST_MB = 300  # a surface of a million vertices takes about 100 as text
_HEMISPHERE_OF = {"CortexLeft": "L", "CortexRight": "R"}
SIDE_IN_NAME = re.compile(r"(?<![A-Za-z0-9])(L|R|lh|rh)(?=[._])")
_OTHER_SIDE = {"L": "R", "R": "L", "lh": "rh", "rh": "lh"}


def side_in_name(path: Path) -> str:
    """Give L or R if a file's name says which hemisphere it holds, and else nothing."""
    return found[0][0].upper() if (found := SIDE_IN_NAME.search(path.name)) else ""


def other_side(path: Path) -> Path:
    """Name the other hemisphere's file."""
    return path.with_name(SIDE_IN_NAME.sub(lambda side: _OTHER_SIDE[side[0]], path.name, count=1))


def require_mesh(path: Path, n_vertices: int) -> None:
    """Refuse a file on any mesh but fs_LR 32k."""
    if n_vertices != N_VERTICES:
        raise DataError(
            f"{path} is on a mesh of {n_vertices:,} vertices a side, not on fs_LR 32k "
            f"({N_VERTICES:,}). Use the 32k_fs_LR version, or resample it with wb_command."
        )


def read_surface(path: Path, hemisphere: str) -> Surface:
    """Read one hemisphere's fs_LR 32k surface.

    Parameters
    ----------
    path : Path
        A ``.surf.gii`` file.
    hemisphere : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    Surface
        With 32,492 vertices, in mm.

    Raises
    ------
    DataError
        If the file is damaged, on another mesh, or states the other hemisphere.
    """
    surface = read_native_surface(path, hemisphere)
    require_mesh(path, len(surface.coordinates))
    return surface


def read_native_surface(path: Path, hemisphere: str) -> Surface:
    """Read a surface as `read_surface` does, but on any mesh."""
    surface, stated = read_any_surface(path)
    _require_side(path, stated, hemisphere)
    return surface


def read_any_surface(path: Path) -> tuple[Surface, str | None]:
    """Read a ``.surf.gii`` on any mesh, in mm, and its hemisphere if it states one."""
    with reading(path, "GIFTI surface"):
        image = _load(path)
        points, triangles = arrays = image.agg_data(("pointset", "triangle"))
        if not all(isinstance(each, np.ndarray) and each.shape[1:] == (3,) for each in arrays):
            raise DamageError("it lacks one list of coordinates and one of triangles")
        require_possible_mesh(points, triangles)
    return Surface(points, triangles), _hemisphere(image)


def read_metric(path: Path, hemisphere: str) -> tuple[np.ndarray, str, str]:
    """Read the first map of one hemisphere's fs_LR 32k ``.func.gii`` or ``.shape.gii``.

    Parameters
    ----------
    path : Path
        The file.
    hemisphere : {'L', 'R'}
        Which hemisphere.

    Returns
    -------
    values : ndarray of shape (32492,)
        In float32.
    name, commands : str
        The map's name, and Workbench's record of the commands that made it. Either may be empty.
    """
    with reading(path, "GIFTI map"):
        image = _load(path)
        values = _first_array(path, image).astype(np.float32)
    _require_side(path, _hemisphere(image), hemisphere)
    commands = "\n".join(image.meta.get(field) or "" for field in PROVENANCE_FIELDS)
    return values, image.darrays[0].meta.get("Name") or "", commands


def write_surface(path: Path, surface: Surface, hemisphere: str) -> None:
    """Write a compressed ``.surf.gii``, as Workbench does.

    Parameters
    ----------
    path : Path
        The file. Its folder is made if need be.
    surface : Surface
        In mm.
    hemisphere : {'L', 'R'}
        Which hemisphere.
    """
    structure = "CortexLeft" if hemisphere == "L" else "CortexRight"
    meta = GiftiMetaData(AnatomicalStructurePrimary=structure)
    arrays = [
        GiftiDataArray(surface.coordinates.astype(np.float32), "pointset", meta=meta),
        GiftiDataArray(surface.triangles.astype(np.int32), "triangle"),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    GiftiImage(darrays=arrays).to_filename(path)


def read_labels(path: Path) -> tuple[np.ndarray, dict[int, str], str | None]:
    """Read a ``.label.gii``: each vertex's key, the keys' names, and the hemisphere if stated."""
    with reading(path, "GIFTI label"):
        image = _load(path)
        keys = _first_array(path, image)
        if not image.labeltable.labels:
            raise DamageError("it has no label table")
        names = {label.key: getattr(label, "label", "") for label in image.labeltable.labels}
    return keys.astype(int), names, _hemisphere(image)


def _load(path: Path) -> GiftiImage:
    refuse_larger(path, _MOST_MB, "a GIFTI file")
    image = GiftiImage.from_filename(path)  # None for XML of another kind
    if image is None or not image.darrays or any(each.data is None for each in image.darrays):
        raise DamageError("it has no values")
    return image


def _first_array(path: Path, image: GiftiImage) -> np.ndarray:
    values = np.ravel(image.darrays[0].data)
    require_mesh(path, len(values))
    return values


def _require_side(path: Path, stated: str | None, hemisphere: str) -> None:
    if stated not in (hemisphere, None):
        raise DataError(f"{path} holds the other hemisphere, not {hemisphere}. Check its name.")


def _hemisphere(image: GiftiImage) -> str | None:
    stated = {**image.meta, **image.darrays[0].meta}.get("AnatomicalStructurePrimary", "")
    return _HEMISPHERE_OF.get(stated)
