"""The built-in engine's keeping and guarding of its work, with a stand-in for its process."""

import json
import shutil

import numpy as np
import pytest

from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.dataset.measures import MEASURE_OF
from bids_myelin.demo.cortex import typical_map
from bids_myelin.lock import locked
from bids_myelin.participant import level
from bids_myelin.participant.sources.builtin import files, source
from bids_myelin.participant.sources.builtin.source import BuiltinJob
from bids_myelin.surface.template import template_areas
from tests.participant.raw_dataset import write_pair, write_scan

OPTIONS = ("--engine", "builtin", "--skip-mriqc", "--skip-bids-validation")


@pytest.fixture
def made(app, tmp_path, monkeypatch):
    """What the stand-in leaves; without this folder it fails."""
    pytest.importorskip("picsl_greedy")
    folder = tmp_path / "made"
    folder.mkdir()
    for ending in files.DERIVATIVES:
        (folder / ending).write_text(ending)
    np.savez(
        folder / files.MAPS, areas=template_areas(), **dict.fromkeys(MEASURE_OF, typical_map())
    )
    (folder / files.RECORD).write_text(json.dumps({"Checks": {"Handles": 3}, "Warnings": []}))
    monkeypatch.setattr(BuiltinJob, "command", lambda job: ["cp", "-R", f"{folder}/.", "."])
    write_pair(app.bids)
    return folder


def test_work_is_published_reused_guarded_and_withdrawn(app, made):
    assert app(*OPTIONS) == 0
    assert collect_parcels(app.out).sidecars[0]["Checks"] == {"Handles": 3}
    assert (app.out / "sub-01/anat/sub-01_space-fsLR_den-32k_thickness.dscalar.nii").exists()
    shutil.rmtree(made)
    assert app(*OPTIONS) == 0
    write_scan(app.bids, "sub-01_T2w", voxel_mm=(0.9, 0.9, 0.9))
    assert app(*OPTIONS) == 73
    assert "made with other images" in app.log
    assert len(app.tables()) == len(MEASURE_OF)
    assert app(*OPTIONS, "--overwrite") == 1
    assert not app.tables()


def test_another_releases_work_is_reused_unless_its_method_differs(app, made, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(source, "__version__", "0.4.0")
        assert app(*OPTIONS) == 0
    shutil.rmtree(made)
    assert app(*OPTIONS) == 0
    assert collect_parcels(app.out).sidecars[0]["EngineVersion"] == "0.4.0"
    monkeypatch.setattr(source, "_METHOD", 99)
    assert app(*OPTIONS) == 73
    assert "made with other method." in app.log


def test_larger_scans_are_given_more_memory(app, made, monkeypatch):
    steps = {}
    monkeypatch.setattr(level, "run_in_nipype", lambda given, *_: steps.update(given) or [])
    write_scan(app.bids, "sub-02_T1w", np.zeros((400, 400, 400), np.uint8), voxel_mm=0.5)
    write_scan(app.bids, "sub-02_T2w")
    assert app(*OPTIONS) == 0
    small, large = (own[0].memory_gb for own in steps.values())
    assert (small, large) == pytest.approx((1.2, 1.7), abs=0.05)


@pytest.mark.parametrize(
    "refused",
    [
        {"voxel_mm": 1.8},  # by the engine, in place of a job
        {"voxel_mm": 3},  # by its header
        {"ContrastBolusIngredient": "GADOLINIUM", "voxel_mm": 1},  # which leaves no pair
    ],
)
@pytest.mark.parametrize("name", ["sub-01_T1w", "sub-01_run-2_T1w"])
def test_a_refused_scan_takes_the_tables_of_the_one_it_replaced(app, made, refused, name):
    assert app(*OPTIONS) == 0
    (app.bids / "sub-01/anat/sub-01_T1w.nii.gz").unlink()
    assert app(*OPTIONS, "--overwrite") != 0
    write_scan(app.bids, name, **refused)
    assert app(*OPTIONS) != 0
    with locked(app.out / "logs/sub-01/.builtin.lock"):
        assert app(*OPTIONS, "--overwrite") != 0
    assert len(app.tables()) == len(MEASURE_OF)
    assert app(*OPTIONS, "--overwrite") != 0
    assert "earlier tables were removed" in app.log
    assert not app.tables()


def test_a_filter_that_leaves_no_pair_takes_no_tables(app, made, tmp_path):
    assert app(*OPTIONS) == 0
    assert "sub-01: builtin starts" in app.log
    assert "(step 2 of 2)" in app.log
    (tmp_path / "filter.json").write_text('{"t1w": {"run": 7}}')
    assert app(*OPTIONS, "--overwrite", "--bids-filter-file", tmp_path / "filter.json") != 0
    assert len(app.tables()) == len(MEASURE_OF)


@pytest.mark.parametrize(
    ("series", "is_named"),
    [("T1 post gad", True), ("Ax T1+C", True), ("T1 pre gad", False), ("MPRAGE+cor", False)],
)
def test_a_refusal_names_what_the_sidecars_show(app, made, series, is_named):
    (made / files.RECORD).write_text(json.dumps({"Refusal": "It is too blurred."}))
    write_scan(app.bids, "sub-01_T1w", SeriesDescription=series, SliceThickness=0.8)
    write_scan(app.bids, "sub-01_T2w", SliceThickness=3)
    assert app(*OPTIONS) == 65
    refusal = next(line for line in app.log.splitlines() if "too blurred" in line)
    assert "sub-01_T2w.nii.gz was interpolated from thick slices of 3 mm" in refusal
    assert ("sub-01_T1w.nii.gz seems to follow a contrast agent" in refusal) == is_named
