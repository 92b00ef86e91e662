"""An analysis runs again with the options that it had, wherever its folders now lie."""

import shutil

import pytest

from bids_myelin.cli import config, rerun
from bids_myelin.cli.parser import build_parser
from tests.report.pages import QUICK, TableStudy, run, summary_of

ANALYSIS = (*QUICK, "--no-reports", "--permutations", 0, "--target", "diagnosis")


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/out.tsv").write_text("participant_id\treason\nsub-03\tmotion\n")
    return TableStudy.simulate(tmp_path / "study")


def again(root, *options):
    return run(root / "bids", root / "out", "group", "--no-reports", *options)


def test_every_kind_of_option_comes_back_as_it_was_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out/group/main").mkdir(parents=True)
    (tmp_path / "out/group/main/summary.json").touch()
    parser, places = build_parser(), ["bids", "out", "group"]
    given = parser.parse_args(
        [
            *(*places, "--select", "group=A,B", "age>=25", "--site", "none", "--seed", "3"),
            *("--missing-values=-9,-8", "--missing-values", "age!=99", "--l1-ratio", "0.25"),
            *("--derivatives", f"mriqc={tmp_path}/bids/qc", "--no-learning-curve"),
            *("--atlas", f"{tmp_path}/l.label.gii", f"{tmp_path}/r.label.gii"),
            *("--features", "my book.xlsx:Left", "out/t.tsv", "--model", "net", "ridge"),
            *("--participant-label", "01", "sub-02", "--mriqc-webapi", "http://127.0.0.1/v1"),
        ]
    )
    rerun.keep(given, rerun.options_to_keep(parser, given))
    assert str(tmp_path) not in (tmp_path / "out/logs/group/main.json").read_text()
    found = config.parse_with_config(parser, [*places, "--rerun", "main"])
    assert vars(found) == vars(given) | {"rerun": "main", "overwrite": True}


def test_every_path_of_a_config_file_starts_from_its_folder(tmp_path):
    plan = tmp_path / "plan.toml"
    words = ["bids", "out", "group", "--config", str(plan)]
    plan.write_text('atlas = "my.dlabel.nii"\nexclude = "out.tsv"\nderivatives.mriqc = "qc"')
    args = config.parse_with_config(build_parser(), words)
    assert (args.atlas, args.exclude) == ([f"{tmp_path}/my.dlabel.nii"], tmp_path / "out.tsv")
    assert args.derivatives == [f"mriqc={tmp_path}/qc"]
    plan.write_text('atlas = "Desikan"')
    assert config.parse_with_config(build_parser(), words).atlas == ["Desikan"]


def test_a_rerun_is_the_whole_command_under_other_mounts(study, tmp_path):
    options = (*ANALYSIS, "--confounds", "age", "--seed", 5)
    whole = summary_of(study.run(*options, "--exclude", study.root / "out.tsv", name="whole"))
    study.run(*options, name="first")
    root = study.root.rename(tmp_path / "mounted")
    assert again(root, "--rerun", "first", "--exclude", root / "out.tsv") == 0
    assert summary_of(root / "out/group/first") == whole | {"name": "first"}
    assert again(root, "--rerun", "first", "--name", "other", "--confounds", "noise") == 0
    other = summary_of(root / "out/group/other")
    assert (other["n_people"], other["settings"]["confounds"]) == (39, ["noise"])
    assert again(root, "--rerun", "first", "--name", "other") == 73


def test_options_that_are_lost_or_of_other_results_are_not_guessed(study, capsys):
    first, second = study.run(*ANALYSIS), study.run(*ANALYSIS, "--seed", 1, name="second")
    shutil.copy(second / "summary.json", first)
    (study.root / "out/logs/group/second.json").unlink()
    for name, message in (("main", "whole command"), ("second", "whole command"), ("x", "NAME")):
        assert again(study.root, "--rerun", name) == 66
        assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("options", [("--no-reports",), ANALYSIS], ids=["quality", "analysis"])
def test_excluded_people_do_not_come_back_unnoticed(study, capsys, options):
    def notices(folder):
        return [text for text in summary_of(folder)["warnings"] if "sub-03" in text]

    table = study.root / "out.tsv"
    before = summary_of(folder := study.run(*options, "--exclude", table))
    assert run(*study.command(*options, "--overwrite")) == 64
    assert "excludes sub-03 by your decision" in capsys.readouterr().err
    assert summary_of(folder) == before
    assert notices(study.run(*options, name="other")) == [
        "This analysis includes sub-03, whom the reviewer excluded from the analysis named main."
    ]
    table.write_text("participant_id\tdecision\treason\n3\tkeep\tsound after all\n")
    assert not notices(study.run(*options, "--exclude", table, name="kept"))
    table.write_text("participant_id\treason\n4\tmotion\n")
    assert "its previous run" in notices(study.run(*options, "--exclude", table, "--overwrite"))[0]
