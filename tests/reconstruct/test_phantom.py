"""The whole engine on the head phantom. One file, so that one worker makes the phantom once."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from bids_myelin.cli.main import main
from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.dataset.measures import THICKNESS
from bids_myelin.demo.cortex import typical_map
from bids_myelin.demo.raw_study import describe, relative_parcels, write_scans
from bids_myelin.demo.surface_layouts import Hemisphere, write_freesurfer
from bids_myelin.errors import DataError
from bids_myelin.participant.sources.builtin import files
from bids_myelin.participant.sources.builtin.source import BuiltinJob
from bids_myelin.reconstruct.checks import Checks
from bids_myelin.reconstruct.given import Given, GivenSide, adopt, place
from bids_myelin.reconstruct.hemisphere import measure, reconstruct
from bids_myelin.reconstruct.layers.calibration import calibrate
from bids_myelin.reconstruct.pipeline import map_myelin
from bids_myelin.reconstruct.volume.head import crop_to_brain, prepare_head
from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.volume.linear import motion
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import read_dense
from bids_myelin.surface.gifti import read_surface
from bids_myelin.surface.mesh import N_VERTICES, cortex_mask
from bids_myelin.surface.parcellation import parcel_means
from bids_myelin.surface.template import template_areas, template_surface

pytest.importorskip("picsl_greedy")


def participant(root, *options):
    words = [root / "bids", root / "out", "participant", "--engine", "builtin", "--skip-mriqc"]
    return main([*map(str, words), "--nprocs", "1", "--skip-bids-validation", *options])


@pytest.fixture(scope="module")
def done(phantom, tmp_path_factory):
    root = tmp_path_factory.mktemp("a study")
    describe(root / "bids")
    write_scans(root / "bids", "01", phantom.scans)
    assert participant(root) == 0
    return root


def derivative(root, ending):
    return root / "out/sub-01/anat" / f"sub-01_{ending}"


def smoothed(root):
    return read_dense(derivative(root, "space-fsLR_den-32k_desc-smoothed_myelinw.dscalar.nii"))


def test_planted_departures_come_back(done, phantom):
    cohort = collect_parcels(done / "out")
    true, group = relative_parcels(phantom.myelin), relative_parcels(typical_map())
    assert (cohort.kind.engine, cohort.kind.map, cohort.kind.relative) == (
        "builtin",
        "smoothedbc",
        True,
    )
    assert np.corrcoef(cohort.means[0], true)[0, 1] > 0.95
    assert np.corrcoef(cohort.means[0] / group, true / group)[0, 1] > 0.8
    assert np.median(cohort.means[0] / true) == pytest.approx(1, abs=0.01)


def test_the_ratio_keeps_the_scans_own_scale(done, phantom):
    true = phantom.myelin / 1.3 * 0.72 / 1.4
    assert np.nanmedian(smoothed(done) / true) == pytest.approx(1, abs=0.015)
    ratio, ribbon = (nib.load(derivative(done, end)) for end in (files.RATIO, files.RIBBON))
    assert np.array_equal(ratio.affine, nib.load(next(done.glob("bids/*/*/*T1w.nii.gz"))).affine)
    in_ribbon = ratio.get_fdata()[ribbon.get_fdata() > 0]
    assert np.median(in_ribbon) == pytest.approx(np.nanmedian(true), rel=0.06)


def test_surfaces_and_thickness_are_the_phantoms(done, phantom):
    paths = (derivative(done, ending) for ending in files.SURFACES["white"])
    white = np.vstack(
        [read_surface(p, side).coordinates for p, side in zip(paths, "LR", strict=True)]
    )
    white, true = white[cortex_mask()], phantom.anatomy.surface[cortex_mask()]
    assert np.median(np.abs(phantom.anatomy.height.at(white))) < 0.2
    assert np.median(np.linalg.norm(white - true, axis=1)) < 2.5
    thickness = read_dense(derivative(done, "space-fsLR_den-32k_thickness.dscalar.nii"))
    assert np.nanmedian(np.abs(thickness - phantom.thickness)) < 0.25
    table = collect_parcels(done / "out", measure=THICKNESS).means
    true = parcel_means(phantom.thickness, glasser(), template_areas())[0]
    assert np.median(np.abs(table - true)) < 0.25


def test_a_thinner_cortex_tilted_reordered_and_rescaled_gives_the_same(done, phantom):
    tilt = motion(np.array([20, -30, 50, 16, 0, 8]), np.zeros(3))
    scans = []
    for scan, gain in zip(phantom.scan(0.9 * phantom.thickness), (0.01, 30), strict=True):
        image = nib.Nifti1Image(*scan).as_reoriented([[2, -1], [0, 1], [1, 1]])
        scans.append(Volume(np.ascontiguousarray(image.dataobj) * gain, tilt @ image.affine))
    checks = Checks()
    head = prepare_head(crop_to_brain(*scans, checks), checks)
    cortex = reconstruct(head, "L", checks)
    priors = calibrate(head, [(cortex.layers, cortex.is_cortex)])
    left = measure(head, cortex, priors, checks).smoothed * 3000
    dense = np.concatenate([left, np.full(N_VERTICES, np.nan)])
    now, before = (parcel_means(d, glasser(), template_areas())[0] for d in (dense, smoothed(done)))
    change = (now / before - 1)[np.isfinite(now)]
    assert len(change) == 180
    assert abs(change.mean()) < 0.01
    assert np.percentile(np.abs(change), 97) < 0.02


def test_the_report_and_sidecar_show_the_checks(done):
    sidecar = json.loads(derivative(done, "seg-Glasser_desc-smoothed_myelinw.json").read_text())
    assert sidecar["Checks"]["LeftEulerNumber"] == sidecar["Checks"]["RightEulerNumber"] == 2
    assert sidecar["CorticalMedian"] == pytest.approx(np.nanmedian(smoothed(done)))
    page = (done / "out/sub-01.html").read_text()
    assert "LeftFoldAgreement" in page
    assert "pial" in page
    assert "keeps the scanner" in page
    assert "a broad change that cortex and white matter share" in page


def test_the_output_is_valid_bids_and_has_no_scalp(done, phantom):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    assert subprocess.run([validator, done / "out"], capture_output=True).returncode == 0
    t1w = nib.load(derivative(done, files.SCANS["T1w"])).get_fdata()
    assert np.mean(t1w[phantom.anatomy.from_brain > 9] > 0) < 0.001


def test_a_second_run_reuses_the_work_and_guards_it(done, phantom, tmp_path, monkeypatch, capsys):
    root = Path(shutil.copytree(done, tmp_path / "copy"))
    monkeypatch.setattr(BuiltinJob, "command", lambda self: ["false"])
    assert participant(root, "--no-reports") == 0
    write_scans(root / "bids", "01", phantom.scans[::-1])
    assert participant(root, "--no-reports") == 73
    assert "made with other images" in capsys.readouterr().err
    assert np.array_equal(smoothed(root), smoothed(done), equal_nan=True)


def test_replaced_scans_that_are_refused_leave_no_old_values(done, phantom, tmp_path, monkeypatch):
    root = Path(shutil.copytree(done, tmp_path / "copy"))
    write_scans(root / "bids", "01", (phantom.scans[0], phantom.scans[1].like(np.zeros((99,) * 3))))
    assert participant(root, "--no-reports", "--overwrite") == 65
    assert not list(root.glob("out/sub-01/anat/*.tsv"))
    write_scans(root / "bids", "01", phantom.scans)
    monkeypatch.setattr(BuiltinJob, "command", lambda self: ["false"])
    assert participant(root, "--no-reports") == 0
    assert np.array_equal(smoothed(root), smoothed(done), equal_nan=True)


def test_an_sform_that_stretches_the_head_is_refused(phantom, tmp_path, capsys):
    describe(tmp_path / "bids")
    write_scans(tmp_path / "bids", "01", phantom.scans)
    image = nib.Nifti1Image(*phantom.scans[0])
    image.set_sform(np.diag([1.1, 1.1, 1.1, 1]) @ image.affine, "mni")
    image.header.set_zooms((1, 1, 1))
    image.to_filename(tmp_path / "bids/sub-01/anat/sub-01_T1w.nii.gz")
    assert participant(tmp_path, "--dry-run") == 65
    assert "stretches its voxels" in capsys.readouterr().err


def test_maps_of_the_first_method_open_but_are_not_pooled_with_these(done, tmp_path):
    out = Path(shutil.copytree(done / "out", tmp_path / "out"))
    (out / "sub-00/anat").mkdir(parents=True)
    for path in (out / "sub-01/anat").glob("*seg-Glasser*"):
        lines = [line for line in path.read_text().splitlines(True) if "EngineMethod" not in line]
        text = "".join(lines).replace("sub-01", "sub-00")
        (out / "sub-00/anat" / path.name.replace("01", "00")).write_text(text)
    assert collect_parcels(out, participant_labels=["00"]).kind.method == 1
    with pytest.raises(DataError, match="EngineMethod is 4 against 1"):
        collect_parcels(out)


def test_a_crash_spares_the_other_visits(done, phantom, tmp_path, monkeypatch, capsys):
    root = Path(shutil.copytree(done, tmp_path / "copy"))
    for path in (root / "bids/sub-01/anat").iterdir():
        (root / "bids/sub-00/anat").mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / "bids/sub-00/anat" / path.name.replace("01", "00"))
    table = derivative(root, "seg-Glasser_desc-raw_myelinw.tsv")
    table.unlink()
    monkeypatch.setattr(BuiltinJob, "command", lambda self: ["sh", "-c", "kill -SEGV $$"])
    assert participant(root, "--no-reports") == 1
    assert "sub-00: The built-in engine was ended by signal 11" in capsys.readouterr().err
    assert table.exists()
    assert not (root / "out/sub-00").exists()


def test_swapped_scans_are_refused_and_nothing_is_written(phantom, tmp_path, capsys):
    describe(tmp_path / "bids")
    write_scans(tmp_path / "bids", "01", phantom.scans[::-1])
    assert participant(tmp_path, "--no-reports") == 65
    log = capsys.readouterr().err
    assert "sub-01_T1w.nii.gz" in log
    assert "swapped" in log
    assert not (tmp_path / "out/sub-01").exists()


@pytest.fixture(scope="module")
def own_surfaces(done):
    """The surfaces that the engine published, whose vertices are fs_LR's."""
    sides = {}
    for index, side in enumerate("LR"):
        paths = (derivative(done, files.SURFACES[kind][index]) for kind in ("white", "pial"))
        sphere, triangles = template_surface("sphere", side)
        sides[side] = Hemisphere(triangles, *(read_surface(p, side)[0] for p in paths), sphere)
    return sides


@pytest.mark.skipif(not find_spec("smriprep"), reason="needs the freesurfer extra")
def test_the_engines_surfaces_as_freesurfers_give_its_maps_again(
    done, phantom, own_surfaces, tmp_path
):
    write_freesurfer(tmp_path / "given/sub-01", phantom.scans[0], own_surfaces)
    words = [done / "bids", tmp_path / "out", "participant", "--derivatives"]
    options = "--skip-mriqc --skip-bids-validation --nprocs 1"
    assert main([*map(str, words), f"freesurfer={tmp_path / 'given'}", *options.split()]) == 0
    ours, engines = (collect_parcels(root / "out") for root in (tmp_path, done))
    assert (ours.kind.engine, ours.kind.map) == ("freesurfer", engines.kind.map)
    assert np.corrcoef(ours.means[0], engines.means[0])[0, 1] > 0.98
    assert np.nanmedian(smoothed(tmp_path) / smoothed(done)) == pytest.approx(1, abs=0.015)
    names = [{path.name for path in root.glob("out/sub-01/anat/*")} for root in (tmp_path, done)]
    assert names[0] == names[1]
    page = (tmp_path / "out/sub-01.html").read_text()
    assert "LeftOnBoundary" in page
    assert "Surfaces on T2w slices" in page


def given_in(frame, scan, sides):
    """Put a scan and surfaces into another frame, as a template of several sessions has."""
    moved = {
        side: GivenSide(t, *(nib.affines.apply_affine(frame, a) for a in (w, p)), sphere, sphere)
        for side, (t, w, p, sphere) in sides.items()
    }
    return Given(scan.moved(frame), moved)


def rough_head(scan):
    """All that is needed to place and to check surfaces."""
    grid = scan.coarse(4)
    mm = grid.positions(np.ones(grid.data.shape)).T.reshape(3, *grid.data.shape)
    return SimpleNamespace(t1w=scan, brain=grid.like(grid.data > 200), in_template=grid.like(mm))


def test_surfaces_in_a_distant_frame_are_brought_to_the_scan(phantom, own_surfaces):
    frame, scan = motion(np.array([40, -60, 30, 25, -10, 15]), np.zeros(3)), phantom.scans[0]
    found = place(given_in(frame, scan, own_surfaces), rough_head(scan), Checks())
    white = own_surfaces["L"].white
    assert np.abs(nib.affines.apply_affine(found @ frame, white) - white).max() < 0.05


def off_centre(side, own):
    return own._replace(white=own.white + np.array([0, 3, 0]))


def someone_elses(side, own):
    return own._replace(white=0.9 * template_surface("white", side).coordinates)


@pytest.mark.parametrize("spoil", [off_centre, someone_elses])
def test_surfaces_that_miss_the_boundary_are_refused(phantom, own_surfaces, spoil):
    head = rough_head(phantom.scans[0])
    given = given_in(np.eye(4), head.t1w, {h: spoil(h, own) for h, own in own_surfaces.items()})
    with pytest.raises(DataError, match="misses the scan's boundary"):
        adopt(given, place(given, head, Checks()), head, "L", Checks("L"))


def test_a_sphere_in_the_wrong_frame_is_refused(phantom, own_surfaces):
    head = rough_head(phantom.scans[0])
    given = given_in(np.eye(4), head.t1w, own_surfaces)
    turn = motion(np.array([0, 0, 0, 35, 0, 0]), np.zeros(3))[:3, :3]
    given.sides["L"] = given.sides["L"]._replace(sphere=given.sides["L"].sphere @ turn)
    with pytest.raises(DataError, match="sphere does not match the folds"):
        adopt(given, np.eye(4), head, "L", Checks("L"))


def unnormalised(scan):
    """Put back the field of a many-channel coil, which is weakest in the head's centre."""
    x, y, z = np.ix_(*(np.arange(n, dtype=np.float32) - n / 2 for n in scan.data.shape))
    return scan.like(scan.data * (1 + (x * x + y * y + z * z) / 50**2))


def thick_slices(scan):
    return scan.like(ndimage.gaussian_filter1d(scan.data, 1.7, axis=2))


SPOILED = {
    "the same twice": (lambda a, b: (a, a), "lacks T2 contrast"),
    "one normalised": (lambda a, b: (unnormalised(a), b), "only one image was normalised"),
    "interpolated": (lambda a, b: (a, thick_slices(b)), "T2w image is too blurred"),
    "mirrored": (lambda a, b: (a, b.like(b.data[::-1])), "could not be aligned"),
    "slab": (lambda a, b: (a, b.like(b.data[..., :115])), "T2w image does not cover"),
    "blank": (lambda a, b: (a, b.like(0 * b.data)), "T2w image is blank"),
    "z scores": (lambda a, b: (a.like(a.data - a.data.mean()), b), "zero was moved"),
    "lowered": (lambda a, b: (a, b.like(b.data - 45)), "zero was moved"),
    "clipped": (lambda a, b: (a, b.like(np.minimum(b.data, 800))), "brightest values cut off"),
    "metres": (lambda a, b: (a.moved(np.diag([1e-3] * 3 + [1])), b), "no whole head"),
    "upside down": (lambda a, b: (a.like(a.data[..., ::-1]), b), "orientation"),
}


@pytest.mark.parametrize("fault", SPOILED)
def test_spoiled_scans_are_refused_with_the_cause(phantom, fault):
    spoil, cause = SPOILED[fault]
    with pytest.raises(DataError, match=cause):
        map_myelin(*spoil(*phantom.scans))
