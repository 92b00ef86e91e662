import shutil
import subprocess

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_myelin.errors import DataError, MissingInputError
from bids_myelin.quality.mriqc import from_records, read_reference
from bids_myelin.quality.protocol import split_by_protocol
from bids_myelin.quality.scans import judge_scans
from tests.quality.simulated import (
    at_iqrs,
    check,
    feature_table,
    record,
    records,
    visits_of,
    warnings_of,
    write_reference,
    write_scan,
    write_study_scans,
)


def verdict(scan, reference):
    offered = from_records(reference)
    return judge_scans(from_records([scan]), lambda _: offered).scans["verdict"].item()


@pytest.fixture
def reference(tmp_path):
    write_study_scans(tmp_path / "mriqc")
    return (write_reference(tmp_path / "reference.json", records(41) + records(41, "T2w")),)


@pytest.mark.parametrize(
    ("metric", "iqrs", "expected"),
    [
        *[("cjv", 1.4, "pass"), ("cjv", 1.6, "flag"), ("cjv", 4.9, "flag"), ("cjv", 5.1, "fail")],
        *[("cnr", -1.6, "flag"), ("cnr", -5.1, "fail"), ("cnr", 9, "pass"), ("cjv", -9, "pass")],
    ],
)
def test_limits_lie_on_the_worse_side_of_the_median(metric, iqrs, expected):
    assert verdict(record(**at_iqrs(metric, iqrs)), records(41)) == expected


@pytest.mark.parametrize("change", [{"size_x": 999}, {"qi_1": 0.3}, {"fber": -1}, {"cnr": None}])
def test_geometry_and_absent_values_count_against_nobody(change):
    assert verdict(record(**change), records(41)) == "pass"


def test_a_metric_without_spread_counts_against_nobody():
    reference = [item | {"efc": 0.5 + index * 1e-9} for index, item in enumerate(records(41))]
    assert verdict(record(efc=0.9), reference) == "pass"


def test_t2w_cjv_excludes_only_where_a_large_reference_shows_it_to_be_steady():
    scan = record("T2w", **at_iqrs("cjv", 9))
    mixed_up = records(6, "T2w", tag="mixed", **at_iqrs("cjv", 30))
    assert verdict(scan, records(120, "T2w")) == "fail"
    assert verdict(scan, records(120, "T2w") + mixed_up) == "flag"
    assert verdict(scan, records(41, "T2w")) == "flag"


@pytest.mark.parametrize(
    ("change", "criterion"),
    [
        ({"version": "0.15.1"}, "MRIQC version; all are from MRIQC 0.15.1"),
        ({"meta": {"RepetitionTime": 2.3}}, "TR"),
        ({"meta": {"EchoTime": 0.003}}, "TE"),
        ({"meta": {"Manufacturer": "Philips"}}, "manufacturer"),
        ({"meta": {"ReceiveCoilName": "Head_32"}}, "coil"),
        ({"spacing_z": 1.0}, "voxel size"),
    ],
)
def test_an_unmatched_reference_is_explained_and_only_flags(tmp_path, change, criterion):
    write_study_scans(tmp_path / "mriqc")
    write_scan(tmp_path / "mriqc", "sub-03_T1w", record(**at_iqrs("cjv", 20)))
    other = write_reference(tmp_path / "other.json", records(41, **change))
    result = check(tmp_path, mriqc_references=(other,))
    assert result.exclusions.empty
    assert visits_of(result).query("flagged").index.tolist() == ["sub-03"]
    assert f"41 differ only in {criterion}" in warnings_of(result)


def test_spelling_and_small_adjustments_do_not_spoil_a_match():
    meta = {"Manufacturer": "SIEMENS Healthineers", "ReceiveCoilName": "headneck 64"}
    reference = records(41, meta=meta | {"EchoTime": 0.00224}, spacing_x=0.79999)
    assert verdict(record(**at_iqrs("efc", 6)), reference) == "fail"


def test_unrecorded_settings_are_no_match():
    meta = {"RepetitionTime": None}
    assert verdict(record(meta=meta, efc=0.9), records(41, meta=meta)) == "unchecked"


def test_repeats_and_the_studys_own_scans_are_no_reference():
    scan = record(md5="referenceT1w0", efc=0.9)
    assert verdict(scan, records(21) * 3) == "fail"
    assert verdict(scan, records(20) * 3) == "unchecked"


def test_mixed_mriqc_versions_are_judged_apart():
    scans = from_records(records(30) + records(3, version="0.15.1", cnr=1.0))
    result = judge_scans(scans)
    assert result.scans["verdict"].tolist() == ["pass"] * 30 + ["unchecked"] * 3
    assert "MRIQC 0.15.1, 24.0.2" in result.warnings[0]


@pytest.mark.parametrize("modality", ["T1w", "T2w"])
def test_either_image_excludes_the_visit(tmp_path, reference, modality):
    write_scan(tmp_path / "mriqc", f"sub-04_{modality}", record(modality, **at_iqrs("cnr", -7)))
    assert check(tmp_path, mriqc_references=reference).exclusions.to_numpy().tolist() == [
        ["sub-04", "", "scan_qa", f"{modality} cnr 7.0 IQR low"]
    ]
    assert check(tmp_path, mriqc_references=reference, scan_exclusion=False).exclusions.empty


def test_two_metrics_or_one_far_out_are_to_be_looked_at_first(tmp_path, reference):
    changes = (at_iqrs("cjv", 2.9), at_iqrs("cjv", 3.1), at_iqrs("cjv", 2) | at_iqrs("cnr", -2))
    for person, change in enumerate(changes, 1):
        write_scan(tmp_path / "mriqc", f"sub-0{person}_T1w", record(**change))
    flagged = visits_of(check(tmp_path, mriqc_references=reference)).query("flagged")
    assert flagged["look_first"].to_dict() == {"sub-01": False, "sub-02": True, "sub-03": True}


def test_a_bad_run_beside_a_sound_one_only_flags(tmp_path, reference):
    write_scan(tmp_path / "mriqc", "sub-04_run-2_T1w", record(efc=0.9))
    visit = visits_of(check(tmp_path, mriqc_references=reference)).loc["sub-04"]
    assert (visit["excluded"], visit["scan_verdict"]) == (False, "flag")
    assert visit["worst_iqrs"] == pytest.approx(16)
    assert visit["scan_flags"].startswith("sub-04_run-2_T1w efc")


def test_a_failed_visit_spares_the_persons_other_one(tmp_path, reference):
    write_scan(tmp_path / "mriqc", "sub-20_ses-1_T1w", record())
    write_scan(tmp_path / "mriqc", "sub-20_ses-2_T1w", record(efc=0.9))
    features = feature_table([("sub-20", "ses-01"), ("sub-20", "ses-02")])
    result = check(tmp_path, features, mriqc_references=reference)
    assert result.exclusions["session_id"].tolist() == ["ses-02"]
    assert "2 visits have no MRIQC result for their T2w" in warnings_of(result)


def test_the_user_can_keep_a_failed_visit(tmp_path, reference):
    write_scan(tmp_path / "mriqc", "sub-04_T1w", record(efc=0.9))
    (tmp_path / "keep.csv").write_text("participant_id,decision,reason\n04,keep,large head\n")
    result = check(tmp_path, mriqc_references=reference, exclude=tmp_path / "keep.csv")
    assert result.exclusions.empty
    assert visits_of(result).loc["sub-04", ["scan_verdict", "reason"]].tolist() == [
        *("fail", "large head")
    ]


def test_a_reference_reads_alike_as_folder_table_and_page(tmp_path):
    items = records(5)
    for index, item in enumerate(items):
        write_scan(tmp_path / "folder", f"sub-{index}_T1w", item)
    pd.json_normalize(items).to_csv(tmp_path / "dump.csv", sep=";", decimal=",", index=False)
    page = read_reference(write_reference(tmp_path / "page.json", items)).drop(columns="name")
    for name in ("folder", "dump.csv"):
        other = read_reference(tmp_path / name)[page.columns]
        pd.testing.assert_frame_equal(other, page, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("group_T1w.tsv", "bids_name\tcjv\nsub-1_T1w\t0.4\n", "no column provenance.version"),
        ("page.json", '{"_items": []}', "no MRIQC metrics"),
        ("page.json", '{"cjv": 0.4}', "no list of records"),
        ("page.json", '{"_items": [', "not valid JSON"),
        ("page.json", '{"format_version": 2, "_items": []}', "Upgrade"),
    ],
)
def test_an_unusable_reference_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        read_reference(tmp_path / name)


def test_a_wrong_mriqc_folder_is_refused(tmp_path):
    (tmp_path / "mriqc").mkdir()
    with pytest.raises(MissingInputError, match="no MRIQC results"):
        check(tmp_path)
    write_scan(tmp_path / "mriqc", "sub-01_T1w", {"EchoTime": 0.002})
    with pytest.raises(DataError, match=r"sub-01_T1w\.json holds no MRIQC metrics"):
        check(tmp_path)


@given(st.lists(st.sampled_from([0.058, 0.06, 0.062, 0.065, 0.1, None]), min_size=1, max_size=12))
def test_protocols_divide_the_scans_whatever_their_order(echo_times):
    def groups(times):
        scans = from_records(record(meta={"EchoTime": time}) for time in times)
        return [sorted(alike["EchoTime"].fillna(0)) for _, alike in split_by_protocol(scans)]

    assert sum(map(len, groups(echo_times))) == len(echo_times)
    assert groups(echo_times) == groups(echo_times[::-1])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_deviations_equal_those_from_r(rng):
    values = rng.lognormal(-1, 0.3, 24).round(5).tolist()
    code = f"x <- c({str(values)[1:-1]}); cat(format((x - median(x)) / IQR(x), digits = 12))"
    expected = subprocess.run(["Rscript", "-e", code], capture_output=True, check=True).stdout
    found = judge_scans(from_records(record(cjv=value) for value in values)).scans["cjv_iqrs"]
    assert found.tolist() == pytest.approx([float(word) for word in expected.split()])
