"""What the report of each kind of run says, and what it must not."""

import re
from pathlib import Path

import numpy as np
import pytest

from bids_myelin.report.files import is_report_file
from bids_myelin.report.results import Results
from bids_myelin.report.text.answer import verdict
from bids_myelin.report.text.references import WORKS
from bids_myelin.tables.table import read_table
from tests.report.pages import (
    QUICK,
    TableStudy,
    blue_per_view,
    figures_of,
    pictures_in,
    statuses,
    summary_of,
    text_of,
)

DIAGNOSIS = ("--target", "diagnosis", "--positive", "unwell")


def test_a_planted_effect_on_the_left_is_drawn_on_the_left(one_sided):
    for name in ("cortex_pattern", "cortex_t"):
        picture = pictures_in(one_sided / f"group/main/figures/{name}.svg")[0]
        left_lateral, left_medial, *right = blue_per_view(picture)
        assert min(left_lateral, left_medial) > 1000
        assert sum(right) < left_lateral / 20
    found = re.findall(r"[LR]_\S+_ROI", text_of(one_sided / "group/main/report.html", "answer"))
    assert [name[0] for name in set(found)] == ["L"] * 5


def test_the_answer_and_figures_repeat_the_written_numbers(one_sided):
    folder = one_sided / "group/main"
    summary, answer = summary_of(folder), text_of(folder / "report.html", "answer")
    assert f"better than chance (AUC {summary['scores']['auc']:.2f}, p = 0.05)" in answer
    assert "32 people (control: 16, patient: 16)" in answer
    assert "cannot show broad differences" in answer
    drawn = read_table(folder / "figures/null.tsv", header_has=["auc"]).numbers("auc")
    null = read_table(folder / "null_scores.tsv", header_has=["score"]).numbers("score")
    np.testing.assert_allclose(drawn, [summary["scores"]["auc"], *null])
    files = [path.relative_to(folder) for path in folder.glob("figures/*")]
    assert all(is_report_file(path.as_posix()) for path in files)
    assert len(files) == 3 * len({path.stem for path in files})


def test_methods_cite_what_ran_and_list_what_they_cite(one_sided):
    page = one_sided / "group/main/report.html"
    text, references = text_of(page, "methods").split(" BibTeX ")[0].split(" References ")
    assert "stratified 4-fold cross-validation." in text
    assert "19 permutations" in text
    assert "HCP pipelines" in text
    assert not re.search("Rosner|MRIQC|ComBat|Site|Families|Baranger", text)
    assert all((work.short in text) == (work.title in references) for work in WORKS.values())
    assert [rule for rule, status in statuses(page).items() if status == "Not done"] == [8, 9]


def test_the_quality_page_holds_no_diagnosis(one_sided):
    folder = one_sided / "group/main"
    for path in (folder / "qa.html", *folder.glob("figures/qa_*"), one_sided / "sub-002.html"):
        source = re.sub(r"[\w+/]{60,}|\w+\.js\b", "", path.read_text(encoding="latin-1"))
        assert not re.search("patient|control", source, re.IGNORECASE), path


def test_a_full_design_without_an_atlas(study):
    study.people["family"] = [f"f{row // 4}{row % 2}" for row in range(40)]
    design = ("--site", "site", "--harmonize", "combat", "--confounds", "age", "--family", "family")
    options = ("--clinical", "noise", "--model", "net-lda", "--permutations", 19, *QUICK[:-1])
    folder = study.run(*DIAGNOSIS, *design, *options)
    page = folder / "report.html"
    assert figures_of(folder) == {
        *("null", "roc", "confusion", "calibration", "people", "selection", "patterns"),
        *("baselines", "subgroups", "learning_curve", "people_effect", "people_symptoms"),
    }
    assert "A model of age and site alone scores" in text_of(page, "answer")
    methods = text_of(page, "methods")
    assert "ComBat" in methods
    assert "(between whole families, within site and within strata of age)" in methods
    assert not re.search("T1w|[Mm]yelin map", text_of(page))
    assert "Clinical scores against performance" in text_of(page, "follow-ups")
    assert [rule for rule, status in statuses(page).items() if status != "Done"] == [4]


@pytest.mark.parametrize("permutations", [0, 2])
def test_the_protocol_is_reported_as_a_replication(tmp_path, permutations):
    study = TableStudy.simulate(tmp_path, n=20)
    options = ("--protocol", "baranger2021", "--permutations", permutations, "--bootstraps", 0)
    folder = study.run(*DIAGNOSIS, *options)
    page = folder / "report.html"
    answer = text_of(page, "answer")
    assert f"accuracy {summary_of(folder)['scores']['accuracy']:.1%}" in answer
    assert "no test against chance" in answer
    assert ("is not a test" in answer) == bool(permutations)
    assert not re.search(r"better than chance|p = |95% CI", answer)
    assert "each of the 100 pairs" in text_of(page, "methods")
    assert "null" not in figures_of(folder)
    assert {statuses(page)[rule] for rule in (2, 5, 10)} == {"Partly"}


def test_several_classes_without_permutations(study):
    folder = study.run("--target", "band", "--permutations", 0, "--model", "ridge", *QUICK)
    answer = text_of(folder / "report.html", "answer")
    assert "not tested against chance" in answer
    assert "balanced accuracy 33.3%" in answer
    assert figures_of(folder) == {"roc", "confusion", "calibration", "people_effect"} | {
        f"patterns_{number}" for number in (1, 2, 3)
    }
    assert "No permutation test was run" in text_of(folder / "report.html", "methods")


def test_models_that_select_nothing(study):
    rng = np.random.default_rng(1)
    for name in list(study.regions)[1:]:
        study.regions[name] = np.repeat(rng.normal(1.5, 0.05, 20), 2) + rng.normal(0, 0.004, 40)
    study.people["family"] = [f"f{row // 2}" for row in range(40)]
    options = ("--family", "family", "--model", "net-lda", "--permutations", 19)
    folder = study.run(*DIAGNOSIS, *QUICK, *options)
    answer = text_of(folder / "report.html", "answer")
    assert answer.startswith("No evidence")
    assert "100.0% of the models selected no variable" in answer
    assert "selection" not in figures_of(folder)


def test_an_applied_model_with_and_without_the_truth(study):
    fitted = study.run("--target", "age", "--permutations", 0, "--no-reports", *QUICK)
    apply = ("--apply-model", fitted / "model.json", "--permutations", 19, "--bootstraps", 20)
    study.rescan()
    folder = study.run(*apply, name="scored")
    page = folder / "report.html"
    assert "The saved model predicts age better than chance" in text_of(page, "answer")
    assert "external test only if" in text_of(page, "answer")
    assert "cross-validation" not in text_of(page, "methods")
    assert figures_of(folder) == {"null", "predicted", "people"}

    del study.people["age"]
    page = study.run(*apply, "--participant-label", "07", name="one") / "report.html"
    assert "predicted age for 1 person" in text_of(page, "answer")
    predicted = read_table(page.with_name("predictions.tsv")).numbers("predicted")[0]
    assert f"sub-07 {predicted:.3g}" in text_of(page, "predictions")
    assert "Cohort quality" in text_of(page.with_name("qa.html"))


def test_quality_checks_alone(study):
    folder = study.run("--site", "site")
    assert "Quality was checked for 40 visits" in text_of(folder / "report.html", "answer")
    assert "predicted" not in text_of(folder / "report.html", "methods")
    assert {path.stem for path in folder.glob("figures/*.svg")} == {
        *("qa_maps", "qa_variation", "qa_batches")
    }


@pytest.mark.parametrize(
    ("r2", "p", "n_permutations", "tone", "words"),
    [
        (0.3, 0.05, 999, "yes", "better than chance"),
        (0.3, 0.0504, 9999, "no", "p = 0.0504"),
        (0.3, 0.1, 9, "untested", "Too few shuffles"),
        (-0.02, 0.01, 999, "no", "no better than the mean"),
        (0.9, None, 0, "untested", "not tested"),
        (None, None, 0, "untested", "there is no"),
    ],
)
def test_the_headline_never_overclaims(r2, p, n_permutations, tone, words):
    results = Results.read(Path(__file__).parents[1] / "earlier_releases/0.1.0/group/score")
    results.fitted.scores["r2"] = r2
    results.fitted.p_corrected, results.fitted.n_permutations = p, n_permutations
    found = verdict(results)
    assert found[0] == tone
    assert words in found[1]


def test_one_known_person_gets_no_claim(study):
    fitted = study.run(*DIAGNOSIS, "--permutations", 0, "--no-reports", *QUICK)
    study.rescan()
    apply = ("--apply-model", fitted / "model.json", "--participant-label", "01")
    answer = text_of(study.run(*apply, name="one") / "report.html", "answer")
    assert answer.startswith("Too few people or classes")
    assert not re.search("n/a|chance", answer)
