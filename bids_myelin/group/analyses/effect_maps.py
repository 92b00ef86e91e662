"""What the analysis of differences says about whole maps: vertices, their clusters, and spins."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from bids_myelin.errors import UsageError
from bids_myelin.group.analyses.target_study import cohort_vertices
from bids_myelin.group.features.dense import on_cortex
from bids_myelin.group.inputs import Inputs
from bids_myelin.predict.result import Result
from bids_myelin.results import tables
from bids_myelin.results.columns import by_file
from bids_myelin.results.findings import Contrasted, VertexTests
from bids_myelin.stats.effects.analysis import TargetEffects
from bids_myelin.stats.effects.sizes import LEVEL
from bids_myelin.stats.maps.analysis import VertexEffects
from bids_myelin.stats.maps.clusters import find_clusters
from bids_myelin.stats.maps.likeness import parcel_z_maps, shuffle_test
from bids_myelin.stats.maps.spins import random_rotation, spin, spin_test
from bids_myelin.study.arrays import Arrays
from bids_myelin.surface.anatomy import describe_parcels
from bids_myelin.surface.atlas import Atlas
from bids_myelin.surface.mesh import HEMISPHERES, N_DENSE, N_VERTICES, cortex_mask, neighbour_rings
from bids_myelin.surface.parcellation import parcel_means
from bids_myelin.surface.template import both_hemispheres, template_areas, template_surface

log = logging.getLogger(__name__)

N_SPINS = 1000  # and as many shuffles
_SPINS = 5  # tells their chance from the other uses of one seed


class EffectMaps:
    """Adds to each target's result the vertices and the comparisons that the run asks for.

    Attributes
    ----------
    vertices, work
        The cohort's maps, and their shuffles in pieces. Both are None unless they are tested.
    """

    def __init__(self, inputs: Inputs, targets: Sequence[TargetEffects]):
        self._inputs, self._targets = inputs, targets
        self.vertices = self.work = None
        if inputs.compared and not inputs.features.atlas:
            raise UsageError(
                "`compare_maps` must know where the features lie, and their names are not those "
                "of an atlas that is installed. Leave it out, or use the participant level's maps."
            )
        if (settings := inputs.settings.cohort).at_vertices:
            self._stored, self.vertices = cohort_vertices(inputs, settings.smooth_fwhm)
            self.work = VertexEffects(targets, self.vertices)

    def added_to(self, result: Result, target: int, done: Mapping[str, Arrays]) -> Result:
        """Complete the result of the target with this number, given the arrays of all pieces."""
        if self.work:
            result = self._with_vertices(result, target, done)
        if self._inputs.compared:
            result = replace(
                result, tables=result.tables | by_file(self._correlations(result, target))
            )
        return result

    def _with_vertices(self, result: Result, target: int, done: Mapping[str, Arrays]) -> Result:
        vertices, atlas, findings = self.vertices, self._inputs.features.atlas, result.findings
        assert self.work and vertices and atlas and isinstance(findings, Contrasted)
        found, maps, rows = list(self.work.tables(target, done)), dict[str, Arrays](), list[Any]()
        for table, _ in found:
            own = {name: _dense(table, values) for name, values in table.measured().items()}
            signs = np.sign(np.nan_to_num(own["z"])) * (_dense(table, table.p_fwer) <= LEVEL)
            numbers = find_clusters(signs[cortex_mask()], vertices.rings, vertices.areas)
            own["cluster"] = _dense(
                table, np.where(numbers < 0, 0, numbers + len(rows) + 1)[table.name]
            )
            rows += _clusters(table, own, on_cortex(vertices.areas), atlas)
            prefix = f"{table.contrast[0]}: " if isinstance(table, tables.Pairs) else ""
            maps.setdefault(table.file, {}).update({prefix + name: own[name] for name in own})
        main, n_unequal_spread = found[0]
        tests = VertexTests(
            n_tested=main.n_rows,
            n_incomplete=int((main.n < findings.n_scans).sum()),
            n_unequal_spread=n_unequal_spread,
            area_mm2=float(vertices.areas[main.name].sum()),
            weights=self._stored.weights,
            smooth_fwhm_mm=self._inputs.settings.cohort.smooth_fwhm or 0,
        )
        if findings.differences.n_permutations:
            counts = (main.p_fwer <= LEVEL).sum(), main.n_rows
            log.info(
                "%s: %d of %d vertices pass by TFCE, at a family-wise p <= %g.",
                result.name,
                *counts,
                LEVEL,
            )
        differences = structs.replace(findings.differences, vertices=tests)
        clusters = tables.Clusters.stack(rows) if rows else tables.Clusters.empty()
        return replace(
            result,
            findings=structs.replace(findings, differences=differences),
            tables=result.tables | by_file(clusters),
            maps=maps,
        )

    def _correlations(self, result: Result, target: int) -> tables.MapCorrelations:
        inputs, atlas = self._inputs, self._inputs.features.atlas
        parcels = result.tables[tables.GroupDifferences.file]
        assert atlas and isinstance(parcels, tables.GroupDifferences)
        size, n_corrected = parcels.size_name, self._targets[target].main.study.n_corrected
        if result.maps:
            effects, labels = result.maps[parcels.file][size], np.arange(N_DENSE)
        else:
            size_of = dict(zip(parcels.name, parcels[size], strict=True))
            effects, labels = np.array([size_of.get(n, np.nan) for n in atlas.names]), atlas.labels
        (points, triangles), seed = template_surface("sphere", "L"), inputs.settings.predict.seed
        rings, rng = neighbour_rings(triangles), np.random.default_rng([seed, _SPINS])
        spins = (spin(points, rings, random_rotation(rng)) for _ in range(N_SPINS))
        maps = np.array(list(inputs.compared.values()))
        test = spin_test(effects, labels, template_areas(), maps, spins)
        p, p_fwer = self._against_shuffles(target, effects, maps)
        low, high = np.quantile(test.null, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
        columns = {
            "map": list(inputs.compared),
            "effect": size,
            "scale": "vertex" if result.maps else "parcel",
            "n": test.n.astype(int),
            "r": test.r,
            "null_low": low,
            "null_high": high,
            "n_spins": N_SPINS,
            "p_spin": test.p,
            "p_shuffle": p,
            "p": np.maximum(test.p, p),
            "p_fwer": np.minimum(np.maximum(test.p_fwer, p_fwer) * n_corrected, 1),
        }
        return tables.MapCorrelations.stack([columns])

    def _against_shuffles(
        self, target: int, effects: np.ndarray, maps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Test the dense maps at those vertices, or parcels of the atlas, that have `effects`."""
        main, seed = self._targets[target].main, self._targets[target].method.seed
        sources = main.shuffler.numbered(seed, range(N_SPINS))
        if self.work:
            own = (maps + 0 * effects)[:, cortex_mask()]
            return shuffle_test(self.work.model(target, 0).z_maps, sources, own)
        atlas = self._inputs.features.atlas
        assert atlas
        means = np.array([parcel_means(each, atlas, template_areas())[0] for each in maps])
        own = (means + 0 * effects)[:, [atlas.names.index(name) for name in main.names]]
        return shuffle_test(parcel_z_maps(main), sources, own)


def _dense(table: tables.Effects, values: np.ndarray) -> np.ndarray:
    """Spread a column of a table of vertices over a dense map."""
    return on_cortex(values, table.name)


def _clusters(
    table: tables.Effects, maps: Arrays, areas: np.ndarray, atlas: Atlas
) -> Iterator[dict[str, Any]]:
    """Give a row for each cluster in one question's dense maps."""
    numbers, points = maps["cluster"], both_hemispheres("midthickness").coordinates
    names = np.array([*atlas.names, ""])
    anatomy = describe_parcels(atlas, names)._asdict()
    for number in np.unique(numbers[numbers > 0]):
        inside = np.flatnonzero(numbers == number)
        peak = inside[np.abs(maps["z"][inside]).argmax()]
        area, parcel = areas[inside].sum(), atlas.labels[peak]
        shares = np.bincount(atlas.labels[inside] + 1, areas[inside])[1:] / area
        covered = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        yield {
            "cluster": int(number),
            "table": table.file,
            "contrast": table.contrast[0],
            "hemisphere": HEMISPHERES[peak // N_VERTICES],
            "n_vertices": len(inside),
            "area_mm2": area,
            "p_fwer": maps["p_fwer"][inside].min(),
            "peak_vertex": peak % N_VERTICES,
            **dict(
                zip(
                    ("peak_x_mm", "peak_y_mm", "peak_z_mm"),
                    points[peak].astype(float).round(1),
                    strict=True,
                )
            ),
            **{name: maps[name][peak] if name in maps else np.nan for name in ("t", "f", "z")},
            "name": names[parcel],
            **{field: words[parcel] for field, words in anatomy.items() if field != "side"},
            "parcels": "; ".join(f"{names[each]} ({shares[each]:.1%})" for each in covered),
        }
