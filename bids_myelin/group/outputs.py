"""The files of one analysis, from which the report is drawn without refitting."""

import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from bids_myelin.atomic import write_json
from bids_myelin.dataset.json_files import read_json
from bids_myelin.group.execution.pieces import digest
from bids_myelin.group.features import loading
from bids_myelin.group.inputs import Inputs
from bids_myelin.group.model_file import model_document
from bids_myelin.predict.result import Result
from bids_myelin.predict.saving.document import checksum
from bids_myelin.privacy import setting_places
from bids_myelin.results import files
from bids_myelin.results.columns import Table
from bids_myelin.results.findings import Compared, Contrasted, Fitted, Part
from bids_myelin.results.run import FeatureSource, Run
from bids_myelin.results.tables import (
    Comparison,
    Extremes,
    Features,
    Gains,
    GroupDifferences,
    Networks,
    NormsFit,
    ParcelQa,
    QaParcels,
    QaReference,
    Tests,
    Values,
)
from bids_myelin.surface.anatomy import describe_parcels
from bids_myelin.surface.atlas import Atlas, glasser
from bids_myelin.surface.atlas_files import write_atlas
from bids_myelin.surface.cifti import write_dscalar

_OF_PARCELS = (Tests, ParcelQa, QaParcels, QaReference, Extremes, NormsFit)
_PACKAGES = ("bids-myelin", "numpy", "scipy", "numba", "scikit-learn", "nibabel")


def write_results(folder: Path, inputs: Inputs, results: Sequence[Result]) -> None:
    """Write one result into `folder`, or several into a folder each.

    Parameters
    ----------
    folder
        An empty folder, which will become ``OUT/group/<name>``.
    inputs
        What the run read and checked.
    results
        One for each target, compared model and combination of measures.
    """
    run, output_dir = _describe_run(inputs), inputs.run.output_dir
    places = setting_places(run.settings, output_dir)
    files.write_quality(folder, run.qa, inputs.qa.maps, places)
    judged = (_with_anatomy(table, inputs.features.stored.atlas) for table in inputs.qa.tables)
    files.write_tables(folder, [*judged, inputs.cohort.table(), inputs.roster.table()])
    _write_atlas(folder, inputs)
    if len(results) == 1:
        _write_result(folder, inputs, results[0], run)
        return
    names, parts = _folder_names([result.name for result in results]), []
    for name, result in zip(names, results, strict=True):
        analysed = inputs.only(result.measures)
        _write_result(folder / name, analysed, result, _narrowed(run, analysed))
        if result.measures:
            _write_atlas(folder / name, analysed)
        own = result.findings
        assert isinstance(own, Fitted | Contrasted)
        tested = (own.scores, own.p_value, own.p_corrected) if isinstance(own, Fitted) else ()
        parts.append(Part(result.name, name, result.target, own.n_people, *tested))
    files.write_summary(folder, Compared(parts), run, output_dir)
    if comparison := results[0].tables.get(Comparison.file):
        files.write_tables(folder, [Comparison(folder=names, **comparison)])
    if gains := results[0].tables.get(Gains.file):
        files.write_tables(folder, [gains])


def _write_atlas(folder: Path, inputs: Inputs) -> None:
    if (atlas := inputs.features.atlas) and atlas is not glasser():
        write_atlas(folder / files.ATLAS, atlas)


def _narrowed(run: Run, inputs: Inputs) -> Run:
    """Describe a run as far as one result's measures go."""
    return structs.replace(
        run, features=_describe_features(inputs.features), settings=inputs.resolved_settings()
    )


def _describe_features(features: loading.Features) -> FeatureSource:
    return FeatureSource(
        n=len(features.names),
        atlas=features.atlas.name if features.atlas else None,
        map_kind=features.kind,
        engine_versions=list(features.engine_versions),
        other_columns=list(features.other_columns),
        name=features.name,
        measures={name: _describe_features(part) for name, part in features.parts.items()},
    )


def _describe_run(inputs: Inputs) -> Run:
    return Run(
        name=inputs.settings.name,
        features=_describe_features(inputs.features),
        columns=inputs.cohort.describe(),
        structure=inputs.structure,
        flow=inputs.roster.flow(),
        qa=inputs.qa.summary,
        warnings=inputs.warnings,
        settings=inputs.resolved_settings(),
        data_checksum=data_checksum(inputs),
        versions={"python": platform.python_version()} | {n: version(n) for n in _PACKAGES},
    )


def data_checksum(inputs: Inputs) -> str:
    """Digest what is analysed, wherever it lies and however its tables were saved.

    Parameters
    ----------
    inputs
        What the run read.

    Returns
    -------
    str
        A digest of the people, their values and any applied model.
    """
    cohort = inputs.division.everyone if inputs.division else inputs.cohort
    order = np.argsort(cohort.names)
    columns = {name: _as_saved_anywhere(values) for name, values in cohort.table().items()}
    return digest(
        sorted(cohort.names),
        _as_saved_anywhere(cohort.values)[:, order],
        columns,
        checksum(read_json(stored.path)) if (stored := inputs.model or inputs.norms) else None,
        *([] if inputs.thickness is None else [_as_saved_anywhere(inputs.thickness)[:, order]]),
        *map(_as_saved_anywhere, inputs.compared.values()),
        *([inputs.division.groups.labels()] if inputs.division else []),
    )


def _as_saved_anywhere(values: Any) -> np.ndarray:
    """Drop the last digits, which spreadsheets round, and the signs of zero and of NaN."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return array
    return np.where(np.isnan(array), np.float32("nan"), array.astype(np.float32) + 0)


def _write_result(folder: Path, inputs: Inputs, result: Result, run: Run) -> None:
    files.write_summary(folder, result.findings, run, inputs.run.output_dir)
    atlas, cohort = inputs.features.atlas, inputs.cohort
    if inputs.settings.predict.protocol and result.target:  # otherwise the differences give these
        visits = Values.of(cohort.table().only("participant_id", "session_id"))
        files.write_tables(folder, [visits | dict(zip(cohort.names, cohort.values.T, strict=True))])
    files.write_tables(folder, (_with_anatomy(table, atlas) for table in result.tables.values()))
    maps = {
        table.file: _painted(table, atlas)
        for table in result.tables.values()
        if isinstance(table, Features | GroupDifferences) and atlas
    }
    for name, own in (maps | result.maps).items():
        if own:
            write_dscalar(folder / f"{name}.dscalar.nii", own)
    if result.norms:
        write_json(folder / "norms.json", result.norms)
    if result.model:
        document = model_document(result.model, inputs.features, inputs.cohort)
        write_json(folder / "model.json", document)


def _painted(table: Features | GroupDifferences, atlas: Atlas) -> dict[str, np.ndarray]:
    """Paint each column of numbers on the parcels, which leaves out any covariates' rows."""
    parcels = table.take(np.isin(table.name, atlas.names))
    return {name: atlas.paint(parcels.name, values) for name, values in parcels.measured().items()}


def _with_anatomy(table: Table, atlas: Atlas | None) -> Table:
    """Say where each row's parcel lies, if the table has any."""
    is_of_parcels = isinstance(table, _OF_PARCELS) and not isinstance(table, Networks)
    if not (atlas and is_of_parcels and "name" in table):
        return table
    found = describe_parcels(atlas, table["name"])
    return table | {name: words for name, words in found._asdict().items() if any(words)}


def _folder_names(names: Sequence[str]) -> list[str]:
    """Make users' column names safe as folders, and distinct even where case is ignored."""
    safe = [re.sub(r"[^\w+-]+", "_", name).strip("_-")[:80] or "target" for name in names]
    taken = [name.casefold() for name in (*safe, "qa", "figures")]
    return [
        name if taken.count(name.casefold()) == 1 else f"{name}.{number}"
        for number, name in enumerate(safe, start=1)
    ]
