"""Putting a visit's MRIQC results where the group level looks for them."""

import shutil
from pathlib import Path

from bids_myelin.atomic import atomic_file
from bids_myelin.dataset.names import anat_dir, mriqc_dir
from bids_myelin.dataset.scans import CONTRASTS
from bids_myelin.dataset.visit import Visit
from bids_myelin.surface.reading import require_content


def copy_mriqc_results(source: Path, output_dir: Path, visit: Visit) -> list[str]:
    """Copy a visit's anatomical metrics, reports and figures, and warn of any that lack."""
    warnings = []
    for contrast in CONTRASTS:
        images = f"{visit.name}_*{contrast}"
        metrics = [
            *anat_dir(source, visit).glob(f"{images}.json"),
            *(() if visit.session else source.glob(f"{visit.folder}/ses-*/anat/{images}.json")),
        ]
        if not metrics:
            warnings.append(f"{source} has no MRIQC metrics for its {contrast} image.")
        pages = [*source.glob(f"{images}.html")]
        figures = [*source.glob(f"{visit.participant_id}/figures/{images}.*")]
        for path in metrics:
            require_content(path)
        # The metrics come last, because they mark the visit as done.
        for path in filter(Path.is_file, (*figures, *pages, *metrics)):
            with atomic_file(mriqc_dir(output_dir) / path.relative_to(source)) as partial:
                shutil.copyfile(path, partial)
    return warnings
