"""The pages of single visits."""

import re
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest

from bids_myelin.demo.cortex import typical_map
from bids_myelin.demo.study import write_hcp_folder
from bids_myelin.participant.sources.hcp_outputs.files import SURFACE_FOLDER
from bids_myelin.report.pictures.slices import Anatomy, draw_slices, find_anatomy
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.gifti import write_surface
from bids_myelin.surface.template import template_surface
from bids_myelin.tsv import write_table
from tests.quality.simulated import record, write_scan
from tests.report.pages import blue_per_view, pictures_in, run, text_of


@pytest.fixture
def hcp(tmp_path, rng):
    """Write people's HCP folders, with the named parcels scaled."""

    def write(name, **factors):
        dense = typical_map() * rng.normal(1, 0.01, typical_map().shape)
        for parcel, factor in factors.items():
            dense[glasser().labels == glasser().names.index(parcel)] *= factor
        write_hcp_folder(tmp_path / "hcp" / name, {"smoothed": dense}, rng)
        return tmp_path / "hcp" / name

    (tmp_path / "bids").mkdir()
    return write


def command(root, *options):
    given = ("--derivatives", f"hcp={root / 'hcp'}")
    return (root / "bids", root / "out", "participant", *given, *options)


def add_anatomy(folder, axes=(1, 1, 1)):
    """Add surfaces, and volumes that are bright at the left, the front and the top."""
    for kind in ("white", "pial"):
        for side in "LR":
            path = folder / SURFACE_FOLDER / f"{folder.name}.{side}.{kind}.32k_fs_LR.surf.gii"
            write_surface(path, template_surface(kind, side), side)
    affine = np.diag([*(4.0 * np.array(axes)), 1])
    affine[:3, 3] = -120 * np.array(axes)
    x, y, z = nib.affines.apply_affine(affine, np.indices((61,) * 3).transpose(1, 2, 3, 0)).T
    volume = (400 - x + y + z).T.astype(np.float32)
    for contrast in ("T1w", "T2w"):
        nib.Nifti1Image(volume, affine).to_filename(
            folder / f"T1w/{contrast}_acpc_dc_restore.nii.gz"
        )


def test_a_fault_on_one_side_is_drawn_there_against_the_cohort(hcp, tmp_path):
    hcp("sub-1", L_PGi_ROI=0.7)
    assert run(*command(tmp_path)) == 0
    page = tmp_path / "out/sub-1.html"
    assert "There was no reference" in text_of(page, "difference")
    for number in range(2, 7):
        hcp(f"sub-{number}")
    assert run(*command(tmp_path, "--no-reports", "--participant-label", *"23456")) == 0
    assert [path.name for path in tmp_path.glob("out/*.html")] == ["sub-1.html"]
    assert run(*command(tmp_path, "--reports-only", "--participant-label", 1)) == 0
    assert re.search(r"median of 6 visits.*\(SD\) L_PGi_ROI", text_of(page, "difference"))
    left_lateral, *others = blue_per_view(pictures_in(page)[1], depth=125)
    assert left_lateral > 500
    assert sum(others) < 50


def test_warnings_coverage_metrics_and_a_given_reference(hcp, tmp_path, open_page):
    add_anatomy(hcp("sub-1", R_V1_ROI=0))
    write_scan(tmp_path / "mriqc", "sub-1_T1w", record(cjv=0.123, fber=-1))
    (tmp_path / "mriqc/sub-1_T1w.html").write_text("MRIQC")
    reference = tmp_path / "typical.tsv"
    means = [np.nanmean(typical_map()[glasser().labels == index]) for index in range(360)]
    write_table(reference, {"name": glasser().names, "mean": means})
    options = (f"mriqc={tmp_path / 'mriqc'}", "--reference-map", reference)
    assert run(*command(tmp_path, *options)) == 0
    page = open_page(tmp_path / "out/sub-1.html")
    assert "R_V1_ROI 0%" in page.inner_text("h1 + *")
    assert "R_V1_ROI\nright primary visual cortex\n\t0.0%" in page.inner_text("#coverage")
    assert "against typical.tsv" in page.inner_text("#difference")
    assert "0.123" in page.inner_text("#mriqc")
    assert "-1" not in page.inner_text("#mriqc table")
    assert (tmp_path / "out" / page.get_attribute("#mriqc a", "href")).read_text() == "MRIQC"
    assert page.locator("#surfaces image").count() == 6
    page.uncheck("#outlined")
    assert page.locator("#surfaces use").first.is_hidden()


@pytest.mark.parametrize("axes", [(1, 1, 1), (-1, -1, 1)])
def test_slices_keep_their_sides_however_the_volume_is_stored(hcp, tmp_path, axes):
    add_anatomy(folder := hcp("sub-1"), axes)
    anatomy = find_anatomy(tmp_path, {"HCPFolder": str(folder)})
    drawn = draw_slices(Anatomy(anatomy.volumes, {"pial": anatomy.surfaces["pial"][:1]}))
    for row in drawn["rows"]:
        (tmp_path / "row.txt").write_text(row.pictures["T1w"])
        tile = pictures_in(tmp_path / "row.txt")[0][:, : row.tiles[0].width, 0]
        assert tile[0].mean() > tile[-1].mean()
        assert (tile[:, 0].mean() > tile[:, -1].mean()) == (row.tiles[0].sides == "LR")


def test_the_t1w_is_read_without_its_skull_only_beside_a_whole_t2w(hcp, tmp_path):
    add_anatomy(folder := hcp("sub-1"))
    t1w, t2w = sorted(folder.glob("T1w/*.nii.gz"))
    brain = shutil.copy(t1w, t1w.with_name("T1w_acpc_dc_restore_brain.nii.gz"))
    assert find_anatomy(tmp_path, {"HCPFolder": str(folder)}).volumes == {"T1w": brain, "T2w": t2w}
    assert run(*command(tmp_path)) == 0
    assert "The T1w is cut off" in text_of(tmp_path / "out/sub-1.html", "surfaces")
    t2w.unlink()
    assert find_anatomy(tmp_path, {"HCPFolder": str(folder)}).volumes == {"T1w": t1w}


def test_outlines_lie_where_the_surface_cuts_the_volume(tmp_path):
    sphere = template_surface("sphere", "L")
    centre = np.array([-20.0, 10, 30])
    ball = sphere._replace(coordinates=sphere.coordinates * 0.2 + centre)
    write_surface(tmp_path / "ball.gii", ball, "L")
    write_surface(
        tmp_path / "frame.gii", sphere._replace(coordinates=sphere.coordinates * 0.6), "L"
    )
    affine = np.diag([1.0, 1, 1, 1])
    affine[:3, 3] = -70
    distance = np.linalg.norm(np.indices((141,) * 3).T - 70 - centre, axis=-1).T
    nib.Nifti1Image(np.float32(distance), affine).to_filename(tmp_path / "distance.nii")
    surfaces = {"white": [tmp_path / "ball.gii"], "pial": [tmp_path / "frame.gii"]}
    drawn = draw_slices(Anatomy({"T1w": tmp_path / "distance.nii"}, surfaces))
    for row in drawn["rows"]:
        (tmp_path / "row.txt").write_text(row.pictures["T1w"])
        picture = pictures_in(tmp_path / "row.txt")[0][..., 0]
        starts = np.array(re.findall(r"M(\d+) (\d+)", row.outlines["white"]), dtype=float)
        x, y = (starts * drawn["path_scale"]).astype(int).T
        # The ball's surface is one grey, and a millimetre off would be two greys more or less.
        assert len(x) > 100
        assert picture[y, x].std() < 1


def test_a_damaged_volume_or_visit_spares_the_rest(hcp, tmp_path):
    add_anatomy(folder := hcp("sub-1"))
    volume = folder / "T1w/T2w_acpc_dc_restore.nii.gz"
    volume.write_bytes(volume.read_bytes()[:2000])
    next(hcp("sub-2").rglob("*.dscalar.nii")).write_bytes(b"damaged")
    assert run(*command(tmp_path)) == 65
    (page,) = tmp_path.glob("out/*.html")
    assert "T2w_acpc_dc_restore.nii.gz is truncated" in page.read_text()
    assert len(pictures_in(page)) == 1


def test_new_maps_never_keep_an_old_page(hcp, tmp_path):
    hcp("sub-1")
    assert run(*command(tmp_path)) == 0
    shutil.rmtree(tmp_path / "hcp")
    hcp("sub-1", L_4_ROI=0)
    assert run(*command(tmp_path, "--no-reports")) == 0
    assert not (tmp_path / "out/sub-1.html").exists()


def test_visit_pages_import_no_slow_library():
    slow = "{'matplotlib', 'pandas', 'scipy.ndimage', 'numba'}"
    check = (
        f"import sys, bids_myelin.report.pages.participant; assert not {slow} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_sidecar_can_name_its_own_anatomy(hcp, tmp_path):
    add_anatomy(hcp("sub-1"))
    surfaces = [str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*.midthickness.*")]
    named = {"T1w": "hcp/sub-1/T1w/T1w_acpc_dc_restore.nii.gz", "T2w": "gone.nii.gz"}
    drawn = draw_slices(find_anatomy(tmp_path, {"Anatomy": named | {"midthickness": surfaces}}))
    assert (drawn["contrasts"], list(drawn["colours"])) == (["T1w"], ["midthickness"])
    assert find_anatomy(tmp_path, {"Anatomy": named}) is None
