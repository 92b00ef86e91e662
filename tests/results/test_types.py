"""mypy holds those who build the records, and those who read them, to their fields."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Following only the records' imports keeps this to a few seconds.
CONFIG = """
[mypy]
follow_imports = skip
follow_imports_for_stubs = True
ignore_missing_imports = True
[mypy-functools,msgspec.*,bids_myelin.results.*,bids_myelin.report.results]
follow_imports = silent
"""
RENAMED = {"findings": "intervals_cover", "tables/quality": "critical_value"}
USERS = {
    "predict/assembly/summary.py": 'Unexpected keyword argument "intervals_cover" for "Fitted"',
    "report/sections/analysis_listings.py": 'has no attribute "intervals_cover"',
    "stats/parcel_qa.py": 'Unexpected keyword argument "critical_value" for "ParcelQa"',
    "report/pages/qa.py": '"ParcelQa" has no attribute "critical_value"',
}


def test_mypy_catches_a_renamed_field_and_a_renamed_column(tmp_path):
    (tmp_path / "mypy.ini").write_text(CONFIG)
    command = [sys.executable, "-m", "mypy", "--config-file", tmp_path / "mypy.ini"]
    command += ["--cache-dir", tmp_path, *(f"bids_myelin/{name}" for name in USERS)]
    for module, name in RENAMED.items():
        source, edited = f"bids_myelin/results/{module}.py", tmp_path / f"{name}.py"
        edited.write_text((ROOT / source).read_text("utf-8").replace(name, "renamed"), "utf-8")
        command += ["--shadow-file", source, edited]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    for name, message in USERS.items():
        assert any(line.startswith(f"bids_myelin/{name}") and message in line for line in errors)


def test_the_records_bring_neither_pandas_nor_scikit_learn_into_predict():
    check = "import sys, bids_myelin.predict; assert not {'pandas', 'sklearn'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
