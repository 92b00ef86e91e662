"""Vertices and spins, from the command line."""

import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_myelin.cli.main import main
from bids_myelin.demo.study import simulate_study
from bids_myelin.group.analyses import effect_maps
from bids_myelin.report.regions import regions_of
from bids_myelin.stats.maps import analysis
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import read_dense, read_named_maps, write_dscalar
from bids_myelin.surface.mesh import N_DENSE, N_VERTICES, cortex_mask
from bids_myelin.surface.template import cortex_rings, sulcal_depth
from tests.report.pages import text_of

VERTICES = ("--atlas", "vertices", "--no-prediction", "--permutations", 39)
HOLE = glasser().paint(["R_V1_ROI"], [1]) == 1


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vertices")
    study = simulate_study(folder, n_per_group=8, side="left", effect_sd=6, maps=["smoothedbc"])
    path = next(study.hcp_dir.glob("sub-003/**/*.dscalar.nii"))
    write_dscalar(path, {"lesion": np.where(HOLE, 0, read_dense(path))})
    words = [study.bids_dir, folder / "out", "participant", "--derivatives", f"hcp={study.hcp_dir}"]
    assert main([*map(str, words), "--nprocs", "1", "--no-reports"]) == 0
    return study, folder


@pytest.fixture
def study(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(effect_maps, "N_SPINS", 39)
    shutil.copytree(simulated[1] / "out", tmp_path / "out")
    planted = np.nan_to_num(glasser().paint(simulated[0].planted, [1] * 5))
    write_dscalar(tmp_path / "known.dscalar.nii", {"loss": planted, "depth": sulcal_depth()})
    return simulated[0]


def command(study, tmp_path, *options):
    return main([str(word) for word in (study.bids_dir, tmp_path / "out", "group", *options)])


def test_planted_patches_are_found_mapped_and_reported(
    study, run_group, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(analysis, "_PIECE_SIZE", 0)
    options = (*VERTICES, "--compare-maps", tmp_path / "known.dscalar.nii", "--nprocs", 1)
    assert command(study, tmp_path, *options, "--shard", "1/2") == 0
    assert command(study, tmp_path, *options) == 0
    assert "Resuming" in capsys.readouterr().err
    folder = tmp_path / "out/group/main"
    maps = dict(read_named_maps(folder / "group_differences.dscalar.nii"))
    planted, passed = np.isfinite(glasser().paint(study.planted, [1] * 5)), maps["cluster"] > 0
    assert passed[planted].mean() > 0.8
    # The simulated maps are smoothed, which spreads the loss over the parcels' borders. Bias
    # correction then raises their surroundings.
    near = planted[cortex_mask()]
    for _ in range(5):
        near = np.append(near, False)[cortex_rings()].any(axis=1)
    assert near[(passed & (maps["t"] < 0))[cortex_mask()]].mean() > 0.9
    assert (passed == (maps["p_fwer"] < 0.0501)).all()
    assert set(maps["n"][HOLE]) == {15}

    whole = run_group(study.bids_dir, *options, name="whole")
    for name in ("clusters.tsv", "group_differences.dscalar.nii", "map_correlations.tsv"):
        assert (whole.folder / name).read_bytes() == (folder / name).read_bytes()
    clusters, tests = whole.table("clusters"), whole.summary["differences"]["vertices"]
    assert (tests["n_tested"], tests["n_incomplete"]) == (59412, HOLE.sum())
    assert set(clusters.hemisphere) == {"L"}
    assert set(clusters.name[clusters.t < 0]) <= set(study.planted)
    assert all(name in " ".join(clusters.parcels) for name in study.planted)
    assert clusters.n_vertices.tolist() == [(maps["cluster"] == n).sum() for n in clusters.cluster]
    assert clusters.t.to_numpy() == pytest.approx(maps["t"][clusters.peak_vertex])
    areas = [read_dense(path) for path in tmp_path.glob("out/sub-*/anat/*_area.dscalar.nii")]
    assert clusters.area_mm2.sum() == pytest.approx(np.mean(areas, axis=0)[passed].sum(), rel=1e-5)

    alike, known = whole.table("map_correlations"), np.isfinite(maps["d"])
    assert alike["map"].tolist() == ["known, map 1 loss", "known, map 2 depth"]
    assert alike.r[0] == pytest.approx(
        np.corrcoef(maps["d"][known], planted[known])[0, 1], abs=1e-5
    )
    assert alike.p_fwer[0] == 1 / 40 < alike.p[1]
    page = (folder / "report.html").read_text()
    assert f"{len(clusters)} clusters of vertices differ" in page
    largest = clusters.parcels[0].split()[0]
    assert f"{regions_of(glasser())[largest].words} ({largest}) " in page
    assert "could not be drawn" not in page
    assert str(tmp_path) not in page + (folder / "summary.json").read_text()
    for words in ("(Smith and Nichols 2009)", "39 rotations", "The effect at each vertex"):
        assert words in page


def test_smoothing_without_stored_areas_or_shuffles(study, run_group, tmp_path):
    next(tmp_path.glob("out/sub-002/anat/*_area.dscalar.nii")).unlink()
    results = run_group(study.bids_dir, *VERTICES, "--permutations", 0, "--smooth-fwhm", 8)
    tests = results.summary["differences"]["vertices"]
    assert (tests["weights"], tests["smooth_fwhm_mm"]) == ("template midthickness", 8)
    assert results.table("clusters").empty
    maps = dict(read_named_maps(results.folder / "group_differences.dscalar.nii"))
    assert "p_fwer" not in maps
    controls = sorted(tmp_path.glob("out/sub-*/anat/*smoothedbc_myelinw.dscalar.nii"))[::2]
    unsmoothed = np.std([read_dense(path) for path in controls], axis=0, ddof=1)
    assert np.nanmedian(maps["sd_control"] / unsmoothed) < 0.8


def test_parcels_are_compared_with_a_pair_of_gifti_files(study, run_group, tmp_path):
    dense = read_dense(tmp_path / "known.dscalar.nii")
    for side, values in zip("LR", dense.reshape(2, N_VERTICES), strict=True):
        image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(values)])
        image.to_filename(tmp_path / f"hemi-{side}_loss.func.gii")
    options = ("--no-prediction", "--permutations", 0, "--compare-maps")
    results = run_group(study.bids_dir, *options, *tmp_path.glob("*.func.gii"))
    parcels, [row] = (
        results.table("group_differences"),
        results.table("map_correlations").itertuples(),
    )
    assert row.r == pytest.approx(np.corrcoef(parcels.d, parcels.name.isin(study.planted))[0, 1])
    assert (row.scale, row.n, row.p) == ("parcel", len(parcels), 1 / 40)
    first = parcels.set_index("name").loc["R_V1_ROI", ["long_name", "side", "lobe", "network"]]
    assert first.tolist() == ["Primary visual cortex", "right", "Occipital", "Visual"]


def test_what_cannot_be_done_is_refused(study, make_study, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bids_myelin.group.analyses.prediction.MAX_SCANS_AT_VERTICES", 15)
    known = tmp_path / "known.dscalar.nii"
    write_dscalar(flat := tmp_path / "flat.dscalar.nii", {"flat": np.ones(N_DENSE)})
    faults = {
        ("--smooth-fwhm", 4): (64, "Add --atlas vertices"),
        (*VERTICES, "--smooth-fwhm", "nan"): (64, "Give 0 to 30 mm"),
        (*VERTICES, "--protocol", "baranger2021"): (
            64,
            "Give --atlas vertices in a run of its own",
        ),
        ("--compare-maps", tmp_path / "map.nii.gz"): (64, "--compare-maps got"),
        ("--compare-maps", tmp_path / "a.L.func.gii"): (66, "a.L.func.gii does not exist"),
        ("--atlas", "vertices"): (64, "at most 15 scans, and these are 16"),
        ("--compare-maps", flat): (65, "flat does not vary"),
    }
    for options, (code, message) in faults.items():
        assert command(study, tmp_path, *options) == code
        assert message in capsys.readouterr().err
    assert "must know where the features lie" in make_study().refusal(
        "--compare-maps", known, code=64
    )


def test_vertices_predict_and_their_model_applies(study, run_group, tmp_path):
    options = ("--atlas", "vertices", "--smooth-fwhm", 3, "--confounds", "age", "--folds", 3)
    options += ("--repeats", 1, "--permutations", 19, "--bootstraps", 20, "--nprocs", 1)
    people = [f"{number:03}" for number in range(1, 15)]
    assert command(study, tmp_path, *options, "--participant-label", *people) == 0
    folder = tmp_path / "out/group/main"
    maps = dict(read_named_maps(folder / "features.dscalar.nii"))
    planted = np.isfinite(glasser().paint(study.planted, [1] * 5))
    assert (np.isfinite(maps["pattern"]) == cortex_mask()).all()
    assert maps["pattern"][planted].mean() < -0.6 < -0.2 < np.nanmedian(maps["pattern"])
    assert "cluster" in dict(read_named_maps(folder / "group_differences.dscalar.nii"))
    page = text_of(folder / "report.html")
    assert "vertices predict group better than chance, beyond age (AUC 1.00" in page
    assert "adding the vertices" in page
    assert "unstratified 3-fold" in page
    assert "Pattern at each vertex" in page
    assert "could not be drawn" not in page

    options = ("--apply-model", folder / "model.json", "--permutations", 0)
    applied = run_group(study.bids_dir, *options, name="applied").table("predictions")
    assert applied.in_training.tolist() == [True] * 14 + [False] * 2
    assert (applied.predicted == applied.observed).all()
