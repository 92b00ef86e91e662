"""The group level from Python gives what the command line gives."""

import gc
import json
import logging
import re

import numpy as np
import pandas as pd
import pytest

from bids_myelin.api import load_study, open_results
from bids_myelin.api.arguments import as_words, options
from bids_myelin.api.wording import reword
from bids_myelin.cli.parser import build_parser
from bids_myelin.errors import DataError, OutputError, UsageError
from bids_myelin.predict import PredictSettings, analyze


def test_dataframes_give_the_command_lines_own_numbers(frames, quick, command, tmp_path):
    frames.regions.iloc[3, 4] = np.nan
    frames.people.to_csv(tmp_path / "people.csv")
    frames.regions.to_csv(tmp_path / "regions.csv")
    words = "--confounds age --permutations 19 --repeats 1 --folds 3 --bootstraps 20 --model net"
    tables = ("--features", tmp_path / "regions.csv", "--no-learning-curve")
    assert command(tmp_path / "people.csv", tmp_path, *tables, *words.split())[0] == 0
    theirs = open_results(tmp_path / "group/main")

    study = load_study(participants=frames.people[::-1], features=frames.regions, confounds="age")
    pd.testing.assert_frame_equal(study.features, frames.regions, check_exact=True)
    pd.testing.assert_frame_equal(study.participants, frames.people, check_exact=True)
    ours = study.analyze(**quick | {"permutations": 19})
    for key in ("scores", "intervals", "p_value", "data_checksum"):
        assert ours.summary[key] == theirs.summary[key]
    assert ours.model == theirs.model
    assert ours.tables.keys() == theirs.tables.keys() > {"values", "qa/visits", "predictions"}
    for name, table in ours.tables.items():
        pd.testing.assert_frame_equal(table, theirs.tables[name], check_exact=True)
    written = pd.read_csv(theirs.folder / "group_differences.tsv", sep="\t")
    np.testing.assert_allclose(ours.tables["group_differences"].p_fwer, written.p_fwer)
    assert ours.tables["parcel_qa"].excluded.dtype == bool

    method = PredictSettings(permutations=0, repeats=1, folds=3, models=("net",), bootstraps=0)
    [on_arrays] = analyze(study.to_arrays(), method)
    assert on_arrays.summary["scores"] == pytest.approx(ours.summary["scores"])


def test_rows_are_joined_by_their_labels_and_never_by_their_numbers(frames):
    people, regions = frames.people, frames.regions
    numbered = people.reset_index(drop=True), regions.reset_index(drop=True)
    for pair in (
        (people.reset_index()[::-1], regions.rename_axis(None)),
        (numbered[0][::-1], numbered[1]),
    ):
        study = load_study(participants=pair[0], features=pair[1])
        ages = dict(zip(study.features["r-0"], study.participants.group, strict=True))
        assert ages == dict(zip(regions["r-0"], people.group, strict=True))
    with pytest.raises(DataError, match="No ID of `participants`"):
        load_study(participants=people, features=numbered[1])


def test_visits_categories_and_exclusions_come_from_dataframes(frames):
    visits = pd.concat({"ses-1": frames.regions, "ses-2": frames.regions[::-1] ** 2})
    people = frames.people.assign(scanner=pd.Categorical(np.arange(40) // 2 % 4 + 1))
    study = load_study(
        participants=people,
        features=visits.rename_axis(["session_id", "participant_id"]),
        confounds=["scanner"],
        visits="all",
        exclude=pd.DataFrame({"participant_id": ["sub-002"], "reason": ["moved"]}),
    )
    assert study.features.index.names == ["participant_id", "session_id"]
    assert study.features.loc[("sub-001", "ses-2"), "r-3"] == frames.regions.iloc[0, 3] ** 2
    assert study.left_out.reason.tolist() == ["moved"] * 2
    assert study.to_arrays().confounds[0].levels == ("1", "2", "3", "4")


def test_one_dataframe_may_hold_everything_and_a_dict_holds_measures(frames, quick):
    assert load_study(features=frames.people.join(frames.regions)).features.shape == (40, 12)
    matrix = pd.DataFrame(frames.regions.to_numpy(np.float32), frames.people.index)
    loaded = load_study(participants=frames.people, features=matrix).features
    np.testing.assert_array_equal(loaded, matrix)
    noise = frames.regions.transform(np.random.default_rng(0).permutation)
    study = load_study(participants=frames.people, features={"a": frames.regions, "b": noise})
    results = study.analyze(**quick)
    assert list(results.parts) == ["group_a", "group_b", "group_a+b"]
    with pytest.raises(UsageError, match="Give `target`"):
        load_study(features={"a": frames.regions, "b": noise}).analyze()
    assert results.tables["gains"].difference[0] > 0.2
    assert results.parts["group_a+b"].model["pipeline"]["feature_names"] == list(study.features)


def test_an_analysis_needs_no_code_of_its_own_here(frames, quick):
    given = {"participants": frames.people, "features": frames.regions, "target": "age"}
    study = load_study(**given, train_on="group=control")
    assert (len(study.features), len(study.to_arrays().X)) == (40, 20)
    results = study.analyze(**quick)
    written = {path.stem for path in results.folder.glob("*.tsv")}
    assert written <= results.tables.keys()
    assert set(results.tables["everyone"].participant_id) == set(frames.people.index)


def test_figures_and_the_report_outlive_the_study(frames, quick, tmp_path):
    study = load_study(participants=frames.people, features=frames.regions)
    results = study.analyze(**quick, prediction=False)
    del study
    gc.collect()
    figure = results.figures["people_effect"]
    assert "<svg" in figure._repr_svg_() and figure.axes.has_data() and len(figure.data)
    with pytest.raises(UsageError, match="temporary"):
        results.write_report()
    page = results.write_report(tmp_path / "report")
    assert "Where the features differ with group" in page.read_text(encoding="utf-8")
    assert "bids-myelin-" not in json.dumps(results.summary)
    assert open_results(page.parent).summary == results.summary
    with pytest.raises(OutputError, match="overwrite=True"):
        results.write_report(page.parent)
    with pytest.raises(OutputError, match="holds other files"):
        results.write_report(tmp_path, overwrite=True)
    assert results.write_report(page.parent, overwrite=True) == page
    assert [path.name for path in tmp_path.iterdir()] == ["report"]
    folder = results.folder
    del results
    gc.collect()
    assert not folder.exists() and page.exists()


def test_results_in_an_output_folder_are_guarded_as_the_command_lines_are(frames, quick, tmp_path):
    study = load_study(None, tmp_path, participants=frames.people, features=frames.regions, **quick)
    first = study.analyze(prediction=False)
    assert first.folder == tmp_path / "group/main"
    with pytest.raises(OutputError, match="another `name`, or add `overwrite=True`"):
        study.analyze(prediction=False, target="age")
    study.analyze(prediction=False, target="age", overwrite=True)
    with pytest.raises(OutputError, match="no longer holds these results"):
        first.write_report()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"confound": "age"}, "There is no argument `confound`. Did you mean 'confounds'"),
        ({"engine": "hcp"}, "There is no argument `engine`"),
        ({"confounds": "iq"}, "No table of `participants` has a column 'iq'"),
        ({"confounds": "group"}, "group is under `target` and `confounds`"),
        ({"folds": 1}, "`folds`: '1' is not a whole number from 2 up.$"),
        ({"site": ["a", "b"]}, "`site` got 2 values"),
        ({"prediction": "no"}, "Give True or False"),
        ({"target": pd.Series([1, 2])}, "Make the values a column of `participants`"),
        ({"exclude": 3}, "`exclude` got a"),
        ({"smooth_fwhm": 4}, "Add `atlas='vertices'`, or leave it out"),
        ({"protocol": "baranger2021", "prediction": False}, "Give `prediction=False` in a run"),
    ],
)
def test_errors_name_pythons_arguments(frames, given, message):
    with pytest.raises(ValueError, match=message) as raised:
        load_study(participants=frames.people, features=frames.regions, **given)
    assert "--" not in str(raised.value)


def test_the_log_names_pythons_arguments_once(frames, caplog):
    with caplog.at_level(logging.INFO):
        load_study(participants=frames.people, features=frames.regions)
    assert caplog.messages.count("No `target` is given, so the target is the column group.") == 1
    assert "--" not in caplog.text and "bids-myelin-" not in caplog.text


def test_a_warning_is_logged_once_and_is_kept_though_the_log_is_silenced(frames, caplog):
    frames.people.iloc[0, 1] = -9999
    given = {"participants": frames.people, "features": frames.regions, "confounds": "age"}
    for level, n_logged in ((logging.WARNING, 1), (logging.ERROR, 0)):
        caplog.clear()
        with caplog.at_level(level):
            results = load_study(**given, prediction=False, permutations=0).analyze()
        assert caplog.text.count("-9999 in age") == n_logged
        assert "-9999 in age" in results.summary["warnings"][0]


def test_both_hemispheres_of_an_atlas_arrive():
    pair = ["left.label.gii", "right.label.gii"]
    args = build_parser().parse_args(["in", "out", "group", *as_words({"atlas": pair})])
    assert args.atlas == pair


def test_a_flags_value_is_reworded_with_it():
    said = reword("Add --missing-values age=0,99, or choose with --select site=A or --visits.")
    assert said == "Add `missing_values='age=0,99'`, or choose with `select='site=A'` or `visits`."


def test_every_option_is_reworded():
    for action in options().values():
        assert re.fullmatch(r"See `\w+(=\w+)?`\.", reword(f"See {action.option_strings[-1]}."))
