"""Input past a limit is refused by a process that has little memory and little time."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from bids_myelin.demo.raw_study import describe
from bids_myelin.demo.study import simulate_study
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import write_dscalar
from bids_myelin.surface.mesh import N_DENSE
from tests.report.pages import TableStudy
from tests.tables.test_formats import with_far_cell

pytestmark = pytest.mark.release

RUN_PY = Path(__file__).parents[2] / "run.py"
# The address space counts the libraries too, which take about half of it.
CAPS = ("prlimit", f"--as={1500 * 10**6}", "--cpu=20")


def refusal(*words, code=65):
    command = [*CAPS, sys.executable, RUN_PY, *words, "--nprocs", 1]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # each reserves address space
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=one_thread)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def huge(path):
    """Make a file of 5 GB that takes no room on the disk."""
    with path.open("ab") as file:
        file.truncate(5 * 10**9)
    return path


@pytest.fixture
def study(tmp_path):
    return TableStudy.simulate(tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--permutations 100001", "limit of 100,000"),
        ("--bootstraps 100001", "limit of 100,000"),
        ("--repeats 1001", "limit of 1,000"),
        ("--permutations 100000 --repeats 1000", "the limit is 20,000,000"),
    ],
)
def test_options(study, options, cause):
    assert cause in refusal(*study.command("--target", "age", *options.split()), code=64)


def test_many_pairs_or_classes(tmp_path):
    study = TableStudy.simulate(tmp_path, n=1002)
    study.people["kind"] = [f"kind {row % 21}" for row in range(1002)]
    pairs = study.command("--target", "diagnosis", "--positive", "unwell", "--cv", "pairs")
    assert "the limit of 250,000" in refusal(*pairs, code=64)
    assert "21 classes, and the limit is 20" in refusal(*study.command("--target", "kind"))


def test_many_maps_to_compare_with(tmp_path, rng):
    study = TableStudy.simulate(tmp_path, names=glasser().names)
    maps = tmp_path / "many.dscalar.nii"
    write_dscalar(maps, {str(n): rng.random(N_DENSE, np.float32) for n in range(101)})
    words = study.command("--target", "age", "--compare-maps", maps)
    assert "up to 100 maps" in refusal(*words, code=64)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "cause"),
    [
        (50_001, 360, "50,000 rows"),
        (40, 20_001, "20,000 features"),
        (40, 100_001, "100,000 columns"),
        (5_000, 10_001, "50,000,000 cells"),
    ],
)
def test_a_table_of_many_cells(study, n_rows, n_columns, cause):
    words = study.command("--target", "age")
    with (study.root / "regions.tsv").open("w") as file:
        file.write("participant_id" + "".join(f"\troi_{n}" for n in range(n_columns)) + "\n")
        values = "\t1.5" * n_columns
        file.writelines(f"sub-{row + 1:02}{values}\n" for row in range(n_rows))
    assert cause in refusal(*words)


@pytest.mark.parametrize("option", ["--features", "--exclude", "--apply-model", "--config"])
def test_a_file_of_many_bytes(study, option):
    assert "the limit for" in refusal(*study.command(option, huge(study.root / "huge")))


def test_an_atlas_of_many_bytes(study):
    halves = (huge(study.root / f"{side}.label.gii") for side in "LR")
    assert "the limit for" in refusal(*study.command()[:2], "participant", "--atlas", *halves)


def test_json_that_is_nested_without_end(study):
    (model := study.root / "model.json").write_text("[" * 10**6)
    assert "not valid JSON" in refusal(*study.command("--apply-model", model))


def test_a_workbook_with_a_stray_cell_in_its_far_corner(study):
    book = with_far_cell(study.root, '<c r="XFD1048576"><v>1</v></c>')
    assert "the limit for a table" in refusal(*study.command("--features", book))


@pytest.mark.parametrize(
    ("edge", "cause"), [(600, "engine takes 200,000,000"), (30_000, "limit is 500,000,000")]
)
def test_a_small_zipped_scan_of_many_voxels(tmp_path, edge, cause):
    describe(tmp_path / "bids")
    header = nib.Nifti1Image(np.zeros((2, 2, 2), np.int16), np.eye(4)).header
    header.set_data_shape((edge,) * 3)
    header["vox_offset"] = 352
    (anat := tmp_path / "bids/sub-01/anat").mkdir(parents=True)
    for contrast in ("T1w", "T2w"):
        content = gzip.compress(header.binaryblock) + gzip.compress(bytes(10**7)) * 300
        (anat / f"sub-01_{contrast}.nii.gz").write_bytes(content)
    options = ("--engine", "builtin", "--skip-mriqc", "--skip-bids-validation")
    assert cause in refusal(tmp_path / "bids", tmp_path / "out", "participant", *options)


@pytest.mark.parametrize(
    ("offset", "claim", "cause"),
    [
        (16 + 8 * 6, np.int64(10**12), "a size that the file does not have"),
        (544, np.int32(2**31 - 16), "not enough memory to read"),
    ],
    ids=["vertices", "extension"],
)
def test_a_dense_map_whose_header_claims_too_much(tmp_path, offset, claim, cause):
    study = simulate_study(tmp_path, n_per_group=1, maps=["smoothedbc"])
    for path in study.hcp_dir.rglob("*.dscalar.nii"):
        with path.open("rb+") as file:
            file.seek(offset)
            file.write(claim.tobytes())
    words = (study.bids_dir, tmp_path / "out", "participant", "--derivatives")
    assert cause in refusal(*words, f"hcp={study.hcp_dir}")
