"""The user's own maps, from dscalar files or pairs of GIFTI files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bids_myelin.errors import DataError, UsageError
from bids_myelin.surface.cifti import read_named_maps
from bids_myelin.surface.gifti import other_side, read_metric, side_in_name
from bids_myelin.surface.mesh import HEMISPHERES, cortex_mask

MOST_MAPS = 100


def load_maps(paths: Sequence[Path]) -> dict[str, np.ndarray]:
    """Read the maps that an effect is to be compared with.

    Parameters
    ----------
    paths : sequence of Path
        On fs_LR 32k. Each is a ``.dscalar.nii``, of which all maps are taken, or either or both of
        a pair of ``.func.gii`` or ``.shape.gii`` files, of which the first map is.

    Returns
    -------
    dict of str to ndarray of shape (64984,)
        Each map, named after its file. It is NaN in the medial wall and wherever it has no value.
    """
    maps: dict[str, np.ndarray] = {}
    is_right = {path: path.suffix == ".gii" and side_in_name(path) == "R" for path in paths}
    for path in dict.fromkeys(other_side(path) if is_right[path] else path for path in paths):
        for name, dense in _maps_in(path):
            if name in maps:
                raise UsageError(f"`compare_maps` has two maps called {name}. Rename one file.")
            maps[name] = np.where(cortex_mask() & np.isfinite(dense), dense, np.nan)
            if len(np.unique(maps[name][np.isfinite(maps[name])])) < 2:
                raise DataError(f"{path}: {name} does not vary over the cortex. Leave it out.")
            if len(maps) > MOST_MAPS:
                raise UsageError(f"`compare_maps` takes up to {MOST_MAPS} maps. Give fewer.")
    return maps


def _maps_in(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    stem = path.name.rsplit(".", 2)[0]
    if path.name.endswith(".dscalar.nii"):
        maps = read_named_maps(path, MOST_MAPS + 1)
        for number, (name, dense) in enumerate(maps, start=1):
            which = " ".join([f"map {number}", *name.split()])
            yield stem if len(maps) == 1 else f"{stem}, {which}", dense
    elif path.name.endswith((".func.gii", ".shape.gii")) and side_in_name(path):
        pair = map(read_metric, (path, other_side(path)), HEMISPHERES)
        yield f"{stem} and its right side", np.concatenate([values for values, _, _ in pair])
    else:
        raise UsageError(
            f"`compare_maps` got {path}. Give a .dscalar.nii file, or a .func.gii or .shape.gii "
            "file with L or R in its name and the other side's beside it."
        )
