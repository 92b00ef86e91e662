import json
import os
import sys
from pathlib import Path

import pytest

RECORDER = """#!{python}
import json, os, sys
licence = os.environ.get("FS_LICENSE", "")
text = open(licence).read() if os.path.isfile(licence) else None
with open({log!r}, "a") as log:
    print(json.dumps({{"words": sys.argv[1:], "licence": text}}), file=log)
sys.exit({status})
"""


@pytest.fixture
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a program that records its calls first on PATH, and return a function that lists them."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.defpath])
    )
    for name in list(os.environ):
        if name.startswith(("SLURM_", "FS_LICENSE", "FREESURFER_LICENSE", "BIDS_MYELIN_IMAGE")):
            monkeypatch.delenv(name)

    def install(name, status=0):
        log = folder / f"{name}.log"
        log.touch()
        (folder / name).write_text(
            RECORDER.format(python=sys.executable, log=str(log), status=status)
        )
        (folder / name).chmod(0o755)
        return lambda: [json.loads(line) for line in log.read_text().splitlines()]

    return install
