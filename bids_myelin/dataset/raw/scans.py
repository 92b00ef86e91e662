"""A visit's raw anatomical scans and field maps, with their sidecars."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import Any, cast

import nibabel
import numpy as np
from nibabel.nifti1 import Nifti1Image

from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.scanner import published_codes
from bids_myelin.dataset.visit import Visit, visit_holding
from bids_myelin.surface.reading import reading, require_possible_size

CONTRASTS = ("T1w", "T2w")
_IMAGE_ENDINGS = (".nii", ".nii.gz")
_ACQUISITION_FIELDS = (
    "Manufacturer",
    "ManufacturersModelName",
    "SoftwareVersions",
    "MagneticFieldStrength",
    "ReceiveCoilName",
    "TxRefAmp",
    "RepetitionTime",
    "EchoTime",
    "InversionTime",
    "FlipAngle",
    "SliceThickness",
    "ImageType",
)


@dataclass(frozen=True)
class Scan:
    """An image, with its name's parts under pybids's keys and its inherited sidecar fields."""

    path: Path
    entities: dict[str, Any]
    metadata: dict[str, Any]

    @property
    def visit(self) -> Visit:
        """The visit in whose folder it lies."""
        return visit_holding(self.path)

    @property
    def suffix(self) -> str:
        return _parts(self.path)[-1]

    @property
    def stem(self) -> str:
        """The file's name without its ending."""
        return self.path.name.partition(".")[0]

    def number(self, field: str) -> float | None:
        """Return a sidecar field if it is a positive number."""
        value = self.metadata.get(field)
        return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else None

    def index(self, entity: str) -> int:
        """Return the number of a run or echo, or 0 if the name has none."""
        label = str(self.entities.get(entity))
        return int(label) if label.isdecimal() else 0

    def words(self, field: str) -> list[str]:
        """Return a sidecar field that BIDS allows to be one string or a list of them."""
        value = self.metadata.get(field) or []
        return [str(word) for word in (value if isinstance(value, list) else [value])]

    def is_from(self, maker: str) -> bool:
        """Tell whether the scanner's Manufacturer starts with this name."""
        return str(self.metadata.get("Manufacturer")).lower().startswith(maker.lower())

    def open(self) -> Nifti1Image:
        """Read the image's header."""
        with reading(self.path, "NIfTI"):
            image = cast(Nifti1Image, nibabel.load(self.path))
        require_possible_size(self.path, image.shape)
        return image

    def values(self) -> np.ndarray:
        """Read the whole image."""
        with reading(self.path, "NIfTI"):
            return self.open().get_fdata(dtype=np.float32)

    def acquisition(self) -> dict[str, Any]:
        """Return the sidecar fields that describe the scanner and the sequence, fit to publish."""
        present = {field: self.metadata.get(field) for field in _ACQUISITION_FIELDS}
        known = {field: value for field, value in present.items() if value}
        return known | published_codes(self.metadata)


def find_scans(bids_dir: Path, visit: Visit, datatype: str) -> list[Scan]:
    """List the T1w and T2w images in a visit's ``anat``, or all images in its ``fmap``.

    Only the visit's folder and those above it are opened, and links are not resolved, so files
    that DataLad has not fetched are listed too.

    Parameters
    ----------
    bids_dir : Path
        The dataset's root.
    visit : Visit
        Whose images to list.
    datatype : {'anat', 'fmap'}
        The folder.

    Returns
    -------
    list of Scan
        In the order of their names.
    """
    folder = bids_dir / visit.folder / datatype
    images = [path for path in sorted(folder.glob("sub-*")) if path.name.endswith(_IMAGE_ENDINGS)]
    if datatype == "anat":
        images = [path for path in images if _parts(path)[-1] in CONTRASTS]
    sidecars = _sidecars_down_to(bids_dir, visit.folder / datatype) if images else []
    return [Scan(path, parse_entities(path.name), _inherit(path, sidecars)) for path in images]


def sidecars_of(bids_dir: Path, image: Path) -> list[Path]:
    """List the sidecars from which an image inherits, the nearest last."""
    return _applicable(image, _sidecars_down_to(bids_dir, image.parent.relative_to(bids_dir)))


def parse_entities(name: str) -> dict[str, Any]:
    """Split a file's name into its BIDS entities, under pybids's keys."""
    from bids.layout import parse_file_entities

    return parse_file_entities(f"/{name}", bids_entities().values())


@cache
def bids_entities() -> dict[str, Any]:
    """Load pybids's entities by name, once and only when needed, as it takes 0.2 seconds."""
    from bids.layout import Config

    return {**Config.load("bids").entities, **Config.load("derivatives").entities}


def find_metadata(root: Path, visit: Visit, contrast: str) -> dict[str, dict[str, Any]]:
    """Give the inherited fields of a visit's scans of one contrast, by the scans' stems.

    A sidecar counts without its image, since the group level needs no images.

    Parameters
    ----------
    root : Path
        The dataset's root.
    visit : Visit
        Whose sidecars to read.
    contrast : {'T1w', 'T2w'}
        The scans' suffix.

    Returns
    -------
    dict of str to dict
        Each scan's fields, in the units of BIDS.
    """
    folder = visit.folder / "anat"
    stems = {path.name.partition(".")[0] for path in (root / folder).glob(f"sub-*_{contrast}.*")}
    sidecars = _sidecars_down_to(root, folder) if stems else []
    return {stem: _inherit(Path(stem), sidecars) for stem in sorted(stems)}


def checksums(scans: Iterable[Scan]) -> dict[str, str]:
    """Identify images by name and content, which unlike their dates survive copying."""
    sums = {}
    for scan in scans:
        if scan.path.is_file():  # a dry run may lack some
            with scan.path.open("rb") as file:
                sums[scan.path.name] = file_digest(file, "sha256").hexdigest()
    return sums


def _parts(path: Path) -> list[str]:
    return path.name.partition(".")[0].split("_")


def _sidecars_down_to(root: Path, folder: Path) -> list[Path]:
    levels = [root / level for level in (*reversed(folder.parents), folder)]
    return [path for level in levels for path in _list_sidecars(level, level.stat().st_mtime_ns)]


# Every visit asks for the dataset's root, which may have thousands of entries.
@lru_cache(maxsize=8)
def _list_sidecars(folder: Path, modified: int) -> list[Path]:
    return sorted(folder.glob("*.json"), key=lambda path: len(_parts(path)))


def _inherit(image: Path, sidecars: list[Path]) -> dict[str, Any]:
    """Merge the sidecars that apply by the BIDS inheritance principle, the nearest last.

    pybids does this only for a whole layout, which one person's damaged or unfetched sidecar
    stops, and which gives nothing for a sidecar without its image.
    """
    metadata: dict[str, Any] = {}
    for sidecar in _applicable(image, sidecars):
        metadata |= read_json(sidecar)
    return metadata


def _applicable(image: Path, sidecars: list[Path]) -> list[Path]:
    parts = _parts(image)
    return [
        sidecar
        for sidecar in sidecars
        if set(_parts(sidecar)) <= set(parts) and _parts(sidecar)[-1] == parts[-1]
    ]
