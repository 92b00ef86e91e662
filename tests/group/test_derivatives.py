"""The group level on the participant level's own results."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_myelin.cli.main import main
from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.demo.study import simulate_study, write_hcp_folder
from bids_myelin.report.plots.quality import reference
from bids_myelin.report.results import Results
from bids_myelin.report.text.data_methods import describe_data
from bids_myelin.report.text.references import Citations
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import read_dense

QUICK = ("--permutations", 0, "--repeats", 1, "--folds", 3, "--no-learning-curve")


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    study = simulate_study(
        folder, n_per_group=9, side="left", effect_sd=5, maps=("raw", "smoothedbc")
    )
    words = [study.bids_dir, folder / "out", "participant", "--derivatives", f"hcp={study.hcp_dir}"]
    assert main([*map(str, words), "--nprocs", "1", "--no-reports"]) == 0
    return study, folder / "out"


@pytest.fixture
def study(simulated, tmp_path):
    shutil.copytree(simulated[1], tmp_path / "out")
    return simulated[0]


def refusal(study, tmp_path, capsys, *options):
    words = [study.bids_dir, tmp_path / "out", "group", "--name", "refused", *options]
    assert main([str(word) for word in words]) == 65
    return capsys.readouterr().err


def test_a_planted_effect_is_found_and_painted_on_its_own_side(study, run_group):
    results = run_group(study.bids_dir, *QUICK, "--parcel-qa", "none")
    assert results.summary["features"]["map_kind"]["map"] == "smoothedbc"
    assert results.summary["features"]["map_kind"]["registration"] == "MSMSulc"
    assert results.summary["scores"]["auc"] > 0.9
    table = results.table("features").set_index("name")
    assert set(table["pattern"].nsmallest(5).index) == set(study.planted)
    image = nib.load(results.folder / "features.dscalar.nii")
    names = list(image.header.get_axis(0).name)
    assert {"selection_frequency", "pattern"} <= set(names)
    assert (
        "LEFT" in image.header.get_axis(1).name[np.nanargmin(image.dataobj[names.index("pattern")])]
    )
    painted = glasser().paint(table.index, table[names[0]])
    np.testing.assert_allclose(read_dense(results.folder / "features.dscalar.nii"), painted, 1e-6)


def test_thickness_is_analysed_checked_and_reported_as_thickness(
    study, run_group, tmp_path, capsys
):
    def level(*words):
        return main([str(word) for word in (study.bids_dir, tmp_path / "out", *words)])

    assert level("group", "--measure", "thickness") == 66
    assert "has no tables of cortical thickness" in capsys.readouterr().err
    assert level("group", "--measure", "thickness", "--map", "raw") == 64
    hcp, rng, atlas = tmp_path / "hcp", np.random.default_rng(0), glasser()
    shutil.copytree(study.hcp_dir, hcp)
    for number, folder in enumerate(sorted(hcp.iterdir())):
        mm = rng.normal(2.6, 0.05, 360) - 0.5 * (number % 2) * (np.array(atlas.names) == "R_4_ROI")
        write_hcp_folder(folder, {"thickness": atlas.paint(atlas.names, mm)}, rng)
    assert level("participant", "--derivatives", f"hcp={hcp}", "--nprocs", 1, "--no-reports") == 0
    results = run_group(study.bids_dir, *QUICK, "--measure", "thickness", "--parcel-qa", "none")
    assert results.table("features").set_index("name")["t"].idxmin() == "R_4_ROI"
    assert results.summary["qa"]["map_qa"]["map"] == "thickness"
    assert results.table("qa/reference_map")["mean"].median() == pytest.approx(2.6, abs=0.01)
    stored = Results.read(results.folder)
    text = describe_data(stored, Citations()) + reference(stored).caption
    assert "Maps of cortical thickness were made with the HCP pipelines" in text
    assert "T1w/T2w" not in text
    model = results.folder / "model.json"
    applied = run_group(study.bids_dir, "--apply-model", model, name="applied")
    assert applied.summary["settings"]["measure"] == "thickness"
    message = refusal(study, tmp_path, capsys, "--apply-model", model, "--measure", "myelin")
    assert "Map is 'smoothedbc' against 'thickness'" in message

    both = run_group(study.bids_dir, *QUICK, "--measure", "myelin", "thickness", name="both")
    assert both.table("gains").beside.tolist() == ["thickness", "myelin"]
    assert both.table("group_thickness/values").equals(results.table("values"))
    model = both.folder / "group_myelin+thickness/model.json"
    applied = run_group(study.bids_dir, "--apply-model", model, name="both-applied")
    assert applied.summary["settings"]["map"] == "smoothedbc thickness"

    options = ("--no-prediction", "--beyond-thickness", "--permutations", 0)
    myelin = run_group(study.bids_dir, *options, name="beyond")
    is_patient, name = myelin.table("cohort").group == "patient", "R_4_ROI"
    columns = np.column_stack([is_patient, results.table("values")[name], np.ones(18)])
    expected = np.linalg.lstsq(columns, myelin.table("values")[name])[0][0]
    found = myelin.table("beyond_thickness").set_index("name").difference[name]
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_model_takes_its_own_map_and_refuses_another(study, run_group, tmp_path, capsys):
    model = run_group(study.bids_dir, *QUICK, "--map", "raw").folder / "model.json"
    applied = run_group(study.bids_dir, "--apply-model", model, name="applied")
    assert applied.summary["settings"]["map"] == "raw"
    message = refusal(study, tmp_path, capsys, "--apply-model", model, "--map", "smoothedbc")
    assert "Map is 'smoothedbc' against 'raw'" in message


def test_unlike_maps_are_refused_and_a_lacking_one_is_named(study, run_group, tmp_path, capsys):
    (sidecar,) = (tmp_path / "out").glob("sub-004/anat/*seg-Glasser_desc-smoothedbc_myelinw.json")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"Engine": "builtin"}))
    assert "Unlike maps cannot be pooled" in refusal(study, tmp_path, capsys)
    sidecar.with_suffix(".tsv").unlink()
    left_out = run_group(study.bids_dir, *QUICK).table("left_out")
    assert left_out[["participant_id", "reason", "class"]].to_numpy().tolist() == [
        ["sub-004", "no parcel values of this map", "patient"]
    ]


def test_a_default_map_that_many_lack_is_a_question(study, run_group, tmp_path, capsys):
    for path in sorted((tmp_path / "out").glob("sub-*/anat/*bc_myelinw.tsv")):
        if path.name > "sub-015":
            path.unlink()
    assert main([str(study.bids_dir), str(tmp_path / "out"), "group"]) == 64
    message = capsys.readouterr().err
    assert "Only 14 of 18 visits have the default map, smoothedbc, and 18 have raw" in message
    for name, n_kept in (("raw", 18), ("smoothedbc", 14)):
        assert len(collect_parcels(tmp_path / "out", map_name=name).visits) == n_kept


def test_another_atlas_needs_no_second_participant_run(study, run_group, tmp_path, atlas_packages):
    options = (*QUICK, "--atlas", "schaefer100")
    averaged = run_group(study.bids_dir, *options)
    assert averaged.summary["features"]["map_kind"]["atlas"] == "Schaefer100"
    assert averaged.summary["qa"]["map_qa"]["atlas"] == "Glasser"
    applied = run_group(study.bids_dir, "--apply-model", averaged.folder / "model.json", name="new")
    assert applied.summary["features"] == averaged.summary["features"]

    words = [study.bids_dir, tmp_path / "out", "participant", "--atlas", "Schaefer100"]
    words += ["--derivatives", f"hcp={study.hcp_dir}", "--nprocs", 1, "--no-reports"]
    assert main([str(word) for word in words]) == 0
    stored = run_group(study.bids_dir, *options, name="stored")
    assert stored.summary["qa"]["map_qa"]["atlas"] == "Schaefer100"
    assert stored.summary["features"] == averaged.summary["features"]
    ours, theirs = (each.table("parcel_qa")[["mean", "sd"]] for each in (averaged, stored))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_dense_maps_must_be_there_and_be_those_of_the_tables(
    study, tmp_path, capsys, atlas_packages
):
    own, other = (
        next(tmp_path.glob(f"out/sub-00{n}/anat/*32k_desc-smoothedbc_myelinw.json")) for n in "12"
    )
    shutil.copy(other, own)
    assert "is not the map that" in refusal(study, tmp_path, capsys, "--atlas", "Desikan")
    own.with_suffix(".dscalar.nii").unlink()
    words = [study.bids_dir, tmp_path / "out", "group", "--atlas", "Desikan"]
    assert main([str(word) for word in words]) == 66
    assert "has none for sub-001" in capsys.readouterr().err


def test_several_maps_are_compared_and_their_model_checks_each(study, run_group, tmp_path, capsys):
    results = run_group(study.bids_dir, *QUICK, "--map", "raw", "smoothedbc", "--bootstraps", 20)
    assert results.table("gains").measure.tolist() == ["raw", "smoothedbc"]
    for name in ("raw", "smoothedbc"):
        own = Results.read(results.folder / f"group_{name}", results.folder)
        assert own.run.features.map_kind.map == own.run.settings["map"] == name
        assert (own.folder / "group_differences.dscalar.nii").exists()
    both = Results.read(results.folder / "group_raw+smoothedbc", results.folder)
    text = describe_data(both, Citations())
    assert "The T1w/T2w map was" in text and "The smoothed, bias-corrected T1w/T2w map was" in text
    model = both.folder / "model.json"
    applied = run_group(study.bids_dir, "--apply-model", model, name="applied")
    assert applied.summary["settings"]["map"] == "raw smoothedbc"
    assert applied.summary["is_training_sample"]
    for sidecar in (tmp_path / "out").glob("sub-*/anat/*seg-Glasser_desc-smoothedbc_myelinw.json"):
        sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {"Weights": "other"}))
    assert "Weights is 'other' against" in refusal(study, tmp_path, capsys, "--apply-model", model)
