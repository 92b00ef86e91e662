"""The engine's checks in scan QA, and the scans' measures in an analysis."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_myelin.cli.main import main
from bids_myelin.dataset.derivatives.store import VisitMaps, store_visit
from bids_myelin.dataset.phenotypes import Phenotypes
from bids_myelin.dataset.visit import Visit
from bids_myelin.group.features.loading import Features
from bids_myelin.group.screening.measures import measures_as_table
from bids_myelin.quality.engine import check_table, judge_checks
from bids_myelin.report.sections.visit_reference import differences
from bids_myelin.settings import RunSettings
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.atlas_files import write_atlas
from bids_myelin.surface.mesh import N_DENSE
from tests.quality.simulated import record, write_scan

N = 24
IS_PATIENT = np.arange(1, N + 1) % 2
BLUR = (1.7 + 0.1 * IS_PATIENT + np.random.default_rng(0).uniform(0, 0.12, N)).round(4)
VOLTS = np.random.default_rng(1).uniform(250, 350, N).round(1)


def checks(offset=0.0, **changes):
    sound = {"LeftHandles": 60, "RightHandles": 70, "T1wBlurMm": 1.7, "T2wFit": 0.75}
    return {name: value * (1 + offset / 20) for name, value in sound.items()} | changes


def judged(rows, sites=""):
    return judge_checks(check_table(rows), pd.DataFrame({"site": sites}, index=range(len(rows))))


def test_only_the_worse_side_of_a_check_flags():
    rows = [checks(offset) for offset in np.linspace(-1, 1, 20)]
    table = judged([*rows, checks(LeftHandles=120), checks(T2wFit=0.95), checks(T2wFit=0.65), {}])
    assert table["verdict"].tolist() == ["pass"] * 20 + ["flag", "pass", "flag"]
    handles = check_table([*rows, checks(LeftHandles=120), checks(), checks()])["Handles"]
    assert table["worst_iqrs"][20] == pytest.approx((95 - handles.median()) / stats.iqr(handles))
    assert table["reason"][22].startswith("T2wFit")


def test_a_blurrier_site_is_judged_by_its_own_visits():
    sharp = [checks(offset) for offset in np.linspace(-1, 1, 40)]
    soft = [checks(T1wBlurMm=mm) for mm in np.linspace(2, 2.09, 10)]
    assert (judged(sharp + soft)["verdict"] == "flag").sum() == 10
    assert set(judged(sharp + soft, ["a"] * 40 + ["b"] * 10)["verdict"]) == {"pass"}


def test_a_few_visits_are_judged_by_the_usual_ranges_and_other_sources_not_at_all():
    table = judged([checks(), checks(RightHandles=390), checks(T1wSharpness=0.4)])
    assert table["reason"].tolist() == ["", "RightHandles 390 is unusual", ""]
    assert table["look_first"].tolist() == [False, True, False]
    assert judged([{}, {}]) is None


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Patients' scans are blurrier, blur raises a few parcels, and sub-08 is ragged."""
    root, rng, atlas = tmp_path_factory.mktemp("engine"), np.random.default_rng(2), glasser()
    for row in range(N):
        values = np.linspace(1, 2, 360) * rng.normal(1, 0.005, 360)
        values[:10] *= 1 + 0.3 * (BLUR[row] - 1.7)
        own = checks(rng.uniform(-1, 1), T1wBlurMm=BLUR[row])
        if row == 7:
            own["LeftHandles"] = 150
        made = VisitMaps(
            engine="builtin",
            engine_version="any",
            maps={"smoothed": atlas.paint(atlas.names, values)},
            areas=np.ones(N_DENSE),
            weights="any",
            details={"Checks": own},
        )
        store_visit(root / "out", Visit(f"{row + 1:02}"), made, atlas, overwrite=False)
        write_scan(root / "bids", f"sub-{row + 1:02}_T1w", {"TxRefAmp": VOLTS[row]})
    rows = [f"sub-{row + 1:02}\t{('control', 'patient')[IS_PATIENT[row]]}" for row in range(N)]
    (root / "bids/participants.tsv").write_text("\n".join(["participant_id\tgroup", *rows]))
    return root


@pytest.fixture
def group(stored, tmp_path):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)

    def run(*options, name="main"):
        words = [tmp_path / "bids", tmp_path / "out", "group", "--name", name, "--nprocs", 1]
        if "--apply-model" not in options:
            words += ["--repeats", 1, "--folds", 3, "--no-learning-curve"]
        assert main([*map(str, [*words, "--permutations", 0, "--bootstraps", 20, *options])]) == 0
        return tmp_path / "out/group" / name

    return run


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def warnings(folder):
    return "\n".join(json.loads((folder / "summary.json").read_text())["warnings"])


def test_a_study_without_mriqc_has_scan_qa_and_hears_of_unequal_quality(group):
    folder = group()
    worst = table(folder, "qa/visits").iloc[0]
    assert (worst.participant_id, worst.scan_verdict, worst.excluded) == ("sub-08", "flag", False)
    assert worst.scan_flags.startswith("engine Handles")
    p = stats.ttest_ind(*(stats.rankdata(BLUR)[k == IS_PATIENT] for k in (0, 1))).pvalue
    assert f"corrected p = {4 * p:.2g})" in warnings(folder)
    assert "--confounds T1wBlurMm." in warnings(folder)
    assert {"Handles", "T1wBlurMm", "TxRefAmp"} <= set(table(folder, "table1").to_numpy().flat)
    report, qa = ((folder / f"{page}.html").read_text() for page in ("report", "qa"))
    assert "Scan quality differs between the groups of group: T1wBlurMm" in report
    assert "flagged 1 of 24 for review" in report
    assert "MRIQC" not in qa
    assert "patient" not in qa
    assert "checks against the cohort" in qa


def test_measures_can_be_confounds_here_and_for_a_stored_model(group, tmp_path):
    for row in range(N):
        for modality, cjv in (("T1w", 0.4), ("T2w", 0.8)):
            scan = record(modality, cjv=cjv + row / 1000, cnr=3 + row % 5 / 10)
            write_scan(tmp_path / "out/sourcedata/mriqc", f"sub-{row + 1:02}_{modality}", scan)
    folder = group("--confounds", "T1wBlurMm", "TxRefAmp", "cjv", "T2w_cnr", "--no-reports")
    cohort = table(folder, "cohort")
    np.testing.assert_allclose(cohort[["T1wBlurMm", "TxRefAmp"]].T, [BLUR, VOLTS])
    np.testing.assert_allclose(cohort["cjv"], 0.4 + np.arange(N) / 1000)
    assert "This analysis has them as confounds" in warnings(folder)
    assert table(folder, "qa/measures")["T2w_cjv"][0] == 0.8
    applied = group("--apply-model", folder / "model.json", "--no-reports", name="applied")
    np.testing.assert_allclose(table(applied, "cohort")["TxRefAmp"], VOLTS)


def test_the_checks_are_found_for_an_atlas_that_has_no_tables(group, tmp_path):
    write_atlas(mine := tmp_path / "mine.dlabel.nii", glasser())
    folder = group("--atlas", mine, "--confounds", "T1wBlurMm", "--no-reports")
    np.testing.assert_allclose(table(folder, "cohort")["T1wBlurMm"], BLUR)


def test_a_visits_page_compares_it_only_with_maps_of_its_method(group, tmp_path):
    for path in (tmp_path / "out").glob("sub-2*/anat/*seg-Glasser*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"EngineMethod": 2}))
    found = differences(tmp_path / "out", [Visit("01"), Visit("20")], glasser(), "smoothed", None)
    assert [each.source for each in found.values()] == [
        f"the median of {n} visits" for n in (19, 5)
    ]


def test_each_session_has_its_own_measures(tmp_path):
    visits = [Visit("01", "a"), Visit("01", "b")]
    for visit, volts in zip(visits, (301.125, 322.375), strict=True):
        write_scan(tmp_path, f"{visit.name}_T1w", {"TxRefAmp": volts})
    run = RunSettings(bids_dir=tmp_path, output_dir=tmp_path / "out")
    features = Features(visits=tuple(visits), names=("a",), values=np.ones((2, 1)))
    phenotypes = Phenotypes(tmp_path, visits)
    phenotypes.add(measures_as_table(run, features, tmp_path / "measures.tsv"))
    assert phenotypes.numbers("txrefamp", visits[::-1]).tolist() == [322.375, 301.125]


def test_a_measure_is_never_taken_for_a_code(tmp_path):
    visits, volts = [Visit(f"{n}") for n in range(12)], [*range(250, 261), 999]
    for visit, own in zip(visits, volts, strict=True):
        write_scan(tmp_path, f"{visit.name}_T1w", {"TxRefAmp": own})
    run = RunSettings(bids_dir=tmp_path, output_dir=tmp_path / "out")
    features = Features(visits=tuple(visits), names=("a",), values=np.ones((12, 1)))
    phenotypes = Phenotypes(tmp_path, visits)
    phenotypes.add(measures_as_table(run, features, tmp_path / "measures.tsv"), is_measured=True)
    values = phenotypes.numbers("TxRefAmp", visits)
    assert values.tolist() == volts
    assert not phenotypes.doubtful("TxRefAmp", values)


def test_the_users_own_column_comes_first_and_equal_quality_gives_no_warning(group, tmp_path):
    people = table(tmp_path / "bids", "participants")
    people = people.assign(TxRefAmp=VOLTS + 0.5, arm=["a", "a", "b", "b"] * (N // 4))
    people.to_csv(tmp_path / "bids/participants.tsv", sep="\t", index=False)
    folder = group(
        "--target", "arm", "--positive", "a", "--confounds", "TxRefAmp", "Handles", "--no-reports"
    )
    np.testing.assert_allclose(table(folder, "cohort")["TxRefAmp"], VOLTS + 0.5)
    assert "Scan quality" not in warnings(folder)
