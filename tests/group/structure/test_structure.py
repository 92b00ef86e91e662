"""Sites, scanners, families and repeats that nobody declared."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_myelin.cli.main import main
from bids_myelin.dataset.raw.scans import Scan
from bids_myelin.dataset.scanner import code_of, read_scanner

PRISMA = {"Manufacturer": "Siemens", "ManufacturersModelName": "Prisma_fit"}
GE = {"Manufacturer": "GE", "ManufacturersModelName": "MR750"}
HALVES = np.arange(40) // 20
PROTOCOL = ("--protocol", "baranger2021")


@pytest.fixture
def plain(make_study):
    def make(**options):
        study = make_study(**options)
        study.people = study.people.drop(columns="site", errors="ignore")
        return study

    return make


def write_sidecars(study, fields, session="", root="bids"):
    for person, own in zip(study.people["participant_id"], fields, strict=True):
        folder = study.root / root / person / session / "anat"
        folder.mkdir(parents=True, exist_ok=True)
        name = "_".join(filter(None, (person, session, "T1w.json")))
        (folder / name).write_text(json.dumps(own))


def serial(number):
    return PRISMA | {"DeviceSerialNumber": f"16{number}046", "StationName": f"AWP16{number}046"}


def sites_of(results):
    return results.table("cohort")[results.summary["settings"]["site"]].value_counts().to_dict()


@pytest.mark.parametrize("name", ["site", "SITE_ID", "site_id_l", "Scanner", "imagingCentre"])
def test_a_site_column_acts_as_if_declared(plain, name):
    study = plain()
    study.people[name] = HALVES + 1
    found = study.run()
    assert found.summary["settings"]["site"] == name
    assert found.summary["structure"] == [
        f"According to the column {name}, there are 2 sites or scanners (1: 20, 2: 20). The "
        "analysis allows for them."
    ]
    assert "add --site none" in study.log
    declared = study.run("--site", name, name="declared").summary
    assert (declared["scores"], declared["structure"]) == (found.summary["scores"], [])
    ignored = study.run("--site", "none", name="ignored").summary
    assert (ignored["settings"]["site"], ignored["structure"]) == (None, [])


def test_columns_that_only_sound_like_structure_are_left_alone(plain):
    study = plain()
    pairs = np.arange(40) // 2
    study.people = study.people.assign(
        lesion_site=HALVES, onset=HALVES, center=np.arange(40) / 7, family_history=HALVES
    ).assign(family_income=pairs, twin_id=HALVES, family_id=np.arange(40) + 1, site="only")
    study.save()
    described = {"onset": {"Description": "Site where the stroke began"}}
    (study.root / "bids/participants.json").write_text(json.dumps(described))
    summary = study.run().summary
    assert summary["structure"] == []
    assert summary["settings"]["site"] is summary["settings"]["family"] is None


@pytest.mark.parametrize("levels", [("Aachen", "Bonn"), (11025, 11026)])
def test_a_column_that_acts_like_a_site_is_asked_about_whatever_its_name(plain, levels):
    study = plain()
    is_second = (study.people["group"] == "case") ^ (np.arange(40) < 10)
    study.people["hospital"] = np.where(is_second, *levels)
    study.people["diagnosis"] = study.people["group"]
    quick = ("--no-prediction", "--permutations", 0)
    study.run(*quick)  # It goes with the target, but shifts no region.
    study.parcels.iloc[:, 4:] += 0.1 * is_second.to_numpy()[:, None]
    question = study.refusal("--subgroups", "hospital", code=64)
    assert "goes with group" in question and "Add --site hospital if" in question
    assert "--protocol" not in question
    assert "leave out --protocol" in study.refusal("--protocol", "baranger2021", code=64)
    for option, answer in (("--site", "hospital"), ("--confounds", "hospital"), ("--site", "none")):
        study.run(*quick, option, answer, "--overwrite")


def test_a_column_that_shifts_the_regions_in_all_classes_alike_raises_no_question(plain):
    study = plain()
    study.people["hospital"] = HALVES
    study.parcels.iloc[:, 4:] += 0.1 * HALVES[:, None]
    assert study.run("--no-prediction", "--permutations", 0).summary["structure"] == []


def test_a_slope_over_the_sites_codes_does_not_pass_for_allowing_for_them(plain):
    study = plain()
    study.people["SiteID"] = np.array([101, 205, 340, 450])[np.arange(40) // 10]
    options = ("--confounds", "SiteID", "--continuous", "SiteID")
    assert study.run(*options, "--no-prediction", "--permutations", 0).summary["n_sites"] == 4


def test_a_sidecar_can_say_what_a_column_is(plain):
    study = plain()
    study.people = study.people.assign(loc=HALVES + 1, kin=np.arange(40) // 2 + 1)
    study.save()
    described = {
        "loc": {"Description": "Hospital where the participant was scanned"},
        "kin": {"Description": "Family identifier (shared by siblings)"},
    }
    (study.root / "bids/participants.json").write_text(json.dumps(described))
    settings = study.run().summary["settings"]
    assert (settings["site"], settings["family"]) == ("loc", "kin")


def test_a_site_is_found_in_the_features_and_in_rival_phenotype_tables(plain):
    study = plain()
    study.parcels["site"] = np.array(["a", "b"])[HALVES]
    assert sites_of(study.run()) == {"a": 20, "b": 20}
    (study.root / "bids/phenotype").mkdir()
    table = study.parcels[["participant_id", "site"]]
    study.parcels = study.parcels.drop(columns="site")
    for name in ("mood", "sleep"):
        table.to_csv(study.root / f"bids/phenotype/{name}.tsv", sep="\t", index=False)
    assert study.run(name="second").summary["settings"]["site"] == "mood:site"


def test_people_without_a_site_are_placed_by_their_scanner_or_left_out_by_name(plain):
    study = plain()
    study.people["site"] = [None, None, *np.array(["a", "b"])[HALVES[2:]]]
    write_sidecars(study, [{}, *(serial(half) for half in HALVES[1:])])
    results = study.run()
    assert sites_of(results) == {"a": 19, "b": 20}
    assert results.table("left_out")["participant_id"].tolist() == ["sub-001"]
    assert "leaves out 1 scan" in results.summary["structure"][0]


def test_many_people_without_a_site_raise_a_question(plain):
    study = plain()
    study.people["site"] = ["a"] * 8 + ["b"] * 8 + [None] * 24
    message = study.refusal(code=64)
    assert "24 of 40 scans could be from more than one" in message
    assert "--site none" in message


def test_one_scanner_stays_one_however_its_sidecars_are_written(plain):
    study = plain()
    variants = [
        serial(1) | {"MagneticFieldStrength": 3, "ReceiveCoilName": "HeadNeck_64"},
        serial(1) | {"Manufacturer": "SIEMENS", "StationName": "renamed"},
        {"ManufacturersModelName": "MAGNETOM Prisma fit", "MagneticFieldStrength": 2.89362},
        PRISMA | {"DeviceSerialNumber": "deleted_by_bidsonym"},
        {},
    ] * 8
    write_sidecars(study, [serial(1) | {"ReceiveCoilName": "Head_32"}, *variants[1:]])
    assert study.run().summary["structure"] == []


def test_serial_numbers_drawn_for_each_person_make_no_sites(plain):
    study = plain()
    write_sidecars(study, [serial(person) for person in range(40)])
    assert study.run().summary["structure"] == []
    write_sidecars(study, [serial(n) | (GE if n < 20 else {}) for n in range(40)])
    assert sites_of(study.run(name="two")) == {"GE MR750": 20, "Siemens Prisma fit": 20}


def test_inherited_sidecars_and_mriqc_results_show_scanners(plain):
    study = plain()
    write_sidecars(study, [GE] * 10 + [{}] * 30, session="ses-01")
    (study.root / "bids/T1w.json").write_text(json.dumps(PRISMA))
    assert sites_of(study.run()) == {"GE MR750": 10, "Siemens Prisma fit": 30}
    study = plain(folder="mriqc")
    results = [{"bids_meta": serial(half)} for half in HALVES]
    write_sidecars(study, results, root="out/sourcedata/mriqc")
    assert sites_of(study.run()) == {"Siemens Prisma fit #1": 20, "Siemens Prisma fit #2": 20}


@pytest.mark.parametrize("options", [(), ("--site", "site")])
def test_scanners_within_a_site_are_told_apart_and_never_named(plain, options):
    study = plain()
    study.people["site"] = np.array(["a", "b"])[HALVES]
    address = {"InstitutionAddress": "Elm Street"}
    write_sidecars(study, [serial(7) | address] * 10 + [serial(8)] * 10 + [GE] * 20)
    results = study.run(*options)
    assert results.summary["settings"]["site"] == "site and scanner"
    assert sorted(sites_of(results).values()) == [10, 10, 20]
    published = b"".join(results.contents().values())
    assert not any(secret in published for secret in (b"AWP", b'"167046', b"Elm"))


def test_a_column_of_serial_numbers_is_used_but_not_published(plain):
    study = plain()
    study.people["ScannerSerialNumber"] = np.array(["XK35343", "XK35426"])[HALVES]
    results = study.run()
    assert sites_of(results) == {"scanner #1": 20, "scanner #2": 20}
    assert b"k35" not in b"".join(results.contents().values()).lower()


def test_derivatives_hold_a_code_in_place_of_the_serial_number(tmp_path):
    recorded = Scan(tmp_path / "sub-1_T1w.nii", {}, serial(7)).acquisition()
    assert "167046" not in json.dumps(recorded)
    assert read_scanner(recorded)["DeviceCode"] == code_of("167046.0")


@pytest.mark.parametrize(("crossed", "extent"), [(0, "decides"), (1, "nearly decides")])
def test_a_scanner_that_stands_for_the_target_stops_the_run(plain, crossed, extent):
    study = plain()
    write_sidecars(study, [PRISMA if n % 2 or n < crossed else GE for n in range(40)])
    message = study.refusal(code=65)
    assert f"Site alone {extent} group, according to the scans' sidecars" in message
    assert f"GE MR750: {20 - crossed} control" in message
    assert study.run("--site", "none").summary["n_people"] == 40
    study.people = study.people.drop(columns="group")
    assert study.run(name="quality", quick=False).summary["kind"] == "qa"


def test_a_site_column_keeps_the_role_that_it_was_given(plain):
    study = plain()
    study.people["scanner"] = np.array(["a", "b"])[HALVES]
    write_sidecars(study, [serial(half) for half in HALVES])
    for name in ("confounds", "target"):
        assert study.run(f"--{name}", "scanner", name=name).summary["settings"]["site"] is None
    assert study.run("--select", "scanner=a").summary["structure"] == []


def test_a_change_between_two_scanners_is_a_site_of_its_own(plain):
    study = plain()
    write_sidecars(study, [PRISMA] * 40, session="ses-1")
    write_sidecars(study, [PRISMA] * 20 + [GE] * 20, session="ses-2")
    later = plain(seed=1).parcels.assign(session_id="ses-2")
    study.parcels = pd.concat([study.parcels.assign(session_id="ses-1"), later])
    sites = sites_of(study.run("--visits", "change"))
    assert sites == {"Siemens Prisma fit": 20, "Siemens Prisma fit to GE MR750": 20}


def test_the_protocol_stops_at_what_it_cannot_allow_for(plain):
    study = plain(n=16)
    study.people = study.people.assign(site=np.arange(16) // 8 + 1, famid=np.arange(16) // 2 + 1)
    assert "add --site none" in study.refusal(*PROTOCOL, code=64)
    assert "add --family none" in study.refusal(*PROTOCOL, "--site", "none", code=64)
    assert study.run(*PROTOCOL, "--site", "none", "--family", "none").summary["n_people"] == 16


def test_the_protocol_keeps_people_who_lack_a_covariate(plain):
    study = plain(n=16)
    study.people.loc[0, "age"] = np.nan
    assert study.run(*PROTOCOL, "--covariates", "age").summary["n_people"] == 16


def apply(trained, new, *options, name="main"):
    model = ("--apply-model", trained.folder / "model.json", "--permutations", 0)
    return new.run(*model, "--bootstraps", 20, *options, name=name, quick=False)


def test_a_model_knows_its_scanner_again_and_takes_no_other_for_it(plain):
    study, new = plain(), plain(seed=1, folder="new")
    write_sidecars(study, [serial(half) for half in HALVES])
    trained = study.run()
    label = trained.table("cohort")["scanner"].iloc[-1]
    write_sidecars(new, [serial(1) | {"Manufacturer": "SIEMENS"}] * 40)
    assert sites_of(apply(trained, new)) == {label: 40}
    for name, other in (("other", serial(5)), ("unnamed", PRISMA)):
        write_sidecars(new, [other] * 40)
        apply(trained, new, name=name)
        assert "has not seen the site Siemens Prisma fit" in new.log


def test_a_site_of_the_same_name_with_another_scanner_is_new(plain):
    study, new = plain(), plain(seed=1, folder="new")
    for each, numbers in ((study, HALVES), (new, 2 * HALVES)):
        each.people["site"] = np.array(["a", "b"])[HALVES]
        write_sidecars(each, [serial(number) for number in numbers])
    assert sites_of(apply(study.run(), new)) == {"a": 20, "b (new)": 20}


def test_models_apply_whether_or_not_either_cohort_has_sites(plain):
    sited, bare = plain(), plain(seed=1, folder="bare")
    sited.people["site"] = np.array(["a", "b"])[HALVES]
    with_site, declared = sited.run(), sited.run("--site", "site", name="declared")
    assert apply(with_site, bare, name="x").summary["n_scored"] == 40
    assert apply(declared, bare, "--site", "none", name="y").summary["n_scored"] == 40
    assert apply(bare.run(), sited, name="z").summary["settings"]["site"] == "site"


@pytest.mark.parametrize("name", ["family_id", "Family_ID", "rel_family_id", "twin_pair", "FID"])
def test_a_family_column_acts_as_if_declared(plain, name):
    study = plain()
    study.people[name] = np.arange(40) // 2 + 1
    found = study.run().summary
    assert found["settings"]["family"] == name
    assert "40 people are related, in 20 families" in found["structure"][0]
    assert study.run("--family", name, name="declared").summary["scores"] == found["scores"]
    assert study.run("--family", "none", name="ignored").summary["settings"]["family"] is None


def test_families_are_found_beside_the_regions_and_zero_is_none(plain):
    study = plain()
    study.parcels["Family_ID"] = [7, 7, 8, 8, *[0] * 36]
    summary = study.run().summary
    assert summary["structure"][0].startswith("4 people are related, in 2 families")
    assert summary["features"]["n"] == 12


def test_parents_link_half_siblings(plain):
    study = plain()
    study.people["Mother_ID"] = [1, 1, *range(2, 40)]
    study.people["Father_ID"] = [1, 2, 2, *range(3, 40)]
    families = study.run().table("cohort")["Mother_ID and Father_ID"]
    assert (families[:3].nunique(), families.nunique()) == (1, 38)


def test_a_family_id_with_few_large_groups_raises_a_question(plain):
    study = plain()
    study.people["family_id"] = np.arange(40) // 10 + 1
    assert "Add --family family_id or --family none" in study.refusal(code=64)


def test_copies_stop_an_analysis_until_they_are_excluded(plain):
    study = plain(n_regions=30)
    study.parcels.iloc[9, 1:] = study.parcels.iloc[4, 1:].astype(float).round(2)
    message = study.refusal(code=65)
    assert "parcels.tsv holds the same values twice" in message
    assert "sub-005 and sub-010" in message
    (study.root / "out.tsv").write_text("participant_id\treason\nsub-010\tcopy\n")
    assert study.run("--exclude", study.root / "out.tsv").summary["n_people"] == 39
    study.people = study.people.drop(columns="group")
    study.save()
    assert main(study.command("--name", "quality", quick=False)) == 0
    assert "sub-005 and sub-010" in study.capsys.readouterr().err


def test_two_visits_with_the_same_values_are_a_fault(plain):
    study = plain()
    later = plain(seed=1).parcels.assign(session_id="ses-2")
    later.iloc[0, 1:-1] = study.parcels.iloc[0, 1:]
    study.parcels = pd.concat([study.parcels.assign(session_id="ses-1"), later])
    for choice in ("all", "change"):
        assert "sub-001_ses-1 and sub-001_ses-2" in study.refusal("--visits", choice, code=65)


def test_people_as_alike_as_twins_stay_together(plain):
    study = plain(n=80, n_regions=70)
    noise = np.random.default_rng(1).normal(0, 0.012, 70)
    study.parcels.iloc[8, 1:] = study.parcels.iloc[4, 1:] + noise
    results = study.run()
    assert "(sub-005 and sub-009)" in results.summary["structure"][0]
    families = results.table("cohort")[results.summary["settings"]["family"]]
    assert families[families.duplicated(keep=False)].index.tolist() == [4, 8]


@pytest.mark.parametrize(
    "name",
    ["site_x", "Scanner_W1", "FLDSTRENG", "uk_biobank_assessment_centre_f54_2_0", "site_baseline"],
)
def test_sites_are_found_under_the_names_that_merges_and_large_studies_give(plain, name):
    study = plain()
    study.people[name] = HALVES + 1
    assert sites_of(study.run()) == {1: 20, 2: 20}


def test_twins_who_have_each_others_bare_id_are_a_family(plain):
    study = plain()
    study.people["cotwin_id"] = (np.arange(40) ^ 1) + 1
    assert "40 people are related, in 20 families" in study.run().summary["structure"][0]


def test_many_large_families_are_asked_about_though_the_column_is_no_id(plain):
    study = plain(n=48)
    study.people["family"] = np.arange(48) // 6 + 1
    assert "family puts 48 people in only 8 groups" in study.refusal(code=64)


def test_kin_of_training_people_are_not_scored_though_alike_values_join_the_families(plain):
    study = plain(n=120, n_regions=70)
    study.people["part"] = np.where(np.arange(120) < 40, "train", "new")
    study.people["family_id"] = np.arange(120) + 1
    study.people.loc[[1, 50, 61], "family_id"] = [1, 3, 61]
    noise = np.random.default_rng(1).normal(0, 0.012, 70)
    study.parcels.iloc[70, 1:] = study.parcels.iloc[50, 1:] + noise
    trained = study.run("--select", "part=train")
    summary = apply(trained, study, "--select", "part=new", name="new").summary
    assert summary["settings"]["family"] == "family_id and alike values"
    assert "sub-051, sub-071" in " ".join(summary["notes"])
