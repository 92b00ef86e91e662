"""Maps that were made in different ways never pass for a finding."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.dataset.derivatives.store import VisitMaps, store_visit
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError
from bids_myelin.stats.ties import tie_p
from bids_myelin.study import Variable
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.mesh import N_DENSE
from bids_myelin.tsv import write_table
from tests.report.pages import QUICK, run

N = 24
IS_CASE = np.arange(N) % 2 == 1
BATCH = np.arange(N) // 2 % 2 == 1
NOBODY, EVERYONE = np.zeros(N, bool), np.ones(N, bool)


def write_study(root, is_old, *, level=1.42, sd=0.06, has_raw=True, details=None, seed=0):
    """Store _BC maps as `unknown`, as 0.2.0 did on such a scanner."""
    rng, atlas = np.random.default_rng(seed), glasser()
    ids = [f"sub-{seed}{row:02}" for row in range(N)]
    for row, person in enumerate(ids):
        raw = atlas.paint(atlas.names, rng.normal(rng.normal(level, sd), 0.04, 360))
        maps = {"bc": raw + (1.325 - np.nanmean(raw) if is_old[row] else 0)}
        made = VisitMaps(
            engine="hcp",
            engine_version="unknown",
            maps=maps | ({"raw": raw} if has_raw else {}),
            areas=np.ones(N_DENSE),
            weights="any",
            bias_correction="unknown",
            details=details[row] if details else {},
        )
        store_visit(root / "out", Visit(person[4:]), made, atlas, overwrite=False)
    people = {"participant_id": ids, "group": np.where(IS_CASE, "case", "control")}
    batch = [str(each) for each in details or BATCH]
    write_table(root / "bids/participants.tsv", people | {"batch": batch})
    return root


def group(root, *options):
    fitting = () if "--apply-model" in options else (*QUICK, "--parcel-qa", "none")
    common = ("--no-reports", "--permutations", 0)
    return run(root / "bids", root / "out", "group", *common, *fitting, *options)


@pytest.mark.parametrize("has_raw", [True, False])
def test_old_and_new_corrections_are_not_pooled(tmp_path, has_raw):
    write_study(tmp_path, BATCH, has_raw=has_raw)
    with pytest.raises(DataError, match="Unlike maps cannot be pooled: BiasCorrection"):
        collect_parcels(tmp_path / "out")
    for dense in tmp_path.rglob("*.nii"):
        dense.unlink()
    with pytest.raises(DataError, match="choose an uncorrected map"):
        collect_parcels(tmp_path / "out")


@pytest.mark.parametrize("has_raw", [True, False])
@pytest.mark.parametrize(("is_old", "level"), [(EVERYONE, 1.42), (NOBODY, 1.42), (NOBODY, 1.33)])
def test_a_uniform_cohort_runs(tmp_path, is_old, level, has_raw):
    assert group(write_study(tmp_path, is_old, level=level, has_raw=has_raw)) == 0


def test_a_slight_difference_in_correction_stops_if_it_goes_with_the_target(tmp_path, capsys):
    assert group(write_study(tmp_path, IS_CASE, level=1.34, sd=0.002)) == 65
    assert "differ in their likely BiasCorrection" in capsys.readouterr().err


@pytest.mark.parametrize("has_raw", [True, False])
@pytest.mark.parametrize("trained_on_old", [True, False])
def test_a_model_of_unknown_correction_takes_only_its_own_kind(
    tmp_path, capsys, monkeypatch, trained_on_old, has_raw
):
    is_old = np.full(N, trained_on_old)
    with monkeypatch.context() as as_0_2_0:
        as_0_2_0.setattr(
            "bids_myelin.dataset.derivatives.pooling.Means.correction", lambda _: "unknown"
        )
        assert group(write_study(tmp_path / "train", is_old, has_raw=False)) == 0
    model = tmp_path / "train/out/group/main/model.json"
    assert json.loads(model.read_text())["map_kind"]["bias_correction"] == "unknown"
    alike = write_study(tmp_path / "alike", is_old, has_raw=has_raw, seed=1)
    assert group(alike, "--apply-model", model) == 0
    unlike = write_study(tmp_path / "unlike", ~is_old, has_raw=has_raw, seed=2)
    assert group(unlike, "--apply-model", model) == 65
    assert "may be unlike those that" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["EngineVersion", "TemplateResolution", "DistortionCorrection"])
def test_a_setting_that_goes_with_the_target_stops_until_it_is_a_confound(tmp_path, capsys, key):
    mostly_cases = IS_CASE ^ (np.arange(N) < 6)
    write_study(tmp_path, EVERYONE, details=[{key: "a" if is_a else "b"} for is_a in mostly_cases])
    assert group(tmp_path) == 65
    message = capsys.readouterr().err.splitlines()[-1]
    assert f"The maps differ in {key} (a for sub-000" in message
    assert "goes with group" in message
    assert group(tmp_path, "--confounds", "batch") == 0


def test_a_setting_that_is_balanced_is_only_listed(tmp_path, capsys):
    details = [{"DistortionCorrection": "TOPUP" if each else "NONE"} for each in BATCH]
    assert group(write_study(tmp_path, EVERYONE, details=details)) == 0
    assert "The maps differ in DistortionCorrection: NONE for" in capsys.readouterr().err


@given(st.integers(0, 1000), st.integers(2, 4))
def test_the_tie_is_that_of_an_analysis_of_variance(seed, n_levels):
    y, labels = np.random.default_rng(seed).normal(size=N), np.arange(N) % n_levels
    p = tie_p(Variable.numeric("y", y), Variable.categorical("x", labels), np.empty((N, 0)))
    assert p == pytest.approx(stats.f_oneway(*(y[labels == k] for k in range(n_levels))).pvalue)
