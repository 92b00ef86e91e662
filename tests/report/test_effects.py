"""The pages of runs without prediction."""

import numpy as np
import pandas as pd

from bids_myelin.report.files import is_report_file
from bids_myelin.surface import anatomy
from bids_myelin.surface.atlas import glasser
from bids_myelin.tsv import write_table
from tests.report.pages import TableStudy, figures_of, labels_of, text_of

ALONE = ("--no-prediction", "--permutations", 39)
DIAGNOSIS = ("--target", "diagnosis", "--positive", "unwell", *ALONE)


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col="name")


def test_a_network_that_differs_only_through_its_thickness(tmp_path):
    names, rng = glasser().names, np.random.default_rng(4)
    study = TableStudy.simulate(tmp_path, names=names)
    is_planted = anatomy.describe_parcels(glasser(), names).network == "Limbic"
    thinning = np.outer(study.people["diagnosis"] == "unwell", is_planted)
    thickness = rng.normal(2.5 - 0.25 * thinning, 0.1)
    values = rng.normal(1.5 - 0.5 * (thickness - 2.5), 0.02)
    values -= values.mean(axis=1, keepdims=True) - 1.5
    study.regions |= dict(zip(names, values.T, strict=True))
    # Its rows and columns are in another order, and it lacks one person.
    columns = dict(zip(names[::-1], thickness[:0:-1, ::-1].T, strict=True))
    write_table(
        tmp_path / "mm.tsv", {"participant_id": study.regions["participant_id"][:0:-1]} | columns
    )
    options = (
        "--beyond-thickness",
        "--thickness-table",
        tmp_path / "mm.tsv",
        "--parcel-qa",
        "none",
    )
    folder = study.run(*DIAGNOSIS, *options)

    assert table(folder, "networks").d.idxmax() == "Limbic"
    found = table(folder, "group_differences").query("p_fwer <= 0.05")
    assert set(found.index) <= set(np.array(names)[is_planted])
    assert len(found) > is_planted.sum() / 2
    beyond = table(folder, "beyond_thickness").loc[found.index]
    assert (beyond.n == 39).all()
    assert abs(beyond.d.mean()) < 1 < 2 < found.d.mean()
    answer = text_of(folder / "report.html", "answer")
    assert answer.startswith(f"{len(found)} of 360 parcels differ between the classes of diagnosis")
    assert f"Of the {len(found)} parcels that passed, 0 still did" in answer
    assert "cannot show a change of the whole cortex" in answer
    assert "for want of it: sub-01" in text_of(folder / "report.html")
    assert figures_of(folder) == {
        *("cortex_effect", "people_effect", "networks", "people_network"),
        *("thickness", "cortex_beyond_thickness"),
    }
    assert all(is_report_file(f"figures/{name}.svg") for name in figures_of(folder))
    assert "Cohen's d, unwell minus healthy" in labels_of(folder / "figures/networks.svg")
    assert str(tmp_path) not in (folder / "summary.json").read_text()


def test_three_classes_an_interaction_and_a_symptom(study):
    study.people["mood"] = 100 * study.regions["region7"] + study.people["noise"]
    study.people["arm"] = np.array(["a", "b"])[study.people["age"].argsort().argsort() % 2]
    folder = study.run("--target", "band", *ALONE, "--by", "arm", "--clinical", "mood")
    answer, methods = (text_of(folder / "report.html", each) for each in ("answer", "methods"))
    assert "The strongest is region2, young minus old (d = -" in answer
    assert "The strongest is region7 with mood" in answer
    assert "Each of the 3 pairs of classes" in methods
    assert "interaction of band with arm" in methods
    assert "cross-validation" not in methods
    assert figures_of(folder) == {"people_effect", "people_interactions", "people_symptoms"}
    assert "middle (n = 13)" in text_of(folder / "report.html", "sample")


def test_a_bend_is_found_and_a_null_result_says_what_it_could_find(study):
    study.regions["region5"] += 0.001 * (study.people["age"] - 40) ** 2
    top = study.run(
        "--target", "age", "noise", "--no-prediction", "--permutations", 99, "--parcel-qa", "none"
    )
    assert text_of(top / "report.html", "answer").startswith("1 of 2 targets go with some feature")
    assert "feature to noise in 40 people [noise]." in text_of(top / "report.html", "methods")
    bends = table(top / "age", "bends")
    assert bends.index[bends.p_fwer <= 0.05].tolist() == ["region5"]
    assert "people_bends" in figures_of(top / "age")
    answer = text_of(top / "noise/report.html", "answer")
    least = table(top / "noise", "group_differences").detectable.median()
    assert answer.startswith("No evidence that any one feature varies with noise")
    assert f"80% power to find is r = {least:.2f}" in answer
