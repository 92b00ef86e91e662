"""Which raw scans make a visit's pair."""

import numpy as np
import pytest

from tests.participant.raw_dataset import write_pair, write_scan
from tests.participant.sources.test_hcp_planning import rows, with_filter


def chosen(app, contrast):
    return [path.rpartition("/")[2].partition(".")[0] for path in rows(app, contrast)]


def test_a_combined_image_beats_its_echoes(app):
    for name in ("echo-1_T1w", "echo-2_T1w", "T2w"):
        write_scan(app.bids, f"sub-01_{name}")
    assert app("--dry-run") == 0
    assert chosen(app, "T1w") == ["sub-01_echo-1_T1w"]
    write_scan(app.bids, "sub-01_rec-RMS_T1w")
    assert app("--dry-run") == 0
    assert chosen(app, "T1w") == ["sub-01_rec-RMS_T1w"]


def test_gradient_correction_is_read_from_its_bids_field(app):
    write_scan(app.bids, "sub-01_T1w", NonlinearGradientCorrection=True, ImageType=["ND"])
    write_scan(app.bids, "sub-01_run-2_T2w", NonlinearGradientCorrection=False)
    assert app("--dry-run") == 0
    assert "was corrected for gradient distortion" in rows(app, "warning")[0]
    write_scan(app.bids, "sub-01_run-1_T2w", NonlinearGradientCorrection=True)
    assert app("--dry-run") == 0
    assert (chosen(app, "T2w"), rows(app, "warning")) == (["sub-01_run-1_T2w"], [])


def test_a_slab_is_refused_and_never_beats_a_whole_brain(app):
    write_scan(app.bids, "sub-01_T1w")
    write_scan(app.bids, "sub-01_acq-hippo_T2w", np.ones((90, 90, 30)), 1.2, SliceThickness=0.5)
    assert app("--dry-run") == 65
    assert "acq-hippo_T2w.nii.gz is a slab that covers 36 mm" in app.log
    write_scan(app.bids, "sub-01_T2w", np.ones((90, 90, 90)), 1.2, SliceThickness=1.2)
    assert app("--dry-run") == 0
    assert chosen(app, "T2w") == ["sub-01_T2w"]


@pytest.mark.parametrize(("voxel_mm", "n_warnings"), [(1.250001, 0), (1.3, 1)])
def test_coarse_voxels_get_a_warning_but_rounding_does_not(app, voxel_mm, n_warnings):
    write_scan(app.bids, "sub-01_T1w", voxel_mm=voxel_mm)
    write_scan(app.bids, "sub-01_T2w", voxel_mm=1.2)
    assert app("--dry-run") == 0
    assert len(rows(app, "warning")) == n_warnings


def test_an_image_that_is_small_every_way_holds_no_brain_either(app):
    write_scan(app.bids, "sub-01_T1w", np.ones((40, 40, 40)))
    write_scan(app.bids, "sub-01_T2w", voxel_mm=(1, 1, 4))
    assert app("--dry-run") == 65
    assert "covers 32 mm, and cannot hold a brain" in app.log
    assert "1 mm or less. sub-01_T2w.nii.gz has thick slices of 4 mm" in app.log


def test_a_slab_does_not_keep_sessions_from_being_paired(app):
    for name in ("1_T1w", "3_T2w"):
        write_scan(app.bids, f"sub-01_ses-{name}")
    for session in "12":
        write_scan(app.bids, f"sub-01_ses-{session}_acq-hippo_T2w", np.ones((90, 90, 30)), 1.2)
    assert app("--dry-run", "--pair-across-sessions") == 0
    assert chosen(app, "T2w") == ["sub-01_ses-3_T2w"]


def test_a_processed_copy_never_beats_the_scan(app):
    write_pair(app.bids, SliceThickness=1.2)
    write_scan(app.bids, "sub-01_space-MNI_desc-brain_T1w")
    assert app("--dry-run") == 0
    assert chosen(app, "T1w") == ["sub-01_T1w"]


@pytest.mark.parametrize(
    ("scans", "pairs"),
    [
        ("1_T1w 2_T2w", [("1", "2")]),
        ("1_T2w 2_T1w", [("2", "1")]),
        ("1_T1w 2_T2w 3_T1w", [("1", "2")]),
        ("1_T1w 2_T2w 10_T1w 11_T2w", [("1", "2"), ("10", "11")]),
        ("1_T1w 2_T1w 2_T2w 3_T2w", [("1", "3"), ("2", "2")]),
    ],
)
def test_sessions_are_paired_only_when_asked_and_no_scan_twice(app, scans, pairs):
    for name in scans.split():
        write_scan(app.bids, f"sub-01_ses-{name}")
    app("--dry-run")
    assert len(rows(app, "T1w")) == sum(first == second for first, second in pairs)
    assert "see --pair-across-sessions" in app.log
    assert app("--dry-run", "--pair-across-sessions") == 0
    assert list(zip(chosen(app, "T1w"), chosen(app, "T2w"), strict=True)) == [
        (f"sub-01_ses-{first}_T1w", f"sub-01_ses-{second}_T2w") for first, second in pairs
    ]
    assert app("--dry-run", "--pair-across-sessions", "--session-label", pairs[0][0]) == 0
    assert chosen(app, "T2w") == [f"sub-01_ses-{pairs[0][1]}_T2w"]


def test_a_filter_alone_never_pairs_sessions(app):
    write_pair(app.bids, "sub-01_ses-a")
    write_pair(app.bids, "sub-01_ses-b")
    assert with_filter(app, {"t1w": {"session": "a"}, "t2w": {"session": "b"}}) == 18
    assert "see --pair-across-sessions" in app.log


def test_a_dry_run_validates_the_sidecars_of_images_that_are_not_fetched(app):
    write_pair(app.bids, "sub-01")
    write_pair(app.bids, "sub-02", FlipAngle="8 degrees")
    for image in app.bids.glob("sub-*/anat/*.nii.gz"):
        image.write_bytes(b"")
    (app.bids / "dataset_description.json").write_text('{"GeneratedBy": [{"Name": "dcm2niix"}]}')
    app.validates_dry_runs = True
    assert app("--dry-run") == 16
    assert "cannot be processed, for the reasons above: sub-02." in app.log


def test_registration_is_not_silently_ignored(app):
    write_pair(app.bids)
    assert app("--dry-run", "--registration", "MSMAll") == 64
    assert app("--dry-run", "--hcp-stream", "longitudinal") == 64
