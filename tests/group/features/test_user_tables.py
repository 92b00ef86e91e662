import numpy as np
import pandas as pd
import pytest

from bids_myelin.cli import common, group
from bids_myelin.cli.parser import build_parser
from bids_myelin.errors import AppError, DataError, UsageError
from bids_myelin.group import workflow
from bids_myelin.group.inputs import read_inputs


@pytest.fixture
def read(study, monkeypatch):
    """Give the inputs that a command line leads to in the study's folder, and fit nothing."""
    study.save()
    monkeypatch.chdir(study.root)

    def read(command):
        found = []
        monkeypatch.setattr(workflow, "run_group", lambda *given: found.append(read_inputs(*given)))
        args = build_parser().parse_args(command.split())
        group.run(args, common.run_settings(args))
        return found[0]

    return read


def hemispheres(study):
    values = study.parcels.set_index("participant_id")
    for side, own in (("lh", values.iloc[:, :6]), ("rh", values.iloc[:0:-1, 6:])):
        own = own.set_axis([f"{side}_{area}_thickness" for area in "abcdef"], axis=1)
        own.assign(eTIV=1.5e6).rename_axis(f"{side}.aparc.thickness").to_csv(side, sep="\t")
    return values.to_numpy()


def test_hemispheres_join_by_id_and_whoever_lacks_one_is_left_out(study, read):
    values = hemispheres(study)
    inputs = read("bids out group --features lh rh")
    np.testing.assert_array_equal(inputs.cohort.values, values[1:])
    assert inputs.features.other_columns == ("eTIV",)
    assert any("rh has no values for sub-001" in each for each in inputs.warnings)
    assert list(inputs.roster.table()["participant_id"]) == ["sub-001"]


def test_files_of_other_people_are_stacked_unless_their_columns_differ_too(study, read):
    study.parcels[:20].to_csv("a.csv", index=False)
    study.parcels[20:].iloc[:, ::-1].to_csv("b.csv", index=False)
    inputs = read("bids out group --features a.csv b.csv")
    np.testing.assert_array_equal(inputs.cohort.values, study.parcels.iloc[:, 1:])
    study.parcels[20:].rename(columns=lambda c: c.replace("r-", "s-")).to_csv("b.csv", index=False)
    with pytest.raises(DataError, match=r"No ID of .*b\.csv"):
        read("bids out group --features a.csv b.csv")


@pytest.mark.parametrize(
    "command",
    ["all.csv out group", ". out group --features all.csv", "who.csv out group --features lh"],
)
def test_tables_need_no_dataset(study, read, command):
    hemispheres(study)
    study.people.merge(study.parcels).to_csv("all.csv", index=False)
    study.people.rename(columns={"participant_id": "Proband"}).to_csv("who.csv", index=False)
    cohort = read(f"{command} --confounds age").cohort
    assert len(cohort.names) == (6 if "lh" in command else 12)
    assert list(cohort.roles["target"][0].values) == list(study.people["group"])
    assert cohort.column("site").name == "site"


def test_a_dataset_is_still_never_written_to(read):
    with pytest.raises(UsageError, match="lies in the input dataset"):
        read("bids bids/out group --features parcels.tsv")


def test_the_id_column_can_be_named(study, read):
    table = study.parcels.rename(columns={"participant_id": "subject"})
    table.assign(ID=range(40, 0, -1)).to_csv("t.csv", index=False)
    with pytest.raises(DataError, match="--id-column"):
        read("bids out group --features t.csv")
    with pytest.raises(UsageError, match="Did you mean 'subject'"):
        read("bids out group --features t.csv --id-column subjec")
    inputs = read("bids out group --features t.csv --id-column subject")
    np.testing.assert_array_equal(inputs.cohort.values, study.parcels.iloc[:, 1:])


def test_tables_are_not_joined_by_their_row_numbers(study, read):
    for name, table in (("who.csv", study.people[::-1]), ("t.csv", study.parcels)):
        table = table.rename(columns={"participant_id": "Code"})
        table.assign(ID=range(1, 41)).to_csv(name, index=False)
    with pytest.raises(DataError, match="--id-column Code"):
        read("who.csv out group --features t.csv")
    cohort = read("who.csv out group --features t.csv --id-column Code").cohort
    assert list(cohort.roles["target"][0].values) == list(study.people["group"])


def test_one_visits_regions_never_stand_for_another(study, read):
    left, right = study.parcels.iloc[:, :7], study.parcels.drop(columns=study.parcels.columns[1:7])
    later = left.assign(
        visit=2, **{name: left[name][::-1].to_numpy() + 0.1 for name in left.columns[1:]}
    )
    left.assign(visit=1).to_csv("a1.csv", index=False)
    later.to_csv("a2.csv", index=False)
    right.assign(visit=1).to_csv("b.csv", index=False)
    command = "bids out group --features a1.csv a2.csv b.csv --visits all"
    assert [visit.session for visit in read(command).cohort.visits] == ["1"] * 40
    right.to_csv("b.csv", index=False)
    with pytest.raises(DataError, match=r"b\.csv does not say at which visit"):
        read(command)
    assert read(f"{command} --session-label 1").cohort.values.shape == (40, 12)


def test_regions_that_only_some_files_have_are_named(study, read):
    study.parcels[:20].to_csv("a.csv", index=False)
    study.parcels[20:].rename(columns={"r-3": "r-03"}).to_csv("b.csv", index=False)
    warnings = read("bids out group --features a.csv b.csv").warnings
    assert any("b.csv have no r-3," in each for each in warnings)


@pytest.mark.parametrize("joined", ["", "rest.csv"])
def test_rows_that_contradict_each_other_matter_only_if_their_person_takes_part(
    study, read, joined
):
    values = study.parcels.iloc[2:, 1:]
    study.people[["participant_id", "sex"]].to_csv("rest.csv", index=False)
    strangers = study.people[:2].assign(participant_id="no_scan")
    study.people = pd.concat([study.people, strangers, study.people[:1].assign(group="control2")])
    study.parcels = pd.concat([study.parcels, study.parcels[1:2].assign(**{"r-0": 1.4})])
    study.save()
    command = f"bids out group --features parcels.tsv {joined} --exclude out.csv"
    for who, still in (("1", "002"), ("2", "001")):
        (study.root / "out.csv").write_text(f"ID,reason\n{who},two rows\n")
        with pytest.raises(DataError, match=f"participant {still} twice.*--exclude"):
            read(command)
    (study.root / "out.csv").write_text("ID,reason\n1,two rows\n2,two rows\n")
    np.testing.assert_array_equal(read(command).cohort.values, values)


def test_a_structure_that_many_brains_lack_can_be_zero(study, read):
    table = study.parcels.iloc[:, :4].set_axis(["ID", "CSF", "Brain-Stem", "5th-Ventricle"], axis=1)
    table.loc[1:, "5th-Ventricle"] = table.loc[0, "CSF"] = 0
    table.to_csv("t.csv", index=False)
    values = read("bids out group --features t.csv").cohort.values
    assert np.argwhere(np.isnan(values)).tolist() == [[0, 0]]


def test_age_alone_is_no_region(study, read):
    study.people.to_csv("t.csv", index=False)
    with pytest.raises(DataError, match="no column of region values"):
        read("t.csv out group")


def test_tables_that_were_not_fetched_are_not_passed_over_in_silence(study, read):
    for name in ("phenotype/mri.tsv", "sub-001/sub-001_sessions.tsv"):
        (path := study.root / "bids" / name).parent.mkdir()
        path.symlink_to("absent")
    command = "bids out group --features parcels.tsv"
    assert any("mri.tsv, whose content is not there" in each for each in read(command).warnings)
    with pytest.raises(AppError, match=r"sessions\.tsv is not a file"):
        read(f"{command} --session-label 1")


def test_a_selected_level_may_hold_a_comma(study, read):
    study.people["kind"] = ["mild,early", "mild,early", "late", "late"] * 10
    study.save()
    assert (
        len(read("bids out group --features parcels.tsv --select kind=mild,early").cohort.people)
        == 20
    )


def test_a_capped_age_is_read_and_named(study, read):
    study.people["age"] = ["89+", *study.people["age"][1:]]
    study.save()
    inputs = read("bids out group --features parcels.tsv --confounds age")
    assert inputs.cohort.roles["confounds"][0].values[0] == 89
    assert any("89+ in age is read as 89" in each for each in inputs.warnings)


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        ("age>25", "age > 25"),
        ("age>=30 age<50", "30 <= age < 50"),
        ("age<=30 sex!=m", "age <= 30 and sex == 'F'"),
    ],
)
def test_select_compares_and_never_takes_a_missing_value(study, read, conditions, query):
    study.people.loc[:3, ["age", "sex"]] = [[30, "F"], [25, "M"], [np.nan, "F"], [28, None]]
    study.save()
    inputs = read(f"bids out group --features parcels.tsv --select {conditions}")
    assert inputs.cohort.people == list(study.people.query(query)["participant_id"])
    assert inputs.resolved_settings()["select"] == conditions.split()
    assert "no value of age" in inputs.roster.table()["reason"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [("age", "in quotes"), ("age>old", "one number"), ("age>300", "run from"), ("sex>1", "not a")],
)
def test_a_comparison_that_cannot_be_made_is_refused(read, condition, message):
    with pytest.raises(AppError, match=message):
        read(f"bids out group --features parcels.tsv --select {condition}")


@pytest.mark.parametrize("role", ["--target", "--confounds sex", "--covariates sex"])
def test_a_new_cohorts_age_in_months_is_named(make_study, role):
    old, new = make_study(), make_study(seed=1, folder="new")
    model = old.run(*role.split(), "age", "--model", "ridge").folder / "model.json"
    new.people["age"] *= 12
    new.save()
    words = ("--apply-model", model)
    assert "Divide it by 12" in new.refusal(*words, code=65, quick=False)
