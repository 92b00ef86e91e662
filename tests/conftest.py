import gc
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from bids_myelin.study import Study, Variable

os.environ.update(NIPYPE_NO_ET="1", NO_ET="1")
# A shell starts background jobs with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Numba and matplotlib make millions of objects, among which Python would keep seeking garbage.
gc.set_threshold(100_000)

# The longest folders start first. The first two compile other kernels, so no two workers race to.
FIRST = ("reconstruct", "api", "report", "docs")
# One worker takes each of these whole, since its tests share kernels or a slow fixture.
WHOLE = ("reconstruct", "api", "report")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def folder(item):
        return item.path.relative_to(Path(__file__).parent).parts[0]

    for item in items:
        group = folder(item) if folder(item) in WHOLE else f"{folder(item)}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: FIRST.index(folder(item)) if folder(item) in FIRST else len(FIRST))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of other people's data, which lies beside the checkout or nowhere."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def real(shared_data):
    """Read a shared study's parcels, and everything known about the same people."""

    def read(name):
        folder = shared_data / name
        parcels = pd.read_csv(folder / "parcels.tsv", sep="\t", index_col=0)
        tables = [folder / "bids" / "participants.tsv", *folder.glob("bids/phenotype/*.tsv")]
        people = pd.concat([pd.read_csv(path, sep="\t", index_col=0) for path in tables], axis=1)
        return parcels, people.loc[parcels.index]

    return read


@pytest.fixture(scope="session")
def paper(real):
    parcels, people = real("baranger2021")
    return Study(
        X=parcels.to_numpy(),
        feature_names=tuple(parcels.columns),
        targets=(Variable.categorical("group", people.group),),
        covariates=(
            Variable.numeric("iq", people.iq),
            Variable.numeric("age", people.age),
            Variable.categorical("sex", people.sex, ["M", "F"]),
        ),
        person=parcels.index,
    )


@pytest.fixture
def atlas_packages(tmp_path, monkeypatch):
    """Stand-ins for BrainSpace and ciftify, whose atlases are stripes of consecutive vertices."""
    from bids_myelin.surface import named_atlases
    from bids_myelin.surface.cifti import write_dlabel
    from bids_myelin.surface.mesh import N_DENSE

    root, vertex = tmp_path / "site-packages", np.arange(N_DENSE)
    for package in ("brainspace", "ciftify"):
        (root / f"{package}-1.dist-info").mkdir(parents=True)
        (root / f"{package}-1.dist-info/METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (folder := root / "brainspace/datasets/parcellations").mkdir(parents=True)
    np.savetxt(folder / "schaefer_100_conte69.csv", 1 + vertex // 32492 * 50 + vertex % 50, "%d")
    areas = ("insula", "cuneus", "corpuscallosum", "precuneus")
    names = dict(enumerate((f"{side}_{area}" for side in "LR" for area in areas), start=1))
    file = "ciftify/data/HCP_S1200_GroupAvg_v1/cvs_avg35_inMNI152.aparc.32k_fs_LR.dlabel.nii"
    write_dlabel(root / file, 1 + vertex * 8 // N_DENSE, names)
    monkeypatch.syspath_prepend(root)
    loaders = (named_atlases._schaefer, named_atlases._desikan)
    [each.cache_clear() for each in loaders]
    yield
    [each.cache_clear() for each in loaders]
