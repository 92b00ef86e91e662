"""Where each derivative lies in the output folder.

The names are not built by pybids, whose import would slow every command by a fifth of a second.
"""

import re
from pathlib import Path

from bids_myelin.dataset.measures import MEASURE_OF
from bids_myelin.dataset.visit import Visit

# How the names of each map's files end.
_ENDINGS = {
    name: name if name == measure.suffix else f"desc-{name}_{measure.suffix}"
    for name, measure in MEASURE_OF.items()
}
_MAP_OF = {ending: name for name, ending in _ENDINGS.items()}
_TABLE_STEM = re.compile(rf"sub-.+_seg-([A-Za-z0-9]+)_({'|'.join(_MAP_OF)})")


def anat_dir(root: Path, visit: Visit) -> Path:
    """A visit's anatomical folder, in a raw or derived dataset."""
    return root / visit.folder / "anat"


def parcel_table_path(output_dir: Path, visit: Visit, atlas_name: str, map_name: str) -> Path:
    """One map's parcel means."""
    return anat_dir(output_dir, visit) / f"{visit.name}_seg-{atlas_name}_{_ENDINGS[map_name]}.tsv"


def find_tables(folder: Path, extension: str) -> dict[Path, tuple[str, str]]:
    """List a folder's parcel tables (.tsv) or their sidecars (.json), with each's atlas and map."""
    matches = {path: _TABLE_STEM.fullmatch(path.stem) for path in folder.glob(f"sub-*{extension}")}
    return {path: (match[1], _MAP_OF[match[2]]) for path, match in matches.items() if match}


def dense_map_ending(map_name: str) -> str:
    """What follows the visit in the name of a dense map."""
    return f"space-fsLR_den-32k_{_ENDINGS[map_name]}.dscalar.nii"


def dense_map_path(output_dir: Path, visit: Visit, map_name: str) -> Path:
    """One map's value at every vertex."""
    return anat_dir(output_dir, visit) / f"{visit.name}_{dense_map_ending(map_name)}"


def areas_path(output_dir: Path, visit: Visit) -> Path:
    """The area of every vertex of a visit's own surface."""
    return anat_dir(output_dir, visit) / f"{visit.name}_space-fsLR_den-32k_area.dscalar.nii"


def sidecar_path(path: Path) -> Path:
    """The JSON file beside a table or map."""
    return path.with_name(f"{path.name.partition('.')[0]}.json")


def atlas_path(output_dir: Path, atlas_name: str) -> Path:
    """The copy of the user's atlas."""
    return output_dir / "atlases" / f"space-fsLR_seg-{atlas_name}_den-32k_dseg.dlabel.nii"


def visit_report_path(output_dir: Path, visit: Visit) -> Path:
    """A visit's report."""
    return output_dir / f"{visit.name}.html"


def log_dir(output_dir: Path, visit: Visit) -> Path:
    """The logs of the programs that ran on a visit."""
    return output_dir / "logs" / visit.name


def group_dir(output_dir: Path, name: str) -> Path:
    """The results of a group analysis."""
    return output_dir / "group" / name


def group_options_path(output_dir: Path, name: str) -> Path:
    """The options that a group analysis was given."""
    return output_dir / "logs" / "group" / f"{name}.json"


def source_dir(output_dir: Path, engine: str) -> Path:
    """An engine's own files, with a folder per visit."""
    return output_dir / "sourcedata" / engine


def mriqc_dir(output_dir: Path) -> Path:
    """MRIQC's results, in its own layout."""
    return source_dir(output_dir, "mriqc")


def hcp_route_path(output_dir: Path, visit: Visit) -> Path:
    """The way from the output folder to an imported visit's HCP folder, for its report."""
    return log_dir(output_dir, visit) / "hcp-folder.txt"
