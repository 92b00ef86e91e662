"""A visit's page. Importing a large study draws thousands, so this path avoids matplotlib."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.derivatives.map_kind import read_sidecar
from bids_myelin.dataset.derivatives.parcel_table import read_parcel_table
from bids_myelin.dataset.derivatives.store import LOW_COVERAGE
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.measures import (
    ARBITRARY,
    MEASURE_OF,
    MEASURES,
    MYELIN,
    TRANSMIT_CORRECTED,
    UNCORRECTED,
)
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import AppError
from bids_myelin.privacy import publishable
from bids_myelin.quality.metrics import JUDGED, NEED_BACKGROUND
from bids_myelin.report import words
from bids_myelin.report.drawing.colours import DEVIATION, VIRIDIS, Scale
from bids_myelin.report.drawing.embedding import jpeg_uri
from bids_myelin.report.page_parts.explorer import explorer
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.page_parts.page import link, write_page
from bids_myelin.report.pictures import cortex, slices
from bids_myelin.report.regions import Readings, readings
from bids_myelin.report.sections.visit_reference import Difference
from bids_myelin.report.text.maps import caveat
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.cifti import read_dense

VIEW_PIXELS = 300
_N_PARCELS_LISTED = 8
_COVERAGE = Scale(0, 100, VIRIDIS)
_PROVENANCE = (
    *("Engine", "EngineVersion", "Registration", "Longitudinal", "Atlas", "Weights"),
    *("DistortionCorrection", "TemplateResolution", "HCPFolder", "SurfaceFiles"),
)


class Picture(NamedTuple):
    """The cortex in its views, and its colour bar."""

    title: str
    uri: str
    scale: Scale
    unit: str
    readings: Readings
    note: str = ""


def shown_maps(present: set[str]) -> list[str]:
    """Choose an uncorrected map, which shows faults, then a corrected one and other measures."""
    others = (reversed(measure.maps) for measure in MEASURES if measure is not MYELIN)
    kinds = (
        reversed(UNCORRECTED.values()),
        [*reversed(UNCORRECTED), *reversed(TRANSMIT_CORRECTED)],
        *others,
    )
    return [found[0] for kind in kinds if (found := [name for name in kind if name in present])]


def write_visit_report(
    output_dir: Path, visit: Visit, atlas: Atlas, maps: list[str], difference: Difference | None
) -> None:
    """Write ``OUT/<visit>.html``, showing these maps; `difference` is that of the first."""
    table = names.parcel_table_path(output_dir, visit, atlas.name, maps[0])
    sidecar = read_sidecar(names.sidecar_path(table))
    parcels, _, coverage = read_parcel_table(table)
    warnings = list(sidecar.get("Warnings", ()))
    source = _hcp_folder(output_dir, visit, sidecar)
    means = {name: _parcel_means(output_dir, visit, atlas, name) for name in maps}
    pictures = [_map_picture(output_dir, visit, atlas, name, means[name]) for name in maps]
    sections, scans = None, None
    try:
        scans = _mriqc(output_dir, visit)
        if anatomy := slices.find_anatomy(output_dir, sidecar | {"HCPFolder": source}):
            sections = slices.draw_slices(anatomy)
    except AppError as error:
        warnings.append(f"Part of this page could not be drawn: {error}")
    # Earlier releases wrote full paths and serial numbers into sidecars.
    places: dict[str | Path, str] = {output_dir: "OUTPUT_DIR"}
    if source and not (output_dir / source).resolve().is_relative_to(output_dir.resolve()):
        places[output_dir / source] = f"HCP_DIR/{Path(source).name}"
    shown = publishable(sidecar | {"Warnings": warnings}, places)
    write_page(
        names.visit_report_path(output_dir, visit),
        "visit.html",
        title=visit.name,
        warnings=shown["Warnings"],
        pictures=pictures,
        is_corrected=maps[0] in UNCORRECTED,
        difference=difference and _difference(atlas, difference),
        coverage=_coverage(atlas, parcels, coverage),
        slices=sections,
        mriqc=scans,
        each_parcel=_each_parcel(atlas, means, difference),
        explorer=explorer(atlas, view_pixels=VIEW_PIXELS),
        details=_details(shown),
    )


def _hcp_folder(output_dir: Path, visit: Visit, sidecar: dict[str, Any]) -> str | None:
    """Find the folder behind HCP maps, which a sidecar names without saying where it lies."""
    named, route = sidecar.get("HCPFolder"), names.hcp_route_path(output_dir, visit)
    is_imported = named and named.startswith("HCP_DIR")
    return route.read_text(encoding="utf-8") if is_imported and route.exists() else named


def _parcel_means(output_dir: Path, visit: Visit, atlas: Atlas, name: str) -> np.ndarray:
    """Read a map's parcel table, in the atlas's order."""
    table = names.parcel_table_path(output_dir, visit, atlas.name, name)
    parcels, means, _ = read_parcel_table(table)
    mean_of = dict(zip(parcels, means, strict=True))
    return np.array([mean_of.get(parcel, np.nan) for parcel in atlas.names])


def _each_parcel(atlas: Atlas, means: dict[str, np.ndarray], found: Difference | None) -> Listing:
    return tabulate(
        "Each parcel",
        "The mean of each map.",
        Column("Parcel", atlas.names, names_regions=True),
        *(Column(_capital(words.MAPS[name]), own, words.number) for name, own in means.items()),
        Column("Difference (SD)", found.z if found else (), words.signed),
    )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _map_picture(
    output_dir: Path, visit: Visit, atlas: Atlas, name: str, means: np.ndarray
) -> Picture:
    measure, dense = MEASURE_OF[name], read_dense(names.dense_map_path(output_dir, visit, name))
    table = names.parcel_table_path(output_dir, visit, atlas.name, name)
    note = caveat(name, read_sidecar(names.sidecar_path(table))["BiasCorrection"])
    unit = measure.label if measure.units == ARBITRARY else measure.units
    said = readings(atlas, atlas.names, {f"Parcel mean ({unit})": means})
    picture = _picture(f"The {words.MAPS[name]}", dense, Scale.covering(dense), unit, said)
    return picture._replace(note=words.sentences(measure is not MYELIN and measure.looks, note))


def _picture(title: str, dense: np.ndarray, scale: Scale, unit: str, said: Readings) -> Picture:
    return Picture(title, jpeg_uri(cortex.paint(dense, scale, VIEW_PIXELS)), scale, unit, said)


def _difference(atlas: Atlas, found: Difference) -> dict[str, Any]:
    worst = np.argsort(-np.abs(found.z))[:_N_PARCELS_LISTED]
    listing = tabulate(
        "The most deviant parcels",
        "",
        Column("Parcel", [atlas.names[index] for index in worst], names_regions=True),
        Column("Value", found.values[worst], words.number),
        Column("Expected", found.expected[worst], words.number),
        Column("Difference (SD)", found.z[worst], words.signed),
    )
    dense = atlas.paint(atlas.names, found.z)
    columns = {"Value": found.values, "Expected": found.expected, "Difference (SD)": found.z}
    said = readings(atlas, atlas.names, columns)
    picture = _picture(f"Parcel means against {found.source}", dense, DEVIATION, "SD", said)
    return {"found": found, "picture": picture, "listing": listing}


def _coverage(atlas: Atlas, parcels: tuple[str, ...], shares: np.ndarray) -> dict[str, Any]:
    n_low = int((shares < LOW_COVERAGE).sum())
    order = np.argsort(shares, kind="stable")[: max(n_low, _N_PARCELS_LISTED)]
    order = order[shares[order] < 0.9995]
    if not order.size:
        text = f"All {len(parcels)} parcels have values over their whole area."
        return {"text": text, "picture": None, "listing": None}
    dense = atlas.paint(parcels, 100 * shares)
    said = readings(atlas, parcels, {"Coverage (%)": 100 * shares})
    return {
        "text": f"Under {LOW_COVERAGE:.0%} of the area has values in {n_low} of {len(parcels)} "
        "parcels.",
        "picture": _picture("Share of each parcel's area with values", dense, _COVERAGE, "%", said),
        "listing": tabulate(
            "The least covered parcels",
            "",
            Column("Parcel", [parcels[index] for index in order], names_regions=True),
            Column("Coverage", shares[order], words.percent),
        ),
    }


def _mriqc(output_dir: Path, visit: Visit) -> dict[str, Any] | None:
    folder = names.mriqc_dir(output_dir)
    places = ("anat",) if visit.session else ("anat", "ses-*/anat")
    found = (folder.glob(f"{visit.folder}/{place}/sub-*_T[12]w.json") for place in places)
    if not (paths := sorted(path for each in found for path in each)):
        return None

    def metrics(path: Path) -> list[float]:
        record = read_json(path)
        values = {name: record.get(name) for name in JUDGED}
        return [
            value
            if isinstance(value, int | float) and (value >= 0 or name not in NEED_BACKGROUND)
            else np.nan
            for name, value in values.items()
        ]

    listing = tabulate(
        "Image quality metrics",
        "The group level's qa.html compares these with a reference.",
        Column("Metric", JUDGED),
        Column("Shows", [each.shows for each in JUDGED.values()]),
        Column("Worse when", ["high" if each.worse > 0 else "low" for each in JUDGED.values()]),
        *(Column(p.stem.removeprefix(f"{visit.name}_"), metrics(p), words.number) for p in paths),
    )
    links = {path.stem: link(folder / f"{path.stem}.html", output_dir) for path in paths}
    return {"listing": listing, "links": {name: to for name, to in links.items() if to}}


def _details(sidecar: dict[str, Any]) -> list[Listing]:
    made = {key: sidecar[key] for key in _PROVENANCE if sidecar.get(key)}
    listings = [
        tabulate(title, "", Column("Field", fields), Column("Value", map(_shown, fields.values())))
        for title, fields in (("The engine's checks", sidecar.get("Checks")), ("Processing", made))
        if fields
    ]
    if scans := sidecar.get("Scans"):
        fields = dict.fromkeys(field for scan in scans.values() for field in scan)
        columns = (
            Column(name, [_shown(scan.get(field, "")) for field in fields])
            for name, scan in scans.items()
        )
        listings.append(tabulate("Scans", "", Column("Field", fields), *columns))
    return listings


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)
