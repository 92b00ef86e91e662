"""The settings that quality assurance reads."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class QualitySettings:
    """What scans and maps are compared with, and what the user has decided.

    The network is used only when `webapi_url` is set.
    """

    exclude: Path | None = None
    mriqc_references: tuple[Path, ...] = ()
    webapi_url: str | None = None
    reference_map: Path | None = None
    scan_exclusion: bool = True
