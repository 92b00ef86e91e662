"""Files past a limit are refused unread. cli/test_memory_cap.py does so under a memory cap."""

import nibabel as nib
import numpy as np
import pytest

from bids_myelin.cli.main import main
from bids_myelin.dataset.json_files import read_json
from bids_myelin.dataset.raw.scans import Scan
from bids_myelin.errors import DataError
from bids_myelin.surface.gifti import read_labels


@pytest.mark.parametrize("read", [read_json, read_labels])
def test_a_file_of_too_many_bytes(tmp_path, read):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(301 * 10**6)
    with pytest.raises(DataError, match=r"large has 301 MB, and the limit for .* is 300 MB"):
        read(tmp_path / "large")


def test_an_image_of_too_many_voxels(tmp_path):
    header = nib.Nifti1Image(np.zeros((2, 2, 2), np.int16), np.eye(4)).header
    header.set_data_shape((800, 800, 800))
    (tmp_path / "large.nii").write_bytes(header.binaryblock + bytes(20))
    with pytest.raises(DataError, match="has 512,000,000 voxels by its header"):
        Scan(tmp_path / "large.nii", {}, {}).values()


def test_running_out_of_memory_ends_in_a_message(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bids_myelin.cli.group.run", lambda *_: np.empty(2**60, np.uint8))
    assert main([str(tmp_path), str(tmp_path / "out"), "group"]) == 1
    assert "not enough memory" in capsys.readouterr().err
