"""The sections of a report on vertices, and on the effect's likeness to other maps."""

from functools import partial

from bids_myelin.report import words
from bids_myelin.report.page_parts.listing import Column, Listing, tabulate
from bids_myelin.report.plots.effect_maps import map_correlations, vertex_effects
from bids_myelin.report.results import Results
from bids_myelin.report.sections.analysis_listings import cut
from bids_myelin.report.sections.filling import Sections
from bids_myelin.report.words import number, signed
from bids_myelin.results import tables

_MOST_CLUSTERS, _MOST_PARCELS = 50, 3
_QUESTIONS = {tables.Bends.file: "Bend", tables.Interactions.file: "Interaction"}
_SIDES = {"L": "left", "R": "right"}


def map_sections(results: Results) -> Sections:
    """List the figures and tables, of which a run may have none."""
    kinds = (tables.GroupDifferences, tables.Bends, tables.Interactions)
    return {
        "Vertices": ([partial(vertex_effects, kind=kind) for kind in kinds], [_clusters(results)]),
        "Likeness to other maps": ([map_correlations], [_correlations(results)]),
    }


def _clusters(results: Results) -> Listing | None:
    if not (whole := results.table(tables.Clusters)):
        return None
    table = whole.largest(whole.area_mm2, _MOST_CLUSTERS)
    peaks = zip(table.peak_x_mm, table.peak_y_mm, table.peak_z_mm, strict=True)
    questions = [_QUESTIONS.get(file, "Effect") for file in table.table]
    is_main = (table.table == tables.GroupDifferences.file).all()
    return tabulate(
        "Clusters",
        words.sentences(
            "The peak is the vertex with the largest z, and its place is in MNI mm on the group's "
            "surface. Percentages are of the cluster's area.",
            is_main and table.contrast[0] and words.signs(table.contrast[0]),
            cut(table, whole),
        ),
        Column("Cluster", table.cluster, number),
        Column("Question", () if is_main else questions),
        Column("Direction", () if is_main else table.contrast),
        Column("Side", map(_SIDES.get, table.hemisphere)),
        Column("Peak in", table.name, names_regions=True),
        Column("Family-wise p", table.p_fwer, number),
        Column("Area (mm²)", table.area_mm2, number),
        Column("Vertices", table.n_vertices, number),
        Column("Peak t", table.t, signed),
        Column("Peak z", table.z, signed),
        Column("Peak at", [", ".join(f"{mm:z.0f}" for mm in peak) for peak in peaks]),
        Column("Parcels", [_covered(results, each) for each in table.parcels]),
        file=table.file,
    )


def _covered(results: Results, parcels: str) -> str:
    """Put the first of a cluster's parcels, each stored as ``name (share)``, in words."""
    shares = [each.rpartition(" (") for each in parcels.split("; ") if each]
    said = [f"{results.named(name)} {share[:-1]}" for name, _, share in shares[:_MOST_PARCELS]]
    return "; ".join(said) + ("; …" if shares[_MOST_PARCELS:] else "")


def _correlations(results: Results) -> Listing | None:
    if not (table := results.table(tables.MapCorrelations)):
        return None
    return tabulate(
        "Each compared map",
        f"Pearson's correlations with {words.EFFECT_NAMES[table.effect[0]]}. A likeness must "
        "pass both tests.",
        Column("Map", table.map),
        Column("Parcels" if table.scale[0] == "parcel" else "Vertices", table.n, number),
        Column("r", table.r, signed),
        Column("p by spins", table.p_spin, number),
        Column("p by shuffles", table.p_shuffle, number),
        Column("Family-wise p", table.p_fwer, number),
        file=table.file,
    )
