"""How the methods text describes each source of maps."""

from collections.abc import Callable, Sequence

from bids_myelin.dataset.measures import MSMALL, MSMSULC
from bids_myelin.messages import series
from bids_myelin.report.text.references import Citations
from bids_myelin.report.words import sentences
from bids_myelin.results.run import MapKind

_NAMES = {
    "builtin": "bids-myelin's built-in engine",
    "hcp": "the HCP pipelines",
    "freesurfer": "bids-myelin's fit to FreeSurfer's surfaces",
    "smriprep": "bids-myelin's fit to sMRIPrep's surfaces",
}
_PAPERS = {
    "FreeSurfer": "dale1999",
    "FastSurfer": "henschel2020",
    "fMRIPrep": "esteban2019",
    "sMRIPrep": "esteban2019",
}


def source_name(kind: MapKind) -> str:
    """Name a source in a few words."""
    return _NAMES.get(kind.engine, f"the source {kind.engine}")


def made_with(kind: MapKind, versions: Sequence[str], cite: Citations) -> str:
    """Finish the sentence "Maps were made with", and add what else sets the source apart.

    A source without a description here is called by its name.
    """
    known = [each for each in versions if each != "unknown"]
    if describe := _DESCRIPTIONS.get(kind.engine):
        return describe(kind, known, cite)
    return f"{source_name(kind)} {series(known)}".strip() + "."


def _builtin(kind: MapKind, versions: list[str], cite: Citations) -> str:
    return f"{source_name(kind)}."


def _hcp(kind: MapKind, versions: list[str], cite: Citations) -> str:
    return sentences(
        f"{source_name(kind)} {series(versions)}".strip() + f" {cite('glasser2013')}.",
        kind.longitudinal and "Their longitudinal processing was used.",
        kind.registration == MSMALL and "The surfaces were aligned with MSMAll.",
    )


def _existing_surfaces(kind: MapKind, programs: list[str], cite: Citations) -> str:
    papers = dict.fromkeys(key for name, key in _PAPERS.items() if name in " ".join(programs))
    made_by = " ".join([series(programs), *map(cite, papers)])
    method = MSMSULC if kind.registration == MSMSULC else "FreeSurfer's spherical registration"
    return sentences(
        f"bids-myelin's layer fit, which started from the white and pial surfaces of {made_by}.",
        kind.longitudinal and "These came from longitudinal processing.",
        "The raw T1w and T2w images were aligned with those surfaces, and both boundaries were",
        "fitted again to the two images.",
        f"Values were resampled by area to the fs_LR 32k mesh, using {method}.",
    )


_DESCRIPTIONS: dict[str, Callable[[MapKind, list[str], Citations], str]] = {
    "builtin": _builtin,
    "hcp": _hcp,
    "freesurfer": _existing_surfaces,
    "smriprep": _existing_surfaces,
}
