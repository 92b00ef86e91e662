import json

import pytest

from bids_myelin.cli.main import main
from tests.quality.simulated import feature_table, record, records, write_scan, write_study_scans


@pytest.fixture
def group(tmp_path):
    (tmp_path / "bids").mkdir()
    rows = [f"sub-{number:02}\t{('control', 'patient')[number % 2]}" for number in range(1, 25)]
    (tmp_path / "bids" / "participants.tsv").write_text("\n".join(["participant_id\tgroup", *rows]))
    table = feature_table(24).droplevel(1).rename_axis("participant_id")
    table.to_csv(tmp_path / "parcels.tsv", sep="\t")

    def run(*options):
        words = [
            tmp_path / "bids",
            tmp_path / "out",
            "group",
            "--features",
            tmp_path / "parcels.tsv",
        ]
        words += ["--permutations", 0, "--repeats", 1, "--nprocs", 1, "--no-reports", *options]
        return main([str(word) for word in words])

    return run


def test_exclusions_leave_the_analysis_and_are_counted_by_diagnosis(tmp_path, group, service):
    service.records = records(41) + records(41, "T2w")
    write_study_scans(tmp_path / "mriqc", 24)
    write_scan(tmp_path / "mriqc", "sub-03_T2w", record("T2w", efc=0.9))
    (tmp_path / "exclude.csv").write_text("participant_id,reason\n04,cyst\n06,motion\n")
    options = ["--derivatives", f"mriqc={tmp_path / 'mriqc'}", "--mriqc-webapi", service.url]
    assert group(*options, "--exclude", tmp_path / "exclude.csv") == 0
    results = tmp_path / "out" / "group" / "main"
    summary = json.loads((results / "summary.json").read_text())
    assert (summary["n_people"], summary["qa"]["n_excluded"]) == (21, 3)
    predictions = (results / "predictions.tsv").read_text()
    assert [f"sub-0{n}" in predictions for n in (3, 4, 5, 6)] == [False, False, True, False]
    counts = {step["step"]: step["left_out_by_class"] for step in summary["flow"][-2:]}
    assert counts == {"scan_qa": {"patient": 1}, "user": {"control": 2}}


@pytest.mark.parametrize("option", ["--exclude", "--reference-map", "--mriqc-reference"])
def test_a_missing_file_is_named_before_any_work(tmp_path, group, option, capsys):
    assert group(option, tmp_path / "absent.tsv") == 66
    assert f"{option}: {tmp_path / 'absent.tsv'} does not exist" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
