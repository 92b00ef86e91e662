"""Several measures: each alone and all together, for the same people and on the same folds."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from bids_myelin.cli.main import main
from bids_myelin.group.settings import CohortSettings
from bids_myelin.report.pages.group import write_group_reports


@pytest.fixture
def study(make_study):
    """Myelin tells the groups apart, and thickness tells only age."""
    study = make_study(n=60)
    rng = np.random.default_rng(1)
    study.thickness = study.parcels.copy()
    study.thickness.iloc[:, 1:] = rng.normal(2.5, 0.3, (60, 12)) - study.people[["age"]].values / 99
    command = study.command

    def with_measures(*options, quick=True):
        words = command(*options, quick=quick)
        if "--measure-table" in words:
            del words[words.index("--features") : words.index("--features") + 2]
        return words

    study.command = with_measures
    return study


def both(study, **more):
    study.save()
    tables = {"myelin": study.parcels, "thickness": study.thickness} | more
    for name, table in tables.items():
        table.to_csv(study.root / f"{name}.csv", index=False)
    return ["--measure-table", *(f"{name}={study.root / name}.csv" for name in tables)]


def text_of(page):
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text(encoding="utf-8")).split())


def test_each_measure_is_analysed_as_it_is_alone_and_corrected_for_the_others(study):
    study.thickness = study.thickness.iloc[::-1].iloc[1:]  # another order, and without sub-060
    options = ("--permutations", 19, "--bootstraps", 200, "--model", "net")
    results = study.run(*both(study), *options)
    assert results.table("left_out")[["participant_id", "reason"]].values.tolist() == [
        ["sub-060", "no parcel values of myelin or of thickness"]
    ]
    names = ["group_myelin", "group_thickness", "group_myelin+thickness"]
    comparison = results.table("comparison").set_index("name")
    assert list(comparison.index) == list(comparison.folder) == names
    assert comparison.p_corrected["group_myelin"] == pytest.approx(3 / 20)
    folds = [results.table(f"{name}/predictions")[["participant_id", "fold"]] for name in names]
    assert folds[0].equals(folds[1]) and folds[0].equals(folds[2])

    study.parcels = study.parcels.iloc[:-1]
    alone = study.run(*options, name="alone")
    assert alone.summary["scores"]["auc"] == pytest.approx(comparison.score["group_myelin"])
    ours, theirs = results.table("group_myelin/group_differences"), alone.table("group_differences")
    np.testing.assert_allclose(ours.t, theirs.t)
    for column in ("p_fwer", "p_fdr"):
        np.testing.assert_allclose(ours[column], np.minimum(2 * theirs[column], 1), 1e-8)

    gains = results.table("gains").set_index("measure")
    assert gains.beside.to_dict() == {"myelin": "thickness", "thickness": "myelin"}
    expected = comparison.score.iloc[2] - comparison.score.iloc[[1, 0]]
    np.testing.assert_allclose(gains.difference, expected, atol=1e-9)
    assert gains.difference_low["myelin"] > 0 > gains.difference_low["thickness"]
    assert gains.p_corrected["myelin"] == pytest.approx(2 * gains.p_value["myelin"])
    assert gains.p_corrected["myelin"] < 0.05 < gains.p_value["thickness"]

    write_group_reports(results.folder)
    top, own, joint = (text_of(results.folder / each / "report.html") for each in ("", *names[::2]))
    assert "Myelin adds to thickness in predicting group (AUC +0." in top
    assert "could not be drawn" not in top + own + joint
    assert "Bonferroni&#39;s correction for 2 measures" in own
    assert "from the table myelin.csv" in own and "thickness.csv." not in own
    assert "The input for thickness was 12 features, from the table thickness.csv" in joint
    assert "one-sided p value" in joint and "compared on the same people and folds" in joint


def test_parcel_qa_judges_each_measure_by_itself(study):
    rng = np.random.default_rng(2)
    wide = pd.DataFrame(rng.normal(1.5, 0.02, (60, 120))).add_prefix("r-")
    wide["r-7"] = rng.normal(1.5, 0.1, 60)
    study.parcels = study.parcels[["participant_id"]].join(wide)
    results = study.run(*both(study))
    table = results.table("group_myelin+thickness/parcel_qa").set_index("name")
    alone = [results.table(f"group_{name}/parcel_qa") for name in ("myelin", "thickness")]
    assert table.excluded.tolist() == pd.concat(alone).excluded.tolist()
    assert table.excluded["myelin:r-7"] and table.excluded_frequency["myelin:r-7"] == 1
    assert table.excluded_frequency.filter(like="thickness").mean() < 0.1


def test_each_of_three_measures_is_set_beside_the_other_two_for_each_target(study):
    noise = study.thickness.set_index("participant_id").sample(frac=1, random_state=0)
    noise = noise.set_axis(study.people.participant_id).reset_index()
    results = study.run(*both(study, noise=noise), "--target", "group", "age", "--model", "net")
    scores, gains = results.table("comparison").set_index("name").score, results.table("gains")
    assert len(scores) == 14
    assert gains.beside[:3].tolist() == [
        "thickness and noise",
        "myelin and noise",
        "myelin and thickness",
    ]
    [row] = gains.query("target == 'age' and measure == 'thickness'").itertuples()
    assert (row.score, row.without) == (
        scores["age_myelin+thickness+noise"],
        scores["age_myelin+noise"],
    )


def test_without_prediction_there_are_only_each_measures_differences(study):
    results = study.run(*both(study), "--no-prediction")
    assert [each["name"] for each in results.summary["results"]] == [
        "group_myelin",
        "group_thickness",
    ]
    write_group_reports(results.folder)
    assert "in thickness with group" in text_of(results.folder / "group_thickness/report.html")


def test_a_model_of_both_applies_to_both_and_refuses_one(study, capsys):
    tables = both(study)
    folder = study.run(*tables).folder
    model = folder / "group_myelin+thickness/model.json"
    assert json.loads(model.read_text())["measures"] == {"myelin": None, "thickness": None}

    def apply(model, name, *options):
        words = [study.root / "bids", study.root / "out", "group", "--apply-model", model]
        return main([*map(str, [*words, "--name", name, "--permutations", 0, *options])])

    assert apply(model, "a", *tables) == apply(model, "b", tables[0], *tables[:0:-1]) == 0
    first, second = (study.results(name).table("predictions") for name in "ab")
    assert first.equals(second) and first.in_training.all()
    assert (first.predicted == first.observed).mean() > 0.8
    assert apply(model, "c", *tables[:2]) == 64
    assert "predicts from myelin and thickness, and not from myelin" in capsys.readouterr().err
    assert apply(folder / "group_myelin/model.json", "c", *tables) == 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protocol", "baranger2021"], "--protocol takes one measure"),
        (["--measure-table", "x.tsv"], "Name each table with one word"),
        (["--beyond-thickness", "--thickness-table", "x.tsv"], "takes one measure"),
    ],
)
def test_what_cannot_be_compared_is_refused(study, options, message):
    assert message in study.refusal(*both(study), *options, code=64)


def test_several_maps_go_by_their_own_names():
    def chosen(**given):
        return {n: (s.measure, s.map) for n, s in CohortSettings(**given).measures.items()}

    assert chosen(measure=("myelin", "thickness"), map=("raw",)) == {
        "myelin": (("myelin",), ("raw",)),
        "thickness": (("thickness",), ()),
    }
    assert list(chosen(measure=("thickness", "myelin"), map=("raw", "bc"))) == [
        "thickness",
        "raw",
        "bc",
    ]
    assert chosen(map=("raw", "bc"))["bc"] == ((), ("bc",))
